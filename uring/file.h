/*
 * A file that a spool writes, and the upkeep that runs beside the writes of a buffered one: space
 * is allocated ahead of them, and pages are written back and evicted behind them.
 *
 * RWF_DONTCACHE would evict too, but starts the writeback within the write, so a disk that stalls
 * holds the writer's memory. Here the page cache takes up the stall. Writeback also keeps two
 * seconds behind and goes in small steps: a burst that outruns the disk would fill its queue, and
 * the writes would then wait behind that for the file system's own reads.
 */
#ifndef RS_URING_FILE_H
#define RS_URING_FILE_H

#include "uring/engine.h"

/* What O_DIRECT writes are aligned to, in memory and in the file. */
#define RS_BLOCK_SIZE 4096

#define RS_LAG_STEPS 16

enum rs_caching {
	RS_CACHING_UNMANAGED,    /* a pipe or a device */
	RS_CACHING_DIRECT,       /* O_DIRECT */
	RS_CACHING_WRITE_BEHIND, /* buffered */
	RS_CACHING_PREALLOCATED, /* the same, with space past the end that ftruncate gives back */
};

struct rs_spool_file {
	int fd;
	enum rs_caching caching;
	size_t busy;         /* operations that still use the fd */
	int writeback_error; /* written bytes are gone, and fsync will not say so */

	/* For the upkeep's own use. */
	struct rs_io ahead, behind;
	bool allocating, evicting;
	uint64_t step, sizes[RS_LAG_STEPS];
	uint64_t aged; /* what lies before this is due for eviction */
	struct rs_engine *engine;
};

/* Does not own the fd. Gives 0 or a negative errno. */
int rs_spool_file_init(struct rs_spool_file *file, int fd, enum rs_caching caching);

/* Changes how later writes are cached. None may be in flight. */
int rs_spool_file_set_caching(struct rs_spool_file *file, enum rs_caching caching);

/* Starts whatever upkeep is due, now that the file is written up to `size`. */
void rs_spool_file_tend(struct rs_spool_file *file, struct rs_engine *engine, uint64_t size);

#endif
