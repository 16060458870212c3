#include "core/profile/tree.h"

#include "core/tasks/history.h"

static struct rs_node *get_node(struct rs_keyed *tree, const struct rs_node_key *key)
{
	return rs_keyed_get(tree, key, sizeof(*key), sizeof(struct rs_node));
}

static uint32_t index_of(const struct rs_keyed *tree, const struct rs_node *node)
{
	return (uint32_t)(node - (const struct rs_node *)tree->items);
}

int rs_tree_add(struct rs_keyed *tree, uint32_t event, const uint64_t *labels, size_t label_count,
		const struct rs_function *const *stack, size_t depth, struct rs_weight weight)
{
	struct rs_node_key key = { .parent = RS_NO_PARENT, .event = event, .label = labels[0] };
	struct rs_node *node = get_node(tree, &key);

	for (size_t i = 1; node && i < label_count; i++) {
		key.parent = index_of(tree, node);
		key.label = labels[i];
		node = get_node(tree, &key);
	}

	while (node && depth) {
		key.parent = index_of(tree, node);
		key.function = stack[--depth];
		node = get_node(tree, &key);
	}
	if (!node)
		return -ENOMEM;
	rs_weight_add(&node->self, weight);
	return (int)index_of(tree, node);
}

/* Copies the nodes whose total reaches `least`; with no totals, all of them. */
static int copy_nodes(struct rs_keyed *into, const struct rs_keyed *from, const uint64_t *totals,
		      uint64_t least, struct rs_sample_list *samples)
{
	const struct rs_node *nodes = from->items;
	uint32_t *moved_to = calloc(from->count + 1, sizeof(*moved_to));
	size_t i;

	for (i = 0; moved_to && i < from->count; i++) {
		struct rs_node_key key = nodes[i].key;
		const bool is_root = key.parent == RS_NO_PARENT;
		const bool parent_pruned = !is_root && totals && totals[key.parent] < least;

		if (!is_root)
			key.parent = moved_to[key.parent];
		if (totals && totals[i] < least && is_root)
			key.label = RS_COMM_OTHER;
		else if (totals && totals[i] < least)
			key.function = NULL;
		struct rs_node *node = parent_pruned ? (struct rs_node *)into->items + key.parent
						     : get_node(into, &key);

		if (!node)
			break;
		moved_to[i] = index_of(into, node);
		rs_weight_add(&node->self, nodes[i].self);
	}
	for (size_t at = 0; moved_to && at < samples->count; at++)
		samples->items[at].node = moved_to[samples->items[at].node];
	free(moved_to);
	return i == from->count ? 0 : -ENOMEM;
}

int rs_tree_merge(struct rs_keyed *into, const struct rs_keyed *from,
		  struct rs_sample_list *samples)
{
	return copy_nodes(into, from, NULL, 0, samples);
}

static size_t count_reaching(const uint64_t *totals, size_t count, uint64_t least)
{
	size_t reaching = 0;

	for (size_t i = 0; i < count; i++)
		reaching += totals[i] >= least;
	return reaching;
}

int rs_tree_prune(struct rs_keyed *tree, size_t most, struct rs_sample_list *samples)
{
	const struct rs_node *nodes = tree->items;
	uint64_t *totals = calloc(tree->count + 1, sizeof(*totals));
	struct rs_keyed pruned = { 0 };
	uint64_t least = 1;

	if (!totals)
		return -ENOMEM;
	for (size_t i = tree->count; i--;) {
		totals[i] += nodes[i].self.samples;
		if (nodes[i].key.parent != RS_NO_PARENT)
			totals[nodes[i].key.parent] += totals[i];
	}
	while (count_reaching(totals, tree->count, least) > most)
		least += least / 4 + 1;
	const int result = copy_nodes(&pruned, tree, totals, least, samples);

	free(totals);
	rs_keyed_deinit(tree);
	*tree = pruned;
	return result;
}
