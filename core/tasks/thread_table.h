/* Threads and address spaces over time, built from task records in time order. */
#ifndef RS_TASKS_THREAD_TABLE_H
#define RS_TASKS_THREAD_TABLE_H

#include "core/base/map.h"
#include "core/tasks/mappings.h"

/* Past this much, the lives that ended first are forgotten, whatever the low watermark. */
#define RS_MOST_LIFE_BYTES (64 * RS_MIB)

enum rs_life_kind {
	RS_LIFE_FORKED,  /* a thread under the name that it was born with */
	RS_LIFE_EXECED,  /* under that of a new program */
	RS_LIFE_RENAMED, /* under any other */
	RS_LIFE_SPACE,   /* a process's mappings, from a fork or an exec to the next, or its end */
};

struct rs_life {
	enum rs_life_kind kind;
	int32_t pid, tid, parent_pid, parent_tid;
	bool missed;    /* by the last look at the real tasks */
	uint64_t order; /* among all lives, by their start */
	uint64_t start, end;
	char name[16];
	struct rs_mapping_list *mappings;
	size_t threads;
	struct rs_life *next_ended;
};

/* Zeroed means empty. */
struct rs_thread_table {
	struct rs_map threads, spaces; /* the current ones, by tid and by pid */
	struct rs_life *first_ended, *last_ended;
	uint64_t low_watermark; /* lives that ended by then do not matter */
	uint64_t count;
	size_t bytes;
	size_t threads_at_last_look;
};

/* Takes FORK, EXIT, COMM and user mappings, and ignores the rest. Gives 0 or -ENOMEM. */
int rs_thread_table_apply(struct rs_thread_table *lives, const void *record, uint64_t time);
/* Forgets what no longer matters. Every record up to `now` has been applied. */
void rs_thread_table_advance(struct rs_thread_table *lives, uint64_t now, uint64_t low_watermark);
void rs_thread_table_deinit(struct rs_thread_table *lives);

#endif
