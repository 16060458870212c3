/* Opens events on running tasks (-p, -t, -u), which may start and end threads meanwhile. */
#ifndef RS_SOURCE_ATTACH_H
#define RS_SOURCE_ATTACH_H

#include "core/source/fd_table.h"

/* Adds a row for each thread of the target. */
int rs_attach_list(struct rs_fd_table *table);

/*
 * Opens the rows. It then adds and closes rows until each thread of the target has every event
 * exactly once, either as its own or by inheritance. Errors are as in fd_table.h.
 */
int rs_attach_open(struct rs_fd_table *table);

#endif
