#include "core/api/boundary.h"
#include "core/read/series.h"

#include <ringspool/reader.h>

struct ringspool_reader {
	struct rs_series *series;
	struct rs_api_listener listener;
	struct rs_notices notices;

	struct ringspool_record record;
	struct perf_event_attr attr;
	uint64_t aligned[(RS_RECORD_MAX + 1) / sizeof(uint64_t)];
};

int ringspool_reader_open(const char *path, const struct ringspool_reader_options *options,
			  struct ringspool_reader **reader, struct ringspool_error *error)
{
	struct ringspool_reader_options given;
	int result = rs_api_import(&given, sizeof(given), options, error);

	*reader = NULL;
	if (result)
		return result;
	if (!path)
		return rs_refuse(error, "the path of the recording is NULL.");
	struct ringspool_reader *made = calloc(1, sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	made->listener = (struct rs_api_listener){ given.notice, given.notice_context };
	made->notices = rs_api_notices(&made->listener);
	result = rs_series_open(&(struct rs_inputs){ .paths = &path, .count = 1 },
				&(struct rs_reader_options){ .notices = &made->notices },
				&made->series, error);
	if (result)
		free(made);
	else
		*reader = made;
	return result;
}

static int add_sample_fields(struct ringspool_record *record)
{
	struct rs_sample sample;

	if (!record->attr || rs_sample_parse(record->attr, record->header, &sample))
		return -EBADMSG;
	record->ip = sample.ip;
	record->address = sample.addr;
	record->period = sample.period;
	record->callchain = (const void *)sample.callchain.data;
	record->callchain_length = sample.callchain.size / sizeof(uint64_t);
	record->raw = sample.raw.data;
	record->raw_size = sample.raw.size;
	return 0;
}

/* A recording may come from newer headers than ours, and so may the program that trusts `size`. */
static const struct perf_event_attr *present_attr(struct ringspool_reader *reader,
						  const struct perf_event_attr *attr)
{
	reader->attr = *attr;
	reader->attr.size = (uint32_t)rs_min(attr->size ?: PERF_ATTR_SIZE_VER0, sizeof(*attr));
	return &reader->attr;
}

/* False for a sample that does not parse. */
static bool present(struct ringspool_reader *reader, const struct rs_record *record)
{
	const void *bytes = record->bytes;

	if ((uintptr_t)bytes % sizeof(uint64_t))
		bytes = memcpy(reader->aligned, bytes, record->header.size);
	reader->record = (struct ringspool_record){
		.size = sizeof(reader->record),
		.header = bytes,
		.attr = record->event ? present_attr(reader, &record->event->attr) : NULL,
		.event = record->event ? record->event->name : NULL,
		.time = record->where.time,
		.type = record->header.type,
		.pid = record->where.pid,
		.tid = record->where.tid,
		.cpu = record->where.cpu,
	};
	return record->header.type != PERF_RECORD_SAMPLE || !add_sample_fields(&reader->record);
}

int ringspool_reader_next(struct ringspool_reader *reader, const struct ringspool_record **record,
			  struct ringspool_error *error)
{
	struct rs_record next;
	int result;

	*record = NULL;
	while ((result = rs_series_next(reader->series, &next, error)) > 0) {
		if (present(reader, &next)) {
			*record = &reader->record;
			break;
		}
		rs_notify(&reader->notices, RS_NOTICE_WARNING, "skipped a damaged sample in %s",
			  rs_reader_stream_name(rs_series_source(reader->series), next.stream));
	}
	return result;
}

uint64_t ringspool_reader_lost_samples(const struct ringspool_reader *reader)
{
	return rs_series_totals(reader->series).lost_samples;
}

void ringspool_reader_close(struct ringspool_reader *reader)
{
	if (reader)
		rs_series_close(reader->series);
	free(reader);
}
