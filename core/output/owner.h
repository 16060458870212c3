/* The user of --as-user, who runs the command and gets the recording. */
#ifndef RS_OUTPUT_OWNER_H
#define RS_OUTPUT_OWNER_H

#include "core/base/error.h"

#include <sys/types.h>

#define RS_MOST_OWNER_GROUPS 256

struct rs_owner {
	uid_t uid;
	gid_t gid;
	int group_count;
	gid_t groups[RS_MOST_OWNER_GROUPS];
};

/* `name` is a login name or a uid. An empty one means whoever called sudo. */
int rs_owner_find(struct rs_owner *owner, const char *name, struct ringspool_error *error);

/* Gives away a file or a tree, following no link. Gives 0 or a negative errno. */
int rs_owner_give(const struct rs_owner *owner, int directory, const char *name);

#endif
