/* A process's mappings, oldest first. A fork shares the list until either side adds to it. */
#ifndef RS_TASKS_MAPPINGS_H
#define RS_TASKS_MAPPINGS_H

#include "core/format/task_records.h"

struct rs_mapping {
	size_t holders;
	uint64_t time;
	struct rs_mmap_record record;
	char path[];
};

struct rs_mapping_list {
	size_t holders;
	size_t count, capacity;
	size_t tidied_count, pruned_count;
	struct rs_buffer ranges; /* what /proc said at `ranges_time`: sorted pairs of addresses */
	uint64_t ranges_time;
	struct rs_mapping **items;
};

/* `bytes` counts the memory of all lists together. NULL is the empty list. */
int rs_mapping_list_add(struct rs_mapping_list **list, const struct rs_mmap_record *record,
			uint64_t time, uint64_t low_watermark, size_t *bytes);
/*
 * The kernel never reports an unmapping, so a list that has doubled is compared with /proc. What
 * the process no longer has is forgotten by a later call, once the low watermark has passed `now`.
 */
void rs_mapping_list_prune(struct rs_mapping_list *list, int32_t pid, uint64_t now,
			   uint64_t low_watermark, size_t *bytes);
struct rs_mapping_list *rs_mapping_list_share(struct rs_mapping_list *list);
void rs_mapping_list_release(struct rs_mapping_list *list, size_t *bytes);

#endif
