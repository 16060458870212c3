/*
 * When a task runs a set-uid or set-cap program, the kernel takes its events away, and writes an
 * EXIT record for it although it goes on running.
 */
#ifndef RS_SESSION_PRIVILEGED_H
#define RS_SESSION_PRIVILEGED_H

#include "core/base/common.h"

/* How many of these task records are such. One whose program has already ended is missed. */
uint64_t rs_count_privileged_execs(const void *records, size_t size);

#endif
