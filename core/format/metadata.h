/*
 * What ringspool adds to perf's header. Format version 2 stores it in a FINISHED_INIT record at the
 * start of the data section. Version 1 stored it as header feature 200, on which perf inject
 * crashes. Later versions only append fields, and a field that a recording lacks reads as 0.
 */
#ifndef RS_FORMAT_METADATA_H
#define RS_FORMAT_METADATA_H

#include "core/format/header.h"

#define RS_METADATA_MAGIC UINT32_C(0x4c505352) /* "RSPL" */
#define RS_FORMAT_VERSION 2

enum rs_metadata_flag {
	RS_METADATA_FINISHED = 1 << 0,         /* every file ends on a whole record */
	RS_METADATA_REPAIRED = 1 << 1,         /* cut off, and repaired later */
	RS_METADATA_LOSS_LOWER_BOUND = 1 << 2, /* the kernel gave no exact loss totals */
	RS_METADATA_SEGMENT = 1 << 3,          /* one of a rotating series */
	RS_METADATA_WRITE_FAILED = 1 << 4,     /* ended by a full disk or an I/O error */
	RS_METADATA_OVERWRITES = 1 << 5,       /* by a flight recorder */
};

/* How the unwinding of a stack dump ended. The values are part of the format. */
enum rs_stack_end {
	RS_STACK_WHOLE,
	RS_STACK_DUMP_TOO_SHORT,
	RS_STACK_NO_UNWIND_DATA,
	RS_STACK_BINARY_MISSING,
	RS_STACK_NO_TIME, /* the recorder could not keep up */
	RS_STACK_ENDS,
};

struct rs_stack_counts {
	uint64_t of[RS_STACK_ENDS];
};

/* Nanoseconds for which events were due to count, and for which they had a hardware counter. */
struct rs_counter_times {
	uint64_t enabled;
	uint64_t running;
};

struct rs_metadata {
	uint32_t magic;
	uint32_t version;
	uint32_t flags; /* enum rs_metadata_flag */
	uint32_t workers;
	uint64_t series;            /* segments: rs_hash_bytes of the output's base name */
	uint64_t dropped_samples;   /* the part of LOST_SAMPLES that we read but could not write */
	uint64_t lost_task_records; /* not part of LOST_SAMPLES */

	/* From version 2 on. Times are nanoseconds on the wall clock. */
	uint64_t run;      /* when the recorder started, which tells one run from another */
	uint64_t sequence; /* of this segment within its run, from 1 */
	uint64_t start_time;
	uint64_t end_time;                /* 0 unless the recorder finished it */
	struct rs_stack_counts stacks;    /* of the dumps that were unwound while recording */
	uint64_t privileged_execs;        /* set-uid or set-cap programs that were not sampled */
	struct rs_counter_times counters; /* over all hardware events */
	/* From when to when its events were on, on the samples' clock; 0 if that is not known. */
	struct rs_time_bounds enabled;
	/* On the same clock. A flight recorder has overwritten some earlier records; or 0. */
	uint64_t overwritten_until;
};

/* Sets the magic, and the current version unless `metadata` has one. */
void rs_metadata_set(struct rs_header *header, const struct rs_metadata *metadata);
/*
 * Appends the record. In a pipe a later one replaces it, so a stream can say that it is finished.
 */
void rs_metadata_put_record(struct rs_buffer *out, const struct rs_metadata *metadata);
/* False if the recording is not ours. */
bool rs_metadata_get(const struct rs_header *header, struct rs_metadata *metadata);

static inline void rs_stack_counts_add(struct rs_stack_counts *sum,
				       const struct rs_stack_counts *counts)
{
	for (size_t end = 0; end < RS_STACK_ENDS; end++)
		sum->of[end] += counts->of[end];
}

static inline uint64_t rs_stack_counts_total(const struct rs_stack_counts *counts)
{
	uint64_t total = 0;

	for (size_t end = 0; end < RS_STACK_ENDS; end++)
		total += counts->of[end];
	return total;
}

static inline void rs_counter_times_add(struct rs_counter_times *sum, struct rs_counter_times part)
{
	sum->enabled += part.enabled;
	sum->running += part.running;
}

/* The percentage of the time that was spent waiting for a counter, or 0 if it is below 1. */
static inline double rs_multiplexed_percent(struct rs_counter_times times)
{
	const uint64_t waited = times.enabled - rs_min(times.enabled, times.running);

	return waited > times.enabled / 100 ? 100.0 * (double)waited / (double)times.enabled : 0;
}

/* Adds the counts of `part` to those of `sum`. */
void rs_metadata_add_counts(struct rs_metadata *sum, const struct rs_metadata *part);

#endif
