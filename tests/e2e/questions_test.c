/* Why a program waits, what changed, who calls a function, and at which line. */
#include "tests/support/harness.h"

#include <math.h>

#define RECORD "ringspool record -e cpu-clock:u -F 999 "

SCRATCH_SUITE(questions);

static double weight_under(const char *view, const char *function)
{
	return (double)sh_number("ringspool report %s --folded | awk '/;%s[; ]/ { sum += $NF } END "
				 "{ printf \"%%.0f\", sum }'",
				 view, function);
}

Test(questions, waits_are_weighed_by_their_time)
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

Test(questions, waits_need_a_recording_that_has_them)
{
	sh_ok(RECORD "-- spin 20");
	assert_contains(sh("ringspool report --off-cpu").err, "with --off-cpu");
}

Test(questions, diff_matches_rebuilds_by_name_and_marks_noise)
{
	sh_ok("cp $BUILD/workloads/spin mine; " RECORD "-o before -- ./mine 500");
	sh_ok("sed 's/< 100000/< 3000000/' $SOURCE/tests/workloads/spin.c | cc -O1 -xc -o mine "
	      "-; " RECORD "-o after -- ./mine 500");
	sh_ok("ringspool diff before after | grep -v '^#' | head -2 > top || test -s top");
	sh_ok("grep -E '^ *\\+[0-9.]+%%  .*spin_warm' top && grep -E '^ *-[0-9.]+%%  .*spin_hot' "
	      "top");
	assert_contains(sh_ok("ringspool diff --percent-limit 0 before before").out, "+0.00% ~");
}

Test(questions, filters_and_keys_narrow_the_report_down)
{
	sh_ok("cp $BUILD/workloads/spin other; " RECORD
	      "--unwind -- sh -c './other & echo $! > pid; spin; wait'");
	const uint64_t wanted = sh_number("perf script -F comm -G | grep -c other");

	cr_assert_eq(sh_number("ringspool report --comm other --json | jq '.events[0].samples'"),
		     wanted);
	cr_assert_geq(
		sh_number("ringspool report --pid $(cat pid) --json | jq '.events[0].samples'"),
		wanted);
	cr_assert_eq(
		sh_number("ringspool report --symbols spin_warm --json | jq '.events[0].samples'"),
		sh_number("perf script -F ip,sym -G | grep -c spin_warm"));
	assert_lacks(sh_ok("ringspool report --dsos other -s dso").out, " spin");
	assert_contains(sh_ok("ringspool report --callees spin_outer").out, "spin_warm");
	assert_contains(sh_ok("ringspool report --callers spin_outer").out, "main");
	assert_contains(sh_ok("ringspool report -s srcline").out, "spin.c:1");
}

Test(questions, tree_takes_the_children_that_were_there)
{
	sh_ok("sh -c 'spin 2500; true' & sleep 0.2; " RECORD
	      "-p $! --duration 0.3s 2> alone; " RECORD "--tree -p $! --duration 0.3s; wait");
	assert_contains(sh_ok("cat alone").out, "--tree");
	assert_contains(sh_ok("ringspool report").out, "spin_hot");
}
