#include "core/tasks/record_cache.h"

static void remove_from(struct rs_map *records, uint64_t subject)
{
	const struct rs_map_entry *entry = rs_map_find(records, subject);

	if (entry)
		free(entry->pointer);
	rs_map_remove(records, subject);
}

void rs_record_cache_remove(struct rs_record_cache *standing, uint64_t subject)
{
	remove_from(&standing->older, subject);
	remove_from(&standing->newer, subject);
}

int rs_record_cache_set(struct rs_record_cache *standing, uint64_t subject, void *record)
{
	rs_record_cache_remove(standing, subject);
	if (standing->newer.count == RS_RECORD_CACHE_GENERATION) {
		rs_map_free_pointers(&standing->older);
		*standing = (struct rs_record_cache){ .older = standing->newer };
	}
	struct rs_map_entry *entry = rs_map_insert(&standing->newer, subject);

	if (!entry) {
		free(record);
		return -ENOMEM;
	}
	entry->pointer = record;
	return 0;
}

void rs_record_cache_deinit(struct rs_record_cache *standing)
{
	rs_map_free_pointers(&standing->older);
	rs_map_free_pointers(&standing->newer);
}
