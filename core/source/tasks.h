/* The threads that -p, -t and -u name, as /proc lists them now. */
#ifndef RS_SOURCE_TASKS_H
#define RS_SOURCE_TASKS_H

#include "core/base/map.h"
#include "core/source/target.h"

/* Fails if a named process or thread does not exist. */
int rs_target_check(const struct rs_target *target, struct ringspool_error *error);

/* Adds each thread to `threads`, a map from tid to pid. Gives 0 or -ENOMEM. */
int rs_target_list(const struct rs_target *target, struct rs_map *threads);

/* Whether the thread is neither running nor in uninterruptible sleep, and so not inside a fork. */
bool rs_thread_is_asleep(pid_t tid);

#endif
