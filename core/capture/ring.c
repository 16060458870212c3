#include "core/capture/ring.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define CACHE_LINE 64
/* The CPU does not read ahead across a page boundary by itself. */
#define READ_AHEAD 2048

struct rs_span rs_ring_claim(struct rs_ring *ring, size_t most)
{
	const uint64_t end = ring->claimed + rs_min(most, ring->goal - ring->claimed);
	struct rs_span span = { .start = ring->claimed };
	uint64_t at = span.start;

	while (at < end) {
		const struct perf_event_header header = *rs_ring_header(ring, at);

		if (header.size > end - at || !header.size)
			break;
		span.samples += header.type == PERF_RECORD_SAMPLE;
		if (header.type == PERF_RECORD_LOST)
			ring->lost += *(const uint64_t *)rs_ring_at(
				ring, at + offsetof(struct rs_lost_record, lost));
		at += header.size;
	}
	span.size = at - span.start;
	ring->claimed = at;
	return span;
}

int rs_ring_parts(const struct rs_ring *ring, uint64_t start, size_t size, struct iovec parts[2])
{
	const size_t first = rs_min(size, ring->size - (start & (ring->size - 1)));

	parts[0] = (struct iovec){ .iov_base = rs_ring_at(ring, start), .iov_len = first };
	if (first == size)
		return 1;
	parts[1] = (struct iovec){ .iov_base = ring->data, .iov_len = size - first };
	return 2;
}

void rs_ring_copy(const struct rs_ring *ring, uint64_t start, size_t size, void *to)
{
	struct iovec parts[2];

	if (rs_ring_parts(ring, start, size, parts) == 2)
		memcpy((uint8_t *)to + parts[0].iov_len, parts[1].iov_base, parts[1].iov_len);
	memcpy(to, parts[0].iov_base, parts[0].iov_len);
}

static void copy_uncached(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t at = rs_min(size, -(uintptr_t)to % CACHE_LINE);

	memcpy(to, from, at);
#ifdef __SSE2__
	for (; at + CACHE_LINE <= size; at += CACHE_LINE) {
		__builtin_prefetch(from + rs_min(at + READ_AHEAD, size));
#pragma GCC unroll 4
		for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
			_mm_stream_si128((void *)(to + at + i),
					 _mm_loadu_si128((const void *)(from + at + i)));
	}
	/* Streaming stores are not ordered before the one that submits the write. */
	_mm_sfence();
#endif
	memcpy(to + at, from + at, size - at);
}

void rs_ring_copy_for_device(const struct rs_ring *ring, uint64_t start, size_t size, void *to)
{
	struct iovec parts[2];
	const int count = rs_ring_parts(ring, start, size, parts);

	for (int i = 0; i < count; i++)
		copy_uncached((uint8_t *)to + (i ? parts[0].iov_len : 0), parts[i].iov_base,
			      parts[i].iov_len);
}
