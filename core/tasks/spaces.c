/* A treap. A node says which mapping holds the addresses from its start to the next node's. */
#include "core/tasks/spaces.h"

#include "core/base/buffer.h"
#include "core/base/map.h"

/* Nodes are numbered from 1, so that 0 is the empty tree. */
struct rs_space_node {
	uint64_t start;
	uint32_t mapping;
	uint32_t priority;
	uint32_t below;
	uint32_t above;
};

static struct rs_space_node *node_at(const struct rs_spaces *spaces, uint32_t number)
{
	return &spaces->nodes[number - 1];
}

static uint32_t add_node(struct rs_spaces *spaces, struct rs_space_node node)
{
	if (spaces->node_count == UINT32_MAX ||
	    rs_array_reserve(&spaces->nodes, &spaces->node_capacity, spaces->node_count + 1,
			     sizeof(node))) {
		spaces->failed = true;
		return RS_EMPTY_SPACE;
	}
	spaces->nodes[spaces->node_count++] = node;
	return (uint32_t)spaces->node_count;
}

static uint32_t add_leaf(struct rs_spaces *spaces, uint64_t start, size_t mapping)
{
	const uint64_t mixed = (spaces->node_count + 1) * UINT64_C(0x9e3779b97f4a7c15);

	return add_node(spaces, (struct rs_space_node){
					.start = start,
					.mapping = (uint32_t)mapping,
					.priority = rs_hash_bytes(&mixed, sizeof(mixed)) >> 16 });
}

/* Gives the number of a node that equals `changed`: `number` itself, unless that is frozen. */
static uint32_t replace(struct rs_spaces *spaces, uint32_t number, struct rs_space_node changed)
{
	struct rs_space_node *node = node_at(spaces, number);

	if (number <= spaces->frozen &&
	    (node->below != changed.below || node->above != changed.above))
		return add_node(spaces, changed);
	*node = changed;
	return number;
}

/* Parts a tree into the nodes that start below `address`, and the rest. */
static void split(struct rs_spaces *spaces, uint32_t tree, uint64_t address, uint32_t *below,
		  uint32_t *rest)
{
	if (!tree) {
		*below = *rest = RS_EMPTY_SPACE;
		return;
	}
	struct rs_space_node node = *node_at(spaces, tree);

	if (node.start < address) {
		split(spaces, node.above, address, &node.above, rest);
		*below = replace(spaces, tree, node);
	} else {
		split(spaces, node.below, address, below, &node.below);
		*rest = replace(spaces, tree, node);
	}
}

static uint32_t join(struct rs_spaces *spaces, uint32_t below, uint32_t above)
{
	if (!below || !above)
		return below | above;
	struct rs_space_node low = *node_at(spaces, below), high = *node_at(spaces, above);

	if (low.priority > high.priority) {
		low.above = join(spaces, low.above, above);
		return replace(spaces, below, low);
	}
	high.below = join(spaces, below, high.below);
	return replace(spaces, above, high);
}

const struct rs_region *rs_spaces_find_range(const struct rs_spaces *spaces, uint32_t space,
					     uint64_t address, uint64_t *low, uint64_t *high)
{
	const struct rs_space_node *last = NULL;
	uint64_t next = UINT64_MAX;

	while (space) {
		const struct rs_space_node *node = node_at(spaces, space);

		if (node->start <= address)
			last = node;
		else
			next = node->start;
		space = node->start <= address ? node->above : node->below;
	}
	const struct rs_region *found = last ? &spaces->mappings[last->mapping] : NULL;
	const bool mapped = found && address < found->end;

	*low = mapped ? last->start : address;
	*high = mapped ? rs_min(next, found->end) : next;
	return mapped ? found : NULL;
}

const struct rs_region *rs_spaces_find(const struct rs_spaces *spaces, uint32_t space,
				       uint64_t address)
{
	uint64_t low, high;

	return rs_spaces_find_range(spaces, space, address, &low, &high);
}

int rs_spaces_map(struct rs_spaces *spaces, uint32_t *space, uint64_t start,
		  const struct rs_region *mapping)
{
	uint32_t below, covered, above;

	if (start >= mapping->end || mapping->end == UINT64_MAX)
		return 0;
	if (rs_array_reserve(&spaces->mappings, &spaces->mapping_capacity,
			     spaces->mapping_count + 1, sizeof(*mapping)))
		return -ENOMEM;
	const struct rs_region *next = rs_spaces_find(spaces, *space, mapping->end);

	spaces->mappings[spaces->mapping_count] = *mapping;
	split(spaces, *space, start, &below, &above);
	split(spaces, above, mapping->end + 1, &covered, &above);
	if (next)
		above = join(spaces,
			     add_leaf(spaces, mapping->end, (size_t)(next - spaces->mappings)),
			     above);
	below = join(spaces, below, add_leaf(spaces, start, spaces->mapping_count++));
	*space = join(spaces, below, above);
	return spaces->failed ? -ENOMEM : 0;
}

void rs_spaces_deinit(struct rs_spaces *spaces)
{
	free(spaces->nodes);
	free(spaces->mappings);
	*spaces = (struct rs_spaces){ 0 };
}
