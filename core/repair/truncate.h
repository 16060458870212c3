/* Truncates a scanned recording's header file after its last whole record, and fixes the header. */
#ifndef RS_REPAIR_TRUNCATE_H
#define RS_REPAIR_TRUNCATE_H

#include "core/read/reader.h"

/* Whether the file has its attrs after its records, as newer versions of perf inject write it. */
bool rs_truncate_would_cut_events(int fd);

/* Makes the header that the repaired recording will have. Gives 0 or -ENOMEM. */
int rs_repaired_header(const struct rs_reader *reader, struct rs_header *header,
		       const struct rs_notices *notices);

/*
 * `fd` holds the recording's first stream, the one with its header, at least up to its whole end.
 * Completes it with `header`, and syncs it. Gives 0 or a negative errno.
 */
int rs_truncate_and_fix(const struct rs_reader *reader, const struct rs_header *header, int fd);

#endif
