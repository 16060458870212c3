/* Keeps the latest record about each subject, and evicts the oldest when it is full. */
#ifndef RS_TASKS_RECORD_CACHE_H
#define RS_TASKS_RECORD_CACHE_H

#include "core/base/map.h"

/* This many of the newest are always kept, and never more than twice as many. */
#define RS_RECORD_CACHE_GENERATION 32768

/* Zeroed means empty. Both hold malloc'd records, by subject. */
struct rs_record_cache {
	struct rs_map older, newer;
};

/* Takes over the record, which replaces that of its subject. Gives 0 or -ENOMEM. */
int rs_record_cache_set(struct rs_record_cache *cache, uint64_t subject, void *record);
void rs_record_cache_remove(struct rs_record_cache *cache, uint64_t subject);
void rs_record_cache_deinit(struct rs_record_cache *cache);

#endif
