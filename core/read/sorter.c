#include "core/read/sorter.h"

#include "core/base/files.h"
#include "core/read/spill_file.h"

#define BASE_MEMORY (28 * RS_MIB)
#define STREAM_MEMORY (160 * RS_KIB)

enum place {
	IN_MEMORY,
	IN_STREAM,
	IN_SPILL,
};

struct batch {
	struct rs_order_key key; /* of the next entry */
	enum place place;
	enum rs_pick pick; /* IN_STREAM */
	uint32_t size;     /* of the entries; IN_STREAM, of the stretch */
	uint32_t taken;
	union {
		uint8_t *entries;
		uint64_t offset; /* in the stream, or in the spill file */
	};
	uint64_t position; /* IN_STREAM */
};

/* A heap of batches, and the memory that their entries take. */
struct queue {
	struct rs_heap heap;
	size_t memory;
	size_t limit;
};

struct rs_sorter {
	struct rs_recording *recording;
	struct rs_identifier identifier;
	struct queue waiting;
	struct queue open;
	struct batch *spent; /* holds the record that was taken last */

	int spill; /* a temporary file of slots, each of which fits any batch */
	uint64_t spill_size;
	uint64_t *free_slots;
	size_t free_count;
	size_t free_capacity;

	struct rs_buffer stretch;
	struct rs_batch_builder builder;
};

static struct batch *first_on(const struct queue *queue)
{
	struct rs_order_key *key = rs_heap_top(&queue->heap);

	return key ? RS_CONTAINER(key, struct batch, key) : NULL;
}

static size_t memory_of(const struct batch *batch)
{
	return batch->place == IN_MEMORY ? batch->size + sizeof(*batch) : 0;
}

static void destroy_batch(struct batch *batch)
{
	if (batch && batch->place == IN_MEMORY)
		free(batch->entries);
	free(batch);
}

/* Takes the batch over, even on failure. */
static int enqueue(struct queue *queue, struct batch *batch, struct ringspool_error *error)
{
	if (rs_heap_push(&queue->heap, &batch->key)) {
		destroy_batch(batch);
		return rs_out_of_memory(error);
	}
	queue->memory += memory_of(batch);
	return 0;
}

static struct batch *dequeue(struct queue *queue)
{
	struct batch *batch = first_on(queue);

	rs_heap_pop(&queue->heap);
	queue->memory -= memory_of(batch);
	return batch;
}

static void clear_queue(struct queue *queue)
{
	for (size_t i = 0; i < queue->heap.count; i++)
		destroy_batch(RS_CONTAINER(queue->heap.keys[i], struct batch, key));
	rs_heap_deinit(&queue->heap);
}

struct rs_sorter *rs_sorter_create(struct rs_recording *recording)
{
	struct rs_sorter *sorter = calloc(1, sizeof(*sorter));
	const size_t memory = recording->options.sort_memory
				      ? recording->options.sort_memory
				      : BASE_MEMORY + recording->stream_count * STREAM_MEMORY;

	if (!sorter)
		return NULL;
	sorter->recording = recording;
	sorter->identifier.header = &recording->header;
	sorter->waiting.limit = memory / 3;
	sorter->open.limit = memory - memory / 3;
	sorter->spill = -1;
	return sorter;
}

void rs_sorter_destroy(struct rs_sorter *sorter)
{
	if (!sorter)
		return;
	clear_queue(&sorter->waiting);
	clear_queue(&sorter->open);
	destroy_batch(sorter->spent);
	rs_close(&sorter->spill);
	rs_buffer_deinit(&sorter->stretch);
	free(sorter->free_slots);
	free(sorter);
}

static int spill(struct rs_sorter *sorter, struct batch *batch)
{
	if (sorter->spill < 0)
		sorter->spill = rs_spill_file_open();
	if (sorter->spill < 0)
		return sorter->spill;
	const uint64_t slot =
		sorter->free_count ? sorter->free_slots[--sorter->free_count] : sorter->spill_size;
	const int result = rs_write_at(sorter->spill, batch->entries, batch->size, slot);

	if (result)
		return result;
	sorter->spill_size = rs_max(sorter->spill_size, slot + RS_BATCH_MOST);
	free(batch->entries);
	batch->place = IN_SPILL;
	batch->offset = slot;
	return 0;
}

static int load_from_spill(struct rs_sorter *sorter, struct batch *batch,
			   struct ringspool_error *error)
{
	const uint64_t slot = batch->offset;

	batch->place = IN_MEMORY;
	batch->entries = malloc(batch->size);
	if (!batch->entries || rs_array_reserve(&sorter->free_slots, &sorter->free_capacity,
						sorter->free_count + 1, sizeof(slot)))
		return rs_out_of_memory(error);
	sorter->free_slots[sorter->free_count++] = slot;
	const int result = rs_read_at(sorter->spill, batch->entries, batch->size, slot);

	return result ? rs_spill_file_fail(error, result) : 0;
}

/* Moves the builder's records into the batch. */
static int fill(struct batch *batch, struct rs_batch_builder *builder,
		struct ringspool_error *error)
{
	*batch = (struct batch){ .key = builder->least, .size = (uint32_t)builder->size };
	batch->entries = rs_batch_builder_sort(builder);
	rs_batch_builder_clear(builder);
	return batch->entries ? 0 : rs_out_of_memory(error);
}

static int load_from_stream(struct rs_sorter *sorter, struct batch *batch,
			    struct ringspool_error *error)
{
	struct rs_stream *stream = &sorter->recording->streams[batch->key.stream];
	struct rs_record record;

	sorter->stretch.size = 0;
	uint8_t *bytes = rs_buffer_extend(&sorter->stretch, batch->size);
	const int result =
		bytes ? rs_stream_peek(stream, batch->offset, bytes, batch->size) : -ENOMEM;
	struct rs_block block = { .records = rs_cursor_over(bytes, batch->size),
				  .stream = batch->key.stream,
				  .offset = batch->offset,
				  .position = batch->position };

	if (result)
		return rs_fail(error, result, "cannot read %s: %m", stream->path);
	while (rs_block_take(&block, &record)) {
		if (!rs_type_is_given(record.header.type))
			continue;
		rs_identify(&sorter->identifier, &record);
		if (rs_pick_has(batch->pick, &record) &&
		    rs_batch_builder_has_room(&sorter->builder, record.header.size))
			rs_batch_builder_add(&sorter->builder, &record,
					     rs_block_position_of(&block, &record));
	}
	if (!sorter->builder.count)
		return rs_fail(error, -ESTALE, "%s changed while it was being read", stream->path);
	return fill(batch, &sorter->builder, error);
}

static int add(struct rs_sorter *sorter, struct rs_batch_builder *builder, bool park,
	       struct ringspool_error *error)
{
	if (!builder->count)
		return 0;
	struct batch *batch = malloc(sizeof(*batch));
	int result = batch ? fill(batch, builder, error) : rs_out_of_memory(error);

	if (!result && park && (result = spill(sorter, batch)))
		rs_spill_file_fail(error, result);
	if (!result)
		return enqueue(&sorter->waiting, batch, error);
	destroy_batch(batch);
	return result;
}

static bool is_full(const struct queue *queue)
{
	return queue->memory > queue->limit;
}

int rs_sorter_add(struct rs_sorter *sorter, struct rs_batch_builder *builder,
		  struct ringspool_error *error)
{
	return add(sorter, builder, is_full(&sorter->waiting), error);
}

int rs_sorter_add_stretch(struct rs_sorter *sorter, struct rs_batch_builder *builder,
			  enum rs_pick pick, struct ringspool_error *error)
{
	if (!builder->count || !is_full(&sorter->waiting))
		return add(sorter, builder, false, error);
	struct batch *batch = malloc(sizeof(*batch));

	if (!batch)
		return rs_out_of_memory(error);
	*batch = (struct batch){
		.key = builder->least,
		.place = IN_STREAM,
		.pick = pick,
		.size = (uint32_t)(builder->end_offset - builder->first_offset),
		.offset = builder->first_offset,
		.position = builder->first_position,
	};
	rs_batch_builder_clear(builder);
	return enqueue(&sorter->waiting, batch, error);
}

/* Takes the first entry of the open batches. Of `where`, it fills only the time. */
static uint64_t take_entry(struct rs_sorter *sorter, struct rs_record *record)
{
	struct batch *batch = first_on(&sorter->open);
	const struct rs_entry *entry = (const struct rs_entry *)(batch->entries + batch->taken);

	record->header = entry->header;
	record->bytes = batch->entries + batch->taken + offsetof(struct rs_entry, header);
	record->where.time = entry->key.time;
	record->stream = entry->key.stream;
	record->offset = entry->offset;
	batch->taken += (uint32_t)rs_entry_size(entry->header.size);
	if (batch->taken < batch->size) {
		batch->key = ((const struct rs_entry *)(batch->entries + batch->taken))->key;
		rs_heap_settle(&sorter->open.heap);
	} else {
		destroy_batch(sorter->spent);
		sorter->spent = dequeue(&sorter->open);
	}
	return entry->key.position;
}

static int park_open_batches(struct rs_sorter *sorter, struct ringspool_error *error)
{
	while (sorter->open.heap.count) {
		struct rs_record record;
		const uint64_t position = take_entry(sorter, &record);

		if (!rs_batch_builder_has_room(&sorter->builder, record.header.size)) {
			const int result = add(sorter, &sorter->builder, true, error);

			if (result)
				return result;
		}
		rs_batch_builder_add(&sorter->builder, &record, position);
	}
	return add(sorter, &sorter->builder, true, error);
}

static int open_first_waiting(struct rs_sorter *sorter, struct ringspool_error *error)
{
	struct batch *batch = dequeue(&sorter->waiting);
	int result = is_full(&sorter->open) ? park_open_batches(sorter, error) : 0;

	if (!result && batch->place == IN_SPILL)
		result = load_from_spill(sorter, batch, error);
	if (!result && batch->place == IN_STREAM)
		result = load_from_stream(sorter, batch, error);
	if (!result)
		return enqueue(&sorter->open, batch, error);
	destroy_batch(batch);
	return result;
}

int rs_sorter_take(struct rs_sorter *sorter, const struct rs_order_key *bound,
		   struct rs_record *record, struct ringspool_error *error)
{
	const struct rs_order_key *open = rs_heap_top(&sorter->open.heap);
	const struct rs_order_key *waiting = rs_heap_top(&sorter->waiting.heap);
	const bool due = waiting && (!open || rs_key_before(waiting, open));
	const struct rs_order_key *first = due ? waiting : open;

	if (!first || (bound && !rs_key_before(first, bound)))
		return 0;
	const int result = due ? open_first_waiting(sorter, error) : 0;

	if (result)
		return result;
	take_entry(sorter, record);
	rs_identify(&sorter->identifier, record);
	return 1;
}
