/* Repairs a truncated recording, ours or perf's, so that stock perf opens it. */
#ifndef RS_REPAIR_REPAIR_H
#define RS_REPAIR_REPAIR_H

#include "core/read/reader.h"

struct rs_repair_totals {
	bool was_whole; /* there was nothing to repair */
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

/*
 * Repairs `name` in the folder `parent`, in place. With `cut_unreadable`, a file is also truncated
 * at a read error. Set it only if the writes to that part are known to have failed.
 */
int rs_repair_at(int parent, const char *name, bool cut_unreadable, struct ringspool_error *error);

#endif
