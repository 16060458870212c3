#include "core/capture/ring_set.h"

#include "core/events/clock.h"

/* This much of a worker's task records may wait even when samples have filled the backlog. */
#define TASK_RESERVE (4 * RS_MIB)
/* The I/O thread is woken for this much of them, even if none is urgent. */
#define TASK_BATCH (64 * RS_KIB)
/*
 * Each task record wakes its worker, since a binary may soon be deleted. But a build starts the
 * same programs over and over, and a wake-up costs more than the record. So after a run of batches
 * with nothing urgent in them, the worker lets records gather for a moment. A pause or a flood ends
 * the run.
 */
#define ROUTINE_BATCHES 64
#define ROUTINE_PAUSE RS_SECOND
#define MOST_GATHERING_MS 2
/* A task that does nothing but map files writes less than half of this in a millisecond. */
#define RING_FOR_A_MS (256 * RS_KIB)

struct rs_ring_reader {
	struct rs_ring_set *ring_set;
	const struct rs_source_ring *source;
	struct rs_ring ring;
	struct rs_overwrite overwrite;
	struct rs_watch watch;
	size_t next_fd;
	bool unwatched; /* a task ring, while its records gather */
};

/* An event whose task has gone reports a hang-up for ever, so another one takes its place. */
static int watch_next(struct rs_ring_reader *reader)
{
	struct rs_ring_set *ring_set = reader->ring_set;

	if (reader->next_fd < reader->source->fd_count) {
		reader->watch.fd = reader->source->fds[reader->next_fd++];
		return ring_set->engine->ops->watch(ring_set->engine, &reader->watch);
	}
	ring_set->watched_count -= !reader->source->outlives_tasks;
	return 0;
}

static void check_targets_exited(struct rs_ring_set *ring_set)
{
	if (ring_set->watched_count)
		return;
	ring_set->worker->targets_exited = true;
	rs_queue_raise(ring_set->worker->setup->queue, RS_FLAG_TARGETS_EXITED);
}

static void skip(struct rs_ring *ring, uint64_t position, uint64_t *samples)
{
	ring->end = position;
	*samples = rs_ring_claim(ring, SIZE_MAX).samples;
	rs_ring_release(ring, ring->claimed);
}

static void note_task_wake(struct rs_ring_reader *reader, bool hung_up)
{
	struct rs_ring_set *ring_set = reader->ring_set;
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (now - ring_set->last_task_wake > ROUTINE_PAUSE)
		ring_set->routine_batches = 0;
	const uint64_t gathering =
		hung_up || ring_set->routine_batches < ROUTINE_BATCHES
			? 0
			: rs_min(reader->ring.size / RING_FOR_A_MS, MOST_GATHERING_MS);

	ring_set->last_task_wake = now;
	ring_set->tasks_due = rs_min(ring_set->tasks_due, now + gathering * RS_MILLISECOND);
	reader->unwatched = gathering != 0;
	if (reader->unwatched)
		ring_set->engine->ops->unwatch(ring_set->engine, &reader->watch);
}

static void reader_ready(struct rs_watch *watch, bool hung_up)
{
	struct rs_ring_reader *reader = RS_CONTAINER(watch, struct rs_ring_reader, watch);
	struct rs_ring_set *ring_set = reader->ring_set;
	struct rs_ring *ring = &reader->ring;
	uint64_t triggers = 0;

	/* Watching comes before reading. Should it fail, the ring is still drained at each tick. */
	if (hung_up)
		watch_next(reader);
	if (ring->kind == RS_RING_TASKS)
		note_task_wake(reader, hung_up);
	else if (ring->kind == RS_RING_TRIGGER)
		skip(ring, rs_ring_head(ring), &triggers);
	else if (rs_ring_head(ring) > ring->seen)
		ring_set->due = true;
	if (triggers)
		rs_queue_raise(ring_set->worker->setup->queue, RS_FLAG_TRIGGER);
	if (hung_up)
		check_targets_exited(ring_set);
}

static int reader_init(struct rs_ring_set *ring_set, const struct rs_source_ring *source)
{
	const struct rs_worker *worker = ring_set->worker;
	struct rs_ring_reader *reader = &ring_set->readers[ring_set->reader_count++];

	*reader = (struct rs_ring_reader){
		.ring_set = ring_set,
		.source = source,
		.ring = { .kind = source->kind,
			  .number = (uint32_t)ring_set->written_count,
			  .page = source->page,
			  .data = source->data,
			  .size = source->size,
			  .time_offset = worker->setup->time_offset,
			  .notes = worker->setup->notes },
		.watch = { .ready = reader_ready },
	};
	if (source->kind == RS_RING_SAMPLES || source->kind == RS_RING_OVERWRITE)
		ring_set->written[ring_set->written_count++] = &reader->ring;
	if (source->kind == RS_RING_OVERWRITE)
		return rs_overwrite_init(&reader->overwrite, &reader->ring, source->fds[0]);
	ring_set->watched_count += !source->outlives_tasks;
	return watch_next(reader);
}

int rs_ring_set_init(struct rs_ring_set *ring_set, struct rs_worker *worker,
		     struct rs_engine *engine)
{
	const struct rs_source *source = worker->setup->source;
	size_t count = 1;
	int result = 0;

	for (size_t i = 0; i < source->ring_count; i++)
		count += source->rings[i].worker == worker->index;
	*ring_set = (struct rs_ring_set){ .worker = worker,
					  .engine = engine,
					  .tasks_due = UINT64_MAX,
					  .readers = calloc(count, sizeof(*ring_set->readers)),
					  .written = calloc(count, sizeof(*ring_set->written)) };
	if (!ring_set->readers || !ring_set->written)
		return -ENOMEM;
	for (size_t i = 0; !result && i < source->ring_count; i++)
		if (source->rings[i].worker == worker->index)
			result = reader_init(ring_set, &source->rings[i]);
	check_targets_exited(ring_set);
	return result;
}

void rs_ring_set_deinit(struct rs_ring_set *ring_set)
{
	for (size_t i = 0; i < ring_set->reader_count; i++)
		rs_overwrite_deinit(&ring_set->readers[i].overwrite);
	free(ring_set->readers);
	free(ring_set->written);
}

/* While another recorder asks for build ids, the kernel flags our mapping records as having one. */
static void clear_build_id_flags(uint8_t *records, size_t size)
{
	for (size_t at = 0; at < size;) {
		struct perf_event_header header = rs_record_header(records + at);

		if (header.type == PERF_RECORD_MMAP2)
			header.misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
		memcpy(records + at, &header, sizeof(header));
		at += header.size;
	}
}

/*
 * To wake the I/O thread for each task record would cost more than all else that it does. Returns
 * whether these were urgent.
 */
static bool post_message(struct rs_worker *worker, struct rs_message *message)
{
	const struct rs_task_observer *observer = worker->setup->task_observer;
	struct rs_queue *queue = worker->setup->queue;
	const bool urgent =
		!observer || observer->observe(observer, message->records, message->size);

	worker->task_backlog += message->size;
	rs_queue_post(queue, message);
	if (urgent || worker->task_backlog >= TASK_BATCH)
		rs_queue_wake(queue);
	else if (!queue->tasks_wait)
		queue->tasks_wait = true;
	return urgent;
}

static bool post_ring(struct rs_ring_set *ring_set, struct rs_ring *ring, uint64_t head,
		      bool urgent)
{
	struct rs_worker *worker = ring_set->worker;
	struct rs_live_unwinder *unwinder = worker->setup->staging.unwinder;
	struct rs_backlog *backlog = worker->setup->backlog;
	const size_t size = head - ring->claimed;
	uint64_t none;

	if (!rs_backlog_charge(backlog, size, urgent || worker->task_backlog < TASK_RESERVE))
		return false;
	struct rs_message *message = malloc(sizeof(*message) + size);

	if (!message) {
		rs_backlog_refund(backlog, size);
		return false;
	}
	*message = (struct rs_message){ .kind = RS_MESSAGE_TASKS,
					.worker = worker->index,
					.size = size };
	rs_ring_copy(ring, ring->claimed, size, message->records);
	if (!worker->setup->build_ids)
		clear_build_id_flags(message->records, size);
	const bool has_new_binary =
		unwinder && rs_live_unwinder_add(unwinder, message->records, size);

	if (post_message(worker, message) || has_new_binary || size > ring->size / 8)
		ring_set->routine_batches = 0;
	else
		ring_set->routine_batches++;
	skip(ring, head, &none);
	return true;
}

void rs_ring_set_post_tasks(struct rs_ring_set *ring_set, bool urgent)
{
	const struct rs_worker_setup *setup = ring_set->worker->setup;
	const uint64_t now = rs_clock_passed(setup->clock);
	bool all = true;

	for (size_t i = 0; i < ring_set->reader_count; i++) {
		struct rs_ring *ring = &ring_set->readers[i].ring;

		if (ring->kind != RS_RING_TASKS)
			continue;
		const uint64_t head = rs_ring_head(ring);

		if (head > ring->claimed)
			all &= post_ring(ring_set, ring, head, urgent);
	}
	if (all)
		ring_set->complete = now;
	ring_set->tasks_left = !all;
}

uint64_t rs_ring_set_tend_tasks(struct rs_ring_set *ring_set, uint64_t now, bool urgent)
{
	const bool due = ring_set->tasks_due <= now;

	/* Watching comes before reading, since a record from before it may go unreported. */
	for (size_t i = 0; due && i < ring_set->reader_count; i++) {
		struct rs_ring_reader *reader = &ring_set->readers[i];

		/* Should watching fail, the ring is still read at each tick. */
		if (reader->unwatched)
			reader->unwatched =
				ring_set->engine->ops->watch(ring_set->engine, &reader->watch);
	}
	if (due || ring_set->tasks_left)
		rs_ring_set_post_tasks(ring_set, urgent);
	if (!due)
		return ring_set->tasks_due - now;
	return ring_set->tasks_due = UINT64_MAX;
}

uint64_t rs_ring_set_measure(struct rs_ring_set *ring_set)
{
	uint64_t most = 0;

	for (size_t i = 0; i < ring_set->written_count; i++) {
		const struct rs_ring *ring = ring_set->written[i];
		const uint64_t head = rs_ring_head(ring);

		most = rs_max(most, head - ring->seen);
		ring_set->ring_filled |=
			ring->kind == RS_RING_SAMPLES &&
			(ring->lost ||
			 head - ring->page->data_tail + RS_RECORD_MAX > ring->size / 2);
	}
	return most;
}

bool rs_ring_set_lags(const struct rs_ring_set *ring_set)
{
	for (size_t i = 0; i < ring_set->written_count; i++) {
		const struct rs_ring *ring = ring_set->written[i];
		const uint64_t tail = ring->page->data_tail;

		if (ring->kind == RS_RING_SAMPLES && ring->seen - tail >= ring->size / 4 &&
		    rs_ring_head(ring) - tail >= ring->size / 2)
			return true;
	}
	return false;
}

struct rs_time_bounds rs_ring_set_take_times(struct rs_ring_set *ring_set)
{
	struct rs_time_bounds times = { 0 };

	for (size_t i = 0; i < ring_set->written_count; i++) {
		rs_time_bounds_join(&times, ring_set->written[i]->times);
		ring_set->written[i]->times = (struct rs_time_bounds){ 0 };
	}
	return times;
}

static bool snapshot_left(const struct rs_ring_set *ring_set)
{
	for (size_t i = 0; i < ring_set->written_count; i++) {
		const struct rs_ring *ring = ring_set->written[i];

		if (ring->kind == RS_RING_OVERWRITE && ring->claimed < rs_ring_head(ring))
			return true;
	}
	return false;
}

void rs_ring_set_snapshot(struct rs_ring_set *ring_set)
{
	struct rs_worker *worker = ring_set->worker;
	/* The kernel is not preempted in mid-record, so it is in none on the CPU that runs us. */
	const bool pinned = rs_cpumask_count(&worker->plan->affinity) == 1;
	bool settled = true;

	for (size_t i = 0; i < ring_set->reader_count; i++) {
		struct rs_ring_reader *reader = &ring_set->readers[i];

		if (reader->ring.kind == RS_RING_OVERWRITE) {
			rs_overwrite_pause(&reader->overwrite, true);
			settled &= pinned && reader->source->cpu == sched_getcpu();
		}
	}
	if (!settled)
		rs_overwrite_settle();
	if (!snapshot_left(ring_set))
		rs_map_deinit(&worker->pids);
	for (size_t i = 0; i < ring_set->reader_count; i++) {
		struct rs_ring_reader *reader = &ring_set->readers[i];

		if (reader->ring.kind == RS_RING_OVERWRITE) {
			rs_overwrite_save(&reader->overwrite, worker->setup->staging.header,
					  rs_clock_now(worker->setup->clock), &worker->pids);
			rs_overwrite_pause(&reader->overwrite, false);
		}
	}
}

void rs_ring_set_report(struct rs_ring_set *ring_set, struct rs_worker_report *report)
{
	const uint64_t now = rs_clock_passed(ring_set->worker->setup->clock);

	report->complete = ring_set->complete;
	report->ring_filled = ring_set->ring_filled;
	for (size_t i = 0; i < ring_set->reader_count; i++) {
		struct rs_ring_reader *reader = &ring_set->readers[i];
		const struct rs_ring *ring = &reader->ring;

		if (ring->kind == RS_RING_TRIGGER)
			continue;
		report->counts.bytes_read += ring->claimed;
		report->counts.dropped_samples += ring->dropped;
		rs_stack_counts_add(&report->counts.stacks, &ring->stacks);
		report->lost_by_hardware += ring->lost_by_hardware;
		report->counts.throttles += ring->throttling.count;
		report->counts.throttled_time += ring->throttling.time;
		if (ring->kind == RS_RING_TASKS)
			report->counts.lost_task_records += ring->lost;
		else
			report->counts.lost_samples += ring->lost;
		report->overwritten_until =
			rs_max(report->overwritten_until, reader->overwrite.overwritten_until);
		if (ring->kind == RS_RING_OVERWRITE)
			report->low_watermark =
				rs_min(report->low_watermark,
				       rs_overwrite_low_watermark(&reader->overwrite, now));
	}
}
