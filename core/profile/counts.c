#include "core/profile/counts.h"

#include "core/unwind/resolver.h"

/* With one more handful, the tree stays within a capacity of 2^18 nodes, or 10 MiB. */
#define MOST_NODES ((1 << 18) - RS_MOST_OWN_ITEMS - 2 * RS_STACK_MOST)

int rs_profile_counts_init(struct rs_profile_counts *counts, const struct rs_profile *profile)
{
	counts->events =
		rs_calloc_unshared(profile->header->event_count + 1, sizeof(*counts->events));
	if (profile->options.timeline &&
	    (counts->timelines = rs_calloc_unshared(profile->header->event_count + 1,
						    sizeof(*counts->timelines))))
		counts->timeline_count = profile->header->event_count;
	if (!counts->events || (profile->options.timeline && !counts->timelines))
		return -ENOMEM;
	return rs_usage_cover(&counts->usage, profile->history.catalog);
}

void rs_profile_counts_deinit(struct rs_profile_counts *counts)
{
	free(counts->events);
	rs_keyed_deinit(&counts->rows);
	rs_keyed_deinit(&counts->tree);
	rs_usage_deinit(&counts->usage);
	for (size_t i = 0; i < counts->timeline_count; i++)
		rs_timeline_deinit(&counts->timelines[i]);
	free(counts->timelines);
	free(counts->samples.items);
	rs_losses_deinit(&counts->losses);
}

static int merge_rows(struct rs_keyed *into, const struct rs_keyed *from)
{
	const struct rs_row *rows = from->items;

	for (size_t i = 0; i < from->count; i++) {
		struct rs_row *row = rs_row_get(into, &rows[i].key);

		if (!row)
			return -ENOMEM;
		rs_weight_add(&row->self, rows[i].self);
		row->children_period += rows[i].children_period;
	}
	return 0;
}

int rs_profile_prune(struct rs_profile *profile, size_t most_nodes)
{
	profile->pruned = true;
	return rs_tree_prune(&profile->counts.tree, most_nodes, &profile->counts.samples);
}

static int make_room_in_tree(struct rs_profile *profile)
{
	if (profile->counts.tree.count < MOST_NODES)
		return 0;
	if (!profile->options.spill)
		return rs_profile_prune(profile, MOST_NODES / 4);
	const int result = profile->options.spill(profile->options.context, profile);

	rs_keyed_clear(&profile->counts.tree);
	return result;
}

int rs_profile_take_items(struct rs_profile *profile, struct rs_profile_counts *own)
{
	struct rs_profile_counts *all = &profile->counts;
	const int result = merge_rows(&all->rows, &own->rows) ?: make_room_in_tree(profile)
		?: rs_tree_merge(&all->tree, &own->tree, &own->samples)
		?: rs_sample_list_move(&all->samples, &own->samples);

	rs_keyed_clear(&own->rows);
	rs_keyed_clear(&own->tree);
	return result;
}

int rs_profile_take_all(struct rs_profile *profile, struct rs_profile_counts *own)
{
	struct rs_profile_counts *all = &profile->counts;

	if (rs_usage_cover(&all->usage, profile->history.catalog) ||
	    rs_losses_merge(&all->losses, &own->losses))
		return -ENOMEM;
	for (size_t i = 0; i < own->timeline_count; i++)
		if (rs_timeline_merge(&all->timelines[i], &own->timelines[i]))
			return -ENOMEM;
	rs_usage_merge(&all->usage, &own->usage);
	for (size_t i = 0; i < profile->header->event_count; i++)
		rs_weight_add(&all->events[i], own->events[i]);
	all->unreadable += own->unreadable;
	all->throttles += own->throttles;
	all->last_time = rs_max(all->last_time, own->last_time);
	rs_stack_counts_add(&all->stacks, &own->stacks);
	return rs_profile_take_items(profile, own);
}
