#include "core/profile/aggregator.h"

/* A thread hands its items over at this many, so that threads do not multiply the memory. */
#define MOST_OWN_ITEMS (12 * 1024)
/* With one more handful, the tree stays within a capacity of 2^18 nodes, or 10 MiB. */
#define MOST_NODES ((1 << 18) - MOST_OWN_ITEMS - 2 * RS_STACK_MOST)

#define HOT static inline __attribute__((always_inline))

int rs_profile_counts_init(struct rs_profile_counts *counts, const struct rs_profile *profile)
{
	counts->events = calloc(profile->header->event_count + 1, sizeof(*counts->events));
	return counts->events ? rs_usage_cover(&counts->usage, profile->history.catalog) : -ENOMEM;
}

void rs_profile_counts_deinit(struct rs_profile_counts *counts)
{
	free(counts->events);
	rs_keyed_deinit(&counts->rows);
	rs_keyed_deinit(&counts->tree);
	rs_usage_deinit(&counts->usage);
	rs_timeline_deinit(&counts->timeline);
}

static unsigned int naming_for(const struct rs_profile_options *options)
{
	const unsigned int inlines = options->inlines ? RS_NAME_INLINES : 0;

	if (options->shape == RS_PROFILE_TREE)
		return RS_NAME_SYMBOLS | inlines;
	if (options->shape == RS_PROFILE_BINARIES || !(options->keys & 1 << RS_KEY_SYMBOL))
		return 0;
	return RS_NAME_SYMBOLS | RS_NAME_OFFSETS |
	       (options->shape == RS_PROFILE_ROWS ? 0 : inlines);
}

struct rs_aggregator *rs_aggregator_create(struct rs_profile *profile,
					   pthread_mutex_t *profile_lock)
{
	struct rs_aggregator *aggregator = calloc(1, sizeof(*aggregator));

	if (!aggregator)
		return NULL;
	aggregator->profile = profile;
	aggregator->profile_lock = profile_lock;
	aggregator->options = profile->options;
	aggregator->resolver.history = &profile->history;
	aggregator->resolver.naming = naming_for(&profile->options);
	if (!rs_profile_counts_init(&aggregator->counts, profile))
		return aggregator;
	rs_aggregator_destroy(aggregator);
	return NULL;
}

void rs_aggregator_destroy(struct rs_aggregator *aggregator)
{
	if (!aggregator)
		return;
	rs_profile_counts_deinit(&aggregator->counts);
	rs_map_deinit(&aggregator->last_reads);
	free(aggregator);
}

static struct rs_row *get_row(struct rs_keyed *rows, const struct rs_row_key *key)
{
	return rs_keyed_get(rows, key, sizeof(*key), sizeof(struct rs_row));
}

static int merge_rows(struct rs_keyed *into, const struct rs_keyed *from)
{
	const struct rs_row *rows = from->items;

	for (size_t i = 0; i < from->count; i++) {
		struct rs_row *row = get_row(into, &rows[i].key);

		if (!row)
			return -ENOMEM;
		rs_weight_add(&row->self, rows[i].self);
		row->children_period += rows[i].children_period;
	}
	return 0;
}

static int make_room_in_tree(struct rs_profile *profile)
{
	if (profile->counts.tree.count < MOST_NODES)
		return 0;
	if (!profile->options.spill) {
		profile->pruned = true;
		return rs_tree_prune(&profile->counts.tree, MOST_NODES / 4);
	}
	const int result = profile->options.spill(profile->options.context, profile);

	rs_keyed_clear(&profile->counts.tree);
	return result;
}

static int hand_over(struct rs_aggregator *aggregator)
{
	struct rs_profile_counts *all = &aggregator->profile->counts, *own = &aggregator->counts;

	pthread_mutex_lock(aggregator->profile_lock);
	int result = merge_rows(&all->rows, &own->rows);

	if (!result)
		result = make_room_in_tree(aggregator->profile);
	if (!result)
		result = rs_tree_merge(&all->tree, &own->tree);
	pthread_mutex_unlock(aggregator->profile_lock);
	rs_keyed_clear(&own->rows);
	rs_keyed_clear(&own->tree);
	return result;
}

int rs_aggregator_finish(struct rs_aggregator *aggregator)
{
	struct rs_profile_counts *all = &aggregator->profile->counts, *own = &aggregator->counts;

	if (aggregator->resolver.failed ||
	    rs_usage_cover(&all->usage, aggregator->profile->history.catalog) ||
	    rs_timeline_merge(&all->timeline, &own->timeline))
		return -ENOMEM;
	rs_usage_merge(&all->usage, &own->usage);
	for (size_t i = 0; i < aggregator->profile->header->event_count; i++)
		rs_weight_add(&all->events[i], own->events[i]);
	for (size_t i = 0; i < RS_LOSS_KINDS; i++)
		all->loss.of[i] += own->loss.of[i];
	all->unreadable += own->unreadable;
	return hand_over(aggregator);
}

static inline const struct rs_function *function_key(unsigned int keys,
						     const struct rs_function *function)
{
	if (keys & 1 << RS_KEY_SYMBOL)
		return function;
	return keys & 1 << RS_KEY_DSO ? &function->binary->namesake->whole : NULL;
}

static inline struct rs_row_key row_key(unsigned int keys, uint32_t event,
					const struct rs_task_state *task, int32_t cpu)
{
	return (struct rs_row_key){ .event = event,
				    .comm = keys & 1 << RS_KEY_COMM ? task->comm : 0,
				    .pid = keys & 1 << RS_KEY_PID ? task->pid : 0,
				    .tid = keys & 1 << RS_KEY_TID ? task->tid : 0,
				    .cpu = keys & 1 << RS_KEY_CPU ? cpu : 0 };
}

/* Comparing the fields of a likely row is much cheaper than storing the key to hash it. */
HOT struct rs_row *find_row(struct rs_aggregator *aggregator, struct rs_row_key key)
{
	struct rs_keyed *rows = &aggregator->counts.rows;
	const uint64_t mixed = ((uintptr_t)key.function >> 4) + key.event + key.comm +
			       (uint64_t)key.pid + (uint64_t)key.tid + (uint64_t)key.cpu;
	uint32_t *hint = &aggregator->row_hints[mixed % RS_COUNT(aggregator->row_hints)];
	struct rs_row *row = *hint < rows->count ? (struct rs_row *)rows->items + *hint : NULL;

	if (row && row->key.function == key.function && row->key.event == key.event &&
	    row->key.comm == key.comm && row->key.pid == key.pid && row->key.tid == key.tid &&
	    row->key.cpu == key.cpu)
		return row;
	const struct rs_row_key stored = key;

	if ((row = get_row(rows, &stored)))
		*hint = (uint32_t)(row - (struct rs_row *)rows->items);
	return row;
}

HOT int add_to_row(struct rs_aggregator *aggregator, struct rs_row_key key,
		   const struct rs_function *function, struct rs_weight self, uint64_t period)
{
	key.function = function_key(aggregator->options.keys, function);
	struct rs_row *row = find_row(aggregator, key);

	if (!row)
		return -ENOMEM;
	rs_weight_add(&row->self, self);
	if (row->last_sample != aggregator->counts.usage.samples)
		row->children_period += period;
	row->last_sample = aggregator->counts.usage.samples;
	return 0;
}

static int count_stack(struct rs_aggregator *aggregator, const struct rs_record *record,
		       const struct rs_sample *sample, const struct rs_task_state *task,
		       uint32_t event)
{
	const unsigned int mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const size_t depth =
		rs_resolver_stack(&aggregator->resolver, task, &record->event->attr, mode, sample);
	const struct rs_function *const *stack = aggregator->resolver.stack;
	int result = 0;

	for (size_t i = 0; i < depth; i++)
		rs_usage_note(&aggregator->counts.usage, stack[i]->binary);
	if (aggregator->options.shape == RS_PROFILE_TREE)
		return rs_tree_add(&aggregator->counts.tree, event, task->comm, stack, depth,
				   (struct rs_weight){ 1, sample->period });
	if (aggregator->options.shape == RS_PROFILE_BINARIES)
		return 0;
	const struct rs_row_key key =
		row_key(aggregator->options.keys, event, task, sample->where.cpu);

	for (size_t i = 0; !result && i < depth; i++)
		result = add_to_row(aggregator, key, stack[i], (struct rs_weight){ 0 },
				    sample->period);
	return result;
}

HOT int count_address(struct rs_aggregator *aggregator, const struct rs_record *record,
		      const struct rs_sample *sample, const struct rs_task_state *task,
		      uint32_t event)
{
	const struct rs_function *function = rs_resolver_function(
		&aggregator->resolver, task, record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
		sample->ip);

	while (function->inlined_into)
		function = function->inlined_into;
	rs_usage_note(&aggregator->counts.usage, function->binary);
	return add_to_row(aggregator,
			  row_key(aggregator->options.keys, event, task, sample->where.cpu),
			  function, (struct rs_weight){ 1, sample->period }, sample->period);
}

static inline bool is_wanted(const struct rs_aggregator *aggregator,
			     const struct rs_sample_id *where)
{
	return !aggregator->options.slice || rs_slice_has(aggregator->options.slice, where);
}

HOT int count_sample(struct rs_aggregator *aggregator, const struct rs_record *record,
		     const struct rs_sample *sample, uint32_t event)
{
	const struct rs_profile_options *options = &aggregator->options;
	const struct rs_sample_id *where = &sample->where;
	struct rs_profile_counts *counts = &aggregator->counts;
	int result = 0;

	if ((options->events && !options->events[event]) || !is_wanted(aggregator, where))
		return 0;
	const struct rs_task_state *task =
		rs_resolver_task(&aggregator->resolver, where->pid, where->tid,
				 aggregator->in_order ? UINT64_MAX : where->time);

	counts->usage.samples++;
	rs_weight_add(&counts->events[event], (struct rs_weight){ 1, sample->period });
	if (options->shape == RS_PROFILE_ROWS || options->shape == RS_PROFILE_ROWS_WITH_CHILDREN)
		result = count_address(aggregator, record, sample, task, event);
	if (!result && options->shape != RS_PROFILE_ROWS)
		result = count_stack(aggregator, record, sample, task, event);
	if (!result && options->timeline)
		result = rs_timeline_add(&counts->timeline, RS_TIMELINE_SAMPLES, where->cpu,
					 where->time, 1);
	if (!result && counts->rows.count + counts->tree.count >= MOST_OWN_ITEMS)
		result = hand_over(aggregator);
	return result;
}

/* Each event that the sample read gets a sample, weighted by what it counted since the last. */
static int count_reads(struct rs_aggregator *aggregator, const struct rs_record *record,
		       struct rs_sample sample)
{
	const struct perf_event_attr *attr = &record->event->attr;
	struct rs_counter read;
	int result = 0;

	for (size_t i = 0; !result && rs_sample_counter(attr, sample.read, i, &read); i++) {
		const struct rs_map_entry *event =
			rs_map_find(&aggregator->profile->header->event_by_id, read.id);

		if (!event)
			continue;
		/* An inherited event counts for each thread apart. */
		const uint64_t thread = attr->inherit ? (uint32_t)sample.where.tid : 0;
		struct rs_map_entry *last =
			rs_map_insert(&aggregator->last_reads, read.id ^ thread << 40);

		if (!last)
			return -ENOMEM;
		sample.period = read.value >= last->number ? read.value - last->number : read.value;
		last->number = read.value;
		if (sample.period)
			result = count_sample(aggregator, record, &sample, (uint32_t)event->number);
	}
	return result;
}

static int count_loss(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const struct rs_loss loss = rs_loss_of(aggregator->profile->header, record);

	aggregator->counts.loss.of[loss.kind] += loss.count;
	if (loss.kind != RS_LOSS_SAMPLES || !aggregator->options.timeline ||
	    !is_wanted(aggregator, &record->where))
		return 0;
	return rs_timeline_add(&aggregator->counts.timeline, RS_TIMELINE_LOST, record->where.cpu,
			       record->where.time, loss.count);
}

int rs_aggregator_visit(void *context, const struct rs_record *record)
{
	struct rs_aggregator *aggregator = context;
	struct rs_sample sample;

	if (record->header.type != PERF_RECORD_SAMPLE)
		return count_loss(aggregator, record);
	if (!record->event || rs_sample_parse(&record->event->attr, record->bytes, &sample)) {
		aggregator->counts.unreadable++;
		return 0;
	}
	if (rs_event_reads_counts(&record->event->attr))
		return count_reads(aggregator, record, sample);
	return count_sample(aggregator, record, &sample,
			    (uint32_t)(record->event - aggregator->profile->header->events));
}
