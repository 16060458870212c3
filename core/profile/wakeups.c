#include "core/profile/wakeups.h"

#include "core/format/tracing_data.h"

#include <event-parse.h>

#define FORMAT_START "name: sched_wakeup\n"

/* 0 if the event has no such field. */
static size_t offset_of_id(struct tep_event *event, const char *name)
{
	const struct tep_format_field *field = event ? tep_find_any_field(event, name) : NULL;

	return field && field->size == sizeof(int32_t) ? (size_t)field->offset : 0;
}

static bool find_offsets(struct rs_wakeups *wakeups, const struct rs_tracepoint_format *format)
{
	struct tep_handle *tep = tep_alloc();
	struct tep_event *event = NULL;

	if (!tep)
		return false;
	tep_set_loglevel(TEP_LOG_NONE);
	tep_parse_format(tep, &event, (const char *)format->text.data, format->text.size, "sched");
	wakeups->woken_offset = offset_of_id(event, "pid");
	wakeups->waker_offset = offset_of_id(event, "common_pid");
	tep_free(tep);
	return wakeups->woken_offset && wakeups->waker_offset;
}

static const struct rs_header_event *event_with(const struct rs_header *header, uint64_t id)
{
	for (size_t i = 0; i < header->event_count; i++) {
		const struct perf_event_attr *attr = &header->events[i].attr;

		if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == id && !attr->freq &&
		    attr->sample_period == 1 && attr->sample_type & PERF_SAMPLE_RAW)
			return &header->events[i];
	}
	return NULL;
}

struct rs_wakeups rs_wakeups_find(const struct rs_header *header)
{
	struct rs_tracing_data data = { 0 };
	struct rs_wakeups wakeups = { 0 };

	rs_feature_tracing_data(header, &data);
	for (size_t i = 0; !wakeups.event && i < data.format_count; i++) {
		const struct rs_tracepoint_format *format = &data.formats[i];

		if (format->text.size > strlen(FORMAT_START) &&
		    !memcmp(format->text.data, FORMAT_START, strlen(FORMAT_START)) &&
		    find_offsets(&wakeups, format))
			wakeups.event = event_with(header, rs_tracepoint_id(format));
	}
	free(data.formats);
	return wakeups;
}

static int32_t id_at(const struct rs_sample *sample, size_t offset)
{
	struct rs_cursor raw = rs_cursor_over(sample->raw.data, sample->raw.size);

	rs_cursor_take(&raw, offset);
	return (int32_t)rs_cursor_u32(&raw);
}

int32_t rs_wakeups_thread(struct rs_wakeups *wakeups, const struct rs_sample *sample)
{
	/* A thread that is exiting has -1 for its id. */
	wakeups->has_other_ids |=
		sample->where.tid >= 0 && sample->where.tid != id_at(sample, wakeups->waker_offset);
	return wakeups->has_other_ids ? 0 : id_at(sample, wakeups->woken_offset);
}
