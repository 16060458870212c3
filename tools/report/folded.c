/* Folded stacks: one line for each stack, in order of name, as flame graph tools read them. */
#include "tools/report/views.h"

#include <inttypes.h>

/* Links are a node's index plus one, so that 0 ends a list and stands for the roots' parent. */
struct links {
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t label; /* an offset in `labels` */
};

struct folder {
	const struct folded_style *style;
	const struct rs_profile *profile;
	const struct rs_node *nodes;
	struct links *links;
	struct rs_buffer labels;
	uint32_t *pending; /* for each level of the stack in hand, its nodes */
	struct rs_buffer line;
};

static void put_label(struct folder *folder, const struct rs_node *node)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	if (node->key.parent == RS_NO_PARENT && folder->style->names_events) {
		const struct rs_header_event *event =
			&folder->profile->header->events[node->key.event];

		report_put_escaped(&folder->labels, rs_header_event_name(event).text, ";");
		rs_buffer_put(&folder->labels, ";", 1);
	}
	report_put_node_name(&name, folder->profile, node);
	/* A line that starts with # is a comment to some tools. */
	report_put_escaped(&folder->labels, name.size ? (char *)name.data : "[unnamed]",
			   node->key.parent == RS_NO_PARENT ? ";#" : ";");
	rs_buffer_extend(&folder->labels, 1);
	folder->labels.failed |= name.failed;
}

static int link_nodes(struct folder *folder, size_t count)
{
	struct rs_map known = { 0 }; /* the link of a node that has a function's label */

	for (uint32_t link = 1; link <= count && !folder->labels.failed; link++) {
		const struct rs_node *node = &folder->nodes[link - 1];
		struct links *parent = &folder->links[(uint32_t)(node->key.parent + 1)];
		struct rs_map_entry *same =
			node->key.parent == RS_NO_PARENT
				? NULL
				: rs_map_insert(&known, (uintptr_t)node->key.function);

		folder->links[link].next_sibling = parent->first_child;
		parent->first_child = link;
		if (same && same->number) {
			folder->links[link].label = folder->links[same->number].label;
			continue;
		}
		if (same)
			same->number = link;
		folder->links[link].label = (uint32_t)folder->labels.size;
		put_label(folder, node);
	}
	rs_map_deinit(&known);
	return rs_buffer_status(&folder->labels);
}

static const char *label_of(const struct folder *folder, uint32_t link)
{
	return (const char *)folder->labels.data + folder->links[link].label;
}

static int compare_labels(const void *a, const void *b, void *folder)
{
	return strcmp(label_of(folder, *(const uint32_t *)a),
		      label_of(folder, *(const uint32_t *)b));
}

static uint32_t *push_children(const struct folder *folder, uint32_t link, uint32_t *end)
{
	for (uint32_t child = folder->links[link].first_child; child;
	     child = folder->links[child].next_sibling)
		*end++ = child;
	return end;
}

/* Functions of one name in different binaries make one line, so their nodes go down together. */
static void print_level(struct folder *folder, uint32_t *at, uint32_t *end)
{
	const size_t prefix = folder->line.size;

	qsort_r(at, (size_t)(end - at), sizeof(*at), compare_labels, folder);
	while (at < end && !ferror(stdout) && !folder->line.failed) {
		const char *label = label_of(folder, *at);
		struct rs_weight self = { 0 };
		uint32_t *children_end = end;

		for (; at < end && !strcmp(label_of(folder, *at), label); at++) {
			rs_weight_add(&self, folder->nodes[*at - 1].self);
			children_end = push_children(folder, *at, children_end);
		}
		folder->line.size = prefix;
		rs_buffer_put(&folder->line, label, strlen(label));
		if (self.samples && !folder->line.failed) {
			fwrite(folder->line.data, 1, folder->line.size, stdout);
			printf(" %" PRIu64 "\n",
			       folder->style->by_samples ? self.samples : self.period);
		}
		rs_buffer_put(&folder->line, ";", 1);
		print_level(folder, end, children_end);
	}
}

int report_print_folded(void *style, const struct rs_profile *profile)
{
	const size_t count = profile->counts.tree.count;
	struct folder folder = { .style = style,
				 .profile = profile,
				 .nodes = profile->counts.tree.items,
				 .links = calloc(count + 1, sizeof(*folder.links)),
				 .pending = calloc(count + 1, sizeof(*folder.pending)) };
	int result = folder.links && folder.pending ? link_nodes(&folder, count) : -ENOMEM;

	if (!result) {
		print_level(&folder, folder.pending, push_children(&folder, 0, folder.pending));
		result = rs_buffer_status(&folder.line);
	}
	free(folder.links);
	free(folder.pending);
	rs_buffer_deinit(&folder.labels);
	rs_buffer_deinit(&folder.line);
	return result;
}
