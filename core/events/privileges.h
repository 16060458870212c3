/* What the kernel lets this thread record. Thread-safe. */
#ifndef RS_EVENTS_PRIVILEGES_H
#define RS_EVENTS_PRIVILEGES_H

#include "core/base/common.h"

#include <linux/capability.h>

/* kernel.perf_event_paranoid; the kernel's default where /proc/sys is hidden. */
int rs_paranoia(void);

/* Whether a CAP_* is in effect, which in a user namespace need not be enough. */
bool rs_has_capability(int capability);

static inline bool rs_is_denial(int code)
{
	return code == -EACCES || code == -EPERM;
}

/*
 * Whether the sysctl is what refused something that it allows up to the level `needed`. Debian's
 * level 3 is lifted only by CAP_SYS_ADMIN, and the others by CAP_PERFMON too.
 */
bool rs_paranoia_forbids(int needed);

#endif
