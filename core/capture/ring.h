/*
 * A worker's view of one forward ring. Positions count bytes since the ring was made and never
 * wrap: released <= claimed <= end <= seen <= head.
 *
 * The ring can be spilled: its oldest records move to chunks in the backlog, and the kernel gets
 * their room back. They keep their positions, so to a reader the ring has just become longer.
 */
#ifndef RS_CAPTURE_RING_H
#define RS_CAPTURE_RING_H

#include "core/backlog/backlog.h"
#include "core/format/kernel_addresses.h"
#include "core/format/metadata.h"
#include "core/format/throttling.h"
#include "core/source/source.h"

#include <stdatomic.h>
#include <sys/uio.h>

/* What all workers note together about their samples. Zeroed, it notes nothing. */
struct rs_sample_notes {
	const struct rs_header *header;
	atomic_bool *sampled; /* for each of its events: it has had a sample */
	struct rs_kernel_addresses *kernel_addresses; /* or NULL */
};

struct rs_ring {
	enum rs_ring_kind kind;
	uint32_t number; /* within its worker */
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size;
	uint64_t claimed; /* everything before this has entered the pipeline */
	uint64_t end;     /* where the current pass ends */
	uint64_t seen;    /* where the last pass that has begun ends */

	uint64_t spilled; /* the kernel's ring no longer has what lies before this */
	struct rs_chunk *first, *last;
	struct rs_chunk_pool *chunks; /* where they came from */
	bool backlog_full;            /* at the last spill */

	/* What the claimed records say. */
	size_t time_offset; /* of the time in a sample, or 0 if samples differ in that */
	struct rs_time_bounds times;
	struct rs_sample_notes notes;
	uint64_t last_id;                         /* of the last sample */
	const struct rs_header_event *last_event; /* of that id, or NULL */
	struct rs_throttling throttling;
	struct rs_stack_counts stacks; /* of the samples that were unwound */
	uint64_t lost;                 /* by LOST records */
	uint64_t lost_by_hardware;     /* by LOST_SAMPLES records, as PEBS makes them */
	uint64_t dropped;              /* samples that were claimed and then not written */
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
void rs_ring_release(struct rs_ring *ring, uint64_t position);

/* Of what was spilled, only the first chunk can be reached. A claim does not go past its end. */
static inline uint8_t *rs_ring_at(const struct rs_ring *ring, uint64_t position)
{
	if (position < ring->spilled)
		return ring->first->records + (position - ring->first->start);
	return ring->data + (position & (ring->size - 1));
}

/* The bytes that can be claimed now. There may be more after a release. */
static inline uint64_t rs_ring_claimable(const struct rs_ring *ring)
{
	return rs_min(ring->end, ring->first ? ring->first->end : UINT64_MAX) - ring->claimed;
}

/* Records are multiples of 8 bytes, so a header never wraps. */
static inline const struct perf_event_header *rs_ring_header(const struct rs_ring *ring,
							     uint64_t position)
{
	return (const struct perf_event_header *)rs_ring_at(ring, position);
}

/* Moves records up to `seen` into chunks, as far as there are any. No write may use the ring. */
void rs_ring_spill(struct rs_ring *ring, struct rs_chunk_pool *chunks);

/* Claims the next records, as many as fit in `most` bytes: perhaps none. */
struct rs_span rs_ring_claim(struct rs_ring *ring, size_t most);

/* Points one part at the bytes, or two if they wrap, and returns how many. */
int rs_ring_parts(const struct rs_ring *ring, uint64_t start, size_t size, struct iovec parts[2]);
void rs_ring_copy(const struct rs_ring *ring, uint64_t start, size_t size, void *to);
/* The same for bytes that no CPU will read soon: they bypass the CPU's caches where it can. */
void rs_ring_copy_uncached(const struct rs_ring *ring, uint64_t start, size_t size, void *to);

#endif
