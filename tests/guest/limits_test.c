/* An ordinary user, the limits of memory, and a sandbox. */
#include "tests/guest/guest.h"

GUEST_SUITE(limits);

#define SET_PARANOID "echo %d >/proc/sys/kernel/perf_event_paranoid; "
#define CLOSE_TRACEFS "mount -o remount,mode=700,gid=0 /sys/kernel/tracing"
#define RECORD_CLOCK "$NOBODY ringspool record --summary summary.json -F 200 -e cpu-clock"

static void assert_recorded_by_io_uring(const char *path)
{
	struct json_object *summary = sh_json("cat %s", path);

	cr_assert_gt(json_number_at(summary, "/samples"), 0);
	cr_assert_str_eq(json_string_at(summary, "/io"), "zero-copy");
}

Test(limits, each_paranoid_level_records_what_it_allows)
{
	for (int level = -1; level <= 2; level++) {
		/* The most that the level allows. */
		sh_ok(SET_PARANOID RECORD_CLOCK "%s -g %s -- spin 100", level,
		      level == 1 ? ":uk" : "", level <= 0 ? "-a" : "");
		assert_recorded_by_io_uring("summary.json");
	}
	/* Emulation may spend all of the workload's time in the loader. */
	sh_ok("perf script -f -F ip,sym | grep -E 'spin_outer|dl_main'");
}

Test(limits, each_paranoid_level_explains_what_it_forbids)
{
	static const char *const options[] = { "-a -e sched:sched_switch", "-a", "-e cpu-clock:k",
					       "" };

	sh_ok("mount -o remount,mode=750,gid=65534 /sys/kernel/tracing");
	for (int level = 0; level <= 3; level++) {
		const struct run run =
			sh(SET_PARANOID "$NOBODY ringspool record %s true", level, options[level]);
		const char *remedy = strstr(run.err, "sysctl kernel.perf_event_paranoid=");

		cr_assert_eq(run.status, 1, "%s", run.err);
		cr_assert(remedy, "%s", run.err);
		cr_assert_eq(strtol(strchr(remedy, '=') + 1, NULL, 10), level - 1, "%s", run.err);
	}
	sh_ok(CLOSE_TRACEFS "; [ ! -e perf.data ]");
}

Test(limits, a_second_recorder_of_the_same_user_starts)
{
	sh_ok(RECORD_CLOCK
	      " -- ringspool record -o second --summary second.json -F 200 -- spin 100");
	assert_recorded_by_io_uring("summary.json");
	assert_recorded_by_io_uring("second.json");
}

Test(limits, rings_that_would_exhaust_memory_are_refused)
{
	const struct run run = sh("ringspool record -m 1G true");

	cr_assert_eq(run.status, 1);
	assert_contains(run.err, "more than half of the available");
}

Test(limits, the_doctors_fixes_work)
{
	const struct run before = sh(SET_PARANOID "$NOBODY ringspool doctor --json >before", 3);

	cr_assert_eq(before.status, 1);
	/* The second round has the fixes that only show once tracefs can be read. */
	sh_ok("sudo() { \"$@\"; }; for round in 1 2; do "
	      "eval \"$(jq -r '.checks[].fix // empty' before | grep -v prlimit)\" && "
	      "{ $NOBODY ringspool doctor --json >before; }; done; " CLOSE_TRACEFS);
	struct json_object *checks = json_at(sh_json("cat before"), "/checks");

	cr_assert(json_bool_at(checks, "/kernel_samples/works"));
	cr_assert(json_bool_at(checks, "/whole_cpus/works"));
	cr_assert(json_bool_at(checks, "/tracepoints/works"));
	cr_assert(json_bool_at(checks, "/kernel_symbols/works"));
	cr_assert(json_bool_at(checks, "/ring_direct/works"));
}

Test(limits, a_refused_io_uring_is_said_once_and_loses_nothing)
{
	const struct run run =
		sh_ok("older-kernel io-uring " RECORD_NUMBERED " -- numbered -t $CPUS -p -n 50");
	const char *notice = strstr(run.err, "io_uring");

	cr_assert(notice && !strstr(strchr(notice, '\n'), "io_uring"), "%s", run.err);
	cr_assert_str_eq(json_string_at(guest_summary(), "/io"), "sync");
	numbered_in("perf.data", "all $CPUS 50");
}
