#include "core/read/stats.h"

#include "core/format/metadata.h"
#include "core/read/scan.h"

#define FIRST_PERIOD_SHIFT 20 /* about a millisecond */

void rs_stats_destroy(struct rs_stats *stats)
{
	if (!stats)
		return;
	free(stats->events);
	free(stats->cpus);
	free(stats->streams);
	free(stats);
}

static struct rs_stats *create_empty(const struct rs_reader *reader)
{
	struct rs_stats *stats = calloc(1, sizeof(*stats));

	if (!stats)
		return NULL;
	stats->header = rs_reader_header(reader);
	stats->ours = rs_metadata_get(stats->header, &(struct rs_metadata){ 0 });
	stats->span.first = UINT64_MAX;
	stats->period_shift = FIRST_PERIOD_SHIFT;
	stats->events = rs_calloc_unshared(stats->header->event_count + 1, sizeof(*stats->events));
	stats->cpus = calloc(RS_MAX_CPUS, sizeof(*stats->cpus));
	stats->streams =
		rs_calloc_unshared(rs_reader_stream_count(reader), sizeof(*stats->streams));
	if (stats->events && stats->cpus && stats->streams)
		return stats;
	rs_stats_destroy(stats);
	return NULL;
}

static void widen(struct rs_time_range *range, struct rs_time_range by)
{
	range->first = rs_min(range->first, by.first);
	range->last = rs_max(range->last, by.last);
}

/* Joins the periods that fall in the same slot of time. */
static void join_periods(struct rs_stats *stats)
{
	const unsigned int shift = stats->period_shift;
	size_t kept = 0;

	for (size_t i = 0; i < stats->period_count; i++) {
		const struct rs_loss_period period = stats->periods[i];

		if (kept &&
		    stats->periods[kept - 1].time.first >> shift == period.time.first >> shift) {
			widen(&stats->periods[kept - 1].time, period.time);
			stats->periods[kept - 1].lost += period.lost;
		} else {
			stats->periods[kept++] = period;
		}
	}
	stats->period_count = kept;
}

static void add_period(struct rs_stats *stats, struct rs_loss_period period)
{
	size_t at = stats->period_count++;

	for (; at && stats->periods[at - 1].time.first > period.time.first; at--)
		stats->periods[at] = stats->periods[at - 1];
	stats->periods[at] = period;
	for (join_periods(stats); stats->period_count > RS_STATS_LOSS_PERIODS; join_periods(stats))
		stats->period_shift++;
}

static struct rs_share *share_of(struct rs_stats *stats, const struct rs_header_event *event)
{
	return &stats->events[event ? (size_t)(event - stats->header->events)
				    : stats->header->event_count];
}

static bool has_cpu(const struct rs_record *record)
{
	return (uint32_t)record->where.cpu < RS_MAX_CPUS;
}

__attribute__((noinline)) static void count_loss(struct rs_stats *stats,
						 const struct rs_record *record)
{
	const struct rs_loss loss = rs_loss_of(stats->header, record);
	const uint64_t time = record->where.time;

	if (record->header.type == PERF_RECORD_THROTTLE ||
	    record->header.type == PERF_RECORD_UNTHROTTLE) {
		struct rs_throttling *throttling =
			&stats->cpus[has_cpu(record) ? record->where.cpu : 0].throttling;

		stats->throttled_time -= throttling->time;
		rs_throttling_note(throttling, record->header.type, time);
		stats->throttled_time += throttling->time;
	}
	if (!loss.count)
		return;
	stats->loss.of[loss.kind] += loss.count;
	share_of(stats, loss.event)->loss.of[loss.kind] += loss.count;
	/* perf leaves the time and the CPU of its totals at 0. */
	if (has_cpu(record) && (time || stats->ours)) {
		stats->cpus[record->where.cpu].loss.of[loss.kind] += loss.count;
		stats->loss_on_cpus.of[loss.kind] += loss.count;
	}
	if (loss.kind == RS_LOSS_SAMPLES && time)
		add_period(stats, (struct rs_loss_period){ { time, time }, loss.count });
}

static int count_record(void *context, const struct rs_record *record)
{
	struct rs_stats *stats = context;
	const uint64_t time = record->where.time;

	stats->types[record->header.type % RS_STATS_TYPES]++;
	stats->streams[record->stream].records++;
	if (record->header.type != PERF_RECORD_SAMPLE) {
		count_loss(stats, record);
		return 0;
	}
	stats->streams[record->stream].samples++;
	share_of(stats, record->event)->samples++;
	if (has_cpu(record))
		stats->cpus[record->where.cpu].samples++;
	if (time)
		widen(&stats->span, (struct rs_time_range){ time, time });
	return 0;
}

static void add_sums(struct rs_loss_sums *into, const struct rs_loss_sums *from)
{
	for (size_t kind = 0; kind < RS_LOSS_KINDS; kind++)
		into->of[kind] += from->of[kind];
}

static void add_shares(struct rs_share *into, const struct rs_share *from, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		into[i].samples += from[i].samples;
		add_sums(&into[i].loss, &from[i].loss);
	}
}

static void add_stats(struct rs_stats *into, const struct rs_stats *from, size_t stream_count)
{
	for (size_t type = 0; type < RS_STATS_TYPES; type++)
		into->types[type] += from->types[type];
	add_sums(&into->loss, &from->loss);
	add_sums(&into->loss_on_cpus, &from->loss_on_cpus);
	widen(&into->span, from->span);
	into->throttled_time += from->throttled_time;
	add_shares(into->events, from->events, into->header->event_count + 1);
	add_shares(into->cpus, from->cpus, RS_MAX_CPUS);
	for (size_t i = 0; i < stream_count; i++) {
		into->streams[i].records += from->streams[i].records;
		into->streams[i].samples += from->streams[i].samples;
	}
	into->period_shift = (unsigned int)rs_max(into->period_shift, from->period_shift);
	for (size_t i = 0; i < from->period_count; i++)
		add_period(into, from->periods[i]);
}

int rs_stats_create(struct rs_reader *reader, struct rs_stats **stats,
		    struct ringspool_error *error)
{
	const size_t threads = rs_scan_threads(reader);
	void *parts[RS_SCAN_MOST_THREADS] = { 0 };
	int result = 0;

	for (size_t i = 0; !result && i < threads; i++)
		if (!(parts[i] = create_empty(reader)))
			result = rs_out_of_memory(error);
	if (!result)
		result = rs_scan(reader, count_record, parts, threads, error);
	for (size_t i = 1; i < threads; i++) {
		if (!result)
			add_stats(parts[0], parts[i], rs_reader_stream_count(reader));
		rs_stats_destroy(parts[i]);
	}
	*stats = result ? NULL : parts[0];
	if (result)
		rs_stats_destroy(parts[0]);
	return result;
}
