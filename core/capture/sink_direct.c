/*
 * The file keeps the ring's alignment: it starts with as much padding as the ring's position lies
 * past a block boundary. Each write is then a copied first block, whole blocks of the ring, and a
 * copied last block, which is padded and which the next write replaces. Since they share that
 * block, one write is in flight at a time, and the file never has a hole.
 */
#include "core/capture/sink.h"

#define DEPTH 2

struct direct_sink {
	struct rs_sink base;
	_Alignas(RS_BLOCK_SIZE) uint8_t edges[DEPTH][2][RS_BLOCK_SIZE];
	uint8_t carried[RS_BLOCK_SIZE]; /* the file's last, partial block */
};

static void add_block(struct rs_batch *batch, uint8_t *block)
{
	batch->parts[batch->write.io.part_count++] =
		(struct iovec){ .iov_base = block, .iov_len = RS_BLOCK_SIZE };
}

static void lay_out(struct direct_sink *self, struct rs_batch *batch, const struct rs_ring *ring,
		    struct rs_span span)
{
	uint8_t *first = self->edges[batch->slot][0], *last = self->edges[batch->slot][1];
	const uint64_t end = span.start + span.size;
	uint64_t at = span.start;
	size_t filled = at % RS_BLOCK_SIZE;

	if (filled && rs_round_up(at, RS_BLOCK_SIZE) <= end) {
		memcpy(first, self->carried, filled);
		rs_ring_copy(ring, at, RS_BLOCK_SIZE - filled, first + filled);
		add_block(batch, first);
		at += RS_BLOCK_SIZE - filled;
		filled = 0;
	}
	batch->ring_direct_bytes = rs_round_down(end - at, RS_BLOCK_SIZE);
	if (batch->ring_direct_bytes)
		batch->write.io.part_count +=
			rs_ring_parts(ring, at, batch->ring_direct_bytes,
				      &batch->parts[batch->write.io.part_count]);
	at += batch->ring_direct_bytes;
	rs_ring_copy(ring, at, end - at, self->carried + filled);
	filled += end - at;
	memcpy(last, self->carried, filled);
	rs_padding_fill(last + filled, RS_BLOCK_SIZE - filled);
	add_block(batch, last);
}

static enum rs_take direct_take(struct rs_sink *sink, struct rs_ring *ring)
{
	struct direct_sink *self = (struct direct_sink *)sink;
	struct rs_writer *writer = sink->writer;
	const size_t lead = writer->file->size ? 0 : ring->claimed % RS_BLOCK_SIZE;
	const size_t most = rs_sink_quota(sink, ring, rs_write_size(ring->size), lead);

	if (!most)
		return RS_TAKE_NO_QUOTA;
	struct rs_batch *batch = rs_writer_open(writer);

	if (!batch)
		return RS_TAKE_BUSY;
	batch->start = rs_round_down(batch->start, RS_BLOCK_SIZE);
	if (lead) {
		rs_padding_fill(self->carried, lead);
		rs_writer_grow(writer, lead, 0);
	}
	lay_out(self, batch, ring, rs_writer_claim(writer, ring, most));
	batch->releases[batch->release_count++] = (struct rs_release){ ring, ring->claimed };
	batch->write.after_earlier = true;
	rs_writer_push(writer);
	return RS_TAKE_SOME;
}

/* One ring needs no marks, and each take was pushed at once. */
static void direct_pause(struct rs_sink *sink)
{
	rs_writer_refund(sink->writer, 0);
}

static void direct_flush(struct rs_sink *sink, bool last)
{
	(void)last;
	direct_pause(sink);
}

/* The last write has already put the padding on the disk. */
static void direct_align(struct rs_sink *sink)
{
	rs_writer_keep_padding(sink->writer, -sink->writer->file->size % RS_BLOCK_SIZE);
}

static void direct_destroy(struct rs_sink *sink)
{
	free(sink);
}

struct rs_sink *rs_direct_sink_create(struct rs_writer *writer)
{
	static const struct rs_sink_ops ops = {
		.take = direct_take,
		.end_pass = direct_pause,
		.pause = direct_pause,
		.flush = direct_flush,
		.align = direct_align,
		.destroy = direct_destroy,
	};
	struct direct_sink *self = aligned_alloc(_Alignof(struct direct_sink), sizeof(*self));

	if (!self)
		return NULL;
	self->base = (struct rs_sink){ .ops = &ops, .writer = writer, .borrows = true };
	writer->depth = DEPTH;
	return &self->base;
}
