/*
 * Puts files into a symbols folder, private and only when they are complete. `folder` is an fd of
 * it. Those that return int give 0, or an fd where they say so, or a negative errno.
 */
#ifndef RS_STORE_FILES_H
#define RS_STORE_FILES_H

#include "core/format/symbols_dir.h"

/* Where a file is written before it has its name. */
#define RS_PARTIAL_FILE "partial"

struct rs_stored_file {
	struct rs_stored_path path;
	struct rs_build_id id; /* by which perf is to find it, or empty */
};

/* An fd of the folder, which is made if need be. */
int rs_store_open(int parent, const char *name);
/* An fd of an empty RS_PARTIAL_FILE. */
int rs_store_begin(int folder);
/* Copies up to `most` bytes from `*offset` on, and evicts them. Gives how many; 0 at the end. */
int64_t rs_store_copy(int to, int from, uint64_t *offset, uint64_t most);

/* Gives the file `source` its place in `folder` as well, by a hard link. */
int rs_store_link(int folder, const struct rs_stored_file *file, int source_folder,
		  const char *source);
/* The same for RS_PARTIAL_FILE, by renaming it. */
int rs_store_finish(int folder, const struct rs_stored_file *file);

/* Syncs the tree at `name`. */
int rs_store_sync(int parent, const char *name);

#endif
