/*
 * The backlog is memory that holds records while the disk cannot take them. All workers share one
 * limit. Each maps its own chunks, so the memory is on its own node.
 */
#ifndef RS_BACKLOG_BACKLOG_H
#define RS_BACKLOG_BACKLOG_H

#include "core/base/common.h"

#include <stdatomic.h>

#define RS_SMALL_CHUNK (256 * RS_KIB)
#define RS_HUGE_PAGE (2 * RS_MIB)

/* The caller sets `limit` and zeroes the rest. Any thread may use it. */
struct rs_backlog {
	uint64_t limit;
	_Atomic uint64_t held; /* with the chunks that are kept for reuse */
	_Atomic uint64_t used;
	_Atomic uint64_t peak;
};

/* A run of whole records, which lay between these two positions of one ring. */
struct rs_chunk {
	struct rs_chunk *next;
	size_t size; /* with this header */
	uint64_t start, end;
	_Alignas(64) uint8_t records[];
};

static inline size_t rs_chunk_room(const struct rs_chunk *chunk)
{
	return chunk->size - sizeof(*chunk) - (chunk->end - chunk->start);
}

/* Maps memory that the kernel may back with huge pages, for munmap(). NULL on failure. */
void *rs_map_huge_pages(size_t size);

/* One worker's chunks. The caller sets `backlog` and zeroes the rest. */
struct rs_chunk_pool {
	struct rs_backlog *backlog;
	struct rs_chunk *spare; /* the most recently used first, since its pages are the warmest */
	size_t spare_count, used_count;
};

/* Counts other memory against the limit. With `force` it succeeds even past the limit. */
bool rs_backlog_charge(struct rs_backlog *backlog, uint64_t bytes, bool force);
void rs_backlog_refund(struct rs_backlog *backlog, uint64_t bytes);

/* Gives a chunk of which only the size is set, or NULL when the backlog is full. */
struct rs_chunk *rs_chunk_get(struct rs_chunk_pool *pool);
void rs_chunk_put(struct rs_chunk_pool *pool, struct rs_chunk *chunk);
/* Gives half of the spare chunks back to the kernel. A worker calls it once a second. */
void rs_chunk_pool_shrink(struct rs_chunk_pool *pool);
/* Every chunk must have been put back. */
void rs_chunk_pool_deinit(struct rs_chunk_pool *pool);

#endif
