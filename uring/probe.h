/* Finds out by trying how a file system takes writes from some memory. */
#ifndef RS_URING_PROBE_H
#define RS_URING_PROBE_H

#include "uring/file.h"

/*
 * Writes the aligned block at `block` to the start of `fd`, a scratch file open for reading and
 * writing, and gives 0 or a negative errno. O_DIRECT that the file system accepts but serves from
 * the page cache counts as -EOPNOTSUPP.
 */
int rs_probe_write(int fd, const void *block, bool direct);

/*
 * Whether the file system hides a copy from rs_probe_write. btrfs serves a direct write from a perf
 * ring through the page cache, and evicts the pages before it returns.
 */
bool rs_probe_direct_copies(int fd);

#endif
