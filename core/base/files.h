/* Whole-file and whole-tree operations. Each returns 0 or a negative errno. */
#ifndef RS_BASE_FILES_H
#define RS_BASE_FILES_H

#include "core/base/buffer.h"

#include <fcntl.h>

/* Appends the file to `out`, followed by a NUL that its size does not count. */
int rs_read_file(int directory, const char *path, struct rs_buffer *out);

/* The first line of a small file, as in sysfs, without its newline. */
int rs_read_line(char *line, size_t size, const char *path_format, ...) RS_PRINTF(3, 4);

/* The integer that a small file holds, or `otherwise`. */
int64_t rs_read_number(int64_t otherwise, const char *path_format, ...) RS_PRINTF(2, 3);

/* Reads exactly `size` bytes from `offset`. -ENODATA if the file ends first. */
int rs_read_at(int fd, void *to, size_t size, uint64_t offset);
/* Writes everything at `offset`. */
int rs_write_at(int fd, const void *bytes, size_t size, uint64_t offset);

/* Writes everything at the file position, waiting if the fd is non-blocking. */
int rs_write_all(int fd, const void *bytes, size_t size);

/* Gives another fd for an open file, even a deleted one, or -1 as open() does. */
int rs_reopen(int fd, int flags);

/* Whether an open file or directory has been deleted. */
bool rs_is_unlinked(int fd);

/* Syncs a directory, where its file system can. */
int rs_sync_directory(int fd);

/* Calls `visit` for each name but . and .., until one returns nonzero, which is passed on. */
int rs_list_directory(int directory, const char *path,
		      int (*visit)(void *context, int directory, const char *name), void *context);

/* Removes a file or a tree, following no link. A missing path is no error. */
int rs_remove_tree(int directory, const char *path);

#endif
