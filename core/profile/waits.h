/*
 * Time off the CPU. A sample of the context-switch event has the stack at which a thread left its
 * CPU, a wake-up says when it could run again, and its next SWITCH record says when it did. Records
 * must come in time order. Those that return int give 0 or a negative errno.
 */
#ifndef RS_PROFILE_WAITS_H
#define RS_PROFILE_WAITS_H

#include "core/profile/aggregator.h"

/* NULL when out of memory. It counts through the aggregator, which it borrows. */
struct rs_waits *rs_waits_create(struct rs_aggregator *aggregator);
void rs_waits_destroy(struct rs_waits *waits);

int rs_waits_begin_recording(struct rs_waits *waits, const struct rs_header *header);
/* Takes the header again, since a stream says at its end how long it was. */
void rs_waits_end_recording(struct rs_waits *waits, const struct rs_header *header);

/* Whether a sample must be left out, because a flight recorder overwrote others of its time. */
bool rs_waits_skip(struct rs_waits *waits, uint64_t time);

/* Copies `counted` and its stack, to be counted when the wait has ended. */
int rs_waits_begin(struct rs_waits *waits, const struct rs_counted *counted);
/*
 * Takes a sample of any other event. For one that is counted, `*time` is the usual time between two
 * samples, and becomes its thread's time on the CPU since the last: a timer skips samples when a
 * hypervisor holds the CPU. For the rest it is NULL.
 */
int rs_waits_note_sample(struct rs_waits *waits, const struct rs_record *record,
			 const struct rs_sample *sample, uint64_t *time);
/* Takes any record that is no sample. */
int rs_waits_note(struct rs_waits *waits, const struct rs_record *record);
/* Counts the waits that outlast the recording, up to its end, and forgets all threads. */
int rs_waits_end(struct rs_waits *waits);

#endif
