#include "core/read/identifier.h"

#define LEADING_WORDS 8 /* the most that come before a sample's period */
#define LEADING_FIELDS                                                                             \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

/* Asks the parser, which alone knows the layout, about a sample whose words hold their offsets. */
static struct rs_sample_offsets find_places(const struct perf_event_attr *attr)
{
	struct {
		struct perf_event_header header;
		uint64_t words[LEADING_WORDS];
	} probe = { .header = { .type = PERF_RECORD_SAMPLE, .size = sizeof(probe) } };
	const size_t words = (size_t)__builtin_popcountll(attr->sample_type & LEADING_FIELDS);
	struct rs_sample_id where = { 0 };

	for (uint64_t i = 0; i < LEADING_WORDS; i++)
		probe.words[i] = (i + 1) * sizeof(uint64_t) * UINT64_C(0x100000001);
	rs_sample_id_parse(attr, &probe, &where);
	return (struct rs_sample_offsets){
		.time = (uint8_t)where.time,
		.id = (uint8_t)where.id,
		.stream_id = (uint8_t)where.stream_id,
		.task = where.pid < 0 ? 0 : (uint8_t)where.pid,
		.cpu = where.cpu < 0 ? 0 : (uint8_t)where.cpu,
		.end = (uint8_t)((words + 1) * sizeof(uint64_t)),
	};
}

/* Whether the id in an event's samples is the one that the header finds their event by. */
static bool is_found_by_own_id(const struct rs_header *header, const struct rs_header_event *event)
{
	const uint64_t both = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID;
	const uint64_t first = header->events->attr.sample_type, own = event->attr.sample_type;

	if (first & PERF_SAMPLE_IDENTIFIER)
		return (own & both) == PERF_SAMPLE_IDENTIFIER;
	return !((first ^ own) & LEADING_FIELDS & ~PERF_SAMPLE_CPU);
}

static void remember(struct rs_identifier *identifier, const struct rs_record *record)
{
	const struct rs_header_event *before = identifier->event;

	if (!before || before->attr.sample_type != record->event->attr.sample_type) {
		identifier->places = find_places(&record->event->attr);
		identifier->reusable = is_found_by_own_id(identifier->header, record->event);
	}
	identifier->event = record->event;
	identifier->id = record->where.id;
}

void rs_identify_anew(struct rs_identifier *identifier, struct rs_record *record)
{
	const struct rs_header *header = identifier->header;

	record->event = rs_header_event_of(header, record->bytes);
	/* Events nearly always share a layout, so the first can place a record of an unknown id. */
	const struct rs_header_event *like = record->event ? record->event : header->events;

	if (record->header.type >= RS_RECORD_ATTR ||
	    rs_sample_id_parse(&like->attr, record->bytes, &record->where))
		record->where = RS_NOWHERE;
	else if (record->header.type == PERF_RECORD_SAMPLE && record->event)
		remember(identifier, record);
}
