/* Paths to try, which a recording chooses. Thread-safe. */
#ifndef RS_BINFILE_PATH_H
#define RS_BINFILE_PATH_H

#include "core/base/common.h"

#include <limits.h>

#define RS_NOT_REGULAR (-EMEDIUMTYPE)

struct rs_path {
	char text[PATH_MAX];
};

/* `root` and then the rest. Empty, which names no file, if `root` is NULL or it is too long. */
struct rs_path rs_path_under(const char *root, const char *format, ...) RS_PRINTF(2, 3);

/*
 * An fd for reading, RS_NOT_REGULAR, or another negative errno. Opening a device could act, and a
 * FIFO could block.
 */
int rs_open_regular(const char *path);

#endif
