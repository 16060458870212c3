#include "tools/record/status_file.h"

#include "core/base/files.h"
#include "core/base/temporary_file.h"
#include "core/base/thread.h"
#include "tools/common/terminal.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static bool is_open_as(const char *path, int fd)
{
	struct stat named, opened;

	return !stat(path, &named) && !fstat(fd, &opened) && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

/* Standard output or error, if `path` leads there: reopening it would lose what it holds. Or -1. */
static int standard_fd(const char *path)
{
	return is_open_as(path, STDOUT_FILENO)   ? STDOUT_FILENO
	       : is_open_as(path, STDERR_FILENO) ? STDERR_FILENO
						 : -1;
}

static bool is_replaceable(const char *path)
{
	struct stat status;

	return standard_fd(path) < 0 && (lstat(path, &status) || S_ISREG(status.st_mode));
}

/* Unlike a recording, the file is readable by others, such as a monitor with a user of its own. */
static int open_beside(const char *path, struct rs_temporary_file *file)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	RS_AUTO_CLOSE int folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
	const int result = folder < 0 ? -errno : 0,
		  created = rs_temporary_file_open_at(file, folder, 0666);

	return result ?: created;
}

static int complain(const struct status_file *file, int code, struct ringspool_error *error)
{
	return rs_fail(error, code, "cannot write the %s %s: %m. Name a writable file with --%s.",
		       file->what, file->path, file->what);
}

/* Another user's link could make a recorder that runs as root overwrite any file. */
static bool may_follow(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISLNK(status.st_mode) &&
	       (status.st_uid == geteuid() || status.st_uid == 0);
}

int status_file_check(const struct status_file *file, bool stdout_is_taken,
		      struct ringspool_error *error)
{
	const char *path = file->path;
	struct rs_temporary_file trial;
	struct stat status;

	if (!path)
		return 0;
	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return complain(file, -EISDIR, error);
	if (stdout_is_taken && is_open_as(path, STDOUT_FILENO))
		return rs_refuse(error,
				 "--%s %s would go into the recording of -o -. Name another file.",
				 file->what, path);
	if (!lstat(path, &status) && S_ISLNK(status.st_mode) && !may_follow(path))
		return rs_refuse(error,
				 "--%s %s is another user's symbolic link. Name the file itself.",
				 file->what, path);
	if (!is_replaceable(path))
		return 0;
	const int result = open_beside(path, &trial);

	rs_temporary_file_close(&trial);
	return result ? complain(file, result, error) : 0;
}

static int replace(const char *path, const struct rs_buffer *text, bool sync)
{
	struct rs_temporary_file file;
	int result = open_beside(path, &file) ?: rs_write_all(file.fd, text->data, text->size);

	if (!result && sync && fsync(file.fd))
		result = -errno;
	if (!result)
		result = rs_temporary_file_commit_at(&file, AT_FDCWD, path);
	rs_temporary_file_close(&file);
	return result;
}

static int write_text(const char *path, const struct rs_buffer *text, bool last)
{
	if (text->failed)
		return -ENOMEM;
	if (is_replaceable(path))
		return replace(path, text, last);
	if (!last)
		return 0;
	if (standard_fd(path) >= 0)
		return rs_write_all(standard_fd(path), text->data, text->size);
	RS_AUTO_CLOSE int fd =
		open(path,
		     O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | (may_follow(path) ? 0 : O_NOFOLLOW),
		     0666);

	return fd < 0 ? -errno : rs_write_all(fd, text->data, text->size);
}

static void *write_in_background(void *argument)
{
	struct status_file *file = argument;
	const int result = write_text(file->path, &file->text, false);
	struct ringspool_error error;

	if (result && !file->warned) {
		complain(file, result, &error);
		rs_notify(&terminal_notices, RS_NOTICE_WARNING, "%s", error.message);
		file->warned = true;
	}
	file->writing = false;
	return NULL;
}

static void join(struct status_file *file)
{
	if (file->has_thread)
		pthread_join(file->thread, NULL);
	file->has_thread = false;
	rs_buffer_deinit(&file->text);
}

/* While the disk stands still or threads have run out, updates are skipped. A later one follows. */
void status_file_update(struct status_file *file, struct rs_buffer *text)
{
	if (!file->path || file->writing)
		return;
	join(file);
	file->text = *text;
	*text = (struct rs_buffer){ 0 };
	file->writing = true;
	file->has_thread = !rs_thread_start(&file->thread, "rs-status", write_in_background, file);
	if (!file->has_thread)
		file->writing = false;
}

int status_file_finish(struct status_file *file, const struct rs_buffer *text,
		       struct ringspool_error *error)
{
	join(file);
	const int result = file->path ? write_text(file->path, text, true) : 0;

	return result ? complain(file, result, error) : 0;
}
