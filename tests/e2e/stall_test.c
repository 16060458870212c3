/* A disk that stands still, or is too slow, costs no samples while the backlog has room. */
#include "tests/support/numbered.h"

NUMBERED_SUITE(stall);

/* 35 MB in 1.5 s, through rings that hold 4 MiB. The disk stands still from 0.3 s on. */
#define EVENTS 4000
#define STALLED                                                                                    \
	"$SOURCE/tests/scripts/stall 1.5 " RECORD_NUMBERED                                         \
	"-m 4M --call-graph dwarf,4096 -o disk/out "
#define WORKLOAD " -- sh -c '(sleep 0.3; touch started) & exec numbered -p -t 2 -n 4000 -r 2700'"

static void require_loop_devices(void)
{
	require_root();
	require(!access("/dev/loop-control", W_OK), "needs loop devices");
}

Test(stall, nothing_is_lost_with_or_without_limits)
{
	static const char *const limits[] = { "", "--switch-output=0.2s", "--keep-size 200M",
					      "--max-size 200M" };

	require_loop_devices();
	for (size_t i = 0; i < RS_COUNT(limits); i++) {
		sh_ok(STALLED "%s" WORKLOAD, limits[i]);
		struct json_object *summary = summary_read();

		cr_assert_eq(perf_finds("disk/out*", "all", 2, EVENTS), 2 * EVENTS, "%s",
			     limits[i]);
		cr_assert_eq(json_number_at(summary, "/lost_samples"), 0);
		cr_assert_str_eq(json_string_at(summary, "/io"), "staged");
		cr_assert_gt(json_number_at(summary, "/backlog_peak_bytes"), 4 * RS_MIB, "%s",
			     limits[i]);
	}
}

Test(stall, a_full_backlog_loses_samples_and_counts_them_exactly)
{
	require_loop_devices();
	assert_contains(sh_ok(STALLED "--backlog 2M --no-compression -m 1M" WORKLOAD).err,
			"--backlog");
	const uint64_t lost = json_number_at(summary_read(), "/lost_samples");

	cr_assert_gt(lost, 0);
	cr_assert_eq(perf_finds("disk/out", "some", 2, EVENTS) + lost, 2 * EVENTS);
	cr_assert_eq(json_number_at(summary_read(), "/lost_task_records"), 0);
}

Test(stall, the_duration_ends_the_recording_while_the_disk_stands_still)
{
	require_loop_devices();
	sh_ok("echo 'trap \"[ -e thawed ] || touch on-time; exit\" TERM; touch started' > "
	      "workload; "
	      "echo 'while :; do numbered -n 100 -r 2000; done' >> workload");
	sh_ok("$SOURCE/tests/scripts/stall 3 " RECORD_NUMBERED
	      "--duration 1s --switch-output=0.2s -o disk/out -- sh workload");
	sh_ok("test -e on-time");
}

Test(stall, a_backlog_that_keeps_growing_is_compressed_and_perf_reads_it)
{
	sh_ok(RECORD_NUMBERED
	      "--backlog 64M --call-graph dwarf,4096 -o - -- numbered -p -t 2 -n 12000 -r 4000 | "
	      "(for _ in $(seq 80); do head -c 200K; sleep 0.05; done; cat) > out");
	cr_assert(json_bool_at(summary_read(), "/stepped_up_to_compression"));
	cr_assert_eq(perf_finds("out", "some", 2, 12000) +
			     json_number_at(summary_read(), "/lost_samples"),
		     24000);
}

Test(stall, an_ordinary_rate_stays_zero_copy)
{
	sh_ok("ringspool record -e cpu-clock -F 999 -g --summary summary.json -- spin 1200");
	cr_assert_str_eq(json_string_at(summary_read(), "/io"), "zero-copy");
}

/* The pause lets the staged buffers shrink, with a padded block still to be replaced. */
Test(stall, bursts_with_a_calm_between_them_are_whole)
{
	sh_ok(RECORD_NUMBERED "--call-graph dwarf,8192 -o out -- sh -c 'numbered -n 3000; sleep "
			      "2.2; numbered -n 3000'");
	cr_assert_eq(sh_number("perf script -i out -F tid -G | wc -l") +
			     json_number_at(summary_read(), "/lost_samples"),
		     6000);
	cr_assert_str_eq(json_string_at(summary_read(), "/io"), "staged");
}

/* At 50 KB/s, only the stall can make the worker leave zero-copy. */
Test(stall, a_worker_whose_ring_a_stall_has_filled_steps_up)
{
	require_loop_devices();
	sh_ok(SCRIPTS "stall 1.5 " RECORD_NUMBERED "-m 64K -o disk/out -- sh -c "
		      "'(sleep 0.3; touch started) & exec numbered -p -n 1200 -r 500'");
	cr_assert_str_eq(json_string_at(summary_read(), "/io"), "staged");
	cr_assert_eq(perf_finds("disk/out", "some", 1, 1200) +
			     json_number_at(summary_read(), "/lost_samples"),
		     1200);
}
