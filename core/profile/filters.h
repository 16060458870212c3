/* The filters by task, binary and function. */
#ifndef RS_PROFILE_FILTERS_H
#define RS_PROFILE_FILTERS_H

#include "core/tasks/history.h"

/* What a sample must match one of, as words in a buffer, each with its NUL. Empty for anything. */
struct rs_filters {
	struct rs_buffer comms, dsos, symbols;
	struct rs_buffer pids, tids; /* of pid_t */
};

bool rs_filters_match(const struct rs_filters *filters, const struct rs_history *history,
		      const struct rs_task_state *task, const struct rs_function *leaf);

/* An overloaded function is also called by its name without the parameters. */
bool rs_function_is_called(const struct rs_function *function, const char *name);

#endif
