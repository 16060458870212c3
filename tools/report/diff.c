/*
 * ringspool diff: what changed between two profiles. Rows are matched by name, so across rebuilds.
 */
#include "core/base/units.h"
#include "tools/report/views.h"

#include <math.h>

/* Three, and not the usual two, because a profile has hundreds of rows to be unlucky in. */
#define STANDARD_ERRORS 3

enum side {
	BEFORE,
	AFTER,
	SIDES
};

enum diff_option {
	DIFF_SORT,
	DIFF_CHILDREN,
	DIFF_PERCENT_LIMIT,
	DIFF_BEFORE_TIME,
	DIFF_AFTER_TIME,
	DIFF_HTML,
};

static const struct command_option options[] = {
	{ DIFF_SORT, "sort", 's', "KEYS", "what makes a row, as in report (default: dso,symbol)",
	  OPTION_COMMON },
	{ DIFF_CHILDREN, "children", 0, NULL, "also count each sample for its callers",
	  OPTION_COMMON },
	{ DIFF_BEFORE_TIME, "before", 0, "RANGE", "only this time of BEFORE, written as for --time",
	  OPTION_COMMON },
	{ DIFF_AFTER_TIME, "after", 0, "RANGE",
	  "only this time of AFTER; with both, one recording is enough", OPTION_COMMON },
	{ DIFF_HTML, "html", 0, "FILE", "write one page with a differential flame graph",
	  OPTION_COMMON },
	QUERY_OPTIONS,
	{ DIFF_PERCENT_LIMIT, "percent-limit", 0, "PERCENT",
	  "leave out smaller changes (default: 0.01)", OPTION_MORE },
};

struct change {
	char *name;
	double share[SIDES];
};

struct diff {
	struct query query;
	struct table_style table;
	bool children;
	const char *html;
	const char *times[SIDES];
	struct query_result results[SIDES];
	uint64_t samples[SIDES];
	struct rs_map by_name; /* an index in `changes` plus one, by the name's hash */
	struct change *changes;
	size_t count, capacity;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct diff *diff = context;

	if (option->id >= QUERY_EVENT)
		return query_take_option(&diff->query, option, value, error);
	switch ((enum diff_option)option->id) {
	case DIFF_SORT:
		return report_parse_keys(&diff->table, value, error);
	case DIFF_PERCENT_LIMIT:
		return report_parse_percent(value, &diff->table.least_percent, error);
	case DIFF_CHILDREN:
		diff->children = true;
		break;
	case DIFF_HTML:
		diff->html = value;
		break;
	case DIFF_BEFORE_TIME:
	case DIFF_AFTER_TIME:
		diff->times[option->id == DIFF_AFTER_TIME] = value;
		break;
	}
	return 0;
}

/* The first event that has samples. */
static uint32_t event_of(const struct rs_profile *profile)
{
	uint32_t event = 0;

	while (event + 1 < profile->header->event_count && !profile->counts.events[event].samples)
		event++;
	return event;
}

static struct change *find_change(struct diff *diff, const struct rs_profile *profile,
				  const struct rs_row *row)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	for (size_t i = 0; i < diff->table.key_count; i++) {
		rs_buffer_printf(&name, "  ");
		/* An address says nothing about another build. */
		if (diff->table.keys[i] == RS_KEY_SYMBOL && !row->key.function->name)
			rs_buffer_printf(&name, "[unnamed]");
		else
			report_put_cell(&name, profile, &row->key, diff->table.keys[i]);
	}
	struct rs_map_entry *entry =
		name.failed || !name.data
			? NULL
			: rs_map_insert(&diff->by_name, rs_hash_bytes(name.data, name.size));

	if (entry && !entry->number) {
		if (rs_array_reserve(&diff->changes, &diff->capacity, diff->count + 1,
				     sizeof(*diff->changes)) ||
		    !(diff->changes[diff->count] =
			      (struct change){ .name = strndup((char *)name.data, name.size) })
			     .name)
			return NULL;
		entry->number = ++diff->count;
	}
	return entry ? &diff->changes[entry->number - 1] : NULL;
}

static int add_side(struct diff *diff, enum side side, const char *path,
		    struct ringspool_error *error)
{
	const struct rs_profile_options wanted = {
		.shape = diff->html       ? RS_PROFILE_TREE
			 : diff->children ? RS_PROFILE_ROWS_WITH_CHILDREN
					  : RS_PROFILE_ROWS,
		.keys = report_settle_keys(&diff->table, diff->query.weighing),
	};
	struct query_result *result = &diff->results[side];
	struct query query = diff->query;

	query.times = diff->times[side] ?: query.times;
	const int code =
		query_open(&query, &(struct rs_inputs){ .paths = &path, .count = 1 }, result, error)
			?: query_run(&query, wanted, result, error);

	if (code)
		return code;
	const struct rs_profile *profile = result->profile;
	const struct rs_row *rows = profile->counts.rows.items;
	const uint32_t event = event_of(profile);

	if (!(diff->samples[side] = profile->counts.events[event].samples))
		return rs_fail(error, -ENODATA, "%s has no samples to compare. Check the filters.",
			       path);
	for (size_t i = 0; i < profile->counts.rows.count; i++) {
		if (rows[i].key.event != event)
			continue;
		struct change *change = find_change(diff, profile, &rows[i]);

		if (!change)
			return rs_out_of_memory(error);
		change->share[side] += (double)rows[i].children_period /
				       (double)rs_max(profile->counts.events[event].period, 1);
	}
	return 0;
}

static double difference_of(const struct change *change)
{
	return change->share[AFTER] - change->share[BEFORE];
}

static int compare_changes(const void *left, const void *right)
{
	const double a = fabs(difference_of(left)), b = fabs(difference_of(right));

	return (a < b) - (a > b)
		       ?: strcmp(((const struct change *)left)->name,
				 ((const struct change *)right)->name);
}

/* The usual test of two proportions. */
static bool is_noise(const struct diff *diff, const struct change *change)
{
	const double before = (double)diff->samples[BEFORE], after = (double)diff->samples[AFTER];
	const double share = fmin((change->share[BEFORE] * before + change->share[AFTER] * after) /
					  (before + after),
				  1);

	return fabs(difference_of(change)) <=
	       STANDARD_ERRORS * sqrt(share * (1 - share) * (1 / before + 1 / after));
}

static int show_changes(struct diff *diff, struct ringspool_error *error)
{
	RS_AUTO_BUFFER struct rs_buffer shown = { 0 };
	struct rs_event_name names[SIDES];

	for (enum side side = BEFORE; side < SIDES; side++) {
		const struct rs_profile *profile = diff->results[side].profile;

		names[side] = report_event_name(profile, event_of(profile));
	}
	if (strncmp(names[BEFORE].text, names[AFTER].text, strcspn(names[BEFORE].text, ":/")) != 0)
		return rs_fail(error, -EINVAL,
			       "the recordings have different events, %s and %s. Choose one that "
			       "both have with --event.",
			       names[BEFORE].text, names[AFTER].text);
	if (diff->html)
		return report_write_html(&diff->query, &diff->results[BEFORE],
					 &diff->results[AFTER], diff->html, error);
	report_put_escaped(&shown, names[AFTER].text, "");
	printf("# Samples of event '%.*s': %s before, %s after\n", (int)shown.size,
	       (char *)shown.data, rs_format_count(diff->samples[BEFORE]).text,
	       rs_format_count(diff->samples[AFTER]).text);
	printf("# ~ marks a change that is within sampling noise.\n#\n#  Change      Before     "
	       "After  Name\n");
	qsort(diff->changes, diff->count, sizeof(*diff->changes), compare_changes);
	for (size_t i = 0; i < diff->count && !ferror(stdout); i++) {
		const struct change *change = &diff->changes[i];

		if (100 * fabs(difference_of(change)) >= diff->table.least_percent)
			printf("%+8.2f%% %c%9.2f%%%9.2f%%%s\n", 100 * difference_of(change),
			       is_noise(diff, change) ? '~' : ' ', 100 * change->share[BEFORE],
			       100 * change->share[AFTER], change->name);
	}
	return 0;
}

static int compare(struct diff *diff, int count, char **paths, struct ringspool_error *error)
{
	if (count != 2 && (count != 1 || !diff->times[BEFORE] || !diff->times[AFTER]))
		return rs_refuse(
			error, "diff needs two recordings, or one with both --before and --after.");
	if (diff->html && (diff->table.key_count || diff->children))
		return rs_refuse(error, "--sort and --children shape the table, and --html prints "
					"none. Leave them out.");
	if (!diff->table.key_count)
		report_parse_keys(&diff->table,
				  diff->query.weighing ? "state,dso,symbol" : "dso,symbol", NULL);
	const int result = add_side(diff, BEFORE, paths[0], error) ?: add_side(diff, AFTER, paths[count - 1], error)
				   ?: show_changes(diff, error);

	for (enum side side = BEFORE; !result && side < SIDES; side++)
		query_warn(&diff->results[side]);
	return result;
}

static int run_diff(int argc, char **argv);

const struct command diff_command = {
	.name = "diff",
	.summary = "Show what changed between two recordings, or two times of one",
	.operands = "BEFORE [AFTER]",
	.example = "ringspool diff perf.data.old perf.data\n"
		   "ringspool diff --before 0%-50% --after 50%-100% perf.data",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_diff,
};

static int run_diff(int argc, char **argv)
{
	struct diff diff = { .table.least_percent = 0.01 };
	struct ringspool_error error;
	int result = command_parse(&diff_command, argc, argv, take_option, &diff, &error);

	if (result >= 0)
		result = compare(&diff, argc - result, argv + result, &error);
	for (size_t i = 0; i < diff.count; i++)
		free(diff.changes[i].name);
	free(diff.changes);
	rs_map_deinit(&diff.by_name);
	for (enum side side = BEFORE; side < SIDES; side++)
		query_result_deinit(&diff.results[side]);
	query_deinit(&diff.query);
	return result ? command_fail(&error) : EXIT_OK;
}
