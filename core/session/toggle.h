/*
 * Turns a source's events on and off, from any thread. A task that is being forked just then may
 * keep the old state and hand it down, so each change is repeated a few times within a second.
 */
#ifndef RS_SESSION_TOGGLE_H
#define RS_SESSION_TOGGLE_H

#include "core/base/loop.h"
#include "core/source/source.h"

#include <pthread.h>
#include <stdatomic.h>

/* The caller initializes `lock` and zeroes the rest. */
struct rs_toggle {
	pthread_mutex_t lock;
	struct rs_source *source;
	int timer;
	uint64_t delay; /* before the next repetition */
	bool retired;
	atomic_bool ever_on;
};

/* Those that return int give 0 or a negative errno. The repetitions run on `loop`. */
int rs_toggle_init(struct rs_toggle *toggle, struct rs_source *source, struct rs_loop *loop);

/* Turns all events on as the recording starts, or notes that the workload's exec will. */
int rs_toggle_start(struct rs_toggle *toggle, bool by_exec);
/* Turns the named event (-ENOENT if there is none), or with NULL all. */
int rs_toggle_set(struct rs_toggle *toggle, const char *name, bool on);
/* Turns everything off for good, the tracking of tasks too. */
void rs_toggle_retire(struct rs_toggle *toggle);

#endif
