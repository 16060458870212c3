/* export, and the single file. scripts/check-viewers gives them to the real tools. */
#include "tests/support/harness.h"

#define RECORD "ringspool record -e cpu-clock:u -g --summary summary.json "

SCRATCH_SUITE(export);

Test(export, rows_add_up_to_the_report)
{
	sh_ok("cp $BUILD/workloads/spin 'a\"b\\c'; " RECORD "-- './a\"b\\c'");
	sh_ok("ringspool export --format jsonl -o rows.gz; ringspool export --format jsonl "
	      "--interval 0 -o each.zst");
	const uint64_t samples = sh_number("jq .samples summary.json");

	cr_assert_eq(sh_number("zcat rows.gz | jq -s 'map(.samples) | add'"), samples);
	cr_assert_eq(sh_number("zstdcat each.zst | wc -l"), samples);
	cr_assert_eq(sh_number("zcat rows.gz | jq -s 'map(select(.stack[-1] == "
			       "\"spin_hot\").weight) | add'"),
		     sh_number("ringspool report --json | jq '.events[0].rows[0].weight'"));
	cr_assert_str_eq(sh_ok("zcat rows.gz | jq -rs 'max_by(.samples).comm'").out, "a\"b\\c\n");
}

Test(export, loss_has_rows_of_its_own)
{
	sh_ok(RECORD
	      "-m 2 -F 5000 -- sh -c 'kill -STOP $PPID; spin 300; kill -CONT $PPID; spin 50'");
	const uint64_t lost = sh_number("jq .lost_samples summary.json");

	cr_assert_gt(lost, 0);
	cr_assert_eq(sh_number("ringspool export --format jsonl -o - | jq -s 'map(.lost) | add'"),
		     lost);
}

Test(export, a_failure_leaves_the_earlier_file)
{
	sh_ok("echo precious > out.gz");
	cr_assert_eq(sh("ringspool export --format pprof -i absent -o out.gz").status, 1);
	cr_assert_eq(sh("ringspool export --format xml -o out.gz").status, 2);
	cr_assert_str_eq(sh_ok("cat out.gz").out, "precious\n");
}

Test(export, a_single_file_is_an_ordinary_one_that_perf_opens)
{
	sh_ok(RECORD "--single-file -- sh -c 'spin & spin; wait' && test -f perf.data");
	cr_assert_eq(sh_number("perf script -F comm -G | wc -l"),
		     sh_number("jq .samples summary.json"));
	assert_contains(sh_ok("perf report --stdio").out, "spin_hot");
	sh_ok("perf inject -b -i perf.data -o injected");
}

Test(export, the_caller_of_sudo_runs_the_command_and_owns_the_recording)
{
	require_root();
	cr_assert_str_eq(sh_ok("SUDO_USER=nobody SUDO_UID=65534 " RECORD "--as-user -- id -un").out,
			 "nobody\n");
	cr_assert_str_empty(sh_ok("find perf.data ! -user nobody").out);
}
