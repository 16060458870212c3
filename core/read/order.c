/*
 * Each stream has a lookahead, which reads on and feeds the sorter. It knows its low watermark: a
 * time before which the stream has no more records. A record comes out once it is older than every
 * low watermark, and until then the stream with the lowest one reads on.
 */
#include "core/read/order.h"

#include "core/read/sorter.h"
#include "core/read/time_index.h"
#include "core/read/walk.h"

#include <inttypes.h>

#define BUFFER_SIZE (96 * RS_KIB)
_Static_assert(BUFFER_SIZE >= RS_WALK_LEAST_BUFFER, "a buffer must fit any record");

/*
 * Rounds assume that a record is in its ring as soon as it has its time. A virtual CPU can be
 * descheduled between the two, so the low watermark also stays this far behind the newest record.
 */
#define STALL_ALLOWANCE (100 * RS_MILLISECOND)

/* Where a lookahead gets its low watermark from. */
enum method {
	BY_ROUNDS, /* pass marks, or a pipe's FINISHED_ROUND records */
	INDEXING,  /* a first pass, which gives only the records of time 0 */
	BY_INDEX,  /* the second pass, for the rest */
};

/* The records that each method takes, and the quarters of the stream's work that it is. */
static const struct {
	enum rs_pick pick;
	unsigned int quarters;
} methods[] = {
	[BY_ROUNDS] = { RS_PICK_ALL, 4 },
	[INDEXING] = { RS_PICK_UNTIMED, 1 },
	[BY_INDEX] = { RS_PICK_TIMED, 3 },
};

struct lookahead {
	struct rs_order_key low_watermark;
	struct rs_walk walk;
	enum method method;
	bool met_record;
	uint64_t newest;
	uint64_t newest_of_round;    /* as of the last round's end */
	uint64_t newest_of_previous; /* and of the one before */
	struct rs_time_index *index;
};

struct rs_order {
	struct rs_recording *recording;
	struct rs_identifier identifier;
	struct rs_sorter *sorter;
	struct rs_heap unfinished;
	uint64_t last_time;
	uint64_t late_records;
	uint64_t quarters_done;
	uint64_t total;
	struct rs_batch_builder builder;
	struct lookahead lookaheads[];
};

static void start_pass(struct rs_order *order, struct lookahead *lookahead, enum method method)
{
	rs_walk_init(&lookahead->walk, order->recording, lookahead->low_watermark.stream,
		     (struct rs_walk_options){ .buffer_size = BUFFER_SIZE });
	lookahead->method = method;
	lookahead->low_watermark.position = 0;
}

struct rs_order *rs_order_create(struct rs_recording *recording)
{
	struct rs_order *order =
		calloc(1, sizeof(*order) + recording->stream_count * sizeof(struct lookahead));

	if (!order)
		return NULL;
	order->recording = recording;
	order->identifier.header = &recording->header;
	order->total = rs_recording_size(recording);
	order->sorter = rs_sorter_create(recording);
	bool failed = !order->sorter;

	for (size_t i = 0; !failed && i < recording->stream_count; i++) {
		struct lookahead *lookahead = &order->lookaheads[i];

		lookahead->low_watermark.stream = i;
		start_pass(order, lookahead, recording->streams[i].is_pipe ? BY_ROUNDS : INDEXING);
		failed = rs_heap_push(&order->unfinished, &lookahead->low_watermark);
	}
	if (!failed)
		return order;
	rs_order_destroy(order);
	return NULL;
}

void rs_order_destroy(struct rs_order *order)
{
	if (!order)
		return;
	for (size_t i = 0; i < order->recording->stream_count; i++) {
		rs_walk_deinit(&order->lookaheads[i].walk);
		free(order->lookaheads[i].index);
	}
	rs_heap_deinit(&order->unfinished);
	rs_sorter_destroy(order->sorter);
	free(order);
}

static void heed_marker(struct lookahead *lookahead, const struct rs_record *record)
{
	const uint32_t mark = rs_mark_of(record->header, record->bytes).kind;
	const bool ends_round = lookahead->walk.marked
					? mark == RS_MARK_PASS
					: record->header.type == RS_RECORD_FINISHED_ROUND;

	/* A file that has marks from its start needs no index. */
	if (mark && lookahead->walk.marked && !lookahead->met_record)
		lookahead->method = BY_ROUNDS;
	if (ends_round) {
		lookahead->newest_of_previous = lookahead->newest_of_round;
		lookahead->newest_of_round = lookahead->newest;
	}
}

static int note_time(struct lookahead *lookahead, uint64_t position, uint64_t time)
{
	lookahead->met_record = true;
	lookahead->newest = rs_max(lookahead->newest, time);
	if (lookahead->method != INDEXING || !time)
		return 0;
	if (!lookahead->index)
		lookahead->index = rs_time_index_create();
	if (!lookahead->index)
		return -ENOMEM;
	rs_time_index_note(lookahead->index, position, time);
	return 0;
}

static int hand_over(struct rs_order *order, const struct lookahead *lookahead,
		     const struct rs_block *block, struct ringspool_error *error)
{
	if (block->expanded || lookahead->walk.stream->is_pipe)
		return rs_sorter_add(order->sorter, &order->builder, error);
	return rs_sorter_add_stretch(order->sorter, &order->builder,
				     methods[lookahead->method].pick, error);
}

static int sort_block(struct rs_order *order, struct lookahead *lookahead, struct rs_block *block,
		      struct ringspool_error *error)
{
	struct rs_record record;

	while (rs_block_take(block, &record)) {
		const uint64_t position = rs_block_position_of(block, &record);

		if (!rs_type_is_given(record.header.type)) {
			heed_marker(lookahead, &record);
			continue;
		}
		rs_identify(&order->identifier, &record);
		if (note_time(lookahead, position, record.where.time))
			return rs_out_of_memory(error);
		if (!rs_pick_has(methods[lookahead->method].pick, &record))
			continue;
		if (!rs_batch_builder_has_room(&order->builder, record.header.size)) {
			const int result = hand_over(order, lookahead, block, error);

			if (result)
				return result;
		}
		rs_batch_builder_add(&order->builder, &record, position);
	}
	lookahead->low_watermark.position = block->position;
	return hand_over(order, lookahead, block, error);
}

static uint64_t low_watermark_of(const struct lookahead *lookahead)
{
	if (lookahead->method == BY_INDEX)
		return rs_time_index_at(lookahead->index, lookahead->low_watermark.position);
	if (lookahead->method == INDEXING || lookahead->newest < STALL_ALLOWANCE)
		return 0;
	return rs_min(lookahead->newest_of_previous, lookahead->newest - STALL_ALLOWANCE);
}

/* Moves the lookahead with the lowest watermark on by one block. */
static int lookahead_ahead(struct rs_order *order, struct ringspool_error *error)
{
	struct lookahead *lookahead =
		RS_CONTAINER(rs_heap_top(&order->unfinished), struct lookahead, low_watermark);
	const uint64_t offset = lookahead->walk.offset;
	struct rs_block block;
	const int found = rs_walk_next(&lookahead->walk, &block, error);
	const int result = found > 0 ? sort_block(order, lookahead, &block, error) : found;

	if (result)
		return result;
	order->quarters_done +=
		(lookahead->walk.offset - offset) * methods[lookahead->method].quarters;
	rs_recording_progress(order->recording, order->quarters_done / 4, order->total);
	if (!found && lookahead->method == INDEXING && lookahead->index) {
		rs_time_index_complete(lookahead->index);
		start_pass(order, lookahead, BY_INDEX);
	} else if (!found) {
		rs_heap_pop(&order->unfinished);
		return 0;
	}
	lookahead->low_watermark.time = low_watermark_of(lookahead);
	rs_heap_settle(&order->unfinished);
	return 0;
}

static void report_late_records(struct rs_order *order)
{
	if (order->late_records)
		rs_notify(order->recording->options.notices, RS_NOTICE_WARNING,
			  "records out of time order: %" PRIu64
			  ", which were written later than the "
			  "recording's rounds allow",
			  order->late_records);
	order->late_records = 0;
}

int rs_order_next(struct rs_order *order, struct rs_record *record, struct ringspool_error *error)
{
	int result;

	while (!(result = rs_sorter_take(order->sorter, rs_heap_top(&order->unfinished), record,
					 error))) {
		if (!order->unfinished.count) {
			report_late_records(order);
			return 0;
		}
		result = lookahead_ahead(order, error);
		if (result)
			return result;
	}
	if (result > 0 && record->where.time) {
		order->late_records += record->where.time < order->last_time;
		order->last_time = rs_max(order->last_time, record->where.time);
	}
	return result;
}
