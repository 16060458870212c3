/*
 * Each stream has a scout, which reads ahead and feeds the sorter. A scout knows a floor: a time
 * that nothing still unread in its stream is older than. A record goes out once it is below every
 * floor, and until then the scout with the lowest floor reads on.
 */
#include "core/read/order.h"

#include "core/read/sorter.h"
#include "core/read/time_index.h"
#include "core/read/walk.h"

#include <inttypes.h>

#define WINDOW_SIZE (96 * RS_KIB)
_Static_assert(WINDOW_SIZE >= RS_WALK_LEAST_WINDOW, "a window must fit any record");

/*
 * Rounds assume that a record is in its ring as soon as it has its time. A virtual CPU can be
 * descheduled between the two, so the floor also stays this far behind the newest record.
 */
#define STALL_ALLOWANCE (100 * RS_MILLISECOND)

/* Where a scout gets its floor from. */
enum method {
	BY_ROUNDS, /* pass marks, or a pipe's FINISHED_ROUND records */
	INDEXING,  /* a first trip, which gives only the records of time 0 */
	BY_INDEX,  /* the second trip, for the rest */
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

struct scout {
	struct rs_order_key floor;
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
	struct rs_heap scouting;
	uint64_t last_time;
	uint64_t late_records;
	uint64_t quarters_done;
	uint64_t total;
	struct rs_batch_builder builder;
	struct scout scouts[];
};

static void start_trip(struct rs_order *order, struct scout *scout, enum method method)
{
	rs_walk_init(&scout->walk, order->recording, scout->floor.stream,
		     (struct rs_walk_options){ .window_size = WINDOW_SIZE });
	scout->method = method;
	scout->floor.position = 0;
}

struct rs_order *rs_order_create(struct rs_recording *recording)
{
	struct rs_order *order =
		calloc(1, sizeof(*order) + recording->stream_count * sizeof(struct scout));

	if (!order)
		return NULL;
	order->recording = recording;
	order->identifier.header = &recording->header;
	order->total = rs_recording_size(recording);
	order->sorter = rs_sorter_create(recording);
	bool failed = !order->sorter;

	for (size_t i = 0; !failed && i < recording->stream_count; i++) {
		struct scout *scout = &order->scouts[i];

		scout->floor.stream = i;
		start_trip(order, scout, recording->streams[i].is_pipe ? BY_ROUNDS : INDEXING);
		failed = rs_heap_push(&order->scouting, &scout->floor);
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
		rs_walk_deinit(&order->scouts[i].walk);
		free(order->scouts[i].index);
	}
	rs_heap_deinit(&order->scouting);
	rs_sorter_destroy(order->sorter);
	free(order);
}

static void heed_marker(struct scout *scout, const struct rs_record *record)
{
	const uint32_t mark = rs_mark_of(record->header, record->bytes).kind;
	const bool ends_round = scout->walk.marked
					? mark == RS_MARK_PASS
					: record->header.type == RS_RECORD_FINISHED_ROUND;

	/* A file that has marks from its start needs no index. */
	if (mark && scout->walk.marked && !scout->met_record)
		scout->method = BY_ROUNDS;
	if (ends_round) {
		scout->newest_of_previous = scout->newest_of_round;
		scout->newest_of_round = scout->newest;
	}
}

static int note_time(struct scout *scout, uint64_t position, uint64_t time)
{
	scout->met_record = true;
	scout->newest = rs_max(scout->newest, time);
	if (scout->method != INDEXING || !time)
		return 0;
	if (!scout->index)
		scout->index = rs_time_index_create();
	if (!scout->index)
		return -ENOMEM;
	rs_time_index_note(scout->index, position, time);
	return 0;
}

static int hand_over(struct rs_order *order, const struct scout *scout,
		     const struct rs_block *block, struct ringspool_error *error)
{
	if (block->expanded || scout->walk.stream->is_pipe)
		return rs_sorter_add(order->sorter, &order->builder, error);
	return rs_sorter_add_stretch(order->sorter, &order->builder, methods[scout->method].pick,
				     error);
}

static int sort_block(struct rs_order *order, struct scout *scout, struct rs_block *block,
		      struct ringspool_error *error)
{
	struct rs_record record;

	while (rs_block_take(block, &record)) {
		const uint64_t position = rs_block_position_of(block, &record);

		if (!rs_type_is_given(record.header.type)) {
			heed_marker(scout, &record);
			continue;
		}
		rs_identify(&order->identifier, &record);
		if (note_time(scout, position, record.where.time))
			return rs_out_of_memory(error);
		if (!rs_pick_has(methods[scout->method].pick, &record))
			continue;
		if (!rs_batch_builder_has_room(&order->builder, record.header.size)) {
			const int result = hand_over(order, scout, block, error);

			if (result)
				return result;
		}
		rs_batch_builder_add(&order->builder, &record, position);
	}
	scout->floor.position = block->position;
	return hand_over(order, scout, block, error);
}

static uint64_t floor_of(const struct scout *scout)
{
	if (scout->method == BY_INDEX)
		return rs_time_index_at(scout->index, scout->floor.position);
	if (scout->method == INDEXING || scout->newest < STALL_ALLOWANCE)
		return 0;
	return rs_min(scout->newest_of_previous, scout->newest - STALL_ALLOWANCE);
}

/* Moves the scout with the lowest floor on by one block. */
static int scout_ahead(struct rs_order *order, struct ringspool_error *error)
{
	struct scout *scout = RS_CONTAINER(rs_heap_top(&order->scouting), struct scout, floor);
	const uint64_t offset = scout->walk.offset;
	struct rs_block block;
	const int found = rs_walk_next(&scout->walk, &block, error);
	const int result = found > 0 ? sort_block(order, scout, &block, error) : found;

	if (result)
		return result;
	order->quarters_done += (scout->walk.offset - offset) * methods[scout->method].quarters;
	rs_recording_progress(order->recording, order->quarters_done / 4, order->total);
	if (!found && scout->method == INDEXING && scout->index) {
		rs_time_index_complete(scout->index);
		start_trip(order, scout, BY_INDEX);
	} else if (!found) {
		rs_heap_pop(&order->scouting);
		return 0;
	}
	scout->floor.time = floor_of(scout);
	rs_heap_settle(&order->scouting);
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

	while (!(result = rs_sorter_take(order->sorter, rs_heap_top(&order->scouting), record,
					 error))) {
		if (!order->scouting.count) {
			report_late_records(order);
			return 0;
		}
		result = scout_ahead(order, error);
		if (result)
			return result;
	}
	if (result > 0 && record->where.time) {
		order->late_records += record->where.time < order->last_time;
		order->last_time = rs_max(order->last_time, record->where.time);
	}
	return result;
}
