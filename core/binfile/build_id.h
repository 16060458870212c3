/* Where build ids come from. Thread-safe. Each gives 0, -ENODATA if there is none, or -errno. */
#ifndef RS_BINFILE_BUILD_ID_H
#define RS_BINFILE_BUILD_ID_H

#include "core/format/task_records.h"

/* Reads a bounded part of an untrusted file, and leaves its position alone. -ENOEXEC: not ELF. */
int rs_build_id_of_file(int fd, struct rs_build_id *id);
int rs_build_id_of_kernel(struct rs_build_id *id);
/* `name` is as in /proc/modules. */
int rs_build_id_of_module(const char *name, struct rs_build_id *id);

#endif
