#include "core/events/test_open.h"

#include <sched.h>
#include <sys/syscall.h>

/* Gives an fd or the negative errno. */
static int open_disabled(struct perf_event_attr attr, pid_t pid, int cpu, int group)
{
	attr.disabled = group < 0;
	attr.enable_on_exec = 0;
	const int fd =
		(int)syscall(SYS_perf_event_open, &attr, pid, cpu, group, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int rs_test_open_on(struct perf_event_attr attr, pid_t pid, int cpu)
{
	RS_AUTO_CLOSE int fd = open_disabled(attr, pid, cpu, -1);

	return fd < 0 ? fd : 0;
}

static int cpu_for(const struct rs_event *event)
{
	return event->has_cpus ? rs_cpumask_next(&event->cpus, -1) : sched_getcpu();
}

int rs_test_open(const struct rs_refusal *refusal, struct perf_event_attr attr)
{
	return rs_test_open_on(attr, refusal->scope->cpu_wide ? -1 : 0, cpu_for(refusal->event));
}

int rs_test_open_in_group(const struct rs_refusal *refusal, struct perf_event_attr attr)
{
	const pid_t pid = refusal->scope->cpu_wide ? -1 : 0;
	const int cpu = cpu_for(refusal->event);
	RS_AUTO_CLOSE int leader =
		refusal->leader ? open_disabled(refusal->leader->attr, pid, cpu, -1) : -1;
	RS_AUTO_CLOSE int fd = open_disabled(attr, pid, cpu, leader < 0 ? -1 : leader);

	return fd < 0 ? fd : 0;
}

int rs_test_open_plain(const struct perf_event_attr *extra)
{
	struct perf_event_attr attr = *extra;

	attr.size = PERF_ATTR_SIZE_VER7;
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.exclude_kernel = attr.exclude_hv = 1;
	return rs_test_open_on(attr, 0, -1);
}

bool rs_attr_has_any(const struct perf_event_attr *attr, const struct perf_event_attr *bits)
{
	for (size_t i = 0; i < sizeof(*attr); i++)
		if (((const uint8_t *)attr)[i] & ((const uint8_t *)bits)[i])
			return true;
	return false;
}

void rs_attr_clear(struct perf_event_attr *attr, const struct perf_event_attr *bits)
{
	for (size_t i = 0; i < sizeof(*attr); i++)
		((uint8_t *)attr)[i] &= (uint8_t) ~((const uint8_t *)bits)[i];
}
