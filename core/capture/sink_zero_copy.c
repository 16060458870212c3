#include "core/capture/sink.h"

struct zero_copy_sink {
	struct rs_sink base;
	_Alignas(8) uint8_t padding[RS_BLOCK_SIZE];
};

static void add_mark(struct rs_batch *batch, struct rs_mark mark)
{
	struct rs_mark *stored = &batch->marks[batch->mark_count++];

	*stored = mark;
	batch->parts[batch->write.io.part_count++] =
		(struct iovec){ .iov_base = stored, .iov_len = mark.header.size };
}

static void push_with(struct rs_writer *writer, struct rs_mark last)
{
	add_mark(writer->open, last);
	rs_writer_grow(writer, last.header.size, 0);
	rs_writer_push(writer);
}

static void zero_copy_flush(struct rs_sink *sink, bool last)
{
	struct rs_mark padding;

	(void)last;
	rs_padding_fill(&padding, sizeof(padding));
	if (sink->writer->open)
		push_with(sink->writer, padding);
}

static enum rs_take zero_copy_take(struct rs_sink *sink, struct rs_ring *ring)
{
	struct rs_writer *writer = sink->writer;
	const size_t write_size = rs_write_size(ring->size);
	const struct rs_batch *open = writer->open;

	if (open && (open->release_count == RS_BATCH_SPANS ||
		     writer->file->size - open->start + rs_ring_next_size(ring) > write_size))
		zero_copy_flush(sink, false);
	const size_t used = writer->open ? writer->file->size - writer->open->start : 0;
	const size_t most = rs_sink_quota(sink, ring, write_size - used, sizeof(struct rs_mark));

	if (!most)
		return RS_TAKE_NO_QUOTA;
	struct rs_batch *batch = rs_writer_open(writer);

	if (!batch)
		return RS_TAKE_BUSY;
	rs_writer_grow(writer, sizeof(struct rs_mark), 0);
	const struct rs_span span = rs_writer_claim(writer, ring, most);

	add_mark(batch, rs_span_mark(ring, span.size));
	batch->write.io.part_count += rs_ring_parts(ring, span.start, span.size,
						    &batch->parts[batch->write.io.part_count]);
	batch->releases[batch->release_count++] = (struct rs_release){ ring, ring->claimed };
	return RS_TAKE_SOME;
}

static void zero_copy_end_pass(struct rs_sink *sink)
{
	push_with(sink->writer, rs_mark_make(RS_MARK_PASS, 0, 0));
}

/* The rings stay full until their bytes are written, so nothing is held back. */
static void zero_copy_pause(struct rs_sink *sink)
{
	zero_copy_flush(sink, false);
	rs_writer_refund(sink->writer, 0);
}

static void zero_copy_align(struct rs_sink *sink)
{
	struct zero_copy_sink *self = (struct zero_copy_sink *)sink;
	const size_t size = -sink->writer->file->size % RS_BLOCK_SIZE;

	if (!size)
		return;
	struct rs_batch *batch = rs_writer_open(sink->writer);

	rs_padding_fill(self->padding, size);
	batch->parts[batch->write.io.part_count++] = (struct iovec){ self->padding, size };
	rs_writer_grow(sink->writer, size, 0);
	rs_writer_push(sink->writer);
}

static void zero_copy_destroy(struct rs_sink *sink)
{
	free(sink);
}

struct rs_sink *rs_zero_copy_sink_create(struct rs_writer *writer)
{
	static const struct rs_sink_ops ops = {
		.take = zero_copy_take,
		.end_pass = zero_copy_end_pass,
		.pause = zero_copy_pause,
		.flush = zero_copy_flush,
		.align = zero_copy_align,
		.destroy = zero_copy_destroy,
	};
	struct zero_copy_sink *sink = malloc(sizeof(*sink));

	if (!sink)
		return NULL;
	sink->base = (struct rs_sink){ .ops = &ops, .writer = writer, .borrows = true };
	return &sink->base;
}
