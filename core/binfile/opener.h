/* Opens mapped files without hanging on a dead FUSE or network mount. For one thread. */
#ifndef RS_BINFILE_OPENER_H
#define RS_BINFILE_OPENER_H

#include "core/format/task_records.h"

#define RS_MOST_SILENT_DEVICES 4

struct rs_silent_device {
	uint32_t major, minor;
	uint64_t until; /* it is left alone before this time */
};

/* Zeroed means new. Owns nothing. */
struct rs_opener {
	struct rs_silent_device silent[RS_MOST_SILENT_DEVICES];
};

/*
 * As rs_open_mapped(), on a thread that is left behind after `seconds`, which gives -ETIMEDOUT. For
 * a minute, that device then gives -EBUSY at once, as all do while there are too many such.
 */
int rs_opener_open(struct rs_opener *opener, const struct rs_mmap_record *mapping, int seconds,
		   struct rs_build_id *id);

#endif
