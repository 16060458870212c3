/* What changed, who calls a function, and at which line. */
#include "tests/support/harness.h"

#define RECORD "ringspool record -e cpu-clock:u -F 999 "

SCRATCH_SUITE(questions);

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
