#include "core/base/buffer.h"
#include "tests/support/harness.h"
#include "tools/common/command.h"

#include <stdio.h>

static const struct command_option options[] = {
	{ 'i', "input", 'i', "PATH", "read this", OPTION_COMMON },
	{ 'j', "json", 0, NULL, "write JSON", OPTION_COMMON },
	{ 'g', NULL, 'g', NULL, "call graphs", OPTION_COMMON },
	{ 'z', "level", 'z', "[LEVEL]", "compress", OPTION_MORE },
	{ 'S', "snapshot", 'S', "WHAT", "there is no AUX tracing", OPTION_REFUSED },
};

static int note_option(void *seen, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	if (value && !strcmp(value, "bad"))
		return rs_refuse(error, "the handler refused");
	rs_buffer_printf(seen, "%c(%s) ", option->id, value ? value : "");
	return 0;
}

/* `expected` is the options that were handled and then the operands, or else the refusal. */
static void check(struct command command, const char *line, const char *expected)
{
	RS_AUTO_BUFFER struct rs_buffer seen = { 0 };
	struct ringspool_error error = { 0 };
	char words[256], *argv[16] = { 0 }, *rest = words;
	int argc = 0;

	snprintf(words, sizeof(words), "try %s", line);
	while (rest)
		argv[argc++] = strsep(&rest, " ");
	command.name = "try";
	command.options = options;
	command.option_count = RS_COUNT(options);
	const int first = command_parse(&command, argc, argv, note_option, &seen, &error);

	rs_buffer_printf(&seen, "|");
	for (int i = first; i > 0 && i < argc; i++)
		rs_buffer_printf(&seen, " %s", argv[i]);
	const char *outcome = first < 0 ? error.message : (const char *)seen.data;

	cr_expect_str_eq(outcome, expected, "%s: %s", line, outcome);
	cr_expect(first > 0 || error.usage);
}

static const struct command plain, with_operand = { .operands = "[DIR]" };
static const struct command runner = { .operands = "[COMMAND]", .runs_operands = true };

Test(command, options_take_every_usual_form)
{
	check(plain, "-i a -ib --input c --input=d --inp e", "i(a) i(b) i(c) i(d) i(e) |");
	check(plain, "-gz3 -z --level --level=4 -i -", "g() z(3) z() z() z(4) i(-) |");
}

Test(command, options_may_follow_operands_unless_those_are_a_command)
{
	check(with_operand, "dir --json", "j() | dir");
	check(with_operand, "-- --json", "| --json");
	check(runner, "-g ls --json -h", "g() | ls --json -h");
	check(runner, "-z -- ls -- -g", "z() | ls -- -g");
}

Test(command, each_mistake_gets_its_remedy)
{
	check(plain, "--jsno", "try has no option '--jsno'. Did you mean --json?");
	check(plain, "-json", "try has no option '-json'. Did you mean --json?");
	check(with_operand, "dir -g --inptu=x",
	      "try has no option '--inptu'. Did you mean --input?");
	check(plain, "-gx", "try has no option '-x'. See ringspool try --help-all.");
	check(plain, "--snapshto", "try has no option '--snapshto'. See ringspool try --help-all.");
	check(plain, "-i", "-i needs a value: -i PATH.");
	check(plain, "--input", "--input needs a value: --input PATH.");
	check(plain, "--json=1", "--json takes no value.");
	check(plain, "perf.data",
	      "try takes no operand, and reads one recording at a time. Did you mean -i "
	      "'perf.data'?");
	check(plain, "-i bad", "the handler refused");
	check(runner, "\u2013g ls",
	      "'\u2013g' starts with a typographic dash. Type - or -- instead.");
}

Test(command, an_option_that_we_lack_is_refused_by_name)
{
	check(plain, "-S", "-S is not supported: there is no AUX tracing.");
	check(plain, "--snapshot=e", "--snapshot is not supported: there is no AUX tracing.");
}
