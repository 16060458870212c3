/* What a plain recording holds, by stock perf's account. */
#include "tests/support/numbered.h"

NUMBERED_SUITE(record);

static void check_path(const char *options, const char *io)
{
	const char *const layouts[] = { "cpu", "package" };

	for (size_t i = 0; i < RS_COUNT(layouts); i++) {
		/* More than fits the rings at once, paced so that a busy machine loses none. */
		sh_ok(RECORD_NUMBERED
		      "%s --threads=%s --call-graph dwarf,512 -- numbered -t 2 -n 15000 -r 12000",
		      options, layouts[i]);
		cr_assert_eq(perf_finds("perf.data", "all", 2, 15000), 30000);
		cr_assert_str_eq(json_string_at(summary_read(), "/io"), io);
		cr_assert_eq(json_number_at(summary_read(), "/samples"), 30000);
		cr_assert_eq(json_number_at(sh_json("ringspool stats --json"), "/samples"), 30000);
	}
}

Test(record, zero_copy_keeps_each_event_once)
{
	check_path("--io=zero-copy", "zero-copy");
}

Test(record, the_default_stays_zero_copy_at_an_ordinary_rate)
{
	sh_ok("ringspool record -e cpu-clock -F 999 -g --summary summary.json --duration 1.5s -- "
	      "sh -c 'while :; do :; done'");
	cr_assert_str_eq(json_string_at(summary_read(), "/io"), "zero-copy");
	cr_assert_gt(json_number_at(summary_read(), "/samples"), 100);
}

Test(record, the_default_steps_up_at_a_high_rate_and_keeps_each_event_once)
{
	check_path("", "staged");
}

Test(record, staged_keeps_each_event_once)
{
	check_path("--io=staged", "staged");
}

Test(record, sync_keeps_each_event_once)
{
	check_path("--io=sync", "sync");
}

Test(record, compression_keeps_each_event_once)
{
	check_path("-z", "staged");
	check_path("--io=sync --compression-level=3", "sync");
}

Test(record, the_checker_fails_on_a_dropped_and_on_a_doubled_event)
{
	sh_ok(NUMBERED_SHELL RECORD_NUMBERED "-- numbered -n 10 && events perf.data > events");
	sh_ok("check-numbered all 1 10 < events");
	assert_contains(sh("sed 5d events | check-numbered all 1 10").err, "event 4 is missing");
	assert_contains(sh("sed 10d events | check-numbered all 1 10").err, "event 9 is missing");
	cr_assert_eq(sh("sed 5p events | check-numbered all 1 10").status, 1);
}

Test(record, perf_reads_stacks_that_do_not_compress)
{
	sh_ok(RECORD_NUMBERED "-z -m 32M --call-graph dwarf,65528 -- numbered -x -n 200");
	cr_assert_eq(perf_finds("perf.data", "all", 1, 200), 200);
	cr_assert_gt(json_number_at(summary_read(), "/bytes_written"), 200 * 60000);
}

Test(record, compression_trims_stack_dumps_and_changes_no_stack)
{
	sh_ok(BARE_ENVIRONMENT
	      "ringspool record -z -e cpu-clock:u --call-graph dwarf,32768 -- spin 100");
	cr_assert_lt(sh_number("perf report -D | sed -n 's/.*ustack: size \\([0-9]*\\).*/\\1/p' | "
			       "sort -n | tail -1"),
		     32768);
	cr_assert_lt(sh_number("perf report -D | sed -n 's/.*\\[\\(0x[0-9a-f]*\\)\\]: "
			       "PERF_RECORD_SAMPLE.*/\\1/p' | tail -1 | xargs printf %%d"),
		     32768);
	assert_contains(sh_ok("perf script --no-inline -F ip,sym").out, "spin_outer");
}

Test(record, kept_plus_lost_is_exact_when_the_loss_comes_last)
{
	const char *const paths[] = { "", "--io=staged", "--io=sync", "-z", "--threads=package" };

	for (size_t i = 0; i < RS_COUNT(paths); i++) {
		const struct run run =
			sh_ok(NUMBERED_SHELL RECORD_NUMBERED
			      "-m 64K %s -- sh -c 'kill -STOP $PPID; "
			      "until grep -q stopped /proc/$PPID/status; do :; done; "
			      "numbered -t 2 -n 20000; touch ended' & "
			      "until_true 'test -e ended'; rm ended; kill -CONT $!; wait $!",
			      paths[i]);
		const uint64_t kept = perf_finds("perf.data", "some", 2, 20000);

		cr_assert(kept > 100 && kept < 20000, "%s: %lu", paths[i], kept);
		cr_assert_eq(json_number_at(summary_read(), "/lost_samples"), 40000 - kept);
		cr_assert_eq(json_number_at(sh_json("ringspool stats --json"), "/lost_samples"),
			     40000 - kept);
		cr_assert_eq(
			sh_number("perf report -D | sed -n 's/.*LOST_SAMPLES: .* lost samples "
				  ":\\([0-9]*\\).*/\\1/p' | awk '{ n += $1 } END { print n }'"),
			40000 - kept);
		assert_contains(run.err, " on CPU");
		assert_contains(run.err, "-m 1M");
	}
}

Test(record, perf_names_user_and_kernel_functions)
{
	require_root();
	sh_ok("ringspool record -e cpu-clock -g -- sh -c 'spin 100; numbered -n 500000'");
	const char *report = sh_ok("perf report --stdio --sort sym -g none").out;

	assert_contains(report, "[.] spin_hot");
	assert_contains(report, "[k] do_syscall_64");
	sh_ok("perf buildid-list | grep $(readelf -n $BUILD/workloads/spin | awk '/Build ID/ { "
	      "print $3 }')");
}

Test(record, dwarf_stacks_unwind_to_the_start)
{
	sh_ok("ringspool record -e cpu-clock:u --call-graph dwarf -- spin 100");
	const char *script =
		sh_ok("perf script --no-inline -F ip,sym | awk '{ printf \"%%s;\", $2 }'").out;

	assert_contains(script, "spin_hot;spin_outer;main;");
	assert_contains(script, ";_start;");
}

Test(record, routine_task_records_are_all_kept_and_share_wake_ups)
{
	sh_ok("ringspool record -e cpu-clock:u -F 99 --call-graph dwarf --summary summary "
	      "-- sh -c 'i=0; while [ $((i += 1)) -le 500 ]; do /bin/true; done'");
	sh_ok("perf script --show-task-events --show-mmap-events > records");
	cr_expect_eq(sh_number("grep -c RECORD_EXIT records"), 501);
	cr_expect_eq(sh_number("grep -c 'MMAP2.* r-xp .*/true$' records"), 500);
	cr_expect_lt(sh_number("jq .wakeups summary"), sh_number("grep -c MMAP2 records") / 3);
}

Test(record, each_worker_and_its_kernel_threads_are_pinned)
{
	require(sysconf(_SC_NPROCESSORS_ONLN) > 1, "needs two CPUs");
	const struct run run =
		sh_ok(NUMBERED_SHELL RECORD_NUMBERED
		      "--threads=0/1 -- taskset -c 0 numbered -n 0 -r 1000 & "
		      "until_true \"grep -qs iou-wrk /proc/$!/task/*/comm\"; "
		      "for t in $(grep -lE 'rs-worker|iou-wrk' /proc/$!/task/*/comm); do "
		      "grep Cpus_allowed_list ${t%%comm}status; done | sort -u; kill $!; wait $!");

	cr_assert_str_eq(run.out, "Cpus_allowed_list:\t1\n");
	cr_assert_str_eq(sh_ok("echo perf.data/*").out,
			 "perf.data/data perf.data/data.0 perf.data/data.meta\n");
	cr_assert_gt(perf_finds("perf.data", "prefix", 1, 0), 0);
}

Test(record, the_header_is_there_before_the_workload_runs)
{
	const struct run run = sh_ok("ringspool record -e cpu-clock -- perf report --header-only");

	assert_contains(run.out, "reference time");
	assert_contains(run.out, "cpu-clock");
}

Test(record, a_terminal_shows_a_live_line_and_a_pipe_does_not)
{
	const char *command = "ringspool record -e cpu-clock --duration 1.3s -- sleep 10";

	assert_contains(sh_ok("TERM=xterm script -qec '%s > out' /dev/null", command).out, "/s  ");
	/* Here the command prints to the terminal, and its output would run into the line. */
	assert_lacks(sh_ok("TERM=xterm script -qec '%s' /dev/null", command).out, "/s  ");
	assert_lacks(sh_ok("%s", command).err, "\r");
}

Test(record, no_samples_gets_its_likely_cause)
{
	assert_contains(sh_ok("ringspool record -e cpu-clock -D -1 -- spin 10").err,
			"never enabled");
	assert_contains(sh_ok(RECORD_NUMBERED "-- true").err, "did not occur");
	assert_contains(sh_ok("ringspool record -e cs:u -- sleep 0.01").err, "occur in the kernel");
	assert_lacks(sh_ok("ringspool record -n -e cpu-clock -- true").err, "warning");
	cr_assert_str_eq(sh_ok(RECORD_NUMBERED "-q -- true").err, "");
}
