/* The JSON of `record --summary`. */
#ifndef RS_TOOLS_RECORD_SUMMARY_H
#define RS_TOOLS_RECORD_SUMMARY_H

#include "core/session/status.h"

/*
 * Replaces a regular file atomically. Anything else, such as /dev/stdout, is written to only if
 * `last`. `failure` is the message of what ended the recording, or NULL.
 */
int record_summary_write(const char *path, const struct rs_record_status *status,
			 const char *failure, bool last, struct ringspool_error *error);

/* Checks, without touching it, that `path` could be written. */
int record_summary_check(const char *path, bool stdout_is_taken, struct ringspool_error *error);

#endif
