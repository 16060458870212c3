#include "core/repair/truncate.h"

#include "core/base/files.h"
#include "core/format/features.h"
#include "core/format/layout.h"
#include "core/format/metadata.h"
#include "core/repair/portable.h"

static int read_file_header(int fd, struct rs_file_header *file)
{
	*file = (struct rs_file_header){ 0 };
	const int result = rs_read_at(fd, file, offsetof(struct rs_file_header, features), 0);

	return result || file->size < sizeof(*file) ? result
						    : rs_read_at(fd, file, sizeof(*file), 0);
}

bool rs_truncate_would_cut_events(int fd)
{
	struct rs_file_header file;

	return !read_file_header(fd, &file) && file.attrs.offset > file.data.offset;
}

/* A killed `perf record -z` never wrote how much room a reader needs to expand a record. */
static void describe_compression(const struct rs_reader *reader, struct rs_header *header)
{
	struct rs_compression compression;
	uint64_t largest = 0, compressed = 0, expanded = 0;

	for (size_t i = 0; i < rs_reader_stream_count(reader); i++) {
		const struct rs_stream_facts *facts = rs_reader_stream_facts(reader, i);

		largest = rs_max(largest, facts->largest_expansion);
		compressed += facts->compressed_bytes;
		expanded += facts->expanded_bytes;
	}
	if (!compressed)
		return;
	if (!rs_feature_compression(header, &compression))
		compression = (struct rs_compression){
			.type = RS_COMPRESSION_ZSTD,
			.level = 1,
			.expanded_max = (uint32_t)rs_round_up(largest + RS_RECORD_MAX, 4096),
		};
	compression.ratio = (uint32_t)((expanded + compressed / 2) / compressed);
	rs_feature_set_compression(header, &compression);
}

int rs_repaired_header(const struct rs_reader *reader, struct rs_header *header,
		       const struct rs_notices *notices)
{
	struct rs_metadata metadata;

	if (rs_header_copy(header, rs_reader_header(reader)))
		return -ENOMEM;
	if (rs_metadata_get(header, &metadata)) {
		metadata.flags |=
			RS_METADATA_FINISHED | RS_METADATA_REPAIRED | RS_METADATA_LOSS_LOWER_BOUND;
		rs_metadata_set(header, &metadata);
	}
	if (rs_reader_layout(reader) == RS_LAYOUT_PIPE)
		return 0;
	/* The index of hardware traces may point past the new end, and perf can do without it. */
	if (rs_reader_stream_facts(reader, 0)->damaged)
		header->has_feature[RS_FEATURE_AUXTRACE] = false;
	describe_compression(reader, header);
	return rs_portable_features(header, notices);
}

static int write_synced(int fd, const void *bytes, size_t size, uint64_t offset)
{
	const int result = rs_write_at(fd, bytes, size, offset);

	return !result && fsync(fd) ? -errno : result;
}

static int cut_synced(int fd, uint64_t size)
{
	return ftruncate(fd, (off_t)size) || fsync(fd) ? -errno : 0;
}

static int fix_pipe(const struct rs_header *header, int fd, uint64_t end)
{
	RS_AUTO_BUFFER struct rs_buffer tail = { 0 };
	struct rs_metadata metadata;

	if (rs_metadata_get(header, &metadata))
		rs_metadata_put_record(&tail, &metadata);
	const int result = tail.failed ? -ENOMEM : cut_synced(fd, end);

	return result ? result : write_synced(fd, tail.data, tail.size, end);
}

/* Of the record at the start of the data section, only the flags change. */
static int fix_metadata(const struct rs_header *header, int fd, const struct rs_file_header *file)
{
	struct rs_metadata metadata;

	if (!rs_metadata_get(header, &metadata) || rs_file_has_feature(file, RS_FEATURE_RINGSPOOL))
		return 0;
	return rs_write_at(fd, &metadata.flags, sizeof(metadata.flags),
			   file->data.offset + sizeof(struct perf_event_header) +
				   offsetof(struct rs_metadata, flags));
}

/* The records and the attrs stay where they are, so this needs room only for the features. */
static int fix_file(const struct rs_header *header, bool is_directory, int fd, uint64_t end)
{
	RS_AUTO_BUFFER struct rs_buffer tail = { 0 };
	struct rs_file_header file;
	int result = read_file_header(fd, &file);

	if (result)
		return result;
	/* perf refuses an empty data section. */
	if (end == file.data.offset)
		rs_record_end(&tail, rs_record_begin(&tail, RS_RECORD_FINISHED_INIT, 0));
	file.data.size = end + tail.size - file.data.offset;
	if (file.size >= sizeof(file))
		result = rs_header_encode_features(header, is_directory, &file, &tail);
	/* In this order, a repair that is itself cut off can be run again. */
	if (!result)
		result = tail.failed ? -ENOMEM : write_synced(fd, tail.data, tail.size, end);
	if (!result)
		result = write_synced(fd, &file, rs_min(file.size, sizeof(file)), 0);
	if (!result)
		result = fix_metadata(header, fd, &file);
	return result ? result : cut_synced(fd, end + tail.size);
}

int rs_truncate_and_fix(const struct rs_reader *reader, const struct rs_header *header, int fd)
{
	const uint64_t end = rs_reader_stream_facts(reader, 0)->whole_end;
	const enum rs_layout layout = rs_reader_layout(reader);

	return layout == RS_LAYOUT_PIPE ? fix_pipe(header, fd, end)
					: fix_file(header, layout == RS_LAYOUT_DIRECTORY, fd, end);
}
