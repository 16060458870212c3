#include "core/format/header_decode.h"

#include "core/base/files.h"
#include "core/format/features.h"
#include "core/format/layout.h"
#include "core/format/metadata.h"

#include <byteswap.h>
#include <inttypes.h>
#include <sys/stat.h>

#define ATTR_ENTRY_MAX 4096

struct header_file {
	int fd;
	const char *name;
	uint64_t size;
	struct rs_file_header fixed;
	/* Sections may overlap, so these keep a small file from asking for much memory. */
	uint64_t id_bytes;
	uint64_t feature_bytes;
	const struct rs_notices *notices;
	struct ringspool_error *error;
};

int rs_header_identify(const void *start, size_t size, const char *name,
		       enum rs_container *container, struct ringspool_error *error)
{
	struct rs_cursor cursor = rs_cursor_over(start, size);
	struct rs_pipe_header found;

	if (!size)
		return rs_fail(error, -EBADMSG, "%s is empty: nothing was recorded into it.", name);
	rs_cursor_copy(&cursor, &found, sizeof(found));
	/* The old magic is the same in both byte orders, so there the header's size tells. */
	const bool is_old = !memcmp(&found.magic, RS_OLD_MAGIC, sizeof(found.magic));

	if (found.magic == bswap_64(RS_MAGIC) || (is_old && bswap_64(found.size) < found.size))
		return rs_fail(error, -ENOTSUP,
			       "%s was recorded on a %s-endian machine, and this one has the other "
			       "byte order. Read it there, or with perf.",
			       name, __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? "big" : "little");
	if (found.magic != RS_MAGIC && !is_old)
		return rs_fail(error, -EBADMSG,
			       "%s is not a recording: it does not start with a perf.data header. "
			       "Name the file or directory that record wrote, unpacked if it is in "
			       "an archive.",
			       name);
	*container = found.size == sizeof(found) ? RS_CONTAINER_PIPE : RS_CONTAINER_FILE;
	return 0;
}

/* An attr from an older kernel is extended with zeros, and one from a newer kernel is cut. */
static struct perf_event_attr take_attr(struct rs_cursor *cursor, size_t size)
{
	struct perf_event_attr attr = { 0 };
	const void *bytes = rs_cursor_take(cursor, size);

	if (bytes)
		memcpy(&attr, bytes, rs_min(size, sizeof(attr)));
	return attr;
}

/* Old files name tracepoints by their number. */
static int apply_event_type(struct rs_header *header, struct rs_cursor *cursor)
{
	struct rs_event_type type = { 0 };

	rs_cursor_copy(cursor, &type, rs_min(cursor->left, sizeof(type)));
	type.name[sizeof(type.name) - 1] = 0;
	for (size_t i = 0; i < header->event_count && type.name[0]; i++) {
		const struct rs_header_event *event = &header->events[i];

		if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == type.config &&
		    !event->name && rs_header_name_event(header, i, type.name))
			return -ENOMEM;
	}
	return 0;
}

static int apply_feature(struct rs_header *header, enum rs_feature feature, const void *bytes,
			 size_t size)
{
	if (feature == RS_FEATURE_EVENT_DESC)
		return rs_event_descriptions_apply(header, bytes, size);
	struct rs_buffer *section = rs_header_set_feature(header, feature);

	rs_buffer_put(section, bytes, size);
	return rs_buffer_status(section);
}

static bool is_within(const struct header_file *file, struct rs_section section)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

static int damaged(const struct header_file *file, const char *what)
{
	return rs_fail(file->error, -EBADMSG,
		       "%s has a damaged header: %s. Its records cannot be read without one; if it "
		       "is a copy, copy it again.",
		       file->name, what);
}

/* Replaces what `out` holds. */
static int read_section(const struct header_file *file, struct rs_section section,
			struct rs_buffer *out)
{
	out->size = 0;
	if (!rs_buffer_extend(out, section.size))
		return rs_out_of_memory(file->error);
	const int result = rs_read_at(file->fd, out->data, section.size, section.offset);

	return result ? rs_fail(file->error, result, "cannot read %s: %m", file->name) : 0;
}

static int read_fixed_part(struct header_file *file)
{
	const size_t featureless_size = offsetof(struct rs_file_header, features);
	struct rs_file_header *fixed = &file->fixed;
	enum rs_container container;
	struct stat status;

	if (fstat(file->fd, &status))
		return rs_fail(file->error, -errno, "cannot read %s: %m", file->name);
	file->size = (uint64_t)status.st_size;
	const size_t size = rs_min(file->size, sizeof(*fixed));
	int result = rs_read_at(file->fd, fixed, size, 0);

	if (result)
		return rs_fail(file->error, result, "cannot read %s: %m", file->name);
	result = rs_header_identify(fixed, size, file->name, &container, file->error);
	if (result)
		return result;
	if (fixed->size == featureless_size)
		memset(fixed->features, 0, sizeof(fixed->features));
	else if (fixed->size < sizeof(*fixed))
		return damaged(file, "its size is not that of a file header");
	if (fixed->size > file->size)
		return damaged(file, "the file ends inside it");
	if (fixed->data.offset < fixed->size || fixed->data.offset > file->size)
		return damaged(file, "the records start outside the file");
	return 0;
}

static int read_event(struct header_file *file, uint64_t offset, struct rs_header *header)
{
	const struct rs_section entry = { offset, file->fixed.attr_entry_size };
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	struct rs_section ids;
	int result = read_section(file, entry, &bytes);

	if (result)
		return result;
	struct rs_cursor cursor = rs_cursor_over(bytes.data, bytes.size);
	const struct perf_event_attr attr = take_attr(&cursor, entry.size - sizeof(ids));

	rs_cursor_copy(&cursor, &ids, sizeof(ids));
	if (!is_within(file, ids) || ids.size > file->size - file->id_bytes)
		return damaged(file, "an event's ids lie outside the file");
	file->id_bytes += ids.size;
	if (file->id_bytes / sizeof(uint64_t) > RS_MAX_EVENT_IDS)
		return rs_fail(file->error, -E2BIG, "%s has more than the limit of %d event ids.",
			       file->name, RS_MAX_EVENT_IDS);
	result = read_section(file, ids, &bytes);
	if (!result && rs_header_add_event(header, &attr, NULL, (const uint64_t *)bytes.data,
					   ids.size / sizeof(uint64_t)))
		return rs_out_of_memory(file->error);
	return result;
}

static int read_events(struct header_file *file, struct rs_header *header)
{
	const uint64_t entry_size = file->fixed.attr_entry_size;
	const struct rs_section attrs = file->fixed.attrs;
	int result = 0;

	if (entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct rs_section) ||
	    entry_size > ATTR_ENTRY_MAX)
		return damaged(file, "the size of its event descriptions is impossible");
	if (!is_within(file, attrs))
		return damaged(file, "its events lie outside the file");
	const uint64_t count = attrs.size / entry_size;

	if (!count)
		return damaged(file, "it lists no events");
	if (count > RS_MAX_EVENTS)
		return rs_fail(file->error, -E2BIG, "%s has %" PRIu64 " events; the limit is %d.",
			       file->name, count, RS_MAX_EVENTS);
	for (uint64_t i = 0; i < count && !result; i++)
		result = read_event(file, attrs.offset + i * entry_size, header);
	return result;
}

static int read_event_types(const struct header_file *file, struct rs_header *header)
{
	const struct rs_section section = file->fixed.event_types;
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	if (!is_within(file, section) ||
	    section.size > header->event_count * sizeof(struct rs_event_type))
		return 0;
	const int result = read_section(file, section, &bytes);

	if (result)
		return result;
	for (struct rs_cursor cursor = rs_cursor_over(bytes.data, bytes.size); cursor.left;)
		if (apply_event_type(header, &cursor))
			return rs_out_of_memory(file->error);
	return 0;
}

/* A feature table starts with an offset within the file. A record's header is too large for one. */
static bool has_feature_table_at(const struct header_file *file, uint64_t offset)
{
	struct rs_section first;

	return !rs_read_at(file->fd, &first, sizeof(first), offset) && first.offset > offset &&
	       is_within(file, first);
}

static struct rs_data_extent find_data(const struct header_file *file)
{
	const struct rs_section data = file->fixed.data;

	if (data.size ? is_within(file, data) : has_feature_table_at(file, data.offset))
		return (struct rs_data_extent){ data.offset, data.size, false };
	return (struct rs_data_extent){ data.offset, file->size - data.offset, true };
}

/* A damaged section is not fatal. It returns -EBADMSG and does not fill in the error. */
static int read_feature(struct header_file *file, enum rs_feature feature, uint64_t entry_offset,
			struct rs_header *header)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	struct rs_section section;

	if (rs_read_at(file->fd, &section, sizeof(section), entry_offset) ||
	    !is_within(file, section) || section.size > file->size - file->feature_bytes)
		return -EBADMSG;
	file->feature_bytes += section.size;
	if (file->feature_bytes > RS_MAX_FEATURE_BYTES)
		return rs_fail(file->error, -E2BIG,
			       "%s has more than the limit of %" PRIu64 " MiB of header features.",
			       file->name, RS_MAX_FEATURE_BYTES / RS_MIB);
	if (feature != RS_FEATURE_EVENT_DESC)
		return read_section(file, section, rs_header_set_feature(header, feature));
	int result = read_section(file, section, &bytes);

	if (!result)
		result = rs_event_descriptions_apply(header, bytes.data, bytes.size);
	return result == -ENOMEM ? rs_out_of_memory(file->error) : result;
}

static int read_features(struct header_file *file, uint64_t table, struct rs_header *header)
{
	size_t listed = 0, left_out = 0;

	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++) {
		if (!rs_file_has_feature(&file->fixed, bit))
			continue;
		const int result = read_feature(
			file, bit, table + listed++ * sizeof(struct rs_section), header);

		if (result == -EBADMSG)
			left_out++;
		else if (result)
			return result;
	}
	if (left_out)
		rs_notify(file->notices, RS_NOTICE_WARNING,
			  "%s: %zu of the %zu header features after offset %" PRIu64
			  " are cut off or damaged, and are left out.",
			  file->name, left_out, listed, table);
	return 0;
}

/* Takes our metadata from the first record, if it is there. */
static int read_metadata(const struct header_file *file, const struct rs_data_extent *data,
			 struct rs_header *header)
{
	RS_AUTO_BUFFER struct rs_buffer record = { 0 };
	struct perf_event_header first;

	if (rs_read_at(file->fd, &first, sizeof(first), data->offset) ||
	    first.type != RS_RECORD_FINISHED_INIT || first.size <= sizeof(first) ||
	    first.size > data->size)
		return 0;
	const int result =
		read_section(file, (struct rs_section){ data->offset, first.size }, &record);

	if (result)
		return result;
	return rs_header_apply_record(header, record.data) < 0 ? rs_out_of_memory(file->error) : 0;
}

int rs_header_read_file(int fd, const char *name, struct rs_header *header,
			struct rs_data_extent *data, const struct rs_notices *notices,
			struct ringspool_error *error)
{
	struct header_file file = { .fd = fd, .name = name, .notices = notices, .error = error };
	int result = read_fixed_part(&file);

	if (!result)
		result = read_events(&file, header);
	if (!result)
		result = read_event_types(&file, header);
	if (result)
		return result;
	*data = find_data(&file);
	if ((result = read_metadata(&file, data, header)))
		return result;
	if (!data->unfinished)
		return read_features(&file, data->offset + data->size, header);
	rs_notify(notices, RS_NOTICE_WARNING,
		  "%s was cut off at offset %" PRIu64
		  ", before the end of its header: event names, "
		  "build ids and tracepoint formats are missing.",
		  name, file.size);
	return 0;
}

uint64_t rs_record_payload_size(const void *record)
{
	struct rs_cursor cursor = rs_record_body(record);

	switch (rs_record_header(record).type) {
	case RS_RECORD_TRACING_DATA:
		return rs_cursor_u32(&cursor);
	case RS_RECORD_AUXTRACE:
		return rs_cursor_u64(&cursor);
	default:
		return 0;
	}
}

static bool continues_last_event(const struct rs_header *header, const struct perf_event_attr *attr)
{
	if (!header->event_count)
		return false;
	const struct rs_header_event *last = &header->events[header->event_count - 1];

	return last->id_count && last->id_count % RS_ATTR_RECORD_IDS == 0 &&
	       !memcmp((const uint8_t *)&last->attr, attr, sizeof(*attr));
}

static int apply_attr(struct rs_header *header, struct rs_cursor *cursor)
{
	struct rs_cursor peek = *cursor;
	const uint32_t size =
		rs_max(take_attr(&peek, PERF_ATTR_SIZE_VER0).size, PERF_ATTR_SIZE_VER0);
	const struct perf_event_attr attr = take_attr(cursor, size);
	const size_t id_count = cursor->left / sizeof(uint64_t);

	if (cursor->failed)
		return -EBADMSG;
	if (header->event_count >= RS_MAX_EVENTS ||
	    header->event_by_id.count + id_count > RS_MAX_EVENT_IDS)
		return -E2BIG;
	if (!continues_last_event(header, &attr) &&
	    rs_header_add_event(header, &attr, NULL, NULL, 0))
		return -ENOMEM;
	if (header->events[header->event_count - 1].id_count + id_count > RS_MAX_EVENT_IDS)
		return -E2BIG;
	return rs_header_add_ids(header, header->event_count - 1, cursor->at, id_count);
}

static int apply_build_id(struct rs_header *header, const void *record)
{
	const struct rs_buffer *section = &header->features[RS_FEATURE_BUILD_ID];
	struct rs_build_id_entry entry;

	if (rs_build_id_parse(record, &entry))
		return -EBADMSG;
	if (section->size > RS_MAX_FEATURE_BYTES)
		return -E2BIG;
	rs_feature_add_build_id(header, &entry);
	return rs_buffer_status(section);
}

/* Units, scales and CPU lists matter only to counting, not to samples. */
static int apply_event_update(struct rs_header *header, struct rs_cursor *cursor)
{
	if (rs_cursor_u64(cursor) != RS_EVENT_UPDATE_NAME)
		return 0;
	const struct rs_map_entry *entry = rs_map_find(&header->event_by_id, rs_cursor_u64(cursor));
	const char *name = rs_cursor_string(cursor);

	if (cursor->failed)
		return -EBADMSG;
	if (!entry && header->event_count != 1)
		return 0;
	return rs_header_name_event(header, entry ? entry->number : 0, name);
}

static int apply_feature_record(struct rs_header *header, struct rs_cursor *cursor)
{
	const uint64_t feature = rs_cursor_u64(cursor);

	if (cursor->failed || feature >= RS_FEATURE_BITS)
		return -EBADMSG;
	/* These two features never have a body. perf ends its list with another empty record. */
	if (!cursor->left && feature != RS_FEATURE_BRANCH_STACK && feature != RS_FEATURE_STAT)
		return 0;
	return apply_feature(header, feature, cursor->at, cursor->left);
}

int rs_header_apply_record(struct rs_header *header, const void *record)
{
	struct rs_cursor cursor = rs_record_body(record);
	struct rs_cursor peek = cursor;
	int result;

	switch (rs_record_header(record).type) {
	case RS_RECORD_ATTR:
		result = apply_attr(header, &cursor);
		break;
	case RS_RECORD_EVENT_TYPE:
		result = apply_event_type(header, &cursor);
		break;
	case RS_RECORD_BUILD_ID:
		result = apply_build_id(header, record);
		break;
	case RS_RECORD_EVENT_UPDATE:
		result = apply_event_update(header, &cursor);
		break;
	case RS_RECORD_FEATURE:
		result = apply_feature_record(header, &cursor);
		break;
	case RS_RECORD_FINISHED_INIT:
		if (rs_cursor_u32(&peek) != RS_METADATA_MAGIC)
			return 0;
		result = apply_feature(header, RS_FEATURE_RINGSPOOL, cursor.at, cursor.left);
		break;
	default:
		return 0;
	}
	return result ? result : 1;
}

int rs_header_apply_tracing_data(struct rs_header *header, const void *payload, size_t size)
{
	if (size > RS_MAX_FEATURE_BYTES)
		return -E2BIG;
	return apply_feature(header, RS_FEATURE_TRACING_DATA, payload, size);
}
