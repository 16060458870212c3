/*
 * The kernel source's open events: a row for each task, a column for each CPU, and in each cell
 * one fd for each event. Recording whole CPUs makes one row, and --per-thread one column.
 */
#ifndef RS_SOURCE_FD_TABLE_H
#define RS_SOURCE_FD_TABLE_H

#include "core/source/kernel.h"
#include "core/source/limits.h"

#include <stdatomic.h>

struct rs_open_event {
	int fd; /* -1 if it is not open */
	uint64_t id;
};

struct rs_fd_table_row {
	pid_t pid; /* both -1 for every task */
	pid_t tid;
	bool open;
	bool unreachable;             /* the task has gone, or is forbidden */
	bool forbidden;               /* we may not watch it */
	unsigned int retries;         /* left, for a group that comes apart while it is opened */
	struct rs_open_event *events; /* by column, then by event */
	struct rs_buffer closed_ids;  /* of dummy events, which may have left records */
};

struct rs_fd_table_ring {
	struct perf_event_mmap_page *page; /* NULL until it is mapped */
	int owner;                         /* the fd that it was mapped through */
	int holder; /* the same fd, if we opened it only to map the ring; or -1 */
};

enum rs_fd_table_step {
	RS_FD_TABLE_OPEN,
	RS_FD_TABLE_MAP,
	RS_FD_TABLE_REDIRECT,
	RS_FD_TABLE_FILTER,
};

/* What the kernel refused first. */
struct rs_fd_table_refusal {
	atomic_int code; /* a negative errno, or 0 */
	enum rs_fd_table_step step;
	size_t event;
};

struct rs_fd_table {
	const struct rs_kernel_source_config *config;
	const int *cgroup_fds; /* for each event, or -1 */
	size_t event_count;
	size_t dummy; /* its index among the events */
	size_t page_size;
	struct rs_ring_sizes sizes;

	int *cpus; /* for each column; -1 with --per-thread */
	size_t column_count;
	struct rs_fd_table_row *rows;
	size_t row_count;
	size_t row_capacity;
	/* By slot, then by kind. There is a slot for each CPU or, with --per-thread, each task. */
	struct rs_fd_table_ring *rings;
	size_t slot_count;
	struct rs_fd_table_refusal refusal;
	/*
	 * PERF_EVENT_IOC_ENABLE misses a child event that a fork is creating at that moment. So
	 * when we attach, events are opened enabled but without a ring, and recording starts when
	 * they are connected to one. That reaches every child event, since it writes to its
	 * parent's ring. The dummy event is always connected at once.
	 */
	bool connects_late;
};

/*
 * All that return int give 0 or a negative errno; one that comes from the kernel is also kept in
 * `refusal`. Different rows may be opened and closed from different threads at once.
 */
int rs_fd_table_init(struct rs_fd_table *table, const struct rs_kernel_source_config *config,
		     const int *cgroup_fds);
void rs_fd_table_deinit(struct rs_fd_table *table);

int rs_fd_table_add_row(struct rs_fd_table *table, pid_t pid, pid_t tid);
/* Call it once, after adding the first rows and before opening any. */
int rs_fd_table_add_rings(struct rs_fd_table *table, struct rs_ring_sizes sizes);
/* Maps the CPUs' rings through events of their own, so that any row can be closed again. */
int rs_fd_table_hold_rings(struct rs_fd_table *table);

/* Starts recording if `connects_late`: redirects each event to the ring that is held for it. */
int rs_fd_table_connect_rings(struct rs_fd_table *table);

/* Opens the only row, its columns in parallel. */
int rs_fd_table_open_columns(struct rs_fd_table *table);
/*
 * Opens a task's row. With `track`, its dummy events are on before any other event exists. A task
 * that has gone or is forbidden leaves its row closed, which is no error.
 */
int rs_fd_table_open_row(struct rs_fd_table *table, size_t row, bool track);
/* Also takes away the copies that the task's descendants inherited. */
void rs_fd_table_close_row(struct rs_fd_table *table, size_t row);

size_t rs_fd_table_ring_size(const struct rs_fd_table *table, enum rs_ring_kind kind);
/* Whether a worker's own writes could hit this tracepoint often enough to wake it again. */
bool rs_fd_table_would_feed_back(const struct rs_fd_table *table, size_t event);
/* How many threads are worth starting for work on this many cells. */
size_t rs_fd_table_threads(size_t cells);

static inline struct rs_open_event *rs_fd_table_cell(const struct rs_fd_table *table, size_t row,
						     size_t column)
{
	return &table->rows[row].events[column * table->event_count];
}

static inline size_t rs_fd_table_slot(const struct rs_fd_table *table, size_t row, size_t column)
{
	return table->config->scope->per_thread ? row : column;
}

static inline struct rs_fd_table_ring *rs_fd_table_ring(const struct rs_fd_table *table,
							size_t slot, enum rs_ring_kind kind)
{
	return &table->rings[slot * RS_RING_KINDS + kind];
}

/* A ring's records follow its control page. */
static inline uint8_t *rs_fd_table_ring_data(const struct rs_fd_table *table,
					     const struct rs_fd_table_ring *ring)
{
	return (uint8_t *)ring->page + table->page_size;
}

/* An estimate of the largest sample. Very long call chains or tracepoint fields exceed it. */
static inline uint64_t rs_sample_size(const struct perf_event_attr *attr)
{
	return 512 + (attr->sample_type & PERF_SAMPLE_STACK_USER ? attr->sample_stack_user : 0);
}

#endif
