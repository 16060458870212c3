/* Where a recording's samples fell: rows of a table, or a call tree. */
#ifndef RS_PROFILE_PROFILE_H
#define RS_PROFILE_PROFILE_H

#include "core/profile/timeline.h"
#include "core/profile/tree.h"
#include "core/read/loss.h"
#include "core/read/slice.h"
#include "core/tasks/history.h"
#include "core/unwind/usage.h"

enum rs_key {
	RS_KEY_COMM,
	RS_KEY_PID,
	RS_KEY_TID,
	RS_KEY_CPU,
	RS_KEY_DSO,
	RS_KEY_SYMBOL,
	RS_KEY_COUNT,
};

/* What is not among the profile's keys is 0. */
struct rs_row_key {
	uint32_t event;
	uint32_t comm;
	int32_t pid;
	int32_t tid;
	int64_t cpu;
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
	RS_PROFILE_TREE,
	RS_PROFILE_BINARIES, /* nothing but `usage`, for whole stacks */
};

struct rs_profile;

/* Borrows all that it points to, for the profile's life. */
struct rs_profile_options {
	enum rs_profile_shape shape;
	unsigned int keys; /* rows: 1 << each rs_key */
	bool inlines;
	bool timeline;
	const bool *events;           /* which of the header's to take; NULL for all */
	const struct rs_slice *slice; /* may be NULL */
	struct rs_search search;
	/*
	 * Given the tree whenever it has outgrown its memory, after which it starts afresh. It runs
	 * on any thread, one at a time, and gives 0 or a negative errno. Without it, the tree is
	 * pruned.
	 */
	int (*spill)(void *context, const struct rs_profile *profile);
	void *context;
};

struct rs_profile_counts {
	struct rs_weight *events; /* one for each of the header's */
	struct rs_keyed rows;     /* struct rs_row */
	struct rs_keyed tree;     /* struct rs_node */
	struct rs_usage usage;
	struct rs_timeline timeline;
	struct rs_loss_sums loss; /* in the whole recording */
	uint64_t unreadable;      /* samples that do not parse, or belong to no event */
};

/* Borrows the reader's header. */
struct rs_profile {
	const struct rs_header *header;
	struct rs_profile_options options;
	struct rs_history history;
	struct rs_profile_counts counts;
	bool pruned;
};

/* Reads all of a reader that has had no pass yet, on as many threads as are useful. */
int rs_profile_create(struct rs_reader *reader, const struct rs_profile_options *options,
		      struct rs_profile **profile, struct ringspool_error *error);
void rs_profile_destroy(struct rs_profile *profile);

#endif
