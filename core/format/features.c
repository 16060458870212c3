#include "core/format/features.h"

#include <limits.h>

#define STRING_ALIGNMENT 64
#define CLOCK_DATA_VERSION 1
/* In a build id record's misc: the byte after the id holds its size. */
#define MISC_BUILD_ID_SIZE (1U << 15)

struct build_id_record {
	struct perf_event_header header;
	int32_t pid;
	uint8_t bytes[RS_BUILD_ID_MAX];
	uint8_t size;
	uint8_t reserved[3];
};

static struct rs_cursor section_of(const struct rs_header *header, enum rs_feature feature)
{
	const struct rs_buffer *section = &header->features[feature];

	return rs_cursor_over(section->data, header->has_feature[feature] ? section->size : 0);
}

void rs_feature_put_string(struct rs_buffer *out, const char *text)
{
	const size_t length = strlen(text);
	const size_t padded = rs_round_up(length + 1, STRING_ALIGNMENT);

	rs_buffer_put_u32(out, (uint32_t)padded);
	rs_buffer_put(out, text, length);
	rs_buffer_extend(out, padded - length);
}

static const char *take_string(struct rs_cursor *cursor)
{
	const uint32_t size = rs_cursor_u32(cursor);
	const char *text = rs_cursor_take(cursor, size);

	if (text && memchr(text, 0, size))
		return text;
	rs_cursor_fail(cursor);
	return "";
}

static void put_strings(struct rs_buffer *out, size_t count, const char *const *strings)
{
	rs_buffer_put_u32(out, (uint32_t)count);
	for (size_t i = 0; i < count; i++)
		rs_feature_put_string(out, strings[i]);
}

static bool get_fixed(const struct rs_header *header, enum rs_feature feature, void *to,
		      size_t size)
{
	struct rs_cursor cursor = section_of(header, feature);

	rs_cursor_copy(&cursor, to, size);
	return !cursor.failed;
}

/* For a section that starts with a count: counts one more entry, which the caller appends. */
static struct rs_buffer *add_entry(struct rs_header *header, enum rs_feature feature)
{
	struct rs_buffer *section = &header->features[feature];
	uint32_t count;

	if (!get_fixed(header, feature, &count, sizeof(count))) {
		rs_buffer_put_u32(rs_header_set_feature(header, feature), 1);
		return section;
	}
	count++;
	memcpy(section->data, &count, sizeof(count));
	return section;
}

void rs_feature_set_string(struct rs_header *header, enum rs_feature feature, const char *text)
{
	rs_feature_put_string(rs_header_set_feature(header, feature), text);
}

const char *rs_feature_string(const struct rs_header *header, enum rs_feature feature)
{
	struct rs_cursor cursor = section_of(header, feature);
	const char *text = take_string(&cursor);

	return cursor.failed ? NULL : text;
}

void rs_feature_set_u64(struct rs_header *header, enum rs_feature feature, uint64_t value)
{
	rs_buffer_put_u64(rs_header_set_feature(header, feature), value);
}

bool rs_feature_u64(const struct rs_header *header, enum rs_feature feature, uint64_t *value)
{
	return get_fixed(header, feature, value, sizeof(*value));
}

void rs_feature_set_cpu_counts(struct rs_header *header, const struct rs_cpu_counts *counts)
{
	rs_buffer_put(rs_header_set_feature(header, RS_FEATURE_NRCPUS), counts, sizeof(*counts));
}

bool rs_feature_cpu_counts(const struct rs_header *header, struct rs_cpu_counts *counts)
{
	return get_fixed(header, RS_FEATURE_NRCPUS, counts, sizeof(*counts));
}

void rs_feature_set_cmdline(struct rs_header *header, size_t count, const char *const *words)
{
	put_strings(rs_header_set_feature(header, RS_FEATURE_CMDLINE), count, words);
}

int rs_feature_visit_cmdline(const struct rs_header *header,
			     int (*visit)(void *context, const char *word), void *context)
{
	struct rs_cursor cursor = section_of(header, RS_FEATURE_CMDLINE);
	int result = 0;

	for (uint32_t left = rs_cursor_u32(&cursor); left && !result; left--) {
		const char *word = take_string(&cursor);

		result = cursor.failed ? -EBADMSG : visit(context, word);
	}
	return result;
}

void rs_feature_set_clock_data(struct rs_header *header, const struct rs_clock_data *clock)
{
	struct rs_clock_data stored = *clock;

	stored.version = CLOCK_DATA_VERSION;
	rs_buffer_put(rs_header_set_feature(header, RS_FEATURE_CLOCK_DATA), &stored,
		      sizeof(stored));
}

bool rs_feature_clock_data(const struct rs_header *header, struct rs_clock_data *clock)
{
	return get_fixed(header, RS_FEATURE_CLOCK_DATA, clock, sizeof(*clock)) &&
	       clock->version == CLOCK_DATA_VERSION;
}

void rs_feature_set_sample_times(struct rs_header *header, const struct rs_sample_times *times)
{
	rs_buffer_put(rs_header_set_feature(header, RS_FEATURE_SAMPLE_TIME), times, sizeof(*times));
}

bool rs_feature_sample_times(const struct rs_header *header, struct rs_sample_times *times)
{
	return get_fixed(header, RS_FEATURE_SAMPLE_TIME, times, sizeof(*times));
}

void rs_feature_set_compression(struct rs_header *header, const struct rs_compression *compression)
{
	rs_buffer_put(rs_header_set_feature(header, RS_FEATURE_COMPRESSED), compression,
		      sizeof(*compression));
}

bool rs_feature_compression(const struct rs_header *header, struct rs_compression *compression)
{
	return get_fixed(header, RS_FEATURE_COMPRESSED, compression, sizeof(*compression));
}

/* The path is padded by itself, as perf does it, because pprof's converter insists on that. */
void rs_build_id_put(struct rs_buffer *out, const struct rs_build_id_entry *entry)
{
	const size_t length = strnlen(entry->path, PATH_MAX - 1);
	const size_t size =
		sizeof(struct build_id_record) + rs_round_up(length + 1, STRING_ALIGNMENT);
	struct build_id_record record = {
		.header = { .type = RS_RECORD_BUILD_ID,
			    .misc = (uint16_t)(entry->cpumode | MISC_BUILD_ID_SIZE),
			    .size = (uint16_t)size },
		.pid = entry->pid,
		.size = entry->build_id.size,
	};

	memcpy(record.bytes, entry->build_id.bytes, entry->build_id.size);
	rs_buffer_put(out, &record, sizeof(record));
	rs_buffer_put(out, entry->path, length);
	rs_buffer_extend(out, size - sizeof(record) - length);
}

int rs_build_id_parse(const void *record, struct rs_build_id_entry *entry)
{
	struct rs_cursor cursor = rs_cursor_over(record, rs_record_header(record).size);
	struct build_id_record fixed;

	rs_cursor_copy(&cursor, &fixed, sizeof(fixed));
	*entry = (struct rs_build_id_entry){
		.build_id.size = RS_BUILD_ID_MAX,
		.cpumode = fixed.header.misc & PERF_RECORD_MISC_CPUMODE_MASK,
		.pid = fixed.pid,
		.path = rs_cursor_string(&cursor),
	};
	if (fixed.header.misc & MISC_BUILD_ID_SIZE)
		entry->build_id.size = (uint8_t)rs_min(fixed.size, RS_BUILD_ID_MAX);
	memcpy(entry->build_id.bytes, fixed.bytes, entry->build_id.size);
	return cursor.failed ? -EBADMSG : 0;
}

void rs_feature_add_build_id(struct rs_header *header, const struct rs_build_id_entry *entry)
{
	if (!header->has_feature[RS_FEATURE_BUILD_ID])
		rs_header_set_feature(header, RS_FEATURE_BUILD_ID);
	rs_build_id_put(&header->features[RS_FEATURE_BUILD_ID], entry);
}

int rs_feature_visit_build_ids(const struct rs_header *header,
			       int (*visit)(void *context, const struct rs_build_id_entry *entry),
			       void *context)
{
	struct rs_cursor cursor = section_of(header, RS_FEATURE_BUILD_ID);
	int result = 0;

	while (cursor.left && !result) {
		struct rs_cursor peek = cursor;
		struct perf_event_header start;
		struct rs_build_id_entry entry;

		rs_cursor_copy(&peek, &start, sizeof(start));
		const void *record = rs_cursor_take(&cursor, start.size);

		if (peek.failed || !record || rs_build_id_parse(record, &entry))
			return -EBADMSG;
		result = visit(context, &entry);
	}
	return result;
}

void rs_feature_add_group(struct rs_header *header, const struct rs_group_entry *group)
{
	struct rs_buffer *section = add_entry(header, RS_FEATURE_GROUP_DESC);

	rs_feature_put_string(section, group->name);
	rs_buffer_put_u32(section, group->leader);
	rs_buffer_put_u32(section, group->members);
}

void rs_feature_add_pmu(struct rs_header *header, uint32_t type, const char *name)
{
	struct rs_buffer *section = add_entry(header, RS_FEATURE_PMU_MAPPINGS);

	rs_buffer_put_u32(section, type);
	rs_feature_put_string(section, name);
}

void rs_feature_add_numa_node(struct rs_header *header, const struct rs_numa_entry *node)
{
	struct rs_buffer *section = add_entry(header, RS_FEATURE_NUMA_TOPOLOGY);

	rs_buffer_put_u32(section, node->node);
	rs_buffer_put_u64(section, node->total_kib);
	rs_buffer_put_u64(section, node->free_kib);
	rs_feature_put_string(section, node->cpus);
}

void rs_feature_set_cpu_topology(struct rs_header *header, const struct rs_cpu_topology *topology)
{
	struct rs_buffer *section = rs_header_set_feature(header, RS_FEATURE_CPU_TOPOLOGY);

	put_strings(section, topology->packages.count, topology->packages.lists);
	put_strings(section, topology->cores.count, topology->cores.lists);
	for (size_t cpu = 0; cpu < topology->location_count; cpu++) {
		rs_buffer_put_u32(section, (uint32_t)topology->locations[cpu].core);
		rs_buffer_put_u32(section, (uint32_t)topology->locations[cpu].package);
	}
	if (!topology->dies.count)
		return;
	put_strings(section, topology->dies.count, topology->dies.lists);
	for (size_t cpu = 0; cpu < topology->location_count; cpu++)
		rs_buffer_put_u32(section, (uint32_t)topology->locations[cpu].die);
}

/* Passes a count and that many entries: each a string, with so many bytes before and after it. */
static bool skip_entries(struct rs_cursor *cursor, size_t before, size_t after)
{
	for (uint32_t left = rs_cursor_u32(cursor); left && !cursor->failed; left--) {
		rs_cursor_take(cursor, before);
		take_string(cursor);
		rs_cursor_take(cursor, after);
	}
	return !cursor->failed;
}

static int accept_build_id(void *context, const struct rs_build_id_entry *entry)
{
	(void)context;
	(void)entry;
	return 0;
}

bool rs_feature_is_damaged(const struct rs_header *header, enum rs_feature feature)
{
	struct rs_cursor cursor = section_of(header, feature);

	if (!header->has_feature[feature])
		return false;
	switch (feature) {
	case RS_FEATURE_HOSTNAME:
	case RS_FEATURE_OSRELEASE:
	case RS_FEATURE_VERSION:
	case RS_FEATURE_ARCH:
	case RS_FEATURE_CPUDESC:
	case RS_FEATURE_CPUID:
		return !rs_feature_string(header, feature);
	case RS_FEATURE_NRCPUS:
	case RS_FEATURE_TOTAL_MEM:
	case RS_FEATURE_CLOCKID:
		return cursor.left < sizeof(uint64_t);
	case RS_FEATURE_BUILD_ID:
		return rs_feature_visit_build_ids(header, accept_build_id, NULL);
	case RS_FEATURE_CMDLINE:
		return !skip_entries(&cursor, 0, 0);
	case RS_FEATURE_CPU_TOPOLOGY:
		skip_entries(&cursor, 0, 0); /* the packages, and then the cores */
		return !skip_entries(&cursor, 0, 0);
	case RS_FEATURE_NUMA_TOPOLOGY:
		return !skip_entries(&cursor, sizeof(uint32_t) + 2 * sizeof(uint64_t), 0);
	case RS_FEATURE_PMU_MAPPINGS:
		return !skip_entries(&cursor, sizeof(uint32_t), 0);
	case RS_FEATURE_GROUP_DESC:
		return !skip_entries(&cursor, 0, 2 * sizeof(uint32_t));
	default:
		return false;
	}
}

void rs_event_descriptions_put(struct rs_buffer *out, const struct rs_header *header)
{
	rs_buffer_put_u32(out, (uint32_t)header->event_count);
	rs_buffer_put_u32(out, RS_ATTR_SIZE);
	for (size_t i = 0; i < header->event_count; i++) {
		const struct rs_header_event *event = &header->events[i];

		rs_attr_put(out, &event->attr);
		rs_buffer_put_u32(out, (uint32_t)event->id_count);
		rs_feature_put_string(out,
				      event->name ? event->name : rs_header_event_name(event).text);
		rs_buffer_put(out, event->ids, event->id_count * sizeof(*event->ids));
	}
}

int rs_event_descriptions_apply(struct rs_header *header, const void *section, size_t size)
{
	struct rs_cursor cursor = rs_cursor_over(section, size);
	const uint32_t count = rs_cursor_u32(&cursor);
	const uint32_t attr_size = rs_cursor_u32(&cursor);

	for (size_t i = 0; i < count && i < header->event_count; i++) {
		rs_cursor_take(&cursor, attr_size);
		const uint32_t id_count = rs_cursor_u32(&cursor);
		const char *name = take_string(&cursor);

		rs_cursor_take_array(&cursor, id_count, sizeof(uint64_t));
		if (cursor.failed)
			break;
		if (*name && rs_header_name_event(header, i, name))
			return -ENOMEM;
	}
	return cursor.failed ? -EBADMSG : 0;
}
