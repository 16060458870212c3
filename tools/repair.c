/* ringspool repair: makes a cut-off recording open in stock perf. */
#include "core/repair/repair.h"
#include "core/base/units.h"
#include "tools/common/command.h"
#include "tools/common/terminal.h"

enum repair_option {
	REPAIR_INPUT,
	REPAIR_OUTPUT,
	REPAIR_IN_PLACE,
	REPAIR_QUIET,
};

static const struct command_option options[] = {
	{ REPAIR_INPUT, "input", 'i', "PATH", "the recording (default: perf.data)", OPTION_COMMON },
	{ REPAIR_OUTPUT, "output", 'o', "PATH", "make a repaired copy, under a name that is free",
	  OPTION_COMMON },
	{ REPAIR_IN_PLACE, "in-place", 0, NULL,
	  "repair the recording itself; what follows the damage in each file is discarded",
	  OPTION_COMMON },
	{ REPAIR_QUIET, "quiet", 'q', NULL, "print only errors", OPTION_MORE },
};

struct request {
	const char *input;
	const char *output;
	bool in_place;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct request *request = context;

	if (value && (!*value || !strcmp(value, "-")))
		return rs_refuse(error,
				 "repair needs a path for -%c. For pipes, use ringspool merge.",
				 option->letter);
	switch ((enum repair_option)option->id) {
	case REPAIR_INPUT:
		request->input = value;
		break;
	case REPAIR_OUTPUT:
		request->output = value;
		break;
	case REPAIR_IN_PLACE:
		request->in_place = true;
		break;
	case REPAIR_QUIET:
		terminal_set_verbosity(-1);
		break;
	}
	return 0;
}

static void summarize(const struct request *request, const struct rs_repair_totals *totals)
{
	const struct rs_unit_text samples = rs_format_count(totals->samples);

	if (totals->was_whole)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "%s needs no repair%s (samples: %s)",
			  request->input, request->output ? ", and was copied as it is" : "",
			  samples.text);
	else
		rs_notify(&terminal_notices, RS_NOTICE_INFO,
			  "repaired %s (samples: %s; damaged bytes discarded: %s)",
			  request->output ? request->output : request->input, samples.text,
			  rs_format_count(totals->bytes_cut).text);
}

static int run_repair(int argc, char **argv);

const struct command repair_command = {
	.name = "repair",
	.summary = "Make a cut-off recording open in stock perf",
	.example = "ringspool repair -i perf.data -o repaired.data\n"
		   "ringspool repair -i perf.data --in-place",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_repair,
};

static int run_repair(int argc, char **argv)
{
	const struct rs_reader_options reading = {
		.notices = &terminal_notices,
		.progress = terminal_progress,
		.context = (void *)"Checking",
	};
	struct request request = { .input = "perf.data" };
	struct rs_repair_totals totals;
	struct ringspool_error error;
	int result = command_parse(&repair_command, argc, argv, take_option, &request, &error);

	if (result >= 0 && request.in_place == !!request.output)
		result = rs_refuse(&error,
				   "repair needs either -o PATH, to make a copy, or --in-place.");
	if (result < 0 || rs_repair(request.input, request.output, &reading, &totals, &error))
		return command_fail(&error);
	summarize(&request, &totals);
	return EXIT_OK;
}
