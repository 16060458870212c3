/*
 * A recording's figures for programs: the JSON of --summary, and the Prometheus text of --metrics.
 */
#ifndef RS_TOOLS_RECORD_SUMMARY_H
#define RS_TOOLS_RECORD_SUMMARY_H

#include "core/session/status.h"

/* `failure` is the message of the error that ended the recording, or NULL. */
void record_summary_put(struct rs_buffer *out, const struct rs_record_status *status,
			const char *failure);
void record_metrics_put(struct rs_buffer *out, const struct rs_record_status *status);

#endif
