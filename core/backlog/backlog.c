#include "core/backlog/backlog.h"

#include <sys/mman.h>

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

static struct rs_chunk *map_chunk(struct rs_backlog *backlog)
{
	if (!hold(backlog, RS_CHUNK_SIZE, false))
		return NULL;
	void *memory = mmap(NULL, RS_CHUNK_SIZE, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory != MAP_FAILED)
		return memory;
	backlog->held -= RS_CHUNK_SIZE;
	return NULL;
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
		munmap(take_spare(pool), RS_CHUNK_SIZE);
		pool->backlog->held -= RS_CHUNK_SIZE;
	}
}

struct rs_chunk *rs_chunk_get(struct rs_chunk_pool *pool)
{
	struct rs_chunk *chunk = pool->spare ? take_spare(pool) : map_chunk(pool->backlog);

	if (chunk) {
		use(pool->backlog, RS_CHUNK_SIZE);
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
	backlog->used -= RS_CHUNK_SIZE;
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
