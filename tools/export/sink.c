#include "tools/export/sink.h"

#include "core/base/files.h"

#include <zlib.h>
#include <zstd.h>

#define PIECE (2 * RS_MIB)

int sink_init(struct sink *sink, const char *path, enum sink_packing packing,
	      struct ringspool_error *error)
{
	*sink = (struct sink){ .path = path,
			       .packing = packing,
			       .is_temporary = strcmp(path, "-") != 0,
			       .fd = STDOUT_FILENO };
	if (!sink->is_temporary && packing != SINK_PLAIN && isatty(STDOUT_FILENO))
		return rs_refuse(error, "this format is binary, and standard output is a terminal. "
					"Name a file with -o.");
	const int result =
		sink->is_temporary ? rs_temporary_file_open(&sink->file, path, error) : 0;

	if (sink->is_temporary)
		sink->fd = sink->file.fd;
	if (!result && packing == SINK_GZIP && !(sink->gzip = gzdopen(dup(sink->fd), "wb1")))
		return rs_write_failed(error, -errno, path);
	return result;
}

/* Each piece is a zstd frame of its own. Readers take a series of frames as one file. */
static int write_frame(int fd, const struct rs_buffer *text)
{
	RS_AUTO_BUFFER struct rs_buffer frame = { 0 };

	if (!rs_buffer_extend(&frame, ZSTD_compressBound(text->size)))
		return -ENOMEM;
	const size_t size = ZSTD_compress(frame.data, frame.size, text->data, text->size, 1);

	return ZSTD_isError(size) ? -ENOMEM : rs_write_all(fd, frame.data, size);
}

static int write_pending(struct sink *sink)
{
	struct rs_buffer *pending = &sink->pending;
	int result = rs_buffer_status(pending);

	if (!result && sink->packing == SINK_GZIP)
		result = gzfwrite(pending->data, 1, pending->size, sink->gzip) == pending->size
				 ? 0
				 : -(errno ?: EIO);
	else if (!result)
		result = sink->packing == SINK_ZSTD
				 ? write_frame(sink->fd, pending)
				 : rs_write_all(sink->fd, pending->data, pending->size);
	pending->size = 0;
	return result;
}

int sink_drain(struct sink *sink)
{
	return sink->pending.size >= PIECE ? write_pending(sink) : rs_buffer_status(&sink->pending);
}

int sink_finish(struct sink *sink, struct ringspool_error *error)
{
	int result = write_pending(sink);

	if (sink->gzip && gzclose(sink->gzip) != Z_OK && !result)
		result = -(errno ?: EIO);
	sink->gzip = NULL;
	if (result)
		return rs_write_failed(error, result, sink->path);
	return sink->is_temporary ? rs_temporary_file_commit(&sink->file, error) : 0;
}

void sink_deinit(struct sink *sink)
{
	if (sink->gzip)
		gzclose(sink->gzip);
	if (sink->is_temporary)
		rs_temporary_file_close(&sink->file);
	rs_buffer_deinit(&sink->pending);
}
