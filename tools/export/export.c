/* ringspool export: a recording's stacks, named and unwound, for other tools. */
#include "core/base/units.h"
#include "core/format/features.h"
#include "tools/common/terminal.h"
#include "tools/export/formats.h"

#include <strings.h>

enum export_option {
	EXPORT_FORMAT,
	EXPORT_OUTPUT,
	EXPORT_INTERVAL,
};

static const struct command_option options[] = {
	INPUTS_OPTIONS,
	{ EXPORT_FORMAT, "format", 0, "FORMAT", "pprof or jsonl", OPTION_COMMON },
	{ EXPORT_OUTPUT, "output", 'o', "FILE",
	  "the file to make or replace, or - for standard output; a name that ends in .gz or .zst "
	  "is compressed",
	  OPTION_COMMON },
	{ EXPORT_INTERVAL, "interval", 0, "TIME",
	  "jsonl has a row for each stack in each TIME (default: 10s); 0 gives every sample",
	  OPTION_COMMON },
	QUERY_OPTIONS,
};

struct request {
	struct inputs inputs;
	struct query query;
	const struct export_format *format;
	const char *output;
	bool has_interval;
	uint64_t interval;
	struct query_result result;
	struct exporter exporter;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	static const struct export_format *const formats[] = { &export_pprof, &export_jsonl };
	struct request *request = context;

	if (option->id >= QUERY_EVENT)
		return query_take_option(&request->query, option, value, error);
	switch ((enum export_option)option->id) {
	case EXPORT_FORMAT:
		request->format = NULL;
		for (size_t i = 0; i < RS_COUNT(formats); i++)
			if (!strcasecmp(value, formats[i]->name))
				request->format = formats[i];
		return request->format
			       ? 0
			       : rs_refuse(error, "--format: '%.100s' is neither pprof nor jsonl.",
					   value);
	case EXPORT_OUTPUT:
		request->output = value;
		break;
	case EXPORT_INTERVAL:
		request->has_interval = true;
		return rs_parse_duration("--interval", value, RS_SECOND, &request->interval, error);
	}
	return 0;
}

static enum export_file_packing packing_of(const struct request *request)
{
	const char *ending = strrchr(request->output, '.') ?: "";

	if (request->format->always_gzip || !strcmp(ending, ".gz"))
		return EXPORT_GZIP;
	return strcmp(ending, ".zst") ? EXPORT_PLAIN : EXPORT_ZSTD;
}

static int check_request(const struct request *request, struct ringspool_error *error)
{
	if (!request->format)
		return rs_refuse(error, "export needs --format pprof or --format jsonl.");
	if (!request->output || !*request->output)
		return rs_refuse(error, "export needs -o FILE, or -o - for standard output.");
	if (request->has_interval && !request->format->has_times)
		return rs_refuse(
			error,
			"--interval is for jsonl. Choose a part of a pprof profile with --time.");
	return 0;
}

static int write_export(struct request *request, struct ringspool_error *error)
{
	const struct export_format *format = request->format;
	struct exporter *exporter = &request->exporter;
	const struct rs_profile_options wanted = {
		.shape = RS_PROFILE_TREE,
		.lines = format->lines,
		.all_labels = true,
		.interval = format->has_times ? request->interval : UINT64_MAX,
		.spill = format->put_tree,
		.lost = format->put_loss,
		.context = exporter,
	};
	int result = query_run(&request->query, wanted, &request->result, error);
	const struct rs_profile *profile = request->result.profile;

	if (result)
		return result;
	if ((result = format->put_tree(exporter, profile)) ||
	    (format->finish && (result = format->finish(exporter, profile))))
		return rs_write_failed(error, result, request->output);
	return export_file_finish(&exporter->output, error);
}

static int run(struct request *request, struct ringspool_error *error)
{
	struct query_result *result = &request->result;
	const int code = query_open(&request->query, &request->inputs.given, result, error)
		?: inputs_protect(result->series, "-o", request->output, error)
		?: export_file_init(&request->exporter.output, request->output, packing_of(request), error)
		?: write_export(request, error);

	/* Whoever read the pipe has seen enough. */
	if (code)
		return code == -EPIPE ? 0 : code;
	if (request->format->has_times &&
	    !rs_feature_clock_data(result->profile->header, &(struct rs_clock_data){ 0 }))
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "this recording does not tie its clock to the time of day, so its times "
			  "count from 1970. Record with -k monotonic.");
	query_warn(result);
	if (strcmp(request->output, "-") != 0)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "wrote %s samples to %s.",
			  rs_format_count(result->profile->counts.usage.samples).text,
			  request->output);
	return 0;
}

static int run_export(int argc, char **argv);

const struct command export_command = {
	.name = "export",
	.summary = "Write named stacks for pprof, DuckDB or Spark",
	.example = "ringspool export --format pprof -o profile.pb.gz\n"
		   "ringspool export --format jsonl --interval 1m -o stacks.jsonl.zst",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_export,
};

static int run_export(int argc, char **argv)
{
	struct request request = { .interval = 10 * RS_SECOND, .exporter.result = &request.result };
	struct ringspool_error error;
	const int result = inputs_parse(&request.inputs, &export_command, argc, argv, take_option, &request, &error)
				   ?: check_request(&request, &error) ?: run(&request, &error);

	export_file_deinit(&request.exporter.output);
	rs_map_deinit(&request.exporter.numbers);
	rs_map_free_pointers(&request.exporter.texts);
	query_result_deinit(&request.result);
	query_deinit(&request.query);
	inputs_deinit(&request.inputs);
	return result ? command_fail(&error) : EXIT_OK;
}
