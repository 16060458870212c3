/* Writes a recording, or a slice of it, as one time-ordered perf.data file. */
#ifndef RS_CONVERT_MERGE_H
#define RS_CONVERT_MERGE_H

#include "core/read/series.h"
#include "core/unwind/unwinder.h"

/* Borrows all that it points to. */
struct rs_merge {

	const char *output;    /* a file, or "-" */
	int compression_level; /* 0 for none */
	const struct rs_slice *slice;
	struct rs_unwinder *unwinder; /* replaces stack dumps with call chains; may be NULL */
	const struct rs_notices *notices;
};

struct rs_merge_totals {
	uint64_t samples;
	uint64_t bytes;
};

/* Makes the pass over `series`. A failure leaves an existing output file unchanged. */
int rs_merge_run(struct rs_series *series, const struct rs_merge *merge,
		 struct rs_merge_totals *totals, struct ringspool_error *error);

#endif
