/* What a worker knows about a data file that it has stopped writing. */
#ifndef RS_OUTPUT_CLOSED_FILE_H
#define RS_OUTPUT_CLOSED_FILE_H

#include "core/base/common.h"

struct rs_closed_file {
	/* Past this lies padding, space allocated ahead, or what a failed write left. */
	uint64_t size;
	int writeback_error;
	bool compressed;             /* in part at least, because the worker stepped up */
	struct rs_time_bounds times; /* of its samples */
};

#endif
