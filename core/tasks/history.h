/* Each task's name and mappings at any time. Const access is thread-safe. */
#ifndef RS_TASKS_HISTORY_H
#define RS_TASKS_HISTORY_H

#include "core/format/record.h"
#include "core/symbols/catalog.h"
#include "core/tasks/spaces.h"

/* A comm is a number that stands for a thread's name. This one stands for several names. */
#define RS_COMM_OTHER 0

struct rs_history {
	struct rs_catalog *catalog;
	struct rs_spaces spaces;
	struct rs_map threads;   /* by tid */
	struct rs_map processes; /* by pid; the kernel's is -1 */
	struct rs_buffer names;
	struct rs_map comm_by_name;
	struct rs_buffer jitdumps;  /* how far each has been applied */
	struct rs_map jitdump_pids; /* the binary of each process that has one */
	struct rs_map cgroups;      /* their paths, from malloc, by id */
	bool monotonic;             /* the clock is that of jitdump files */
	bool timed;                 /* task records carry their time */
};

/* What holds for one thread from `first` to `last`, if no more is added. */
struct rs_task_state {
	uint64_t first;
	uint64_t last;
	int32_t pid;
	int32_t tid;
	uint32_t comm;
	uint32_t space;
	uint32_t space_before_exec;
	uint32_t kernel_space;
};

/* Gives 0 or -ENOMEM, and needs rs_history_deinit() either way. */
int rs_history_init(struct rs_history *history, const struct rs_header *header,
		    const struct rs_search *search);
void rs_history_deinit(struct rs_history *history);

/*
 * Takes any record, in time order. A record that comes twice counts once. Gives 1 if it was about
 * tasks or mappings, 0 if not, or -ENOMEM. Freeze the spaces before looking anything up.
 */
int rs_history_add(struct rs_history *history, const struct rs_record *record);

/* After the last record: adds the code that runtimes loaded later still. Gives 0 or -ENOMEM. */
int rs_history_finish(struct rs_history *history);

/* Before the next recording of a series: forgets all but the binaries and the latest names. */
void rs_history_restart(struct rs_history *history);

/* NULL if the recording does not name it. */
const char *rs_history_cgroup(const struct rs_history *history, uint64_t id);

/* The memory that it has grown to, roughly. */
size_t rs_history_size(const struct rs_history *history);

struct rs_task_state rs_history_at(const struct rs_history *history, int32_t pid, int32_t tid,
				   uint64_t time);

struct rs_comm_text {
	char text[64];
};

/* A thread that was never named is ":TID", as in perf. */
struct rs_comm_text rs_history_comm_text(const struct rs_history *history, uint32_t comm);

#endif
