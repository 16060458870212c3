#include "core/read/time_index.h"

#define FIRST_SHIFT 12

struct rs_time_index *rs_time_index_create(void)
{
	struct rs_time_index *floors = malloc(sizeof(*floors));

	if (!floors)
		return NULL;
	floors->shift = FIRST_SHIFT;
	for (size_t i = 0; i < RS_TIME_INDEX_SIZE; i++)
		floors->times[i] = UINT64_MAX;
	return floors;
}

static void coarsen(struct rs_time_index *floors)
{
	for (size_t i = 0; i < RS_TIME_INDEX_SIZE; i++)
		floors->times[i] = i < RS_TIME_INDEX_SIZE / 2
					   ? rs_min(floors->times[2 * i], floors->times[2 * i + 1])
					   : UINT64_MAX;
	floors->shift++;
}

void rs_time_index_note(struct rs_time_index *floors, uint64_t position, uint64_t time)
{
	while (position >> floors->shift >= RS_TIME_INDEX_SIZE)
		coarsen(floors);
	uint64_t *least = &floors->times[position >> floors->shift];

	*least = rs_min(*least, time);
}

void rs_time_index_complete(struct rs_time_index *floors)
{
	for (size_t i = RS_TIME_INDEX_SIZE - 1; i; i--)
		floors->times[i - 1] = rs_min(floors->times[i - 1], floors->times[i]);
}

uint64_t rs_time_index_at(const struct rs_time_index *floors, uint64_t position)
{
	const uint64_t index = position >> floors->shift;

	return index < RS_TIME_INDEX_SIZE ? floors->times[index] : UINT64_MAX;
}
