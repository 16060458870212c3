/* Files without a name in $TMPDIR, for what does not fit in memory. Thread-safe. */
#ifndef RS_READ_SPILL_FILE_H
#define RS_READ_SPILL_FILE_H

#include "core/base/error.h"

/* The fd of a new one, which the caller owns, or a negative errno. */
int rs_spill_file_open(void);
/* Fills `error` for a failure to use one, and returns `code`. */
int rs_spill_file_fail(struct ringspool_error *error, int code);

#endif
