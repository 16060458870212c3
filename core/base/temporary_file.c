#include "core/base/temporary_file.h"

#include "core/base/files.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#define PRIVATE (S_IRUSR | S_IWUSR)

int rs_write_failed(struct ringspool_error *error, int code, const char *path)
{
	const char *remedy = "";

	if (code == -ENOSPC || code == -EDQUOT)
		remedy = " Free some space, or use -o to write to another disk.";
	else if (code == -ENOENT || code == -ENOTDIR)
		remedy = " Create its folder first.";
	else if (code == -EISDIR)
		remedy = " Give -o the name of a file to make.";
	else if (code == -ELOOP)
		remedy = " It holds a symbolic link in place of a file; use -o to make a copy.";
	else if (code == -EACCES || code == -EROFS)
		remedy = " Use -o to write to a folder of your own.";
	return rs_fail(error, code, "cannot write %s: %m.%s", path, remedy);
}

static void choose_temporary_name(struct rs_temporary_file *file)
{
	snprintf(file->temporary, sizeof(file->temporary), ".ringspool-%" PRIx64,
		 rs_now(CLOCK_REALTIME) ^ (uint64_t)gettid() << 40);
}

static int create(struct rs_temporary_file *file, mode_t mode)
{
	if (file->directory < 0)
		return -errno;
	/* A file with no name leaves nothing behind even if we are killed. NFS and 9p have none. */
	if (!access("/proc/self/fd", X_OK))
		file->fd = openat(file->directory, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
	if (file->fd >= 0)
		return 0;
	choose_temporary_name(file);
	file->fd = openat(file->directory, file->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC,
			  mode);
	if (file->fd >= 0)
		return 0;
	file->temporary[0] = 0;
	return -errno;
}

int rs_temporary_file_open_at(struct rs_temporary_file *file, int directory, mode_t mode)
{
	*file = (struct rs_temporary_file){ .fd = -1,
					    .directory = fcntl(directory, F_DUPFD_CLOEXEC, 0) };
	return create(file, mode);
}

static int create_beside(struct rs_temporary_file *file)
{
	char whole[PATH_MAX];

	if (!realpath(file->path, whole) &&
	    snprintf(whole, sizeof(whole), "%s", file->path) >= (int)sizeof(whole))
		return -ENAMETOOLONG;
	const char *slash = strrchr(whole, '/');
	const char *name = slash ? slash + 1 : whole;

	if (!*name)
		return slash ? -EISDIR : -ENOENT;
	if (strlen(name) >= sizeof(file->name))
		return -ENAMETOOLONG;
	memcpy(file->name, name, strlen(name) + 1);
	file->directory = open(dirname(whole), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return create(file, PRIVATE);
}

int rs_temporary_file_open(struct rs_temporary_file *file, const char *path,
			   struct ringspool_error *error)
{
	*file = (struct rs_temporary_file){ .fd = -1, .directory = -1, .path = path };
	const int result = create_beside(file);

	return result ? rs_write_failed(error, result, path) : 0;
}

/* linkat() replaces no file, so the file is linked under a new name and then renamed. */
static int give_temporary_name(struct rs_temporary_file *file)
{
	char link[32];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", file->fd);
	choose_temporary_name(file);
	if (!linkat(AT_FDCWD, link, file->directory, file->temporary, AT_SYMLINK_FOLLOW))
		return 0;
	file->temporary[0] = 0;
	return -1;
}

int rs_temporary_file_commit_at(struct rs_temporary_file *file, int directory, const char *name)
{
	if ((!file->temporary[0] && give_temporary_name(file)) ||
	    renameat(file->directory, file->temporary, directory, name))
		return -errno;
	file->temporary[0] = 0;
	return 0;
}

int rs_temporary_file_commit(struct rs_temporary_file *file, struct ringspool_error *error)
{
	int result = fsync(file->fd)
			     ? -errno
			     : rs_temporary_file_commit_at(file, file->directory, file->name);

	if (!result)
		result = rs_sync_directory(file->directory);
	return result ? rs_write_failed(error, result, file->path) : 0;
}

void rs_temporary_file_close(struct rs_temporary_file *file)
{
	if (file->temporary[0])
		unlinkat(file->directory, file->temporary, 0);
	file->temporary[0] = 0;
	rs_close(&file->fd);
	rs_close(&file->directory);
}
