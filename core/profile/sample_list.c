#include "core/profile/sample_list.h"

#include "core/base/buffer.h"
#include "core/base/map.h"

/* The choice depends on the sample alone, so it is the same in whatever order samples come. */
static bool is_kept(const struct rs_listed_sample *sample, unsigned int halvings)
{
	const uint64_t key[] = { sample->time, (uint32_t)sample->tid };

	return !halvings || rs_hash_bytes(key, sizeof(key)) * UINT64_C(0x9e3779b97f4a7c15) >>
				    (64 - halvings) < (sample->by_period ? sample->period : 1);
}

static void thin_out(struct rs_sample_list *list, unsigned int halvings)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++)
		if (is_kept(&list->items[i], halvings))
			list->items[kept++] = list->items[i];
	list->count = kept;
	list->halvings = halvings;
}

int rs_sample_list_add(struct rs_sample_list *list, const struct rs_listed_sample *sample)
{
	while (list->count == RS_MOST_LISTED_SAMPLES && list->halvings < 63 &&
	       is_kept(sample, list->halvings))
		thin_out(list, list->halvings + 1);
	if (list->count == RS_MOST_LISTED_SAMPLES || !is_kept(sample, list->halvings))
		return 0;
	if (rs_array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(*sample)))
		return -ENOMEM;
	list->items[list->count++] = *sample;
	return 0;
}

int rs_sample_list_move(struct rs_sample_list *into, struct rs_sample_list *from)
{
	int result = 0;

	if (from->halvings > into->halvings)
		thin_out(into, from->halvings);
	for (size_t i = 0; !result && i < from->count; i++)
		result = rs_sample_list_add(into, &from->items[i]);
	from->count = 0;
	from->halvings = into->halvings;
	return result;
}
