/* The part of a recording that --cpu and --time select. */
#ifndef RS_READ_SLICE_H
#define RS_READ_SLICE_H

#include "core/base/cpumask.h"
#include "core/read/reader.h"

#define RS_SLICE_MOST_RANGES 64

/* Both ends are included. */
struct rs_time_range {
	uint64_t first;
	uint64_t last;
};

/* Zeroed means everything. Owns no memory. */
struct rs_slice {
	bool by_cpu;
	struct rs_cpumask cpus;
	size_t range_count;
	struct rs_time_range ranges[RS_SLICE_MOST_RANGES];
	uint64_t shift; /* from the times that it is asked about to those of its ranges */
};

/*
 * `cpus` and `times` are the options' texts, or NULL. Times are any of:
 *   12.5,13  12.5,  ,13      seconds on the recording's clock; spaces separate several ranges
 *   10%/2  0%-10%,30%-40%    shares of the time from the first sample to the last
 *   14:03:00,14:03:10        local time of day
 *   2026-12-24T14:03:00+0100 with a date, and then perhaps a zone
 *   last:10s
 * Call it before any pass: it may spool a pipe and scan for the first and last sample. Bad text is
 * a usage error.
 */
int rs_slice_init(struct rs_slice *slice, struct rs_reader *reader, const char *cpus,
		  const char *times, struct ringspool_error *error);

/* The same for something other than one reader. */
struct rs_slice_source {
	const struct rs_header *header;
	int (*find_span)(void *context, struct rs_time_range *span, struct ringspool_error *error);
	void *context;
};

int rs_slice_init_from(struct rs_slice *slice, const struct rs_slice_source *source,
		       const char *cpus, const char *times, struct ringspool_error *error);

/* The times of the first and last samples. Both are 0 if there are none. */
int rs_reader_find_time_range(struct rs_reader *reader, struct rs_time_range *span,
			      struct ringspool_error *error);

static inline bool rs_slice_is_everything(const struct rs_slice *slice)
{
	return !slice->by_cpu && !slice->range_count;
}

/* For a caller that found no sample in the slice. Says nothing if the slice is not the reason. */
void rs_slice_warn_of_no_samples(const struct rs_slice *slice, const struct rs_notices *notices);

/* The last time that the slice includes. */
static inline uint64_t rs_slice_end(const struct rs_slice *slice)
{
	uint64_t end = slice->range_count ? 0 : UINT64_MAX;

	for (size_t i = 0; i < slice->range_count; i++)
		end = rs_max(end, slice->ranges[i].last);
	return end;
}

static inline bool rs_slice_has(const struct rs_slice *slice, const struct rs_sample_id *where)
{
	if (slice->by_cpu && !rs_cpumask_has(&slice->cpus, where->cpu))
		return false;
	for (size_t i = 0; i < slice->range_count; i++)
		if (where->time + slice->shift >= slice->ranges[i].first &&
		    where->time + slice->shift <= slice->ranges[i].last)
			return true;
	return !slice->range_count;
}

#endif
