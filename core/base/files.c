#include "core/base/files.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

int rs_read_file(int directory, const char *path, struct rs_buffer *out)
{
	RS_AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char piece[16384];
	ssize_t got;

	if (fd < 0)
		return -errno;
	do {
		got = TEMP_FAILURE_RETRY(read(fd, piece, sizeof(piece)));
		if (got < 0)
			return -errno;
		rs_buffer_put(out, piece, (size_t)got);
	} while (got && !out->failed);
	return rs_buffer_status(out);
}

RS_PRINTF(3, 0)
static int read_line(char *line, size_t size, const char *path_format, va_list arguments)
{
	char path[PATH_MAX];

	line[0] = '\0';
	vsnprintf(path, sizeof(path), path_format, arguments);
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	const ssize_t got = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, line, size - 1));

	if (got < 0)
		return -errno;
	line[got] = '\0';
	*strchrnul(line, '\n') = '\0';
	return 0;
}

int rs_read_line(char *line, size_t size, const char *path_format, ...)
{
	va_list arguments;

	va_start(arguments, path_format);
	const int result = read_line(line, size, path_format, arguments);
	va_end(arguments);
	return result;
}

int64_t rs_read_number(int64_t otherwise, const char *path_format, ...)
{
	va_list arguments;
	char line[64];
	char *end;

	va_start(arguments, path_format);
	read_line(line, sizeof(line), path_format, arguments);
	va_end(arguments);
	const int64_t value = strtoll(line, &end, 0);

	return end == line ? otherwise : value;
}

int rs_read_at(int fd, void *to, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const ssize_t got =
			pread(fd, (char *)to + done, size - done, (off_t)(offset + done));

		if (got > 0)
			done += (size_t)got;
		else if (!got)
			return -ENODATA;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int rs_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const ssize_t put =
			pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));

		if (put > 0)
			done += (size_t)put;
		else if (!put)
			return -EIO;
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int rs_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		const ssize_t wrote = write(fd, (const char *)bytes + done, size - done);

		if (wrote > 0)
			done += (size_t)wrote;
		else if (wrote == 0)
			return -EIO;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

int rs_reopen(int fd, int flags)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags | O_CLOEXEC);
}

bool rs_is_unlinked(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && !status.st_nlink;
}

int rs_sync_directory(int fd)
{
	return fsync(fd) && errno != EINVAL ? -errno : 0;
}

int rs_list_directory(int directory, const char *path,
		      int (*visit)(void *context, int directory, const char *name), void *context)
{
	int fd = openat(directory, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);
	int result = 0;

	if (!listing) {
		rs_close(&fd);
		return -errno;
	}
	for (const struct dirent *entry; !result && (entry = readdir(listing));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			result = visit(context, fd, entry->d_name);
	closedir(listing);
	return result;
}

static int remove_entry(void *context, int directory, const char *name)
{
	(void)context;
	return rs_remove_tree(directory, name);
}

int rs_remove_tree(int directory, const char *path)
{
	if (unlinkat(directory, path, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return -errno;
	RS_AUTO_CLOSE int fd = openat(directory, path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	const int result = fd < 0 ? -errno : rs_list_directory(fd, ".", remove_entry, NULL);

	if (result)
		return result;
	return unlinkat(directory, path, AT_REMOVEDIR) ? -errno : 0;
}
