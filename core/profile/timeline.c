#include "core/profile/timeline.h"

#include "core/profile/losses.h"

static size_t bucket_count(const struct rs_timeline *timeline)
{
	if (!timeline->last)
		return 0;
	return (timeline->last >> timeline->shift) - (timeline->first >> timeline->shift) + 1;
}

/* Moves the count of each bucket b to ((b - origin) >> widening). */
static void rebucket(struct rs_timeline *timeline, uint64_t origin, unsigned int widening)
{
	const uint64_t first = timeline->first >> timeline->shift;

	for (size_t cpu = 0; cpu < RS_COUNT(timeline->rows); cpu++) {
		struct rs_timeline_row *row = timeline->rows[cpu];

		if (!row)
			continue;
		const struct rs_timeline_row old = *row;

		memset(row, 0, sizeof(*row));
		for (size_t measure = 0; measure < RS_TIMELINE_MEASURES; measure++)
			for (uint64_t at = first; at - first < bucket_count(timeline); at++)
				row->counts[measure]
					   [((at - origin) >> widening) % RS_TIMELINE_BUCKETS] +=
					old.counts[measure][at % RS_TIMELINE_BUCKETS];
	}
}

void rs_timeline_cover(struct rs_timeline *timeline, uint64_t time)
{
	const uint64_t first = timeline->last ? rs_min(timeline->first, time) : time;
	const uint64_t last = rs_max(timeline->last, time);
	unsigned int shift = timeline->shift;

	while ((last >> shift) - (first >> shift) >= RS_TIMELINE_BUCKETS)
		shift++;
	if (shift != timeline->shift)
		rebucket(timeline, 0, shift - timeline->shift);
	timeline->first = first;
	timeline->last = last;
	timeline->shift = shift;
}

int rs_timeline_add(struct rs_timeline *timeline, enum rs_timeline_measure measure, int32_t cpu,
		    uint64_t time, uint64_t count)
{
	struct rs_timeline_row **row = &timeline->rows[cpu >= 0 && cpu < RS_MAX_CPUS ? cpu + 1 : 0];

	if (!time || !count)
		return 0;
	rs_timeline_cover(timeline, time);
	if (!*row && !(*row = calloc(1, sizeof(**row))))
		return -ENOMEM;
	(*row)->counts[measure][(time >> timeline->shift) % RS_TIMELINE_BUCKETS] += count;
	return 0;
}

int rs_timeline_spread(struct rs_timeline *timeline, enum rs_timeline_measure measure, int32_t cpu,
		       struct rs_time_bounds times, uint64_t count)
{
	uint64_t added = 0;

	if (!times.first || times.first >= times.last)
		return rs_timeline_add(timeline, measure, cpu, times.last, count);
	rs_timeline_cover(timeline, times.first);
	rs_timeline_cover(timeline, times.last);
	for (uint64_t at = times.first; at < times.last;) {
		const uint64_t bucket_last = at | ((UINT64_C(1) << timeline->shift) - 1);
		const uint64_t next = rs_min(bucket_last, times.last - 1) + 1;
		const uint64_t due =
			rs_share_of(count, next - times.first, times.last - times.first);

		if (rs_timeline_add(timeline, measure, cpu, at, due - added))
			return -ENOMEM;
		added = due;
		at = next;
	}
	return 0;
}

int rs_timeline_merge(struct rs_timeline *into, const struct rs_timeline *from)
{
	const uint64_t first = from->first >> from->shift;

	if (!from->last)
		return 0;
	/* From here on its buckets are at least as wide as those of `from`. */
	rs_timeline_cover(into, from->first);
	rs_timeline_cover(into, from->last);
	for (int32_t cpu = -1; cpu < RS_MAX_CPUS; cpu++) {
		const struct rs_timeline_row *row = from->rows[cpu + 1];

		for (uint64_t at = first; row && at - first < bucket_count(from); at++)
			for (int measure = 0; measure < RS_TIMELINE_MEASURES; measure++)
				if (rs_timeline_add(into, measure, cpu,
						    rs_max(at << from->shift, from->first),
						    row->counts[measure][at % RS_TIMELINE_BUCKETS]))
					return -ENOMEM;
	}
	return 0;
}

size_t rs_timeline_straighten(struct rs_timeline *timeline)
{
	if (!timeline->is_straight)
		rebucket(timeline, timeline->first >> timeline->shift, 0);
	timeline->is_straight = true;
	return bucket_count(timeline);
}

void rs_timeline_deinit(struct rs_timeline *timeline)
{
	for (size_t cpu = 0; cpu < RS_COUNT(timeline->rows); cpu++) {
		free(timeline->rows[cpu]);
		timeline->rows[cpu] = NULL;
	}
}
