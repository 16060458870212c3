/* Gathers copies of records into small batches, the unit in which they are sorted and stored. */
#ifndef RS_READ_BATCH_H
#define RS_READ_BATCH_H

#include "core/read/block.h"
#include "core/read/heap.h"

/* A batch is a series of these, each followed by its record and padded to 8 bytes. */
struct rs_entry {
	struct rs_order_key key;
	uint64_t offset;
	struct perf_event_header header; /* the start of the record */
};

#define RS_BATCH_USUAL (32 * RS_KIB)
#define RS_BATCH_MOST (68 * RS_KIB) /* a batch of one record may exceed the usual size */

static inline size_t rs_entry_size(size_t record_size)
{
	return offsetof(struct rs_entry, header) + rs_round_up(record_size, 8);
}

/* Which of a block's records are wanted. */
enum rs_pick {
	RS_PICK_ALL,
	RS_PICK_UNTIMED,
	RS_PICK_TIMED,
};

static inline bool rs_pick_has(enum rs_pick pick, const struct rs_record *record)
{
	return pick == RS_PICK_ALL || (pick == RS_PICK_TIMED) == (record->where.time != 0);
}

/* Zeroed means empty. */
struct rs_batch_builder {
	size_t size;
	size_t count;
	bool unsorted;
	struct rs_order_key least;
	struct rs_order_key last;
	/* Where the first record starts and the last one ends, in the order they were added. */
	uint64_t first_position;
	uint64_t first_offset;
	uint64_t end_offset;
	_Alignas(struct rs_entry) uint8_t entries[RS_BATCH_MOST];
};

static inline bool rs_batch_builder_has_room(const struct rs_batch_builder *builder,
					     size_t record_size)
{
	return !builder->size || builder->size + rs_entry_size(record_size) <= RS_BATCH_USUAL;
}

void rs_batch_builder_add(struct rs_batch_builder *builder, const struct rs_record *record,
			  uint64_t position);
/* A sorted copy of the entries, for the caller to free. NULL when out of memory. */
uint8_t *rs_batch_builder_sort(const struct rs_batch_builder *builder);
void rs_batch_builder_clear(struct rs_batch_builder *builder);

#endif
