/* Puts a profile into the form that the HTML page takes. */
#include "core/base/units.h"
#include "tools/html/page.h"
#include "tools/report/views.h"

#define MOST_FACTS 12

_Static_assert(RS_TIMELINE_BUCKETS == PAGE_BUCKETS, "the timeline is gathered to fit the page");

/* Owns what `page` points to. */
struct builder {
	struct page page;
	struct rs_profile *profile;
	struct page_fact facts[MOST_FACTS];
	struct rs_buffer command;
	struct rs_unit_text cpu_count;
	struct page_event *events;
	struct rs_event_name *event_names;
	struct page_frame *frames;
	struct page_cpu *cpus;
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
	if (builder->profile->counts.throttles)
		add_fact(builder, "Throttled",
			 "at times the kernel took no samples; see ringspool stats");
	if (builder->profile->privileged_execs)
		add_fact(builder, "Not sampled", "set-uid or set-cap programs");
	if (builder->profile->pruned)
		add_fact(builder, "Detail", "the rarest stacks end in [other]");
	builder->page.facts = builder->facts;
}

/* NULL when out of memory. */
static const char *make_name(struct builder *builder, const struct rs_node *node)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	report_put_node_name(&name, builder->profile, node);
	struct rs_map_entry *entry =
		name.failed
			? NULL
			: rs_map_insert(&builder->made_names, rs_hash_bytes(name.data, name.size));

	if (entry && !entry->pointer)
		entry->pointer = strdup((const char *)name.data);
	return entry ? entry->pointer : NULL;
}

static struct page_frame frame_of(struct builder *builder, const struct rs_node *node,
				  const uint32_t *positions)
{
	const bool is_root = node->key.parent == RS_NO_PARENT;
	const struct rs_function *function = is_root ? NULL : node->key.function;
	const bool in_kernel = function && function->binary->in_kernel;

	return (struct page_frame){
		.parent = is_root ? PAGE_NO_PARENT : positions[node->key.parent],
		.kind = is_root                              ? PAGE_FRAME_TASK
			: in_kernel                          ? PAGE_FRAME_KERNEL
			: function && function->inlined_into ? PAGE_FRAME_INLINED
							     : PAGE_FRAME_USER,
		.name = function && function->name ? function->name : make_name(builder, node),
		.binary = function ? function->binary->name : NULL,
		.self_samples = node->self.samples,
		.self_period = node->self.period,
	};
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
		used += events[i].frame_count;
	}
	for (size_t i = 0; i < profile->counts.tree.count; i++) {
		const ptrdiff_t first = events[nodes[i].key.event].frames - builder->frames;
		struct page_frame *frame = builder->frames + first + positions[i];

		*frame = frame_of(builder, &nodes[i], positions);
		if (!frame->name)
			return false;
	}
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
	const bool made = positions && builder->events && builder->event_names && builder->frames &&
			  builder->cpus && builder->missing && add_events(builder, positions);

	free(positions);
	if (!made)
		return false;
	add_facts(builder);
	for (size_t i = 0, shown = 0; i < profile->header->event_count; i++)
		if (profile->counts.events[i].samples)
			add_timeline(&profile->counts.timelines[i],
				     builder->cpus + i * (RS_MAX_CPUS + 1),
				     &builder->events[shown++].timeline);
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

int report_write_html(const struct query *query, const struct query_result *answer, FILE *out)
{
	struct rs_profile *profile = answer->profile;
	struct builder builder = { .profile = profile,
				   .page = { .title = answer->name,
					     .lost_samples = profile->lost_samples,
					     .loss_is_exact = profile->loss_is_exact,
					     .finished = profile->finished } };

	add_fact(&builder, "Filter", (const char *)query->description.data);
	const int result =
		add_page(&builder, &answer->binaries) ? page_write(&builder.page, out) : -ENOMEM;

	rs_map_free_pointers(&builder.made_names);
	rs_buffer_deinit(&builder.command);
	free(builder.events);
	free(builder.event_names);
	free(builder.frames);
	free(builder.cpus);
	free(builder.missing);
	return result;
}
