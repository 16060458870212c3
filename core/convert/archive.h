/* Adds to a recording the files that name its samples. */
#ifndef RS_CONVERT_ARCHIVE_H
#define RS_CONVERT_ARCHIVE_H

#include "core/unwind/binaries.h"

struct rs_archive_totals {
	uint64_t added, bytes;
	uint64_t present;         /* were there already */
	uint64_t linked_jit_maps; /* left out */
};

/*
 * Copies the file of each of `binaries` that was found, and with `debug` its debug file, into the
 * symbols folder of `recording`, and syncs that. The records and the header are left alone.
 */
int rs_archive(const char *recording, const struct rs_sampled_binaries *binaries, bool debug,
	       struct rs_archive_totals *totals, struct ringspool_error *error);

#endif
