#include "core/repair/portable.h"

#include "core/format/features.h"
#include "core/format/tracing_data.h"

/* perf 6.1 knows the flags up to sigtrap, and the branch sample types up to PRIV_SAVE. */
#define KNOWN_FLAG_BITS 38
#define KNOWN_BRANCH_BITS 19

static const char common_fields[] =
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
	"\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n";

static const char page_fields[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

/* These fields have no names, or other names in each version of the kernel's headers. */
void rs_portable_attr(struct perf_event_attr *attr)
{
	uint8_t *flags_at = (uint8_t *)attr + offsetof(struct perf_event_attr, wakeup_events) -
			    sizeof(uint64_t);
	uint8_t *aux_action_at =
		(uint8_t *)attr + offsetof(struct perf_event_attr, sig_data) - sizeof(uint32_t);
	const uint64_t known = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
				       ? (UINT64_C(1) << KNOWN_FLAG_BITS) - 1
				       : ~(UINT64_MAX >> KNOWN_FLAG_BITS);
	uint64_t flags;

	memcpy(&flags, flags_at, sizeof(flags));
	flags &= known;
	memcpy(flags_at, &flags, sizeof(flags));
	memset(aux_action_at, 0, sizeof(uint32_t));
	attr->branch_sample_type &= (UINT64_C(1) << KNOWN_BRANCH_BITS) - 1;
}

bool rs_portable_type(uint32_t type)
{
	return type <= PERF_RECORD_AUX_OUTPUT_HW_ID ||
	       (type >= RS_RECORD_ATTR && type <= RS_RECORD_FINISHED_INIT);
}

void rs_portable_put_aligned(struct rs_buffer *out, const struct rs_record *record)
{
	const size_t size = record->header.size;
	const bool has_trailer = record->event && record->header.type != PERF_RECORD_SAMPLE;
	const size_t trailer = has_trailer ? rs_trailer_size(&record->event->attr) : 0;
	const size_t body = size - rs_min(trailer, size - sizeof(record->header));
	const size_t start = out->size;

	rs_buffer_put(out, record->bytes, body);
	if (size < RS_RECORD_ALIGNED_MAX)
		rs_buffer_extend(out, rs_round_up(size, 8) - size);
	rs_buffer_put(out, (const uint8_t *)record->bytes + body, size - body);
	rs_record_end(out, start);
}

/* Each text is followed by a NUL. */
static size_t put_empty_formats(struct rs_buffer *texts, const struct rs_header *header)
{
	size_t count = 0;

	for (size_t i = 0; i < header->event_count; i++) {
		const unsigned long long id = header->events[i].attr.config;

		if (header->events[i].attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		rs_buffer_printf(texts, "name: id_%llu\nID: %llu\nformat:\n%s\n\nprint fmt: \"\"\n",
				 id, id, common_fields);
		rs_buffer_extend(texts, 1);
		count++;
	}
	return count;
}

static int supply_formats(struct rs_header *header, const struct rs_notices *notices)
{
	RS_AUTO_BUFFER struct rs_buffer texts = { 0 };
	struct rs_tracing_data data = {
		.long_size = sizeof(uint64_t),
		.page_size = 4096,
		.header_page = { (const uint8_t *)page_fields, strlen(page_fields) },
	};

	if (header->has_feature[RS_FEATURE_TRACING_DATA])
		return 0;
	data.format_count = put_empty_formats(&texts, header);
	if (!data.format_count)
		return 0;
	data.formats = texts.failed ? NULL : calloc(data.format_count, sizeof(*data.formats));
	if (!data.formats)
		return -ENOMEM;
	const uint8_t *text = texts.data;

	for (size_t i = 0; i < data.format_count; i++) {
		const size_t size = strlen((const char *)text);

		data.formats[i] = (struct rs_tracepoint_format){ "tracepoint", { text, size } };
		text += size + 1;
	}
	rs_feature_set_tracing_data(header, &data);
	free(data.formats);
	rs_notify(notices, RS_NOTICE_WARNING,
		  "the recording does not hold the formats of its tracepoints, so their samples "
		  "will have no fields.");
	return 0;
}

int rs_portable_features(struct rs_header *header, const struct rs_notices *notices)
{
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		if (rs_feature_is_damaged(header, bit))
			header->has_feature[bit] = false;
	return supply_formats(header, notices);
}
