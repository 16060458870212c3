/* Why a program waits: record --off-cpu, and report --off-cpu and --wall. */
#include "core/events/privileges.h"
#include "tests/support/browser.h"

#include <math.h>

#define RECORD "ringspool record --off-cpu -F 999 "
#define WEIGHT " --json | jq '.events[0].weight // 0'"

SCRATCH_SUITE(waits);

static double weight_under(const char *view, const char *function)
{
	return (double)sh_number("ringspool report %s --folded | awk '/;%s[; ]/ { sum += $NF } END "
				 "{ printf \"%%.0f\", sum }'",
				 view, function);
}

Test(waits, are_weighed_by_their_time)
{
	static const char *const functions[] = { "/wait_long", "/wait_short", "/work" };

	require_root();
	struct json_object *taken = sh_json("ringspool record --off-cpu --unwind -F 999 -- waits");
	const double life = weight_under("--wall", "main");
	double real_life = 0;

	for (size_t i = 0; i < RS_COUNT(functions); i++)
		real_life += (double)json_number_at(taken, functions[i]);
	for (size_t i = 0; i < RS_COUNT(functions); i++) {
		const double share = weight_under("--wall", functions[i] + 1) / life;
		const double real = (double)json_number_at(taken, functions[i]) / real_life;

		cr_expect_lt(fabs(share - real), 0.02, "%s: %f, not %f", functions[i], share, real);
	}
	cr_assert_gt(weight_under("--off-cpu", "wait_short"), 0.2e9);
	cr_assert_eq(weight_under("--off-cpu --off-cpu-thresh 140", "wait_short"), 0);
	assert_contains(sh_ok("ringspool report --off-cpu").out, "blocked");
}

Test(waits, need_a_recording_that_has_them)
{
	sh_ok("ringspool record -e cpu-clock:u -- spin 20");
	assert_contains(sh("ringspool report --off-cpu").err, "with --off-cpu");
}

Test(waits, for_a_cpu_after_a_wake_up_equal_the_scheduler_s_figure)
{
	require_root();
	require_tracepoints();
	sh_ok("unshare --pid --fork --mount-proc " RECORD "-a --symbols=none -m 4M -- woken 5");
	assert_contains(sh_ok("ringspool report --off-cpu").err, "after a wake-up");
	require(rs_in_host_pid_namespace(), "wake-ups need the host's PID namespace");
	struct json_object *told = sh_json(RECORD "-a --symbols=none -m 4M -- woken 100");
	const double life = (double)json_number_at(told, "/life");
	const double delay = (double)json_number_at(told, "/run_delay");
	const double runnable =
		(double)sh_number("ringspool report --wall -s state --pid %s --json | "
				  "jq '.events[0].rows[] | select(.state == \"runnable\").weight'",
				  json_string_at(told, "/pid"));
	const double total = (double)sh_number("ringspool report --wall --pid %s" WEIGHT,
					       json_string_at(told, "/pid"));

	cr_assert_gt(delay / life, 0.1);
	cr_assert_lt(fabs(runnable - delay) / life, 0.02, "%f, not %f of %f", runnable, delay,
		     life);
	cr_assert_lt(fabs(total - life) / life, 0.02, "%f, not %f", total, life);
	assert_lacks(sh_ok("ringspool report --wall").err, "wake-up");

	sh_ok(RECORD "-- woken 5");
	assert_contains(sh_ok("ringspool report --off-cpu").err, "after a wake-up");
}

Test(waits, last_as_long_as_the_recording_if_they_span_its_start_or_end)
{
	require_root();
	sh_ok(SCRIPTS "record-sleepers " RECORD "--switch-output=0.2s");
	const uint64_t whole = sh_number("ringspool report --wall --tid $(cat asleep)" WEIGHT);

	cr_assert_geq(whole, sh_number("cat least"));
	cr_assert_leq(whole, sh_number("cat most"));
	cr_assert_eq(sh_number("ringspool report --wall --tid $(cat wakes)" WEIGHT), whole);
	assert_contains(sh_ok("ringspool report --off-cpu --tid $(cat asleep)").out,
			"[before the recording]");
	sh_ok("ringspool merge -o merged");
	cr_assert_eq(sh_number("ringspool report -i merged --wall --tid $(cat asleep)" WEIGHT),
		     whole);
	/* Each segment knows of the sleeper by itself. */
	const uint64_t parts =
		sh_number("for segment in perf.data.*; do ringspool report -i $segment "
			  "--wall --tid $(cat asleep)" WEIGHT "; done | jq -s add");

	cr_assert_float_eq((double)parts / (double)whole, 1, 0.02);
}

Test(waits, leave_out_threads_and_times_that_were_not_recorded)
{
	require_root();
	sh_ok("python3 -c 'import threading; "
	      "threading.Thread(target=threading.Event().wait).start()' & "
	      "trap \"kill $!\" EXIT; . " SCRIPTS "waiting.sh; "
	      "until_true \"grep -l '^State:.S' /proc/$!/task/*/status | wc -l | grep -qx "
	      "2\"; " RECORD "-o one -t $! --duration 0.1s && " RECORD
	      "-o never -p $! -D -1 --duration 0.1s && " RECORD "-o both -p $! --duration 0.1s");
	cr_assert_eq(sh_number("ringspool report -i one --wall -s tid --json | jq '.events[0].rows "
			       "| length'"),
		     1);
	cr_assert_eq(sh_number("ringspool report -i both --wall -s tid --json | jq "
			       "'.events[0].rows | length'"),
		     2);
	cr_assert_eq(sh_number("ringspool report -i never --wall" WEIGHT), 0);
}

Test(waits, whose_records_were_lost_are_named_so)
{
	require_root();
	sh_ok(RECORD
	      "-m 2 -- sh -c 'kill -STOP $PPID; woken 300 >told; kill -CONT $PPID; sleep 0.1'");
	const double life = (double)sh_number("jq .life told");
	const double total =
		(double)sh_number("ringspool report --wall --pid $(jq .pid told)" WEIGHT);
	const double lost = weight_under("--wall --pid $(jq .pid told)", "\\[no records\\]");

	cr_assert_lt(fabs(total - life) / life, 0.05, "%f, not %f", total, life);
	cr_assert_gt(lost / life, 0.5, "%f of %f", lost, life);
}

Test(waits, are_the_same_in_the_exports_and_on_the_page)
{
	require_root();
	/* The C library's own functions have names on any machine only if it is linked in. */
	sh_ok("cc -static -O1 -D_GNU_SOURCE -pthread -o waits $SOURCE/tests/workloads/waits.c");
	sh_ok(RECORD "--unwind -- ./waits; ringspool report --wall --html page.html");
	cr_assert_eq(
		sh_number(
			"ringspool export --wall --format jsonl -o - | jq -s 'map(.weight) | add'"),
		sh_number("ringspool report --wall" WEIGHT));
	struct json_object *seen = browser_look_at("page.html page.html#buckets=20,50");
	const char *range =
		sh_ok("sed -n 's/^<script id=.data.[^>]*>//; T; s/<.script>$//p' page.html | "
		      "jq -r '.events[0].timeline | .start + (20, 51) * .bucketTime | . / 1e9' | "
		      "xargs printf %%.9f,%%.9f")
			.out;
	struct json_object *whole =
		sh_json("ringspool report --wall -s symbol --json | jq '.events[0]'");
	struct json_object *part = sh_json(
		"ringspool report --wall -s symbol --time %s --json | jq '.events[0]'", range);

	cr_assert_str_eq(json_string_at(seen, "/0/rows/0/symbol"),
			 json_string_at(whole, "/rows/0/symbol"));
	cr_assert_eq(json_number_at(seen, "/0/rows/0/samples"),
		     json_number_at(whole, "/rows/0/samples"));
	cr_assert_eq(json_number_at(seen, "/1/samples"), json_number_at(part, "/samples"));
	cr_assert_float_eq(strtod(json_string_at(seen, "/1/rows/0/percent"), NULL),
			   json_object_get_double(json_at(part, "/rows/0/percent")), 0.011);
}

/* The first CPU's ring keeps its few old records, while the second's is overwritten many times. */
#define MOVES_AND_WAITS                                                                            \
	"--overwrite -m 16K -- taskset -c 0 perl -e 'select undef, undef, undef, 0.01; "           \
	"`taskset -pc 1 $$`; select undef, undef, undef, 0.0005 for 1 .. 1500'"

Test(waits, of_a_flight_recording_count_from_where_every_cpu_has_records)
{
	require_root();
	require(!sh("taskset -c 0 true && taskset -c 1 true").status, "it needs CPUs 0 and 1");
	sh_ok(RECORD "-k monotonic " MOVES_AND_WAITS);
	/* From the second CPU's oldest sample to its last record, which is of the exit. */
	const uint64_t kept =
		sh_number("perf script --ns -F time,event -C 1 --show-task-events | awk '"
			  "!first && !/PERF_RECORD/ { first = $1 } END { printf \"%%.0f\", ($1 - "
			  "first) * 1e9 }'");
	const uint64_t wall = sh_number("ringspool report --wall" WEIGHT);

	cr_assert_gt(sh_number("perf script -F time -C 0 | wc -l"), 0);
	cr_assert_float_eq((double)wall / (double)kept, 1, 0.01);
	cr_assert_leq(sh_number("ringspool report --off-cpu" WEIGHT), wall);
	assert_contains(sh_ok("ringspool report --wall").err, "kept the records of every CPU");

	sh_ok(RECORD "-o - " MOVES_AND_WAITS " > stream");
	assert_contains(sh_ok("cat stream | ringspool report --wall -i -").err, "ringspool merge");
	sh_ok("cat stream | ringspool merge -i - -o merged");
	cr_assert_lt(sh_number("ringspool report --wall -i merged" WEIGHT), 1500 * 500000);

	sh(RECORD "--overwrite -o killed -- sh -c 'sleep 0.1; kill -USR2 $PPID; "
		  "until [ -n \"$(find killed -name \"data.[0-9]*\" -size +0)\" ]; do sleep 0.05; "
		  "done; kill -9 $PPID'");
	assert_contains(sh_ok("ringspool report --wall -i killed").err, "waits may be too long");

	sh_ok(RECORD "--overwrite -- sleep 0.2");
	cr_assert_geq(sh_number("ringspool report --wall" WEIGHT), 200000000);
	assert_lacks(sh_ok("ringspool report --wall").err, "flight record");
}
