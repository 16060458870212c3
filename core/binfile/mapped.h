/*
 * Opens files that a target has named, in its own mount namespace. A target chooses these paths, so
 * only a regular file is ever opened, and only one that its permission bits let the target read.
 * Thread-safe. Any call that opens a file can hang on a dead mount.
 */
#ifndef RS_BINFILE_MAPPED_H
#define RS_BINFILE_MAPPED_H

#include "core/binfile/credentials.h"
#include "core/format/task_records.h"

/* Whether the mapping is of a file, and of code. */
bool rs_maps_binary(const struct rs_mmap_record *mapping);

/*
 * The file that was mapped, by its build id or else its inode, even if it was deleted or replaced.
 * Gives an fd and sets `id`, which is empty if the file has none, or gives -ENOENT.
 */
int rs_open_mapped(const struct rs_mmap_record *mapping, struct rs_build_id *id);

/* Whether `fd` is the file that was mapped, in which case `id` is set likewise. */
bool rs_is_mapped_file(int fd, const struct rs_mmap_record *mapping, struct rs_build_id *id);

/* The file that execvp() would run, or -1. Our own user chooses this name, so our rights apply. */
int rs_open_program(const char *name);

/* The process's /tmp as an O_PATH fd, and its own perf-PID.map in there. Both give -1 for none. */
int rs_open_target_tmp(pid_t pid);
int rs_open_jit_map(int tmp, const struct rs_credentials *owner);

#endif
