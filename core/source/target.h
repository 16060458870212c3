/* What to record. Zeroed means the command that we start. */
#ifndef RS_SOURCE_TARGET_H
#define RS_SOURCE_TARGET_H

#include "core/base/cpumask.h"

#include <sys/types.h>

struct rs_target {
	bool all_cpus; /* -a */
	bool has_cpus; /* -C */
	struct rs_cpumask cpus;
	pid_t *pids; /* -p */
	size_t pid_count;
	pid_t *tids; /* -t */
	size_t tid_count;
	bool has_uid; /* -u */
	uid_t uid;
	const char *cgroups; /* -G, as typed, or NULL */
	bool per_thread;
};

#endif
