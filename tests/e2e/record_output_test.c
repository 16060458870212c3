/* What happens to OUTPUT and to what was there, and how mistakes are answered. */
#include "tests/support/numbered.h"

NUMBERED_SUITE(record_output);

Test(record_output, the_earlier_recording_becomes_old_and_all_is_private)
{
	for (int events = 1; events <= 3; events++)
		sh_ok("umask 0; " RECORD_NUMBERED "-o out/ -- numbered -n %d", events);
	cr_assert_eq(perf_finds("out", "all", 1, 3), 3);
	cr_assert_eq(perf_finds("out.old", "all", 1, 2), 2);
	cr_assert_str_eq(sh_ok("ls").out, "out\nout.old\nsummary.json\n");
	cr_assert_str_eq(sh_ok("find out -perm /077").out, "");
	cr_assert_eq(json_number_at(summary_read(), "/bytes_written"),
		     sh_number("cat out/* | wc -c"));
}

Test(record_output, an_old_that_holds_other_files_is_not_replaced)
{
	sh_ok(RECORD_NUMBERED "-- numbered -n 1; " RECORD_NUMBERED "-- numbered -n 2");
	sh_ok("echo precious > perf.data.old/notes");
	assert_contains(sh_ok(RECORD_NUMBERED "-- numbered -n 3").err, "perf.data.old.1");
	cr_assert_eq(perf_finds("perf.data.old", "all", 1, 1), 1);
	cr_assert_eq(perf_finds("perf.data.old.1", "all", 1, 2), 2);
}

Test(record_output, a_mistake_gets_one_message_and_changes_nothing)
{
	static const struct {
		const char *arguments, *cause, *remedy;
		int status;
	} cases[] = {
		{ "-- no-such-program", "cannot run no-such-program", "PATH", 1 },
		{ "-- ./text", "Permission denied", "executable", 1 },
		{ "-e cpu-clok -- true", "cpu-clok", "cpu-clock", 2 },
		{ "--threads=0/0:0/0 -- true", "CPU 0", "mask", 2 },
		{ "--max-size lots -- true", "lots", "500M", 2 },
		{ "--max-size 1K -- true", "no room", "at least", 2 },
		{ "--keep-size 64K -- true", "no room", "at least", 2 },
		{ "-o nowhere/out -- true", "No such file", "-o", 1 },
		{ "-o text -- true", "no recording", "-o", 1 },
		{ "-o folder -- true", "no recording", "-o", 1 },
		{ "-o fifo -- true", "no recording", "-o", 1 },
		{ "-o . -- true", "names no recording", "-o", 2 },
		{ "--summary nowhere/file -- true", "No such file", "--summary", 1 },
		{ "--io=zero-copy -z -- true", "cannot compress", "--io=staged", 2 },
		{ "--control fifo:absent -- true", "absent", "mkfifo", 1 },
		{ "--control fifo:text -- true", "no FIFO", "mkfifo", 1 },
		{ "--control fd:77 -- true", "not open", "exec", 1 },
		{ "--switch-max-files 2 -- true", "nothing makes any", "--switch-output", 2 },
	};
	const char *const listing = "find . -type f -exec md5sum {} + -o -print | sort";

	sh_ok("for n in 1 2; do " RECORD_NUMBERED "-- numbered -n $n; done; "
	      "echo precious > text; mkdir folder; cp text folder/data; mkfifo fifo");
	const char *before = sh_ok("%s", listing).out;

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		const struct run run = sh("ringspool record -e cpu-clock %s", cases[i].arguments);

		cr_assert_eq(run.status, cases[i].status, "%s: %s", cases[i].arguments, run.err);
		assert_contains(run.err, cases[i].cause);
		assert_contains(run.err, cases[i].remedy);
		cr_assert_eq(strchr(run.err, '\n')[1], '\0', "%s", run.err);
		cr_assert_str_eq(sh_ok("%s", listing).out, before, "%s", cases[i].arguments);
	}
}

Test(record_output, a_second_recorder_leaves_a_live_recording_alone)
{
	const struct run run = sh(RECORD_NUMBERED "-- ringspool record -e cpu-clock -- true");

	cr_assert_eq(run.status, 1);
	assert_contains(run.err, "another recorder is writing perf.data");
	cr_assert(json_bool_at(sh_json("ringspool stats --json"), "/finished"));
}

Test(record_output, an_empty_file_and_an_awkward_name_will_do)
{
	sh_ok("touch 'a \"b\" é'; " RECORD_NUMBERED "-o 'a \"b\" é' -- numbered -n 5");
	cr_assert_eq(perf_finds("a*", "all", 1, 5), 5);
	cr_assert_str_eq(json_string_at(summary_read(), "/output"), "a \"b\" é");
}

Test(record_output, dev_null_discards)
{
	sh_ok(RECORD_NUMBERED "-o /dev/null -- numbered -n 1000; test -c /dev/null");
	cr_assert_eq(json_number_at(summary_read(), "/samples"), 1000);
	cr_assert_str_eq(sh_ok("ls").out, "summary.json\n");
}

Test(record_output, a_timestamp_goes_into_the_name_on_request)
{
	sh_ok(RECORD_NUMBERED "--timestamp-filename -- numbered -n 5; test ! -e perf.data");
	cr_assert_eq(perf_finds("perf.data.2???????????????", "all", 1, 5), 5);
}

Test(record_output, the_summary_is_whole_whenever_it_is_read)
{
	const struct run run =
		sh_ok(NUMBERED_SHELL RECORD_NUMBERED
		      "-- numbered -n 0 -r 1000 & "
		      "until_true 'test -e summary.json'; "
		      "until_true 'n=$(jq .samples summary.json) || exit; test $n -gt 0'; "
		      "jq .finished summary.json; kill $!; wait $!; jq .finished summary.json");

	cr_assert_str_eq(run.out, "false\ntrue\n");
	assert_contains(
		sh_ok("ringspool record -e cpu-clock --summary /dev/stdout -- true | cat").out,
		"\"workers\"");
}

Test(record_output, a_segment_is_synced_before_it_is_named)
{
	const struct run run = sh_ok(SCRIPTS "syncs-of-a-segment " RECORD_NUMBERED
					     "--threads=package --switch-output -- true");

	cr_assert_str_eq(run.out, "data.meta\ndata.0\nspare\nperf.data\n1\n");
}

Test(record_output, a_summary_on_standard_output_destroys_nothing)
{
	sh_ok("echo earlier > log; ringspool record -e cpu-clock --summary /dev/stdout -- echo "
	      "hello >> log");
	cr_assert_str_eq(sh_ok("head -3 log").out, "earlier\nhello\n{\n");
	cr_assert_eq(sh("ringspool record -e cpu-clock -o - --summary /dev/stdout -- true > stream")
			     .status,
		     2);
}
