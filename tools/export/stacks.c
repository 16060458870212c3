/* Takes a profile's tree apart into the stacks that the formats write. */
#include "tools/export/formats.h"

static void gather(struct export_stack *stack, const struct rs_node *nodes,
		   const struct rs_node *leaf)
{
	stack->depth = 0;
	for (const struct rs_node *node = leaf;; node = &nodes[node->key.parent]) {
		stack->frames[stack->depth++] = node;
		if (node->key.parent == RS_NO_PARENT)
			break;
	}
	for (size_t i = 0; i < RS_LABELS; i++)
		stack->labels[i] = stack->depth ? stack->frames[--stack->depth]->key.label : 0;
}

int export_write_stacks(struct exporter *exporter, const struct rs_profile *profile,
			export_stack_writer *write)
{
	const struct rs_node *nodes = profile->counts.tree.items;
	struct export_stack stack;
	int result = 0;

	for (size_t i = 0; !result && i < profile->counts.tree.count; i++) {
		if (!nodes[i].self.samples)
			continue;
		gather(&stack, nodes, &nodes[i]);
		write(exporter, profile, &nodes[i], &stack);
		result = export_file_drain(&exporter->output);
	}
	return result;
}
