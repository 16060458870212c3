/*
 * A flight recorder's ring. The kernel writes it backward, over its oldest records. A snapshot
 * copies what is new, oldest first, to a forward ring that the pipeline drains like any other.
 */
#ifndef RS_CAPTURE_OVERWRITE_H
#define RS_CAPTURE_OVERWRITE_H

#include "core/base/map.h"
#include "core/capture/ring.h"

struct rs_overwrite {
	struct rs_ring backward;
	struct rs_ring *forward;
	int fd;
	uint64_t saved;             /* the head at the last snapshot */
	uint64_t overwritten_until; /* the time of the first sample after the latest gap, or 0 */
	/*
	 * No unsaved record is older than `low_watermark`. The head stood at `lap_head` at
	 * `lap_time`.
	 */
	uint64_t low_watermark, lap_head, lap_time;
};

/* `forward` describes the kernel's ring, and is pointed at new memory. Gives 0 or -ENOMEM. */
int rs_overwrite_init(struct rs_overwrite *overwrite, struct rs_ring *forward, int fd);
void rs_overwrite_deinit(struct rs_overwrite *overwrite);

/* The kernel counts what arrives while the ring is paused as lost. */
void rs_overwrite_pause(struct rs_overwrite *overwrite, bool paused);
/* Returns once the records that were being written when the rings were paused are whole. */
void rs_overwrite_settle(void);

/* Takes the snapshot of a paused ring, and adds its samples' processes to the set `pids`. */
void rs_overwrite_save(struct rs_overwrite *overwrite, const struct rs_header *header, uint64_t now,
		       struct rs_map *pids);

/* A time before which no sample remains to be written. Call it now and then, to keep it recent. */
uint64_t rs_overwrite_low_watermark(struct rs_overwrite *overwrite, uint64_t now);

#endif
