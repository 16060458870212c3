#include "core/output/path.h"

#include "core/base/files.h"
#include "core/format/directory.h"
#include "core/format/header_decode.h"
#include "core/format/symbols_dir.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#define LONGEST_SUFFIX 32

static struct rs_sibling join(const char *start, const char *suffix)
{
	struct rs_sibling path;

	snprintf(path.text, sizeof(path.text), "%.*s%s", PATH_MAX, start, suffix);
	return path;
}

struct rs_sibling rs_output_path_name(const struct rs_output_path *output_path, const char *suffix)
{
	return join(output_path->name, suffix);
}

struct rs_sibling rs_output_path_sibling(const struct rs_output_path *output_path,
					 const char *suffix)
{
	return join(output_path->path, suffix);
}

static bool look(const struct rs_output_path *output_path, const char *suffix, struct stat *status)
{
	return !fstatat(output_path->parent, rs_output_path_name(output_path, suffix).text, status,
			AT_SYMLINK_NOFOLLOW);
}

bool rs_output_path_has(const struct rs_output_path *output_path, const char *suffix)
{
	struct stat status;

	return look(output_path, suffix, &status);
}

int rs_output_path_rename(const struct rs_output_path *output_path, const char *from,
			  const char *to)
{
	if (rs_output_path_has(output_path, to))
		return -EEXIST;
	return renameat(output_path->parent, rs_output_path_name(output_path, from).text,
			output_path->parent, rs_output_path_name(output_path, to).text)
		       ? -errno
		       : 0;
}

int rs_output_path_sync(const struct rs_output_path *output_path)
{
	RS_AUTO_CLOSE int fd = openat(output_path->parent, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* A drop box can be written to, but not opened. */
	return fd < 0 ? 0 : rs_sync_directory(fd);
}

/* An empty file, as from mktemp, holds nothing that could be lost. */
static bool is_placeholder(const struct rs_output_path *output_path, const char *suffix)
{
	struct stat status;

	return look(output_path, suffix, &status) && S_ISREG(status.st_mode) && !status.st_size;
}

/* 0 if it is a recording, -EBADMSG if it is something else, or why that cannot be told. */
static int check_recording(const struct rs_output_path *output_path, const char *suffix)
{
	struct rs_sibling name = rs_output_path_name(output_path, suffix);
	uint8_t start[RS_HEADER_START_SIZE];
	enum rs_container container;
	struct stat status;

	if (!fstatat(output_path->parent, name.text, &status, 0) && S_ISDIR(status.st_mode))
		name = join(name.text, "/" RS_HEADER_FILE);
	if (fstatat(output_path->parent, name.text, &status, 0))
		return errno == EACCES ? -EACCES : -EBADMSG;
	if (!S_ISREG(status.st_mode))
		return -EBADMSG;
	RS_AUTO_CLOSE int fd =
		openat(output_path->parent, name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return -errno;
	return rs_read_at(fd, start, sizeof(start), 0) ||
			       rs_header_identify(start, sizeof(start), "", &container, NULL)
		       ? -EBADMSG
		       : 0;
}

static bool is_part_of_recording(const char *name)
{
	static const char *const parts[] = { RS_HEADER_FILE,  RS_META_FILE,      RS_SPARE_FILE,
					     RS_SHIPPED_FILE, RS_SYMBOLS_FOLDER, "kcore_dir" };
	const size_t prefix = strlen(RS_STREAM_PREFIX);

	for (size_t i = 0; i < RS_COUNT(parts); i++)
		if (!strcmp(name, parts[i]))
			return true;
	return !strncmp(name, RS_STREAM_PREFIX, prefix) && name[prefix] &&
	       !name[prefix + strspn(name + prefix, "0123456789")];
}

static int find_stranger(void *context, int directory, const char *name)
{
	(void)context;
	(void)directory;
	return !is_part_of_recording(name);
}

static int remove_part(void *context, int directory, const char *name)
{
	(void)context;
	/* The header goes last, so that an interrupted removal leaves a recognizable recording. */
	return is_part_of_recording(name) && strcmp(name, RS_HEADER_FILE) != 0
		       ? rs_remove_tree(directory, name)
		       : 0;
}

int rs_output_path_remove(const struct rs_output_path *output_path, const char *suffix)
{
	const struct rs_sibling name = rs_output_path_name(output_path, suffix);

	if (!unlinkat(output_path->parent, name.text, 0) || errno == ENOENT)
		return 0;
	/* Whoever else can write to the parent could put a link there between two calls. */
	RS_AUTO_CLOSE int folder = openat(output_path->parent, name.text,
					  O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	const int result = folder < 0 ? -errno : rs_list_directory(folder, ".", remove_part, NULL);

	if (result)
		return result;
	unlinkat(folder, RS_HEADER_FILE, 0);
	return unlinkat(output_path->parent, name.text, AT_REMOVEDIR) ? -errno : 0;
}

static bool may_replace_old(const struct rs_output_path *output_path)
{
	return !output_path->never_delete && !check_recording(output_path, ".old") &&
	       rs_list_directory(output_path->parent, rs_output_path_name(output_path, ".old").text,
				 find_stranger, NULL) <= 0;
}

void rs_output_path_retire_earlier(const struct rs_output_path *output_path)
{
	char suffix[LONGEST_SUFFIX] = ".old";
	int result;

	if (is_placeholder(output_path, RS_OUTPUT_EARLIER))
		rs_output_path_remove(output_path, RS_OUTPUT_EARLIER);
	if (!rs_output_path_has(output_path, RS_OUTPUT_EARLIER))
		return;
	if (may_replace_old(output_path))
		rs_output_path_remove(output_path, suffix);
	for (int n = 1;
	     (result = rs_output_path_rename(output_path, RS_OUTPUT_EARLIER, suffix)) == -EEXIST;
	     n++)
		snprintf(suffix, sizeof(suffix), ".old.%d", n);
	if (result || strcmp(suffix, ".old") != 0)
		rs_notify(output_path->notices, RS_NOTICE_INFO,
			  "%s.old is not ours to replace, so the earlier recording is now %s.",
			  output_path->path,
			  rs_output_path_sibling(output_path, result ? RS_OUTPUT_EARLIER : suffix)
				  .text);
}

void rs_output_path_restore_earlier(const struct rs_output_path *output_path)
{
	rs_output_path_remove(output_path, RS_OUTPUT);
	rs_output_path_rename(output_path, RS_OUTPUT_EARLIER, RS_OUTPUT);
}

int rs_output_path_install(const struct rs_output_path *output_path, const char *backup)
{
	int result = rs_output_path_has(output_path, RS_OUTPUT)
			     ? rs_output_path_rename(output_path, RS_OUTPUT, backup)
			     : 0;

	if (!result && (result = rs_output_path_rename(output_path, RS_OUTPUT_NEW, RS_OUTPUT)))
		rs_output_path_rename(output_path, backup, RS_OUTPUT);
	return result;
}

static int take_lock(struct rs_output_path *output_path, struct ringspool_error *error)
{
	struct stat held, named;

	/* Its holder removes the file, so a lock counts only if the name still leads to it. */
	do {
		rs_close(&output_path->lock);
		output_path->lock = openat(output_path->parent,
					   rs_output_path_name(output_path, RS_OUTPUT_LOCK).text,
					   O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		if (output_path->lock < 0)
			return rs_fail(error, -errno,
				       "cannot create %s: %m. Name a writable place with -o.",
				       output_path->path);
		if (flock(output_path->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
			rs_close(&output_path->lock);
			return rs_fail(error, -EBUSY,
				       "another recorder is writing %s. Stop it, or name another "
				       "output with -o.",
				       output_path->path);
		}
	} while (!fstat(output_path->lock, &held) &&
		 (!look(output_path, RS_OUTPUT_LOCK, &named) || named.st_ino != held.st_ino));
	return 0;
}

static int split_path(struct rs_output_path *output_path, const char *path,
		      struct ringspool_error *error)
{
	size_t length = strlen(path);
	char folder[PATH_MAX];

	while (length > 1 && path[length - 1] == '/')
		length--;
	snprintf(output_path->path, sizeof(output_path->path), "%.*s",
		 (int)rs_min(length, PATH_MAX), path);
	const char *slash = strrchr(output_path->path, '/');

	output_path->name = slash ? slash + 1 : output_path->path;
	if (length >= PATH_MAX || strlen(output_path->name) > NAME_MAX - LONGEST_SUFFIX)
		return rs_refuse(error, "the output's name is too long. Keep it to %d bytes.",
				 NAME_MAX - LONGEST_SUFFIX);
	if (!*output_path->name || !strcmp(output_path->name, ".") ||
	    !strcmp(output_path->name, ".."))
		return rs_refuse(
			error, "-o '%s' names no recording. Write it like -o DIR/perf.data.", path);
	snprintf(folder, sizeof(folder), "%.*s", (int)(output_path->name - output_path->path),
		 output_path->path);
	output_path->parent = open(slash ? folder : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (output_path->parent < 0)
		return rs_fail(
			error, -errno,
			"cannot create %s: %m. Make its folder first, or name another with -o.",
			output_path->path);
	return 0;
}

int rs_output_path_init(struct rs_output_path *output_path, const char *path,
			const struct rs_notices *notices, struct ringspool_error *error)
{
	*output_path = (struct rs_output_path){ .parent = -1, .lock = -1, .notices = notices };
	int result = split_path(output_path, path, error);

	if (!result && rs_output_path_has(output_path, RS_OUTPUT) &&
	    !is_placeholder(output_path, RS_OUTPUT) &&
	    (result = check_recording(output_path, RS_OUTPUT))) {
		if (result == -EBADMSG)
			return rs_fail(error, -EEXIST,
				       "%s exists and is no recording, so it was left alone. Name "
				       "another output with -o.",
				       output_path->path);
		return rs_fail(error, result,
			       "cannot tell whether %s is a recording: %m. Move it away, or name "
			       "another output with -o.",
			       output_path->path);
	}
	return result ? result : take_lock(output_path, error);
}

void rs_output_path_deinit(struct rs_output_path *output_path)
{
	if (!output_path->notices)
		return;
	if (output_path->lock >= 0)
		unlinkat(output_path->parent, rs_output_path_name(output_path, RS_OUTPUT_LOCK).text,
			 0);
	rs_close(&output_path->lock);
	rs_close(&output_path->parent);
}
