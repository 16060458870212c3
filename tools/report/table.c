/* One table for each event, laid out like that of `perf report --stdio -n`. */
#include "core/base/units.h"
#include "tools/report/views.h"

#include <inttypes.h>

/* A longer cell pushes the rest of its own line along, and no other. */
#define MOST_WIDTH 60

static const char *const titles[RS_KEY_COUNT] = {
	[RS_KEY_COMM] = "Command", [RS_KEY_PID] = "Pid:Command",   [RS_KEY_TID] = "Tid:Command",
	[RS_KEY_CPU] = "CPU",      [RS_KEY_DSO] = "Shared Object", [RS_KEY_SYMBOL] = "Symbol",
};

struct table {
	const struct rs_profile *profile;
	const struct table_style *style;
	bool children;
	size_t widths[RS_KEY_COUNT];
	struct rs_buffer cell;
};

static struct rs_comm_text last_name_of(const struct rs_history *history, int32_t tid)
{
	return rs_history_comm_text(history, rs_history_at(history, tid, tid, UINT64_MAX).comm);
}

static void put_symbol(struct rs_buffer *cell, const struct rs_function *function)
{
	rs_buffer_put(cell, function->binary->in_kernel ? "[k] " : "[.] ", 4);
	if (function->name)
		report_put_escaped(cell, function->name, "");
	else
		rs_buffer_printf(cell, "0x%016" PRIx64, function->offset);
	if (function->inlined_into)
		rs_buffer_printf(cell, " (inlined)");
}

/* Valid until the next call. */
static const char *cell_of(struct table *table, const struct rs_row_key *row, enum rs_key key)
{
	const struct rs_history *history = &table->profile->history;
	const int32_t task = key == RS_KEY_PID ? row->pid : row->tid;
	struct rs_buffer *cell = &table->cell;

	cell->size = 0;
	if (key == RS_KEY_COMM) {
		report_put_escaped(cell, rs_history_comm_text(history, row->comm).text, "");
	} else if (key == RS_KEY_PID || key == RS_KEY_TID) {
		rs_buffer_printf(cell, "%" PRId32 ":", task);
		report_put_escaped(cell, last_name_of(history, task).text, "");
	} else if (key == RS_KEY_CPU) {
		rs_buffer_printf(cell, "%03" PRId64, row->cpu);
	} else if (key == RS_KEY_DSO) {
		report_put_escaped(cell, row->function->binary->name, "");
	} else {
		put_symbol(cell, row->function);
	}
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
	return order ? order : ORDER(a->offset, b->offset);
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

	report_put_escaped(&name, rs_header_event_name(&table->profile->header->events[event]).text,
			   "");
	printf("# Samples: %s of event '%s'\n", rs_format_count(total.samples).text,
	       name.size ? (char *)name.data : "");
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
