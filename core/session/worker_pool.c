#include "core/session/worker_pool.h"

#include "core/base/thread.h"

#include <stdio.h>

/* Task records are compressed and written in batches of up to this size. */
#define JOINED_MOST (32 * RS_KIB)

/* Returns the next message. */
static struct rs_message *free_message(struct rs_worker_pool *pool, struct rs_message *message)
{
	struct rs_message *next = message->next;

	pool->workers[message->worker].task_backlog -= message->size;
	rs_backlog_refund(pool->setup.backlog, message->size);
	free(message);
	return next;
}

/* Passes on the task records of one message, or of several small ones, and returns the next. */
static struct rs_message *take_tasks(struct rs_worker_pool *pool, struct rs_message *message)
{
	RS_AUTO_BUFFER struct rs_buffer joined = { 0 };
	struct rs_message *end = message;

	for (; pool->joins_tasks && end && end->kind == RS_MESSAGE_TASKS &&
	       joined.size + end->size <= JOINED_MOST;
	     end = end->next)
		rs_buffer_put(&joined, end->records, end->size);
	if (end == message || joined.failed) {
		pool->on_tasks(pool->context, message->records, message->size);
		return free_message(pool, message);
	}
	pool->on_tasks(pool->context, joined.data, joined.size);
	while (message != end)
		message = free_message(pool, message);
	return end;
}

void rs_worker_pool_read_queue(struct rs_worker_pool *pool)
{
	for (struct rs_message *message = rs_queue_collect(&pool->queue); message;) {
		if (message->kind == RS_MESSAGE_TASKS) {
			message = take_tasks(pool, message);
		} else {
			pool->reports[message->worker] = message->report;
			message = free_message(pool, message);
		}
	}
	const unsigned int flags = atomic_exchange(&pool->queue.flags, 0);

	if (flags)
		pool->on_flags(pool->context, flags);
}

static void answer_door(void *context)
{
	struct rs_worker_pool *pool = context;
	eventfd_t rings;

	eventfd_read(pool->queue.doorbell, &rings);
	rs_worker_pool_read_queue(pool);
}

bool rs_worker_pool_busy(const struct rs_worker_pool *pool)
{
	return pool->queue.awaited != 0;
}

static void await(struct rs_worker_pool *pool)
{
	while (rs_worker_pool_busy(pool))
		rs_loop_turn(pool->loop);
	rs_worker_pool_read_queue(pool);
}

/* Each thread acknowledges its start-up. */
static int start_thread(struct rs_worker_pool *pool, pthread_t *thread, const char *name,
			void *(*run)(void *), void *argument)
{
	pool->queue.awaited++;
	const int result = rs_thread_start(thread, name, run, argument);

	if (result)
		pool->queue.awaited--;
	return result;
}

static int start_worker(struct rs_worker_pool *pool, const struct rs_worker_plan *plan)
{
	struct rs_worker *worker = &pool->workers[pool->count];
	char name[32];

	*worker = (struct rs_worker){ .setup = &pool->setup,
				      .plan = plan,
				      .index = pool->count,
				      .doorbell = eventfd(0, EFD_CLOEXEC) };
	snprintf(name, sizeof(name), "rs-worker-%zu", worker->index);
	const int result = worker->doorbell < 0 ? -errno
						: start_thread(pool, &worker->thread, name,
							       rs_worker_run, worker);

	if (result)
		rs_close(&worker->doorbell);
	else
		pool->count++;
	return result;
}

static int start_all(struct rs_worker_pool *pool, const struct rs_plan *plan)
{
	pool->setup.queue = &pool->queue;
	pool->queue.doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (pool->queue.doorbell < 0)
		return -errno;
	pool->workers = calloc(plan->worker_count, sizeof(*pool->workers));
	pool->reports = calloc(plan->worker_count, sizeof(*pool->reports));
	if (!pool->workers || !pool->reports)
		return -ENOMEM;
	int result = rs_loop_watch(pool->loop, pool->queue.doorbell, answer_door, pool);

	for (size_t i = 0; !result && i < plan->worker_count; i++)
		result = start_worker(pool, &plan->workers[i]);
	await(pool);
	return result ? result : rs_worker_pool_error(pool);
}

int rs_worker_pool_init(struct rs_worker_pool *pool, const struct rs_plan *plan,
			struct ringspool_error *error)
{
	const int result = start_all(pool, plan);

	if (result)
		return rs_fail(error, result,
			       "cannot start %zu workers: %m. Each needs a thread and 4 fds: raise "
			       "ulimit %s, or use fewer with --threads=package.",
			       plan->worker_count, result == -EMFILE ? "-n" : "-u");
	for (size_t i = 0; i < pool->count; i++)
		if (pool->workers[i].realtime_error)
			return rs_fail(
				error, pool->workers[i].realtime_error,
				"cannot run at real-time priority %d: %m. Run as root, raise "
				"the limit with ulimit -r %d, or leave out -r.",
				pool->setup.realtime_priority, pool->setup.realtime_priority);
	return 0;
}

void rs_worker_pool_command(struct rs_worker_pool *pool, enum rs_command command)
{
	for (size_t i = 0; i < pool->count; i++) {
		if (pool->workers[i].start_failed)
			continue;
		pool->queue.awaited++;
		pool->workers[i].command = command;
		rs_worker_signal(&pool->workers[i], RS_SIGNAL_COMMAND);
	}
	await(pool);
	pool->stopped = command == RS_COMMAND_STOP;
	for (size_t i = 0; pool->stopped && i < pool->count; i++)
		pthread_join(pool->workers[i].thread, NULL);
}

bool rs_worker_pool_waits_for_quota(const struct rs_worker_pool *pool)
{
	for (size_t i = 0; !pool->stopped && i < pool->count; i++)
		if (pool->workers[i].waits_for_quota)
			return true;
	return false;
}

void rs_worker_pool_signal(struct rs_worker_pool *pool, enum rs_signal signal)
{
	for (size_t i = 0; i < pool->count; i++)
		if (pool->workers[i].waits_for_quota)
			rs_worker_signal(&pool->workers[i], signal);
}

bool rs_worker_pool_left_over(const struct rs_worker_pool *pool)
{
	for (size_t i = 0; i < pool->count; i++)
		if (pool->workers[i].left_over)
			return true;
	return false;
}

bool rs_worker_pool_targets_exited(const struct rs_worker_pool *pool)
{
	for (size_t i = 0; i < pool->count; i++)
		if (!pool->workers[i].targets_exited)
			return false;
	return true;
}

int rs_worker_pool_error(const struct rs_worker_pool *pool)
{
	int error = 0;
	for (size_t i = 0; !error && i < pool->count; i++)
		error = pool->workers[i].error;
	return error;
}

int rs_worker_pool_uring_error(const struct rs_worker_pool *pool)
{
	int error = 0;

	for (size_t i = 0; !error && i < pool->count; i++)
		error = pool->workers[i].uring_error;
	return error;
}

void rs_worker_pool_deinit(struct rs_worker_pool *pool)
{
	if (!pool->setup.queue)
		return;
	if (!pool->stopped && pool->count)
		rs_worker_pool_command(pool, RS_COMMAND_STOP);
	rs_loop_forget(pool->loop, pool->queue.doorbell);
	for (size_t i = 0; i < pool->count; i++) {
		close(pool->workers[i].doorbell);
		rs_map_deinit(&pool->workers[i].pids);
	}
	rs_close(&pool->queue.doorbell);
	free(pool->workers);
	free(pool->reports);
}
