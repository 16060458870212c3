/* JSON Lines: one row for each distinct stack in each interval, and one for each loss. */
#include "core/format/features.h"
#include "tools/common/json.h"
#include "tools/export/formats.h"

#include <inttypes.h>

static void put_string(struct rs_buffer *out, const char *text)
{
	struct json_object *string = json_text(text);
	const char *encoded =
		json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE);

	rs_buffer_put(out, encoded, strlen(encoded));
	json_object_put(string);
}

/* A profile has few names and many rows, so each name is encoded once. `key` is NULL for null. */
static void put_name(struct exporter *exporter, const void *key, const char *text)
{
	struct rs_buffer *out = &exporter->output.pending;
	struct rs_map_entry *entry = rs_map_insert(&exporter->texts, (uintptr_t)key);
	const size_t start = out->size;

	if (entry && entry->pointer) {
		rs_buffer_put(out, entry->pointer, strlen(entry->pointer));
		return;
	}
	put_string(out, text);
	if (entry && !out->failed)
		entry->pointer = strndup((const char *)out->data + start, out->size - start);
}

static void put_literal(struct rs_buffer *out, const char *text)
{
	rs_buffer_put(out, text, strlen(text));
}

static void put_host_and_time(struct exporter *exporter, uint64_t time)
{
	const struct rs_header *header = rs_series_header(exporter->result->series);
	const time_t seconds = (time_t)(time / RS_SECOND);
	struct rs_buffer *out = &exporter->output.pending;
	struct tm calendar = { 0 };
	char text[64];

	gmtime_r(&seconds, &calendar);
	strftime(text, sizeof(text), "%FT%T", &calendar);
	put_literal(out, "{\"host\":");
	put_name(exporter, &header->event_count, rs_feature_string(header, RS_FEATURE_HOSTNAME));
	rs_buffer_printf(out, ",\"time\":\"%s.%06" PRIu64 "Z\"", text, time % RS_SECOND / 1000);
}

static void put_frame(struct exporter *exporter, const struct rs_profile *profile,
		      const struct rs_node *node)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };

	if (!rs_map_find(&exporter->texts, (uintptr_t)node->key.function))
		report_put_node_name(&name, profile, node);
	put_name(exporter, node->key.function, name.size ? (const char *)name.data : "");
}

static void put_row(struct exporter *exporter, const struct rs_profile *profile,
		    const struct rs_node *leaf, const struct export_stack *stack)
{
	const struct rs_header_event *event = &profile->header->events[leaf->key.event];
	const char *cgroup = rs_history_cgroup(&profile->history, stack->labels[RS_LABEL_CGROUP]);
	const uint64_t comm = stack->labels[RS_LABEL_COMM];
	struct rs_buffer *out = &exporter->output.pending;

	put_host_and_time(exporter, stack->labels[RS_LABEL_TIME]);
	put_literal(out, ",\"event\":");
	put_name(exporter, event, report_event_name(profile, leaf->key.event).text);
	rs_buffer_printf(out,
			 ",\"pid\":%" PRId32 ",\"comm\":", (int32_t)stack->labels[RS_LABEL_PID]);
	/* No address that serves as a key is odd. */
	put_name(exporter, (const void *)(uintptr_t)(2 * comm + 1),
		 rs_history_comm_text(&profile->history, (uint32_t)comm).text);
	put_literal(out, ",\"cgroup\":");
	put_name(exporter, cgroup, cgroup);
	put_literal(out, ",\"stack\":[");
	for (size_t i = stack->depth; i--;) {
		put_frame(exporter, profile, stack->frames[i]);
		rs_buffer_put(out, ",", i > 0);
	}
	rs_buffer_printf(out, "],\"samples\":%" PRIu64 ",\"weight\":%" PRIu64 ",\"lost\":0}\n",
			 leaf->self.samples, leaf->self.period);
}

static int put_tree(void *exporter, const struct rs_profile *profile)
{
	return export_write_stacks(exporter, profile, put_row);
}

static int put_loss(void *context, uint64_t samples, uint64_t time)
{
	struct exporter *exporter = context;

	put_host_and_time(exporter, time);
	rs_buffer_printf(&exporter->output.pending,
			 ",\"event\":null,\"pid\":null,\"comm\":null,\"cgroup\":null,\"stack\":[],"
			 "\"samples\":0,\"weight\":0,\"lost\":%" PRIu64 "}\n",
			 samples);
	return export_file_drain(&exporter->output);
}

const struct export_format export_jsonl = {
	.name = "jsonl", .has_times = true, .put_tree = put_tree, .put_loss = put_loss
};
