/* An epoll loop of fds and timers. The main thread and the I/O thread each have one. */
#ifndef RS_BASE_LOOP_H
#define RS_BASE_LOOP_H

#include "core/base/common.h"

struct rs_loop_entry;

struct rs_loop {
	int epoll;
	struct rs_loop_entry *entries;
};

typedef void rs_loop_handler(void *context);

/* Those that return int give a negative errno on failure. */
int rs_loop_init(struct rs_loop *loop);
void rs_loop_deinit(struct rs_loop *loop);

/* Calls `handler` while `fd`, which stays the caller's, is readable or hung up. */
int rs_loop_watch(struct rs_loop *loop, int fd, rs_loop_handler *handler, void *context);
void rs_loop_forget(struct rs_loop *loop, int fd);

/*
 * Calls `handler` at `time` on CLOCK_MONOTONIC unless that is 0, and then each `interval` unless
 * that is 0. Returns the timer, which stays the loop's.
 */
int rs_loop_add_timer(struct rs_loop *loop, uint64_t time, uint64_t interval,
		      rs_loop_handler *handler, void *context);
/* Gives a timer new times. Any thread may. */
int rs_loop_set_timer(int timer, uint64_t time, uint64_t interval);

/* Waits, and calls the handlers that are due. Handlers must not call this. */
void rs_loop_turn(struct rs_loop *loop);

/* The same without the wait. */
void rs_loop_poll(struct rs_loop *loop);

/* Runs `job` on another thread, turning the loop until it is done, and returns its result. */
int rs_loop_run_on_thread(struct rs_loop *loop, int (*job)(void *context), void *context);

#endif
