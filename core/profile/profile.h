/* Where a recording's samples fell: rows of a table, or a call tree. */
#ifndef RS_PROFILE_PROFILE_H
#define RS_PROFILE_PROFILE_H

#include "core/profile/filters.h"
#include "core/profile/losses.h"
#include "core/profile/timeline.h"
#include "core/profile/tree.h"
#include "core/read/series.h"
#include "core/tasks/history.h"
#include "core/unwind/usage.h"

enum rs_key {
	RS_KEY_COMM,
	RS_KEY_PID,
	RS_KEY_TID,
	RS_KEY_CPU,
	RS_KEY_DSO,
	RS_KEY_SYMBOL,
	RS_KEY_SRCLINE,
	RS_KEY_CGROUP,
	RS_KEY_STATE,
	RS_KEY_COUNT,
};

enum rs_thread_state {
	RS_THREAD_RUNNING,
	RS_THREAD_BLOCKED,  /* until it is woken, or until it runs if wake-ups were not recorded */
	RS_THREAD_RUNNABLE, /* it waits for a CPU */
	RS_THREAD_UNKNOWN,  /* records were being lost, or the events were off */
	RS_THREAD_STATES,
};

/* Why some of a thread's time has no stack. */
enum rs_unseen_stack {
	RS_UNSEEN_BEFORE, /* the wait began before the recording */
	RS_UNSEEN_NEW_THREAD,
	RS_UNSEEN_NO_SAMPLE, /* it ran after its last sample */
	RS_UNSEEN_NO_RECORDS,
	RS_UNSEEN_STACKS,
};

/* The levels of a tree above its functions. Only the first is always there. */
enum rs_label {
	RS_LABEL_COMM,
	RS_LABEL_PID,
	RS_LABEL_CGROUP,
	RS_LABEL_TIME, /* the start of an interval on the wall clock */
	RS_LABELS,
};

#define RS_NO_EVENT UINT32_MAX

enum rs_weighing {
	RS_BY_PERIOD,
	RS_BY_TIME_OFF_CPU,
	RS_BY_WALL_TIME, /* on and off the CPU */
};

/* What is not among the profile's keys is 0. */
struct rs_row_key {
	uint32_t event;
	uint32_t comm;
	int32_t pid;
	int32_t tid;
	int32_t cpu;
	uint32_t state; /* enum rs_thread_state */
	uint64_t cgroup;
	const struct rs_function *function; /* for RS_KEY_DSO alone, a binary's `whole` */
};

struct rs_row {
	struct rs_row_key key;
	struct rs_weight self;
	uint64_t children_period; /* of the samples that have it anywhere in their stack */
	uint64_t last_sample;     /* so that recursion counts once */
};

enum rs_profile_shape {
	RS_PROFILE_ROWS,
	RS_PROFILE_ROWS_WITH_CHILDREN,
	RS_PROFILE_CALLERS, /* rows for the callers of one function */
	RS_PROFILE_CALLEES,
	RS_PROFILE_TREE,
	RS_PROFILE_BINARIES, /* nothing but `usage`, for whole stacks */
};

struct rs_profile;

/* Borrows all that it points to, for the profile's life. */
struct rs_profile_options {
	enum rs_profile_shape shape;
	unsigned int keys; /* rows: 1 << each rs_key */
	bool inlines;
	bool timeline;          /* trees; rows are then counted too */
	bool lines;             /* trees: a function's source lines are told apart */
	bool all_labels;        /* trees; this needs `spill` */
	uint64_t interval;      /* of RS_LABEL_TIME; 0 for each sample's own time */
	const char *function;   /* whose callers or callees are wanted */
	const uint32_t *events; /* the event that each counts as, or RS_NO_EVENT; NULL for itself */
	const struct rs_filters *filters; /* may be NULL */
	enum rs_weighing weighing;
	uint32_t wait_event; /* unless it is by period: the one that samples context switches */
	uint64_t least_wait;
	const struct rs_slice *slice; /* may be NULL */
	struct rs_search search;
	/*
	 * Given the tree whenever it has outgrown its memory, after which it starts afresh. It runs
	 * on any thread, one at a time, and gives 0 or a negative errno. Without it, the tree is
	 * pruned.
	 */
	int (*spill)(void *context, const struct rs_profile *profile);
	/* May be NULL. Told of each recording's loss, and of its last time on the wall clock. */
	int (*lost)(void *context, uint64_t samples, uint64_t time);
	void *context;
};

struct rs_profile_counts {
	struct rs_weight *events; /* one for each of the header's */
	struct rs_keyed rows;     /* struct rs_row */
	struct rs_keyed tree;     /* struct rs_node */
	struct rs_usage usage;
	struct rs_timeline *timelines; /* one for each event, if they are wanted */
	size_t timeline_count;
	struct rs_sample_list samples; /* if timelines are wanted */
	struct rs_losses losses;       /* of the recording that is being read */
	uint64_t throttles;
	uint64_t last_time;
	struct rs_stack_counts stacks;
	uint64_t unreadable; /* samples that do not parse, or belong to no event */
};

/* Borrows the series' header. */
struct rs_profile {
	const struct rs_header *header;
	struct rs_profile_options options;
	struct rs_history history;
	struct rs_profile_counts counts;
	uint64_t lost_samples;   /* in the slice, by the events that are counted */
	uint64_t *lost_by_event; /* one for each of the header's */
	uint64_t lost_task_records, privileged_execs;
	struct rs_counter_times counters;
	bool finished;
	bool loss_is_lower_bound;
	bool loss_is_estimate; /* the query selects part of a loss that was recorded as one total */
	bool has_untimed_loss; /* which is spread over the whole of its recording */
	bool pruned;
	bool lacks_wakeups;      /* so blocked times include the wait for a CPU that followed */
	bool skips_overwritten;  /* time counts only after the last records that a flight recorder
				    lacks */
	bool counts_overwritten; /* it said where too late, or never */
	struct rs_function states[RS_THREAD_STATES],
		unseen[RS_UNSEEN_STACKS];                          /* frames that are no code */
	const struct rs_function *unseen_stacks[RS_UNSEEN_STACKS]; /* each of one such frame */

	/* Of the recording that is being read. */
	const struct rs_header *own_header;
	uint64_t shift, wall_shift; /* from its clock to the series', and to the wall clock */
};

/* Reads all of a series that has had no pass yet, on as many threads as are useful. */
int rs_profile_create(struct rs_series *series, const struct rs_profile_options *options,
		      struct rs_profile **profile, struct ringspool_error *error);
void rs_profile_destroy(struct rs_profile *profile);

/* Cuts the rarest stacks of its tree short, as rs_tree_prune() does. Gives 0 or -ENOMEM. */
int rs_profile_prune(struct rs_profile *profile, size_t most_nodes);

static inline bool rs_profile_loss_is_exact(const struct rs_profile *profile)
{
	return !profile->loss_is_lower_bound && !profile->loss_is_estimate;
}

#endif
