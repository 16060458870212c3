#include "tests/support/harness.h"

#define PERF_RECORD "perf record -q -N --no-bpf-event -m 8M "
#define LSEEKS "-e syscalls:sys_enter_lseek "
/* Where a decoder is meant to die, a sanitizer's log of that is no finding. */
#define WITHOUT_SANITIZER_LOGS "env -u ASAN_OPTIONS -u TSAN_OPTIONS -u UBSAN_OPTIONS "

SCRATCH_SUITE(dump);

Test(dump, agrees_with_perf_script_on_order_and_fields)
{
	require_tracepoints();
	sh_ok(PERF_RECORD "--threads " LSEEKS "-e sched:sched_process_exec,raw_syscalls:sys_exit "
			  "sh -c 'numbered -p -t 2 -n 20000; true'");
	sh_ok("perf script --ns -F comm,pid,tid,cpu,time,event,trace | tr -s ' ' > theirs");
	sh_ok("ringspool dump | sed -n 's/ period=.* | / /p' | tr -s ' ' > ours");
	cr_assert_eq(sh_number("check-numbered all 2 20000 < ours"), 40000);
	/* Two CPUs may give the same time, and then either order is right. */
	sh_ok("cmp <(cut -d' ' -f5 ours) <(cut -d' ' -f5 theirs)");
	sh_ok("diff <(sort ours) <(sort theirs) | head >&2");
}

Test(dump, json_lines_have_typed_fields)
{
	require_tracepoints();
	sh_ok(PERF_RECORD "-g " LSEEKS "-e sched:sched_process_exec sh -c 'numbered -n 5; true'");
	sh_ok("ringspool dump --json > lines");
	struct json_object *last = sh_json("grep '\"fd\":1048576' lines | tail -1");

	cr_assert_str_eq(json_string_at(last, "/type"), "SAMPLE");
	cr_assert_str_eq(json_string_at(last, "/event"), "syscalls:sys_enter_lseek");
	cr_assert_str_eq(json_string_at(last, "/comm"), "numbered");
	cr_assert_eq(json_number_at(last, "/fields/offset"), 4);
	cr_assert_str_eq(json_string_at(last, "/callchain/0"), json_string_at(last, "/ip"));
	assert_contains(
		json_string_at(sh_json("grep filename lines | tail -1"), "/fields/filename"),
		"/workloads/numbered");
	sh_ok("jq -se 'any(.type == \"EXIT\" and .task.tid == %s)' lines",
	      json_string_at(last, "/tid"));
	cr_assert_eq(sh_number("python3 -c 'import json; "
			       "print(len([json.loads(line) for line in open(\"lines\")]))'"),
		     sh_number("ringspool dump | wc -l"));
}

Test(dump, raw_mode_points_at_the_record)
{
	sh_ok(PERF_RECORD "-e cpu-clock --threads spin 20");
	struct json_object *record =
		sh_json("ringspool dump -D --json | grep '\"SAMPLE' | tail -1");
	const char *file = json_string_at(record, "/file");
	const int offset = (int)json_number_at(record, "/offset");

	cr_assert_eq(sh_number("od -An -tu4 -j%d -N4 perf.data/%s", offset, file), 9);
	cr_assert_eq(sh_number("od -An -tu8 -j%d -N8 perf.data/%s", offset + 8, file),
		     strtoull(json_string_at(record, "/ip"), NULL, 16));
}

Test(dump, names_stay_text)
{
	sh_ok("cp $BUILD/workloads/spin $'a\\e[2J\\n\"\\xff' && " PERF_RECORD
	      "-e cpu-clock ./a* 20");
	const char *text = sh_ok("ringspool dump").out;

	assert_contains(text, "a\\x1b[2J\\x0a\"\\xff");
	assert_lacks(text, "\033");
	cr_assert_str_eq(
		json_string_at(sh_json("ringspool dump --json | grep '\"SAMPLE' | tail -1"),
			       "/comm"),
		"a\033[2J\n\"\\xff");
}

Test(dump, a_closed_pipe_is_no_error_but_a_full_disk_is)
{
	require_tracepoints();
	sh_ok(PERF_RECORD LSEEKS "numbered -n 5000");
	cr_assert_str_empty(sh_ok("ringspool dump | head -1").err);
	const struct run full = sh("ringspool dump > /dev/full");

	cr_assert_eq(full.status, 1);
	assert_contains(full.err, "No space left");
}

Test(dump, reads_a_stream_and_selects_a_slice)
{
	require_tracepoints();
	cr_assert_eq(sh_number(PERF_RECORD
			       "-z -o - " LSEEKS "numbered -n 100 | tee stream | "
			       "ringspool dump -i - | tee all | check-numbered all 1 100"),
		     100);
	cr_assert_eq(sh_number("ringspool dump -i stream --time "
			       "$(grep 'offset: 0x0000005a' all | awk '{ print $4 }' | tr : ,) | "
			       "check-numbered tail 1 100"),
		     10);
	assert_contains(sh_ok("ringspool dump -i stream --time 0.001,0.002").err, "no sample");
}

/* Replaces the line that says how sys_enter_lseek is printed. */
static void damage_format(const char *text)
{
	sh_ok("cp perf.data bad && found=$(grep -abo 'print fmt: \"fd: 0x%%08lx, offset.*' bad) && "
	      "line=${found#*:} && printf '%%-*s' ${#line} 'print fmt: %s' | "
	      "dd of=bad bs=1 seek=${found%%%%:*} conv=notrunc",
	      text);
}

Test(dump, a_damaged_format_costs_only_its_own_text)
{
	const char *const formats[] = {
		"\"%d\", REC->fd / REC->whence", "\"%s\", __print_hex(REC->fd, 2000000000)",
		"\"%999999999d\", REC->fd",      "\"%d\", REC->fd[900000000]",
		"\"%s\", __print_flags(((((",
	};

	require_tracepoints();
	sh_ok(PERF_RECORD LSEEKS "-e syscalls:sys_exit_lseek numbered -n 10");
	for (size_t i = 0; i < RS_COUNT(formats); i++) {
		damage_format(formats[i]);
		sh_ok(WITHOUT_SANITIZER_LOGS "ringspool dump -i bad > text");
		cr_assert_eq(sh_number("grep -c 'sys_enter_lseek: period' text"), 10, "%s",
			     formats[i]);
		cr_assert_eq(sh_number("grep -c 'sys_exit_lseek.* | 0xfffffffffffffff7' text"), 10);
		cr_assert_lt(sh_number("wc -c < text"), RS_MIB);
	}
	sh_ok("LC_ALL=C sed 's/header_page/header_torn/' perf.data > bad");
	const struct run run = sh_ok("ringspool dump -i bad");

	assert_contains(run.err, "lacks the format of syscalls:sys_enter_lseek");
	assert_contains(run.out, " raw=");
}

Test(dump, a_format_that_fails_late_keeps_its_earlier_text)
{
	require_tracepoints();
	sh_ok(PERF_RECORD LSEEKS "-e syscalls:sys_exit_lseek numbered -n 20000");
	damage_format("\"%s\", __print_hex(REC->fd, (REC->offset == 9000) * 2000000000 + 1)");
	const struct run run = sh_ok(WITHOUT_SANITIZER_LOGS "ringspool dump -i bad > text");

	cr_assert_str_eq(run.err,
			 "ringspool: warning: cannot decode syscalls:sys_enter_lseek by the "
			 "recording's format, so its data is shown in hex.\n");
	cr_assert_eq(sh_number("grep -c 'sys_enter_lseek.* | ' text"), 9000);
	cr_assert_eq(sh_number("grep -c 'sys_enter_lseek.* raw=' text"), 11000);
	cr_assert_eq(sh_number("grep -c 'sys_exit_lseek.* | 0xfffffffffffffff7$' text"), 20000);
}

Test(dump, decoders_that_are_killed_cost_nothing)
{
	require_tracepoints();
	sh_ok(PERF_RECORD LSEEKS "numbered -n 40000 && ringspool dump > whole");
	/* By then each decoder has done a batch, and the full pipe holds the rest back. */
	const struct run run = sh_ok("mkfifo pipe; ringspool dump > pipe & { head -c 3M; "
				     "kill -9 $(cat /proc/$!/task/$!/children) || exit; cat; } "
				     "< pipe > text && wait $! && cmp text whole");

	cr_assert_str_empty(run.err);
}
