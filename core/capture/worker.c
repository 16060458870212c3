#include "core/capture/worker.h"

#include "core/capture/pipeline.h"
#include "core/capture/ring_set.h"

#include <sys/resource.h>

#define HIGHEST_PRIORITY (-20)

/* How far the current command has come. */
enum step {
	STEP_IDLE,
	STEP_DRAINING, /* its pass is under way */
	STEP_WRITING,  /* what that took is on its way to the file */
};

/* On the worker's own stack, and so on its own node. */
struct state {
	struct rs_worker *shared;
	struct rs_engine *engine;
	struct rs_watch doorbell;
	struct rs_ring_set ring_set;
	struct rs_pipeline pipeline;
	struct rs_writer writer;
	struct rs_data_file files[2]; /* at a switch, both have writes in flight */

	enum rs_command command;
	enum step step;
	struct rs_data_file *closing;
	uint64_t awaited_batches;
	bool give_up, flush_due, ended;
	uint64_t next_tick, pass_time, low_watermark, wakeups;
};

static void fail(struct state *self, int error)
{
	int none = 0;

	if (error && atomic_compare_exchange_strong(&self->shared->error, &none, error))
		rs_queue_raise(self->shared->setup->queue, RS_FLAG_FAILED);
}

static struct rs_worker_report make_report(struct state *self)
{
	const struct rs_writer_totals *totals = &self->writer.totals;
	struct rs_worker_report report = {
		.counts = { .samples = totals->samples,
			    .dropped_samples = totals->dropped,
			    .bytes_written = totals->bytes,
			    .writes = self->writer.retired,
			    .wakeups = self->wakeups },
		.ring_direct_bytes = totals->ring_direct_bytes,
		.low_watermark = self->low_watermark,
	};

	rs_ring_set_report(&self->ring_set, &report);
	return report;
}

static void post_report(struct state *self)
{
	struct rs_message *message = malloc(sizeof(*message));

	if (!message) {
		fail(self, -ENOMEM);
		return;
	}
	*message = (struct rs_message){ .kind = RS_MESSAGE_REPORT,
					.worker = self->shared->index,
					.report = make_report(self) };
	rs_queue_post(self->shared->setup->queue, message);
}

static void acknowledge(struct state *self)
{
	self->step = STEP_IDLE;
	if (self->pipeline.sink)
		post_report(self);
	rs_queue_acknowledge(self->shared->setup->queue);
}

static void open_file(struct state *self, struct rs_data_file *file)
{
	*file = (struct rs_data_file){ 0 };
	self->writer.file = file;
	fail(self, rs_spool_file_init(&file->spool, self->shared->next_fd, self->shared->caching));
}

/* Cuts off the last block's padding, the space allocated ahead, or whatever a failed write left. */
static void close_file(struct state *self, const struct rs_data_file *file)
{
	if (file->spool.caching != RS_CACHING_UNMANAGED &&
	    ftruncate(file->spool.fd, (off_t)file->committed))
		fail(self, -errno);
	self->shared->closed_size = file->committed;
	self->shared->writeback_error = file->spool.writeback_error;
}

static struct rs_sink *create_sink(struct state *self)
{
	switch (self->shared->sink_kind) {
	case RS_SINK_DIRECT:
		return rs_direct_sink_create(&self->writer);
	case RS_SINK_STAGED:
		return rs_staged_sink_create(&self->writer, &self->shared->setup->staging);
	default:
		return rs_zero_copy_sink_create(&self->writer);
	}
}

static void start(struct state *self)
{
	rs_writer_init(&self->writer, self->engine, self->shared->setup->quota);
	open_file(self, &self->files[0]);
	int result = rs_ring_set_init(&self->ring_set, self->shared, self->engine);

	self->pipeline = (struct rs_pipeline){ .rings = self->ring_set.written,
					       .ring_count = self->ring_set.written_count };
	if (!result && !(self->pipeline.sink = create_sink(self)))
		result = -ENOMEM;
	fail(self, result);
}

static void begin_pass(struct state *self, bool urgent)
{
	self->pass_time = rs_now(self->shared->setup->clock);
	rs_pipeline_begin(&self->pipeline, rs_ring_set_sample_heads(&self->ring_set, urgent));
}

static void begin_command(struct state *self)
{
	self->command = self->shared->command;
	self->give_up = false;
	if (self->command == RS_COMMAND_START) {
		start(self);
		acknowledge(self);
	} else if (!self->pipeline.sink) {
		self->ended = self->command == RS_COMMAND_STOP;
		acknowledge(self);
	} else if (self->command == RS_COMMAND_SEND_TASKS) {
		rs_ring_set_post_tasks(&self->ring_set, true);
		acknowledge(self);
	} else {
		if (self->command == RS_COMMAND_SNAPSHOT)
			rs_ring_set_snapshot(&self->ring_set);
		begin_pass(self, true);
		self->step = STEP_DRAINING;
		/* So that starving within the command is reported afresh. */
		self->shared->waits_for_quota = false;
	}
}

static void end_draining(struct state *self)
{
	struct rs_sink *sink = self->pipeline.sink;
	const bool closes = self->command == RS_COMMAND_SWITCH || self->command == RS_COMMAND_STOP;

	self->shared->left_over = self->pipeline.in_pass;
	rs_pipeline_abandon(&self->pipeline, self->command == RS_COMMAND_STOP);
	sink->ops->flush(sink, closes);
	self->awaited_batches = self->writer.pushed;
	self->closing = closes ? self->writer.file : NULL;
	self->step = STEP_WRITING;
	if (self->command == RS_COMMAND_SWITCH) {
		open_file(self, &self->files[self->closing == &self->files[0]]);
		self->ring_set.file_number++;
		/* Whatever an abandoned pass left goes to the new file. */
		self->ring_set.due = true;
	}
}

static void end_writing(struct state *self)
{
	if (self->writer.retired < self->awaited_batches ||
	    (self->closing && self->closing->spool.busy))
		return;
	if (self->closing)
		close_file(self, self->closing);
	fail(self, self->writer.spool.error);
	if (self->command == RS_COMMAND_STOP) {
		self->shared->latency = self->writer.latency;
		self->ended = true;
	}
	acknowledge(self);
}

static void drain(struct state *self)
{
	struct rs_queue *queue = self->shared->setup->queue;
	struct rs_sink *sink = self->pipeline.sink;

	/* Task records past a switch's cut go to the next file, so they wait for its number. */
	if (self->ring_set.tasks_woke &&
	    !(self->step == STEP_DRAINING && self->command == RS_COMMAND_SWITCH))
		rs_ring_set_post_tasks(&self->ring_set, false);
	if (!self->pipeline.in_pass && (self->ring_set.due || self->flush_due))
		begin_pass(self, false);
	const bool in_pass = self->pipeline.in_pass;
	const enum rs_pass_state pass = rs_pipeline_pump(&self->pipeline);
	const bool waits_for_quota = pass == RS_PASS_NO_QUOTA;

	if (in_pass && pass == RS_PASS_DONE)
		self->low_watermark = self->pass_time;
	if (self->step == STEP_DRAINING &&
	    (pass == RS_PASS_DONE || (waits_for_quota && self->give_up))) {
		end_draining(self);
	} else if (self->flush_due && pass != RS_PASS_BUSY) {
		sink->ops->flush(sink, false);
		self->flush_due = false;
		post_report(self);
	}
	if (waits_for_quota != self->shared->waits_for_quota) {
		self->shared->waits_for_quota = waits_for_quota;
		if (waits_for_quota)
			rs_queue_raise(queue, RS_FLAG_WAITS_FOR_QUOTA);
	}
	if (self->writer.alarmed)
		rs_queue_raise(queue, RS_FLAG_ALARM);
	self->writer.alarmed = false;
	fail(self, self->writer.spool.error);
}

static void take_signals(struct rs_watch *watch, bool hung_up)
{
	struct state *self = RS_CONTAINER(watch, struct state, doorbell);
	const unsigned int signals = atomic_exchange(&self->shared->signals, 0);

	(void)hung_up;
	if (signals & RS_SIGNAL_ROOM)
		self->shared->waits_for_quota = false;
	if (signals & RS_SIGNAL_COMMAND)
		begin_command(self);
	if (signals & RS_SIGNAL_NO_ROOM)
		self->give_up = true;
}

/* Does all that can be done now, and returns how long to wait for more. */
static uint64_t work(struct state *self)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (now >= self->next_tick) {
		self->next_tick += ((now - self->next_tick) / RS_SECOND + 1) * RS_SECOND;
		self->flush_due = true;
	}
	const bool stopping = self->step == STEP_WRITING && self->command == RS_COMMAND_STOP;

	if (self->pipeline.sink && !stopping)
		drain(self);
	if (self->step == STEP_WRITING)
		end_writing(self);
	const bool more = self->pipeline.sink && self->ring_set.due && !self->pipeline.in_pass;

	return more && !stopping ? 0 : self->next_tick - now;
}

/* A worker that has to queue behind the workload for its CPU loses samples. */
static void raise_priority(struct rs_worker *worker)
{
	const struct sched_param parameter = { .sched_priority = worker->setup->realtime_priority };
	struct rlimit limit;

	if (parameter.sched_priority)
		worker->realtime_error =
			-pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameter);
	if (setpriority(PRIO_PROCESS, (id_t)worker->tid, HIGHEST_PRIORITY) &&
	    !getrlimit(RLIMIT_NICE, &limit) && limit.rlim_cur > 20 && limit.rlim_cur < 40)
		setpriority(PRIO_PROCESS, (id_t)worker->tid, 20 - (int)limit.rlim_cur);
}

static int set_up(struct state *self)
{
	struct rs_worker *worker = self->shared;
	const struct rs_worker_setup *setup = worker->setup;
	int result = 0;

	worker->tid = gettid();
	/* This fails only if the CPUs have just gone offline, and then any other will do. */
	rs_affinity_set(&worker->plan->affinity);
	raise_priority(worker);
	if (setup->pipe_writer)
		result = rs_pipe_writer_engine_create(setup->pipe_writer, &self->engine);
	else if (setup->sync || (worker->uring_error = rs_uring_engine_create(&self->engine)))
		result = rs_sync_engine_create(&self->engine);
	self->doorbell = (struct rs_watch){ .fd = worker->doorbell, .ready = take_signals };
	return result ? result : self->engine->ops->watch(self->engine, &self->doorbell);
}

void *rs_worker_run(void *worker)
{
	struct state self = { .shared = worker };

	self.next_tick = self.shared->setup->epoch + RS_SECOND;
	const int result = set_up(&self);

	fail(&self, result);
	self.ended = self.shared->start_failed = result != 0;
	acknowledge(&self);
	while (!self.ended) {
		const uint64_t patience = work(&self);

		if (!self.ended)
			fail(&self, self.engine->ops->wait(self.engine, patience));
		self.wakeups++;
	}
	if (self.pipeline.sink)
		self.pipeline.sink->ops->destroy(self.pipeline.sink);
	if (self.engine)
		self.engine->ops->destroy(self.engine);
	rs_ring_set_deinit(&self.ring_set);
	return NULL;
}
