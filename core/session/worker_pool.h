/* All workers, and the pipe's one writer, as the main thread sees them. */
#ifndef RS_SESSION_WORKER_POOL_H
#define RS_SESSION_WORKER_POOL_H

#include "core/capture/worker.h"
#include "core/session/loop.h"

/* The caller fills in the first four members, and `setup` but for its queue and pipe writer. */
struct rs_worker_pool {
	struct rs_loop *loop;
	void (*on_tasks)(void *context, const struct rs_message *message);
	void (*on_flags)(void *context, unsigned int flags);
	void *context;
	struct rs_worker_setup setup;

	struct rs_queue queue;
	struct rs_worker *workers;
	struct rs_worker_report *reports; /* the latest of each */
	size_t count;
	bool stopped;

	pthread_t pipe_thread;
	bool has_pipe_thread;
	int pipe_uring_error;
	atomic_int pipe_error;
};

/*
 * Returns once every worker is pinned and has its engine. With `pipe` >= 0, all their writes go to
 * that fd. Needs deinit either way.
 */
int rs_worker_pool_init(struct rs_worker_pool *pool, const struct rs_plan *plan, int pipe,
			struct ringspool_error *error);
void rs_worker_pool_deinit(struct rs_worker_pool *pool);

/* Turns the loop until all have acknowledged, and their messages are read. */
void rs_worker_pool_command(struct rs_worker_pool *pool, enum rs_command command);
void rs_worker_pool_read_queue(struct rs_worker_pool *pool);

/* Whether a command is outstanding. */
bool rs_worker_pool_busy(const struct rs_worker_pool *pool);
bool rs_worker_pool_waits_for_quota(const struct rs_worker_pool *pool);
void rs_worker_pool_signal(struct rs_worker_pool *pool, enum rs_signal signal);

/* The first failure of any thread, or 0. */
int rs_worker_pool_error(const struct rs_worker_pool *pool);
/* Why a thread that wanted an io_uring has none, or 0. */
int rs_worker_pool_uring_error(const struct rs_worker_pool *pool);

/* Turns the loop until all that was sent down the pipe is written. */
void rs_worker_pool_close_pipe(struct rs_worker_pool *pool);

#endif
