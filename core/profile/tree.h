/* A call tree: a keyed array of nodes, each after its parent. For one thread. */
#ifndef RS_PROFILE_TREE_H
#define RS_PROFILE_TREE_H

#include "core/profile/keyed.h"
#include "core/profile/sample_list.h"
#include "core/symbols/binary.h"

#define RS_NO_PARENT UINT32_MAX

struct rs_weight {
	uint64_t samples;
	uint64_t period;
};

static inline void rs_weight_add(struct rs_weight *to, struct rs_weight weight)
{
	to->samples += weight.samples;
	to->period += weight.period;
}

struct rs_node_key {
	uint32_t parent;
	uint32_t event;
	union {
		uint64_t label; /* of a root, which is a comm, and of any levels that follow it */
		const struct rs_function *function; /* of the rest; NULL for what was pruned */
	};
};

struct rs_node {
	struct rs_node_key key;
	struct rs_weight self; /* of the stacks that end here */
};

/* `stack` has the innermost function first. Gives the index of its last node, or -ENOMEM. */
int rs_tree_add(struct rs_keyed *tree, uint32_t event, const uint64_t *labels, size_t label_count,
		const struct rs_function *const *stack, size_t depth, struct rs_weight weight);
/* These two give 0 or -ENOMEM, and point `samples` at the new places of their nodes. */
int rs_tree_merge(struct rs_keyed *into, const struct rs_keyed *from,
		  struct rs_sample_list *samples);

/*
 * Keeps up to `most` nodes, those with the most samples in and under them. What else was under a
 * node goes to one more child of it, so its total stays.
 */
int rs_tree_prune(struct rs_keyed *tree, size_t most, struct rs_sample_list *samples);

#endif
