/* How much memory this process can still use. Thread-safe. */
#ifndef RS_TOPOLOGY_MEMORY_H
#define RS_TOPOLOGY_MEMORY_H

#include "core/base/common.h"

/*
 * The bytes that can be allocated now without swapping or meeting the OOM killer: the least that
 * the machine and each memory cgroup around this process have left. Page cache counts as free,
 * since the kernel reclaims it.
 */
uint64_t rs_memory_available(void);

/* The same, from `proc`, which is "/proc" or a test's fixture. */
uint64_t rs_memory_available_in(const char *proc);

#endif
