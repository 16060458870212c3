/*
 * Replaces a file atomically: the new one is written without a name, and gets its name only once
 * it is whole. Functions that return int give 0 or a negative errno.
 */
#ifndef RS_BASE_TEMPORARY_FILE_H
#define RS_BASE_TEMPORARY_FILE_H

#include "core/base/error.h"

#include <limits.h>
#include <sys/types.h>

struct rs_temporary_file {
	int fd;
	int directory;
	const char *path; /* borrowed from rs_temporary_file_open(), for messages */
	char name[NAME_MAX + 1];
	char temporary[32]; /* its name meanwhile, if the file system needs it to have one */
};

/* Both open functions need a close, even after a failure. This one takes a copy of `directory`. */
int rs_temporary_file_open_at(struct rs_temporary_file *file, int directory, mode_t mode);

/*
 * Renames the file to `name` in `directory`, which is on the same file system. It follows no link
 * and syncs nothing.
 */
int rs_temporary_file_commit_at(struct rs_temporary_file *file, int directory, const char *name);

/*
 * For an output that a user has named, and that only they may read. If `path` is a symbolic link to
 * a file, that file is the one replaced. The commit syncs the file and its folder.
 */
int rs_temporary_file_open(struct rs_temporary_file *file, const char *path,
			   struct ringspool_error *error);
int rs_temporary_file_commit(struct rs_temporary_file *file, struct ringspool_error *error);

/* Unless the file was committed, nothing of it remains. */
void rs_temporary_file_close(struct rs_temporary_file *file);

/* Fills `error` for a failure to write `path`, with the remedy if there is one. Returns `code`. */
int rs_write_failed(struct ringspool_error *error, int code, const char *path);

#endif
