#include "core/store/files.h"

#include "core/base/files.h"

#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

int rs_store_open(int parent, const char *name)
{
	if (mkdirat(parent, name, 0700) && errno != EEXIST)
		return -errno;
	const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int rs_store_begin(int folder)
{
	unlinkat(folder, RS_PARTIAL_FILE, 0);
	const int fd =
		openat(folder, RS_PARTIAL_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd;
}

int64_t rs_store_copy(int to, int from, uint64_t *offset, uint64_t most)
{
	off_t position = (off_t)*offset;
	const ssize_t copied = sendfile(to, from, &position, most);

	if (copied < 0)
		return -errno;
	*offset += (uint64_t)copied;
	posix_fadvise(to, 0, 0, POSIX_FADV_DONTNEED);
	return copied;
}

/* Follows no link, since a recording may come from anyone. Leaves the last name in `path`. */
static int open_parent(int folder, struct rs_stored_path *path, const char **name)
{
	int at = fcntl(folder, F_DUPFD_CLOEXEC, 0);
	char *rest = path->text;

	for (*name = strsep(&rest, "/"); rest && at >= 0; *name = strsep(&rest, "/")) {
		const int next = rs_store_open(at, *name);

		close(at);
		at = next;
	}
	return at;
}

static int add_id_link(int folder, const struct rs_build_id *id)
{
	struct rs_stored_path path = rs_stored_link(id);
	const char *name;
	RS_AUTO_CLOSE int parent = open_parent(folder, &path, &name);

	if (parent < 0)
		return parent;
	return symlinkat(rs_stored_link_target(id).text, parent, name) && errno != EEXIST ? -errno
											  : 0;
}

static int add_name(int folder, const struct rs_stored_file *file, int source_folder,
		    const char *source, bool move)
{
	struct rs_stored_path path = file->path;
	const char *name;
	RS_AUTO_CLOSE int parent = open_parent(folder, &path, &name);

	if (parent < 0)
		return parent;
	if ((move ? renameat(source_folder, source, parent, name)
		  : linkat(source_folder, source, parent, name, 0)) &&
	    errno != EEXIST)
		return -errno;
	/* Only perf needs the link, so a file system that has none still keeps the file. */
	if (file->id.size)
		add_id_link(folder, &file->id);
	return 0;
}

int rs_store_link(int folder, const struct rs_stored_file *file, int source_folder,
		  const char *source)
{
	return add_name(folder, file, source_folder, source, false);
}

int rs_store_finish(int folder, const struct rs_stored_file *file)
{
	return add_name(folder, file, folder, RS_PARTIAL_FILE, true);
}

static int sync_entry(void *context, int directory, const char *name)
{
	(void)context;
	return rs_store_sync(directory, name);
}

int rs_store_sync(int parent, const char *name)
{
	RS_AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return errno == ELOOP || errno == ENOENT ? 0 : -errno;
	const int result = rs_list_directory(fd, ".", sync_entry, NULL);

	if (result && result != -ENOTDIR)
		return result;
	if (fsync(fd) && errno != EINVAL)
		return -errno;
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	return 0;
}
