/* Opens all events and maps their rings, dropping features or ring size that the kernel refuses. */
#ifndef RS_SOURCE_SETUP_H
#define RS_SOURCE_SETUP_H

#include "core/source/fd_table.h"

/* The fd table borrows `config`. The caller deinits it, also after a failure. */
int rs_fd_table_set_up(struct rs_fd_table *table, const struct rs_kernel_source_config *config,
		       struct ringspool_error *error);

#endif
