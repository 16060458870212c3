/* ringspool merge: any recording as one time-ordered file. */
#include "core/convert/merge.h"
#include "core/base/units.h"
#include "tools/common/inputs.h"
#include "tools/common/terminal.h"

#define LEVEL_MAX 22
#define MISSING_SHOWN 5

enum merge_option {
	MERGE_OUTPUT,
	MERGE_COMPRESS,
	MERGE_TIME,
	MERGE_CPU,
	MERGE_UNWIND,
	MERGE_SYMFS,
	MERGE_QUIET,
};

static const struct command_option options[] = {
	INPUTS_OPTIONS,
	{ MERGE_OUTPUT, "output", 'o', "FILE",
	  "the file to make or replace, or - for perf's pipe format on standard output",
	  OPTION_COMMON },
	{ MERGE_COMPRESS, "compression-level", 'z', "[LEVEL]",
	  "compress with zstd, at a level from 1 (the default) to 22; only perf and ringspool can "
	  "read that",
	  OPTION_COMMON },
	{ MERGE_TIME, "time", 0, "RANGE",
	  "keep only this time: 12.5,13 or 10%-20% or 14:03:00,14:03:10 or last:10s",
	  OPTION_COMMON },
	{ MERGE_CPU, "cpu", 'C', "LIST", "keep only the samples of these CPUs, such as 0-3,8",
	  OPTION_COMMON },
	{ MERGE_UNWIND, "unwind", 0, NULL,
	  "replace stack dumps, which are large and may hold secrets, with call chains",
	  OPTION_COMMON },
	{ MERGE_SYMFS, "symfs", 0, "DIR", "with --unwind: a copy of the recorded machine's root",
	  OPTION_MORE },
	{ MERGE_QUIET, "quiet", 'q', NULL, "print only errors", OPTION_MORE },
};

struct request {
	struct inputs inputs;
	struct rs_merge merge;
	struct rs_search search;
	struct rs_slice slice;
	const char *times;
	const char *cpus;
	bool unwind;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct request *request = context;
	int64_t level = 1;

	switch ((enum merge_option)option->id) {

	case MERGE_OUTPUT:
		request->merge.output = value;
		break;
	case MERGE_COMPRESS:
		if (value && rs_parse_integer("-z", value, 0, LEVEL_MAX, &level, error))
			return -EINVAL;
		request->merge.compression_level = (int)level;
		break;
	case MERGE_TIME:
		request->times = value;
		break;
	case MERGE_CPU:
		request->cpus = value;
		break;
	case MERGE_UNWIND:
		request->unwind = true;
		break;
	case MERGE_SYMFS:
		request->search.symfs = value;
		break;
	case MERGE_QUIET:
		terminal_set_verbosity(-1);
		break;
	}
	return 0;
}

static int check_request(const struct request *request, struct ringspool_error *error)
{
	const char *symfs = request->search.symfs;

	if (!request->merge.output || !*request->merge.output)
		return rs_refuse(error, "merge needs -o FILE, or -o - for standard output.");
	if (symfs && !request->unwind)
		return rs_refuse(error, "--symfs is only for --unwind. Add that, or leave it out.");
	if (symfs && access(symfs, X_OK))
		return rs_fail(error, -errno, "--symfs: cannot use the folder %s: %m", symfs);
	return 0;
}

/* The dumps are gone from the output, so a stack that ended early there stays short. */
static void warn_of_missing_binaries(struct rs_unwinder *unwinder)
{
	struct rs_sampled_binaries binaries = { 0 };
	size_t missing = 0;

	if (rs_unwinder_binaries(unwinder, &binaries))
		return;
	for (size_t i = 0; i < binaries.count; i++) {
		const struct rs_sampled_binary *binary = &binaries.items[i];

		if (binary->kind == RS_BINARY_FILE && binary->problem && missing++ < MISSING_SHOWN)
			rs_notify(&terminal_notices, RS_NOTICE_WARNING,
				  "the stacks of %s samples may end early in %s: %s. Keep the "
				  "input, or use --symfs.",
				  rs_format_count(binary->samples).text, binary->path,
				  binary->problem);
	}
	if (missing > MISSING_SHOWN)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING, "%zu more binaries are missing.",
			  missing - MISSING_SHOWN);
	rs_sampled_binaries_deinit(&binaries);
}

static void summarize(const struct request *request, const struct rs_merge_totals *totals)
{
	const char *output = request->merge.output;

	if (request->merge.unwinder)
		warn_of_missing_binaries(request->merge.unwinder);
	if (!totals->samples)
		rs_slice_warn_of_no_samples(&request->slice, &terminal_notices);
	if (strcmp(output, "-") != 0)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "wrote %s sample%s to %s (%s)",
			  rs_format_count(totals->samples).text, totals->samples == 1 ? "" : "s",
			  output, rs_format_size(totals->bytes).text);
}

static int merge_from(struct rs_series *series, struct request *request,
		      struct ringspool_error *error)
{
	struct rs_merge_totals totals;
	int result = rs_series_slice(series, &request->slice, request->cpus, request->times, error);

	request->merge.slice = &request->slice;
	request->search.recording = rs_series_entry(series, 0)->path;
	if (!result && request->unwind)
		result = rs_unwinder_create(rs_series_header(series), &request->search,
					    &request->merge.unwinder, error);
	if (!result)
		result = rs_merge_run(series, &request->merge, &totals, error);
	if (!result)
		summarize(request, &totals);
	if (request->merge.unwinder)
		rs_unwinder_destroy(request->merge.unwinder);
	/* Whoever read the pipe has seen enough. */
	return result == -EPIPE ? 0 : result;
}

static int run_merge(int argc, char **argv);

const struct command merge_command = {
	.name = "merge",
	.summary = "Write a recording as one time-ordered file that any tool opens",
	.example = "ringspool merge -i perf.data -o one.data\n"
		   "ringspool merge --time last:10s --unwind -o shareable.data",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_merge,
};

static int run_merge(int argc, char **argv)
{
	struct request request = { .merge.notices = &terminal_notices };
	struct ringspool_error error;
	struct rs_series *series = NULL;
	const int result = inputs_parse(&request.inputs, &merge_command, argc, argv, take_option, &request, &error)
		?: check_request(&request, &error) ?: inputs_open(&request.inputs.given, "Merging", &series, &error)
		?: merge_from(series, &request, &error);

	rs_series_close(series);
	inputs_deinit(&request.inputs);
	return result ? command_fail(&error) : EXIT_OK;
}
