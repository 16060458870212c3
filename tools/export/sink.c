#include "tools/export/sink.h"

#include "core/base/cpumask.h"
#include "core/base/files.h"
#include "core/base/thread.h"

#include <zlib.h>
#include <zstd.h>

#define PIECE RS_MIB
#define MOST_THREADS 8
/* zlib's way to ask for its largest window, and for a gzip header. */
#define GZIP_WINDOW (MAX_WBITS + 16)

/* Each piece becomes a gzip member or a zstd frame. Readers take a series of those as one file. */
struct compression {
	const struct sink *sink;
	size_t count;
	struct rs_buffer pieces[MOST_THREADS];
};

int sink_init(struct sink *sink, const char *path, enum sink_packing packing,
	      struct ringspool_error *error)
{
	struct rs_cpumask allowed;

	*sink = (struct sink){ .path = path,
			       .threads =
				       rs_affinity_get(&allowed)
					       ? 1
					       : rs_min(rs_cpumask_count(&allowed), MOST_THREADS),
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
	return result;
}

static int put_gzip_member(struct rs_buffer *out, uint8_t *text, size_t size)
{
	z_stream stream = { .next_in = text, .avail_in = (uInt)size };

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL - 1,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	stream.avail_out = (uInt)deflateBound(&stream, size);
	stream.next_out = rs_buffer_extend(out, stream.avail_out);
	const bool done = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;

	out->size = stream.total_out;
	deflateEnd(&stream);
	return done ? 0 : -ENOMEM;
}

static int put_zstd_frame(struct rs_buffer *out, const uint8_t *text, size_t size)
{
	if (!rs_buffer_extend(out, ZSTD_compressBound(size)))
		return -ENOMEM;
	out->size = ZSTD_compress(out->data, out->size, text, size, 1);
	return ZSTD_isError(out->size) ? -ENOMEM : 0;
}

static int compress_piece(void *context, size_t index)
{
	struct compression *compression = context;
	const struct rs_buffer *pending = &compression->sink->pending;
	const size_t start = pending->size * index / compression->count;
	const size_t size = pending->size * (index + 1) / compression->count - start;
	uint8_t *text = size ? pending->data + start : NULL;

	return compression->sink->packing == SINK_GZIP
		       ? put_gzip_member(&compression->pieces[index], text, size)
		       : put_zstd_frame(&compression->pieces[index], text, size);
}

static int write_compressed(const struct sink *sink)
{
	struct compression compression = {
		.sink = sink, .count = rs_min(sink->pending.size / PIECE + 1, sink->threads)
	};
	int result =
		rs_parallel_for(compression.count, compression.count, compress_piece, &compression);

	for (size_t i = 0; i < compression.count; i++) {
		if (!result)
			result = rs_write_all(sink->fd, compression.pieces[i].data,
					      compression.pieces[i].size);
		rs_buffer_deinit(&compression.pieces[i]);
	}
	return result;
}

static int write_pending(struct sink *sink)
{
	struct rs_buffer *pending = &sink->pending;
	const int result = rs_buffer_status(pending)
				   ?: sink->packing == SINK_PLAIN
				      ? rs_write_all(sink->fd, pending->data, pending->size)
				      : write_compressed(sink);

	pending->size = 0;
	return result;
}

int sink_drain(struct sink *sink)
{
	return sink->pending.size >= sink->threads * PIECE ? write_pending(sink)
							   : rs_buffer_status(&sink->pending);
}

int sink_finish(struct sink *sink, struct ringspool_error *error)
{
	const int result = write_pending(sink);

	if (result)
		return rs_write_failed(error, result, sink->path);
	return sink->is_temporary ? rs_temporary_file_commit(&sink->file, error) : 0;
}

void sink_deinit(struct sink *sink)
{
	if (sink->is_temporary)
		rs_temporary_file_close(&sink->file);
	rs_buffer_deinit(&sink->pending);
}
