#include "core/capture/writer.h"

/* A failed write loses at most about this much that reached the file. */
#define CHECKPOINT_EVERY (64 * RS_KIB)

static void retire(struct rs_spool *spool, struct rs_spool_write *write)
{
	struct rs_writer *writer = RS_CONTAINER(spool, struct rs_writer, spool);
	const struct rs_batch *batch = RS_CONTAINER(write, struct rs_batch, write);
	struct rs_data_file *file = batch->file;
	struct rs_checkpoint kept = { .offset = file->committed };

	for (size_t i = 0; write->written && i < batch->checkpoint_count; i++)
		if (batch->checkpoints[i].offset <= batch->start + write->written)
			kept = batch->checkpoints[i];
	writer->totals.bytes += kept.offset - file->committed;
	writer->totals.samples += kept.samples;
	writer->totals.dropped += batch->samples - kept.samples;
	file->committed = kept.offset;
	if (!write->error) {
		writer->totals.ring_direct_bytes += batch->ring_direct_bytes;
		rs_histogram_add(&writer->latency, rs_now(CLOCK_MONOTONIC) - batch->pushed_at);
	}
	for (size_t i = 0; i < batch->release_count; i++)
		rs_ring_release(batch->releases[i].ring, batch->releases[i].position);
	writer->retired++;
}

void rs_writer_init(struct rs_writer *writer, struct rs_engine *engine, struct rs_quota *quota)
{
	memset(writer, 0, sizeof(*writer));
	writer->spool = (struct rs_spool){ .engine = engine, .retire = retire };
	writer->depth = RS_MOST_BATCHES;
	writer->quota = quota;
	writer->reserved = RS_WRITER_SLACK;
}

struct rs_batch *rs_writer_open(struct rs_writer *writer)
{
	if (writer->open || writer->pushed - writer->retired == writer->depth)
		return writer->open;
	const size_t slot = writer->pushed % writer->depth;
	struct rs_batch *batch = &writer->batches[slot];

	batch->write = (struct rs_spool_write){
		.file = &writer->file->spool,
		.io = { .parts = batch->parts },
	};
	batch->file = writer->file;
	batch->slot = slot;
	batch->start = writer->file->size;
	batch->samples = batch->ring_direct_bytes = 0;
	batch->mark_count = batch->release_count = batch->checkpoint_count = 0;
	return writer->open = batch;
}

void rs_writer_push(struct rs_writer *writer)
{
	struct rs_batch *batch = writer->open;

	writer->open = NULL;
	writer->pushed++;
	batch->write.io.offset = batch->start;
	batch->pushed_at = rs_now(CLOCK_MONOTONIC);
	rs_spool_push(&writer->spool, &batch->write);
}

uint64_t rs_writer_reserve(struct rs_writer *writer, uint64_t wanted)
{
	struct rs_quota *quota = writer->quota;

	if (!quota)
		return wanted;
	if (writer->reserved < wanted + RS_WRITER_SLACK) {
		const uint64_t taken = rs_quota_take(quota, quota->worker_limit, 1,
						     wanted + RS_WRITER_SLACK - writer->reserved);

		writer->reserved += taken;
		/* Only the worker that resets the alarm reports it. */
		if (quota->used >= quota->alarm &&
		    atomic_exchange(&quota->alarm, UINT64_MAX) != UINT64_MAX)
			writer->alarmed = true;
	}
	return rs_min(wanted, writer->reserved - rs_min(writer->reserved, RS_WRITER_SLACK));
}

void rs_writer_refund(struct rs_writer *writer, uint64_t keep)
{
	keep += RS_WRITER_SLACK;
	if (writer->quota && writer->reserved > keep) {
		writer->quota->used -= writer->reserved - keep;
		writer->reserved = keep;
	}
}

void rs_writer_grow(struct rs_writer *writer, uint64_t bytes, uint64_t samples)
{
	struct rs_batch *batch = writer->open;
	const size_t count = batch->checkpoint_count;

	if (writer->quota)
		writer->reserved -= bytes;
	writer->file->size += bytes;
	batch->samples += samples;
	/* The last checkpoint moves along until it is far enough from the one before. */
	const uint64_t before = count > 1 ? batch->checkpoints[count - 2].offset : batch->start;

	if (!count || (count < RS_BATCH_CHECKPOINTS &&
		       batch->checkpoints[count - 1].offset - before >= CHECKPOINT_EVERY / 2))
		batch->checkpoint_count++;
	batch->checkpoints[batch->checkpoint_count - 1] =
		(struct rs_checkpoint){ .offset = writer->file->size, .samples = batch->samples };
}

void rs_writer_keep_padding(struct rs_writer *writer, uint64_t bytes)
{
	if (writer->quota)
		writer->reserved -= bytes;
	writer->file->size += bytes;
	writer->file->committed += bytes;
	writer->totals.bytes += bytes;
}

struct rs_span rs_writer_claim(struct rs_writer *writer, struct rs_ring *ring, size_t most)
{
	struct rs_span span = { .start = ring->claimed };

	for (;;) {
		const struct rs_span piece =
			rs_ring_claim(ring, rs_min(most - span.size, CHECKPOINT_EVERY));

		if (!piece.size)
			return span;
		rs_writer_grow(writer, piece.size, piece.samples);
		span.size += piece.size;
		span.samples += piece.samples;
	}
}
