/*
 * Threads for jobs that read a target's files, and so may hang. Jobs run in order and one at a
 * time, but one that takes long keeps only its own thread, and another thread goes on with the
 * next.
 */
#ifndef RS_UNWIND_LOADERS_H
#define RS_UNWIND_LOADERS_H

#include "core/base/common.h"

#define RS_MOST_LOADERS 16

struct rs_loaders;

/* Part of whatever the job is about. */
struct rs_loader_job {
	struct rs_loader_job *next;
};

struct rs_loaders_setup {
	void (*run)(void *context, struct rs_loader_job *job);
	/* Called once after the last job, with a list of those that never ran. */
	void (*release)(void *context, struct rs_loader_job *left);
	void *context;
};

/* Gives 0 or a negative errno. */
int rs_loaders_create(const struct rs_loaders_setup *setup, struct rs_loaders **loaders);
/* Waits two seconds at most. A thread that is stuck calls `release` if it ever comes back. */
void rs_loaders_destroy(struct rs_loaders *loaders);

/* The rest is for any thread. */

void rs_loaders_add(struct rs_loaders *loaders, struct rs_loader_job *job);
/* Empties the queue, and gives its jobs as a list. */
struct rs_loader_job *rs_loaders_take_back(struct rs_loaders *loaders);
/* For how long every thread has been in the job that it is in now. It is 0 if one is free. */
uint64_t rs_loaders_time_stuck(struct rs_loaders *loaders);

#endif
