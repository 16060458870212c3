#include "tools/report/options.h"

#include "tools/common/terminal.h"

#include <strings.h>

enum {
	OPTION_INPUT,
	OPTION_SORT,
	OPTION_CHILDREN,
	OPTION_NO_CHILDREN,
	OPTION_PERCENT_LIMIT,
	OPTION_FOLDED,
	OPTION_WEIGHT,
	OPTION_HTML,
	OPTION_EVENT,
	OPTION_CPU,
	OPTION_TIME,
	OPTION_INLINE,
	OPTION_NO_INLINE,
	OPTION_SYMFS,
	OPTION_KALLSYMS,
	OPTION_QUIET,
	OPTION_AS_ALWAYS,
};

static const struct command_option option_table[] = {
	{ OPTION_INPUT, "input", 'i', "PATH",
	  "the recording: a directory, a file, or - for standard input (default: perf.data)",
	  OPTION_COMMON },
	{ OPTION_SORT, "sort", 's', "KEYS",
	  "the columns, from comm, pid, tid, cpu, dso and symbol (default: comm,dso,symbol)",
	  OPTION_COMMON },
	{ OPTION_CHILDREN, "children", 0, NULL, "also count each sample for its callers",
	  OPTION_COMMON },
	{ OPTION_FOLDED, "folded", 0, NULL, "print folded stacks, for flame graph tools",
	  OPTION_COMMON },
	{ OPTION_HTML, "html", 0, "FILE", "write one page with a flame graph and a timeline",
	  OPTION_COMMON },
	{ OPTION_EVENT, "event", 'e', "NAME", "only this event", OPTION_COMMON },
	{ OPTION_CPU, "cpu", 'C', "LIST", "only these CPUs, such as 0-3,8", OPTION_COMMON },
	{ OPTION_TIME, "time", 0, "RANGE",
	  "only this time: START,STOP in seconds or as times of day, 0%-10%, or last:10s",
	  OPTION_COMMON },
	{ OPTION_SYMFS, "symfs", 0, "DIR",
	  "look for binaries under this copy of the recorded machine's root", OPTION_COMMON },
	{ OPTION_KALLSYMS, "kallsyms", 0, "FILE", "a copy of the recorded machine's /proc/kallsyms",
	  OPTION_COMMON },
	{ OPTION_PERCENT_LIMIT, "percent-limit", 0, "PERCENT",
	  "leave out the rows below this share", OPTION_MORE },
	{ OPTION_WEIGHT, "weight", 0, "UNIT",
	  "what folded stacks count: period (the default) or samples", OPTION_MORE },
	{ OPTION_NO_INLINE, "no-inline", 0, NULL, "leave inlined functions out of stacks",
	  OPTION_MORE },
	{ OPTION_INLINE, "inline", 0, NULL, "show inlined functions in stacks (the default)",
	  OPTION_MORE },
	{ OPTION_NO_CHILDREN, "no-children", 0, NULL,
	  "count each sample only where it fell (the default)", OPTION_MORE },
	{ OPTION_QUIET, "quiet", 'q', NULL, "print no warnings", OPTION_MORE },
	{ OPTION_AS_ALWAYS, "stdio", 0, NULL, "print plain text (always on)", OPTION_MORE },
	{ OPTION_AS_ALWAYS, "force", 'f', NULL, "read a recording of any owner (always on)",
	  OPTION_MORE },
	{ OPTION_AS_ALWAYS, "show-nr-samples", 'n', NULL,
	  "show each row's number of samples (always on)", OPTION_MORE },
	{ 0, "call-graph", 'g', "[STYLE]", "use --children, --folded or --html to see callers",
	  OPTION_REFUSED },
};

const struct command report_command = {
	.name = "report",
	.summary = "Show where the samples fell",
	.example = "ringspool report --sort dso,symbol\n"
		   "ringspool report --time last:10s --html profile.html\n"
		   "ringspool report --folded > stacks.txt",
	.options = option_table,
	.option_count = RS_COUNT(option_table),
	.run = report_main,
};

static int add_key(struct table_style *table, const char *word, size_t length,
		   struct ringspool_error *error)
{
	static const struct {
		const char *name;
		enum rs_key key;
	} keys[] = { { "comm", RS_KEY_COMM },    { "pid", RS_KEY_PID }, { "tid", RS_KEY_TID },
		     { "cpu", RS_KEY_CPU },      { "dso", RS_KEY_DSO }, { "sym", RS_KEY_SYMBOL },
		     { "symbol", RS_KEY_SYMBOL } };

	for (size_t i = 0; i < RS_COUNT(keys); i++) {
		if (strlen(keys[i].name) != length || strncasecmp(keys[i].name, word, length) != 0)
			continue;
		for (size_t column = 0; column < table->key_count; column++)
			if (table->keys[column] == keys[i].key)
				return 0;
		table->keys[table->key_count++] = keys[i].key;
		return 0;
	}
	return rs_refuse(
		error,
		"--sort: '%.*s' is not a key. Choose from comm, pid, tid, cpu, dso and symbol.",
		(int)rs_min(length, 100), word);
}

static int parse_keys(struct table_style *table, const char *text, struct ringspool_error *error)
{
	int result = 0;

	table->key_count = 0;
	while (!result && *(text += strspn(text, ", "))) {
		const size_t length = strcspn(text, ", ");

		result = add_key(table, text, length, error);
		text += length;
	}
	return result || table->key_count ? result : add_key(table, "", 0, error);
}

static int parse_percent(const char *text, double *percent, struct ringspool_error *error)
{
	char *end;

	*percent = strtod(text, &end);
	if (end != text && !end[*end == '%'] && *percent >= 0 && *percent <= 100)
		return 0;
	return rs_refuse(error,
			 "--percent-limit: '%.100s' is not a number from 0 to 100, such as 0.5.",
			 text);
}

static int parse_weight(struct report_options *options, const char *text,
			struct ringspool_error *error)
{
	options->has_weight = true;
	options->stacks.by_samples = !strcasecmp(text, "samples");
	if (options->stacks.by_samples || !strcasecmp(text, "period"))
		return 0;
	return rs_refuse(error, "--weight: '%.100s' is neither period nor samples.", text);
}

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct report_options *options = context;
	const char **const texts[OPTION_AS_ALWAYS + 1] = {
		[OPTION_INPUT] = &options->search.recording,
		[OPTION_SYMFS] = &options->search.symfs,
		[OPTION_KALLSYMS] = &options->search.kallsyms,
		[OPTION_HTML] = &options->html,
		[OPTION_EVENT] = &options->event,
		[OPTION_CPU] = &options->cpus,
		[OPTION_TIME] = &options->times,
	};

	if (option->id == OPTION_SORT || option->id == OPTION_CHILDREN ||
	    option->id == OPTION_PERCENT_LIMIT)
		options->table_option = option->name;
	switch (option->id) {
	case OPTION_SORT:
		return parse_keys(&options->table, value, error);
	case OPTION_PERCENT_LIMIT:
		return parse_percent(value, &options->table.least_percent, error);
	case OPTION_WEIGHT:
		return parse_weight(options, value, error);
	case OPTION_CHILDREN:
	case OPTION_NO_CHILDREN:
		options->children = option->id == OPTION_CHILDREN;
		break;
	case OPTION_INLINE:
	case OPTION_NO_INLINE:
		options->no_inlines = option->id == OPTION_NO_INLINE;
		break;
	case OPTION_FOLDED:
		options->folded = true;
		break;
	case OPTION_QUIET:
		terminal_set_verbosity(-1);
		break;
	default:
		if (texts[option->id])
			*texts[option->id] = value;
	}
	return 0;
}

int report_options_parse(struct report_options *options, int argc, char **argv,
			 struct ringspool_error *error)
{
	*options = (struct report_options){
		.search.recording = "perf.data",
		.table = { .keys = { RS_KEY_COMM, RS_KEY_DSO, RS_KEY_SYMBOL }, .key_count = 3 },
	};
	const int result = command_parse(&report_command, argc, argv, take_option, options, error);

	if (result < 0)
		return result;
	if (options->folded && options->html)
		return rs_refuse(
			error,
			"--folded and --html are two kinds of report. Ask for one at a time.");
	if (options->table_option && (options->folded || options->html))
		return rs_refuse(
			error, "--%s shapes the table, and %s prints none. Leave one of them out.",
			options->table_option, options->folded ? "--folded" : "--html");
	if (options->has_weight && !options->folded)
		return rs_refuse(error,
				 "--weight needs --folded. The other reports show both weights.");
	return rs_search_check(&options->search, error);
}
