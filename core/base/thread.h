/* Threads of the library's own, which never take the program's signals. */
#ifndef RS_BASE_THREAD_H
#define RS_BASE_THREAD_H

#include "core/base/common.h"

#include <pthread.h>

/* Starts a joinable thread with every signal blocked. Returns 0 or a negative errno. */
int rs_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);

/*
 * Joins threads that may hang in a file system. Those that have not ended within `seconds` are
 * detached, and then it returns false.
 */
bool rs_threads_join_within(const pthread_t *threads, size_t count, int seconds);

/*
 * Runs job(context, index) for each index below `count` on up to `threads` threads, the caller's
 * among them. Returns the first failure; no job starts after one.
 */
int rs_parallel_for(size_t count, size_t threads, int (*job)(void *context, size_t index),
		    void *context);

#endif
