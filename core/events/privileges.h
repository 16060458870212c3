/* What the kernel lets this thread record. Thread-safe. */
#ifndef RS_EVENTS_PRIVILEGES_H
#define RS_EVENTS_PRIVILEGES_H

#include "core/base/common.h"

#include <linux/capability.h>

/* kernel.perf_event_paranoid; the kernel's default where /proc/sys is hidden. */
int rs_paranoia(void);

/* Whether a CAP_* is in effect for the whole machine, and not only in a user namespace. */
bool rs_has_capability(int capability);

static inline bool rs_is_denial(int code)
{
	return code == -EACCES || code == -EPERM;
}

/* Whether we have CAP_PERFMON, or CAP_SYS_ADMIN, which includes it. */
bool rs_has_perfmon(void);

/* Tracepoints' fields and io-wq threads' names hold the ids of the host's PID namespace. */
bool rs_in_host_pid_namespace(void);

enum rs_denial {
	RS_DENIED_BY_SANDBOX, /* a seccomp filter or a security module allows no event at all */
	RS_DENIED_BY_PARANOIA,
	RS_DENIED_OTHERWISE,
};

/* Why an event was denied that kernel.perf_event_paranoid allows up to the level `needed`. */
enum rs_denial rs_diagnose_denial(int needed);

/* The name of the capability that lifts the present kernel.perf_event_paranoid. */
const char *rs_capability_over_paranoia(void);

/* The command that makes /proc/kallsyms show us the addresses that it now hides. */
const char *rs_kernel_addresses_remedy(void);

#endif
