/* Making a cut-off recording, ours or perf's, open in stock perf. */
#ifndef RS_REPAIR_REPAIR_H
#define RS_REPAIR_REPAIR_H

#include "core/read/reader.h"

struct rs_repair_totals {
	bool was_whole; /* there was nothing to mend */
	uint64_t samples;
	uint64_t bytes_cut; /* what followed the last whole record of each damaged file */
};

/*
 * Cuts each file back to its last whole record, completes the header and syncs both. With `copy`,
 * a path that must not exist, `path` is only read, and a failure leaves no copy. A recording that
 * is still being written gives -EBUSY: that includes a directory whose lock the caller holds.
 */
int rs_repair(const char *path, const char *copy, const struct rs_reader_options *options,
	      struct rs_repair_totals *totals, struct ringspool_error *error);

/* `cut_unreadable` is for a caller who knows that what cannot be read was never written. */
int rs_repair_in_place(const char *path, bool cut_unreadable, struct ringspool_error *error);

#endif
