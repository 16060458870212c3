/*
 * pprof's profile.proto. Protobuf messages that follow one another are read as one, so each string,
 * function, location and sample is written as a Profile of its own, and nothing is held to the end.
 */
#include "core/base/units.h"
#include "core/format/features.h"
#include "tools/common/text.h"
#include "tools/export/formats.h"

#include <profile.pb-c.h>

/* A Profile that holds one message in one of its lists. */
#define PUT_ONE(exporter, list, message)                                                           \
	do {                                                                                       \
		Pprof__Profile part = PPROF__PROFILE__INIT;                                        \
		__typeof__(message) only = (message);                                              \
                                                                                                   \
		part.n_##list = 1;                                                                 \
		part.list = &only;                                                                 \
		put_part(exporter, &part);                                                         \
	} while (0)

static void put_part(struct exporter *exporter, const Pprof__Profile *part)
{
	uint8_t *bytes =
		rs_buffer_grow(&exporter->output.pending, pprof__profile__get_packed_size(part));

	if (bytes)
		pprof__profile__pack(part, bytes);
}

/* Sets `*number`, and gives true if the key is new. Everything but strings shares one count. */
static bool is_new(struct exporter *exporter, uint64_t key, uint64_t *count, uint64_t *number)
{
	struct rs_map_entry *entry = rs_map_insert(&exporter->numbers, key);
	const bool added = entry && !entry->number;

	exporter->output.pending.failed |= !entry;
	if (added)
		entry->number = ++*count;
	*number = entry ? entry->number : 0;
	return added;
}

/* The table starts with the empty string. */
static int64_t string_of(struct exporter *exporter, const char *text)
{
	RS_AUTO_BUFFER struct rs_buffer valid = { 0 };
	uint64_t number = 0;

	if (!text || !*text ||
	    !is_new(exporter, rs_hash_bytes(text, strlen(text)), &exporter->strings, &number))
		return (int64_t)number;
	if (number == 1)
		PUT_ONE(exporter, strings, (char *)protobuf_c_empty_string);
	text_put_escaped(&valid, text, TEXT_UTF8);
	if (rs_buffer_extend(&valid, 1))
		PUT_ONE(exporter, strings, (char *)valid.data);
	exporter->output.pending.failed |= valid.failed;
	return (int64_t)number;
}

static uint64_t mapping_of(struct exporter *exporter, const struct rs_binary *binary)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	if (!is_new(exporter, (uintptr_t)binary, &exporter->count, &mapping.id))
		return mapping.id;
	mapping.file = string_of(exporter, binary->path);
	if (binary->id.size)
		mapping.build_id = string_of(exporter, rs_build_id_format(&binary->id).text);
	/* With these, pprof looks for no binary. */
	mapping.has_functions = mapping.has_files = mapping.has_lines = mapping.has_inlined_frames =
		true;
	PUT_ONE(exporter, mappings, &mapping);
	return mapping.id;
}

static uint64_t function_of(struct exporter *exporter, const struct rs_profile *profile,
			    const struct rs_function *function)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };
	Pprof__Function message = PPROF__FUNCTION__INIT;

	report_put_node_name(&name, profile, &(struct rs_node){ .key.function = function });
	message.name = string_of(exporter, (const char *)name.data);
	message.file = string_of(exporter, function->file);
	const int64_t key[] = { message.name, message.file };

	if (is_new(exporter, rs_hash_bytes(key, sizeof(key)), &exporter->count, &message.id))
		PUT_ONE(exporter, functions, &message);
	return message.id;
}

/* One location has a function and all that it is inlined into. */
static size_t frames_of(const struct rs_function *function)
{
	size_t frames = 0;

	for (; function; function = function->inlined_into)
		frames++;
	return frames;
}

static void put_location(struct exporter *exporter, const struct rs_profile *profile,
			 const struct rs_function *function, uint64_t id)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line *lines = calloc(frames_of(function), sizeof(*lines));

	location.id = id;
	location.mapping = mapping_of(exporter, function->binary);
	location.lines = calloc(frames_of(function), sizeof(*location.lines));
	for (; lines && location.lines && function; function = function->inlined_into) {
		Pprof__Line *line = &lines[location.n_lines];

		pprof__line__init(line);
		line->function = function_of(exporter, profile, function);
		line->number = function->line;
		location.lines[location.n_lines++] = line;
	}
	exporter->output.pending.failed |= !location.n_lines;
	PUT_ONE(exporter, locations, &location);
	free(location.lines);
	free(lines);
}

/* The first value is the count of samples. Each event that is exported has one more. */
static size_t list_values(const struct rs_profile *profile, const struct rs_node *leaf,
			  int64_t *values)
{
	size_t count = 0;

	values[count++] = (int64_t)leaf->self.samples;
	for (uint32_t event = 0; event < profile->header->event_count; event++)
		if (report_has_event(profile, event))
			values[count++] = event == leaf->key.event ? (int64_t)leaf->self.period : 0;
	return count;
}

static void add_label(struct exporter *exporter, Pprof__Sample *sample, const char *key,
		      const char *text, int64_t number)
{
	Pprof__Label *label = sample->labels[sample->n_labels];

	pprof__label__init(label);
	label->text = string_of(exporter, text);
	label->number = number;
	if (!label->text && !label->number)
		return;
	label->key = string_of(exporter, key);
	sample->n_labels++;
}

static void put_sample(struct exporter *exporter, const struct rs_profile *profile,
		       const struct rs_node *leaf, const struct export_stack *stack)
{
	const struct rs_history *history = &profile->history;
	Pprof__Label labels[3], *label_list[] = { &labels[0], &labels[1], &labels[2] };
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	uint64_t locations[RS_COUNT(stack->frames)];

	if (!(sample.values = calloc(profile->header->event_count + 1, sizeof(*sample.values)))) {
		exporter->output.pending.failed = true;
		return;
	}
	for (size_t i = 0; i < stack->depth; sample.n_locations++) {
		const struct rs_function *function = stack->frames[i]->key.function;

		/* An export's tree is never pruned, so every frame has a function. */
		rs_assert(function);
		if (is_new(exporter, (uintptr_t)function, &exporter->count,
			   &locations[sample.n_locations]))
			put_location(exporter, profile, function, locations[sample.n_locations]);
		i += frames_of(function);
	}
	sample.locations = locations;
	sample.n_values = list_values(profile, leaf, sample.values);
	sample.labels = label_list;
	add_label(exporter, &sample, "pid", NULL, (int32_t)stack->labels[RS_LABEL_PID]);
	add_label(exporter, &sample, "comm",
		  rs_history_comm_text(history, (uint32_t)stack->labels[RS_LABEL_COMM]).text, 0);
	add_label(exporter, &sample, "cgroup",
		  rs_history_cgroup(history, stack->labels[RS_LABEL_CGROUP]), 0);
	PUT_ONE(exporter, samples, &sample);
	free(sample.values);
}

static int put_tree(void *exporter, const struct rs_profile *profile)
{
	return export_write_stacks(exporter, profile, put_sample);
}

/* Gives the index of its name. */
static int64_t put_type(struct exporter *exporter, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.name = string_of(exporter, name);
	type.unit = string_of(exporter, unit);
	PUT_ONE(exporter, sample_types, &type);
	return type.name;
}

static int finish(struct exporter *exporter, const struct rs_profile *profile)
{
	RS_AUTO_BUFFER struct rs_buffer loss = { 0 };
	Pprof__Profile last = PPROF__PROFILE__INIT;
	struct rs_clock_data clock;

	put_type(exporter, "samples", "count");
	for (uint32_t event = 0; event < profile->header->event_count; event++) {
		const struct perf_event_attr *attr = &profile->header->events[event].attr;
		const bool is_time =
			profile->options.weighing || (attr->type == PERF_TYPE_SOFTWARE &&
						      attr->config <= PERF_COUNT_SW_TASK_CLOCK);

		if (!report_has_event(profile, event))
			continue;
		const int64_t name = put_type(exporter, report_event_name(profile, event).text,
					      is_time ? "nanoseconds" : "count");

		if (!last.default_sample_type && profile->counts.events[event].samples)
			last.default_sample_type = name;
	}
	if (rs_feature_clock_data(profile->header, &clock))
		last.start_time = (int64_t)clock.wall_time;
	if (profile->lost_samples)
		rs_buffer_printf(&loss, "%s samples were lost.",
				 rs_format_count(profile->lost_samples).text);
	last.comments = &(int64_t){ string_of(exporter, (const char *)loss.data) };
	last.n_comments = profile->lost_samples > 0;
	put_part(exporter, &last);
	return rs_buffer_status(&loss);
}

const struct export_format export_pprof = {
	.name = "pprof", .lines = true, .always_gzip = true, .put_tree = put_tree, .finish = finish
};
