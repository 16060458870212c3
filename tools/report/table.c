/* One table for each event, laid out like that of `perf report --stdio -n`. */
#include "core/base/units.h"
#include "tools/common/json.h"
#include "tools/report/views.h"

#include <inttypes.h>

/* A longer cell pushes the rest of its own line along, and no other. */
#define MOST_WIDTH 60

static const char *const titles[RS_KEY_COUNT] = {
	[RS_KEY_COMM] = "Command",        [RS_KEY_PID] = "Pid:Command",
	[RS_KEY_TID] = "Tid:Command",     [RS_KEY_CPU] = "CPU",
	[RS_KEY_DSO] = "Shared Object",   [RS_KEY_SYMBOL] = "Symbol",
	[RS_KEY_SRCLINE] = "Source:Line", [RS_KEY_CGROUP] = "Cgroup",
	[RS_KEY_STATE] = "State",
};

struct table {
	const struct rs_profile *profile;
	const struct table_style *style;
	bool children;
	size_t widths[RS_KEY_COUNT];
	struct rs_buffer cell;
};

/* Valid until the next call. */
static const char *cell_of(struct table *table, const struct rs_row_key *row, enum rs_key key)
{
	struct rs_buffer *cell = &table->cell;

	cell->size = 0;
	report_put_cell(cell, table->profile, row, key);
	rs_buffer_extend(cell, 1);
	return cell->failed ? "" : (const char *)cell->data;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_functions(const struct rs_function *a, const struct rs_function *b)
{
	if (!a || !b || a == b)
		return ORDER(!!a, !!b);
	int order = strcmp(a->binary->name, b->binary->name);

	if (!order)
		order = strcmp(a->name ? a->name : "", b->name ? b->name : "");
	return order ?: ORDER(a->offset, b->offset) ?: ORDER(a->line, b->line);
}

/* Ties go by key, so that the order in which threads counted does not show. */
static int compare_rows(const void *left, const void *right)
{
	const struct rs_row *a = left, *b = right;
	const int orders[] = {
		ORDER(a->key.event, b->key.event),
		ORDER(b->children_period, a->children_period),
		ORDER(b->self.period, a->self.period),
		ORDER(b->self.samples, a->self.samples),
		ORDER(a->key.comm, b->key.comm),
		ORDER(a->key.pid, b->key.pid),
		ORDER(a->key.tid, b->key.tid),
		ORDER(a->key.cpu, b->key.cpu),
		ORDER(a->key.state, b->key.state),
		ORDER(a->key.cgroup, b->key.cgroup),
	};

	for (size_t i = 0; i < RS_COUNT(orders); i++)
		if (orders[i])
			return orders[i];
	return compare_functions(a->key.function, b->key.function);
}

static size_t width_of(const char *utf8)
{
	size_t width = 0;

	for (; *utf8; utf8++)
		width += (*utf8 & 0xc0) != 0x80;
	return width;
}

static void print_cell(const struct table *table, size_t column, const char *text)
{
	const size_t width = table->widths[column];

	if (column + 1 == table->style->key_count)
		printf("  %s\n", text);
	else
		printf("  %s%*s", text, (int)(width - rs_min(width, width_of(text))), "");
}

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static void print_titles(struct table *table, size_t event, const struct rs_row *rows, size_t count)
{
	const struct rs_weight total = table->profile->counts.events[event];
	const struct table_style *style = table->style;
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	report_put_escaped(&name, report_event_name(table->profile, event).text, "");
	printf("# Samples: %s of event '%s'\n", rs_format_count(total.samples).text,
	       name.size ? (char *)name.data : "");
	if (table->profile->options.weighing)
		printf("# Time: %s\n#\n", rs_format_duration(total.period).text);
	else
		printf("# Event count: %s\n#\n", rs_format_count(total.period).text);
	printf("%s%12s", table->children ? "# Children      Self" : "# Overhead", "Samples");
	for (size_t column = 0; column < style->key_count; column++) {
		const enum rs_key key = style->keys[column];
		size_t width = strlen(titles[key]);

		for (size_t i = 0; column + 1 < style->key_count && i < count; i++)
			width = rs_max(width, width_of(cell_of(table, &rows[i].key, key)));
		table->widths[column] = rs_min(width, MOST_WIDTH);
		print_cell(table, column, titles[key]);
	}
}

static void print_table(struct table *table, const struct rs_row *rows, size_t count)
{
	const size_t event = rows[0].key.event;
	const uint64_t total = table->profile->counts.events[event].period;

	while (count &&
	       percent(rows[count - 1].children_period, total) < table->style->least_percent)
		count--;
	print_titles(table, event, rows, count);
	for (const struct rs_row *row = rows; row < rows + count && !ferror(stdout); row++) {
		if (table->children)
			printf("%9.2f%%", percent(row->children_period, total));
		printf("%9.2f%%%12" PRIu64, percent(row->self.period, total), row->self.samples);
		for (size_t column = 0; column < table->style->key_count; column++)
			print_cell(table, column,
				   cell_of(table, &row->key, table->style->keys[column]));
	}
}

static void add_cell(struct json_object *object, struct table *table, const struct rs_row_key *row,
		     enum rs_key key)
{
	static const char *const names[RS_KEY_COUNT] = { "comm",    "pid",    "tid",
							 "cpu",     "dso",    "symbol",
							 "srcline", "cgroup", "state" };

	if (key == RS_KEY_PID || key == RS_KEY_TID || key == RS_KEY_CPU)
		json_object_object_add(object, names[key],
				       json_object_new_int(key == RS_KEY_PID   ? row->pid
							   : key == RS_KEY_TID ? row->tid
									       : row->cpu));
	else if (key == RS_KEY_SYMBOL && row->function->name)
		json_add_text(object, names[key], row->function->name);
	else
		json_add_text(object, names[key],
			      cell_of(table, row, key) +
				      (key == RS_KEY_SYMBOL ? strlen("[.] ") : 0));
	if (key == RS_KEY_SYMBOL)
		json_add_bool(object, "inlined", row->function->inlined_into);
}

static void add_row(struct json_object *rows, struct table *table, const struct rs_row *row)
{
	const uint64_t total = table->profile->counts.events[row->key.event].period;
	struct json_object *object = json_object_new_object();

	json_object_array_add(rows, object);
	for (size_t column = 0; column < table->style->key_count; column++)
		add_cell(object, table, &row->key, table->style->keys[column]);
	json_add_count(object, "samples", row->self.samples);
	json_add_count(object, "weight", row->self.period);
	json_add_real(object, "percent", percent(row->self.period, total));
	if (table->profile->options.shape == RS_PROFILE_ROWS_WITH_CHILDREN)
		json_add_real(object, "children_percent", percent(row->children_period, total));
}

int report_print_json(struct rs_profile *profile, const struct table_style *style)
{
	struct table table = { .profile = profile, .style = style };
	struct json_object *root = json_object_new_object(), *list = NULL;
	struct rs_row *rows = profile->counts.rows.items;

	json_add_count(root, "lost_samples", profile->lost_samples);
	json_add_bool(root, "loss_is_exact", rs_profile_loss_is_exact(profile));
	struct json_object *events = json_add_array(root, "events");

	if (profile->counts.rows.count)
		qsort(rows, profile->counts.rows.count, sizeof(*rows), compare_rows);
	for (size_t i = 0; i < profile->counts.rows.count; i++) {
		const struct rs_weight total = profile->counts.events[rows[i].key.event];

		if (!i || rows[i].key.event != rows[i - 1].key.event) {
			struct json_object *event = json_object_new_object();

			json_object_array_add(events, event);
			json_add_text(event, "name",
				      report_event_name(profile, rows[i].key.event).text);
			json_add_count(event, "samples", total.samples);
			json_add_count(event, "weight", total.period);
			list = json_add_array(event, "rows");
		}
		if (percent(rows[i].children_period, total.period) >= style->least_percent)
			add_row(list, &table, &rows[i]);
	}
	puts(json_render(root));
	json_object_put(root);
	const int result = rs_buffer_status(&table.cell);

	rs_buffer_deinit(&table.cell);
	return result;
}

int report_print_tables(struct rs_profile *profile, const struct table_style *style)
{
	struct table table = { .profile = profile,
			       .style = style,
			       .children =
				       profile->options.shape == RS_PROFILE_ROWS_WITH_CHILDREN };
	struct rs_row *rows = profile->counts.rows.items;
	const size_t count = profile->counts.rows.count;

	if (count)
		qsort(rows, count, sizeof(*rows), compare_rows);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && rows[end].key.event == rows[first].key.event)
			end++;
		if (first)
			putchar('\n');
		print_table(&table, rows + first, end - first);
	}
	const int result = rs_buffer_status(&table.cell);

	rs_buffer_deinit(&table.cell);
	return result;
}
