/* Who a process is to a file system, from /proc. Thread-safe. */
#ifndef RS_BINFILE_CREDENTIALS_H
#define RS_BINFILE_CREDENTIALS_H

#include "core/base/common.h"

#include <sys/stat.h>

#define RS_MOST_GROUPS 64

struct rs_credentials {
	bool alive;    /* otherwise the rest is unknown */
	bool confined; /* lacks the capabilities by which root reads any file */
	uid_t uid;
	gid_t groups[RS_MOST_GROUPS];
	size_t group_count;
	pid_t parent;
	pid_t own_pid; /* as the process itself sees it */
};

struct rs_credentials rs_credentials_of(pid_t pid);

/*
 * Whether the file's permission bits give `access`, which is S_IROTH or S_IXOTH. Of a process that
 * has gone, no more is assumed than of anyone.
 */
bool rs_credentials_may(const struct rs_credentials *who, const struct stat *file, mode_t access);

#endif
