/* The corners of the cap and the budget: what is dropped, what is kept, and when it switches. */
#include "tests/support/numbered.h"

NUMBERED_SUITE(record_budget);

Test(record_budget, a_start_that_fails_drops_no_segment)
{
	sh_ok(RECORD_NUMBERED "--keep-size 4M -- numbered -n 30000 -r 200000");
	const char *before = sh_ok("ls").out;

	cr_assert_eq(sh(RECORD_NUMBERED "--keep-size 600K -- ./typo").status, 1);
	cr_assert_eq(sh(RECORD_NUMBERED "--keep-size 100K -- true").status, 2);
	cr_assert_str_eq(sh_ok("ls").out, before);
}

Test(record_budget, a_snapshot_larger_than_the_budget_is_set_aside_whole)
{
	sh_ok(CONTROLLED "--overwrite --keep-size 1M -- sh -c 'numbered -p -n 20000; " SNAPSHOT
			 "'");
	cr_assert_eq(perf_finds("perf.data.*.kept", "all", 1, 20000), 20000);
}

Test(record_budget, a_signal_just_before_the_end_still_sets_the_window_aside)
{
	for (int run = 0; run < 4; run++) {
		sh_ok("rm -rf perf.data*; " RECORD_NUMBERED
		      "--keep-size 16M -- sh -c 'numbered -p -n 9; kill -USR2 $PPID'");
		cr_assert_eq(perf_finds("perf.data.*.kept", "all", 1, 9), 9);
	}
}

Test(record_budget, a_snapshot_that_fills_its_segment_makes_one_switch)
{
	sh_ok(CONTROLLED "--overwrite --switch-output=20K -- sh -c 'numbered -n 2000; " SNAPSHOT
			 "echo ping > ctl; head -c 5 ack'");
	cr_assert_eq(json_number_at(summary_read(), "/segments"), 2);
}

Test(record_budget, many_segments_still_come_near_the_cap)
{
	sh_ok(RECORD_NUMBERED "--max-size 2M --switch-output=10K -- numbered -n 0 -r 10000");
	/* Folders count against the cap, and newer versions of du -b leave them out. */
	const uint64_t size = sh_number("find " SEGMENTS " -printf '%%s\\n' | jq -s add");

	cr_assert(size <= 2 * RS_MIB && size > 1900 * RS_KIB, "%lu", size);
}

Test(record_budget, an_idle_compressor_makes_no_switch)
{
	sh_ok(RECORD_NUMBERED "-z --switch-output=2K -- sh -c 'numbered -p -t 2 -n 1; sleep 2.2'");
	cr_assert_leq(json_number_at(summary_read(), "/segments"), 4);
}

Test(record_budget, a_recovered_segment_is_the_newest_even_if_the_clock_went_back)
{
	sh_ok(RECORD_NUMBERED "--keep-size 8M -- true; mv " SEGMENTS " perf.data.2999010100000000");
	sh_ok(NUMBERED_SHELL RECORD_NUMBERED
	      "--keep-size 8M -- sh -c 'kill -KILL $PPID'; until_true 'flock -n perf.data true'");
	assert_contains(sh_ok(RECORD_NUMBERED "--keep-size 8M -- true").err,
			"as perf.data.2999010100000001");
}
