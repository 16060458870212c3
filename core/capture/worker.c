#include "core/capture/worker.h"

#include "core/capture/pipeline.h"
#include "core/capture/priority.h"
#include "core/capture/ring_set.h"
#include "core/capture/step_up.h"
#include "core/events/clock.h"

#define UNWINDER_RETRY RS_MILLISECOND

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
	struct rs_sink *staged_sink; /* that it may step up to, or NULL */
	struct rs_writer writer;
	struct rs_data_file files[2]; /* at a switch, both have writes in flight */

	struct rs_chunk_pool chunks;
	enum rs_pass_state pass;

	enum rs_caching caching;
	struct rs_backlog_trend trend;
	bool wants_staged, compressing, has_compressed, file_compressed;

	enum rs_command command;
	enum step step;
	struct rs_data_file *closing;
	uint64_t awaited_passes, awaited_batches;
	bool give_up, flush_due, ended;
	uint64_t next_tick, last_pass, wakeups;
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
		.staged = !self->pipeline.sink->borrows,
		.compressed = self->has_compressed,
		.low_watermark = self->pipeline.low_watermark,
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
	if (self->shared->setup->staging.unwinder)
		rs_live_unwinder_advance(self->shared->setup->staging.unwinder, self->shared->index,
					 message->report.low_watermark);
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
	fail(self, rs_spool_file_init(&file->spool, self->shared->next_fd, self->caching));
}

static struct rs_sink *create_sink(struct state *self)
{
	switch (self->shared->sink_kind) {
	case RS_SINK_DIRECT:
		return rs_direct_sink_create(&self->writer);
	case RS_SINK_STAGED:
		self->writer.depth = RS_STAGED_BUFFERS;
		return rs_staged_sink_create(&self->writer, &self->shared->setup->staging);
	default:
		return rs_zero_copy_sink_create(&self->writer);
	}
}

static void start(struct state *self)
{
	rs_writer_init(&self->writer, self->engine, self->shared->setup->quota);
	self->caching = self->shared->caching;
	self->chunks.backlog = self->shared->setup->backlog;
	self->last_pass = rs_now(CLOCK_MONOTONIC);
	open_file(self, &self->files[0]);
	int result = rs_ring_set_init(&self->ring_set, self->shared, self->engine);

	self->pipeline = (struct rs_pipeline){ .rings = self->ring_set.written,
					       .ring_count = self->ring_set.written_count,
					       .chunks = &self->chunks };
	if (!result && !(self->pipeline.sink = create_sink(self)))
		result = -ENOMEM;
	/* To map its buffers later would hold up the page faults of all other workers. */
	if (!result && self->shared->may_stage && self->pipeline.sink->borrows)
		self->staged_sink =
			rs_staged_sink_create(&self->writer, &self->shared->setup->staging);
	fail(self, result);
}

/* Takes several calls, since the old sink's writes have to retire first. Returns true when done. */
static bool step_up_to_staged(struct state *self)
{
	struct rs_sink *old = self->pipeline.sink;
	struct rs_spool_file *file = &self->writer.file->spool;

	if (rs_writer_idle(&self->writer) && !self->writer.spool.error &&
	    self->shared->staged_caching == RS_CACHING_DIRECT)
		old->ops->align(old);
	if (!rs_writer_idle(&self->writer))
		return false;
	self->wants_staged = false;
	old->ops->destroy(old);
	self->pipeline.sink = self->staged_sink;
	self->staged_sink = NULL;
	self->writer.depth = RS_STAGED_BUFFERS;
	self->caching = self->shared->staged_caching;
	fail(self, rs_spool_file_set_caching(file, self->caching));
	return true;
}

static void step_up_to_compression(struct state *self)
{
	if (!self->shared->setup->may_compress || self->pipeline.sink->borrows)
		return;
	const bool wanted = rs_step_up_to_compression(&self->trend, &self->chunks);

	if (wanted != self->compressing && rs_staged_sink_compress(self->pipeline.sink, wanted))
		self->compressing = wanted;
	self->has_compressed |= self->compressing;
	self->file_compressed |= self->compressing;
}

static void begin_pass(struct state *self, bool urgent)
{
	const struct rs_worker_setup *setup = self->shared->setup;
	const uint64_t now = rs_now(CLOCK_MONOTONIC);
	const uint64_t gained = rs_ring_set_measure(&self->ring_set);

	/* A command's pass may follow another at once, which says nothing about the rate. */
	if (!urgent && self->staged_sink)
		self->wants_staged |=
			rs_step_up_to_staged(gained, now - self->last_pass, setup->ring_size) ||
			rs_ring_set_lags(&self->ring_set);
	self->last_pass = now;
	self->ring_set.due = false;
	/* The heads are read first, so that the task records that name the samples are posted. */
	rs_pipeline_begin(&self->pipeline, rs_clock_passed(setup->clock));
	rs_ring_set_post_tasks(&self->ring_set, urgent);
	rs_queue_wake_for_tasks(setup->queue);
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
		self->awaited_passes = self->pipeline.begun;
		self->step = STEP_DRAINING;
		/* If the command has to wait for quota, that is reported again. */
		self->shared->waits_for_quota = false;
	}
}

static void end_draining(struct state *self)
{
	struct rs_sink *sink = self->pipeline.sink;
	const bool switches = self->command == RS_COMMAND_SWITCH || self->command == RS_COMMAND_CUT;
	const bool closes = switches || self->command == RS_COMMAND_STOP;

	self->shared->left_over = self->pipeline.finished < self->awaited_passes;
	if (closes) {
		self->shared->closed.times = rs_ring_set_take_times(&self->ring_set);
		self->shared->closed.compressed = self->file_compressed;
		self->file_compressed = self->compressing;
	}
	if (self->command == RS_COMMAND_STOP)
		rs_pipeline_discard(&self->pipeline);
	sink->ops->flush(sink, closes);
	self->awaited_batches = self->writer.pushed;
	self->closing = closes ? self->writer.file : NULL;
	self->step = STEP_WRITING;
	if (switches)
		open_file(self, &self->files[self->closing == &self->files[0]]);
}

static void end_writing(struct state *self)
{
	if (self->writer.retired < self->awaited_batches ||
	    (self->closing && self->closing->spool.busy))
		return;
	if (self->closing) {
		self->shared->closed.size = self->closing->committed;
		self->shared->closed.writeback_error = self->closing->spool.writeback_error;
	}
	fail(self, self->writer.spool.error);
	if (self->command == RS_COMMAND_STOP) {
		self->shared->latency = self->writer.latency;
		self->ended = true;
	}
	acknowledge(self);
}

static bool has_drained(const struct state *self)
{
	return self->pipeline.finished >= self->awaited_passes ||
	       (self->pass == RS_PASS_NO_QUOTA && self->give_up) ||
	       (self->command == RS_COMMAND_CUT && self->chunks.used_count);
}

/* Keeps the rings clear while the sink is behind. */
static void spill(struct state *self)
{
	if (self->pass == RS_PASS_NO_QUOTA && self->staged_sink)
		self->wants_staged = true;
	if (self->pipeline.sink->borrows)
		return;
	if (self->ring_set.due || rs_pipeline_filling(&self->pipeline))
		begin_pass(self, false);
	/* The unwinder is usually ready within a moment, which the ring can bridge. */
	if (self->pass != RS_PASS_WAITING || rs_pipeline_crowded(&self->pipeline))
		rs_pipeline_spill(&self->pipeline);
}

static void drain(struct state *self)
{
	struct rs_queue *queue = self->shared->setup->queue;

	if (!rs_pipeline_in_pass(&self->pipeline) && (self->ring_set.due || self->flush_due))
		begin_pass(self, false);
	step_up_to_compression(self);
	self->pass = self->wants_staged && !step_up_to_staged(self)
			     ? RS_PASS_BUSY
			     : rs_pipeline_pump(&self->pipeline);
	if (self->pass != RS_PASS_DONE || rs_pipeline_filling(&self->pipeline))
		spill(self);
	const bool waits_for_quota = self->pass == RS_PASS_NO_QUOTA;

	if (self->step == STEP_DRAINING && has_drained(self)) {
		end_draining(self);
	} else if (self->flush_due && self->pass != RS_PASS_WAITING) {
		/* While all buffers are in flight, nothing waits in one. */
		self->pipeline.sink->ops->flush(self->pipeline.sink, false);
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

/* How long the pipeline can do without another turn, unless a write or a ring wakes the worker. */
static uint64_t idle_time(const struct state *self)
{
	if (self->pass == RS_PASS_WAITING)
		return UNWINDER_RETRY;
	if (self->pass == RS_PASS_BUSY || self->pass == RS_PASS_NO_QUOTA)
		return self->wants_staged && rs_writer_idle(&self->writer) ? 0 : UINT64_MAX;
	return rs_pipeline_in_pass(&self->pipeline) || self->ring_set.due ? 0 : UINT64_MAX;
}

/* Does all that can be done now, and returns how long to wait for more. */
static uint64_t work(struct state *self)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (now >= self->next_tick) {
		self->next_tick += ((now - self->next_tick) / RS_SECOND + 1) * RS_SECOND;
		self->flush_due = true;
		rs_backlog_trend_update(&self->trend, &self->chunks, self->writer.retired);
		rs_chunk_pool_shrink(&self->chunks);
		if (self->writer.totals.bytes >= RS_SMALL_RECORDING &&
		    self->shared->setup->notes.kernel_addresses)
			self->shared->setup->notes.kernel_addresses->incomplete = true;
	}
	const bool stopping = self->step == STEP_WRITING && self->command == RS_COMMAND_STOP;
	const bool drains = self->pipeline.sink && !stopping;
	uint64_t patience = self->next_tick - now;

	if (self->pipeline.sink)
		patience = rs_min(patience, rs_ring_set_tend_tasks(&self->ring_set, now, stopping));
	if (drains)
		drain(self);
	if (self->step == STEP_WRITING)
		end_writing(self);
	return drains ? rs_min(patience, idle_time(self)) : patience;
}

static int set_up(struct state *self)
{
	struct rs_worker *worker = self->shared;
	const struct rs_worker_setup *setup = worker->setup;
	int result = 0;

	worker->tid = gettid();
	/* This fails only if the CPUs have just gone offline, and then any other will do. */
	rs_affinity_set(&worker->plan->affinity);
	worker->realtime_error = rs_raise_priority(setup->realtime_priority);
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

		const int broken = self.ended ? 0 : self.engine->ops->wait(self.engine, patience);

		/* A broken engine reports no fd, and the worker must still obey STOP. */
		if (broken)
			take_signals(&self.doorbell, false);
		fail(&self, broken);
		self.wakeups++;
	}
	if (self.pipeline.sink)
		self.pipeline.sink->ops->destroy(self.pipeline.sink);
	if (self.staged_sink)
		self.staged_sink->ops->destroy(self.staged_sink);
	if (self.engine)
		self.engine->ops->destroy(self.engine);
	rs_ring_set_deinit(&self.ring_set);
	rs_chunk_pool_deinit(&self.chunks);
	return NULL;
}
