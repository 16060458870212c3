#include "core/base/copy.h"

#include "core/base/files.h"

#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

int rs_copy_bytes(int from, int to, uint64_t size)
{
	for (off_t done = 0; (uint64_t)done < size;) {
		const ssize_t copied =
			sendfile(to, from, &done, rs_min(size - (uint64_t)done, RS_GIB));

		if (!copied)
			break;
		if (copied < 0 && errno != EINTR)
			return -errno;
	}
	return 0;
}

int rs_copy_file(int from, int to, const char *name, uint64_t size)
{
	RS_AUTO_CLOSE int source = openat(from, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (source < 0)
		return -errno;
	RS_AUTO_CLOSE int copy =
		openat(to, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (copy < 0)
		return -errno;
	const int result = rs_copy_bytes(source, copy, size);

	return !result && fsync(copy) ? -errno : result;
}

static int copy_link(int from, int to, const char *name)
{
	char target[PATH_MAX];
	const ssize_t length = readlinkat(from, name, target, sizeof(target) - 1);

	if (length < 0)
		return -errno;
	target[length] = 0;
	return symlinkat(target, to, name) ? -errno : 0;
}

static int copy_entry(void *to, int from, const char *name)
{
	return rs_copy_tree(from, *(const int *)to, name);
}

static int copy_directory(int from, int to, const char *name)
{
	if (mkdirat(to, name, S_IRWXU))
		return -errno;
	RS_AUTO_CLOSE int copy = openat(to, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (copy < 0)
		return -errno;
	const int result = rs_list_directory(from, name, copy_entry, &copy);

	return result ? result : rs_sync_directory(copy);
}

int rs_copy_tree(int from, int to, const char *name)
{
	struct stat status;

	if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW))
		return -errno;
	if (S_ISDIR(status.st_mode))
		return copy_directory(from, to, name);
	if (S_ISLNK(status.st_mode))
		return copy_link(from, to, name);
	return S_ISREG(status.st_mode) ? rs_copy_file(from, to, name, UINT64_MAX) : 0;
}
