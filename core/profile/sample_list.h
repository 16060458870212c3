/*
 * The samples behind a call tree, so that the page can show a part of the time, CPUs or threads.
 * A long recording keeps an even share of them. For one thread.
 */
#ifndef RS_PROFILE_SAMPLE_LIST_H
#define RS_PROFILE_SAMPLE_LIST_H

#include "core/base/common.h"

#define RS_MOST_LISTED_SAMPLES 150000

struct rs_listed_sample {
	uint64_t time;
	uint64_t period;
	uint32_t node; /* where its stack ends in the tree */
	int32_t cpu;
	int32_t tid;
	uint32_t comm;
	bool is_wait;   /* it lasts for its period */
	bool by_period; /* its size is its period, and otherwise 1 */
};

/* Zeroed means empty. */
struct rs_sample_list {
	struct rs_listed_sample *items;
	size_t count, capacity;
	/* A sample is kept with the probability size / 2^halvings, so no long wait is missed. */
	unsigned int halvings;
};

/* Both give 0 or -ENOMEM. The second empties `from`. */
int rs_sample_list_add(struct rs_sample_list *list, const struct rs_listed_sample *sample);
int rs_sample_list_move(struct rs_sample_list *into, struct rs_sample_list *from);

#endif
