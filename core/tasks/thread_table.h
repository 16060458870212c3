/*
 * Threads and address spaces over time, built from task records in time order. A version is what
 * holds for one of them between two records that change it.
 */
#ifndef RS_TASKS_THREAD_TABLE_H
#define RS_TASKS_THREAD_TABLE_H

#include "core/base/map.h"
#include "core/tasks/mappings.h"

/* Past this much, the versions that ended first are forgotten, whatever the low watermark. */
#define RS_MOST_VERSION_BYTES (64 * RS_MIB)

enum rs_version_kind {
	RS_VERSION_FORKED,  /* a thread under the name that it was born with */
	RS_VERSION_EXECED,  /* under that of a new program */
	RS_VERSION_RENAMED, /* under any other */
	RS_VERSION_SPACE, /* a process's mappings, from a fork or an exec to the next, or its end */
};

struct rs_task_version {
	enum rs_version_kind kind;
	int32_t pid, tid, parent_pid, parent_tid;
	bool missed;    /* by the last look at the real tasks */
	uint64_t order; /* its rank among all versions of all threads, by their start */
	uint64_t start, end;
	char name[16];
	struct rs_mapping_list *mappings;
	uint64_t parent_order; /* of the space that a fork copied this one from, plus one; or 0 */
	size_t inherited;      /* in a state dump: how many mappings its FORK record stands for */
	size_t threads;
	struct rs_task_version *next_ended;
};

/* Zeroed means empty. */
struct rs_thread_table {
	struct rs_map threads, spaces; /* the current ones, by tid and by pid */
	struct rs_task_version *first_ended, *last_ended;
	uint64_t low_watermark; /* versions that ended by then do not matter */
	uint64_t count;
	size_t bytes;
	size_t threads_at_last_look;
};

/* Takes FORK, EXIT, COMM and user mappings, and ignores the rest. Gives 0 or -ENOMEM. */
int rs_thread_table_apply(struct rs_thread_table *table, const void *record, uint64_t time);
/* Forgets what no longer matters. Every record up to `now` has been applied. */
void rs_thread_table_advance(struct rs_thread_table *table, uint64_t now, uint64_t low_watermark);
void rs_thread_table_deinit(struct rs_thread_table *table);

#endif
