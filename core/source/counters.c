#include "core/source/counters.h"

#include "core/base/cursor.h"
#include "core/format/header.h"

uint64_t rs_counter_format(const struct perf_event_attr *attr)
{
	/* In a sample that holds the counts, the format is part of the layout. */
	return attr->read_format | (attr->sample_type & PERF_SAMPLE_READ ? 0 : RS_READ_TIMES);
}

/* Finds the event `id` in what read() gave, which may be the values of its whole group. */
static struct rs_event_totals parse(struct rs_cursor cursor, uint64_t format, uint64_t id)
{
	const bool group = format & PERF_FORMAT_GROUP;
	const uint64_t first = rs_cursor_u64(&cursor);
	struct rs_event_totals totals = { 0 };

	totals.times.enabled = rs_cursor_u64_if(&cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	totals.times.running = rs_cursor_u64_if(&cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
	for (uint64_t member = 0; member < (group ? first : 1) && !cursor.failed; member++) {
		totals.count = group ? rs_cursor_u64(&cursor) : first;
		const bool found = rs_cursor_u64(&cursor) == id;

		totals.lost = rs_cursor_u64_if(&cursor, format & PERF_FORMAT_LOST);
		if (found)
			return totals;
	}
	return (struct rs_event_totals){ 0 };
}

int rs_counter_read(const struct rs_fd_table *table, size_t row, size_t column, size_t index,
		    struct rs_event_totals *totals)
{
	const struct rs_open_event *open = &rs_fd_table_cell(table, row, column)[index];
	uint64_t values[2048]; /* the kernel allows no group whose values need more */
	const ssize_t got = open->fd < 0 ? 0 : read(open->fd, values, sizeof(values));

	if (got < 0)
		return -errno;
	*totals = parse(rs_cursor_over(values, (size_t)got),
			rs_counter_format(&table->config->events->list[index].attr), open->id);
	/* This is how the kernel says that a pinned event has found no counter. */
	totals->failed = open->fd >= 0 && !got;
	return 0;
}

/*
 * A task's event on one CPU counts as enabled wherever the task runs, so the time that it could
 * have run is its enabled time less the task's time on CPUs without it. The dummy event never waits
 * for a counter, so it tells where the task ran.
 */
static void add_row(const struct rs_fd_table *table, size_t row, size_t index,
		    struct rs_event_totals *sum)
{
	const bool cpu_wide = table->config->scope->cpu_wide;
	uint64_t enabled = 0, task_time = 0, covered_time = 0;

	for (size_t column = 0; column < table->column_count; column++) {
		struct rs_event_totals own = { 0 }, dummy = { 0 };

		if (rs_fd_table_cell(table, row, column)[index].fd < 0 ||
		    rs_counter_read(table, row, column, index, &own) ||
		    (!cpu_wide && rs_counter_read(table, row, column, table->dummy, &dummy)))
			continue;
		sum->count += own.count;
		sum->lost += own.lost;
		sum->failed |= own.failed;
		sum->times.running += own.times.running;
		enabled = cpu_wide ? enabled + own.times.enabled : enabled ?: own.times.enabled;
		task_time = rs_max(task_time, dummy.times.enabled);
		covered_time += dummy.times.running;
	}
	sum->times.enabled +=
		enabled - rs_min(enabled, task_time - rs_min(task_time, covered_time));
}

struct rs_event_totals rs_counter_sum(const struct rs_fd_table *table, size_t index)
{
	struct rs_event_totals sum = { 0 };

	for (size_t row = 0; row < table->row_count; row++)
		add_row(table, row, index, &sum);
	sum.times.enabled = rs_max(sum.times.enabled, sum.times.running);
	return sum;
}
