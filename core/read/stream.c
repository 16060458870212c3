#include "core/read/stream.h"

#include "core/base/files.h"
#include "core/read/spill_file.h"

#include <poll.h>
#include <sys/stat.h>

#define PIPE_PIECE 65536

static int open_for_reading(const char *path)
{
	return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

int rs_stream_init(struct rs_stream *stream, const char *path)
{
	const bool standard = !strcmp(path, "-");
	struct stat status;

	*stream = (struct rs_stream){ .fd = -1, .end = UINT64_MAX };
	stream->path = strdup(standard ? "standard input" : path);
	if (!stream->path)
		return -ENOMEM;
	stream->facts.name = basename(stream->path);
	stream->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open_for_reading(path);
	if (stream->fd < 0 || fstat(stream->fd, &status))
		return -errno;
	if (S_ISDIR(status.st_mode))
		return -EISDIR;
	stream->is_pipe = !S_ISREG(status.st_mode);
	stream->facts.size = stream->is_pipe ? 0 : (uint64_t)status.st_size;
	return 0;
}

void rs_stream_deinit(struct rs_stream *stream)
{
	rs_close(&stream->fd);
	rs_buffer_deinit(&stream->peeked);
	free(stream->path);
}

static ssize_t read_file(const struct rs_stream *stream, uint64_t offset, void *to, size_t size)
{
	if (stream->failure)
		return stream->failure;
	/* A file that is still growing is read as it was when opened, so that passes agree. */
	if (offset >= stream->facts.size)
		return 0;
	size = rs_min(size, stream->facts.size - offset);
	RS_AUTO_CLOSE int reopened = stream->fd < 0 ? open_for_reading(stream->path) : -1;
	const int fd = stream->fd < 0 ? reopened : stream->fd;
	const ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(pread(fd, to, size, (off_t)offset));

	return got < 0 ? -errno : got;
}

static ssize_t read_pipe(struct rs_stream *stream, void *to, size_t size)
{
	for (;;) {
		const ssize_t got = read(stream->fd, to, size);

		if (got >= 0) {
			stream->facts.size += (uint64_t)got;
			return got;
		}
		if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = stream->fd, .events = POLLIN }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
}

ssize_t rs_stream_read(struct rs_stream *stream, uint64_t offset, void *to, size_t size)
{
	if (!stream->is_pipe)
		return read_file(stream, offset, to, size);
	if (offset < stream->peeked.size) {
		size = rs_min(size, stream->peeked.size - offset);
		memcpy(to, stream->peeked.data + offset, size);
		return (ssize_t)size;
	}
	if (offset < stream->facts.size)
		return -ESPIPE;
	while (offset > stream->facts.size) {
		const ssize_t got =
			read_pipe(stream, to, rs_min(size, offset - stream->facts.size));

		if (got <= 0)
			return got;
	}
	return read_pipe(stream, to, size);
}

static int keep_until(struct rs_stream *stream, uint64_t end)
{
	while (stream->peeked.size < end) {
		char piece[PIPE_PIECE];
		const ssize_t got =
			rs_stream_read(stream, stream->peeked.size, piece, sizeof(piece));

		if (got <= 0)
			return got ? (int)got : -ENODATA;
		rs_buffer_put(&stream->peeked, piece, (size_t)got);
		if (stream->peeked.failed)
			return -ENOMEM;
	}
	return 0;
}

int rs_stream_peek(struct rs_stream *stream, uint64_t offset, void *to, size_t size)
{
	const int result = stream->is_pipe ? keep_until(stream, offset + size) : 0;

	for (size_t done = 0; !result && done < size;) {
		const ssize_t got =
			rs_stream_read(stream, offset + done, (char *)to + done, size - done);

		if (got <= 0)
			return got ? (int)got : -ENODATA;
		done += (size_t)got;
	}
	return result;
}

static int copy_all(struct rs_stream *stream, int to, struct ringspool_error *error)
{
	char piece[PIPE_PIECE];

	for (uint64_t offset = 0;;) {
		const ssize_t got = rs_stream_read(stream, offset, piece, sizeof(piece));

		if (got <= 0)
			return got ? rs_fail(error, (int)got, "cannot read %s: %m", stream->path)
				   : 0;
		const int result = rs_write_all(to, piece, (size_t)got);

		if (result)
			return rs_spill_file_fail(error, result);
		offset += (uint64_t)got;
	}
}

int rs_stream_spool(struct rs_stream *stream, struct ringspool_error *error)
{
	if (!stream->is_pipe)
		return 0;
	const int copy = rs_spill_file_open();

	if (copy < 0)
		return rs_spill_file_fail(error, copy);
	const int result = copy_all(stream, copy, error);

	if (result) {
		close(copy);
		return result;
	}
	rs_buffer_deinit(&stream->peeked);
	rs_close(&stream->fd);
	stream->fd = copy;
	stream->is_pipe = false;
	return 0;
}
