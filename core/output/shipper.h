/*
 * Runs the command of --on-segment for each finished segment, oldest first and one at a time. A
 * success leaves a file in the segment, so a later run knows what is still to be done.
 */
#ifndef RS_OUTPUT_SHIPPER_H
#define RS_OUTPUT_SHIPPER_H

#include "core/base/loop.h"
#include "core/output/segment_list.h"

/* The caller fills in the first two members and zeroes the rest. For the loop's thread. */
struct rs_shipper {
	struct rs_segment_list *list;
	struct rs_loop *loop;

	pid_t pid; /* of the command while it runs, or 0 */
	int pidfd;
	uint64_t delay;      /* before the next try, after a failure */
	uint64_t not_before; /* on CLOCK_MONOTONIC */
	uint64_t failures;
	bool last_round; /* the recording has ended, so nothing is tried twice */
	bool gave_up;
};

/* Starts the command, if a segment is waiting and it is time to. */
void rs_shipper_poke(struct rs_shipper *shipper);

/* Ships what is left at the end of a recording, until a command fails. */
void rs_shipper_begin_last_round(struct rs_shipper *shipper);
/* Asks the running command to end, and starts no other. */
void rs_shipper_give_up(struct rs_shipper *shipper);

static inline bool rs_shipper_busy(const struct rs_shipper *shipper)
{
	return shipper->pid != 0;
}

void rs_shipper_deinit(struct rs_shipper *shipper);

#endif
