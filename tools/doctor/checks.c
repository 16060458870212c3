#include "tools/doctor/checks.h"

#include "core/base/files.h"
#include "core/base/units.h"
#include "core/events/test_open.h"
#include "core/events/tracefs.h"
#include "core/output/io_probe.h"
#include "core/source/kernel.h"
#include "core/source/limits.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

#define PARANOID "kernel.perf_event_paranoid"
#define TRACEFS "/sys/kernel/tracing"
#define AN_EVENT "permission to record your own programs"
#define THREADS_TO_ATTACH 1000
#define FDS_PER_THREAD_AND_CPU 2 /* one event, and the dummy */

static struct finding *add(struct findings *findings, const char *key, const char *title)
{
	assert(findings->count < RS_COUNT(findings->list));
	struct finding *finding = &findings->list[findings->count++];

	*finding = (struct finding){ .key = key, .title = title };
	return finding;
}

RS_PRINTF(3, 4) static void conclude(struct finding *finding, bool works, const char *format, ...)
{
	va_list arguments;

	finding->works = works;
	va_start(arguments, format);
	vsnprintf(finding->detail, sizeof(finding->detail), format, arguments);
	va_end(arguments);
}

#define suggest(finding, ...) snprintf((finding)->fix, sizeof((finding)->fix), __VA_ARGS__)

static struct perf_event_attr user_clock(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = RS_MILLISECOND,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
}

/* On ourselves, or on the whole CPU that we are on. */
static int try_event(struct perf_event_attr attr, bool cpu_wide)
{
	return cpu_wide ? rs_test_open_on(attr, -1, sched_getcpu()) : rs_test_open_on(attr, 0, -1);
}

static void judge_denial(struct finding *finding, int needed)
{
	switch (rs_diagnose_denial(needed)) {
	case RS_DENIED_BY_SANDBOX:
		conclude(finding, false, "a seccomp filter or a security module forbids it");
		suggest(finding, "docker run %s ...",
			rs_has_perfmon() ? "--security-opt seccomp=unconfined"
					 : "--cap-add PERFMON");
		break;
	case RS_DENIED_BY_PARANOIA:
		conclude(finding, false, PARANOID " is %d", rs_paranoia());
		suggest(finding, "sudo sysctl " PARANOID "=%d", needed);
		break;
	case RS_DENIED_OTHERWISE:
		conclude(finding, false, "a security module or the kernel's lockdown forbids it");
		break;
	}
}

/* `needed` is the highest perf_event_paranoid that allows the thing. */
static void judge_permission(struct finding *finding, int code, int needed, const char *allowed)
{
	if (!code)
		conclude(finding, true, "%s", allowed);
	else if (rs_is_denial(code))
		judge_denial(finding, needed);
	else
		conclude(finding, false, "perf_event_open: %s", strerror(-code));
}

static void check_own_programs(struct finding *finding)
{
	finding->essential = true;
	judge_permission(finding, try_event(user_clock(), false), 2, "a command, -p and -t");
}

static void check_kernel_samples(struct finding *finding)
{
	struct perf_event_attr attr = user_clock();

	attr.exclude_kernel = 0;
	judge_permission(finding, try_event(attr, false), 1,
			 "samples and stacks include the kernel");
}

static int take_first(void *id, const struct rs_tracepoint *tracepoint)
{
	*(uint64_t *)id = tracepoint->id;
	return 1;
}

static void check_tracefs(struct finding *finding, uint64_t *id)
{
	RS_AUTO_CLOSE int tracefs = rs_tracefs_open(NULL);
	const bool mounted = !access(TRACEFS "/events", F_OK) || errno == EACCES;

	if (tracefs >= 0 &&
	    rs_tracefs_find(tracefs, "sched", "sched_switch", take_first, id, NULL) > 0) {
		conclude(finding, true, "tracepoints can be named");
	} else if (mounted) {
		conclude(finding, false, "you may not read " TRACEFS);
		suggest(finding, "sudo mount -o remount,mode=750,gid=%u " TRACEFS, getegid());
	} else {
		conclude(finding, false, "it is not mounted");
		suggest(finding, "sudo mount -t tracefs -o mode=750,gid=%u tracefs " TRACEFS,
			getegid());
	}
}

static void check_tracepoints(struct findings *findings)
{
	struct finding *tracefs = add(findings, "tracefs", "tracefs");
	struct finding *finding = add(findings, "tracepoints", "Kernel tracepoints");
	struct perf_event_attr attr = user_clock();
	uint64_t id = 0;

	check_tracefs(tracefs, &id);
	if (!tracefs->works) {
		conclude(finding, false, "they need tracefs");
		return;
	}
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = id;
	attr.sample_type = PERF_SAMPLE_RAW;
	judge_permission(finding, try_event(attr, false), -1,
			 "with their fields, as in -e sched:sched_switch");
}

/* Reads a function's address: some kernels list per-CPU variables first, and those start at 0. */
static bool read_kernel_address(uint64_t *address)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	char type = 0;

	if (!symbols)
		return false;
	while (toupper(type) != 'T' &&
	       fscanf(symbols, "%" SCNx64 " %c%*[^\n]", address, &type) == 2)
		continue;
	fclose(symbols);
	return toupper(type) == 'T';
}

static void check_kernel_symbols(struct finding *finding)
{
	uint64_t address = 0;

	if (!read_kernel_address(&address)) {
		conclude(finding, false, "/proc/kallsyms cannot be read");
	} else if (address) {
		conclude(finding, true, "kernel functions get names");
	} else {
		conclude(finding, false, "/proc/kallsyms hides its addresses");
		suggest(finding, "%s", rs_kernel_addresses_remedy());
	}
}

static void check_counters(struct finding *finding)
{
	struct perf_event_attr attr = user_clock();

	attr.type = PERF_TYPE_HARDWARE;
	attr.config = PERF_COUNT_HW_CPU_CYCLES;
	const int code = try_event(attr, false);

	if (code == -ENOENT || code == -EOPNOTSUPP || code == -ENODEV)
		conclude(finding, false,
			 "none, so cpu-clock is used; a virtual machine needs its host to enable a "
			 "PMU");
	else
		judge_permission(finding, code, 2, "cycles is the default event");
}

static void check_newer(struct finding *finding, struct perf_event_attr attr, const char *with,
			const char *without)
{
	const int code = try_event(attr, false);

	if (code == -EINVAL)
		conclude(finding, false, "%s", without);
	else
		judge_permission(finding, code, 2, with);
}

static void check_kernel_features(struct findings *findings)
{
	struct perf_event_attr loss = user_clock(), build_ids = user_clock();

	loss.read_format = PERF_FORMAT_LOST;
	build_ids.mmap = build_ids.mmap2 = build_ids.build_id = 1;
	check_newer(add(findings, "exact_loss", "Exact loss counts"), loss,
		    "kept plus lost is what the kernel made",
		    "they need Linux 6.0; loss is reported as a lower bound");
	check_newer(add(findings, "build_ids", "Build ids"), build_ids,
		    "the kernel puts them in mapping records",
		    "the kernel gives them from Linux 5.12 on");
}

/* Sets up a default recording of ourselves that never starts, and gives its ring size. */
static int try_rings(uint64_t *size, size_t *cpus, struct ringspool_error *error)
{
	const struct rs_event_scope scope = { .enable_on_exec = true };
	const struct rs_notices quiet = { 0 };
	struct rs_events events = { 0 };
	struct rs_plan plan = { 0 };
	struct rs_source *source = NULL;
	const struct rs_kernel_source_config config = {
		.events = &events,
		.scope = &scope,
		.target = &(struct rs_target){ 0 },
		.workload = getpid(),
		.plan = &plan,
		.notices = &quiet,
	};
	int result = rs_plan_init(&plan, NULL, NULL, &quiet, error);

	if (!result)
		result = rs_events_configure(&events, &(struct rs_sampling){ 0 }, &scope, &quiet,
					     error);
	if (!result)
		result = rs_kernel_source_create(&config, &source, error);
	if (!result) {
		*size = source->rings[0].size;
		*cpus = rs_cpumask_count(&plan.monitored);
		source->ops->destroy(source);
	}
	rs_events_deinit(&events);
	rs_plan_deinit(&plan);
	return result;
}

static void check_locked_memory(struct finding *finding)
{
	struct ringspool_error error;
	struct rs_memory_limits limits;
	struct rs_ring_demand demand = { .sample_rings = 1 };
	uint64_t size = 0;

	if (try_event(user_clock(), false)) {
		conclude(finding, false, "it needs " AN_EVENT);
		return;
	}
	if (try_rings(&size, &demand.cpus_or_tasks, &error)) {
		finding->essential = true;
		conclude(finding, false, "%s", error.message);
		return;
	}
	rs_memory_limits_read(&limits);
	limits.unlimited = true;
	const struct rs_ring_sizes best = rs_rings_choose(&demand, &limits);

	if (size >= best.samples) {
		conclude(finding, true, "a ring of %s on each of %zu CPUs",
			 rs_format_size(size).text, demand.cpus_or_tasks);
		return;
	}
	conclude(finding, false, "rings shrink from %s to %s, and lose samples sooner",
		 rs_format_size(best.samples).text, rs_format_size(size).text);
	suggest(finding, "sudo prlimit --pid $$ --memlock=%" PRIu64,
		rs_rings_total(&demand, &limits, best) + limits.memlock);
}

static void check_open_files(struct finding *finding)
{
	const uint64_t each = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * FDS_PER_THREAD_AND_CPU;
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	conclude(finding, limit.rlim_cur / each >= THREADS_TO_ATTACH,
		 "a limit of %s: enough to attach to about %s threads",
		 rs_format_count(limit.rlim_cur).text, rs_format_count(limit.rlim_cur / each).text);
	if (!finding->works)
		suggest(finding, "sudo prlimit --pid $$ --nofile=%" PRIu64,
			each * THREADS_TO_ATTACH);
}

static void judge_io_uring(struct finding *finding, int code)
{
	if (!code) {
		conclude(finding, true, "writes are asynchronous");
		return;
	}
	conclude(finding, false, "%s; --io=sync is used instead", strerror(-code));
	if (code == -ENOMEM)
		suggest(finding, "sudo prlimit --pid $$ --memlock=unlimited");
	else if (code == -EPERM && rs_read_number(0, "/proc/sys/kernel/io_uring_disabled"))
		suggest(finding, "sudo sysctl kernel.io_uring_disabled=0");
	else if (code == -EPERM || code == -ENOSYS)
		suggest(finding, "docker run --security-opt seccomp=unconfined ...");
}

static void judge_directory(struct finding *finding, int code, const char *directory)
{
	finding->essential = true;
	if (!code) {
		conclude(finding, true, "%s can be written", directory);
		return;
	}
	conclude(finding, false, "cannot write in %s: %s. Name another folder", directory,
		 strerror(-code));
	/* The command quotes the name, so the name must hold no single quote. */
	if (code == -ENOENT && *directory && !strchr(directory, '\'') && access(directory, F_OK))
		suggest(finding, "mkdir -p -- '%s'", directory);
}

/* `needs` names what has failed already, and makes `code` meaningless; or it is NULL. */
static void judge_path(struct finding *finding, const char *needs, int code, const char *with,
		       const char *without)
{
	if (needs)
		conclude(finding, false, "it needs %s", needs);
	else if (code)
		conclude(finding, false, "%s (%s)", without, strerror(-code));
	else
		conclude(finding, true, "%s", with);
}

static void check_writing(struct findings *findings, const char *directory)
{
	struct rs_io_support support = { 0 };
	const int code = rs_io_probe(directory, &support);
	const char *writes_need = code               ? "a folder that can be written"
				  : support.io_uring ? "io_uring"
						     : NULL;
	const char *rings_need = !writes_need && support.ring ? AN_EVENT : writes_need;

	judge_io_uring(add(findings, "io_uring", "io_uring"), support.io_uring);
	judge_directory(add(findings, "directory", "Output folder"), code, directory);
	judge_path(add(findings, "zero_copy", "Writes from the ring"), rings_need,
		   support.ring_buffered, "--io=zero-copy", "records are copied first");
	judge_path(add(findings, "ring_direct", "O_DIRECT from the ring"), rings_need,
		   support.ring_direct, "zero-copy makes no CPU copy at all",
		   support.direct ? "this file system has no O_DIRECT"
				  : "the kernel copies once, as it must from Linux 6.14 on");
	judge_path(add(findings, "direct", "O_DIRECT"), writes_need, support.direct,
		   "--io=staged and -z bypass the page cache", "--io=staged uses the page cache");
}

void doctor_examine(struct findings *findings, const char *directory)
{
	findings->count = 0;
	rs_raise_fd_limit();
	/* By falling perf_event_paranoid, so that no fix undoes an earlier one. */
	check_own_programs(add(findings, "own_programs", "Your own programs"));
	check_counters(add(findings, "counters", "Hardware counters"));
	check_kernel_features(findings);
	check_kernel_samples(add(findings, "kernel_samples", "Time in the kernel"));
	check_kernel_symbols(add(findings, "kernel_symbols", "Kernel symbols"));
	judge_permission(add(findings, "whole_cpus", "Whole CPUs"), try_event(user_clock(), true),
			 0, "-a, -C and -G");
	check_tracepoints(findings);
	check_open_files(add(findings, "open_files", "Open files"));
	check_locked_memory(add(findings, "locked_memory", "Locked memory"));
	check_writing(findings, directory);
}
