/* The descendants that a running process has, from /proc. */
#ifndef RS_TOOLS_RECORD_PROCESS_TREE_H
#define RS_TOOLS_RECORD_PROCESS_TREE_H

#include "core/base/buffer.h"
#include "core/source/target.h"

/* Appends them to a list of pid_t, but for ourselves. Gives 0 or -ENOMEM. */
int record_add_descendants(struct rs_buffer *pids);

/* Whether the process has a child that is not among the target's. */
bool record_has_other_children(const struct rs_target *target, pid_t pid);

#endif
