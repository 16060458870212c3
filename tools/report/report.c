/* ringspool report: where the samples fell. */
#include "tools/common/terminal.h"
#include "tools/report/views.h"

#include <strings.h>

enum report_option {
	REPORT_SORT,
	REPORT_CHILDREN,
	REPORT_CALLERS,
	REPORT_CALLEES,
	REPORT_PERCENT_LIMIT,
	REPORT_JSON, /* the last that suits only a table */
	REPORT_NO_CHILDREN,
	REPORT_FOLDED,
	REPORT_WEIGHT,
	REPORT_HTML,
	REPORT_AS_ALWAYS,
};

static const struct command_option options[] = {
	INPUTS_OPTIONS,
	{ REPORT_SORT, "sort", 's', "KEYS", REPORT_SORT_HELP, OPTION_COMMON },
	{ REPORT_CHILDREN, "children", 0, NULL, "also count each sample for its callers",
	  OPTION_COMMON },
	{ REPORT_CALLERS, "callers", 0, "FUNCTION", "show who calls this function", OPTION_COMMON },
	{ REPORT_CALLEES, "callees", 0, "FUNCTION", "show what this function calls",
	  OPTION_COMMON },
	{ REPORT_FOLDED, "folded", 0, NULL, "print folded stacks, for flame graph tools",
	  OPTION_COMMON },
	{ REPORT_HTML, "html", 0, "FILE", "write one page with a flame graph and a timeline",
	  OPTION_COMMON },
	{ REPORT_JSON, "json", 0, NULL, "print the table as one JSON object", OPTION_COMMON },
	QUERY_OPTIONS,
	{ REPORT_PERCENT_LIMIT, "percent-limit", 0, "PERCENT",
	  "leave out the rows below this share", OPTION_MORE },
	{ REPORT_WEIGHT, "weight", 0, "UNIT",
	  "what folded stacks count: period (the default) or samples", OPTION_MORE },
	{ REPORT_NO_CHILDREN, "no-children", 0, NULL,
	  "count each sample only where it fell (the default)", OPTION_MORE },
	{ REPORT_AS_ALWAYS, "stdio", 0, NULL, "print plain text (always on)", OPTION_MORE },
	{ REPORT_AS_ALWAYS, "force", 'f', NULL, "read a recording of any owner (always on)",
	  OPTION_MORE },
	{ REPORT_AS_ALWAYS, "show-nr-samples", 'n', NULL,
	  "show each row's number of samples (always on)", OPTION_MORE },
	{ 0, "call-graph", 'g', "[STYLE]", "use --children, --folded or --html to see callers",
	  OPTION_REFUSED },
};

struct report {
	struct inputs inputs;
	struct query query;
	enum rs_profile_shape shape;
	const char *function;
	const char *html;
	bool folded, json;
	struct table_style table;
	struct folded_style stacks;
	const char *table_option; /* the name of one that was given, and suits only a table */
	bool has_weight;
	struct query_result result;
};

static int parse_weight(struct report *report, const char *text, struct ringspool_error *error)
{
	report->has_weight = true;
	report->stacks.by_samples = !strcasecmp(text, "samples");
	if (report->stacks.by_samples || !strcasecmp(text, "period"))
		return 0;
	return rs_refuse(error, "--weight: '%.100s' is neither period nor samples.", text);
}

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct report *report = context;

	if (option->id >= QUERY_EVENT)
		return query_take_option(&report->query, option, value, error);
	if (option->id <= REPORT_JSON)
		report->table_option = option->name;
	switch ((enum report_option)option->id) {
	case REPORT_SORT:
		return report_parse_keys(&report->table, value, error);
	case REPORT_PERCENT_LIMIT:
		return report_parse_percent(value, &report->table.least_percent, error);
	case REPORT_WEIGHT:
		return parse_weight(report, value, error);
	case REPORT_CHILDREN:
	case REPORT_NO_CHILDREN:
		if (!report->function)
			report->shape = option->id == REPORT_CHILDREN
						? RS_PROFILE_ROWS_WITH_CHILDREN
						: RS_PROFILE_ROWS;
		break;
	case REPORT_CALLERS:
	case REPORT_CALLEES:
		if (report->function)
			return rs_refuse(
				error,
				"--callers and --callees take one function, and one at a time.");
		report->shape =
			option->id == REPORT_CALLERS ? RS_PROFILE_CALLERS : RS_PROFILE_CALLEES;
		report->function = rs_skip_spaces(value);
		break;
	case REPORT_JSON:
		report->json = true;
		break;
	case REPORT_FOLDED:
		report->folded = true;
		break;
	case REPORT_HTML:
		report->html = value;
		break;
	case REPORT_AS_ALWAYS:
		break;
	}
	return 0;
}

static int refuse_conflicts(const struct report *report, struct ringspool_error *error)
{
	if (report->folded && report->html)
		return rs_refuse(
			error,
			"--folded and --html are two kinds of report. Ask for one at a time.");
	if (report->table_option && (report->folded || report->html))
		return rs_refuse(
			error, "--%s shapes the table, and %s prints none. Leave one of them out.",
			report->table_option, report->folded ? "--folded" : "--html");
	if (report->has_weight && !report->folded)
		return rs_refuse(error,
				 "--weight needs --folded. The other reports show both weights.");
	return 0;
}

static int show(struct report *report, struct ringspool_error *error)
{
	struct rs_profile *profile = report->result.profile;

	if (report->html)
		return report_write_html(&report->query, NULL, &report->result, report->html,
					 error);
	const int result = report->folded ? report_print_folded(&report->stacks, profile)
			   : report->json ? report_print_json(profile, &report->table)
					  : report_print_tables(profile, &report->table);

	return result ? rs_out_of_memory(error) : 0;
}

static int run(struct report *report, struct ringspool_error *error)
{
	const struct rs_profile_options wanted = {
		.shape = report->folded || report->html ? RS_PROFILE_TREE : report->shape,
		.keys = report->html ? 1 << RS_KEY_SYMBOL
				     : report_settle_keys(&report->table, report->query.weighing),
		.function = report->function,
		.timeline = report->html,
		.spill = report->folded ? report_print_folded : NULL,
		.context = &report->stacks,
	};
	int result = query_open(&report->query, &report->inputs.given, &report->result, error);

	if (!result && report->html)
		result = inputs_protect(report->result.series, "--html", report->html, error);
	report->stacks.names_events = report->result.event_count > 1;
	if (result || (result = query_run(&report->query, wanted, &report->result, error)
					?: show(report, error)))
		return result;
	query_warn(&report->result);
	if (report->function && !report->result.profile->counts.rows.count)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "no stack has a function called '%.200s'. report --children lists the "
			  "names.",
			  report->function);
	if (report->folded && report->stacks.names_events)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "the recording has several events, so each stack starts with its event. "
			  "Choose one with --event.");
	return 0;
}

static int run_report(int argc, char **argv);

const struct command report_command = {
	.name = "report",
	.summary = "Show where the samples fell",
	.example = "ringspool report --sort dso,symbol\n"
		   "ringspool report --time last:10s --html profile.html\n"
		   "ringspool report --folded > stacks.txt",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_report,
};

static int run_report(int argc, char **argv)
{
	struct report report = { 0 };
	struct ringspool_error error;
	const int result = inputs_parse(&report.inputs, &report_command, argc, argv, take_option, &report, &error)
				   ?: refuse_conflicts(&report, &error) ?: run(&report, &error);

	query_result_deinit(&report.result);
	query_deinit(&report.query);
	inputs_deinit(&report.inputs);
	return result ? command_fail(&error) : EXIT_OK;
}
