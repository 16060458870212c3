/* Finds the ranges of --time that overlap a loss or a wait. */
#ifndef RS_PROFILE_RANGES_H
#define RS_PROFILE_RANGES_H

#include "core/read/slice.h"

/* Finds the first of the slice's ranges that reaches `from`, without what lies before that. */
static inline bool rs_slice_next_range(const struct rs_slice *slice, uint64_t from,
				       struct rs_time_range *next)
{
	bool found = false;

	for (size_t i = 0; i < slice->range_count; i++) {
		const struct rs_time_range *range = &slice->ranges[i];

		if (range->last >= from && (!found || rs_max(range->first, from) < next->first)) {
			*next = (struct rs_time_range){ rs_max(range->first, from), range->last };
			found = true;
		}
	}
	return found;
}

#endif
