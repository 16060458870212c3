/* What differs between kernels. Each release's version says what to expect of it. */
#include "tests/guest/guest.h"

GUEST_SUITE(kernel);

Test(kernel, each_write_path_keeps_every_sample)
{
	static const struct {
		const char *options, *path;
	} cases[] = { { "--io=zero-copy", "zero-copy" },
		      { "-z", "staged" },
		      { "--io=sync", "sync" } };

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		sh_ok(RECORD_NUMBERED " %s -- numbered -t 2 -p -n 1000", cases[i].options);
		cr_assert_str_eq(json_string_at(guest_summary(), "/io"), cases[i].path);
		cr_assert_eq(numbered_in("perf.data", "all 2 1000"), 2000);
	}
}

Test(kernel, only_what_it_lacks_is_dropped)
{
	sh_ok("ringspool record -m 64K --symbols=none -W true");
	const char *attrs = sh_ok("perf evlist -v").out;
	struct json_object *checks = json_at(sh_json("ringspool doctor --json"), "/checks");

	cr_assert_eq(!!strstr(attrs, "build_id: 1"), linux_is_at_least("5.12"), "%s", attrs);
	cr_assert_eq(!!strstr(attrs, "WEIGHT_STRUCT"), linux_is_at_least("5.12"), "%s", attrs);
	assert_contains(attrs, "WEIGHT");
	assert_contains(attrs, "ksymbol: 1");
	cr_assert_eq(json_bool_at(checks, "/build_ids/works"), linux_is_at_least("5.12"));
}

Test(kernel, an_option_that_it_lacks_is_refused_by_name)
{
	const struct run run = sh("ringspool record -m 64K --symbols=none --code-page-size true");

	cr_assert_eq(run.status, !linux_is_at_least("5.11"), "%s", run.err);
	if (run.status)
		assert_contains(run.err, "need Linux 5.11");
}

/* The count of lost samples came in Linux 6.0, and the stable releases of 5.10 took it over. */
Test(kernel, kept_plus_lost_is_what_was_made)
{
	sh_ok(RECORD_NUMBERED " -m 16K -- sh -c 'kill -STOP $PPID; numbered -p -n 5000; "
			      "kill -CONT $PPID'");
	struct json_object *summary = guest_summary();
	const uint64_t lost = json_number_at(summary, "/lost_samples");

	cr_assert(json_bool_at(summary, "/loss_is_exact"));
	cr_assert_gt(lost, 0);
	cr_assert_eq(json_number_at(summary, "/samples") + lost, 5000);
}

Test(kernel, stacks_are_unwound_and_named_once_the_program_has_gone)
{
	record_patiently("cp $BUILD/workloads/spin . && ringspool record -m 1M -F 200 --unwind "
			 "--summary summary.json -- ./spin 1500 && rm spin");
	assert_whole_spin_stacks(sh_ok(GUEST_SCRIPTS "fold-stacks ringspool perf.data").out);
}

Test(kernel, the_flight_recorder_keeps_the_newest_samples)
{
	sh_ok(RECORD_NUMBERED " --overwrite -m 16K -- numbered -p -n 1000");
	const char *events = sh_ok("perf script -F trace").out;

	assert_contains(events, "offset: 0x000003e7");
	assert_lacks(events, "offset: 0x00000001");
}

Test(kernel, a_group_that_is_read_together_follows_threads_where_it_can)
{
	sh_ok("ringspool record -m 256K --symbols=none -e '{cpu-clock,page-faults}:S' true");
	cr_assert_eq(!!strstr(sh_ok("perf evlist -v | sed -n 1p").out, "inherit: 1"),
		     linux_is_at_least("6.12"));
}
