/* ringspool archive: adds the binaries that are needed to read a recording elsewhere. */
#include "core/convert/archive.h"
#include "core/base/units.h"
#include "tools/common/command.h"
#include "tools/common/terminal.h"

enum archive_option {
	ARCHIVE_INPUT,
	ARCHIVE_DEBUG,
	ARCHIVE_SYMFS,
	ARCHIVE_KALLSYMS,
	ARCHIVE_QUIET,
};

static const struct command_option options[] = {
	{ ARCHIVE_INPUT, "input", 'i', "PATH", "the recording (default: perf.data)",
	  OPTION_COMMON },
	{ ARCHIVE_DEBUG, "debug", 0, NULL, "add the binaries' separate debug files too",
	  OPTION_COMMON },
	{ ARCHIVE_SYMFS, "symfs", 0, "DIR", "also look in this copy of the recorded machine's root",
	  OPTION_COMMON },
	{ ARCHIVE_KALLSYMS, "kallsyms", 0, "FILE", "take the kernel's symbols from this file",
	  OPTION_MORE },
	{ ARCHIVE_QUIET, "quiet", 'q', NULL, "print only errors", OPTION_MORE },
};

struct request {
	struct rs_search search;
	bool debug;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct request *request = context;

	switch ((enum archive_option)option->id) {
	case ARCHIVE_INPUT:
		if (!strcmp(value, "-"))
			return rs_refuse(error,
					 "archive adds to a recording on a disk. Save the stream "
					 "to a file first.");
		request->search.recording = value;
		break;
	case ARCHIVE_DEBUG:
		request->debug = true;
		break;
	case ARCHIVE_SYMFS:
		request->search.symfs = value;
		break;
	case ARCHIVE_KALLSYMS:
		request->search.kallsyms = value;
		break;
	case ARCHIVE_QUIET:
		terminal_set_verbosity(-1);
		break;
	}
	return 0;
}

static void summarize(const struct request *request, const struct rs_sampled_binaries *binaries,
		      const struct rs_archive_totals *totals)
{
	rs_notify(&terminal_notices, RS_NOTICE_INFO,
		  "added %s file%s (%s) to %s, which had %s already.",
		  rs_format_count(totals->added).text, totals->added == 1 ? "" : "s",
		  rs_format_size(totals->bytes).text, request->search.recording,
		  rs_format_count(totals->present).text);
	if (totals->linked_jit_maps)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "JIT maps that are links were not added (%s). If you trust them, replace "
			  "them with copies.",
			  rs_format_count(totals->linked_jit_maps).text);
	for (size_t i = 0; i < binaries->count; i++) {
		const struct rs_sampled_binary *binary = &binaries->items[i];

		if (binary->problem)
			rs_notify(&terminal_notices, RS_NOTICE_WARNING,
				  "%s, in %.1f%% of the samples, was not added: %s. Point --symfs "
				  "at a copy.",
				  binary->path,
				  100.0 * (double)binary->samples / (double)binaries->samples,
				  binary->problem);
	}
}

static int run_archive(int argc, char **argv);

const struct command archive_command = {
	.name = "archive",
	.summary = "Add the binaries that are needed to read a recording elsewhere",
	.example = "ringspool archive -i perf.data --debug",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_archive,
};

static int run_archive(int argc, char **argv)
{
	const struct rs_reader_options reading = {
		.notices = &terminal_notices,
		.progress = terminal_progress,
		.context = (void *)"Reading",
	};
	struct request request = { .search.recording = "perf.data" };
	struct rs_sampled_binaries binaries = { 0 };
	struct rs_archive_totals totals;
	struct ringspool_error error;
	struct rs_reader *reader;

	if (command_parse(&archive_command, argc, argv, take_option, &request, &error) < 0 ||
	    rs_search_check(&request.search, &error) ||
	    rs_reader_open(request.search.recording, &reading, &reader, &error))
		return command_fail(&error);
	int result = rs_sampled_binaries_list(reader, &request.search, &binaries, &error);

	rs_reader_close(reader);
	if (!result)
		result = rs_archive(request.search.recording, &binaries, request.debug, &totals,
				    &error);
	if (!result)
		summarize(&request, &binaries, &totals);
	rs_sampled_binaries_deinit(&binaries);
	return result ? command_fail(&error) : EXIT_OK;
}
