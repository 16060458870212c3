#include "core/session/io_thread.h"

#include "core/base/thread.h"
#include "core/session/rotation.h"

/* The workers report at whole seconds. */
#define TICK_DELAY (30 * RS_MILLISECOND)
/* A stream's reader holds two rounds in memory, so a round ends after this much, or a second. */
#define ROUND_BYTES (4 * RS_MIB)
#define ROUND_CHECK (100 * RS_MILLISECOND)

static void end(struct rs_io_thread *io, enum rs_end_reason reason)
{
	if (io->end != RS_END_NOT_YET && reason != RS_END_FAILURE)
		return;
	io->end = reason;
	eventfd_write(io->main_doorbell, 1);
}

void rs_io_thread_check(struct rs_io_thread *io, int code)
{
	const bool capped = code == RS_NO_ROOM && io->output->budget.cap_reached;

	if (code && !capped && !io->failure.code)
		rs_output_explain(io->output, code, !io->started, &io->failure);
	if (code)
		end(io, capped ? RS_END_MAX_SIZE : RS_END_FAILURE);
}

/* Looks at the budget, and answers the workers that wait for quota. */
static void review_budget(struct rs_io_thread *io)
{
	struct rs_budget *budget = &io->output->budget;
	struct rs_worker_pool *pool = &io->capture->pool;

	if (pool->stopped)
		return;
	const enum rs_shortage shortage = rs_budget_review(budget);

	if (rs_budget_segment_full(budget))
		io->own_jobs |= RS_JOB_MAKE_ROOM;
	if (!rs_worker_pool_waits_for_quota(pool))
		return;
	if (shortage == RS_SHORTAGE_NONE) {
		rs_worker_pool_signal(pool, RS_SIGNAL_ROOM);
		return;
	}
	if (shortage == RS_SHORTAGE_CAP && budget->for_symbols)
		io->own_jobs |= RS_JOB_END_SYMBOLS_RESERVE;
	else if (shortage == RS_SHORTAGE_CAP)
		end(io, RS_END_MAX_SIZE);
	else
		io->own_jobs |= RS_JOB_MAKE_ROOM;
	/* Each of those has to wait for the command that is outstanding. */
	if (rs_worker_pool_busy(pool))
		rs_worker_pool_signal(pool, RS_SIGNAL_NO_ROOM);
}

static void on_tasks(void *context, const void *records, size_t size)
{
	struct rs_io_thread *io = context;

	rs_io_thread_check(io, rs_sideband_add(&io->sideband, records, size));
	review_budget(io);
}

static void on_flags(void *context, unsigned int flags)
{
	struct rs_io_thread *io = context;
	const struct rs_worker_pool *pool = &io->capture->pool;

	if (flags & RS_FLAG_FAILED)
		rs_io_thread_check(io, rs_worker_pool_error(pool));
	if (flags & (RS_FLAG_WAITS_FOR_QUOTA | RS_FLAG_ALARM))
		review_budget(io);
	if (flags & RS_FLAG_TRIGGER)
		io->own_jobs |= RS_JOB_SNAPSHOT | RS_JOB_SWITCH;
	if (flags & RS_FLAG_TARGETS_EXITED && io->capture->scope.attached &&
	    rs_worker_pool_targets_exited(pool))
		end(io, RS_END_TARGETS);
}

static void tick(void *context)
{
	struct rs_io_thread *io = context;
	struct rs_worker_pool *pool = &io->capture->pool;

	if (!pool->stopped) {
		rs_worker_pool_read_queue(pool);
		rs_io_thread_check(io, rs_worker_pool_error(pool));
		rs_io_thread_check(io, rs_sideband_advance(&io->sideband));
		if (io->output->ops->tend)
			rs_io_thread_check(io, io->output->ops->tend(io->output));
		review_budget(io);
	}
	rs_io_thread_publish(io);
}

static void check_round(void *context)
{
	struct rs_io_thread *io = context;

	if (rs_pipe_writer_written(io->output->pipe_writer) - io->round_bytes >= ROUND_BYTES ||
	    rs_now(CLOCK_MONOTONIC) - io->round_time >= RS_SECOND)
		io->own_jobs |= RS_JOB_ROUND;
}

/* Every worker has written what its rings held after the last round was sent. */
static void send_round(struct rs_io_thread *io)
{
	const struct perf_event_header round = { .type = RS_RECORD_FINISHED_ROUND,
						 .size = sizeof(round) };
	struct rs_output *output = io->output;

	if (!output->needs_rounds || rs_worker_pool_left_over(&io->capture->pool))
		return;
	rs_io_thread_check(io,
			   output->ops->append(output, RS_RECORDS_ROUND, &round, sizeof(round)));
	io->round_time = rs_now(CLOCK_MONOTONIC);
	io->round_bytes = rs_pipe_writer_written(output->pipe_writer);
}

static int wait_for_store(void *store)
{
	rs_symbol_store_wait(store);
	return 0;
}

/* Gives the workers the part of the cap that was held back for symbols, once those are kept. */
static void end_symbols_reserve(struct rs_io_thread *io)
{
	if (!io->output->budget.for_symbols)
		return;
	rs_worker_pool_command(&io->capture->pool, RS_COMMAND_SEND_TASKS);
	rs_loop_run_on_thread(&io->loop, wait_for_store, io->output->store);
	io->output->budget.for_symbols = 0;
	review_budget(io);
}

/* Under a budget, what is in memory may fill several segments. The last of them stays open. */
static void drain_into_budget(struct rs_io_thread *io)
{
	struct rs_budget *budget = &io->output->budget;
	struct rs_worker_pool *pool = &io->capture->pool;
	uint64_t read_before = UINT64_MAX;

	while (budget->keep && !io->failure.code && !budget->cap_reached) {
		rs_worker_pool_command(pool, RS_COMMAND_FLUSH);
		rs_io_thread_publish(io);
		const uint64_t read = io->status.counts.bytes_read;

		if (!rs_worker_pool_left_over(pool) || read == read_before ||
		    rs_budget_review(budget) == RS_SHORTAGE_CAP)
			return;
		read_before = read;
		rs_switch_segment(io, RS_COMMAND_SWITCH);
	}
}

static void set_aside(struct rs_io_thread *io, bool on)
{
	if (io->output->ops->set_aside)
		io->output->ops->set_aside(io->output, on);
}

static void do_jobs(struct rs_io_thread *io, unsigned int jobs)
{
	const struct rs_capture *capture = io->capture;
	const bool saves = jobs & (RS_JOB_SNAPSHOT | RS_JOB_STOP) && capture->has_overwrite;

	if (jobs & (RS_JOB_END_SYMBOLS_RESERVE | RS_JOB_SNAPSHOT | RS_JOB_STOP))
		end_symbols_reserve(io);
	/* The finished segments go first, so that saving the rest cannot push them out. */
	if (jobs & RS_JOB_SET_ASIDE)
		set_aside(io, true);
	if (saves)
		rs_io_thread_check(io, rs_sideband_snapshot(&io->sideband));
	pthread_mutex_lock(&io->lock);
	io->status.snapshots += saves || (jobs & RS_JOB_SET_ASIDE && io->output->rotates);
	pthread_mutex_unlock(&io->lock);
	/* With no forward ring, nothing refills the rings meanwhile. */
	if (jobs & RS_JOB_STOP || (saves && capture->only_overwrite))
		drain_into_budget(io);
	if (jobs & RS_JOB_STOP) {
		rs_worker_pool_command(&io->capture->pool, RS_COMMAND_STOP);
		return;
	}
	if (saves)
		send_round(io);
	if (jobs & (RS_JOB_SWITCH | RS_JOB_MAKE_ROOM) && io->output->rotates && !io->failure.code)
		rs_switch_segment(io, jobs & RS_JOB_SWITCH ? RS_COMMAND_SWITCH : RS_COMMAND_CUT);
	set_aside(io, false);
	if (jobs & RS_JOB_ROUND) {
		rs_worker_pool_command(&io->capture->pool, RS_COMMAND_FLUSH);
		send_round(io);
	}
	review_budget(io);
}

static void *run(void *argument)
{
	struct rs_io_thread *io = argument;

	TEMP_FAILURE_RETRY(sem_wait(&io->go));
	if (io->started && io->output->ops->commit)
		io->output->ops->commit(io->output);
	while (io->started && !io->capture->pool.stopped) {
		const unsigned int given = atomic_exchange(&io->jobs, 0);
		const unsigned int own = io->end == RS_END_NOT_YET ? io->own_jobs : 0;

		io->own_jobs = 0;
		if (given || own) {
			do_jobs(io, given | own);
			rs_io_thread_publish(io);
		} else {
			rs_loop_turn(&io->loop);
		}
		if (given) {
			io->jobs_done = true;
			eventfd_write(io->main_doorbell, 1);
		}
	}
	return NULL;
}

static void answer_door(void *context)
{
	eventfd_t rings;

	eventfd_read(((struct rs_io_thread *)context)->doorbell, &rings);
}

int rs_io_thread_init(struct rs_io_thread *io)
{
	struct rs_worker_pool *pool = &io->capture->pool;

	pthread_mutex_init(&io->lock, NULL);
	sem_init(&io->go, 0, 0);
	*pool = (struct rs_worker_pool){
		.loop = &io->loop, .on_tasks = on_tasks, .on_flags = on_flags, .context = io
	};
	io->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	const int made = io->doorbell < 0 ? -errno : 0, looped = rs_loop_init(&io->loop);
	const int result = made ?: looped ?: rs_loop_watch(&io->loop, io->doorbell, answer_door, io)
				   ?: rs_thread_start(&io->thread, "rs-io", run, io);

	io->has_thread = !result;
	return result;
}

static int set_timers(struct rs_io_thread *io)
{
	const uint64_t epoch = io->capture->pool.setup.epoch;
	int timer =
		rs_loop_add_timer(&io->loop, epoch + RS_SECOND + TICK_DELAY, RS_SECOND, tick, io);

	/* A snapshot's samples are older than what went before, so no round may come between. */
	if (timer >= 0 && io->output->needs_rounds && !io->capture->has_overwrite)
		timer = rs_loop_add_timer(&io->loop, epoch + ROUND_CHECK, ROUND_CHECK, check_round,
					  io);
	return timer < 0 ? timer : 0;
}

static int open_first_segment(struct rs_io_thread *io)
{
	struct rs_capture *capture = io->capture;
	const size_t workers = capture->pool.count;

	io->run = io->segment_start = rs_now(CLOCK_REALTIME);
	io->round_time = rs_now(CLOCK_MONOTONIC);
	io->sideband = (struct rs_sideband){ .capture = capture, .output = io->output };
	io->accounting = (struct rs_loss_accounting){ .source = capture->source,
						      .header = &capture->header,
						      .pool = &capture->pool };
	io->worker_status = calloc(workers, sizeof(*io->worker_status));
	io->closed_files = calloc(workers, sizeof(*io->closed_files));
	if (!io->worker_status || !io->closed_files || rs_loss_accounting_init(&io->accounting))
		return -ENOMEM;
	if (!rs_budget_charge(&io->output->budget, workers * RS_WRITER_SLACK))
		return RS_NO_ROOM;
	return rs_open_segment(io, io->run);
}

int rs_io_thread_open(struct rs_io_thread *io, struct ringspool_error *error)
{
	struct rs_output *output = io->output;
	struct rs_worker_pool *pool = &io->capture->pool;
	int result = open_first_segment(io);

	if (!result && (result = rs_capture_choose_paths(io->capture, output, error)))
		return result;
	if (!result) {
		rs_worker_pool_command(pool, RS_COMMAND_START);
		result = rs_worker_pool_error(pool);
	}
	if (!result && (result = rs_sideband_start(&io->sideband, error)))
		return result;
	if (result || (result = set_timers(io)) ||
	    (output->ops->publish && (result = output->ops->publish(output))))
		rs_output_explain(output, result, true, error);
	else
		rs_io_thread_publish(io);
	return result;
}

void rs_io_thread_run(struct rs_io_thread *io)
{
	if (io->output->store)
		rs_symbol_store_recording_began(io->output->store);
	io->started = true;
	sem_post(&io->go);
}

void rs_io_thread_submit(struct rs_io_thread *io, unsigned int jobs)
{
	io->jobs = jobs;
	eventfd_write(io->doorbell, 1);
}

void rs_io_thread_join(struct rs_io_thread *io)
{
	if (io->has_thread)
		pthread_join(io->thread, NULL);
	io->has_thread = false;
}

void rs_io_thread_close(struct rs_io_thread *io)
{
	rs_close_segment(io, true, rs_now(CLOCK_REALTIME));
	set_aside(io, false);
	rs_io_thread_publish(io);
}

static void ignore_tasks(void *context, const void *records, size_t size)
{
	(void)context;
	(void)records;
	(void)size;
}

void rs_io_thread_deinit(struct rs_io_thread *io)
{
	struct rs_worker_pool *pool = &io->capture->pool;

	if (!pool->loop)
		return;
	if (io->started && io->has_thread)
		rs_io_thread_submit(io, RS_JOB_STOP);
	sem_post(&io->go);
	rs_io_thread_join(io);
	pool->on_tasks = ignore_tasks;
	rs_worker_pool_deinit(pool);
	rs_sideband_deinit(&io->sideband);
	if (io->output)
		io->output->ops->destroy(io->output);
	rs_loss_accounting_deinit(&io->accounting);
	rs_loop_deinit(&io->loop);
	rs_close(&io->doorbell);
	sem_destroy(&io->go);
	free(io->closed_files);
	free(io->event_status);
	free(io->worker_status);
}
