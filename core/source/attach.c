/*
 * A thread that starts while we attach inherits the events that its parent has at that moment: all,
 * some or none. FORK records tell which. A child with no record has inherited nothing that counts,
 * and gets a row. One that was forked after its parent's row was complete needs none. If one was
 * forked in between, the parent's row is closed, which strips its descendants too, and opened anew.
 */
#include "core/source/attach.h"

#include "core/base/files.h"
#include "core/base/thread.h"
#include "core/events/clock.h"
#include "core/source/tasks.h"

/* The most CPU time that a fork takes between copying the events and writing its FORK record. */
#define FORK_TIME (5 * RS_MILLISECOND)
/* How long we wait for a running thread to use FORK_TIME. */
#define MOST_FORK_WAIT (500 * RS_MILLISECOND)
/*
 * A thread that forks all the time would have its row reopened for ever. After CAREFUL_TRIES we
 * stop waiting for its forks to end, and after MOST_TRIES we keep the row as it is.
 */
#define CAREFUL_TRIES 4
#define MOST_TRIES 16
/* New threads may start others faster than we open their events. */
#define MOST_ATTACH_TIME (10 * RS_SECOND)

struct fork_record {
	struct perf_event_header header;
	uint32_t pid, parent_pid;
	uint32_t tid, parent_tid;
	uint64_t time;
};

/* When a row was being opened, on the events' clock. */
struct opening {
	uint64_t began;
	uint64_t forks_ended; /* by this time, every fork that overlapped the opening had ended */
	bool may_be_forking;
	int64_t cpu_time; /* the thread's, once the row was open; -1 if unknown */
	uint64_t tries;   /* for this thread, this one included */
};

struct attachment {
	struct rs_fd_table *table;
	bool follow; /* new threads inherit, so they must be accounted for */
	clockid_t clock;
	struct opening *openings; /* for each row */
	size_t opened;            /* rows so far */
	size_t capacity;
	struct rs_map tries; /* by tid */
	bool changed;        /* in this round */
	bool forks_lost;     /* a full ring may have dropped a FORK record */
};

static int newest_first(const void *a, const void *b)
{
	return ((const struct rs_fd_table_row *)b)->tid - ((const struct rs_fd_table_row *)a)->tid;
}

/* The newest threads are the likeliest to start more, so they are opened first. */
static int add_rows(struct rs_fd_table *table, const struct rs_map *threads)
{
	const size_t first = table->row_count;

	rs_map_for_each (thread, threads)
		if (rs_fd_table_add_row(table, (pid_t)thread->number, (pid_t)thread->key))
			return -ENOMEM;
	if (threads->count)
		qsort(table->rows + first, threads->count, sizeof(*table->rows), newest_first);
	return 0;
}

int rs_attach_list(struct rs_fd_table *table)
{
	struct rs_map threads = { 0 };
	int result = rs_target_list(table->config->target, &threads);

	if (!result)
		result = add_rows(table, &threads);
	rs_map_deinit(&threads);
	return result;
}

static int64_t cpu_time_of(pid_t tid)
{
	return rs_read_number(-1, "/proc/%d/schedstat", tid);
}

static int open_new_row(void *context, size_t index)
{
	const struct attachment *attachment = context;
	const size_t row = attachment->opened + index;
	struct opening *opening = &attachment->openings[row];

	opening->began = rs_clock_now(attachment->clock);
	const int result = rs_fd_table_open_row(attachment->table, row, attachment->follow);
	const pid_t tid = attachment->table->rows[row].tid;

	opening->may_be_forking =
		attachment->follow && opening->tries <= CAREFUL_TRIES && !rs_thread_is_asleep(tid);
	opening->cpu_time = opening->may_be_forking ? cpu_time_of(tid) : -1;
	opening->forks_ended = rs_clock_now(attachment->clock);
	return result;
}

static int open_new_rows(struct attachment *attachment)
{
	const struct rs_fd_table *table = attachment->table;
	const size_t count = table->row_count - attachment->opened;

	if (rs_array_reserve(&attachment->openings, &attachment->capacity, table->row_count,
			     sizeof(*attachment->openings)))
		return -ENOMEM;
	for (size_t row = attachment->opened; row < table->row_count; row++) {
		struct rs_map_entry *tries =
			rs_map_insert(&attachment->tries, (uint64_t)table->rows[row].tid);

		if (!tries)
			return -ENOMEM;
		attachment->openings[row] = (struct opening){ .tries = ++tries->number };
	}
	const int result = rs_parallel_for(count, rs_fd_table_threads(count * table->column_count),
					   open_new_row, attachment);

	attachment->opened = table->row_count;
	return result;
}

/* Goes by the thread's CPU time, because a busy machine can preempt it inside a fork for long. */
static bool check_forks_ended(const struct attachment *attachment, size_t row, uint64_t waited)
{
	struct opening *opening = &attachment->openings[row];
	const pid_t tid = attachment->table->rows[row].tid;

	if (!opening->may_be_forking)
		return true;
	const int64_t cpu_time = cpu_time_of(tid);
	const uint64_t progress = cpu_time < 0 || opening->cpu_time < 0
					  ? waited
					  : (uint64_t)(cpu_time - opening->cpu_time);

	opening->may_be_forking =
		progress < FORK_TIME && waited < MOST_FORK_WAIT && !rs_thread_is_asleep(tid);
	opening->forks_ended = rs_clock_now(attachment->clock);
	return !opening->may_be_forking;
}

static void wait_for_forks(const struct attachment *attachment)
{
	const uint64_t start = rs_now(CLOCK_MONOTONIC);

	for (;;) {
		bool all = true;

		for (size_t row = 0; row < attachment->opened; row++)
			all &= check_forks_ended(attachment, row, rs_now(CLOCK_MONOTONIC) - start);
		if (all)
			return;
		nanosleep(&(struct timespec){ .tv_nsec = RS_MILLISECOND }, NULL);
	}
}

static int by_time(const void *a, const void *b)
{
	const struct fork_record *first = a, *second = b;

	return (first->time > second->time) - (first->time < second->time);
}

/* No worker has the rings yet, so they hold every record from the start and have not wrapped. */
static int read_forks(struct attachment *attachment, struct rs_buffer *forks)
{
	const struct rs_fd_table *table = attachment->table;

	for (size_t slot = 0; slot < table->slot_count; slot++) {
		const struct rs_fd_table_ring *ring = rs_fd_table_ring(table, slot, RS_RING_TASKS);
		const uint8_t *data = rs_fd_table_ring_data(table, ring);
		const uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);

		attachment->forks_lost |=
			head + 4 * sizeof(struct fork_record) > table->sizes.tasks;
		for (uint64_t at = 0; at < head;) {
			const struct perf_event_header *header = (const void *)(data + at);

			if (header->type == PERF_RECORD_FORK)
				rs_buffer_put(forks, header, sizeof(struct fork_record));
			at += header->size;
		}
	}
	if (forks->size)
		qsort(forks->data, forks->size / sizeof(struct fork_record),
		      sizeof(struct fork_record), by_time);
	return rs_buffer_status(forks);
}

static int set_source(struct rs_map *sources, uint64_t tid, size_t row)
{
	struct rs_map_entry *entry = rs_map_insert(sources, tid);

	if (!entry)
		return -ENOMEM;
	entry->number = row;
	return 0;
}

static void close_row(struct attachment *attachment, size_t row)
{
	rs_fd_table_close_row(attachment->table, row);
	attachment->changed = true;
}

/* `sources` maps each thread to the row that its events come from. */
static int replay_fork(struct attachment *attachment, const struct fork_record *fork,
		       struct rs_map *sources)
{
	const struct rs_fd_table_row *rows = attachment->table->rows;
	const struct rs_map_entry *parent = rs_map_find(sources, fork->parent_tid);
	const struct rs_map_entry *child = rs_map_find(sources, fork->tid);

	if (!parent || !rows[parent->number].open)
		return 0;
	const size_t row = parent->number;
	const struct opening *opening = &attachment->openings[row];

	if (fork->time < opening->began)
		return 0;
	if (fork->time <= opening->forks_ended && opening->tries < MOST_TRIES) {
		close_row(attachment, row);
		return 0;
	}
	/* /proc shows a thread a moment before its record is written. */
	if (child && rows[child->number].open && rows[child->number].tid == (pid_t)fork->tid)
		close_row(attachment, child->number);
	return set_source(sources, fork->tid, row);
}

/* Closes rows that raced with a fork or are duplicates. Leaves in `threads` those that need one. */
static int account_for(struct attachment *attachment, struct rs_map *threads)
{
	const struct rs_fd_table *table = attachment->table;
	RS_AUTO_BUFFER struct rs_buffer forks = { 0 };
	struct rs_map sources = { 0 };
	int result = read_forks(attachment, &forks);

	for (size_t row = 0; !result && row < table->row_count; row++)
		if (table->rows[row].open)
			result = set_source(&sources, (uint64_t)table->rows[row].tid, row);
	for (size_t at = 0; !result && !attachment->forks_lost && at < forks.size;
	     at += sizeof(struct fork_record))
		result = replay_fork(attachment, (const void *)(forks.data + at), &sources);
	rs_map_for_each (source, &sources)
		if (table->rows[source->number].open)
			rs_map_remove(threads, source->key);
	for (size_t row = 0; row < table->row_count; row++)
		if (table->rows[row].unreachable)
			rs_map_remove(threads, (uint64_t)table->rows[row].tid);
	rs_map_deinit(&sources);
	return result;
}

static int run_round(struct attachment *attachment)
{
	struct rs_map threads = { 0 };

	attachment->changed = false;
	wait_for_forks(attachment);
	int result = rs_target_list(attachment->table->config->target, &threads);

	if (!result)
		result = account_for(attachment, &threads);
	if (!result && !attachment->forks_lost && threads.count) {
		attachment->changed = true;
		result = add_rows(attachment->table, &threads);
	}
	rs_map_deinit(&threads);
	return result ? result : open_new_rows(attachment);
}

int rs_attach_open(struct rs_fd_table *table)
{
	const struct rs_kernel_source_config *config = table->config;
	const struct perf_event_attr *dummy = &config->events->list[table->dummy].attr;
	struct attachment attachment = {
		.table = table,
		.follow = dummy->inherit && !config->scope->per_thread,
		.clock = rs_clock_of(dummy),
	};
	int result = config->scope->per_thread ? 0 : rs_fd_table_hold_rings(table);

	table->connects_late = attachment.follow && !config->scope->start_disabled;
	if (!result)
		result = open_new_rows(&attachment);
	attachment.changed = attachment.follow;
	const uint64_t deadline = rs_now(CLOCK_MONOTONIC) + MOST_ATTACH_TIME;

	while (!result && attachment.changed && rs_now(CLOCK_MONOTONIC) < deadline)
		result = run_round(&attachment);
	if (!result && (attachment.forks_lost || attachment.changed))
		rs_notify(config->notices, RS_NOTICE_WARNING,
			  "the target was too busy to follow while we attached, so a thread that "
			  "started just then may be missing. -a or -G would record it.");
	free(attachment.openings);
	rs_map_deinit(&attachment.tries);
	return result;
}
