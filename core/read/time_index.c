#include "core/read/time_index.h"

#define FIRST_SHIFT 12

struct rs_time_index *rs_time_index_create(void)
{
	struct rs_time_index *index = malloc(sizeof(*index));

	if (!index)
		return NULL;
	index->shift = FIRST_SHIFT;
	for (size_t i = 0; i < RS_TIME_INDEX_SIZE; i++)
		index->times[i] = UINT64_MAX;
	return index;
}

static void coarsen(struct rs_time_index *index)
{
	for (size_t i = 0; i < RS_TIME_INDEX_SIZE; i++)
		index->times[i] = i < RS_TIME_INDEX_SIZE / 2
					  ? rs_min(index->times[2 * i], index->times[2 * i + 1])
					  : UINT64_MAX;
	index->shift++;
}

void rs_time_index_note(struct rs_time_index *index, uint64_t position, uint64_t time)
{
	while (position >> index->shift >= RS_TIME_INDEX_SIZE)
		coarsen(index);
	uint64_t *least = &index->times[position >> index->shift];

	*least = rs_min(*least, time);
}

void rs_time_index_complete(struct rs_time_index *index)
{
	for (size_t i = RS_TIME_INDEX_SIZE - 1; i; i--)
		index->times[i - 1] = rs_min(index->times[i - 1], index->times[i]);
}

uint64_t rs_time_index_at(const struct rs_time_index *index, uint64_t position)
{
	const uint64_t slot = position >> index->shift;

	return slot < RS_TIME_INDEX_SIZE ? index->times[slot] : UINT64_MAX;
}
