/*
 * Time off the CPU. A sample of the context-switch event has the stack at which a thread left its
 * CPU, and the thread's next SWITCH record says when it came back. Records must come in time order.
 * Those that return int give 0 or a negative errno.
 */
#ifndef RS_PROFILE_WAITS_H
#define RS_PROFILE_WAITS_H

#include "core/profile/aggregator.h"

/* Copies `counted` and its stack, to be counted when the wait has ended. */
int rs_waits_begin(struct rs_aggregator *aggregator, const struct rs_counted *counted);
/*
 * The time on the CPU that a sample stands for: that since its thread's last one, without the
 * waits. A timer skips samples when a hypervisor holds the CPU, so `nominal` is used only where
 * that is not known.
 */
uint64_t rs_waits_time_on_cpu(struct rs_aggregator *aggregator, const struct rs_sample_id *where,
			      uint64_t nominal);
/* Takes any record that is no sample. */
int rs_waits_note(struct rs_aggregator *aggregator, const struct rs_record *record);
/* Counts the waits that outlast the recording, up to its end. */
int rs_waits_end(struct rs_aggregator *aggregator);

#endif
