#include "core/format/features.h"
#include "core/format/layout.h"
#include "core/format/metadata.h"

/* In a pipe, perf stops at a feature that it does not know. These are the ones that 6.1 knows. */
#define PIPE_FEATURE_BITS 32
#define PIPE_NAME_MAX 4096

/* The sections to write: the header's own, and those that are derived. */
struct sections {
	const struct rs_buffer *by_bit[RS_FEATURE_BITS];
	struct rs_buffer descriptions;
	struct rs_buffer directory;
};

/* If no event has a name, leave EVENT_DESC out: perf derives better names from attrs than we do. */
static bool has_names(const struct rs_header *header)
{
	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].name)
			return true;
	return false;
}

static int sections_init(struct sections *sections, const struct rs_header *header,
			 bool is_directory)
{
	*sections = (struct sections){ 0 };
	for (size_t bit = 1; bit < RS_FEATURE_BITS; bit++)
		if (header->has_feature[bit])
			sections->by_bit[bit] = &header->features[bit];
	rs_event_descriptions_put(&sections->descriptions, header);
	sections->by_bit[RS_FEATURE_EVENT_DESC] =
		has_names(header) ? &sections->descriptions : NULL;
	rs_buffer_put_u64(&sections->directory, RS_DIRECTORY_VERSION);
	sections->by_bit[RS_FEATURE_DIR_FORMAT] = is_directory ? &sections->directory : NULL;
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		if (sections->by_bit[bit] && sections->by_bit[bit]->failed)
			return -ENOMEM;
	return 0;
}

static void sections_deinit(struct sections *sections)
{
	rs_buffer_deinit(&sections->descriptions);
	rs_buffer_deinit(&sections->directory);
}

static void set_feature_bits(struct rs_file_header *file, const struct sections *sections)
{
	memset(file->features, 0, sizeof(file->features));
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		if (sections->by_bit[bit])
			file->features[bit / 64] |= UINT64_C(1) << bit % 64;
}

static struct rs_file_header lay_out(const struct rs_header *header, uint64_t data_size)
{
	struct rs_file_header file = {
		.magic = RS_MAGIC,
		.size = sizeof(file),
		.attr_entry_size = RS_ATTR_SIZE + sizeof(struct rs_section),
		.attrs.offset = sizeof(file),
		.data.size = data_size,
	};

	for (size_t i = 0; i < header->event_count; i++)
		file.attrs.offset += header->events[i].id_count * sizeof(uint64_t);
	file.attrs.size = header->event_count * file.attr_entry_size;
	file.data.offset = file.attrs.offset + file.attrs.size;
	return file;
}

static void put_events(struct rs_buffer *out, const struct rs_header *header)
{
	struct rs_section ids = { .offset = sizeof(struct rs_file_header) };

	for (size_t i = 0; i < header->event_count; i++)
		rs_buffer_put(out, header->events[i].ids,
			      header->events[i].id_count * sizeof(uint64_t));
	for (size_t i = 0; i < header->event_count; i++) {
		ids.offset += ids.size;
		ids.size = header->events[i].id_count * sizeof(uint64_t);
		rs_attr_put(out, &header->events[i].attr);
		rs_buffer_put(out, &ids, sizeof(ids));
	}
}

/* In order and without gaps, for consumers that read only forward. */
static void put_features(struct rs_buffer *out, const struct sections *sections, uint64_t offset)
{
	struct rs_section section = { .offset = offset };

	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		section.offset += sections->by_bit[bit] ? sizeof(section) : 0;
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++) {
		if (!sections->by_bit[bit])
			continue;
		section.offset += section.size;
		section.size = sections->by_bit[bit]->size;
		rs_buffer_put(out, &section, sizeof(section));
	}
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		if (sections->by_bit[bit])
			rs_buffer_put(out, sections->by_bit[bit]->data,
				      sections->by_bit[bit]->size);
}

int rs_header_encode_features(const struct rs_header *header, bool is_directory,
			      struct rs_file_header *file, struct rs_buffer *out)
{
	struct sections sections;
	const int result = sections_init(&sections, header, is_directory);

	if (!rs_file_has_feature(file, RS_FEATURE_RINGSPOOL))
		sections.by_bit[RS_FEATURE_RINGSPOOL] = NULL;
	set_feature_bits(file, &sections);
	put_features(out, &sections, file->data.offset + file->data.size);
	sections_deinit(&sections);
	return result ? result : rs_buffer_status(out);
}

static int encode_around_data(const struct rs_header *header, bool is_directory, uint64_t data_size,
			      struct rs_buffer *before, struct rs_buffer *after)
{
	RS_AUTO_BUFFER struct rs_buffer record = { 0 };
	struct rs_metadata metadata;

	if (rs_metadata_get(header, &metadata))
		rs_metadata_put_record(&record, &metadata);
	struct rs_file_header file = lay_out(header, data_size ? record.size + data_size : 0);
	const int result = rs_buffer_status(&record)
				   ?: rs_header_encode_features(header, is_directory, &file, after);

	rs_buffer_put(before, &file, sizeof(file));
	put_events(before, header);
	rs_buffer_put(before, record.data, record.size);
	return result ? result : rs_buffer_status(before);
}

int rs_header_encode_file(const struct rs_header *header, uint64_t data_size,
			  struct rs_buffer *before, struct rs_buffer *after)
{
	return encode_around_data(header, false, data_size, before, after);
}

int rs_header_encode_directory(const struct rs_header *header, const struct rs_buffer *records,
			       struct rs_buffer *out)
{
	RS_AUTO_BUFFER struct rs_buffer after = { 0 };
	const size_t size = records ? records->size : 0;
	uint8_t padding[sizeof(struct perf_event_header)]; /* perf refuses an empty data section */
	const int result = encode_around_data(header, true, size + sizeof(padding), out, &after);

	if (size)
		rs_buffer_put(out, records->data, size);
	rs_padding_fill(padding, sizeof(padding));
	rs_buffer_put(out, padding, sizeof(padding));
	rs_buffer_put(out, after.data, after.size);
	return result ? result : rs_buffer_status(out);
}

static void put_attr_records(struct rs_buffer *out, const struct rs_header_event *event)
{
	size_t done = 0;

	do {
		const size_t start = rs_record_begin(out, RS_RECORD_ATTR, 0);
		const size_t count = rs_min(event->id_count - done, RS_ATTR_RECORD_IDS);

		rs_attr_put(out, &event->attr);
		if (count)
			rs_buffer_put(out, event->ids + done, count * sizeof(uint64_t));
		rs_record_end(out, start);
		done += count;
	} while (done < event->id_count);
}

static void put_name_records(struct rs_buffer *out, const struct rs_header_event *event)
{
	for (size_t i = 0; event->name && i < event->id_count; i += RS_ATTR_RECORD_IDS) {
		const size_t start = rs_record_begin(out, RS_RECORD_EVENT_UPDATE, 0);

		rs_buffer_put_u64(out, RS_EVENT_UPDATE_NAME);
		rs_buffer_put_u64(out, event->ids[i]);
		rs_buffer_put(out, event->name, strnlen(event->name, PIPE_NAME_MAX));
		rs_buffer_extend(out, 1);
		rs_record_end(out, start);
	}
}

/* A section too large for a record is left out. Those that readers depend on are all small. */
static void put_feature_record(struct rs_buffer *out, size_t bit, const struct rs_buffer *section)
{
	/* perf would read padding after a topology as its optional list of dies. */
	const size_t padded = rs_round_up(section->size, bit == RS_FEATURE_CPU_TOPOLOGY ? 1 : 8);
	const size_t size = sizeof(struct perf_event_header) + sizeof(uint64_t) + padded;
	const struct perf_event_header header = { .type = RS_RECORD_FEATURE,
						  .size = (uint16_t)size };

	if (size > RS_RECORD_MAX)
		return;
	rs_buffer_put(out, &header, sizeof(header));
	rs_buffer_put_u64(out, bit);
	rs_buffer_put(out, section->data, section->size);
	rs_buffer_extend(out, padded - section->size);
}

/* The data follows its record, outside the record's size. */
static void put_tracing_data(struct rs_buffer *out, const struct rs_buffer *section)
{
	const size_t start = rs_record_begin(out, RS_RECORD_TRACING_DATA, 0);
	const size_t padded = rs_round_up(section->size, 8);

	rs_buffer_put_u32(out, (uint32_t)padded);
	rs_record_end(out, start);
	rs_buffer_put(out, section->data, section->size);
	rs_buffer_extend(out, padded - section->size);
}

/* In a stream of records, the size must also be a multiple of 8. */
static int put_build_id(void *out, const struct rs_build_id_entry *entry)
{
	const size_t start = ((struct rs_buffer *)out)->size;

	rs_build_id_put(out, entry);
	rs_record_end(out, start);
	return 0;
}

int rs_header_encode_pipe(const struct rs_header *header, struct rs_buffer *out)
{
	const struct rs_pipe_header start = { .magic = RS_MAGIC, .size = sizeof(start) };
	struct rs_metadata metadata;
	struct sections sections;
	const int result = sections_init(&sections, header, false);

	rs_buffer_put(out, &start, sizeof(start));
	for (size_t i = 0; i < header->event_count; i++)
		put_attr_records(out, &header->events[i]);
	for (size_t bit = RS_FEATURE_HOSTNAME; bit < PIPE_FEATURE_BITS; bit++)
		if (sections.by_bit[bit])
			put_feature_record(out, bit, sections.by_bit[bit]);
	if (sections.by_bit[RS_FEATURE_TRACING_DATA])
		put_tracing_data(out, sections.by_bit[RS_FEATURE_TRACING_DATA]);
	for (size_t i = 0; i < header->event_count; i++)
		put_name_records(out, &header->events[i]);
	rs_feature_visit_build_ids(header, put_build_id, out);
	if (rs_metadata_get(header, &metadata))
		rs_metadata_put_record(out, &metadata);
	sections_deinit(&sections);
	return result ? result : rs_buffer_status(out);
}
