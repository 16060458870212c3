#include "core/convert/file_writer.h"

#include "core/base/files.h"
#include "core/base/temporary_file.h"
#include "core/format/compress.h"
#include "core/format/layout.h"
#include "core/format/metadata.h"

#include <sys/stat.h>

/* perf holds two rounds of records in memory. */
#define ROUND_SIZE (256 * RS_KIB)
#define WRITE_SIZE (256 * RS_KIB)
/* Writeback starts this far behind us, so that little is left for the final sync. */
#define WRITE_BEHIND (16 * RS_MIB)

struct rs_file_writer {
	const char *name;
	struct ringspool_error *error;
	struct rs_temporary_file file; /* in a pipe, only its fd is used */
	bool is_pipe;
	uint64_t data_offset;
	uint64_t written;
	uint64_t written_back;
	struct rs_buffer out;         /* follows what is written */
	uint64_t round_size;          /* of the records since the last round, uncompressed */
	struct rs_buffer trace_index; /* an rs_section for each AUXTRACE record */

	int level;
	struct rs_compressor *compressor;
	struct rs_buffer plain; /* whole records that wait for the compressor */
	uint64_t plain_total;
	uint64_t compressed_total;
};

static int flush_out(struct rs_file_writer *writer)
{
	if (writer->out.failed || writer->plain.failed)
		return rs_out_of_memory(writer->error);
	const int result = rs_write_all(writer->file.fd, writer->out.data, writer->out.size);

	if (result)
		return rs_write_failed(writer->error, result, writer->name);
	writer->written += writer->out.size;
	writer->out.size = 0;
	if (!writer->is_pipe && writer->written - writer->written_back >= WRITE_BEHIND) {
		sync_file_range(writer->file.fd, (off_t)writer->written_back,
				(off_t)(writer->written - writer->written_back),
				SYNC_FILE_RANGE_WRITE);
		writer->written_back = writer->written;
	}
	return 0;
}

static int flush_plain(struct rs_file_writer *writer, bool end_frame)
{
	const size_t total = writer->plain.size;

	for (size_t done = 0; done < total;) {
		const size_t part = rs_min(total - done, RS_COMPRESS_INPUT_MAX);
		void *record = rs_buffer_extend(&writer->out, RS_RECORD_MAX);

		if (!record)
			return rs_out_of_memory(writer->error);
		const ssize_t size =
			rs_compress_record(writer->compressor, writer->plain.data + done, part,
					   end_frame && done + part == total, record);

		if (size < 0)
			return rs_fail(writer->error, (int)size, "cannot compress %s: %m",
				       writer->name);
		writer->out.size -= RS_RECORD_MAX - (size_t)size;
		writer->compressed_total += (size_t)size;
		done += part;
	}
	writer->plain_total += total;
	writer->plain.size = 0;
	return 0;
}

static int end_round(struct rs_file_writer *writer, bool end_frame)
{
	const int result = flush_plain(writer, end_frame);

	rs_record_end(&writer->out, rs_record_begin(&writer->out, RS_RECORD_FINISHED_ROUND, 0));
	writer->round_size = 0;
	return result;
}

static int open_output(struct rs_file_writer *writer, const char *path)
{
	struct stat status;

	if (!strcmp(path, "-")) {
		writer->name = "standard output";
		writer->file.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	} else if (stat(path, &status) || S_ISREG(status.st_mode)) {
		return rs_temporary_file_open(&writer->file, path, writer->error);
	} else if (S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode)) {
		return rs_refuse(writer->error, "%s is a %s. Give -o the name of a file to make.",
				 path, S_ISDIR(status.st_mode) ? "directory" : "disk");
	} else {
		writer->file.fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	}
	writer->is_pipe = true;
	if (writer->file.fd < 0)
		return rs_write_failed(writer->error, -errno, writer->name);
	if (isatty(writer->file.fd))
		return rs_refuse(
			writer->error,
			"%s is a terminal. Pipe the recording into a command, or use -o FILE.",
			writer->name);
	return 0;
}

static void describe_compression(const struct rs_file_writer *writer, struct rs_header *header)
{
	const uint64_t compressed = rs_max(writer->compressed_total, 1);

	header->has_feature[RS_FEATURE_COMPRESSED] = false;
	if (writer->level)
		rs_compression_set_feature(
			header, writer->level,
			(uint32_t)((writer->plain_total + compressed / 2) / compressed));
}

static int start(struct rs_file_writer *writer, const char *path, struct rs_header *header)
{
	RS_AUTO_BUFFER struct rs_buffer after = { 0 };
	const int result = open_output(writer, path);

	if (result)
		return result;
	if (writer->level && !(writer->compressor = rs_compressor_create(writer->level)))
		return rs_out_of_memory(writer->error);
	describe_compression(writer, header);
	header->has_feature[RS_FEATURE_AUXTRACE] = false;
	if (writer->is_pipe ? rs_header_encode_pipe(header, &writer->out)
			    : rs_header_encode_file(header, 0, &writer->out, &after))
		return rs_out_of_memory(writer->error);
	writer->data_offset = writer->out.size;
	return 0;
}

int rs_file_writer_create(const char *path, int level, struct rs_header *header,
			  struct rs_file_writer **writer, struct ringspool_error *error)
{
	struct rs_file_writer *made = malloc(sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	*made = (struct rs_file_writer){
		.name = path,
		.error = error,
		.file = { .fd = -1, .directory = -1 },
		.level = level,
	};
	const int result = start(made, path, header);

	if (result)
		rs_file_writer_destroy(made);
	else
		*writer = made;
	return result;
}

void rs_file_writer_destroy(struct rs_file_writer *writer)
{
	if (!writer)
		return;
	rs_temporary_file_close(&writer->file);
	rs_compressor_destroy(writer->compressor);
	rs_buffer_deinit(&writer->out);
	rs_buffer_deinit(&writer->plain);
	rs_buffer_deinit(&writer->trace_index);
	free(writer);
}

int rs_file_writer_put(struct rs_file_writer *writer, const void *record)
{
	const struct perf_event_header header = rs_record_header(record);
	/* perf looks for its own kinds of record only outside the compressed stream. */
	const bool compress = writer->compressor && header.type < RS_RECORD_ATTR;
	int result = 0;

	if (writer->round_size >= ROUND_SIZE)
		result = end_round(writer, false);
	else if (!compress || writer->plain.size + header.size > RS_COMPRESS_INPUT_MAX)
		result = flush_plain(writer, false);
	if (result)
		return result;
	if (header.type == RS_RECORD_AUXTRACE) {
		const struct rs_section section = { writer->written + writer->out.size,
						    header.size };

		rs_buffer_put(&writer->trace_index, &section, sizeof(section));
	}
	rs_buffer_put(compress ? &writer->plain : &writer->out, record, header.size);
	writer->round_size += header.size;
	return writer->out.size >= WRITE_SIZE ? flush_out(writer) : 0;
}

int rs_file_writer_put_payload(struct rs_file_writer *writer, const void *bytes, size_t size)
{
	rs_buffer_put(&writer->out, bytes, size);
	return flush_out(writer);
}

static int finish_pipe(struct rs_file_writer *writer, const struct rs_header *header)
{
	struct rs_metadata metadata;

	if (rs_metadata_get(header, &metadata))
		rs_metadata_put_record(&writer->out, &metadata);
	return flush_out(writer);
}

static void describe_traces(const struct rs_file_writer *writer, struct rs_header *header)
{
	const struct rs_buffer *index = &writer->trace_index;

	header->has_feature[RS_FEATURE_AUXTRACE] = false;
	if (!index->size)
		return;
	struct rs_buffer *section = rs_header_set_feature(header, RS_FEATURE_AUXTRACE);

	rs_buffer_put_u64(section, index->size / sizeof(struct rs_section));
	rs_buffer_put(section, index->data, index->size);
}

static int finish_file(struct rs_file_writer *writer, struct rs_header *header)
{
	const uint64_t data_size = writer->written + writer->out.size - writer->data_offset;
	RS_AUTO_BUFFER struct rs_buffer before = { 0 };

	describe_compression(writer, header);
	describe_traces(writer, header);
	if (writer->trace_index.failed ||
	    rs_header_encode_file(header, data_size, &before, &writer->out))
		return rs_out_of_memory(writer->error);
	int result = flush_out(writer);

	if (result)
		return result;
	result = rs_write_at(writer->file.fd, before.data, before.size, 0);
	if (result)
		return rs_write_failed(writer->error, result, writer->name);
	return rs_temporary_file_commit(&writer->file, writer->error);
}

int rs_file_writer_finish(struct rs_file_writer *writer, struct rs_header *header, uint64_t *size)
{
	int result = end_round(writer, true);

	if (!result)
		result =
			writer->is_pipe ? finish_pipe(writer, header) : finish_file(writer, header);
	*size = writer->written;
	return result;
}
