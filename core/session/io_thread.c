#include "core/session/io_thread.h"

#include "core/base/thread.h"
#include "core/events/clock.h"
#include "core/format/compress.h"
#include "core/format/features.h"
#include "core/output/shipper.h"
#include "core/session/event_accounting.h"

#include <stdio.h>

/* The workers report at whole seconds. */
#define TICK_DELAY (30 * RS_MILLISECOND)
/* A stream's reader holds two rounds in memory, so a round ends after this much, or a second. */
#define ROUND_BYTES (4 * RS_MIB)
#define ROUND_CHECK (100 * RS_MILLISECOND)

/* These follow on from enum rs_job. */
enum own_job {
	JOB_MAKE_ROOM = RS_JOB_STOP << 1, /* switch, because the segment is full */
	JOB_ROUND = RS_JOB_STOP << 2,     /* tell a stream's reader that it may go on */
	JOB_END_SYMBOLS_RESERVE = RS_JOB_STOP << 3,
};

static void end(struct rs_io_thread *io, enum rs_end_reason reason)
{
	if (io->end != RS_END_NOT_YET && reason != RS_END_FAILURE)
		return;
	io->end = reason;
	eventfd_write(io->main_doorbell, 1);
}

/* Ends the recording unless `code` is 0: at the cap, or as a failure. */
static void check(struct rs_io_thread *io, int code)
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
		io->own_jobs |= JOB_MAKE_ROOM;
	if (!rs_worker_pool_waits_for_quota(pool))
		return;
	if (shortage == RS_SHORTAGE_NONE) {
		rs_worker_pool_signal(pool, RS_SIGNAL_ROOM);
		return;
	}
	if (shortage == RS_SHORTAGE_CAP && budget->for_symbols)
		io->own_jobs |= JOB_END_SYMBOLS_RESERVE;
	else if (shortage == RS_SHORTAGE_CAP)
		end(io, RS_END_MAX_SIZE);
	else
		io->own_jobs |= JOB_MAKE_ROOM;
	/* Each of those has to wait for the command that is outstanding. */
	if (rs_worker_pool_busy(pool))
		rs_worker_pool_signal(pool, RS_SIGNAL_NO_ROOM);
}

static void on_tasks(void *context, const struct rs_message *message)
{
	struct rs_io_thread *io = context;

	check(io, rs_sideband_add(&io->sideband, message->records, message->size));
	review_budget(io);
}

static void on_flags(void *context, unsigned int flags)
{
	struct rs_io_thread *io = context;
	const struct rs_worker_pool *pool = &io->capture->pool;

	if (flags & RS_FLAG_FAILED)
		check(io, rs_worker_pool_error(pool));
	if (flags & (RS_FLAG_WAITS_FOR_QUOTA | RS_FLAG_ALARM))
		review_budget(io);
	if (flags & RS_FLAG_TRIGGER)
		io->own_jobs |= RS_JOB_SNAPSHOT | RS_JOB_SWITCH;
	if (flags & RS_FLAG_TARGETS_EXITED && io->capture->scope.attached &&
	    rs_worker_pool_targets_exited(pool))
		end(io, RS_END_TARGETS);
}

static void publish_worker(struct rs_io_thread *io, size_t index)
{
	const struct rs_worker *worker = &io->capture->pool.workers[index];
	const struct rs_worker_report *report = &io->capture->pool.reports[index];
	struct rs_worker_status *line = &io->worker_status[index];
	struct rs_record_status *status = &io->status;

	*line = io->capture->workers[index];
	line->counts = rs_loss_accounting_counts(&io->accounting, index);
	line->ring_direct_bytes = report->ring_direct_bytes;
	if (report->staged && line->io == RS_IO_ZERO_COPY) {
		line->io = RS_IO_STAGED;
		line->direct = worker->staged_caching == RS_CACHING_DIRECT;
		status->io = status->io == RS_IO_SYNC ? RS_IO_SYNC : RS_IO_STAGED;
	}
	status->stepped_up_to_compression |= report->compressed;
	status->rings_filled |= report->ring_filled;
	rs_counts_add(&status->counts, &line->counts);
	if (io->capture->pool.stopped)
		rs_histogram_merge(&status->write_latency, &worker->latency);
}

void rs_io_thread_publish(struct rs_io_thread *io)
{
	const struct rs_output *output = io->output;
	const struct rs_worker_pool *pool = &io->capture->pool;
	struct rs_record_status *status = &io->status;

	pthread_mutex_lock(&io->lock);
	snprintf(status->output, sizeof(status->output), "%s", output->path);
	status->io = io->capture->io;
	status->ring_size = pool->setup.ring_size;
	status->segments = output->segments;
	status->privileged_execs = io->sideband.privileged_execs;
	if (output->store)
		status->symbols = rs_symbol_store_totals(output->store);
	status->counts = (struct rs_counts){ .lost_task_records = io->sideband.unwritten,
					     .bytes_written = output->bytes_written +
							      status->symbols.bytes };
	memset(&status->write_latency, 0, sizeof(status->write_latency));
	for (size_t i = 0; i < pool->count; i++)
		publish_worker(io, i);
	status->worker_count = pool->count;
	status->loss_is_exact = pool->stopped && io->accounting.exact && !status->writes_lost;
	status->lossy_cpus = io->accounting.lossy_cpus;
	if (output->list) {
		status->retention = rs_segment_list_totals(output->list);
		status->shipping_failures = output->shipper->failures;
	}
	const uint64_t now = rs_now(CLOCK_REALTIME);
	const uint64_t oldest = status->retention.window_start
					?: rs_output_has_window(output->setup.config)
					   ? io->segment_start
					   : io->run;

	status->window = now - rs_min(now, oldest);
	status->bytes_on_disk = rs_budget_on_disk(&output->budget, status->counts.bytes_written);
	io->capture->source->ops->uncovered(io->capture->source, &status->uncovered_cpus);
	pthread_mutex_unlock(&io->lock);
}

static void tick(void *context)
{
	struct rs_io_thread *io = context;
	struct rs_worker_pool *pool = &io->capture->pool;

	if (!pool->stopped) {
		rs_worker_pool_read_queue(pool);
		check(io, rs_worker_pool_error(pool));
		check(io, rs_sideband_advance(&io->sideband));
		if (io->output->ops->tend)
			check(io, io->output->ops->tend(io->output));
		review_budget(io);
	}
	rs_io_thread_publish(io);
}

static void check_round(void *context)
{
	struct rs_io_thread *io = context;

	if (rs_pipe_writer_written(io->output->pipe_writer) - io->round_bytes >= ROUND_BYTES ||
	    rs_now(CLOCK_MONOTONIC) - io->round_time >= RS_SECOND)
		io->own_jobs |= JOB_ROUND;
}

/* Every worker has written what its rings held after the last round was sent. */
static void send_round(struct rs_io_thread *io)
{
	const struct perf_event_header round = { .type = RS_RECORD_FINISHED_ROUND,
						 .size = sizeof(round) };
	struct rs_output *output = io->output;

	if (!output->needs_rounds || rs_worker_pool_left_over(&io->capture->pool))
		return;
	check(io, output->ops->append(output, RS_RECORDS_ROUND, &round, sizeof(round)));
	io->round_time = rs_now(CLOCK_MONOTONIC);
	io->round_bytes = rs_pipe_writer_written(output->pipe_writer);
}

static struct rs_metadata segment_metadata(const struct rs_io_thread *io, uint64_t sequence,
					   uint64_t start_time)
{
	const struct rs_output *output = io->output;

	return (struct rs_metadata){
		.flags = output->rotates ? RS_METADATA_SEGMENT : 0,
		.workers = (uint32_t)io->capture->pool.count,
		.series = rs_output_has_window(output->setup.config)
				  ? rs_segment_list_identity(output->list->output_path)
				  : 0,
		.run = io->run,
		.sequence = sequence,
		.start_time = start_time,
	};
}

/* Nothing keeps perf's clock in step with the wall clock, so each segment ties the two anew. */
static void follow_perf_clock(const struct rs_io_thread *io, struct rs_header *header)
{
	if (io->capture->pool.setup.clock == RS_CLOCK_PERF)
		rs_clock_describe(header, RS_CLOCK_PERF);
}

static int open_segment(struct rs_io_thread *io, uint64_t start_time)
{
	struct rs_output *output = io->output;
	struct rs_worker_pool *pool = &io->capture->pool;
	const struct rs_metadata metadata = segment_metadata(io, output->segments + 1, start_time);
	struct rs_header header = { 0 };
	int result = rs_header_copy(&header, &io->capture->written_header);

	rs_metadata_set(&header, &metadata);
	follow_perf_clock(io, &header);
	if (!result)
		result = output->ops->open(output, &header, pool->count,
					   rs_loss_accounting_room(&io->accounting));
	rs_header_deinit(&header);
	for (size_t i = 0; !result && i < pool->count; i++)
		pool->workers[i].next_fd = output->files ? output->files[i] : output->shared_file;
	return result;
}

static int describe_ending(struct rs_io_thread *io, struct rs_header *header)
{
	const struct rs_worker_pool *pool = &io->capture->pool;
	const struct rs_counts *counts = &io->status.counts;
	const int level = io->capture->config->compression_level;
	const int result = rs_header_copy(header, &io->capture->written_header);
	struct rs_time_bounds times = { 0 };
	bool compressed = level;

	for (size_t i = 0; i < pool->count; i++) {
		io->closed_files[i] = pool->workers[i].closed;
		rs_time_bounds_join(&times, io->closed_files[i].times);
		compressed |= io->closed_files[i].compressed;
	}
	follow_perf_clock(io, header);
	if (times.first)
		rs_feature_set_sample_times(header,
					    &(struct rs_sample_times){ times.first, times.last });
	if (compressed)
		rs_compression_set_feature(
			header, level ?: 1,
			(uint32_t)rs_max(1, counts->bytes_read / (counts->bytes_written + 1)));

	return result;
}

/* Puts the hardware events' times since the last segment into `metadata`. */
static void account_events(struct rs_io_thread *io, bool last, struct rs_metadata *metadata)
{
	const struct rs_counter_times total = rs_hardware_times(io->capture);
	const size_t count = last ? rs_list_event_status(io->capture, &io->event_status) : 0;
	struct rs_counter_times *reported = &io->status.counters;

	pthread_mutex_lock(&io->lock);
	metadata->counters.enabled = total.enabled - rs_min(total.enabled, reported->enabled);
	metadata->counters.running = total.running - rs_min(total.running, reported->running);
	rs_counter_times_add(reported, metadata->counters);
	io->status.events = io->event_status;
	io->status.event_count = count;
	pthread_mutex_unlock(&io->lock);
}

/* A thread that is preempted between two readings finds it too small, so the largest is taken. */
static uint64_t wall_clock_lead(clockid_t clock)
{
	int64_t lead = INT64_MIN;

	for (int i = 0; i < 3; i++) {
		const uint64_t wall = rs_now(CLOCK_REALTIME);
		const int64_t found = (int64_t)(wall - rs_clock_now(clock));

		lead = found > lead ? found : lead;
	}
	return (uint64_t)lead;
}

/* `start` and `end` are a segment's, on the wall clock. */
static struct rs_time_bounds enabled_times(const struct rs_capture *capture, uint64_t start,
					   uint64_t end)
{
	const uint64_t shift = wall_clock_lead(capture->pool.setup.clock);
	const uint64_t first = rs_max(start, (uint64_t)capture->source->enabled_time ?: end);
	const uint64_t last = rs_min(end, (uint64_t)capture->source->disabled_time ?: end);

	return first < last ? (struct rs_time_bounds){ first - shift, last - shift }
			    : (struct rs_time_bounds){ 0 };
}

/* The workers have closed their files in it. Returns whether it is whole and synced. */
static bool close_segment(struct rs_io_thread *io, bool last, uint64_t end_time)
{
	struct rs_output *output = io->output;
	struct rs_header header = { 0 };
	struct rs_ending ending = {
		.header = &header,
		.metadata = segment_metadata(io, output->segments - !last, io->segment_start),
		.files = io->closed_files,
		.last = last,
	};

	io->accounting.unwritten_task_records = io->sideband.unwritten;
	rs_loss_accounting_flush(&io->accounting, &ending.records, &ending.metadata);
	account_events(io, last, &ending.metadata);
	rs_io_thread_publish(io);
	ending.metadata.privileged_execs = io->sideband.privileged_execs - io->reported_execs;
	io->reported_execs = io->sideband.privileged_execs;
	ending.metadata.enabled = enabled_times(io->capture, io->segment_start, end_time);
	ending.metadata.end_time = io->segment_start = end_time;
	ending.metadata.flags |=
		RS_METADATA_FINISHED | (io->failure.code ? RS_METADATA_WRITE_FAILED : 0);
	if (describe_ending(io, &header))
		ending.header = &io->capture->written_header;
	check(io, output->ops->close(output, &ending));
	rs_buffer_deinit(&ending.records);
	rs_header_deinit(&header);
	pthread_mutex_lock(&io->lock);
	io->status.writes_lost |= ending.writes_lost;
	io->status.finished = last && ending.whole;
	pthread_mutex_unlock(&io->lock);
	return ending.whole;
}

/* `command` is RS_COMMAND_SWITCH or RS_COMMAND_CUT. */
static void switch_segment(struct rs_io_thread *io, enum rs_command command)
{
	struct rs_output *output = io->output;
	const uint64_t now = rs_now(CLOCK_REALTIME);
	const int result = open_segment(io, now)
				   ?: rs_sideband_dump_state(&io->sideband) ?: output->ops->publish(output);

	if (result) {
		output->ops->abandon(output);
		check(io, result);
		return;
	}
	rs_sideband_keep_symbols(&io->sideband);
	rs_worker_pool_command(&io->capture->pool, command);
	/* All samples are cut, so these records name every one in the old segment. */
	rs_worker_pool_command(&io->capture->pool, RS_COMMAND_SEND_TASKS);
	output->ops->seal(output);
	io->own_jobs &= ~(unsigned int)JOB_MAKE_ROOM;
	if (close_segment(io, false, now))
		rs_notify(output->setup.notices, RS_NOTICE_DETAIL, "wrote %s.", output->path);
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
		switch_segment(io, RS_COMMAND_SWITCH);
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

	if (jobs & (JOB_END_SYMBOLS_RESERVE | RS_JOB_SNAPSHOT | RS_JOB_STOP))
		end_symbols_reserve(io);
	/* The finished segments go first, so that saving the rest cannot push them out. */
	if (jobs & RS_JOB_SET_ASIDE)
		set_aside(io, true);
	if (saves)
		check(io, rs_sideband_snapshot(&io->sideband));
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
	if (jobs & (RS_JOB_SWITCH | JOB_MAKE_ROOM) && io->output->rotates && !io->failure.code)
		switch_segment(io, jobs & RS_JOB_SWITCH ? RS_COMMAND_SWITCH : RS_COMMAND_CUT);
	set_aside(io, false);
	if (jobs & JOB_ROUND) {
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
	return open_segment(io, io->run);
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
	close_segment(io, true, rs_now(CLOCK_REALTIME));
	set_aside(io, false);
	rs_io_thread_publish(io);
}

static void ignore_tasks(void *context, const struct rs_message *message)
{
	(void)context;
	(void)message;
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
