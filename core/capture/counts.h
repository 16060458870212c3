/* What one worker, or a whole recording, has written and lost. */
#ifndef RS_CAPTURE_COUNTS_H
#define RS_CAPTURE_COUNTS_H

#include "core/base/common.h"

struct rs_counts {
	uint64_t samples;           /* written */
	uint64_t lost_samples;      /* by the kernel, plus dropped_samples */
	uint64_t dropped_samples;   /* read from a ring, but past the cap or a failed write */
	uint64_t lost_task_records; /* not part of lost_samples */
	uint64_t bytes_read;        /* from the rings */
	uint64_t bytes_written;
	uint64_t writes;
	uint64_t wakeups;
};

#endif
