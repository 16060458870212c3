/* Finds the recordings of a series, and checks that they belong together. Private to core/read. */
#ifndef RS_READ_SERIES_LIST_H
#define RS_READ_SERIES_LIST_H

#include "core/read/series.h"

/* Zeroed means empty. */
struct rs_series_list {
	struct rs_series_entry *entries;
	size_t count, capacity;
	struct rs_header header; /* if there are several */
};

int rs_series_list_init(struct rs_series_list *list, const struct rs_inputs *inputs,
			const struct rs_notices *notices, struct ringspool_error *error);
void rs_series_list_deinit(struct rs_series_list *list);

/* Tells of restarts and missing segments among the entries that the slice needs. */
void rs_series_list_tell_gaps(const struct rs_series_list *list, const struct rs_slice *slice,
			      const struct rs_notices *notices);

static inline bool rs_series_entry_meets(const struct rs_series_entry *entry,
					 const struct rs_slice *slice)
{
	for (size_t i = 0; slice && i < slice->range_count; i++)
		if (entry->times.first <= slice->ranges[i].last &&
		    entry->times.last >= slice->ranges[i].first)
			return true;
	return !slice || !slice->range_count;
}

#endif
