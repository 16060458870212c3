#include "core/profile/aggregator.h"

#include "core/profile/counts.h"
#include "core/profile/deferred.h"
#include "core/profile/waits.h"

#define HOT static inline __attribute__((always_inline))

static unsigned int naming_for(const struct rs_profile_options *options)
{
	const unsigned int inlines = options->inlines ? RS_NAME_INLINES : 0;

	const bool names_leaves = options->filters && options->filters->symbols.size;

	if (options->shape == RS_PROFILE_TREE)
		return RS_NAME_SYMBOLS | inlines | (options->lines ? RS_NAME_LINES : 0);
	if (options->shape == RS_PROFILE_BINARIES ||
	    (!(options->keys & (1 << RS_KEY_SYMBOL | 1 << RS_KEY_SRCLINE)) && !names_leaves &&
	     !options->function))
		return 0;
	if (options->keys & 1 << RS_KEY_SRCLINE)
		return RS_NAME_SYMBOLS | RS_NAME_OFFSETS | RS_NAME_LINES;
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
	aggregator->filtered = profile->options.filters != NULL;
	aggregator->resolver.history = &profile->history;
	aggregator->resolver.naming = naming_for(&profile->options);
	if (!rs_profile_counts_init(&aggregator->counts, profile) &&
	    (!profile->options.weighing || (aggregator->waits = rs_waits_create(aggregator))))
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
	rs_resolver_deinit(&aggregator->resolver);
	rs_deferred_deinit(&aggregator->deferred);
	rs_waits_destroy(aggregator->waits);
	free(aggregator);
}

static int hand_over(struct rs_aggregator *aggregator)
{
	pthread_mutex_lock(aggregator->profile_lock);
	const int result = rs_profile_take_items(aggregator->profile, &aggregator->counts);

	pthread_mutex_unlock(aggregator->profile_lock);
	return result;
}

int rs_aggregator_begin(struct rs_aggregator *aggregator, bool in_order)
{
	aggregator->in_order = in_order;
	aggregator->resolver.generation++;
	memset(aggregator->resolver.addresses, 0, sizeof(aggregator->resolver.addresses));
	rs_resolver_forget_code(&aggregator->resolver);
	return rs_usage_cover(&aggregator->counts.usage, aggregator->profile->history.catalog);
}

int rs_aggregator_finish(struct rs_aggregator *aggregator)
{
	struct rs_profile_counts *own = &aggregator->counts;

	if (aggregator->resolver.failed)
		return -ENOMEM;
	own->stacks = aggregator->resolver.stacks;
	aggregator->resolver.stacks = (struct rs_stack_counts){ 0 };
	const int result = rs_profile_take_all(aggregator->profile, own);

	rs_profile_counts_deinit(own);
	memset(own, 0, sizeof(*own));
	return result ?: rs_profile_counts_init(own, aggregator->profile);
}

static inline const struct rs_function *function_key(unsigned int keys,
						     const struct rs_function *function)
{
	if (keys & (1 << RS_KEY_SYMBOL | 1 << RS_KEY_SRCLINE))
		return function;
	return keys & 1 << RS_KEY_DSO ? &function->binary->namesake->whole : NULL;
}

static inline struct rs_row_key row_key(unsigned int keys, const struct rs_counted *counted)
{
	return (struct rs_row_key){ .event = counted->event,
				    .comm = keys & 1 << RS_KEY_COMM ? counted->task.comm : 0,
				    .pid = keys & 1 << RS_KEY_PID ? counted->task.pid : 0,
				    .tid = keys & 1 << RS_KEY_TID ? counted->task.tid : 0,
				    .cpu = keys & 1 << RS_KEY_CPU ? counted->cpu : 0,
				    .state = keys & 1 << RS_KEY_STATE ? counted->state : 0,
				    .cgroup = keys & 1 << RS_KEY_CGROUP ? counted->cgroup : 0 };
}

/* Comparing the fields of a likely row is much cheaper than storing the key to hash it. */
HOT struct rs_row *find_row(struct rs_aggregator *aggregator, struct rs_row_key key)
{
	struct rs_keyed *rows = &aggregator->counts.rows;
	const uint64_t mixed = ((uintptr_t)key.function >> 4) + key.event + key.comm +
			       (uint64_t)key.pid + (uint64_t)key.tid + (uint64_t)key.cpu;
	uint32_t *hint = &aggregator->row_hints[mixed % RS_COUNT(aggregator->row_hints)];
	struct rs_row *row = *hint < rows->count ? (struct rs_row *)rows->items + *hint : NULL;

	/* Given == and &&, gcc joins neighbouring fields on the stack, and that load stalls. */
	if (row && row->key.function == key.function && row->key.cgroup == key.cgroup &&
	    !((row->key.event ^ key.event) | (row->key.comm ^ key.comm) |
	      (row->key.state ^ key.state) |
	      (uint32_t)((row->key.pid ^ key.pid) | (row->key.tid ^ key.tid) |
			 (row->key.cpu ^ key.cpu))))
		return row;
	const struct rs_row_key stored = key;

	if ((row = rs_row_get(rows, &stored)))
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

static int add_to_tree(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	const struct rs_profile_options *options = &aggregator->options;
	const uint64_t time = counted->time + aggregator->profile->wall_shift;
	const uint64_t labels[RS_LABELS] = {
		[RS_LABEL_COMM] = counted->task.comm,
		[RS_LABEL_PID] = (uint32_t)counted->task.pid,
		[RS_LABEL_CGROUP] = counted->cgroup,
		[RS_LABEL_TIME] = options->interval ? time - time % options->interval : time,
	};
	const struct rs_function *const *stack = counted->stack;
	size_t depth = counted->depth;

	/* A wait's stack gets its state as one more frame. */
	if (counted->state != RS_THREAD_RUNNING) {
		const struct rs_function **longer = aggregator->resolver.stack;

		depth = rs_min(depth + 1, RS_STACK_MOST);
		memmove(longer + 1, stack, (depth - 1) * sizeof(*longer));
		longer[0] = &aggregator->profile->states[counted->state];
		stack = longer;
	}
	const int node = rs_tree_add(&aggregator->counts.tree, counted->event, labels,
				     options->all_labels ? RS_LABELS : 1, stack, depth,
				     (struct rs_weight){ 1, counted->period });

	if (node < 0 || !options->timeline || !counted->time)
		return node < 0 ? node : 0;
	return rs_sample_list_add(
		&aggregator->counts.samples,
		&(struct rs_listed_sample){ .time = counted->time + aggregator->profile->shift,
					    .period = counted->period,
					    .node = (uint32_t)node,
					    .cpu = counted->cpu,
					    .tid = counted->task.tid,
					    .comm = counted->task.comm,
					    .is_wait = counted->state != RS_THREAD_RUNNING,
					    .by_period = options->weighing });
}

/* Under recursion, the caller is the outermost call's, and the callee the innermost's. */
static int add_neighbour(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	const bool callers = aggregator->options.shape == RS_PROFILE_CALLERS;
	const struct rs_function *neighbour = NULL;

	for (size_t i = 0; i < counted->depth && (callers || !neighbour); i++)
		if (rs_function_is_called(counted->stack[i], aggregator->options.function))
			neighbour = counted->stack[callers ? rs_min(i + 1, counted->depth - 1)
							   : i - (i > 0)];
	if (!neighbour)
		return 0;
	return add_to_row(aggregator, row_key(aggregator->options.keys, counted), neighbour,
			  (struct rs_weight){ 1, counted->period }, counted->period);
}

static int count_stack(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	const enum rs_profile_shape shape = aggregator->options.shape;
	int result = 0;

	for (size_t i = 0; i < counted->depth; i++)
		rs_usage_note(&aggregator->counts.usage, counted->stack[i]->binary);
	if (shape == RS_PROFILE_TREE)
		return add_to_tree(aggregator, counted);
	if (shape == RS_PROFILE_CALLERS || shape == RS_PROFILE_CALLEES)
		return add_neighbour(aggregator, counted);
	for (size_t i = 0; shape == RS_PROFILE_ROWS_WITH_CHILDREN && !result && i < counted->depth;
	     i++)
		result = add_to_row(aggregator, row_key(aggregator->options.keys, counted),
				    counted->stack[i], (struct rs_weight){ 0 }, counted->period);
	return result;
}

static int add_to_timeline(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	struct rs_timeline *timeline = &aggregator->counts.timelines[counted->event];
	const uint64_t time = counted->time + aggregator->profile->shift;

	if (counted->state != RS_THREAD_RUNNING)
		rs_timeline_cover(timeline, time + counted->period);
	return rs_timeline_add(timeline, RS_TIMELINE_SAMPLES, counted->cpu, time, 1);
}

HOT int count(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	const struct rs_profile_options *options = &aggregator->options;
	const struct rs_weight weight = { 1, counted->period };
	struct rs_profile_counts *counts = &aggregator->counts;
	const struct rs_function *leaf = counted->leaf;
	int result = 0;

	while (leaf->inlined_into)
		leaf = leaf->inlined_into;
	if (aggregator->filtered &&
	    !rs_filters_match(options->filters, &aggregator->profile->history, &counted->task,
			      leaf))
		return 0;
	counts->usage.samples++;
	rs_weight_add(&counts->events[counted->event], weight);
	rs_usage_note(&counts->usage, leaf->binary);
	counts->usage.binaries[leaf->binary->index].unnamed += !leaf->name;
	if (options->shape == RS_PROFILE_ROWS || options->shape == RS_PROFILE_ROWS_WITH_CHILDREN ||
	    options->timeline)
		result = add_to_row(aggregator, row_key(options->keys, counted), leaf, weight,
				    counted->period);
	if (!result && options->shape != RS_PROFILE_ROWS)
		result = count_stack(aggregator, counted);
	if (!result && options->timeline && counted->time)
		result = add_to_timeline(aggregator, counted);
	if (!result && counts->rows.count + counts->tree.count >= RS_MOST_OWN_ITEMS)
		result = hand_over(aggregator);
	return result;
}

int rs_aggregator_count(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	return count(aggregator, counted);
}

static inline bool is_wanted(const struct rs_aggregator *aggregator,
			     const struct rs_sample_id *where)
{
	return !aggregator->options.slice || rs_slice_has(aggregator->options.slice, where);
}

/* The usual time between two samples. Only a clock's period is one. */
static uint64_t time_of(const struct perf_event_attr *attr, uint64_t period)
{
	const bool is_clock =
		attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;

	return is_clock || !attr->freq || !attr->sample_freq ? period
							     : RS_SECOND / attr->sample_freq;
}

HOT int count_sample(struct rs_aggregator *aggregator, const struct rs_record *record,
		     const struct rs_sample *sample, uint32_t event)
{
	const struct rs_profile_options *options = &aggregator->options;
	const unsigned int mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const struct rs_sample_id *where = &sample->where;
	const bool is_wait = options->weighing && event == options->wait_event;
	struct rs_resolver *resolver = &aggregator->resolver;

	aggregator->counts.last_time = rs_max(aggregator->counts.last_time, where->time);
	if (options->weighing && rs_waits_skip(aggregator->waits, where->time))
		return 0;
	if (options->events)
		event = options->events[event];
	uint64_t period = sample->period;

	if (options->weighing && !is_wait) {
		uint64_t time = time_of(&record->event->attr, period);
		const int result = rs_waits_note_sample(aggregator->waits, record, sample,
							event == RS_NO_EVENT ? NULL : &time);

		if (result)
			return result;
		period = time;
	}
	if (event == RS_NO_EVENT || (!is_wait && !is_wanted(aggregator, where)))
		return 0;
	const struct rs_task_state *task = rs_resolver_task(
		resolver, where->pid, where->tid, aggregator->in_order ? UINT64_MAX : where->time);
	const struct rs_function *leaf = rs_resolver_function(resolver, task, mode, sample->ip);
	const size_t depth =
		options->shape != RS_PROFILE_ROWS || is_wait
			? rs_resolver_stack(resolver, task, &record->event->attr, mode, sample)
			: 0;
	/* Every field is named, or gcc would first clear them all with a slow string instruction.
	 */
	struct rs_counted counted = { .event = event,
				      .state = RS_THREAD_RUNNING,
				      .task = *task,
				      .time = where->time,
				      .cpu = where->cpu,
				      .cgroup = sample->cgroup,
				      .period = period,
				      .leaf = leaf,
				      .stack = resolver->stack,
				      .depth = depth };

	return is_wait ? rs_waits_begin(aggregator->waits, &counted) : count(aggregator, &counted);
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
			rs_map_find(&aggregator->profile->own_header->event_by_id, read.id);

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

static int note_other_record(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	aggregator->counts.throttles += record->header.type == PERF_RECORD_THROTTLE &&
					is_wanted(aggregator, &record->where);
	return rs_losses_add(&aggregator->counts.losses, aggregator->profile->own_header, record)
		       ?: aggregator->options.weighing ? rs_waits_note(aggregator->waits, record)
						       : 0;
}

HOT int count_parsed(struct rs_aggregator *aggregator, const struct rs_record *record,
		     const struct rs_sample *sample)
{
	if (rs_event_reads_counts(&record->event->attr))
		return count_reads(aggregator, record, *sample);
	return count_sample(aggregator, record, sample,
			    (uint32_t)(record->event - aggregator->profile->own_header->events));
}

int rs_aggregator_count_sample(struct rs_aggregator *aggregator, const struct rs_record *record,
			       const struct rs_sample *sample)
{
	return count_parsed(aggregator, record, sample);
}

int rs_aggregator_visit(void *context, const struct rs_record *record)
{
	struct rs_aggregator *aggregator = context;
	struct rs_sample sample;

	if (record->header.type == RS_RECORD_CALLCHAIN_DEFERRED)
		return rs_deferred_join(aggregator, record);
	if (record->header.type != PERF_RECORD_SAMPLE)
		return note_other_record(aggregator, record);
	if (!record->event || rs_sample_parse(&record->event->attr, record->bytes, &sample)) {
		aggregator->counts.unreadable++;
		return 0;
	}
	if (aggregator->in_order && rs_chain_is_deferred(sample.callchain, NULL))
		return rs_deferred_hold(aggregator, record);
	return count_parsed(aggregator, record, &sample);
}
