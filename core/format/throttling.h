/*
 * The kernel throttles an event that samples faster than kernel.perf_event_max_sample_rate: the
 * event takes no samples until the next timer tick, and they are not counted as lost.
 */
#ifndef RS_FORMAT_THROTTLING_H
#define RS_FORMAT_THROTTLING_H

#include "core/base/common.h"

#include <linux/perf_event.h>

/* Of one ring. Zeroed at the start. */
struct rs_throttling {
	uint64_t count;
	uint64_t time;  /* nanoseconds */
	uint64_t since; /* 0 while it is not throttled */
};

/* Takes the type and the time of a THROTTLE or UNTHROTTLE record. */
static inline void rs_throttling_note(struct rs_throttling *throttling, uint32_t type,
				      uint64_t time)
{
	/* A task that sleeps is unthrottled when it next runs, but has missed at most one tick. */
	const uint64_t longest_tick = 10 * RS_MILLISECOND;

	if (type == PERF_RECORD_THROTTLE)
		throttling->count++;
	else if (throttling->since && time > throttling->since)
		throttling->time += rs_min(time - throttling->since, longest_tick);
	throttling->since = type == PERF_RECORD_THROTTLE ? time : 0;
}

#endif
