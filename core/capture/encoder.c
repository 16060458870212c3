#include "core/capture/encoder.h"

#include "core/capture/sink.h"
#include "core/format/compress.h"
#include "core/format/sample.h"

/* Records stop here, which leaves room for a pass mark. */
#define INPUT_SIZE (RS_COMPRESS_INPUT_MAX - sizeof(struct rs_mark))
#define RECORD_ROOM (RS_RECORD_MAX + 1)

struct rs_encoder {
	struct rs_compressor *compressor;  /* or NULL */
	struct rs_unwind_client *unwinder; /* or NULL */
	const struct rs_header *header;    /* NULL if no event dumps stacks */
	const struct rs_ring *marked;      /* whose span the input buffer's end is in */
	size_t mark_at;                    /* where that span's mark is */
	bool frame_open, waiting;
	size_t used;
	uint64_t samples;
	/* The last record is trimmed into place before it is known to fit. */
	_Alignas(8) uint8_t input[RS_COMPRESS_INPUT_MAX + RECORD_ROOM];
	_Alignas(8) uint8_t unwrapped[RECORD_ROOM];
};

struct rs_encoder *rs_encoder_create(int level, const struct rs_header *header,
				     struct rs_live_unwinder *unwinder)
{
	struct rs_encoder *encoder = calloc(1, sizeof(*encoder));

	if (!encoder || (level && !(encoder->compressor = rs_compressor_create(level))) ||
	    (unwinder && !(encoder->unwinder = rs_unwind_client_create(unwinder)))) {
		rs_encoder_destroy(encoder);
		return NULL;
	}
	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].attr.sample_type & PERF_SAMPLE_STACK_USER)
			encoder->header = header;
	return encoder;
}

void rs_encoder_destroy(struct rs_encoder *encoder)
{
	if (!encoder)
		return;
	rs_compressor_destroy(encoder->compressor);
	rs_unwind_client_destroy(encoder->unwinder);
	free(encoder);
}

static void put_mark(struct rs_encoder *encoder, struct rs_mark mark)
{
	memcpy(encoder->input + encoder->used, &mark, sizeof(mark));
	encoder->used += sizeof(mark);
}

/* To wait any longer would cost whole samples. */
static bool must_hurry(const struct rs_ring *ring)
{
	return ring->kind == RS_RING_SAMPLES && ring->backlog_full &&
	       rs_ring_head(ring) - ring->page->data_tail > ring->size / 2;
}

/* Copies the ring's next record to `to`, without claiming it. Gives 0 if it has to wait. */
static size_t encode_next(struct rs_encoder *encoder, const struct rs_ring *ring, uint8_t *to,
			  struct rs_stack_counts *stacks)
{
	const struct perf_event_header *record = rs_ring_header(ring, ring->claimed);
	const size_t size = record->size;
	const struct rs_header_event *event = NULL;
	struct iovec parts[2];

	if (rs_ring_parts(ring, ring->claimed, size, parts) == 2) {
		rs_ring_copy(ring, ring->claimed, size, encoder->unwrapped);
		record = (const struct perf_event_header *)encoder->unwrapped;
	}
	if (record->type == PERF_RECORD_SAMPLE && encoder->header)
		event = rs_header_event_of(encoder->header, record);
	if (event && encoder->unwinder && event->attr.sample_type & PERF_SAMPLE_STACK_USER)
		return rs_unwind_client_rewrite(encoder->unwinder, &event->attr, record,
						must_hurry(ring), to, stacks);
	if (event)
		return rs_sample_trim(&event->attr, record, to);
	memcpy(to, record, size);
	return size;
}

/* The next sample is probably of this size too, and the length of its stack dump is at its end. */
static void read_ahead(const struct rs_ring *ring, uint64_t next, size_t size)
{
	if (next < ring->spilled)
		return;
	for (size_t at = 0; at < 192; at += 64)
		__builtin_prefetch(rs_ring_at(ring, next + size - rs_min(size, at)));
	for (size_t at = 0; at < rs_min(size, RS_SAMPLE_START); at += 64)
		__builtin_prefetch(rs_ring_at(ring, next + at));
}

/* Fills the input buffer from `at` on, and returns where the records end. */
static size_t fill(struct rs_encoder *encoder, struct rs_ring *ring, size_t most, size_t at)
{
	const uint64_t end = ring->claimed + rs_min(most, rs_ring_claimable(ring));

	if (!encoder->header && at < INPUT_SIZE) {
		const struct rs_span span = rs_ring_claim(ring, rs_min(most, INPUT_SIZE - at));

		rs_ring_copy(ring, span.start, span.size, encoder->input + at);
		encoder->samples += span.samples;
		if (span.size)
			return at + span.size;
	}
	/* An empty input buffer takes one record of any size. */
	for (bool first = !encoder->used; at < INPUT_SIZE && ring->claimed < end; first = false) {
		const size_t size = rs_ring_next_size(ring);

		if (size > end - ring->claimed)
			break;
		if (size < end - ring->claimed)
			read_ahead(ring, ring->claimed + size, size);
		struct rs_stack_counts stacks = { 0 };
		const size_t encoded = encode_next(encoder, ring, encoder->input + at, &stacks);

		encoder->waiting = !encoded;
		if (!encoded || (at + encoded > INPUT_SIZE && !first))
			break;
		at += encoded;
		rs_stack_counts_add(&ring->stacks, &stacks);
		encoder->samples += rs_ring_claim(ring, size).samples;
	}
	return at;
}

bool rs_encoder_take(struct rs_encoder *encoder, struct rs_ring *ring, size_t most)
{
	const bool new_span = encoder->marked != ring;
	const size_t start = encoder->used + (new_span ? sizeof(struct rs_mark) : 0);
	encoder->waiting = false;
	if (encoder->unwinder)
		rs_unwind_client_begin(encoder->unwinder);
	const size_t end = fill(encoder, ring, most, start);

	if (encoder->unwinder)
		rs_unwind_client_end(encoder->unwinder);
	if (end == start)
		return false;
	if (new_span) {
		encoder->mark_at = encoder->used;
		put_mark(encoder, rs_span_mark(ring, 0));
	}
	/* Where records are not compressed, a reader can jump over a span by its size. */
	if (!encoder->compressor) {
		encoder->used = encoder->mark_at;
		put_mark(encoder,
			 rs_span_mark(ring, end - encoder->mark_at - sizeof(struct rs_mark)));
	}
	encoder->marked = ring;
	encoder->used = end;
	rs_ring_release(ring, ring->claimed);
	return true;
}

bool rs_encoder_is_waiting(const struct rs_encoder *encoder)
{
	return encoder->waiting;
}

void rs_encoder_end_pass(struct rs_encoder *encoder)
{
	put_mark(encoder, rs_mark_make(RS_MARK_PASS, 0, 0));
	encoder->marked = NULL;
}

size_t rs_encoder_pending(const struct rs_encoder *encoder)
{
	return encoder->used;
}

bool rs_encoder_frame_open(const struct rs_encoder *encoder)
{
	return encoder->frame_open;
}

struct rs_encoded rs_encoder_emit(struct rs_encoder *encoder, bool end_frame, uint8_t *to)
{
	struct rs_encoded encoded = { .samples = encoder->samples };

	/* perf stops at a compressed record that yields nothing. */
	if (!encoder->used)
		rs_padding_fill(encoder->input, encoder->used = sizeof(struct perf_event_header));
	if (!encoder->compressor) {
		memcpy(to, encoder->input, encoded.size = encoder->used);
		end_frame = true;
	}
	for (size_t done = 0; encoder->compressor && done < encoder->used && !encoded.error;) {
		const size_t piece = rs_min(encoder->used - done, RS_COMPRESS_INPUT_MAX);
		const bool last = done + piece == encoder->used;
		const ssize_t size =
			rs_compress_record(encoder->compressor, encoder->input + done, piece,
					   end_frame && last, to + encoded.size);

		encoded.error = size < 0 ? (int)size : 0;
		encoded.size = size < 0 ? 0 : encoded.size + (size_t)size;
		done += piece;
	}
	encoder->used = 0;
	encoder->samples = 0;
	encoder->frame_open = !end_frame;
	if (end_frame)
		encoder->marked = NULL;
	return encoded;
}

void rs_encoder_restart(struct rs_encoder *encoder)
{
	if (encoder->compressor)
		rs_compressor_reset(encoder->compressor);
	encoder->frame_open = false;
	encoder->marked = NULL;
}
