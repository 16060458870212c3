/* What one worker, or a whole recording, has written and lost. */
#ifndef RS_CAPTURE_COUNTS_H
#define RS_CAPTURE_COUNTS_H

#include "core/format/metadata.h"

struct rs_counts {
	uint64_t samples;           /* written */
	uint64_t lost_samples;      /* by the kernel, plus dropped_samples */
	uint64_t dropped_samples;   /* read from a ring, but past the cap or a failed write */
	uint64_t lost_task_records; /* not part of lost_samples */
	uint64_t bytes_read;        /* from the rings */
	uint64_t bytes_written;
	uint64_t writes;
	uint64_t wakeups;
	uint64_t throttles;      /* how often the kernel paused an event that sampled too fast */
	uint64_t throttled_time; /* nanoseconds, over all CPUs */
	struct rs_stack_counts stacks;
};

static inline void rs_counts_add(struct rs_counts *sum, const struct rs_counts *counts)
{
	sum->samples += counts->samples;
	sum->lost_samples += counts->lost_samples;
	sum->dropped_samples += counts->dropped_samples;
	sum->lost_task_records += counts->lost_task_records;
	sum->bytes_read += counts->bytes_read;
	sum->bytes_written += counts->bytes_written;
	sum->writes += counts->writes;
	sum->wakeups += counts->wakeups;
	sum->throttles += counts->throttles;
	rs_stack_counts_add(&sum->stacks, &counts->stacks);
	sum->throttled_time += counts->throttled_time;
}

#endif
