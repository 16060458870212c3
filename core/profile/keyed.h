/*
 * An array of equal items that are also found by their leading bytes, the key. Calls give the
 * sizes, so that the compiler sees constants: both are multiples of 8. For one thread.
 */
#ifndef RS_PROFILE_KEYED_H
#define RS_PROFILE_KEYED_H

#include "core/base/common.h"

/* Zeroed means empty. */
struct rs_keyed {
	void *items; /* in the order in which they were added */
	size_t count;
	size_t capacity;
	uint32_t *slots; /* an index plus one, or 0; twice as many as the capacity */
};

/* The slot that holds the key, or the free one where it belongs. */
static inline uint32_t *rs_keyed_slot(const struct rs_keyed *array, const void *key,
				      size_t key_size, size_t item_size)
{
	uint64_t hash = 0, word;

	for (size_t at = 0; at < key_size; at += sizeof(word)) {
		memcpy(&word, (const char *)key + at, sizeof(word));
		hash = (hash ^ hash >> 32 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
	}
	for (size_t at = hash >> 32 ^ hash >> 48;; at++) {
		uint32_t *slot = &array->slots[at & (2 * array->capacity - 1)];

		if (!*slot ||
		    !memcmp((char *)array->items + (*slot - 1) * item_size, key, key_size))
			return slot;
	}
}

bool rs_keyed_grow(struct rs_keyed *array, size_t key_size, size_t item_size);

/* Finds the item, or adds it with zeros after its key. It may move. NULL when out of memory. */
static inline void *rs_keyed_get(struct rs_keyed *array, const void *key, size_t key_size,
				 size_t item_size)
{
	if (array->count == array->capacity && !rs_keyed_grow(array, key_size, item_size))
		return NULL;
	rs_assert(array->items);
	uint32_t *slot = rs_keyed_slot(array, key, key_size, item_size);

	if (*slot)
		return (char *)array->items + (*slot - 1) * item_size;
	char *item = (char *)array->items + array->count * item_size;

	*slot = (uint32_t)++array->count;
	memset(item + key_size, 0, item_size - key_size);
	return memcpy(item, key, key_size);
}

/* Drops the items and keeps the memory. */
void rs_keyed_clear(struct rs_keyed *array);
void rs_keyed_deinit(struct rs_keyed *array);

#endif
