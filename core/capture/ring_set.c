#include "core/capture/ring_set.h"

/* Past this, task records wait in their rings, where an overflow is counted. */
#define MOST_TASK_BACKLOG (4 * RS_MIB)

struct rs_ring_reader {
	struct rs_ring_set *ring_set;
	const struct rs_source_ring *source;
	struct rs_ring ring;
	struct rs_overwrite overwrite;
	struct rs_watch watch;
	size_t next_fd;
	uint64_t posted; /* task rings: the main thread has everything before this */
	bool written;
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
	ring->goal = position;
	*samples = rs_ring_claim(ring, SIZE_MAX).samples;
	rs_ring_release(ring, ring->claimed);
}

static void reader_ready(struct rs_watch *watch, bool hung_up)
{
	struct rs_ring_reader *reader = RS_CONTAINER(watch, struct rs_ring_reader, watch);
	struct rs_ring_set *ring_set = reader->ring_set;
	struct rs_ring *ring = &reader->ring;
	uint64_t triggers = 0;

	if (ring->kind == RS_RING_TASKS)
		ring_set->tasks_woke = true;
	else if (ring->kind == RS_RING_TRIGGER)
		skip(ring, rs_ring_head(ring), &triggers);
	else if (rs_ring_head(ring) > ring->goal)
		ring_set->due = true;
	if (triggers)
		rs_queue_raise(ring_set->worker->setup->queue, RS_FLAG_TRIGGER);
	if (hung_up) {
		/* Should watching fail, the ring is still drained at each tick. */
		watch_next(reader);
		check_targets_exited(ring_set);
	}
}

static int reader_init(struct rs_ring_set *ring_set, const struct rs_source_ring *source)
{
	const struct rs_worker *worker = ring_set->worker;
	struct rs_ring_reader *reader = &ring_set->readers[ring_set->reader_count++];
	/* A file that is written straight from one ring has no place for another. */
	const bool withhold = worker->setup->withhold_tasks || worker->sink_kind == RS_SINK_DIRECT;

	*reader = (struct rs_ring_reader){
		.ring_set = ring_set,
		.source = source,
		.ring = { .kind = source->kind,
			  .number = (uint32_t)ring_set->written_count,
			  .page = source->page,
			  .data = source->data,
			  .size = source->size },
		.watch.ready = reader_ready,
		.written =
			source->kind == RS_RING_TASKS ? !withhold : source->kind != RS_RING_TRIGGER,
	};
	if (reader->written)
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
					  .readers = calloc(count, sizeof(*ring_set->readers)),
					  .written = calloc(count, sizeof(*ring_set->written)),
					  .file_number = 1 };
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

static bool post_reader(struct rs_ring_reader *reader, uint64_t head)
{
	struct rs_ring_set *ring_set = reader->ring_set;
	struct rs_worker *worker = ring_set->worker;
	const size_t size = head - reader->posted;
	struct rs_message *message = malloc(sizeof(*message) + size);
	uint64_t none;

	if (!message)
		return false;
	*message = (struct rs_message){ .kind = RS_MESSAGE_TASKS,
					.worker = worker->index,
					.file_number = reader->written ? ring_set->file_number : 0,
					.size = size };
	rs_ring_copy(&reader->ring, reader->posted, size, message->records);
	reader->posted = head;
	worker->task_backlog += size;
	rs_queue_post(worker->setup->queue, message);
	if (!reader->written)
		skip(&reader->ring, head, &none);
	else if (head - reader->ring.goal >= reader->ring.size / 4)
		ring_set->due = true;
	return true;
}

bool rs_ring_set_post_tasks(struct rs_ring_set *ring_set, bool urgent)
{
	const struct rs_worker_setup *setup = ring_set->worker->setup;
	const uint64_t now = rs_now(setup->clock);
	bool posted = false, all = true;

	if (!urgent && ring_set->worker->task_backlog > MOST_TASK_BACKLOG)
		return false;
	for (size_t i = 0; i < ring_set->reader_count; i++) {
		struct rs_ring_reader *reader = &ring_set->readers[i];

		if (reader->ring.kind != RS_RING_TASKS)
			continue;
		const uint64_t head = rs_ring_head(&reader->ring);

		if (head > reader->posted) {
			all &= post_reader(reader, head);
			posted = true;
		}
	}
	if (posted)
		rs_queue_wake(setup->queue);
	if (all)
		ring_set->complete = now;
	ring_set->tasks_woke = !all;
	return all;
}

bool rs_ring_set_sample_heads(struct rs_ring_set *ring_set, bool urgent)
{
	/* Samples are cut first, so that the task records that name them are not cut off. */
	for (size_t i = 0; i < ring_set->written_count; i++) {
		struct rs_ring *ring = ring_set->written[i];

		if (ring->kind == RS_RING_TASKS)
			continue;
		const uint64_t head = rs_ring_head(ring);

		ring_set->ring_filled |=
			ring->kind == RS_RING_SAMPLES &&
			(ring->lost ||
			 head - ring->page->data_tail + RS_RECORD_MAX > ring->size / 2);
		ring->goal = head;
	}
	const bool whole = rs_ring_set_post_tasks(ring_set, urgent);

	for (size_t i = 0; i < ring_set->reader_count; i++)
		if (ring_set->readers[i].ring.kind == RS_RING_TASKS)
			ring_set->readers[i].ring.goal = ring_set->readers[i].posted;
	ring_set->due = false;
	return whole;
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
					  &worker->pids);
			rs_overwrite_pause(&reader->overwrite, false);
		}
	}
}

void rs_ring_set_report(struct rs_ring_set *ring_set, struct rs_worker_report *report)
{
	const uint64_t now = rs_now(ring_set->worker->setup->clock);

	report->complete = ring_set->complete;
	report->ring_filled = ring_set->ring_filled;
	for (size_t i = 0; i < ring_set->reader_count; i++) {
		struct rs_ring_reader *reader = &ring_set->readers[i];
		const struct rs_ring *ring = &reader->ring;

		if (ring->kind == RS_RING_TRIGGER)
			continue;
		report->counts.bytes_read += ring->claimed;
		report->counts.dropped_samples += ring->dropped;
		if (ring->kind == RS_RING_TASKS)
			report->counts.lost_task_records += ring->lost;
		else
			report->counts.lost_samples += ring->lost;
		if (ring->kind == RS_RING_OVERWRITE)
			report->low_watermark =
				rs_min(report->low_watermark,
				       rs_overwrite_low_watermark(&reader->overwrite, now));
	}
}
