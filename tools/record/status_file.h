/*
 * The files of --summary and --metrics. A regular file is replaced atomically, on another thread,
 * so that a stalled disk never holds up the main thread. A pipe or a device gets only the last
 * text.
 */
#ifndef RS_TOOLS_RECORD_STATUS_FILE_H
#define RS_TOOLS_RECORD_STATUS_FILE_H

#include "core/base/buffer.h"
#include "core/base/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* The caller fills in the first two members and zeroes the rest. */
struct status_file {
	const char *what; /* the name of its option */
	const char *path; /* NULL if it was not asked for, and then every call does nothing */

	pthread_t thread;
	bool has_thread;
	atomic_bool writing;
	struct rs_buffer text;
	bool warned;
};

/* Fails now if the file could not be written later. */
int status_file_check(const struct status_file *file, bool stdout_is_taken,
		      struct ringspool_error *error);
/* May take over the memory of `text`. A failure is a warning, given once. */
void status_file_update(struct status_file *file, struct rs_buffer *text);
/* Writes and syncs the last text. Must follow any update. */
int status_file_finish(struct status_file *file, const struct rs_buffer *text,
		       struct ringspool_error *error);

#endif
