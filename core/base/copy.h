/* Copies of files and trees, private to their owner. Each returns 0 or a negative errno. */
#ifndef RS_BASE_COPY_H
#define RS_BASE_COPY_H

#include "core/base/common.h"

/* The first `size` bytes of `from`, or all if it has fewer, to the file position of `to`. */
int rs_copy_bytes(int from, int to, uint64_t size);

/* Makes `name` in the directory `to` from the first `size` bytes of `name` in `from`, synced. */
int rs_copy_file(int from, int to, const char *name, uint64_t size);

/* The same for a whole file, directory or symbolic link. Any other kind of file is left out. */
int rs_copy_tree(int from, int to, const char *name);

#endif
