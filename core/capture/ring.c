#include "core/capture/ring.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define CACHE_LINE 64
/* The CPU does not read ahead across a page boundary by itself. */
#define READ_AHEAD 1024

static uint64_t word_at(const struct rs_ring *ring, uint64_t position)
{
	return *(const uint64_t *)rs_ring_at(ring, position);
}

static void advance_tail(struct rs_ring *ring, uint64_t position)
{
	/* Pairs with the kernel's read of data_tail: our reads finish before its writes. */
	if (position > __atomic_load_n(&ring->page->data_tail, __ATOMIC_RELAXED))
		__atomic_store_n(&ring->page->data_tail, position, __ATOMIC_RELEASE);
}

void rs_ring_release(struct rs_ring *ring, uint64_t position)
{
	rs_assert(position <= ring->claimed);
	while (ring->first && ring->first->end <= position) {
		struct rs_chunk *chunk = ring->first;

		if (!(ring->first = chunk->next))
			ring->last = NULL;
		rs_chunk_put(ring->chunks, chunk);
	}
	advance_tail(ring, position);
}

/* The bytes of the whole records from `start` on that fit in `room`. */
static size_t whole_records(const struct rs_ring *ring, uint64_t start, size_t room)
{
	size_t size = 0;

	if (ring->seen - start <= room)
		return ring->seen - start;
	for (size_t next; (next = rs_ring_header(ring, start + size)->size) && next <= room - size;)
		size += next;
	return size;
}

static bool add_chunk(struct rs_ring *ring, uint64_t start)
{
	struct rs_chunk *chunk = rs_chunk_get(ring->chunks);

	if ((ring->backlog_full = !chunk))
		return false;
	*chunk = (struct rs_chunk){ .size = chunk->size, .start = start, .end = start };
	*(ring->last ? &ring->last->next : &ring->first) = chunk;
	ring->last = chunk;
	return true;
}

void rs_ring_spill(struct rs_ring *ring, struct rs_chunk_pool *chunks)
{
	uint64_t at = rs_max(ring->claimed, ring->spilled);

	/* Otherwise a write still reads from the room that the kernel is about to get back. */
	rs_assert(ring->page->data_tail == at);
	ring->chunks = chunks;
	while (at < ring->seen) {
		struct rs_chunk *last = ring->last;
		const size_t size = last ? whole_records(ring, at, rs_chunk_room(last)) : 0;

		if (!size) {
			if ((last && last->start == at) || !add_chunk(ring, at))
				return;
			continue;
		}
		rs_ring_copy_uncached(ring, at, size, last->records + (at - last->start));
		at += size;
		ring->spilled = ring->last->end = at;
		advance_tail(ring, at);
	}
}

static void note_event(struct rs_ring *ring, uint64_t id)
{
	const struct rs_sample_notes *notes = &ring->notes;
	const struct rs_map_entry *event = rs_map_find(&notes->header->event_by_id, id);

	ring->last_id = id;
	ring->last_event = event ? &notes->header->events[event->number] : NULL;
	/* Writing every time would move the cache line from CPU to CPU. */
	if (event && !notes->sampled[event->number])
		notes->sampled[event->number] = true;
}

static __attribute__((noinline)) void note_kernel_addresses(const struct rs_ring *ring, uint64_t at,
							    size_t size)
{
	_Alignas(8) uint8_t unwrapped[RS_RECORD_MAX];
	struct iovec parts[2];
	const bool wraps = rs_ring_parts(ring, at, size, parts) == 2;

	if (wraps)
		rs_ring_copy(ring, at, size, unwrapped);
	rs_kernel_addresses_add(ring->notes.kernel_addresses, &ring->last_event->attr,
				wraps ? unwrapped : parts[0].iov_base);
}

static void note_sample(struct rs_ring *ring, struct perf_event_header header, uint64_t at)
{
	struct rs_kernel_addresses *addresses = ring->notes.kernel_addresses;

	if (ring->time_offset)
		rs_time_bounds_add(&ring->times, word_at(ring, at + ring->time_offset));
	if (!ring->notes.header)
		return;
	const uint64_t id = word_at(ring, at + sizeof(header));

	if (id != ring->last_id)
		note_event(ring, id);
	if (addresses && !ring->last_event)
		addresses->incomplete = true;
	else if (addresses &&
		 rs_kernel_addresses_want(addresses, &ring->last_event->attr, header.misc))
		note_kernel_addresses(ring, at, header.size);
}

static void note_record(struct rs_ring *ring, struct perf_event_header header, uint64_t at)
{
	const uint32_t type = header.type;

	if (type == PERF_RECORD_SAMPLE)
		note_sample(ring, header, at);
	else if (type == PERF_RECORD_LOST)
		ring->lost += word_at(ring, at + offsetof(struct rs_lost_record, lost));
	else if (type == PERF_RECORD_LOST_SAMPLES)
		ring->lost_by_hardware += word_at(ring, at + sizeof(struct perf_event_header));
	else if (type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE)
		rs_throttling_note(&ring->throttling, type,
				   word_at(ring, at + sizeof(struct perf_event_header)));
}

struct rs_span rs_ring_claim(struct rs_ring *ring, size_t most)
{
	const uint64_t end = ring->claimed + rs_min(most, rs_ring_claimable(ring));
	struct rs_span span = { .start = ring->claimed };
	uint64_t at = span.start;

	while (at < end) {
		const struct perf_event_header header = *rs_ring_header(ring, at);

		if (header.size > end - at || !header.size)
			break;
		span.samples += header.type == PERF_RECORD_SAMPLE;
		note_record(ring, header, at);
		at += header.size;
	}
	span.size = at - span.start;
	ring->claimed = at;
	return span;
}

int rs_ring_parts(const struct rs_ring *ring, uint64_t start, size_t size, struct iovec parts[2])
{
	const size_t first = start < ring->spilled
				     ? size
				     : rs_min(size, ring->size - (start & (ring->size - 1)));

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

#ifdef __x86_64__
__attribute__((target("avx"))) static void stream_lines(uint8_t *to, const uint8_t *from,
							size_t size)
{
#pragma GCC unroll 2
	for (size_t at = 0; at < size; at += CACHE_LINE) {
		const __m256i low = _mm256_loadu_si256((const void *)(from + at));
		const __m256i high = _mm256_loadu_si256((const void *)(from + at + sizeof(low)));

		__builtin_prefetch((const void *)((uintptr_t)from + at + READ_AHEAD));
		_mm256_stream_si256((void *)(to + at), low);
		_mm256_stream_si256((void *)(to + at + sizeof(low)), high);
	}
	/* Streaming stores are not ordered before the one that submits the write. */
	_mm_sfence();
}
#endif

static void copy_uncached(uint8_t *to, const uint8_t *from, size_t size)
{
	size_t at = rs_min(size, -(uintptr_t)to % CACHE_LINE);

	memcpy(to, from, at);
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx")) {
		const size_t lines = rs_round_down(size - at, CACHE_LINE);

		stream_lines(to + at, from + at, lines);
		at += lines;
	}
#endif
	memcpy(to + at, from + at, size - at);
}

void rs_ring_copy_uncached(const struct rs_ring *ring, uint64_t start, size_t size, void *to)
{
	struct iovec parts[2];
	const int count = rs_ring_parts(ring, start, size, parts);

	for (int i = 0; i < count; i++)
		copy_uncached((uint8_t *)to + (i ? parts[0].iov_len : 0), parts[i].iov_base,
			      parts[i].iov_len);
}
