#include "core/format/metadata.h"
#include "core/read/order.h"

int rs_reader_open(const char *path, const struct rs_reader_options *options,
		   struct rs_reader **reader, struct ringspool_error *error)
{
	struct rs_reader *opened = calloc(1, sizeof(*opened));

	*reader = NULL;
	if (!opened)
		return rs_out_of_memory(error);
	if (options)
		opened->recording.options = *options;
	const int result = rs_recording_init(&opened->recording, path, error);

	if (result)
		rs_reader_close(opened);
	else
		*reader = opened;
	return result;
}

void rs_reader_close(struct rs_reader *reader)
{
	if (!reader)
		return;
	rs_order_destroy(reader->order);
	rs_recording_deinit(&reader->recording);
	free(reader);
}

const struct rs_header *rs_reader_header(const struct rs_reader *reader)
{
	return &reader->recording.header;
}

size_t rs_reader_stream_count(const struct rs_reader *reader)
{
	return reader->recording.stream_count;
}

const char *rs_reader_stream_name(const struct rs_reader *reader, size_t stream)
{
	return reader->recording.streams[stream].facts.name;
}

const struct rs_stream_facts *rs_reader_stream_facts(const struct rs_reader *reader, size_t stream)
{
	return &reader->recording.streams[stream].facts;
}

enum rs_layout rs_reader_layout(const struct rs_reader *reader)
{
	return reader->recording.layout;
}

bool rs_reader_finished(const struct rs_reader *reader)
{
	const struct rs_recording *recording = &reader->recording;
	struct rs_metadata metadata;

	for (size_t i = 0; i < recording->stream_count; i++)
		if (recording->streams[i].facts.damaged)
			return false;
	return recording->header_complete && (!rs_metadata_get(&recording->header, &metadata) ||
					      metadata.flags & RS_METADATA_FINISHED);
}

int rs_reader_save_pipe(struct rs_reader *reader, struct ringspool_error *error)
{
	return rs_stream_spool(&reader->recording.streams[0], error);
}

int rs_reader_next(struct rs_reader *reader, struct rs_record *record,
		   struct ringspool_error *error)
{
	if (!reader->order)
		reader->order = rs_order_create(&reader->recording);
	return reader->order ? rs_order_next(reader->order, record, error)
			     : rs_out_of_memory(error);
}

int rs_reader_read_payload(struct rs_reader *reader, const struct rs_record *record, uint64_t from,
			   void *to, size_t size, struct ringspool_error *error)
{
	struct rs_stream *stream = &reader->recording.streams[record->stream];
	const uint64_t offset = record->offset + record->header.size + from;
	const int result = stream->is_pipe ? -ESPIPE : rs_stream_peek(stream, offset, to, size);

	return result ? rs_fail(error, result, "cannot read a trace in %s: %m", stream->path) : 0;
}
