/*
 * Each write ends with padding, to a block boundary if the file is direct. A full buffer keeps its
 * padding, so that the next write shares no block with it and both can be in flight. After a flush
 * the next write replaces the padded block, so that a slow recording wastes no space.
 */
#include "core/capture/encoder.h"
#include "core/capture/sink.h"
#include "core/format/compress.h"

#include <sys/mman.h>

/* Kept free in a buffer for a pass mark and the padding. */
#define TAIL_ROOM (RS_BLOCK_SIZE + 2 * sizeof(struct rs_mark))
/*
 * Each write has a fixed cost. So while buffers fill faster than this, all of each is used, and
 * otherwise only so much of it takes memory.
 */
#define QUICK_FILL (16 * RS_MILLISECOND)
#define CALM_BUFFER (2 * RS_MIB)

struct staged_sink {
	struct rs_sink base;
	const struct rs_staging *staging;
	struct rs_encoder *encoder; /* or NULL */
	bool announced;             /* this worker has told a stream's reader that it compresses */
	uint8_t *buffers;
	size_t buffer_size, usable_size;
	uint64_t last_full;  /* when a buffer was */
	bool filled_quickly; /* since the last flush */
	bool carries;        /* the next write replaces the padded block that follows */
	uint8_t carried[RS_BLOCK_SIZE];
};

static uint8_t *buffer_of(const struct staged_sink *self, const struct rs_batch *batch)
{
	return self->buffers + batch->slot * self->buffer_size;
}

static size_t used(const struct staged_sink *self)
{
	const struct rs_writer *writer = self->base.writer;

	return writer->file->size - writer->open->start;
}

static uint8_t *end_of(const struct staged_sink *self)
{
	return buffer_of(self, self->base.writer->open) + used(self);
}

static size_t room(const struct staged_sink *self)
{
	return self->usable_size - rs_min(self->usable_size, used(self) + TAIL_ROOM);
}

static bool open_buffer(struct staged_sink *self)
{
	struct rs_batch *batch = rs_writer_open(self->base.writer);

	if (batch && self->carries) {
		batch->start = rs_round_down(batch->start, RS_BLOCK_SIZE);
		batch->write.after_earlier = true;
		memcpy(buffer_of(self, batch), self->carried, used(self));
		self->carries = false;
	}
	return batch;
}

static void emit(struct staged_sink *self, bool end_frame)
{
	struct rs_writer *writer = self->base.writer;
	const struct rs_encoded encoded = rs_encoder_emit(self->encoder, end_frame, end_of(self));

	if (encoded.error && !writer->spool.error)
		writer->spool.error = encoded.error;
	rs_writer_grow(writer, encoded.size, encoded.samples);
}

static void push(struct staged_sink *self, bool end_frame, bool keep_padding)
{
	struct rs_writer *writer = self->base.writer;
	struct rs_batch *batch = writer->open;
	const bool direct = writer->file->spool.caching == RS_CACHING_DIRECT;

	if (self->encoder && (rs_encoder_pending(self->encoder) ||
			      (end_frame && rs_encoder_frame_open(self->encoder))))
		emit(self, end_frame);
	const size_t filled = used(self);
	const size_t size = rs_round_up(filled + 1, direct ? RS_BLOCK_SIZE : 8);

	rs_padding_fill(end_of(self), size - filled);
	if ((self->carries = direct && !keep_padding))
		memcpy(self->carried, buffer_of(self, batch) + size - RS_BLOCK_SIZE, RS_BLOCK_SIZE);
	else
		rs_writer_grow(writer, size - filled, 0);
	batch->parts[0] = (struct iovec){ .iov_base = buffer_of(self, batch), .iov_len = size };
	batch->write.io.part_count = 1;

	rs_writer_push(writer);
}

static void grow_if_busy(struct staged_sink *self)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (now - self->last_full < QUICK_FILL * (self->usable_size / CALM_BUFFER)) {
		self->usable_size = self->buffer_size;
		self->filled_quickly = true;
	}
	self->last_full = now;
}

static void shrink_if_calm(struct staged_sink *self)
{
	const struct rs_writer *writer = self->base.writer;

	if (!self->filled_quickly && self->usable_size > CALM_BUFFER &&
	    writer->retired == writer->pushed && (!writer->open || used(self) < CALM_BUFFER / 2)) {
		self->usable_size = CALM_BUFFER;
		for (size_t i = 0; i < RS_STAGED_BUFFERS; i++)
			madvise(self->buffers + i * self->buffer_size + CALM_BUFFER,
				self->buffer_size - CALM_BUFFER, MADV_DONTNEED);
	}
	self->filled_quickly = false;
}

/* Makes sure of an open buffer with `needed` bytes of room. */
static bool make_room(struct staged_sink *self, size_t needed)
{
	if (self->base.writer->open && room(self) < needed) {
		push(self, self->staging->whole_frames, true);
		grow_if_busy(self);
	}
	return open_buffer(self);
}

static enum rs_take copy_take(struct staged_sink *self, struct rs_ring *ring)
{
	struct rs_writer *writer = self->base.writer;
	const size_t extra = sizeof(struct rs_mark);

	/* Asked first, so that no buffer is opened for nothing. */
	if (!rs_sink_quota(&self->base, ring, rs_ring_next_size(ring), extra))
		return RS_TAKE_NO_QUOTA;
	if (!make_room(self, extra + rs_ring_next_size(ring)))
		return RS_TAKE_BUSY;
	const size_t most = rs_sink_quota(&self->base, ring, room(self) - extra, extra);
	uint8_t *to = end_of(self);

	if (!most)
		return RS_TAKE_NO_QUOTA;
	rs_writer_grow(writer, extra, 0);
	const struct rs_span span = rs_writer_claim(writer, ring, most);
	const struct rs_mark mark = rs_span_mark(ring, span.size);

	memcpy(to, &mark, sizeof(mark));
	if (writer->file->spool.caching == RS_CACHING_DIRECT)
		rs_ring_copy_uncached(ring, span.start, span.size, to + sizeof(mark));
	else
		rs_ring_copy(ring, span.start, span.size, to + sizeof(mark));
	rs_ring_release(ring, ring->claimed);
	return RS_TAKE_SOME;
}

/* What the quota must cover for the input buffer, should it not compress at all. */
static size_t input_cost(const struct staged_sink *self)
{
	return self->encoder ? rs_encoder_pending(self->encoder) + 2 * RS_ENCODED_GROWTH : 0;
}

static enum rs_take encode_take(struct staged_sink *self, struct rs_ring *ring)
{
	for (;;) {
		/* Room for this input buffer, and for the record that ends the frame. */
		if (!make_room(self, 2 * RS_ENCODED_MAX))
			return RS_TAKE_BUSY;
		const size_t most =
			rs_sink_quota(&self->base, ring, 256 * RS_KIB, input_cost(self));

		if (most && rs_encoder_take(self->encoder, ring, most))
			return RS_TAKE_SOME;
		if (most && rs_encoder_is_waiting(self->encoder))
			return RS_TAKE_WAITING;
		if (!rs_encoder_pending(self->encoder))
			return RS_TAKE_NO_QUOTA;
		emit(self, false);
	}
}

static enum rs_take staged_take(struct rs_sink *sink, struct rs_ring *ring)
{
	struct staged_sink *self = (struct staged_sink *)sink;

	return self->encoder ? encode_take(self, ring) : copy_take(self, ring);
}

static void staged_end_pass(struct rs_sink *sink)
{
	struct staged_sink *self = (struct staged_sink *)sink;
	const struct rs_mark mark = rs_mark_make(RS_MARK_PASS, 0, 0);

	if (self->encoder) {
		rs_encoder_end_pass(self->encoder);
		return;
	}
	memcpy(end_of(self), &mark, sizeof(mark));
	rs_writer_grow(sink->writer, sizeof(mark), 0);
}

static void staged_pause(struct rs_sink *sink)
{
	const struct staged_sink *self = (struct staged_sink *)sink;

	rs_writer_refund(sink->writer,
			 self->encoder && rs_encoder_pending(self->encoder) ? input_cost(self) : 0);
}

static void staged_flush(struct rs_sink *sink, bool last)
{
	struct staged_sink *self = (struct staged_sink *)sink;
	struct rs_writer *writer = sink->writer;
	const bool has_input = self->encoder && rs_encoder_pending(self->encoder);

	shrink_if_calm(self);
	if (writer->open && (writer->open->checkpoint_count || has_input))
		push(self, last || self->staging->whole_frames, false);
	staged_pause(sink);
	if (!last)
		return;
	/* An open buffer holds nothing new, and a frame may stay open at a file's end. */
	writer->open = NULL;
	self->carries = false;
	if (self->encoder)
		rs_encoder_restart(self->encoder);
}

static void staged_destroy(struct rs_sink *sink)
{
	struct staged_sink *self = (struct staged_sink *)sink;

	rs_encoder_destroy(self->encoder);
	if (self->buffers)
		munmap(self->buffers, RS_STAGED_BUFFERS * self->buffer_size);
	free(self);
}

/* A stream's header went out without the feature that its reader needs for compressed records. */
static bool announce_compression(struct staged_sink *self)
{
	struct rs_writer *writer = self->base.writer;
	RS_AUTO_BUFFER struct rs_buffer record = { 0 };

	rs_compression_put_feature_record(&record, 1);
	if (record.failed || rs_writer_reserve(writer, record.size) < record.size ||
	    !make_room(self, record.size))
		return false;
	memcpy(end_of(self), record.data, record.size);
	rs_writer_grow(writer, record.size, 0);
	return self->announced = true;
}

bool rs_staged_sink_compress(struct rs_sink *sink, bool on)
{
	struct staged_sink *self = (struct staged_sink *)sink;

	if (on && self->staging->whole_frames && !self->announced && !announce_compression(self))
		return false;
	if (on)
		return (self->encoder = rs_encoder_create(1, self->staging->header, NULL)) != NULL;
	/* Plain records may follow only where a zstd frame has ended. */
	if (rs_encoder_pending(self->encoder) || rs_encoder_frame_open(self->encoder)) {
		if (rs_writer_reserve(sink->writer, input_cost(self)) < input_cost(self) ||
		    !make_room(self, RS_ENCODED_MAX))
			return false;
		emit(self, true);
	}
	rs_encoder_destroy(self->encoder);
	self->encoder = NULL;
	return true;
}

/*
 * With huge pages, a write is a few segments for the device in place of hundreds. An encoder's
 * writes are mostly small, and would not repay the clearing of such pages.
 */
static uint8_t *map_buffers(size_t size, bool encodes)
{
	if (!encodes)
		return rs_map_huge_pages(size);
	uint8_t *buffers =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return buffers == MAP_FAILED ? NULL : buffers;
}

struct rs_sink *rs_staged_sink_create(struct rs_writer *writer, const struct rs_staging *staging)
{
	static const struct rs_sink_ops ops = {
		.take = staged_take,
		.end_pass = staged_end_pass,
		.pause = staged_pause,
		.flush = staged_flush,
		.destroy = staged_destroy,
	};
	const bool encodes = staging->compression_level || staging->unwinder;
	struct staged_sink *self = malloc(sizeof(*self));

	if (!self)
		return NULL;
	*self = (struct staged_sink){
		.base = { .ops = &ops, .writer = writer },
		.staging = staging,
		.buffers = map_buffers(RS_STAGED_BUFFERS * staging->buffer_size, encodes),
		.buffer_size = staging->buffer_size,
		.usable_size = rs_min(staging->buffer_size, CALM_BUFFER),
	};
	if (!self->buffers ||
	    (encodes && !(self->encoder = rs_encoder_create(staging->compression_level,
							    staging->header, staging->unwinder)))) {
		staged_destroy(&self->base);
		return NULL;
	}
	return &self->base;
}
