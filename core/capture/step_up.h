/*
 * Decides when a worker under --io=auto changes its write path. A stalled zero-copy write pins its
 * ring, so the worker has to leave zero-copy because of its rate, before any stall has begun.
 */
#ifndef RS_CAPTURE_STEP_UP_H
#define RS_CAPTURE_STEP_UP_H

#include "core/backlog/backlog.h"

/* Whether a ring that gained `bytes` in `elapsed` nanoseconds is too busy for zero-copy. */
bool rs_step_up_to_staged(uint64_t bytes, uint64_t elapsed, uint64_t ring_size);

/* How a worker's share of the backlog has developed. Zeroed at the start. */
struct rs_backlog_trend {
	size_t chunks;
	uint64_t writes;
	unsigned int seconds_growing, seconds_empty;
	bool compress;
};

/* Call once a second, with the count of the worker's completed writes. */
void rs_backlog_trend_update(struct rs_backlog_trend *trend, const struct rs_chunk_pool *chunks,
			     uint64_t writes);
/* Whether the worker should compress now. */
bool rs_step_up_to_compression(struct rs_backlog_trend *trend, const struct rs_chunk_pool *chunks);

#endif
