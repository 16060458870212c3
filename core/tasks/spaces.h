/*
 * Address spaces, as they were at every moment. A space is a search tree that shares its nodes with
 * the one it was made from, so a fork costs nothing and an mmap a few nodes. Const access is
 * thread-safe.
 */
#ifndef RS_TASKS_SPACES_H
#define RS_TASKS_SPACES_H

#include "core/symbols/binary.h"

#define RS_EMPTY_SPACE 0

struct rs_region {
	uint64_t end;
	uint64_t base; /* an address less this is an offset in the binary */
	const struct rs_binary *binary;
};

/* Zeroed means empty. */
struct rs_spaces {
	struct rs_space_node *nodes;
	size_t node_count;
	size_t node_capacity;
	size_t frozen; /* nodes up to here never change */
	struct rs_region *mappings;
	size_t mapping_count;
	size_t mapping_capacity;
	bool failed;
};

/*
 * Puts `mapping` over whatever `space` has from `start` on, and replaces `space` with the result.
 * The old one stays valid only if it was frozen. Gives 0 or -ENOMEM.
 */
int rs_spaces_map(struct rs_spaces *spaces, uint32_t *space, uint64_t start,
		  const struct rs_region *mapping);

/* Keeps every space made so far as it is. */
static inline void rs_spaces_freeze(struct rs_spaces *spaces)
{
	spaces->frozen = spaces->node_count;
}

/* NULL if nothing is mapped there. */
const struct rs_region *rs_spaces_find(const struct rs_spaces *spaces, uint32_t space,
				       uint64_t address);
/* The same. It also gives a range, from `low` up to `high`, whose addresses all have this result.
 */
const struct rs_region *rs_spaces_find_range(const struct rs_spaces *spaces, uint32_t space,
					     uint64_t address, uint64_t *low, uint64_t *high);
void rs_spaces_deinit(struct rs_spaces *spaces);

#endif
