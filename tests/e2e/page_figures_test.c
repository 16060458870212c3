/* In a real browser, the page's figures equal those of report and stats on the same recording. */
#include "core/base/cpumask.h"
#include "core/base/units.h"
#include "tests/support/browser.h"

#include <inttypes.h>
#include <stdio.h>

#define RECORD "ringspool record -e cpu-clock:u -F 999 "
#define LOSSY_RATE 4000

SCRATCH_SUITE(page_figures);

static uint64_t reported(const char *option, const char *value)
{
	return sh_number("ringspool report --json %s %s | jq '.events[0].samples'", option, value);
}

static uint64_t counted(const char *filter)
{
	return sh_number("ringspool stats --json | jq '%s'", filter);
}

/* The page's first rows are those of report with these options. */
static void assert_rows(struct json_object *page, const char *options, size_t count)
{
	struct json_object *wanted = sh_json("ringspool report --json -s symbol %s", options);

	for (size_t i = 0; i < count; i++) {
		struct json_object *row = json_object_array_get_idx(json_at(page, "/rows"), i);
		struct json_object *same =
			json_object_array_get_idx(json_at(wanted, "/events/0/rows"), i);

		cr_assert_eq(json_number_at(row, "/samples"), json_number_at(same, "/samples"));
		cr_assert_float_eq(strtod(json_string_at(row, "/percent"), NULL),
				   json_object_get_double(json_at(same, "/percent")), 0.011);
		/* Rows that tie may come in either order. */
		sh_ok("ringspool report --json -s symbol %s | jq -e '.events[0].rows | any(.symbol "
		      "== \"%s\" "
		      "and .samples == %" PRIu64 ")'",
		      options, json_string_at(row, "/symbol"), json_number_at(row, "/samples"));
	}
}

/* Gives the CPU that lost samples. */
static int record_with_loss(const char *events)
{
	struct rs_cpumask allowed;

	cr_assert(!rs_affinity_get(&allowed));
	const int lossy = rs_cpumask_next(&allowed, -1), other = rs_cpumask_next(&allowed, lossy);

	require(other >= 0, "needs two CPUs");
	sh_ok(SCRIPTS "lose-twice %d %d -F %d %s", lossy, other, LOSSY_RATE, events);
	return lossy;
}

Test(page_figures, of_a_selection_and_of_callers)
{
	sh_ok(RECORD "--unwind -- sh -c 'spin 300 & spin 400; wait'");
	sh_ok("ringspool report --html page.html");
	struct json_object *seen = browser_run("page.html", "page_selection_checks.js");

	cr_assert_eq(json_number_at(seen, "/all"), counted(".samples"));
	cr_assert_eq(json_number_at(seen, "/cleared"), json_number_at(seen, "/all"));
	assert_saw(seen, "top", "spin_hot");
	cr_assert_eq(json_number_at(seen, "/top_samples"), reported("--symbols", "spin_hot"));
	cr_assert_eq(json_number_at(seen, "/cpu"), counted(".cpus[0].samples"));
	assert_saw(seen, "address", "cpus=");
	cr_assert_eq(json_number_at(seen, "/time"),
		     reported("--time", json_string_at(seen, "/range")));
	cr_assert_eq(json_number_at(seen, "/thread"),
		     reported("--tid", json_string_at(seen, "/tid")));
	assert_saw(seen, "callers_title", "Callers of spin_hot");
	assert_saw(seen, "caller", "spin_outer");
	assert_saw(seen, "caller_s_caller", "main");
	assert_saw(seen, "caller_s_caller",
		   sh_ok("ringspool report --json --callers spin_outer | "
			 "jq -j '\"(\\(.events[0].rows[0].samples) samples)\"'")
			   .out);
}

Test(page_figures, of_inlined_code_and_of_stacks_that_were_cut_short)
{
	sh_ok("sed 's/__attribute__((noinline)) \\(.*spin_hot\\)/inline \\1/' "
	      "$SOURCE/tests/workloads/spin.c | cc -O1 -g -xc -o inlined -");
	sh_ok(RECORD "-o small --unwind -- ./inlined; ringspool report -i small --html small.html");
	sh_ok("ringspool record -e cpu-clock:u -F 20000 -g -- varied 1500; ringspool report --html "
	      "large.html");
	struct json_object *seen = browser_look_at("small.html#search=spin_hot large.html");

	assert_saw(seen, "0/rows/0/symbol", "spin_outer");
	assert_rows(json_at(seen, "/0"), "-i small", 2);
	assert_saw(seen, "0/match", "spin_hot (inlined)");
	assert_saw(seen, "1/facts", "[other]");
	cr_assert_eq(json_number_at(seen, "/1/samples"), counted(".samples"));
	assert_rows(json_at(seen, "/1"), "", 3);
	cr_assert_eq(json_number_at(seen, "/1/overflow"), 0);
}

Test(page_figures, stay_whole_when_the_page_is_kept_under_10_mb)
{
	sh_ok("objcopy --prefix-symbols=$(printf 'x%%.0s' $(seq 55000)) $BUILD/workloads/varied "
	      "long");
	sh_ok("ringspool record -e cpu-clock:u -F 20000 -g -- ./long 300; ringspool report --html "
	      "page.html");
	cr_assert_lt(sh_number("wc -c <page.html"), 10000000);
	sh_ok("grep -qF 'the rarest stacks end in [other]' page.html");
	cr_assert_eq(
		sh_number("sed -n 's/^<script id=.data.[^>]*>//; T; s/<.script>$//p' page.html | "
			  "jq '.events[0].samples | add'"),
		counted(".samples"));
}

static void assert_loss(struct json_object *page, uint64_t samples, uint64_t lost)
{
	char text[64];

	snprintf(text, sizeof(text), "%s lost (%.2f%%)", rs_format_count(lost).text,
		 100.0 * (double)lost / (double)(samples + lost));
	cr_assert_eq(json_number_at(page, "/samples"), samples);
	cr_assert_str_eq(json_string_at(page, "/loss"), lost ? text : "none lost");
}

Test(page_figures, of_loss_in_the_middle_at_the_end_and_under_filters)
{
	const int cpu = record_with_loss("-e cpu-clock:u");
	const char *until =
		sh_ok("perf script --ns -F comm,time | "
		      "awk '/between/ { time = $2 } END { printf \",%%s\", time }' | tr -d :")
			.out;
	const uint64_t lost = counted(".lost_samples");
	const uint64_t lost_until =
		sh_number("perf script --ns -F time --show-lost-events | "
			  "awk '/LOST / && $1 + 0 <= %s { sum += $NF } END { print sum }'",
			  until + 1);
	char addresses[128];

	const char *part = sh_ok("printf -- '--cpu %d --time %s'", cpu, until).out;

	sh_ok("ringspool report --html all.html; ringspool report %s --html time.html", part);
	sh_ok("ringspool report --cpu %d --html lossy.html; ringspool report --cpu %d-8000 --html "
	      "other.html",
	      cpu, cpu + 1);
	sh_ok("ringspool report --comm between --html comm.html");
	snprintf(addresses, sizeof(addresses),
		 "all.html time.html lossy.html other.html comm.html all.html#cpus=%d", cpu);
	struct json_object *seen = browser_look_at(addresses);

	assert_loss(json_at(seen, "/0"), counted(".samples"), lost);
	cr_assert_eq(json_number_at(seen, "/0/timeline/lost"), lost);
	cr_assert_gt(json_number_at(seen, "/0/timeline/lost_at_end"), 0);
	cr_assert_gt(json_number_at(seen, "/0/timeline/lossy_moments"), 20);
	cr_assert_lt(json_number_at(seen, "/0/timeline/peak"), 3 * LOSSY_RATE);

	cr_assert(lost_until > 0 && lost_until < lost);
	assert_loss(json_at(seen, "/1"), reported(part, ""), lost_until);
	assert_saw(seen, "1/facts", part);
	assert_loss(json_at(seen, "/2"), counted(".cpus[0].samples"),
		    counted(".cpus[0].lost_samples"));
	assert_saw(seen, "2/facts", "Filter--cpu");
	assert_loss(json_at(seen, "/3"), counted(".cpus[1].samples"),
		    counted(".cpus[1].lost_samples"));
	cr_assert_eq(json_number_at(seen, "/4/lost"), lost);
	assert_saw(seen, "4/loss", "before filtering");
	assert_loss(json_at(seen, "/5"), counted(".cpus[0].samples"),
		    counted(".cpus[0].lost_samples"));

	/* Parts that divide a stretch of loss are estimates, and still add up. */
	cr_assert_eq(
		sh_number("for i in $(seq 10); do ringspool report --json --time 10%%/$i; done | "
			  "tee parts | jq -s 'map(.lost_samples) | add'"),
		lost);
	sh_ok("jq -se 'any(.loss_is_exact | not)' parts");
}

Test(page_figures, of_each_of_two_events_also_after_back_and_forward)
{
	static const char *const same[][2] = { { "/first", "/back_to_first" },
					       { "/second", "/forward_to_second" },
					       { "/zoomed", "/forward_to_zoomed" } };
	char addresses[160];

	record_with_loss("-e cpu-clock:u -e page-faults/period=1/u");
	sh_ok("ringspool report --html page.html");
	struct json_object *history = browser_run("page.html", "page_history_checks.js");

	assert_saw(history, "first/event", "cpu-clock");
	assert_saw(history, "second/event", "page-faults");
	assert_saw(history, "second/event", json_string_at(history, "/second/totals"));
	assert_saw(history, "second/frame", json_string_at(history, "/second/totals"));
	for (size_t i = 0; i < RS_COUNT(same); i++)
		cr_assert_str_eq(json_string_at(history, same[i][0]),
				 json_string_at(history, same[i][1]));

	snprintf(addresses, sizeof(addresses), "page.html page.html%s",
		 json_string_at(history, "/zoomed/address"));
	struct json_object *seen = browser_look_at(addresses);

	assert_loss(json_at(seen, "/0"), counted(".events[0].samples"),
		    counted(".events[0].lost_samples"));
	assert_loss(json_at(seen, "/1"), counted(".events[1].samples"),
		    counted(".events[1].lost_samples"));
	cr_assert_eq(json_number_at(seen, "/0/timeline/samples"), counted(".events[0].samples"));
	cr_assert_eq(json_number_at(seen, "/1/timeline/samples"), counted(".events[1].samples"));
	cr_assert_eq(json_number_at(seen, "/1/timeline/lost"), counted(".events[1].lost_samples"));
	cr_assert_str_eq(json_string_at(seen, "/1/frame"),
			 json_string_at(history, "/zoomed/frame"));
}

Test(page_figures, of_a_killed_recorder_and_of_no_or_four_samples)
{
	sh(SCRIPTS "kill-at-size 4096 " RECORD "-- sh -c 'echo $$ >pid; exec spin 20000'");
	sh_ok("ringspool report --html killed.html");
	const char *fourth =
		sh_ok("ringspool repair -o whole && perf script -i whole --ns -F time | "
		      "awk 'NR == 4 { printf \",%%s\", $1 }' | tr -d :")
			.out;

	sh_ok("ringspool report -i whole --time %s --html four.html", fourth);
	sh_ok("ringspool record -e cpu-clock:u -F 1 -o none -- true; ringspool report -i none "
	      "--html none.html");
	struct json_object *seen = browser_look_at("killed.html four.html none.html");

	assert_saw(seen, "0/loss", "Not finished");
	assert_lacks(json_string_at(seen, "/0/loss"), "none lost");
	cr_assert_eq(json_number_at(seen, "/0/samples"), counted(".samples"));
	cr_assert_eq(json_number_at(seen, "/1/samples"), 4);
	assert_saw(seen, "1/notice", "too few samples");
	assert_saw(seen, "2/notice", "There are no samples");
	assert_saw(seen, "2/facts", "Never firedcpu-clock");
}
