/*
 * The unwind tables of a live recording, which all workers share. The cache's loaders open each
 * binary as soon as it is mapped, and read its table when a sample first needs it. Workers
 * therefore never touch a target's file system, which may hang.
 */
#ifndef RS_UNWIND_TABLE_CACHE_H
#define RS_UNWIND_TABLE_CACHE_H

#include "core/symbols/binary.h"

struct rs_table_cache;
struct rs_cached_table;

/* Gives 0 or a negative errno. */
int rs_table_cache_create(struct rs_table_cache **cache);
/* A loader that is stuck in a file system is left to free the cache. */
void rs_table_cache_destroy(struct rs_table_cache *cache);

/* The rest is for any thread. */

/* Has the file opened, before it can be deleted. Returns false if that was done earlier. */
bool rs_table_cache_note(struct rs_table_cache *cache, const struct rs_mmap_record *mapping);

/* Valid until the next eviction, as are the rules read from it. NULL when out of memory. */
struct rs_cached_table *rs_table_cache_get(struct rs_table_cache *cache,
					   const struct rs_binary *binary);
/* As an rs_rule_finder. */
int rs_table_cache_rules(struct rs_table_cache *cache, struct rs_cached_table *table,
			 uint64_t offset, struct rs_unwind_rules **rules);
/* After -EAGAIN: whether the table has taken so long that samples should not wait for it. */
bool rs_table_cache_is_overdue(struct rs_table_cache *cache, struct rs_cached_table *table);

bool rs_table_cache_is_full(const struct rs_table_cache *cache);
/* Frees the tables that were used longest ago. Nobody may be using any table meanwhile. */
void rs_table_cache_evict(struct rs_table_cache *cache);

#endif
