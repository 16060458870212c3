#include "core/read/stats.h"

#include "core/format/metadata.h"
#include "core/read/scan.h"

#define FIRST_PERIOD_SHIFT 20 /* about a millisecond */
/* Spare items after an array, so that it shares no cache line with another thread's. */
#define SPARE 4

void rs_stats_destroy(struct rs_stats *tally)
{
	if (!tally)
		return;
	free(tally->events);
	free(tally->cpus);
	free(tally->streams);
	free(tally);
}

static struct rs_stats *create_empty(const struct rs_reader *reader)
{
	struct rs_stats *tally = calloc(1, sizeof(*tally));

	if (!tally)
		return NULL;
	tally->header = rs_reader_header(reader);
	tally->ours = rs_metadata_get(tally->header, &(struct rs_metadata){ 0 });
	tally->span.first = UINT64_MAX;
	tally->period_shift = FIRST_PERIOD_SHIFT;
	tally->events = calloc(tally->header->event_count + 1 + SPARE, sizeof(*tally->events));
	tally->cpus = calloc(RS_MAX_CPUS, sizeof(*tally->cpus));
	tally->streams = calloc(rs_reader_stream_count(reader) + SPARE, sizeof(*tally->streams));
	if (tally->events && tally->cpus && tally->streams)
		return tally;
	rs_stats_destroy(tally);
	return NULL;
}

static void widen(struct rs_time_range *range, struct rs_time_range by)
{
	range->first = rs_min(range->first, by.first);
	range->last = rs_max(range->last, by.last);
}

/* Joins the periods that fall in the same slot of time. */
static void join_periods(struct rs_stats *tally)
{
	const unsigned int shift = tally->period_shift;
	size_t kept = 0;

	for (size_t i = 0; i < tally->period_count; i++) {
		const struct rs_loss_period period = tally->periods[i];

		if (kept &&
		    tally->periods[kept - 1].time.first >> shift == period.time.first >> shift) {
			widen(&tally->periods[kept - 1].time, period.time);
			tally->periods[kept - 1].lost += period.lost;
		} else {
			tally->periods[kept++] = period;
		}
	}
	tally->period_count = kept;
}

static void add_period(struct rs_stats *tally, struct rs_loss_period period)
{
	size_t at = tally->period_count++;

	for (; at && tally->periods[at - 1].time.first > period.time.first; at--)
		tally->periods[at] = tally->periods[at - 1];
	tally->periods[at] = period;
	for (join_periods(tally); tally->period_count > RS_STATS_LOSS_PERIODS; join_periods(tally))
		tally->period_shift++;
}

static struct rs_share *share_of(struct rs_stats *tally, const struct rs_header_event *event)
{
	return &tally->events[event ? (size_t)(event - tally->header->events)
				    : tally->header->event_count];
}

static bool has_cpu(const struct rs_record *record)
{
	return (uint32_t)record->where.cpu < RS_MAX_CPUS;
}

__attribute__((noinline)) static void count_loss(struct rs_stats *tally,
						 const struct rs_record *record)
{
	const struct rs_loss loss = rs_loss_of(tally->header, record);
	const uint64_t time = record->where.time;

	if (!loss.count)
		return;
	tally->loss.of[loss.kind] += loss.count;
	share_of(tally, loss.event)->loss.of[loss.kind] += loss.count;
	/* perf leaves the time and the CPU of its totals at 0. */
	if (has_cpu(record) && (time || tally->ours)) {
		tally->cpus[record->where.cpu].loss.of[loss.kind] += loss.count;
		tally->loss_on_cpus.of[loss.kind] += loss.count;
	}
	if (loss.kind == RS_LOSS_SAMPLES && time)
		add_period(tally, (struct rs_loss_period){ { time, time }, loss.count });
}

static int count_record(void *context, const struct rs_record *record)
{
	struct rs_stats *tally = context;
	const uint64_t time = record->where.time;

	tally->types[record->header.type % RS_STATS_TYPES]++;
	tally->streams[record->stream].records++;
	if (record->header.type != PERF_RECORD_SAMPLE) {
		count_loss(tally, record);
		return 0;
	}
	tally->streams[record->stream].samples++;
	share_of(tally, record->event)->samples++;
	if (has_cpu(record))
		tally->cpus[record->where.cpu].samples++;
	if (time)
		widen(&tally->span, (struct rs_time_range){ time, time });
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

static void add_tally(struct rs_stats *into, const struct rs_stats *from, size_t stream_count)
{
	for (size_t type = 0; type < RS_STATS_TYPES; type++)
		into->types[type] += from->types[type];
	add_sums(&into->loss, &from->loss);
	add_sums(&into->loss_on_cpus, &from->loss_on_cpus);
	widen(&into->span, from->span);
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

int rs_stats_create(struct rs_reader *reader, struct rs_stats **tally,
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
			add_tally(parts[0], parts[i], rs_reader_stream_count(reader));
		rs_stats_destroy(parts[i]);
	}
	*tally = result ? NULL : parts[0];
	if (result)
		rs_stats_destroy(parts[0]);
	return result;
}
