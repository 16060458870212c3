/*
 * A worker's view of one forward ring. Positions count bytes since the ring was made and never
 * wrap: released <= claimed <= goal <= head.
 */
#ifndef RS_CAPTURE_RING_H
#define RS_CAPTURE_RING_H

#include "core/source/source.h"

#include <sys/uio.h>

struct rs_ring {
	enum rs_ring_kind kind;
	uint32_t number; /* within its worker */
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size;
	uint64_t claimed; /* everything before this has entered the pipeline */
	uint64_t goal;    /* where the current pass ends */
	uint64_t lost;    /* by the LOST records that were claimed */
	uint64_t dropped; /* samples that were claimed and then not written */
};

/* Whole records of one ring. */
struct rs_span {
	uint64_t start;
	size_t size;
	uint64_t samples;
};

/* The end of what the kernel has published. */
static inline uint64_t rs_ring_head(const struct rs_ring *ring)
{
	/* Pairs with the kernel's store of data_head: its records are whole before we read them. */
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/* Hands everything before `position` back to the kernel, which may overwrite it at once. */
static inline void rs_ring_release(struct rs_ring *ring, uint64_t position)
{
	/* Pairs with the kernel's read of data_tail: our reads finish before its writes. */
	if (position > __atomic_load_n(&ring->page->data_tail, __ATOMIC_RELAXED))
		__atomic_store_n(&ring->page->data_tail, position, __ATOMIC_RELEASE);
}

static inline uint8_t *rs_ring_at(const struct rs_ring *ring, uint64_t position)
{
	return ring->data + (position & (ring->size - 1));
}

/* Records are multiples of 8 bytes, so a header never wraps. */
static inline const struct perf_event_header *rs_ring_header(const struct rs_ring *ring,
							     uint64_t position)
{
	return (const struct perf_event_header *)rs_ring_at(ring, position);
}

/* Claims the next records before the goal, as many as fit in `most` bytes: perhaps none. */
struct rs_span rs_ring_claim(struct rs_ring *ring, size_t most);

/* Points one part at the bytes, or two if they wrap, and returns how many. */
int rs_ring_parts(const struct rs_ring *ring, uint64_t start, size_t size, struct iovec parts[2]);
void rs_ring_copy(const struct rs_ring *ring, uint64_t start, size_t size, void *to);
/* The same for bytes that only a device will read: they bypass the CPU's caches where it can. */
void rs_ring_copy_for_device(const struct rs_ring *ring, uint64_t start, size_t size, void *to);

#endif
