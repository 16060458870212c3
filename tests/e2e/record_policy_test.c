/* The cap, rotation, the budget, the flight recorder and the pipe: alone, and in every pair. */
#include "tests/support/numbered.h"

#include <stdio.h>

NUMBERED_SUITE(record_policy);

enum feature {
	ZERO_COPY,
	STAGED,
	SYNC,
	COMPRESS,
	RINGS,
	CAP,
	ROTATE,
	BUDGET,
	OVERWRITE,
	PIPE,
	FEATURES
};

static const char *const feature_options[FEATURES] = {
	"--io=zero-copy",
	"--io=staged",
	"--io=sync",
	"-z",
	"--threads=package",
	"--max-size 400K",
	"--switch-output=150K",
	"--keep-size 700K",
	"--overwrite",
	"-o - > perf.data",
};

#define PAIR_EVENTS 6000
#define HAS(feature) (pair >> (feature)&1)

static void check_pair(enum feature first, enum feature second)
{
	const unsigned int pair = 1U << first | 1U << second;
	const struct run run =
		sh("rm -rf perf.data*; " RECORD_NUMBERED "%s %s -- numbered -p -t 2 -n %d -r 60000",
		   feature_options[first], feature_options[second], PAIR_EVENTS);
	char name[64];

	snprintf(name, sizeof(name), "%s %s", feature_options[first], feature_options[second]);
	if ((HAS(ZERO_COPY) && HAS(COMPRESS)) || (HAS(PIPE) && (HAS(ROTATE) || HAS(BUDGET)))) {
		cr_assert_eq(run.status, 2, "%s", name);
		assert_contains(run.err, HAS(PIPE) ? "one stream" : "cannot compress");
		return;
	}
	cr_assert_eq(run.status, 0, "%s: %s", name, run.err);
	struct json_object *summary = summary_read();
	/* A budget drops the start, and a cap the end. */
	const char *mode = HAS(BUDGET) ? "some" : HAS(CAP) ? "prefix" : "all";
	const uint64_t found = perf_finds(HAS(ROTATE) || HAS(BUDGET) ? SEGMENTS : "perf.data", mode,
					  2, PAIR_EVENTS);
	const uint64_t size = sh_number("du -scb perf.data* | tail -1");

	cr_assert(found > 1000 && json_bool_at(summary, "/finished"), "%s: %lu", name, found);
	cr_assert(HAS(BUDGET) || found == json_number_at(summary, "/samples"), "%s", name);
	cr_assert(HAS(CAP) || json_number_at(summary, "/samples") == 2 * PAIR_EVENTS, "%s", name);
	cr_assert(!HAS(CAP) || size <= 400 * RS_KIB, "%s: %lu", name, size);
	cr_assert(!HAS(BUDGET) || size <= 700 * RS_KIB, "%s: %lu", name, size);
}

static void check_pairs(enum feature from, enum feature to)
{
	for (enum feature first = from; first < to; first++)
		for (enum feature second = rs_max(first + 1, COMPRESS); second < FEATURES; second++)
			check_pair(first, second);
}

Test(record_policy, each_write_path_works_with_each_feature_or_is_refused)
{
	check_pairs(ZERO_COPY, COMPRESS);
}

Test(record_policy, each_pair_of_features_works_or_is_refused)
{
	check_pairs(COMPRESS, FEATURES);
}

/* Stops the recorder for each look, since a walk of a changing tree can count a byte twice. */
static uint64_t largest_size_during(const char *options)
{
	return sh_number("rm -rf perf.data*; " SCRIPTS "largest-size " RECORD_NUMBERED
			 "%s --call-graph dwarf,2048 -- numbered -p -t 2 -n 20000 -r 20000",
			 options);
}

Test(record_policy, the_cap_holds_throughout_and_is_nearly_reached)
{
	const char *const cases[] = { "--max-size 20M", "--max-size 20MB --io=staged",
				      "--max-size '20 MiB' --switch-output=3M" };

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		const uint64_t size = largest_size_during(cases[i]);

		cr_assert(size <= 20 * RS_MIB && size > 19 * RS_MIB, "%s: %lu", cases[i], size);
		cr_assert_str_eq(json_string_at(summary_read(), "/end"), "max-size");
	}
}

Test(record_policy, the_budget_holds_throughout_and_keeps_the_newest)
{
	const char *const cases[] = { "--keep-size 16M -m 64M --no-compression",
				      "--keep-size 16M -m 64M --io=staged" };

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		const uint64_t size = largest_size_during(cases[i]);

		cr_assert(size <= 16 * RS_MIB && size > 10 * RS_MIB, "%s: %lu", cases[i], size);
		cr_assert_gt(json_number_at(summary_read(), "/segments"), 4);
		cr_assert_lt(perf_finds(SEGMENTS, "some", 2, 20000), 8000);
		cr_assert_eq(json_number_at(summary_read(), "/samples") +
				     json_number_at(summary_read(), "/lost_samples"),
			     40000);
	}
}

Test(record_policy, segments_by_size_and_time_hold_each_event_once_and_have_symbols)
{
	sh_ok(RECORD_NUMBERED
	      "--switch-output=400K --switch-output=0.3s -- numbered -p -t 3 -n 10000 -r 10000");
	cr_assert_eq(perf_finds(SEGMENTS, "all", 3, 10000), 30000);
	cr_assert_geq(sh_number("ls -d " SEGMENTS " | wc -l"), 3);
	cr_assert_str_eq(sh_ok("for s in " SEGMENTS "; do perf script -i $s -F comm,ip,sym; done | "
			       "awk '{ print $1, $3 }' | sort -u")
				 .out,
			 "numbered syscall\n");
	cr_assert_str_eq(sh_ok("ls -d perf.data* | grep -v '^perf.data.2' || true").out, "");
}

Test(record_policy, loss_is_told_once_across_segments)
{
	sh_ok(RECORD_NUMBERED "-m 16K --switch-output=0.02s -- numbered -t 2 -n 300000");
	const uint64_t lost = json_number_at(summary_read(), "/lost_samples");

	cr_assert_eq(json_number_at(summary_read(), "/samples") + lost, 600000);
	cr_assert_eq(sh_number("for s in " SEGMENTS "; do ringspool stats -i $s --json; done | jq "
			       "-s 'map(.lost_samples) | add'"),
		     lost);
}

Test(record_policy, a_signal_switches_and_only_the_newest_files_stay)
{
	sh_ok(RECORD_NUMBERED "--switch-output --switch-max-files 2 -- " SCRIPTS "switch-twice");
	cr_assert_str_eq(
		sh_ok(NUMBERED_SHELL "for s in " SEGMENTS "; do events $s | wc -l; done").out,
		"2\n3\n");
}

Test(record_policy, a_switch_event_switches_and_is_not_recorded)
{
	sh_ok(NUMBERED_SHELL "export -f until_true; " RECORD_NUMBERED
			     "--overwrite --switch-output-event syscalls:sys_enter_fchdir -- bash "
			     "-c 'numbered -n 4; perl -e \"opendir D, q(.); chdir D\"; until_true "
			     "\"ls -d perf.data.2* &> /dev/null\"; numbered -n 6'");
	cr_assert_str_eq(
		sh_ok(NUMBERED_SHELL "for s in " SEGMENTS "; do events $s | wc -l; done").out,
		"4\n6\n");
}

Test(record_policy, a_restart_adopts_its_own_segments_and_nothing_else)
{
	sh_ok(RECORD_NUMBERED
	      "--switch-output -- true; mv " SEGMENTS
	      " perf.data.1000000000000001; " RECORD_NUMBERED
	      "-o other --keep-size 2M -- true; mv other.2* perf.data.1000000000000002; mkdir "
	      "perf.data.1000000000000003; echo precious > perf.data.1000000000000003/data");
	sh_ok(RECORD_NUMBERED "--keep-size 2M -- numbered -n 12000 -r 50000; ls -d " SEGMENTS
			      " > first");
	sh_ok(RECORD_NUMBERED "--keep-size 2M -- numbered -n 10; ls -d $(tail -1 first)");
	sh_ok(RECORD_NUMBERED "--keep-size 2M -- numbered -n 60000 -r 100000");
	cr_assert_leq(sh_number("du -scB1 " SEGMENTS " | tail -1"), 2 * RS_MIB);
	cr_assert_neq(sh("ls -d $(tail -1 first)").status, 0);
	cr_assert_eq(sh_number("ls perf.data.1*/data | wc -l"), 3);
}

Test(record_policy, a_snapshot_sets_the_window_aside)
{
	const struct run run =
		sh_ok(CONTROLLED "--keep-size 1M -- sh -c 'numbered -p -n 2000; " SNAPSHOT
				 "numbered -n 40000 -r 100000'");

	assert_contains(run.err, "no longer count against --keep-size");
	cr_assert_eq(perf_finds("perf.data.*.kept", "all", 1, 2000), 2000);
	cr_assert_leq(sh_number("du -scB1 " SEGMENTS " | tail -1"), RS_MIB);
}

Test(record_policy, the_flight_recorder_is_silent_until_a_snapshot_which_ends_with_the_last_event)
{
	const struct run run =
		sh_ok(CONTROLLED
		      "--overwrite -m 64K --threads=package --switch-output -- sh -c 'numbered -p "
		      "-t 2 -n 1500 -r 1000; cat perf.data/data.* | wc -c; " SNAPSHOT "'");
	const uint64_t found = perf_finds(SEGMENTS, "tail", 2, 1500);

	cr_assert_str_eq(run.out, "0\n");
	cr_assert(found > 500 && found < 3000, "%lu", found);
	cr_assert_eq(json_number_at(summary_read(), "/lost_samples"), 0);
	cr_assert_str_eq(sh_ok("perf script -i $(ls -d " SEGMENTS
			       " | head -1) -F comm,ip,sym | awk '{ print $1, $3 }' | sort -u")
				 .out,
			 "numbered syscall\n");
}

Test(record_policy, repeated_snapshots_repeat_no_sample)
{
	sh_ok(CONTROLLED "--overwrite -- sh -c 'numbered -t 2 -n 5000 -r 10000 & for i in 1 2 3 4 "
			 "5; do sleep 0.05; " SNAPSHOT "done; wait'");
	cr_assert_eq(json_number_at(summary_read(), "/snapshots"), 6);
	cr_assert_eq(perf_finds("perf.data", "some", 2, 5000) +
			     json_number_at(summary_read(), "/lost_samples"),
		     10000);
}

Test(record_policy, a_pipe_feeds_perf_and_our_reader_without_the_workloads_output)
{
	const char *const options[] = { "", "-z" };

	for (size_t i = 0; i < RS_COUNT(options); i++) {
		const struct run run = sh_ok(
			RECORD_NUMBERED
			"%s -m 32M -o - -- sh -c 'echo chatter; numbered -t 2 -n 60000 -r 50000' | "
			"tee stream | perf script -i - -F trace | check-numbered all 2 60000",
			options[i]);

		assert_contains(run.err, "chatter");
		assert_lacks(run.err, "out of order");
		cr_assert_eq(
			json_number_at(sh_json("ringspool stats -i - --json < stream"), "/samples"),
			120000);
		cr_assert(json_bool_at(sh_json("ringspool stats -i stream --json"), "/finished"));
		cr_assert_gt(
			sh_number("perf report -i stream -D | grep -c PERF_RECORD_FINISHED_ROUND"),
			0);
	}
}

Test(record_policy, a_slow_reader_causes_counted_loss)
{
	sh_ok(NUMBERED_SHELL RECORD_NUMBERED
	      "--io=zero-copy -m 64K -o /dev/stdout -- sh -c 'numbered -t 2 -n "
	      "50000; touch ended' | { until_true 'test -e "
	      "ended'; cat > stream; }");
	const uint64_t kept = perf_finds("stream", "some", 2, 50000);

	cr_assert_lt(kept, 10000);
	cr_assert_eq(json_number_at(summary_read(), "/lost_samples"), 100000 - kept);
	cr_assert_eq(json_number_at(sh_json("ringspool stats -i stream --json"), "/lost_samples"),
		     100000 - kept);
}

Test(record_policy, a_closed_pipe_ends_the_run)
{
	const struct run run =
		sh(RECORD_NUMBERED "-o - -- numbered -n 0 -r 10000 | head -c 20000 > /dev/null");

	cr_assert_eq(run.status, 1);
	assert_contains(run.err, "closed the pipe");
}
