/*
 * A spool turns an engine's short, failed and unordered completions into whole writes that retire
 * in the order in which they were pushed. The first failure cancels every later write.
 */
#ifndef RS_URING_SPOOL_H
#define RS_URING_SPOOL_H

#include "uring/file.h"

/* The caller fills in `io`'s offset and parts. The spool changes both as it writes. */
struct rs_spool_write {
	struct rs_io io;
	struct rs_spool_file *file;
	bool after_earlier; /* starts only when every earlier write has retired */

	/* When it retires: how much of its start is in the file, and 0 or a negative errno. */
	uint64_t written;
	int error;

	/* For the spool's own use. */
	struct rs_spool *spool;
	struct rs_spool_write *next;
	bool finished;
};

/* The caller fills in the first two members and zeroes the rest. */
struct rs_spool {
	struct rs_engine *engine;
	/* May be called from within rs_spool_push, and must not push. */
	void (*retire)(struct rs_spool *spool, struct rs_spool_write *write);

	int error; /* of the first write that failed */
	struct rs_spool_write *oldest, *unstarted, *newest;
};

/* The write and its bytes must stay as they are until it retires. */
void rs_spool_push(struct rs_spool *spool, struct rs_spool_write *write);

#endif
