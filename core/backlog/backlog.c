#include "core/backlog/backlog.h"

#include <sys/mman.h>

/*
 * A huge page costs much less to get and to give back than its small pages. A worker takes huge
 * ones once it has this many chunks, and while the backlog has room for many.
 */
#define SMALL_CHUNKS 8
#define LEAST_HUGE_ROOM (32 * RS_HUGE_PAGE)

static bool hold(struct rs_backlog *backlog, uint64_t bytes, bool force)
{
	if (atomic_fetch_add(&backlog->held, bytes) + bytes <= backlog->limit || force)
		return true;
	backlog->held -= bytes;
	return false;
}

static void use(struct rs_backlog *backlog, uint64_t bytes)
{
	const uint64_t used = atomic_fetch_add(&backlog->used, bytes) + bytes;
	uint64_t peak = backlog->peak;

	while (used > peak && !atomic_compare_exchange_weak(&backlog->peak, &peak, used))
		;
}

bool rs_backlog_charge(struct rs_backlog *backlog, uint64_t bytes, bool force)
{
	if (!hold(backlog, bytes, force))
		return false;
	use(backlog, bytes);
	return true;
}

void rs_backlog_refund(struct rs_backlog *backlog, uint64_t bytes)
{
	backlog->used -= bytes;
	backlog->held -= bytes;
}

void *rs_map_huge_pages(size_t size)
{
	uint8_t *mapped = mmap(NULL, size + RS_HUGE_PAGE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mapped == MAP_FAILED)
		return NULL;
	const size_t before = -(uintptr_t)mapped % RS_HUGE_PAGE;

	if (before)
		munmap(mapped, before);
	munmap(mapped + before + size, RS_HUGE_PAGE - before);
	madvise(mapped + before, size, MADV_HUGEPAGE);
	return mapped + before;
}

static struct rs_chunk *map_chunk(const struct rs_chunk_pool *pool)
{
	struct rs_backlog *backlog = pool->backlog;
	const bool huge = pool->used_count >= SMALL_CHUNKS &&
			  backlog->held + LEAST_HUGE_ROOM <= backlog->limit;
	const size_t size = huge ? RS_HUGE_PAGE : RS_SMALL_CHUNK;

	if (!hold(backlog, size, false))
		return NULL;
	struct rs_chunk *chunk = huge ? rs_map_huge_pages(size)
				      : mmap(NULL, size, PROT_READ | PROT_WRITE,
					     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (!chunk || chunk == MAP_FAILED) {
		backlog->held -= size;
		return NULL;
	}
	chunk->size = size;
	return chunk;
}

static struct rs_chunk *take_spare(struct rs_chunk_pool *pool)
{
	struct rs_chunk *chunk = pool->spare;

	pool->spare = chunk->next;
	pool->spare_count--;
	return chunk;
}

static void keep_spares(struct rs_chunk_pool *pool, size_t count)
{
	while (pool->spare_count > count) {
		struct rs_chunk *chunk = take_spare(pool);

		pool->backlog->held -= chunk->size;
		munmap(chunk, chunk->size);
	}
}

struct rs_chunk *rs_chunk_get(struct rs_chunk_pool *pool)
{
	struct rs_chunk *chunk = pool->spare ? take_spare(pool) : map_chunk(pool);

	if (chunk) {
		use(pool->backlog, chunk->size);
		pool->used_count++;
	}
	return chunk;
}

void rs_chunk_put(struct rs_chunk_pool *pool, struct rs_chunk *chunk)
{
	struct rs_backlog *backlog = pool->backlog;

	rs_assert(pool->used_count);
	chunk->next = pool->spare;
	pool->spare = chunk;
	pool->spare_count++;
	pool->used_count--;
	backlog->used -= chunk->size;
	/* Near the limit, another worker may need the memory more than this one will. */
	if (backlog->held > backlog->limit - backlog->limit / 4)
		keep_spares(pool, rs_max(pool->spare_count - 1, 1));
}

void rs_chunk_pool_shrink(struct rs_chunk_pool *pool)
{
	keep_spares(pool, pool->spare_count / 2);
}

void rs_chunk_pool_deinit(struct rs_chunk_pool *pool)
{
	rs_assert(!pool->used_count);
	keep_spares(pool, 0);
}
