#include "core/read/walk.h"

#include "core/format/header_decode.h"

#include <inttypes.h>

#define HEADER_SIZE sizeof(struct perf_event_header)
#define SECTOR_SIZE 512
/* After a jump, the next mark may well be all that is wanted. */
#define READ_AFTER_JUMP 1024

/* What the bytes at some place are. */
enum verdict {
	WHOLE,
	PARTIAL,
	ZEROS,
	TORN,
	GARBAGE,
	UNEXPANDABLE,
};

static const char *const damage_texts[] = {
	[PARTIAL] = "is cut short",
	[ZEROS] = "has zeros in place of a record",
	[TORN] = "has a record that runs into zeros",
	[GARBAGE] = "has bytes that are not a record",
	[UNEXPANDABLE] = "has a compressed record that cannot be expanded",
};

void rs_walk_init(struct rs_walk *walk, struct rs_recording *recording, size_t stream,
		  struct rs_walk_options options)
{
	*walk = (struct rs_walk){
		.recording = recording,
		.stream = &recording->streams[stream],
		.options = options,
		.facts.whole_end = recording->streams[stream].start,
		.offset = recording->streams[stream].start,
		.read_size = options.skip_sample_spans ? READ_AFTER_JUMP : options.buffer_size,
	};
}

void rs_walk_deinit(struct rs_walk *walk)
{
	free(walk->buffer);
	rs_expander_destroy(walk->expander);
	walk->buffer = NULL;
	walk->expander = NULL;
}

static int end(struct rs_walk *walk)
{
	walk->facts.name = walk->stream->facts.name;
	walk->facts.size = walk->stream->facts.size;
	if (!walk->jumped)
		walk->stream->facts = walk->facts;
	walk->ended = true;
	rs_walk_deinit(walk);
	return 0;
}

static int end_at_damage(struct rs_walk *walk, uint64_t offset, const char *what)
{
	/* After a jump, this may not be the first damage: leave it to a walk that sees all. */
	if (!walk->jumped && !walk->stream->warned) {
		rs_notify(walk->recording->options.notices, RS_NOTICE_WARNING,
			  "%s %s at offset %" PRIu64 " (%#" PRIx64
			  "); only what comes before is used",
			  walk->stream->path, what, offset, offset);
		walk->stream->warned = true;
	}
	walk->facts.damaged = true;
	return end(walk);
}

static inline enum verdict judge(struct perf_event_header header, size_t available)
{
	if (available < HEADER_SIZE)
		return PARTIAL;
	if (header.size < HEADER_SIZE || !header.type)
		return header.size || header.type ? GARBAGE : ZEROS;
	/* Real types are small. Noise seldom has a clean header, and so is not skipped as one. */
	if (header.type > UINT16_MAX && (header.misc || header.size % 8))
		return GARBAGE;
	return header.size > available ? PARTIAL : WHOLE;
}

/* Whether the zeros that follow a record may have begun within it. */
static bool is_torn(const struct rs_walk *walk, struct rs_cursor cursor, uint64_t offset)
{
	const struct perf_event_header header = rs_header_at(cursor);

	if (header.type == RS_RECORD_FINISHED_INIT)
		return false;
	if (walk->marked)
		return true;
	/* A hole starts where a sector does. */
	const uint64_t sector = rs_round_down(offset + header.size - 1, SECTOR_SIZE);

	if (sector <= offset)
		return false;
	rs_cursor_take(&cursor, sector - offset);
	for (uint64_t at = sector; at < offset + header.size; at++)
		if (rs_cursor_u8(&cursor))
			return false;
	return true;
}

/* Judges a record of the file itself, which takes a look at the one after it. */
static enum verdict judge_in_file(const struct rs_walk *walk, struct rs_cursor cursor)
{
	const struct perf_event_header header = rs_header_at(cursor);
	const enum verdict verdict = judge(header, cursor.left);
	struct rs_cursor after = cursor;

	if (verdict != WHOLE)
		return verdict;
	rs_cursor_take(&after, header.size);
	if (after.left < HEADER_SIZE)
		return walk->exhausted || walk->stream->is_pipe ? WHOLE : PARTIAL;
	if (rs_header_at(after).size || rs_record_payload_size(cursor.at))
		return WHOLE;
	const uint64_t offset = walk->offset + (walk->unread.left - cursor.left);

	return is_torn(walk, cursor, offset) ? TORN : WHOLE;
}

/* Keeps count of the records that callers do not get. */
static void note(struct rs_walk *walk, struct perf_event_header header, const void *record)
{
	walk->facts.rounds += header.type == RS_RECORD_FINISHED_ROUND;
	walk->facts.unknown_records += !rs_record_type_name(header.type);
	if (walk->recording->layout == RS_LAYOUT_DIRECTORY && rs_mark_of(header, record).kind)
		walk->marked = true;
}

static bool is_compressed(struct perf_event_header header)
{
	return header.type == RS_RECORD_COMPRESSED || header.type == RS_RECORD_COMPRESSED2;
}

static bool inside_record(const struct rs_walk *walk)
{
	return walk->expander && rs_expander_output(walk->expander)->left;
}

static void advance(struct rs_walk *walk, uint64_t size)
{
	if (size > walk->unread.left)
		walk->read_size = READ_AFTER_JUMP;
	rs_cursor_take(&walk->unread, rs_min(size, walk->unread.left));
	walk->offset += size;
}

static void note_whole_end(struct rs_walk *walk)
{
	if (!inside_record(walk))
		walk->facts.whole_end = walk->offset;
}

static struct rs_block make_block(const struct rs_walk *walk, const void *bytes, size_t size)
{
	return (struct rs_block){
		.records = rs_cursor_over(bytes, size),
		.stream = (size_t)(walk->stream - walk->recording->streams),
		.offset = walk->expanding ? walk->compressed_offset : walk->offset,
		.position = walk->offset + walk->facts.expanded_bytes,
		.expanded = walk->expanding,
	};
}

static uint64_t span_to_skip(const struct rs_walk *walk, struct perf_event_header header,
			     const void *record)
{
	const struct rs_mark mark = rs_mark_of(header, record);

	return walk->options.skip_sample_spans && walk->marked && mark.kind == RS_MARK_SPAN
		       ? mark.size
		       : 0;
}

static bool payload_is_cut(const struct rs_walk *walk, uint64_t offset, uint64_t size)
{
	const struct rs_stream *stream = walk->stream;

	return size >
	       (stream->is_pipe ? INT64_MAX : rs_min(stream->end, stream->facts.size)) - offset;
}

/*
 * Moves past samples that are certainly whole, since another follows each. Nearly every record
 * goes by here, and only the rest need a verdict.
 */
static struct rs_cursor skim_samples(struct rs_cursor cursor)
{
	struct rs_cursor next = cursor;

	for (;;) {
		const struct perf_event_header header = rs_header_at(next);

		if (header.type != PERF_RECORD_SAMPLE || header.size < HEADER_SIZE)
			return cursor;
		cursor = next;
		rs_cursor_take(&next, header.size);
	}
}

/* Takes the plain records at the start of the buffer. The block is empty if there are none. */
static void take_plain(struct rs_walk *walk, struct rs_block *block)
{
	struct rs_cursor cursor = walk->unread;
	uint64_t skip = 0;

	while (!skip) {
		cursor = skim_samples(cursor);
		if (judge_in_file(walk, cursor) != WHOLE)
			break;
		const struct perf_event_header header = rs_header_at(cursor);

		if (header.type != PERF_RECORD_SAMPLE) {
			const uint64_t offset = walk->offset + (walk->unread.left - cursor.left);
			const uint64_t payload = rs_record_payload_size(cursor.at);

			if (is_compressed(header) ||
			    payload_is_cut(walk, offset + header.size, payload))
				break;
			note(walk, header, cursor.at);
			if (walk->recording->layout == RS_LAYOUT_PIPE)
				rs_pipe_header_amend(walk->recording, cursor.at, offset);
			skip = payload ? payload : span_to_skip(walk, header, cursor.at);
			walk->jumped |= skip && !payload;
		}
		rs_cursor_take(&cursor, header.size);
	}
	*block = make_block(walk, walk->unread.at, walk->unread.left - cursor.left);
	advance(walk, block->records.left + skip);
	note_whole_end(walk);
}

/* Takes the whole records that have been expanded, and returns the verdict on what follows. */
static enum verdict take_expanded(struct rs_walk *walk, struct rs_block *block)
{
	struct rs_cursor *output = rs_expander_output(walk->expander);
	struct rs_cursor cursor = *output;
	enum verdict verdict;

	for (;;) {
		cursor = skim_samples(cursor);
		const struct perf_event_header header = rs_header_at(cursor);

		verdict = judge(header, cursor.left);
		if (verdict != WHOLE)
			break;
		if (header.type != PERF_RECORD_SAMPLE) {
			if (is_compressed(header) || rs_record_payload_size(cursor.at)) {
				verdict = GARBAGE;
				break;
			}
			note(walk, header, cursor.at);
		}
		rs_cursor_take(&cursor, header.size);
	}
	*block = make_block(walk, output->at, output->left - cursor.left);
	walk->facts.expanded_bytes += block->records.left;
	walk->facts.largest_expansion = rs_max(walk->facts.largest_expansion,
					       walk->facts.expanded_bytes - walk->expanded_before);
	*output = cursor;
	return verdict;
}

/* The steps below return 0 or a negative errno, and may give a block or end the walk. */
static int step_in_compressed(struct rs_walk *walk, struct rs_block *block)
{
	const enum verdict verdict = take_expanded(walk, block);

	if (block->records.left)
		return 0;
	const int filled = verdict == PARTIAL ? rs_expander_fill(walk->expander) : -EBADMSG;

	if (filled < 0)
		return end_at_damage(walk, walk->compressed_offset, damage_texts[UNEXPANDABLE]);
	if (!filled) {
		walk->expanding = false;
		note_whole_end(walk);
	}
	return 0;
}

static int enter_compressed(struct rs_walk *walk, size_t size, struct ringspool_error *error)
{
	if (!walk->expander)
		walk->expander = rs_expander_create(walk->options.buffer_size);
	if (!walk->expander)
		return rs_out_of_memory(error);
	if (rs_expander_feed(walk->expander, walk->unread.at, size))
		return end_at_damage(walk, walk->offset, damage_texts[UNEXPANDABLE]);
	walk->facts.compressed_records++;
	walk->facts.compressed_bytes += size;
	walk->compressed_offset = walk->offset;
	walk->expanded_before = walk->facts.expanded_bytes;
	walk->expanding = true;
	advance(walk, size);
	return 0;
}

static int read_more(struct rs_walk *walk, struct ringspool_error *error)
{
	const size_t kept = walk->unread.left;
	const uint64_t from = walk->offset + kept;
	const uint64_t left = walk->stream->end - rs_min(from, walk->stream->end);
	const size_t size = rs_min(rs_min(walk->read_size, walk->options.buffer_size - kept), left);

	if (!walk->buffer)
		walk->buffer = malloc(walk->options.buffer_size);
	if (!walk->buffer)
		return rs_out_of_memory(error);
	if (kept)
		memmove(walk->buffer, walk->unread.at, kept);
	const ssize_t got =
		size ? rs_stream_read(walk->stream, from, walk->buffer + kept, size) : 0;

	if (got == -ESPIPE)
		return rs_fail(error, -ESPIPE, "%s is a pipe and cannot be read twice",
			       walk->stream->path);
	if (got < 0) {
		struct ringspool_error cause;

		walk->facts.read_error = (int)got;
		rs_error_set(&cause, (int)got, false, "cannot be read (%m)");
		return end_at_damage(walk, walk->offset, cause.message);
	}
	walk->unread = rs_cursor_over(walk->buffer, kept + (size_t)got);
	walk->read_size = rs_min(walk->read_size * 4, walk->options.buffer_size);
	walk->exhausted = !got;
	return 0;
}

static int end_of_bytes(struct rs_walk *walk)
{
	const struct rs_stream *stream = walk->stream;
	const uint64_t due = stream->end == UINT64_MAX ? stream->facts.size : stream->end;

	if (walk->unread.left || inside_record(walk) || walk->offset != due)
		return end_at_damage(walk, rs_min(walk->offset, stream->facts.size),
				     damage_texts[PARTIAL]);
	return end(walk);
}

static int step_in_file(struct rs_walk *walk, struct rs_block *block, struct ringspool_error *error)
{
	take_plain(walk, block);
	if (block->records.left)
		return 0;
	const struct perf_event_header header = rs_header_at(walk->unread);
	const enum verdict verdict = judge_in_file(walk, walk->unread);

	if (verdict == PARTIAL)
		return walk->exhausted ? end_of_bytes(walk) : read_more(walk, error);
	if (verdict == WHOLE && is_compressed(header))
		return enter_compressed(walk, header.size, error);
	/* A whole record that was not taken lacks its payload. */
	return end_at_damage(walk, walk->offset,
			     damage_texts[verdict == WHOLE ? PARTIAL : verdict]);
}

int rs_walk_next(struct rs_walk *walk, struct rs_block *block, struct ringspool_error *error)
{
	while (!walk->ended) {
		const int result = walk->expanding ? step_in_compressed(walk, block)
						   : step_in_file(walk, block, error);

		if (result)
			return result;
		if (block->records.left)
			return 1;
	}
	return 0;
}

void rs_walk_detach(struct rs_walk *walk, struct rs_block *block, uint8_t **spare)
{
	uint8_t *const buffer = walk->buffer;

	if (block->expanded || block->records.left <= walk->unread.left) {
		block->records.at = memcpy(*spare, block->records.at, block->records.left);
		return;
	}
	walk->unread.at = memcpy(*spare, walk->unread.at, walk->unread.left);
	walk->buffer = *spare;
	*spare = buffer;
}
