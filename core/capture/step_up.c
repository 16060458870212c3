#include "core/capture/step_up.h"

/* Less than this is too little to tell a rate from. */
#define LEAST_BURST (64 * RS_KIB)
/* Zero-copy goes on while a ring could take up a stall of this many seconds... */
#define STALL_SECONDS 8
/* ...and always at an ordinary rate, but never at one where staged writes cost less. */
#define ORDINARY_RATE (512 * RS_KIB)
#define HIGH_RATE RS_MIB

/* A stall and its end show as growth in two seconds at the most. A slow disk shows in more. */
#define SECONDS_GROWING 3
#define SECONDS_EMPTY 60

bool rs_step_up_to_staged(uint64_t bytes, uint64_t elapsed, uint64_t ring_size)
{
	const uint64_t rate = rs_min(rs_max(ring_size / STALL_SECONDS, ORDINARY_RATE), HIGH_RATE);

	return bytes >= rs_min(LEAST_BURST, ring_size / 4) &&
	       (double)bytes * RS_SECOND > (double)rate * (double)elapsed;
}

void rs_backlog_trend_update(struct rs_backlog_trend *trend, const struct rs_chunk_pool *chunks,
			     uint64_t writes)
{
	const bool grew = chunks->used_count > trend->chunks && writes > trend->writes;

	trend->seconds_growing = grew ? trend->seconds_growing + 1 : 0;
	trend->seconds_empty = chunks->used_count ? 0 : trend->seconds_empty + 1;
	trend->chunks = chunks->used_count;
	trend->writes = writes;
}

bool rs_step_up_to_compression(struct rs_backlog_trend *trend, const struct rs_chunk_pool *chunks)
{
	const struct rs_backlog *backlog = chunks->backlog;

	if (chunks->used_count &&
	    (trend->seconds_growing >= SECONDS_GROWING || backlog->used > backlog->limit / 2)) {
		trend->compress = true;
		trend->seconds_empty = 0;
	} else if (trend->seconds_empty >= SECONDS_EMPTY) {
		trend->compress = false;
	}
	return trend->compress;
}
