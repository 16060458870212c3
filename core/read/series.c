#include "core/read/series.h"

#include "core/read/loss.h"
#include "core/read/series_list.h"

/* Workers switch segments one by one, so neighbours overlap in time, and are merged. */
#define MOST_OPEN 8

struct open_recording {
	struct rs_reader *reader;
	const struct rs_series_entry *entry;
	struct rs_record head;
	struct rs_loss_sums loss;
};

struct rs_series {
	struct rs_reader_options options;
	struct rs_series_list list;
	struct rs_reader *only;
	struct rs_slice *slice; /* or NULL */

	size_t next; /* the entry to open */
	struct open_recording open[MOST_OPEN];
	size_t open_count;
	struct open_recording *source; /* whose head was given last */
	struct rs_series_totals closed;
};

int rs_series_open(const struct rs_inputs *inputs, const struct rs_reader_options *options,
		   struct rs_series **series, struct ringspool_error *error)
{
	struct rs_series *made = calloc(1, sizeof(*made));

	*series = NULL;
	if (!made)
		return rs_out_of_memory(error);
	made->options = *options;
	made->closed.finished = true;
	int result = rs_series_list_init(&made->list, inputs, options->notices, error);

	if (!result && made->list.count == 1)
		result = rs_reader_open(made->list.entries[0].path, options, &made->only, error);
	if (result)
		rs_series_close(made);
	else
		*series = made;
	return result;
}

static void add_to_totals(struct rs_series_totals *totals, const struct open_recording *open)
{
	const struct rs_header *header = rs_reader_header(open->reader);
	struct rs_metadata metadata;

	rs_metadata_get(header, &metadata);
	if (metadata.overwritten_until)
		metadata.overwritten_until += open->entry->shift;
	rs_metadata_add_counts(&totals->metadata, &metadata);
	totals->metadata.flags |= metadata.flags;
	totals->lost_samples += rs_lost_samples(header, &open->loss);
	totals->finished &= rs_reader_finished(open->reader);
}

static void close_recording(struct rs_series *series, struct open_recording *open)
{
	add_to_totals(&series->closed, open);
	if (open->reader != series->only)
		rs_reader_close(open->reader);
	memmove(open, open + 1,
		(size_t)(&series->open[--series->open_count] - open) * sizeof(*open));
}

void rs_series_close(struct rs_series *series)
{
	if (!series)
		return;
	while (series->open_count)
		close_recording(series, series->open);
	rs_reader_close(series->only);
	rs_series_list_deinit(&series->list);
	free(series);
}

const struct rs_header *rs_series_header(const struct rs_series *series)
{
	return series->only ? rs_reader_header(series->only) : &series->list.header;
}

size_t rs_series_count(const struct rs_series *series)
{
	return series->list.count;
}

const struct rs_series_entry *rs_series_entry(const struct rs_series *series, size_t index)
{
	return &series->list.entries[index];
}

struct rs_reader *rs_series_only_reader(const struct rs_series *series)
{
	return series->only;
}

/* Gives 0 for the times of one that has no samples, or has gone. */
static int find_times(const struct rs_series_entry *entry, struct rs_time_range *times,
		      struct ringspool_error *error)
{
	struct rs_reader *reader = NULL;
	int result = 0;

	*times = entry->times;
	if (times->first)
		return 0;
	times->last = 0;
	if (!rs_reader_open(entry->path, NULL, &reader, NULL))
		result = rs_reader_find_time_range(reader, times, error);
	rs_reader_close(reader);
	if (times->last)
		*times = (struct rs_time_range){ times->first + entry->shift,
						 times->last + entry->shift };
	return result;
}

static int find_span(void *context, struct rs_time_range *span, struct ringspool_error *error)
{
	const struct rs_series_list *list = context;
	struct rs_time_range first = { 0 }, last = { 0 };
	int result = 0;

	for (size_t i = 0; !result && !first.last && i < list->count; i++)
		result = find_times(&list->entries[i], &first, error);
	for (size_t i = list->count; !result && first.last && !last.last && i--;)
		result = find_times(&list->entries[i], &last, error);
	*span = (struct rs_time_range){ first.first, rs_max(first.last, last.last) };
	return result;
}

int rs_series_slice(struct rs_series *series, struct rs_slice *slice, const char *cpus,
		    const char *times, struct ringspool_error *error)
{
	const struct rs_slice_source source = { &series->list.header, find_span, &series->list };

	series->slice = slice;
	return series->only ? rs_slice_init(slice, series->only, cpus, times, error)
			    : rs_slice_init_from(slice, &source, cpus, times, error);
}

static const struct rs_series_entry *upcoming(struct rs_series *series)
{
	const struct rs_series_list *list = &series->list;

	while (series->next < list->count &&
	       !rs_series_entry_meets(&list->entries[series->next], series->slice))
		series->next++;
	return series->next < list->count ? &list->entries[series->next] : NULL;
}

/* Gives 1 if it has opened one, and 0 if there are no more. */
static int open_next(struct rs_series *series, struct ringspool_error *error)
{
	if (!series->next)
		rs_series_list_tell_gaps(&series->list, series->slice, series->options.notices);
	for (const struct rs_series_entry *entry; (entry = upcoming(series));) {
		struct rs_reader *reader = series->only;
		const int result =
			reader ? 0 : rs_reader_open(entry->path, &series->options, &reader, error);

		series->next++;
		if (result == -ENOENT) {
			rs_notify(series->options.notices, RS_NOTICE_WARNING,
				  "%s was dropped before it could be read, and is left out.",
				  entry->path);
			continue;
		}
		if (!result)
			series->open[series->open_count++] =
				(struct open_recording){ .reader = reader, .entry = entry };
		return result ?: 1;
	}
	return 0;
}

int rs_series_next_reader(struct rs_series *series, struct rs_reader **reader,
			  const struct rs_series_entry **entry, struct ringspool_error *error)
{
	if (series->open_count)
		close_recording(series, series->open);
	const int result = open_next(series, error);

	if (result <= 0)
		return result;
	*reader = series->open[0].reader;
	*entry = series->open[0].entry;
	if (series->slice)
		series->slice->shift = (*entry)->shift;
	return 1;
}

/* Reads its next head, or closes it. */
static int advance(struct rs_series *series, struct open_recording *open,
		   struct ringspool_error *error)
{
	const struct rs_header *header = rs_reader_header(open->reader);
	struct rs_record *head = &open->head;
	const int result = rs_reader_next(open->reader, head, error);

	if (result <= 0) {
		close_recording(series, open);
		return result;
	}
	if (head->header.type != PERF_RECORD_SAMPLE) {
		const struct rs_loss loss = rs_loss_of(header, head);

		open->loss.of[loss.kind] += loss.count;
	}
	if (head->where.time)
		head->where.time += open->entry->shift;
	if (head->event)
		head->event = &rs_series_header(series)->events[head->event - header->events];
	return 0;
}

static struct open_recording *earliest(struct rs_series *series)
{
	struct open_recording *found = NULL;

	for (size_t i = 0; i < series->open_count; i++)
		if (!found || series->open[i].head.where.time < found->head.where.time)
			found = &series->open[i];
	return found;
}

/*
 * A run begins with records that have no time, so it is not opened until the one before has ended.
 */
static bool needs_upcoming(struct rs_series *series)
{
	if (!series->open_count)
		return true;
	const struct rs_series_entry *entry =
		series->open_count < MOST_OPEN ? upcoming(series) : NULL;

	return entry && entry->wall_time == series->open[0].entry->wall_time &&
	       (series->open_count == 1 ||
		(entry->times.first && entry->times.first <= earliest(series)->head.where.time));
}

int rs_series_next(struct rs_series *series, struct rs_record *record,
		   struct ringspool_error *error)
{
	int result = series->source ? advance(series, series->source, error) : 0;

	series->source = NULL;
	while (!result && needs_upcoming(series) && (result = open_next(series, error)) > 0)
		result = advance(series, &series->open[series->open_count - 1], error);
	if (result || !(series->source = earliest(series)))
		return result;
	*record = series->source->head;
	return 1;
}

struct rs_reader *rs_series_source(const struct rs_series *series)
{
	return series->source->reader;
}

const char *rs_series_source_path(const struct rs_series *series)
{
	return series->source->entry->path;
}

struct rs_series_totals rs_series_totals(const struct rs_series *series)
{
	struct rs_series_totals totals = series->closed;

	for (size_t i = 0; i < series->open_count; i++)
		add_to_totals(&totals, &series->open[i]);
	return totals;
}
