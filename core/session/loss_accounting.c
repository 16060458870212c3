#include "core/session/loss_accounting.h"

#include "core/events/clock.h"
#include "core/format/task_records.h"

#define LONGEST_LOSS_RECORD 64
#define MOST_ROOM (256 * RS_KIB)

int rs_loss_accounting_init(struct rs_loss_accounting *accounting)
{
	accounting->workers = calloc(accounting->pool->count, sizeof(*accounting->workers));
	return accounting->workers ? 0 : -ENOMEM;
}

void rs_loss_accounting_deinit(struct rs_loss_accounting *accounting)
{
	free(accounting->workers);
	rs_map_deinit(&accounting->reported);
}

uint64_t rs_loss_accounting_room(const struct rs_loss_accounting *accounting)
{
	return rs_min(accounting->source->ring_count * accounting->header->event_count *
			      LONGEST_LOSS_RECORD,
		      MOST_ROOM);
}

struct flush {
	struct rs_loss_accounting *accounting;
	struct rs_buffer *records;
};

static void put_loss(const struct flush *flush, const struct rs_source_ring *ring, uint64_t id,
		     uint64_t lost)
{
	struct rs_loss_accounting *accounting = flush->accounting;
	const struct rs_map_entry *entry = rs_map_find(&accounting->header->event_by_id, id);
	const struct rs_sample_id where = { .time = rs_clock_now(accounting->pool->setup.clock),
					    .id = id,
					    .stream_id = id,
					    .pid = -1,
					    .tid = -1,
					    .cpu = ring->cpu };

	rs_lost_samples_put(flush->records,
			    &accounting->header->events[entry ? entry->number : 0].attr, &where,
			    lost);
}

static void flush_event(void *context, const struct rs_source_loss *loss)
{
	const struct flush *flush = context;
	struct rs_loss_accounting *accounting = flush->accounting;
	const struct rs_source_ring *ring = &accounting->source->rings[loss->ring];
	struct rs_map_entry *reported = rs_map_insert(&accounting->reported, loss->id);

	if (!reported)
		flush->records->failed = true;
	if (!reported || loss->lost <= reported->number || ring->kind == RS_RING_TRIGGER)
		return;
	const uint64_t lost = loss->lost - reported->number;

	reported->number = loss->lost;
	if (ring->kind == RS_RING_TASKS) {
		accounting->workers[ring->worker].lost_task_records += lost;
		return;
	}
	accounting->workers[ring->worker].lost_samples += lost;
	rs_cpumask_add(&accounting->lossy_cpus, ring->cpu);
	put_loss(flush, ring, loss->id, lost);
}

/* A worker does not tell events apart, so its own loss goes under its first ring's event. */
static void flush_worker(const struct flush *flush, const struct rs_source_ring *ring)
{
	struct rs_loss_accounting *accounting = flush->accounting;
	const struct rs_counts *counts = &accounting->pool->reports[ring->worker].counts;
	struct rs_worker_loss *worker_loss = &accounting->workers[ring->worker];
	const uint64_t lost =
		counts->dropped_samples + (accounting->exact ? 0 : counts->lost_samples);

	if (lost <= worker_loss->reported_by_worker)
		return;
	put_loss(flush, ring, ring->id, lost - worker_loss->reported_by_worker);
	worker_loss->reported_by_worker = lost;
	if (!accounting->exact && counts->lost_samples)
		rs_cpumask_or(&accounting->lossy_cpus,
			      &accounting->pool->workers[ring->worker].plan->monitored);
}

void rs_loss_accounting_flush(struct rs_loss_accounting *accounting, struct rs_buffer *records,
			      struct rs_metadata *metadata)
{
	struct rs_source *source = accounting->source;
	struct flush flush = { accounting, records };
	struct rs_stack_counts stacks = { 0 };
	uint64_t dropped = 0, task_records = accounting->unwritten_task_records;

	accounting->exact = !source->ops->read_loss(source, flush_event, &flush);
	for (size_t i = 0; i < source->ring_count; i++)
		if (source->rings[i].kind == RS_RING_SAMPLES ||
		    source->rings[i].kind == RS_RING_OVERWRITE)
			flush_worker(&flush, &source->rings[i]);
	for (size_t i = 0; i < accounting->pool->count; i++) {
		const struct rs_counts counts = rs_loss_accounting_counts(accounting, i);

		dropped += counts.dropped_samples;
		task_records += counts.lost_task_records;
		rs_stack_counts_add(&stacks, &counts.stacks);
	}
	for (size_t end = 0; end < RS_STACK_ENDS; end++)
		metadata->stacks.of[end] = stacks.of[end] - accounting->reported_stacks.of[end];
	accounting->reported_stacks = stacks;
	metadata->dropped_samples = dropped - accounting->reported_dropped;
	metadata->lost_task_records = task_records - accounting->reported_task_records;
	accounting->reported_dropped = dropped;
	accounting->reported_task_records = task_records;
	if (!accounting->exact)
		metadata->flags |= RS_METADATA_LOSS_LOWER_BOUND;
}

struct rs_counts rs_loss_accounting_counts(const struct rs_loss_accounting *accounting,
					   size_t worker)
{
	const struct rs_worker_loss *worker_loss = &accounting->workers[worker];
	struct rs_counts counts = accounting->pool->reports[worker].counts;

	/* The events' totals and the rings' LOST records count the same loss. */
	counts.lost_samples = rs_max(counts.lost_samples, worker_loss->lost_samples) +
			      counts.dropped_samples +
			      accounting->pool->reports[worker].lost_by_hardware;
	counts.lost_task_records = rs_max(counts.lost_task_records, worker_loss->lost_task_records);
	return counts;
}
