#include "core/profile/aggregator.h"

#include "core/profile/waits.h"

/* A thread hands its items over at this many, so that threads do not multiply the memory. */
#define MOST_OWN_ITEMS (12 * 1024)
/* With one more handful, the tree stays within a capacity of 2^18 nodes, or 10 MiB. */
#define MOST_NODES ((1 << 18) - MOST_OWN_ITEMS - 2 * RS_STACK_MOST)

#define HOT static inline __attribute__((always_inline))

int rs_profile_counts_init(struct rs_profile_counts *counts, const struct rs_profile *profile)
{
	counts->events = calloc(profile->header->event_count + 1, sizeof(*counts->events));
	if (profile->options.timeline &&
	    (counts->timelines =
		     calloc(profile->header->event_count + 1, sizeof(*counts->timelines))))
		counts->timeline_count = profile->header->event_count;
	if (!counts->events || (profile->options.timeline && !counts->timelines))
		return -ENOMEM;
	return rs_usage_cover(&counts->usage, profile->history.catalog);
}

/* Events share their rings, so a LOST record does not say whose samples are gone. */
int rs_profile_counts_add_loss(struct rs_profile_counts *counts, int32_t cpu, uint64_t time,
			       uint64_t lost)
{
	int result = 0;

	for (size_t i = 0; !result && i < counts->timeline_count; i++)
		result = rs_timeline_add(&counts->timelines[i], RS_TIMELINE_LOST, cpu, time, lost);
	return result;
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
}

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
	rs_map_for_each (entry, &aggregator->deferred)
		if (entry->pointer)
			rs_buffer_deinit(entry->pointer);
	rs_map_free_pointers(&aggregator->deferred);
	rs_map_free_pointers(&aggregator->threads);
	rs_map_deinit(&aggregator->last_sampled);
	rs_resolver_deinit(&aggregator->resolver);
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
		return rs_tree_prune(&profile->counts.tree, MOST_NODES / 4,
				     &profile->counts.samples);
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
		result = rs_tree_merge(&all->tree, &own->tree, &own->samples)
				 ?: rs_sample_list_move(&all->samples, &own->samples);
	pthread_mutex_unlock(aggregator->profile_lock);
	rs_keyed_clear(&own->rows);
	rs_keyed_clear(&own->tree);
	return result;
}

int rs_aggregator_begin(struct rs_aggregator *aggregator, bool in_order)
{
	aggregator->in_order = in_order;
	aggregator->resolver.generation++;
	memset(aggregator->resolver.addresses, 0, sizeof(aggregator->resolver.addresses));
	rs_rule_cache_clear(&aggregator->resolver.rules);
	return rs_usage_cover(&aggregator->counts.usage, aggregator->profile->history.catalog);
}

int rs_aggregator_finish(struct rs_aggregator *aggregator)
{
	struct rs_profile_counts *all = &aggregator->profile->counts, *own = &aggregator->counts;

	if (aggregator->resolver.failed ||
	    rs_usage_cover(&all->usage, aggregator->profile->history.catalog))
		return -ENOMEM;
	for (size_t i = 0; i < own->timeline_count; i++)
		if (rs_timeline_merge(&all->timelines[i], &own->timelines[i]))
			return -ENOMEM;
	rs_usage_merge(&all->usage, &own->usage);
	for (size_t i = 0; i < aggregator->profile->header->event_count; i++)
		rs_weight_add(&all->events[i], own->events[i]);
	for (size_t i = 0; i < RS_LOSS_KINDS; i++)
		all->loss.of[i] += own->loss.of[i];
	all->unreadable += own->unreadable;
	all->lost_in_slice += own->lost_in_slice;
	all->throttles += own->throttles;
	all->last_time = rs_max(all->last_time, own->last_time);
	rs_stack_counts_add(&all->stacks, &aggregator->resolver.stacks);
	aggregator->resolver.stacks = (struct rs_stack_counts){ 0 };
	const int result = hand_over(aggregator);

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

	if (row && row->key.function == key.function && row->key.event == key.event &&
	    row->key.comm == key.comm && row->key.pid == key.pid && row->key.tid == key.tid &&
	    row->key.cpu == key.cpu && row->key.state == key.state && row->key.cgroup == key.cgroup)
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
					    .comm = counted->task.comm });
}

/* An overloaded function is also called by its name without the parameters. */
static bool is_called(const struct rs_function *function, const char *name)
{
	return function->name && rs_starts_with(function->name, name) &&
	       strchr("(@", function->name[strlen(name)]);
}

/* Under recursion, the caller is the outermost call's, and the callee the innermost's. */
static int add_neighbour(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	const bool callers = aggregator->options.shape == RS_PROFILE_CALLERS;
	const struct rs_function *neighbour = NULL;

	for (size_t i = 0; i < counted->depth && (callers || !neighbour); i++)
		if (is_called(counted->stack[i], aggregator->options.function))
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

static bool has_id(const struct rs_buffer *ids, int32_t id)
{
	for (size_t i = 0; i < ids->size / sizeof(pid_t); i++)
		if (((const pid_t *)ids->data)[i] == id)
			return true;
	return !ids->size;
}

/* With `function`, its name is meant. */
static bool has_word(const struct rs_buffer *words, const char *text,
		     const struct rs_function *function)
{
	for (size_t at = 0; at < words->size; at += strlen((const char *)words->data + at) + 1)
		if (function ? is_called(function, (const char *)words->data + at)
			     : !strcmp((const char *)words->data + at, text))
			return true;
	return !words->size;
}

static bool passes_filters(const struct rs_aggregator *aggregator, const struct rs_counted *counted,
			   const struct rs_function *leaf)
{
	const struct rs_filters *filters = aggregator->options.filters;

	return has_id(&filters->pids, counted->task.pid) &&
	       has_id(&filters->tids, counted->task.tid) &&
	       (has_word(&filters->dsos, leaf->binary->name, NULL) ||
		has_word(&filters->dsos, leaf->binary->path, NULL)) &&
	       has_word(&filters->symbols, "", leaf) &&
	       (!filters->comms.size ||
		has_word(&filters->comms,
			 rs_history_comm_text(&aggregator->profile->history, counted->task.comm)
				 .text,
			 NULL));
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
	if (aggregator->filtered && !passes_filters(aggregator, counted, leaf))
		return 0;
	counts->usage.samples++;
	rs_weight_add(&counts->events[counted->event], weight);
	rs_usage_note(&counts->usage, leaf->binary);
	counts->usage.binaries[leaf->binary->index].unnamed += !leaf->name;
	if (options->shape == RS_PROFILE_ROWS || options->shape == RS_PROFILE_ROWS_WITH_CHILDREN)
		result = add_to_row(aggregator, row_key(options->keys, counted), leaf, weight,
				    counted->period);
	if (!result && options->shape != RS_PROFILE_ROWS)
		result = count_stack(aggregator, counted);
	if (!result && options->timeline && counted->time)
		result = rs_timeline_add(&counts->timelines[counted->event], RS_TIMELINE_SAMPLES,
					 counted->cpu, counted->time + aggregator->profile->shift,
					 1);
	if (!result && counts->rows.count + counts->tree.count >= MOST_OWN_ITEMS)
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
	if (options->events)
		event = options->events[event];
	if (event == RS_NO_EVENT)
		return 0;
	const uint64_t period =
		options->weighing && !is_wait
			? rs_waits_time_on_cpu(aggregator, where,
					       time_of(&record->event->attr, sample->period))
			: sample->period;

	if (!is_wait && !is_wanted(aggregator, where))
		return 0;
	const struct rs_task_state *task = rs_resolver_task(
		resolver, where->pid, where->tid, aggregator->in_order ? UINT64_MAX : where->time);
	struct rs_counted counted = { .event = event,
				      .task = *task,
				      .time = where->time,
				      .cpu = where->cpu,
				      .cgroup = sample->cgroup,
				      .period = period,
				      .leaf = rs_resolver_function(resolver, task, mode,
								   sample->ip),
				      .stack = resolver->stack };

	if (options->shape != RS_PROFILE_ROWS || is_wait)
		counted.depth =
			rs_resolver_stack(resolver, task, &record->event->attr, mode, sample);
	if (is_wait)
		return rs_waits_begin(aggregator, &counted);
	if (options->weighing)
		rs_time_bounds_add(&aggregator->times, where->time);
	return count(aggregator, &counted);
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

static int count_loss(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const struct rs_loss loss = rs_loss_of(aggregator->profile->own_header, record);

	aggregator->counts.loss.of[loss.kind] += loss.count;
	if (!is_wanted(aggregator, &record->where))
		return 0;
	aggregator->counts.throttles += record->header.type == PERF_RECORD_THROTTLE;
	if (loss.kind != RS_LOSS_SAMPLES && loss.kind != RS_LOSS_HARDWARE)
		return 0;
	aggregator->counts.lost_in_slice += loss.count;
	if (!aggregator->options.timeline || !record->where.time)
		return 0;
	return rs_profile_counts_add_loss(&aggregator->counts, record->where.cpu,
					  record->where.time + aggregator->profile->shift,
					  loss.count);
}

HOT int count_parsed(struct rs_aggregator *aggregator, const struct rs_record *record,
		     const struct rs_sample *sample)
{
	if (rs_event_reads_counts(&record->event->attr))
		return count_reads(aggregator, record, *sample);
	return count_sample(aggregator, record, sample,
			    (uint32_t)(record->event - aggregator->profile->own_header->events));
}

/* The buffer has a struct rs_record before the bytes of each sample. */
static int defer(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	struct rs_map_entry *entry =
		rs_map_insert(&aggregator->deferred, (uint32_t)record->where.tid);

	if (!entry || (!entry->pointer && !(entry->pointer = calloc(1, sizeof(struct rs_buffer)))))
		return -ENOMEM;
	rs_buffer_put(entry->pointer, record, sizeof(*record));
	rs_buffer_put(entry->pointer, record->bytes, record->header.size);
	return rs_buffer_status(entry->pointer);
}

/* A sample that has another cookie has lost its user part, and is counted without one. */
static int count_deferred(struct rs_aggregator *aggregator, struct rs_buffer *samples,
			  uint64_t cookie, struct rs_bytes chain)
{
	struct rs_record record;
	struct rs_sample sample;
	int result = 0;

	for (size_t at = 0; !result && samples && at < samples->size;
	     at += sizeof(record) + record.header.size) {
		uint64_t own_cookie = 0;

		memcpy(&record, samples->data + at, sizeof(record));
		record.bytes = samples->data + at + sizeof(record);
		rs_sample_parse(&record.event->attr, record.bytes, &sample);
		rs_chain_is_deferred(sample.callchain, &own_cookie);
		aggregator->resolver.deferred =
			own_cookie == cookie ? chain : (struct rs_bytes){ 0 };
		result = count_parsed(aggregator, &record, &sample);
	}
	aggregator->resolver.deferred = (struct rs_bytes){ 0 };
	if (samples)
		rs_buffer_deinit(samples);
	return result;
}

static int join_deferred(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const struct rs_map_entry *entry =
		rs_map_find(&aggregator->deferred, (uint32_t)record->where.tid);
	struct rs_cursor body = rs_record_body(record->bytes);
	const uint64_t cookie = rs_cursor_u64(&body), count = rs_cursor_u64(&body);
	const uint8_t *addresses = rs_cursor_take_array(&body, count, sizeof(uint64_t));

	return entry ? count_deferred(aggregator, entry->pointer, cookie,
				      (struct rs_bytes){ addresses,
							 addresses ? count * sizeof(uint64_t) : 0 })
		     : 0;
}

int rs_aggregator_end(struct rs_aggregator *aggregator)
{
	int result = 0;

	rs_map_for_each (entry, &aggregator->deferred)
		result = count_deferred(aggregator, entry->pointer, 0, (struct rs_bytes){ 0 })
				 ?: result;
	rs_map_free_pointers(&aggregator->deferred);
	return result;
}

int rs_aggregator_visit(void *context, const struct rs_record *record)
{
	struct rs_aggregator *aggregator = context;
	struct rs_sample sample;

	if (record->header.type == RS_RECORD_CALLCHAIN_DEFERRED)
		return join_deferred(aggregator, record);
	if (record->header.type != PERF_RECORD_SAMPLE)
		return count_loss(aggregator, record)
			       ?: aggregator->options.weighing ? rs_waits_note(aggregator, record)
							       : 0;
	if (!record->event || rs_sample_parse(&record->event->attr, record->bytes, &sample)) {
		aggregator->counts.unreadable++;
		return 0;
	}
	if (aggregator->in_order && rs_chain_is_deferred(sample.callchain, NULL))
		return defer(aggregator, record);
	return count_parsed(aggregator, record, &sample);
}
