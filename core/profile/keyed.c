#include "core/profile/keyed.h"

#include "core/base/buffer.h"

bool rs_keyed_grow(struct rs_keyed *array, size_t key_size, size_t item_size)
{
	const size_t capacity = rs_max(256, 2 * array->capacity);

	if (capacity >= INT32_MAX)
		return false;
	/* While there are few items, the first may well be written for each sample. */
	void *items = array->items ? reallocarray(array->items, capacity, item_size)
				   : rs_calloc_unshared(capacity, item_size);

	if (!items)
		return false;
	array->items = items;
	uint32_t *slots = calloc(2 * capacity, sizeof(*slots));

	if (!slots)
		return false;
	free(array->slots);
	array->slots = slots;
	array->capacity = capacity;
	for (size_t i = 0; i < array->count; i++)
		*rs_keyed_slot(array, (char *)items + i * item_size, key_size, item_size) =
			(uint32_t)i + 1;
	return true;
}

void rs_keyed_clear(struct rs_keyed *array)
{
	if (array->count)
		memset(array->slots, 0, 2 * array->capacity * sizeof(*array->slots));
	array->count = 0;
}

void rs_keyed_deinit(struct rs_keyed *array)
{
	free(array->items);
	free(array->slots);
	*array = (struct rs_keyed){ 0 };
}
