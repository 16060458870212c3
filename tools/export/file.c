#include "tools/export/file.h"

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
	const struct export_file *output;
	size_t count;
	struct rs_buffer pieces[MOST_THREADS];
};

int export_file_init(struct export_file *output, const char *path, enum export_file_packing packing,
		     struct ringspool_error *error)
{
	struct rs_cpumask allowed;

	*output = (struct export_file){ .path = path,
					.threads = rs_affinity_get(&allowed)
							   ? 1
							   : rs_min(rs_cpumask_count(&allowed),
								    MOST_THREADS),
					.packing = packing,
					.is_temporary = strcmp(path, "-") != 0,
					.fd = STDOUT_FILENO };
	if (!output->is_temporary && packing != EXPORT_PLAIN && isatty(STDOUT_FILENO))
		return rs_refuse(error, "this format is binary, and standard output is a terminal. "
					"Name a file with -o.");
	const int result =
		output->is_temporary ? rs_temporary_file_open(&output->file, path, error) : 0;

	if (output->is_temporary)
		output->fd = output->file.fd;
	return result;
}

static int put_gzip_member(struct rs_buffer *out, uint8_t *text, size_t size)
{
	z_stream stream = { .next_in = text, .avail_in = (uInt)size };

	if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL - 1,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;
	stream.avail_out = (uInt)deflateBound(&stream, size);
	stream.next_out = rs_buffer_grow(out, stream.avail_out);
	const bool done = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;

	out->size = stream.total_out;
	deflateEnd(&stream);
	return done ? 0 : -ENOMEM;
}

static int put_zstd_frame(struct rs_buffer *out, const uint8_t *text, size_t size)
{
	if (!rs_buffer_grow(out, ZSTD_compressBound(size)))
		return -ENOMEM;
	out->size = ZSTD_compress(out->data, out->size, text, size, 1);
	return ZSTD_isError(out->size) ? -ENOMEM : 0;
}

static int compress_piece(void *context, size_t index)
{
	struct compression *compression = context;
	const struct rs_buffer *pending = &compression->output->pending;
	const size_t start = pending->size * index / compression->count;
	const size_t size = pending->size * (index + 1) / compression->count - start;
	uint8_t *text = size ? pending->data + start : NULL;

	return compression->output->packing == EXPORT_GZIP
		       ? put_gzip_member(&compression->pieces[index], text, size)
		       : put_zstd_frame(&compression->pieces[index], text, size);
}

static int write_compressed(const struct export_file *output)
{
	struct compression compression = {
		.output = output, .count = rs_min(output->pending.size / PIECE + 1, output->threads)
	};
	int result =
		rs_parallel_for(compression.count, compression.count, compress_piece, &compression);

	for (size_t i = 0; i < compression.count; i++) {
		if (!result)
			result = rs_write_all(output->fd, compression.pieces[i].data,
					      compression.pieces[i].size);
		rs_buffer_deinit(&compression.pieces[i]);
	}
	return result;
}

static int write_pending(struct export_file *output)
{
	struct rs_buffer *pending = &output->pending;
	const int result = rs_buffer_status(pending)
				   ?: output->packing == EXPORT_PLAIN
				      ? rs_write_all(output->fd, pending->data, pending->size)
				      : write_compressed(output);

	pending->size = 0;
	return result;
}

int export_file_drain(struct export_file *output)
{
	return output->pending.size >= output->threads * PIECE ? write_pending(output)
							       : rs_buffer_status(&output->pending);
}

int export_file_finish(struct export_file *output, struct ringspool_error *error)
{
	const int result = write_pending(output);

	if (result)
		return rs_write_failed(error, result, output->path);
	return output->is_temporary ? rs_temporary_file_commit(&output->file, error) : 0;
}

void export_file_deinit(struct export_file *output)
{
	if (output->is_temporary)
		rs_temporary_file_close(&output->file);
	rs_buffer_deinit(&output->pending);
}
