/*
 * OUTPUT and its siblings, the only names that a recorder touches. It holds a lock on them for as
 * long as it lives. Those that return int give 0 or a negative errno.
 */
#ifndef RS_OUTPUT_PATH_H
#define RS_OUTPUT_PATH_H

#include "core/base/error.h"

#include <limits.h>

/* Suffixes of OUTPUT. All but the first exist only while a recorder runs, or after a kill. */
#define RS_OUTPUT ""
#define RS_OUTPUT_NEW ".ringspool-new"         /* being set up */
#define RS_OUTPUT_CLOSING ".ringspool-closing" /* a segment that is being finished */
#define RS_OUTPUT_EARLIER ".ringspool-earlier" /* the earlier recording, until ours has started */
#define RS_OUTPUT_LOCK ".ringspool-lock"

struct rs_output_path {
	char path[PATH_MAX]; /* as typed, less any slash at the end */
	const char *name;    /* its last part */
	int parent;
	int lock;
	bool never_delete; /* OUTPUT.old is not replaced */
	const struct rs_notices *notices;
};

struct rs_sibling {
	char text[PATH_MAX + 64];
};

/* Refuses a path that is no recording, or that another recorder has. Needs deinit either way. */
int rs_output_path_init(struct rs_output_path *output_path, const char *path,
			const struct rs_notices *notices, struct ringspool_error *error);
void rs_output_path_deinit(struct rs_output_path *output_path);

/* OUTPUT with a suffix: within `parent`, and as the user would write it. */
struct rs_sibling rs_output_path_name(const struct rs_output_path *output_path, const char *suffix);
struct rs_sibling rs_output_path_sibling(const struct rs_output_path *output_path,
					 const char *suffix);

bool rs_output_path_has(const struct rs_output_path *output_path, const char *suffix);
int rs_output_path_rename(const struct rs_output_path *output_path, const char *from,
			  const char *to);
int rs_output_path_sync(const struct rs_output_path *output_path);

/* Removes the files that a recording consists of, and its folder if nothing else is in it. */
int rs_output_path_remove(const struct rs_output_path *output_path, const char *suffix);

/* Moves the NEW recording to OUTPUT, and what was there to the suffix `backup`. */
int rs_output_path_install(const struct rs_output_path *output_path, const char *backup);
/* After an install with EARLIER: that recording becomes OUTPUT.old, or OUTPUT again. */
void rs_output_path_retire_earlier(const struct rs_output_path *output_path);
void rs_output_path_restore_earlier(const struct rs_output_path *output_path);

#endif
