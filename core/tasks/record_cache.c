#include "core/tasks/record_cache.h"

static void remove_from(struct rs_map *records, uint64_t subject)
{
	const struct rs_map_entry *entry = rs_map_find(records, subject);

	if (entry)
		free(entry->pointer);
	rs_map_remove(records, subject);
}

void rs_record_cache_remove(struct rs_record_cache *cache, uint64_t subject)
{
	remove_from(&cache->older, subject);
	remove_from(&cache->newer, subject);
}

int rs_record_cache_set(struct rs_record_cache *cache, uint64_t subject, void *record)
{
	rs_record_cache_remove(cache, subject);
	if (cache->newer.count == RS_RECORD_CACHE_GENERATION) {
		rs_map_free_pointers(&cache->older);
		*cache = (struct rs_record_cache){ .older = cache->newer };
	}
	struct rs_map_entry *entry = rs_map_insert(&cache->newer, subject);

	if (!entry) {
		free(record);
		return -ENOMEM;
	}
	entry->pointer = record;
	return 0;
}

void rs_record_cache_deinit(struct rs_record_cache *cache)
{
	rs_map_free_pointers(&cache->older);
	rs_map_free_pointers(&cache->newer);
}
