/* Many segments as one recording: reading them, keeping them by time, shipping and watching. */
#include "tests/support/numbered.h"

NUMBERED_SUITE(series);

#define ROTATING RECORD_NUMBERED "--switch-output=0.1s "
#define SAMPLES(arguments) sh_number("ringspool stats --json " arguments " | jq .samples")

Test(series, every_reading_command_takes_all_segments_of_all_runs)
{
	sh_ok(ROTATING "-- numbered -t 2 -n 1000 -r 700");
	cr_assert_gt(sh_number("ringspool stats --json | jq '.segments | length'"), 3);
	cr_assert_eq(SAMPLES(""), 2000);
	cr_assert_eq(SAMPLES("-i " SEGMENTS), 2000);
	sh_ok("ringspool merge -o one");
	cr_assert_eq(perf_finds("one", "all", 2, 1000), 2000);
	cr_assert_eq(sh_number("ringspool dump --json | grep -c sys_enter_lseek"), 2000);
	sh_ok(ROTATING "-- numbered -n 300 -r 2000");
	const struct run run = sh_ok("ringspool report --json | jq '.events[0].samples'");

	cr_assert_str_eq(run.out, "2300\n");
	assert_contains(run.err, "restart");
}

Test(series, the_open_segment_keeps_its_meaning_and_series_adds_the_rest)
{
	sh_ok(CONTROLLED "--switch-output -- sh -c 'numbered -n 70; " SNAPSHOT
			 "ringspool stats --json > open; ringspool stats --json --series > all'");
	cr_assert_eq(sh_number("jq .samples open"), 0);
	cr_assert_eq(sh_number("jq .samples all"), 70);
}

Test(series, recordings_of_other_events_are_refused)
{
	sh_ok(RECORD_NUMBERED "-o a -- numbered -n 5; ringspool record -e faults -o b true");
	const struct run run = sh("ringspool report -i a -i b");

	cr_assert_neq(run.status, 0);
	assert_contains(run.err, "events");
}

Test(series, keep_time_keeps_that_much_and_little_more)
{
	sh_ok(RECORD_NUMBERED "--keep-time 1s -- numbered -p -n 3000 -r 1000");
	const uint64_t kept = perf_finds(SEGMENTS, "tail", 1, 3000);

	cr_assert(kept >= 900 && kept < 2300, "%lu", kept);
}

Test(series, segments_that_are_set_aside_can_be_bounded)
{
	sh_ok(CONTROLLED "--keep-size 16M --max-set-aside 1M -- sh -c 'for i in 1 2 3 4 5 6; do "
			 "numbered -n 4000 -r 50000; " SNAPSHOT "done'");
	cr_assert_leq(sh_number("du -scb perf.data.*.kept | tail -1"), RS_MIB);
	cr_assert_eq(json_number_at(summary_read(), "/snapshots"), 6);
}

Test(series, a_segment_that_failed_to_ship_is_shipped_once_by_the_next_run)
{
	assert_contains(sh_ok(ROTATING "--on-segment false -- numbered -n 300 -r 1000").err,
			"yet to ship");
	for (int run = 0; run < 2; run++)
		sh_ok(ROTATING "--on-segment 'echo \"$1\" >> shipped' -- true");
	cr_assert_str_eq(sh_ok("cat shipped").out, sh_ok("ls -d " SEGMENTS).out);
}

Test(series, the_far_side_has_names_and_gets_each_byte_once)
{
	char *second;
	const uint64_t received =
		strtoull(sh_ok("$SOURCE/tests/scripts/ship-over-loopback").out, &second, 10);
	const uint64_t unique = strtoull(second, NULL, 10);

	cr_assert(received > unique / 2 && received <= unique + unique / 10, "%lu of %lu", received,
		  unique);
	cr_assert_gt(json_number_at(summary_read(), "/shipping_failures"), 0);
	cr_assert_eq(SAMPLES("-i far/rig"), json_number_at(summary_read(), "/samples"));
	assert_contains(sh_ok("ringspool report -i far/rig").out, "spin_hot");
	assert_contains(sh_ok("perf --buildid-dir $PWD/far/symbols report --stdio -i $(ls -d "
			      "far/rig.* | sed -n 3p)")
				.out,
			"spin_hot");
}

Test(series, the_metrics_have_the_summary_s_figures)
{
	sh_ok(ROTATING "--metrics m.prom -- numbered -n 300 -r 1000");
	assert_contains(sh_ok("cat m.prom").out, "\nringspool_samples_total 300\n");
	sh_ok("grep -o 'ringspool_[a-z_]*' $SOURCE/contrib/alerts.yml | while read -r name; do "
	      "grep -q \"^$name \" m.prom || exit; done");
}
