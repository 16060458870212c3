/* All workers, as the I/O thread sees them. */
#ifndef RS_SESSION_WORKER_POOL_H
#define RS_SESSION_WORKER_POOL_H

#include "core/base/loop.h"
#include "core/capture/worker.h"

/* The caller fills in the first four members, and `setup` but for its queue. */
struct rs_worker_pool {
	struct rs_loop *loop;
	void (*on_tasks)(void *context, const void *records, size_t size);
	void (*on_flags)(void *context, unsigned int flags);
	void *context;
	struct rs_worker_setup setup;

	struct rs_queue queue;
	struct rs_worker *workers;
	struct rs_worker_report *reports; /* the latest of each */
	size_t count;
	bool stopped;
	bool joins_tasks; /* on_tasks may get the records of several messages at once */
};

/* Returns once every worker is pinned and has its engine. Needs deinit either way. */
int rs_worker_pool_init(struct rs_worker_pool *pool, const struct rs_plan *plan,
			struct ringspool_error *error);
void rs_worker_pool_deinit(struct rs_worker_pool *pool);

/* Turns the loop until all have acknowledged, and their messages are read. */
void rs_worker_pool_command(struct rs_worker_pool *pool, enum rs_command command);
void rs_worker_pool_read_queue(struct rs_worker_pool *pool);

/* Whether a command is outstanding. */
bool rs_worker_pool_busy(const struct rs_worker_pool *pool);
bool rs_worker_pool_waits_for_quota(const struct rs_worker_pool *pool);
void rs_worker_pool_signal(struct rs_worker_pool *pool, enum rs_signal signal);

/* Whether the last command had no room for all that the rings held. */
bool rs_worker_pool_left_over(const struct rs_worker_pool *pool);
bool rs_worker_pool_targets_exited(const struct rs_worker_pool *pool);

/* The first failure of any thread, or 0. */
int rs_worker_pool_error(const struct rs_worker_pool *pool);
/* Why a thread that wanted an io_uring has none, or 0. */
int rs_worker_pool_uring_error(const struct rs_worker_pool *pool);

#endif
