/* Starting, steering and ending a recording, and what the workload sees of it. */
#include "tests/support/numbered.h"

NUMBERED_SUITE(record_control);

Test(record_control, a_controller_may_reopen_the_fifo_for_each_command)
{
	const struct run run = sh_ok("mkfifo ctl ack; " RECORD_NUMBERED
				     "-D -1 --control fifo:ctl,ack -- " SCRIPTS "steer");

	cr_assert_str_eq(run.out, "ack\\n\\0ack\\n\\0ack\\n\\0ack\\n\\0ack\\n\\0");
	assert_contains(run.err, "'nonsense' is no control command");
	assert_contains(run.err, "ringspool: syscalls:sys_enter_lseek\n");
	assert_contains(run.err, "no event is called 'absent'");
	cr_assert_eq(perf_finds("perf.data", "all", 1, 100), 100);
	cr_assert_str_eq(json_string_at(summary_read(), "/end"), "requested");
}

Test(record_control, a_hang_up_ends_control_and_not_the_recording)
{
	sh_ok("mkfifo ack; echo enable | " RECORD_NUMBERED "-D -1 --control fd:0,5 5<>ack -- "
	      "sh -c 'head -c 5 ack; numbered -n 300 -r 1000'");
	cr_assert_eq(perf_finds("perf.data", "all", 1, 300), 300);
}

Test(record_control, a_workload_that_execs_while_disabled_has_its_symbols)
{
	sh_ok(SCRIPTS "enable-late");
	assert_contains(sh_ok("perf report --stdio --sort comm,sym").out, "spin     [.] spin_hot");
}

Test(record_control, a_delay_skips_the_start_and_a_duration_ends_the_workload)
{
	sh_ok(RECORD_NUMBERED "-D 1000 --duration 500ms -- numbered -n 0 -r 2000");
	cr_assert_gt(perf_finds("perf.data", "some", 1, 0), 0);
	cr_assert_eq(sh(NUMBERED_SHELL "events perf.data | check-numbered prefix 1").status, 1);
	cr_assert_str_eq(json_string_at(summary_read(), "/end"), "duration");
	cr_assert_geq(json_object_get_double(json_at(summary_read(), "/seconds")), 1.5);
}

Test(record_control, signals_finish_a_flooded_recording_and_end_the_workload)
{
	const char *const signals[] = { "INT", "TERM", "HUP" };

	for (size_t i = 0; i < RS_COUNT(signals); i++) {
		sh_ok(NUMBERED_SHELL
		      "rm -rf perf.data*; " RECORD_NUMBERED "--call-graph dwarf -- "
		      "sh -c 'echo $$ > pid; exec numbered -t 2 -n 0' & "
		      "until_true 'test -n \"$(find . -name \"data.*\" -size +2M)\"'; "
		      "kill -%s $!; wait $! && test ! -e /proc/$(cat pid)",
		      signals[i]);
		cr_assert(json_bool_at(summary_read(), "/finished"));
		cr_assert_eq(perf_finds("perf.data", "some", 2, 0),
			     json_number_at(summary_read(), "/samples"));
	}
}

Test(record_control, the_workloads_own_failure_is_our_status)
{
	cr_assert_eq(sh(RECORD_NUMBERED "-- sh -c 'exit 7'").status, 7);
	cr_assert_eq(sh(RECORD_NUMBERED "-- sh -c 'kill -TERM $$'").status, 143);
	cr_assert(json_bool_at(summary_read(), "/finished"));
	cr_assert_eq(sh("trap '' CHLD; exec " RECORD_NUMBERED "-- sh -c 'exit 7'").status, 7);
}

Test(record_control, a_workload_that_ignores_sigterm_does_not_hold_us)
{
	const struct run run =
		sh_ok(RECORD_NUMBERED "-- sh -c 'trap \"\" TERM; echo $$ > pid; "
				      "kill $PPID; exec sleep 100' && kill -KILL $(cat pid)");

	assert_contains(run.err, "still running after SIGTERM");
}

Test(record_control, the_workload_keeps_its_limits_priority_affinity_signals_and_fds)
{
	/* The C library keeps signals above 32 for itself. */
	const char *const look = "grep -hE '^(Sig(Blk|Ign)|Cpus_allowed_list|Max|policy|prio)' "
				 "/proc/self/status /proc/self/limits /proc/self/sched "
				 "| sed -E 's/^(SigIgn:.).{8}/\\1/'";
	const char *const setting = "ulimit -Sn 200; nice -n 3 taskset -c 0";

	require_root();
	cr_assert_str_eq(sh_ok("%s " RECORD_NUMBERED "-r 5 -- %s", setting, look).out,
			 sh_ok("%s %s", setting, look).out);
	cr_assert_str_eq(sh_ok(RECORD_NUMBERED "-- ls /proc/self/fd").out,
			 sh_ok("ls /proc/self/fd").out);
}
