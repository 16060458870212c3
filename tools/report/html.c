/* Puts a profile into the form that the HTML page takes. */
#include "core/base/units.h"
#include "tools/html/page.h"
#include "tools/report/views.h"

#define MOST_FACTS 8

_Static_assert(RS_TIMELINE_BUCKETS == PAGE_BUCKETS, "the timeline is gathered to fit the page");

/* Owns what `page` points to. */
struct draft {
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

static void add_fact(struct draft *draft, const char *label, const char *value)
{
	if (value && *value)
		draft->facts[draft->page.fact_count++] = (struct page_fact){ label, value };
}

static int add_word(void *context, const char *word)
{
	struct rs_buffer *command = context;

	rs_buffer_printf(command, "%s%s", command->size ? " " : "", word);
	return 0;
}

static void draft_facts(struct draft *draft)
{
	const struct rs_header *header = draft->profile->header;
	struct rs_cpu_counts cpus;

	rs_feature_visit_cmdline(header, add_word, &draft->command);
	if (rs_feature_cpu_counts(header, &cpus))
		draft->cpu_count = rs_format_count(cpus.online);
	add_fact(draft, "Command", (const char *)draft->command.data);
	add_fact(draft, "Host", rs_feature_string(header, RS_FEATURE_HOSTNAME));
	add_fact(draft, "Kernel", rs_feature_string(header, RS_FEATURE_OSRELEASE));
	add_fact(draft, "Architecture", rs_feature_string(header, RS_FEATURE_ARCH));
	add_fact(draft, "CPU", rs_feature_string(header, RS_FEATURE_CPUDESC));
	add_fact(draft, "CPUs online", draft->cpu_count.text);
	if (draft->profile->pruned)
		add_fact(draft, "Detail", "the rarest stacks end in [other]");
	draft->page.facts = draft->facts;
}

/* NULL when out of memory. */
static const char *make_name(struct draft *draft, const struct rs_node *node)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	report_put_node_name(&name, draft->profile, node);
	struct rs_map_entry *entry =
		name.failed
			? NULL
			: rs_map_insert(&draft->made_names, rs_hash_bytes(name.data, name.size));

	if (entry && !entry->pointer)
		entry->pointer = strdup((const char *)name.data);
	return entry ? entry->pointer : NULL;
}

static struct page_frame frame_of(struct draft *draft, const struct rs_node *node,
				  const uint32_t *positions)
{
	const bool is_root = node->key.parent == RS_NO_PARENT;
	const struct rs_function *function = is_root ? NULL : node->key.function;
	const bool in_kernel = function && function->binary->in_kernel;

	return (struct page_frame){
		.parent = is_root ? PAGE_NO_PARENT : positions[node->key.parent],
		.kind = is_root     ? PAGE_FRAME_TASK
			: in_kernel ? PAGE_FRAME_KERNEL
				    : PAGE_FRAME_USER,
		.name = function && function->name ? function->name : make_name(draft, node),
		.binary = function ? function->binary->name : NULL,
		.self_samples = node->self.samples,
		.self_period = node->self.period,
	};
}

/* Each event's frames lie together. `positions` gets each node's index among them. */
static bool draft_events(struct draft *draft, uint32_t *positions)
{
	const struct rs_profile *profile = draft->profile;
	const struct rs_node *nodes = profile->counts.tree.items;
	struct page_event *events = draft->events;
	size_t used = 0;

	for (size_t i = 0; i < profile->counts.tree.count; i++)
		positions[i] = (uint32_t)events[nodes[i].key.event].frame_count++;
	for (size_t i = 0; i < profile->header->event_count; i++) {
		draft->event_names[i] = rs_header_event_name(&profile->header->events[i]);
		events[i].name = draft->event_names[i].text;
		events[i].frames = draft->frames + used;
		used += events[i].frame_count;
	}
	for (size_t i = 0; i < profile->counts.tree.count; i++) {
		const ptrdiff_t first = events[nodes[i].key.event].frames - draft->frames;
		struct page_frame *frame = draft->frames + first + positions[i];

		*frame = frame_of(draft, &nodes[i], positions);
		if (!frame->name)
			return false;
	}
	for (size_t i = 0; i < profile->header->event_count; i++)
		if (events[i].frame_count)
			events[draft->page.event_count++] = events[i];
	draft->page.events = events;
	return true;
}

static void draft_timeline(struct draft *draft)
{
	struct rs_timeline *from = &draft->profile->counts.timeline;
	struct page_timeline *timeline = &draft->page.timeline;

	timeline->bucket_count = rs_timeline_straighten(from);
	timeline->bucket_time = UINT64_C(1) << from->shift;
	timeline->start = rs_round_down(from->first, timeline->bucket_time);
	timeline->cpus = draft->cpus;
	for (int cpu = -1; cpu < RS_MAX_CPUS; cpu++) {
		const struct rs_timeline_row *row = from->rows[cpu + 1];

		if (row)
			draft->cpus[timeline->cpu_count++] =
				(struct page_cpu){ cpu, row->counts[RS_TIMELINE_SAMPLES],
						   row->counts[RS_TIMELINE_LOST] };
	}
}

static bool draft_page(struct draft *draft, const struct rs_sampled_binaries *binaries)
{
	const struct rs_profile *profile = draft->profile;
	uint32_t *positions = calloc(profile->counts.tree.count + 1, sizeof(*positions));

	draft->events = calloc(profile->header->event_count + 1, sizeof(*draft->events));
	draft->event_names = calloc(profile->header->event_count + 1, sizeof(*draft->event_names));
	draft->frames = calloc(profile->counts.tree.count + 1, sizeof(*draft->frames));
	draft->cpus = calloc(RS_MAX_CPUS + 1, sizeof(*draft->cpus));
	draft->missing = calloc(binaries->count + 1, sizeof(*draft->missing));
	const bool drafted = positions && draft->events && draft->event_names && draft->frames &&
			     draft->cpus && draft->missing && draft_events(draft, positions);

	free(positions);
	if (!drafted)
		return false;
	draft_facts(draft);
	draft_timeline(draft);
	for (size_t i = 0; i < binaries->count; i++) {
		const struct rs_sampled_binary *binary = &binaries->items[i];

		if (binary->problem)
			draft->missing[draft->page.missing_count++] =
				(struct page_missing_binary){ binary->path, binary->problem,
							      binary->samples };
	}
	draft->page.missing = draft->missing;
	return true;
}

int report_write_html(struct rs_profile *profile, const struct rs_sampled_binaries *binaries,
		      FILE *out)
{
	struct draft draft = { .profile = profile,
			       .page = { .title = profile->options.search.recording,
					 .lost_samples = rs_lost_samples(profile->header,
									 &profile->counts.loss) } };
	const int result = draft_page(&draft, binaries) ? page_write(&draft.page, out) : -ENOMEM;

	rs_map_free_pointers(&draft.made_names);
	rs_buffer_deinit(&draft.command);
	free(draft.events);
	free(draft.event_names);
	free(draft.frames);
	free(draft.cpus);
	free(draft.missing);
	return result;
}
