/*
 * pprof's profile.proto. A message's fields may come in any order, so each string, function and
 * location is written when it is first needed, and nothing has to be held until the end.
 */
#include "core/base/units.h"
#include "core/format/features.h"
#include "tools/common/text.h"
#include "tools/export/formats.h"

enum profile_field {
	SAMPLE_TYPE = 1,
	SAMPLE = 2,
	MAPPING = 3,
	LOCATION = 4,
	FUNCTION = 5,
	STRING_TABLE = 6,
	TIME_NANOS = 9,
	COMMENT = 13,
	DEFAULT_SAMPLE_TYPE = 14,
};

enum sample_field {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum label_field {
	LABEL_KEY = 1,
	LABEL_TEXT,
	LABEL_NUMBER
};
enum type_field {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum mapping_field {
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_INLINE_FRAMES = 10,
};
enum location_field {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4
};
enum line_field {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum function_field {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4
};

static void put_varint(struct rs_buffer *out, uint64_t value)
{
	do {
		rs_buffer_put(out, &(uint8_t){ (uint8_t)((value & 0x7f) | (value > 0x7f) << 7) },
			      1);
	} while (value >>= 7);
}

static void put_number(struct rs_buffer *out, unsigned int field, uint64_t value)
{
	put_varint(out, field << 3);
	put_varint(out, value);
}

static void put_bytes(struct rs_buffer *out, unsigned int field, const void *bytes, size_t size)
{
	put_varint(out, field << 3 | 2);
	put_varint(out, size);
	rs_buffer_put(out, bytes, size);
}

/* Empties `message`. */
static void put_message(struct rs_buffer *out, unsigned int field, struct rs_buffer *message)
{
	put_bytes(out, field, message->data, message->size);
	out->failed |= message->failed;
	message->size = 0;
}

/* Sets `*number`, and gives true if the key is new. Everything but strings shares one count. */
static bool is_new(struct exporter *exporter, uint64_t key, uint64_t *count, uint64_t *number)
{
	struct rs_map_entry *entry = rs_map_insert(&exporter->numbers, key);
	const bool added = entry && !entry->number;

	exporter->sink.pending.failed |= !entry;
	if (added)
		entry->number = ++*count;
	*number = entry ? entry->number : 0;
	return added;
}

/* The table starts with the empty string. */
static uint64_t string_of(struct exporter *exporter, const char *text)
{
	RS_AUTO_BUFFER struct rs_buffer valid = { 0 };
	uint64_t number = 0;

	if (!text || !*text ||
	    !is_new(exporter, rs_hash_bytes(text, strlen(text)), &exporter->strings, &number))
		return number;
	if (number == 1)
		put_bytes(&exporter->sink.pending, STRING_TABLE, "", 0);
	text_put_escaped(&valid, text, TEXT_UTF8);
	put_message(&exporter->sink.pending, STRING_TABLE, &valid);
	return number;
}

static uint64_t mapping_of(struct exporter *exporter, const struct rs_binary *binary)
{
	RS_AUTO_BUFFER struct rs_buffer message = { 0 };
	uint64_t id;

	if (!is_new(exporter, (uintptr_t)binary, &exporter->count, &id))
		return id;
	put_number(&message, MAPPING_ID, id);
	put_number(&message, MAPPING_FILE, string_of(exporter, binary->path));
	put_number(&message, MAPPING_BUILD_ID,
		   binary->id.size ? string_of(exporter, rs_build_id_format(&binary->id).text) : 0);
	/*
	 * These say that it has functions, files, lines and inlined frames, so pprof looks for no
	 * binary.
	 */
	for (unsigned int field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINE_FRAMES;
	     field++)
		put_number(&message, field, 1);
	put_message(&exporter->sink.pending, MAPPING, &message);
	return id;
}

static uint64_t function_of(struct exporter *exporter, const struct rs_profile *profile,
			    const struct rs_function *function)
{
	RS_AUTO_BUFFER struct rs_buffer message = { 0 }, name = { 0 };
	uint64_t id;

	report_put_node_name(&name, profile, &(struct rs_node){ .key.function = function });
	const uint64_t strings[] = { string_of(exporter, (const char *)name.data),
				     string_of(exporter, function->file) };

	if (!is_new(exporter, rs_hash_bytes(strings, sizeof(strings)), &exporter->count, &id))
		return id;
	put_number(&message, FUNCTION_ID, id);
	put_number(&message, FUNCTION_NAME, strings[0]);
	put_number(&message, FUNCTION_FILE, strings[1]);
	put_message(&exporter->sink.pending, FUNCTION, &message);
	return id;
}

/* One location has a function and all that it is inlined into. */
static uint64_t location_of(struct exporter *exporter, const struct rs_profile *profile,
			    const struct rs_function *innermost)
{
	RS_AUTO_BUFFER struct rs_buffer message = { 0 }, line = { 0 };
	uint64_t id;

	if (!is_new(exporter, (uintptr_t)innermost, &exporter->count, &id))
		return id;
	put_number(&message, LOCATION_ID, id);
	put_number(&message, LOCATION_MAPPING, mapping_of(exporter, innermost->binary));
	for (const struct rs_function *function = innermost; function;
	     function = function->inlined_into) {
		put_number(&line, LINE_FUNCTION, function_of(exporter, profile, function));
		put_number(&line, LINE_NUMBER, function->line);
		put_message(&message, LOCATION_LINE, &line);
	}
	put_message(&exporter->sink.pending, LOCATION, &message);
	return id;
}

static void put_label(struct exporter *exporter, struct rs_buffer *sample, const char *key,
		      enum label_field field, uint64_t value)
{
	RS_AUTO_BUFFER struct rs_buffer label = { 0 };

	put_number(&label, LABEL_KEY, string_of(exporter, key));
	put_number(&label, field, value);
	if (value)
		put_message(sample, SAMPLE_LABEL, &label);
}

/* The first value is the count of samples. Each event that is exported has one more. */
static bool has_value(const struct exporter *exporter, uint32_t event)
{
	const struct perf_event_attr *attr =
		&rs_series_header(exporter->result->series)->events[event].attr;

	return exporter->result->events[event] == event &&
	       (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY);
}

static void put_sample(struct exporter *exporter, const struct rs_profile *profile,
		       const struct rs_node *leaf, const struct export_stack *stack)
{
	RS_AUTO_BUFFER struct rs_buffer sample = { 0 }, list = { 0 };
	const struct rs_history *history = &profile->history;

	for (size_t i = 0; i < stack->depth;) {
		const struct rs_function *function = stack->frames[i]->key.function;

		/* An export's tree is never pruned, so every frame has a function. */
		rs_assert(function);
		put_varint(&list, location_of(exporter, profile, function));
		for (; function; function = function->inlined_into)
			i++;
	}
	put_message(&sample, SAMPLE_LOCATIONS, &list);
	put_varint(&list, leaf->self.samples);
	for (uint32_t event = 0; event < profile->header->event_count; event++)
		if (has_value(exporter, event))
			put_varint(&list, event == leaf->key.event ? leaf->self.period : 0);
	put_message(&sample, SAMPLE_VALUES, &list);
	put_label(exporter, &sample, "pid", LABEL_NUMBER,
		  (uint64_t)(int32_t)stack->labels[RS_LABEL_PID]);
	put_label(exporter, &sample, "comm", LABEL_TEXT,
		  string_of(exporter,
			    rs_history_comm_text(history, (uint32_t)stack->labels[RS_LABEL_COMM])
				    .text));
	put_label(exporter, &sample, "cgroup", LABEL_TEXT,
		  string_of(exporter, rs_history_cgroup(history, stack->labels[RS_LABEL_CGROUP])));
	put_message(&exporter->sink.pending, SAMPLE, &sample);
}

static int put_tree(void *exporter, const struct rs_profile *profile)
{
	return export_write_stacks(exporter, profile, put_sample);
}

static void put_type(struct exporter *exporter, const char *name, const char *unit)
{
	RS_AUTO_BUFFER struct rs_buffer type = { 0 };

	put_number(&type, TYPE_NAME, string_of(exporter, name));
	put_number(&type, TYPE_UNIT, string_of(exporter, unit));
	put_message(&exporter->sink.pending, SAMPLE_TYPE, &type);
}

static int finish(struct exporter *exporter, const struct rs_profile *profile)
{
	struct rs_buffer *out = &exporter->sink.pending;
	RS_AUTO_BUFFER struct rs_buffer comment = { 0 };
	struct rs_clock_data clock;
	uint64_t shown = 0;

	put_type(exporter, "samples", "count");
	for (uint32_t event = 0; event < profile->header->event_count; event++) {
		const struct perf_event_attr *attr = &profile->header->events[event].attr;
		const bool is_time =
			profile->options.weighing || (attr->type == PERF_TYPE_SOFTWARE &&
						      attr->config <= PERF_COUNT_SW_TASK_CLOCK);

		if (!has_value(exporter, event))
			continue;
		put_type(exporter, report_event_name(profile, event).text,
			 is_time ? "nanoseconds" : "count");
		if (!shown && profile->counts.events[event].samples)
			shown = string_of(exporter, report_event_name(profile, event).text);
	}
	put_number(out, DEFAULT_SAMPLE_TYPE, shown);
	if (rs_feature_clock_data(profile->header, &clock))
		put_number(out, TIME_NANOS, clock.wall_time);
	rs_buffer_printf(&comment, "%s samples were lost.",
			 rs_format_count(profile->lost_samples).text);
	if (profile->lost_samples)
		put_number(out, COMMENT, string_of(exporter, (const char *)comment.data));
	return 0;
}

const struct export_format export_pprof = {
	.name = "pprof", .lines = true, .always_gzip = true, .put_tree = put_tree, .finish = finish
};
