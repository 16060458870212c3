/* Puts a profile into the form that the HTML page takes. */
#include "core/base/units.h"
#include "tools/html/page.h"
#include "tools/report/views.h"

#include "tools/common/terminal.h"

#define MOST_FACTS 20
/* A larger page gives up its rarest stacks, while it has this many frames to give up. */
#define MOST_PAGE_BYTES 10000000
#define LEAST_FRAMES 4096

_Static_assert(RS_TIMELINE_BUCKETS == PAGE_BUCKETS, "the timeline is gathered to fit the page");

/* Owns what `page` points to. */
struct builder {
	struct page page;
	struct rs_profile *profile;
	struct page_fact facts[MOST_FACTS];
	struct rs_buffer command, empty_events;
	struct rs_unit_text cpu_count;
	struct page_event *events;
	struct rs_event_name *event_names;
	struct page_frame *frames;
	struct page_cpu *cpus;
	struct page_sample *samples;
	struct page_missing_binary *missing;
	struct rs_map made_names; /* for nodes that are no named function, by their hash */
};

static void add_fact(struct builder *builder, const char *label, const char *value)
{
	if (value && *value)
		builder->facts[builder->page.fact_count++] = (struct page_fact){ label, value };
}

static int add_word(void *context, const char *word)
{
	struct rs_buffer *command = context;

	rs_buffer_printf(command, "%s%s", command->size ? " " : "", word);
	return 0;
}

static void name_empty_events(struct builder *builder)
{
	const struct rs_profile *profile = builder->profile;

	for (uint32_t i = 0; i < profile->header->event_count; i++)
		if (report_has_event(profile, i) &&
		    rs_takes_samples(&profile->header->events[i].attr) &&
		    !profile->counts.events[i].samples)
			add_word(&builder->empty_events, report_event_name(profile, i).text);
	add_fact(builder,
		 profile->options.slice || profile->options.filters ? "No samples of"
								    : "Never fired",
		 (const char *)builder->empty_events.data);
}

static void add_facts(struct builder *builder)
{
	const struct rs_header *header = builder->profile->header;
	struct rs_cpu_counts cpus;

	rs_feature_visit_cmdline(header, add_word, &builder->command);
	if (rs_feature_cpu_counts(header, &cpus))
		builder->cpu_count = rs_format_count(cpus.online);
	add_fact(builder, "Command", (const char *)builder->command.data);
	add_fact(builder, "Host", rs_feature_string(header, RS_FEATURE_HOSTNAME));
	add_fact(builder, "Kernel", rs_feature_string(header, RS_FEATURE_OSRELEASE));
	add_fact(builder, "Architecture", rs_feature_string(header, RS_FEATURE_ARCH));
	add_fact(builder, "CPU", rs_feature_string(header, RS_FEATURE_CPUDESC));
	add_fact(builder, "CPUs online", builder->cpu_count.text);
	name_empty_events(builder);
	if (builder->profile->counts.throttles)
		add_fact(builder, "Throttled",
			 "at times the kernel took no samples; see ringspool stats");
	if (builder->profile->privileged_execs)
		add_fact(builder, "Not sampled", "set-uid or set-cap programs");
	if (rs_multiplexed_percent(builder->profile->counters) > 0)
		add_fact(builder, "Multiplexed",
			 "at times hardware events had no counter; see ringspool stats");
	if (builder->profile->lacks_wakeups)
		add_fact(builder, "Blocked", "includes the wait for a CPU after a wake-up");
	if (builder->profile->skips_overwritten)
		add_fact(builder, "Overwritten",
			 "time counts from where every CPU's records are kept");
	if (builder->profile->counts_overwritten)
		add_fact(builder, "Overwritten", "some records are gone, so waits may be too long");
	if (builder->profile->has_untimed_loss)
		add_fact(builder, "Loss", "some has no known time, and is spread evenly");
	if (builder->profile->pruned)
		add_fact(builder, "Detail", "the rarest stacks end in [other]");
	builder->page.facts = builder->facts;
}

/* A copy that lasts as long as the builder. NULL when out of memory. */
static const char *keep_name(struct builder *builder, const char *name)
{
	struct rs_map_entry *entry =
		rs_map_insert(&builder->made_names, rs_hash_bytes(name, strlen(name)));

	if (entry && !entry->pointer)
		entry->pointer = strdup(name);
	return entry ? entry->pointer : NULL;
}

static const char *make_name(struct builder *builder, const struct rs_node *node)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	report_put_node_name(&name, builder->profile, node);
	return name.failed ? NULL : keep_name(builder, (const char *)name.data);
}

static enum page_frame_kind kind_of(const struct rs_profile *profile,
				    const struct rs_function *function)
{
	for (size_t state = 0; state < RS_THREAD_STATES; state++)
		if (function == &profile->states[state])
			return PAGE_FRAME_STATE;
	if (function && function->binary->in_kernel)
		return PAGE_FRAME_KERNEL;
	return function && function->inlined_into ? PAGE_FRAME_INLINED : PAGE_FRAME_USER;
}

static struct page_frame frame_of(struct builder *builder, const struct rs_node *node,
				  const uint32_t *positions)
{
	const bool is_root = node->key.parent == RS_NO_PARENT;
	const struct rs_function *function = is_root ? NULL : node->key.function;

	return (struct page_frame){
		.parent = is_root ? PAGE_NO_PARENT : positions[node->key.parent],
		.kind = is_root ? PAGE_FRAME_TASK : kind_of(builder->profile, function),
		.name = function && function->name ? function->name : make_name(builder, node),
		.binary = function ? function->binary->name : NULL,
		.self_samples = node->self.samples,
		.self_period = node->self.period,
	};
}

static bool add_if_hot(struct builder *builder, const struct rs_row *row)
{
	struct page_event *event = &builder->events[row->key.event];
	size_t at = event->hottest_count;

	while (at && event->hottest[at - 1].period < row->self.period)
		at--;
	if (at == PAGE_HOTTEST)
		return true;
	event->hottest_count += event->hottest_count < PAGE_HOTTEST;
	memmove(event->hottest + at + 1, event->hottest + at,
		(event->hottest_count - at - 1) * sizeof(*event->hottest));
	event->hottest[at] = (struct page_function){
		.name = make_name(builder, &(struct rs_node){ .key.function = row->key.function }),
		.binary = row->key.function->binary->name,
		.samples = row->self.samples,
		.period = row->self.period,
	};
	return event->hottest[at].name;
}

/* Each event's frames lie together. `positions` gets each node's index among them. */
static bool add_events(struct builder *builder, uint32_t *positions)
{
	const struct rs_profile *profile = builder->profile;
	const struct rs_node *nodes = profile->counts.tree.items;
	struct page_event *events = builder->events;
	size_t used = 0;

	for (size_t i = 0; i < profile->counts.tree.count; i++)
		positions[i] = (uint32_t)events[nodes[i].key.event].frame_count++;
	for (size_t i = 0; i < profile->header->event_count; i++) {
		builder->event_names[i] = report_event_name(profile, i);
		events[i].name = builder->event_names[i].text;
		events[i].frames = builder->frames + used;
		events[i].lost_samples = profile->lost_by_event[i];
		used += events[i].frame_count;
	}
	for (size_t i = 0; i < profile->counts.tree.count; i++) {
		const ptrdiff_t first = events[nodes[i].key.event].frames - builder->frames;
		struct page_frame *frame = builder->frames + first + positions[i];

		*frame = frame_of(builder, &nodes[i], positions);
		if (!frame->name)
			return false;
	}
	for (size_t i = 0; profile->pruned && i < profile->counts.rows.count; i++)
		if (!add_if_hot(builder, (const struct rs_row *)profile->counts.rows.items + i))
			return false;
	for (size_t i = 0; i < profile->header->event_count; i++)
		if (events[i].frame_count)
			events[builder->page.event_count++] = events[i];
	builder->page.events = events;
	return true;
}

static void add_timeline(struct rs_timeline *from, struct page_cpu *cpus,
			 struct page_timeline *timeline)
{

	timeline->bucket_count = rs_timeline_straighten(from);
	timeline->bucket_time = UINT64_C(1) << from->shift;
	timeline->start = rs_round_down(from->first, timeline->bucket_time);
	timeline->cpus = cpus;
	for (int cpu = -1; cpu < RS_MAX_CPUS; cpu++) {
		const struct rs_timeline_row *row = from->rows[cpu + 1];

		if (row)
			cpus[timeline->cpu_count++] =
				(struct page_cpu){ cpu, row->counts[RS_TIMELINE_SAMPLES],
						   row->counts[RS_TIMELINE_LOST] };
	}
}

/* After the event's timeline. Returns the end of what it has written to `samples`. */
static struct page_sample *add_samples(struct builder *builder, size_t index,
				       const uint32_t *positions, struct page_event *event,
				       struct page_sample *samples)
{
	const struct rs_profile *profile = builder->profile;
	const struct rs_sample_list *list = &profile->counts.samples;
	const struct rs_node *nodes = profile->counts.tree.items;

	event->samples = samples;
	event->halvings = list->halvings;
	for (size_t i = 0; i < list->count; i++) {
		const struct rs_listed_sample *sample = &list->items[i];

		if (nodes[sample->node].key.event == index)
			samples[event->sample_count++] = (struct page_sample){
				.frame = positions[sample->node],
				.bucket = (uint32_t)((sample->time - event->timeline.start) /
						     event->timeline.bucket_time),
				.wait_start = sample->is_wait ? (int64_t)(sample->time -
									  event->timeline.start)
							      : -1,
				.cpu = sample->cpu,
				.tid = sample->tid,
				.period = sample->period,
				.comm = keep_name(
					builder,
					rs_history_comm_text(&profile->history, sample->comm).text),
			};
	}
	return samples + event->sample_count;
}

static void add_timelines(struct builder *builder, const uint32_t *positions)
{
	const struct rs_profile_counts *counts = &builder->profile->counts;
	struct page_sample *samples = builder->samples;
	struct page_event *event = builder->events;

	for (size_t i = 0; i < counts->timeline_count; i++) {
		if (!counts->events[i].samples)
			continue;
		add_timeline(&counts->timelines[i], builder->cpus + i * (RS_MAX_CPUS + 1),
			     &event->timeline);
		samples = add_samples(builder, i, positions, event++, samples);
	}
}

static bool add_page(struct builder *builder, const struct rs_sampled_binaries *binaries)
{
	const struct rs_profile *profile = builder->profile;
	uint32_t *positions = calloc(profile->counts.tree.count + 1, sizeof(*positions));

	builder->events = calloc(profile->header->event_count + 1, sizeof(*builder->events));
	builder->event_names =
		calloc(profile->header->event_count + 1, sizeof(*builder->event_names));
	builder->frames = calloc(profile->counts.tree.count + 1, sizeof(*builder->frames));
	builder->cpus = calloc((profile->header->event_count + 1) * (RS_MAX_CPUS + 1),
			       sizeof(*builder->cpus));
	builder->missing = calloc(binaries->count + 1, sizeof(*builder->missing));
	builder->samples = calloc(profile->counts.samples.count + 1, sizeof(*builder->samples));
	const bool made = positions && builder->samples && builder->events &&
			  builder->event_names && builder->frames && builder->cpus &&
			  builder->missing && add_events(builder, positions);

	if (made)
		add_timelines(builder, positions);
	free(positions);
	if (!made)
		return false;
	add_facts(builder);
	for (size_t i = 0; i < binaries->count; i++) {
		const struct rs_sampled_binary *binary = &binaries->items[i];

		if (binary->problem)
			builder->missing[builder->page.missing_count++] =
				(struct page_missing_binary){ binary->path, binary->problem,
							      binary->samples };
	}
	builder->page.missing = builder->missing;
	return true;
}

/* Needs builder_deinit() either way. False when out of memory. */
static bool build(struct builder *builder, const struct query *query,
		  const struct query_result *answer)
{
	struct rs_profile *profile = answer->profile;

	*builder = (struct builder){ .profile = profile,
				     .page = { .title = answer->name,
					       .lost_samples = profile->lost_samples,
					       .loss_is_lower_bound = profile->loss_is_lower_bound,
					       .loss_is_estimate = profile->loss_is_estimate,
					       .filters_samples = profile->options.filters ||
								  profile->options.least_wait,
					       .weighs_time = profile->options.weighing,
					       .finished = profile->finished } };
	add_fact(builder, "Filter", (const char *)query->description.data);
	return add_page(builder, &answer->binaries);
}

static void builder_deinit(struct builder *builder)
{
	rs_map_free_pointers(&builder->made_names);
	rs_buffer_deinit(&builder->command);
	rs_buffer_deinit(&builder->empty_events);
	free(builder->events);
	free(builder->event_names);
	free(builder->frames);
	free(builder->cpus);
	free(builder->samples);
	free(builder->missing);
}

/* `events` gets the two that the page of `later` then points to. */
static void make_difference(struct builder *later, const struct builder *earlier,
			    struct page_event *events)
{
	events[0] = later->events[0];
	events[1] = earlier->events[0];
	add_fact(later, "Event", events[0].name);
	add_fact(later, "Before", earlier->page.title);
	events[0].name = "after";
	events[1].name = "before";
	later->page.events = events;
	later->page.event_count = 2;
	later->page.is_difference = true;
	later->page.lost_samples += earlier->page.lost_samples;
	later->page.loss_is_lower_bound |= earlier->page.loss_is_lower_bound;
	later->page.loss_is_estimate |= earlier->page.loss_is_estimate;
	later->page.finished &= earlier->page.finished;
}

/* `before` may be NULL. The caller frees `*text` either way. False when out of memory. */
static bool render(const struct query *query, const struct query_result *before,
		   const struct query_result *answer, char **text, size_t *size)
{
	struct builder earlier = { 0 }, builder = { 0 };
	struct page_event events[2];
	FILE *out = open_memstream(text, size);
	bool made = out && build(&builder, query, answer) &&
		    (!before || build(&earlier, query, before));

	if (made && before) {
		make_difference(&builder, &earlier, events);
		add_fact(&builder, "Time before", before->times);
		add_fact(&builder, "Time after", answer->times);
	}
	made = made && !page_write(&builder.page, out);
	builder_deinit(&earlier);
	builder_deinit(&builder);
	return out && !fclose(out) && made;
}

static int write_text(const char *text, size_t size, const char *path,
		      struct ringspool_error *error)
{
	const bool to_stdout = !strcmp(path, "-");
	FILE *out = to_stdout ? stdout : fopen(path, "we");
	int result = out && fwrite(text, 1, size, out) == size && !fflush(out) ? 0 : -errno;

	if (out && !to_stdout && fclose(out) && !result)
		result = -errno;
	if (!result && !to_stdout)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "wrote %s.", path);
	if (!result || (to_stdout && ferror(stdout)))
		return 0;
	return rs_fail(error, result, "cannot write %s: %m", path);
}

static bool prune_to(const struct query_result *answer, size_t frames)
{
	return !answer || answer->profile->counts.tree.count <= frames ||
	       !rs_profile_prune(answer->profile, frames);
}

int report_write_html(const struct query *query, const struct query_result *before,
		      const struct query_result *answer, const char *path,
		      struct ringspool_error *error)
{
	size_t frames = rs_max(answer->profile->counts.tree.count,
			       before ? before->profile->counts.tree.count : 0);
	char *text = NULL;
	size_t size = 0;
	bool made = render(query, before, answer, &text, &size);

	while (made && size >= MOST_PAGE_BYTES && (frames /= 2) >= LEAST_FRAMES) {
		free(text);
		text = NULL;
		made = prune_to(before, frames) && prune_to(answer, frames) &&
		       render(query, before, answer, &text, &size);
	}
	const int result = made ? write_text(text, size, path, error) : rs_out_of_memory(error);

	free(text);
	return result;
}
