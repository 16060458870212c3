/* The samples of sched:sched_wakeup, each of which names a thread that can run again. */
#ifndef RS_PROFILE_WAKEUPS_H
#define RS_PROFILE_WAKEUPS_H

#include "core/format/record.h"

struct rs_wakeups {
	const struct rs_header_event *event; /* NULL if the recording has none */
	size_t woken_offset, waker_offset;   /* of thread ids in a sample's raw data */
	bool has_other_ids; /* it was recorded in a pid namespace, and the raw data has the host's
			     */
};

/* The result borrows the header. */
struct rs_wakeups rs_wakeups_find(const struct rs_header *header);

/* The thread that a sample of their event wakes, or 0. */
int32_t rs_wakeups_thread(struct rs_wakeups *wakeups, const struct rs_sample *sample);

#endif
