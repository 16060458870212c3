#include "core/events/test_open.h"

#include <sched.h>
#include <sys/syscall.h>

int rs_test_open_on(struct perf_event_attr attr, pid_t pid, int cpu)
{
	attr.disabled = 1;
	attr.enable_on_exec = 0;
	RS_AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : 0;
}

int rs_test_open(const struct rs_refusal *refusal, struct perf_event_attr attr)
{
	const struct rs_event *event = refusal->event;
	const int cpu = event->has_cpus ? rs_cpumask_next(&event->cpus, -1) : sched_getcpu();

	return rs_test_open_on(attr, refusal->scope->cpu_wide ? -1 : 0, cpu);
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
