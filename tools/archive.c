/* ringspool archive: adds the binaries that are needed to read a recording elsewhere. */
#include "core/convert/archive.h"
#include "core/base/units.h"
#include "tools/common/inputs.h"
#include "tools/common/terminal.h"

enum archive_option {
	ARCHIVE_DEBUG,
	ARCHIVE_SYMFS,
	ARCHIVE_KALLSYMS,
	ARCHIVE_QUIET,
};

static const struct command_option options[] = {
	INPUTS_OPTIONS,
	{ ARCHIVE_DEBUG, "debug", 0, NULL, "add the binaries' separate debug files too",
	  OPTION_COMMON },
	{ ARCHIVE_SYMFS, "symfs", 0, "DIR", "also look in this copy of the recorded machine's root",
	  OPTION_COMMON },
	{ ARCHIVE_KALLSYMS, "kallsyms", 0, "FILE", "take the kernel's symbols from this file",
	  OPTION_MORE },
	{ ARCHIVE_QUIET, "quiet", 'q', NULL, "print only errors", OPTION_MORE },
};

struct request {
	struct inputs inputs;
	struct rs_search search;
	bool debug;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct request *request = context;

	(void)error;

	switch ((enum archive_option)option->id) {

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

static int archive_one(struct request *request, const char *path, struct ringspool_error *error)
{
	struct rs_sampled_binaries binaries = { 0 };
	struct rs_archive_totals totals;
	struct rs_series *one;

	request->search.recording = path;
	int result = inputs_open(&(struct rs_inputs){ .paths = &path, .count = 1 }, "Reading", &one,
				 error)
			     ?: rs_sampled_binaries_list(one, &request->search, &binaries, error);

	rs_series_close(one);
	if (!result && !(result = rs_archive(path, &binaries, request->debug, &totals, error)))
		summarize(request, &binaries, &totals);
	rs_sampled_binaries_deinit(&binaries);
	return result;
}

static int run_archive(int argc, char **argv)
{
	struct request request = { 0 };
	struct ringspool_error error;
	struct rs_series *series = NULL;
	int result = inputs_parse(&request.inputs, &archive_command, argc, argv, take_option,
				  &request, &error)
			     ?: rs_search_check(&request.search, &error);

	if (!result && !strcmp(request.inputs.given.paths[0], "-"))
		result = rs_refuse(
			&error,
			"archive adds to a recording on a disk. Save the stream to a file first.");
	if (!result)
		result = rs_series_open(&request.inputs.given, &(struct rs_reader_options){ 0 },
					&series, &error);
	for (size_t i = 0; !result && i < rs_series_count(series); i++)
		result = archive_one(&request, rs_series_entry(series, i)->path, &error);
	rs_series_close(series);
	inputs_deinit(&request.inputs);
	return result ? command_fail(&error) : EXIT_OK;
}
