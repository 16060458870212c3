#include "core/read/batch.h"

#define MOST_ENTRIES (RS_BATCH_USUAL / sizeof(struct rs_entry))

void rs_batch_builder_add(struct rs_batch_builder *builder, const struct rs_record *record,
			  uint64_t position)
{
	const struct rs_order_key key = { record->where.time, record->stream, position };
	uint8_t *at = builder->entries + builder->size;
	struct rs_entry *entry = (struct rs_entry *)at;

	if (!builder->count++) {
		builder->least = key;
		builder->first_position = position;
		builder->first_offset = record->offset;
	} else if (rs_key_before(&key, &builder->last)) {
		builder->unsorted = true;
		if (rs_key_before(&key, &builder->least))
			builder->least = key;
	}
	builder->last = key;
	builder->end_offset = record->offset + record->header.size;
	builder->size += rs_entry_size(record->header.size);
	entry->key = key;
	entry->offset = record->offset;
	memcpy(at + offsetof(struct rs_entry, header), record->bytes, record->header.size);
}

static int compare_entries(const void *left, const void *right)
{
	const struct rs_entry *const *a = left, *const *b = right;

	return rs_key_before(&(*b)->key, &(*a)->key) - rs_key_before(&(*a)->key, &(*b)->key);
}

uint8_t *rs_batch_builder_sort(const struct rs_batch_builder *builder)
{
	const struct rs_entry *entries[MOST_ENTRIES];
	uint8_t *sorted = malloc(builder->size);

	if (!sorted)
		return NULL;
	if (!builder->unsorted)
		return memcpy(sorted, builder->entries, builder->size);
	for (size_t i = 0, at = 0; i < builder->count; i++) {
		entries[i] = (const struct rs_entry *)(builder->entries + at);
		at += rs_entry_size(entries[i]->header.size);
	}
	qsort(entries, builder->count, sizeof(entries[0]), compare_entries);
	uint8_t *to = sorted;

	for (size_t i = 0; i < builder->count; i++)
		to = mempcpy(to, entries[i], rs_entry_size(entries[i]->header.size));
	return sorted;
}

void rs_batch_builder_clear(struct rs_batch_builder *builder)
{
	builder->size = 0;
	builder->count = 0;
	builder->unsorted = false;
}
