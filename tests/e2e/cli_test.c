/* What all subcommands share: help, the man page, completion and exit statuses. */
#include "tests/support/harness.h"

SCRATCH_SUITE(cli);

#define COMMANDS "$(ringspool --help | awk '/^Example/ { exit } /^  [a-z]/ { print $1 }')"
#define LONG_OPTIONS "grep -oP '^ +(-., )?\\K--[\\w-]+' | grep -v '^--help' | sort -u"
#define COMPLETE                                                                                   \
	"source <(ringspool help --bash-completion); "                                             \
	"offer() { COMP_WORDS=(ringspool \"$@\"); COMP_CWORD=$#; _ringspool; "                     \
	"printf ' %%s\\n' \"${COMPREPLY[@]}\"; }; "

Test(cli, version)
{
	cr_assert_str_eq(sh_ok("ringspool --version").out, "ringspool " RS_VERSION "\n");
}

Test(cli, a_mistyped_command_gets_a_suggestion)
{
	const struct run run = sh("ringspool recrod -- true");

	cr_assert_eq(run.status, 2);
	cr_assert_str_empty(run.out);
	cr_assert_str_eq(run.err, "ringspool: 'recrod' is not a command. Did you mean record?\n");
	cr_assert_eq(sh("ringspool").status, 2);
	assert_contains(sh("ringspool $'\\e[2J'").err, "'\\x1b[2J' is not a command");
}

Test(cli, each_help_is_short_and_has_an_example)
{
	const struct run run =
		sh_ok("for command in " COMMANDS "; do ringspool $command --help >help || exit; "
		      "[ $(wc -l <help) -le 60 ] && [ $(wc -L <help) -le 100 ] && "
		      "sed -n '/^Example/,$p' help | grep \"ringspool $command\" >/dev/null && "
		      "echo good $command || echo bad $command; done");

	assert_contains(run.out, "good record\n");
	assert_lacks(run.out, "bad");
}

Test(cli, help_man_page_and_completion_list_the_same_options)
{
	sh_ok(COMPLETE "set -e; for command in " COMMANDS "; do "
		       "ringspool $command --help-all | " LONG_OPTIONS " >$command.help || true; "
		       "diff $command.help <(offer $command -- | " LONG_OPTIONS "); done; "
		       "diff <(sort -u *.help) <(ringspool help --man | grep -A1 '^.TP' | "
		       "sed 's/\\\\fB/ /; s/\\\\-/-/g' | " LONG_OPTIONS ")");
	cr_assert_gt(sh_number("wc -l <record.help"), 20);
}

Test(cli, the_man_page_is_well_formed)
{
	cr_assert_str_empty(sh_ok("ringspool help --man | mandoc -T lint -W warning 2>&1").out);
	assert_contains(sh_ok("ringspool help --man | mandoc -T ascii | sed 's/.\\x08//g'").out,
			"-o, --output");
}

Test(cli, completion_follows_the_place_in_the_line)
{
	cr_assert_str_eq(sh_ok(COMPLETE "offer rec").out, " record\n");
	cr_assert_str_eq(sh_ok(COMPLETE "offer record -g --summ").out, " --summary\n");
	cr_assert_str_eq(sh_ok(COMPLETE "offer record -- ls --summ").out, " \n");
	assert_contains(sh_ok(COMPLETE "offer record -- slee").out, " sleep\n");
}

Test(cli, completion_offers_the_values_of_an_option)
{
	cr_assert_str_eq(sh_ok(COMPLETE "offer record --io s").out, " staged\n sync\n");
	cr_assert_str_eq(sh_ok(COMPLETE "offer record --threads = n").out, " numa\n");
	cr_assert_str_eq(sh_ok(COMPLETE "offer export --format =").out, " pprof\n jsonl\n");
	cr_assert_str_eq(sh_ok(COMPLETE "offer report -s dso,sy").out, " dso,symbol\n");
	cr_assert_str_eq(sh_ok(COMPLETE "offer record -k boo").out, " boottime\n");
}

Test(cli, the_summary_and_stats_agree_on_the_keys_that_they_share)
{
	sh_ok("ringspool record --symbols=none --summary summary.json true && "
	      "ringspool stats --json | jq -e --slurpfile summary summary.json "
	      "'[., $summary[0]] | map({ samples, lost_samples, dropped_samples, "
	      "lost_task_records, "
	      "loss_is_exact, finished }) | .[0] == .[1] and all(.[0][]; . != null)'");
}

Test(cli, values_may_come_from_a_file_with_windows_line_ends)
{
	sh_ok("r=$'\\r'; ringspool record --symbols=none -e cpu-clock$r -F 99$r -m 64K$r "
	      "--threads=core$r --io sync$r --duration 9$r --summary - true | grep '\"io\": "
	      "\"sync\"'");
}

Test(cli, a_failed_write_reaches_the_exit_status)
{
	static const char *const lines[] = { "--version >/dev/full", "record --help >/dev/full",
					     "help --man >/dev/full", "--version >&-" };

	for (size_t i = 0; i < RS_COUNT(lines); i++) {
		const struct run run = sh("ringspool %s", lines[i]);

		cr_assert_eq(run.status, 1, "%s", lines[i]);
		assert_contains(run.err, "cannot write to standard output");
	}
}

Test(cli, a_closed_pipe_is_no_error)
{
	const struct run run = sh_ok("mkfifo pipe && exec 3<>pipe 4>pipe 3<&- && "
				     "ringspool --version >&4 && ringspool help --man >&4");

	cr_assert_str_empty(run.err);
}
