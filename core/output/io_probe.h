/* Which write paths work in a folder, found by trying them. */
#ifndef RS_OUTPUT_IO_PROBE_H
#define RS_OUTPUT_IO_PROBE_H

#include "core/base/common.h"

/* Each is 0 if it works, or the negative errno that it gave. */
struct rs_io_support {
	int io_uring;
	int direct;        /* O_DIRECT from our own buffers, as `staged` likes */
	int ring;          /* mapping a perf ring; if this failed, so do the next two */
	int ring_buffered; /* a write from a perf ring, as `zero-copy` needs */
	int ring_direct;   /* the same with O_DIRECT: no CPU copy at all */
};

/* Both leave nothing behind, and fail if they cannot write there. `io_uring` is set even then. */
int rs_io_probe(const char *directory, struct rs_io_support *support);
/* The file system alone, with a block of a ring that is already mapped, or NULL. */
int rs_io_probe_at(int directory, const void *ring_block, struct rs_io_support *support);

#endif
