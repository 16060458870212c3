/*
 * The task table: what a new segment or a snapshot needs to know about tasks and mappings whose
 * records went elsewhere. For one thread. Those that return int give 0 or -ENOMEM.
 */
#ifndef RS_TASKS_TABLE_H
#define RS_TASKS_TABLE_H

#include "core/base/buffer.h"
#include "core/base/map.h"
#include "core/format/records.h"

/* A record gets its time a little before it appears in its ring. */
#define RS_RECORD_IN_FLIGHT (100 * RS_MILLISECOND)

struct rs_tasks;

/* `attr` and `id` are the dummy event's. NULL when out of memory. */
struct rs_tasks *rs_tasks_create(const struct perf_event_attr *attr, uint64_t id);
void rs_tasks_destroy(struct rs_tasks *tasks);

/* Takes whole records, synthesized or from any CPU's task ring, in any order. */
int rs_tasks_add(struct rs_tasks *tasks, const void *records, size_t size);

/*
 * Every record older than `complete` has been added, and no sample older than `low_watermark` is
 * still to be written: history before both can be forgotten.
 */
int rs_tasks_advance(struct rs_tasks *tasks, uint64_t complete, uint64_t low_watermark);

/*
 * Appends the records that name any sample from the low watermark on; with `pids` (a set), only for
 * those processes and the kernel. Several state dumps may go into one recording.
 */
int rs_tasks_dump_state(struct rs_tasks *tasks, const struct rs_map *pids, struct rs_buffer *out);

#endif
