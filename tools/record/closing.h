/* What `record` says when it ends: what it kept, what it lost, and what would help. */
#ifndef RS_TOOLS_RECORD_CLOSING_H
#define RS_TOOLS_RECORD_CLOSING_H

#include "core/session/status.h"

void record_closing_say(const struct rs_record_config *config,
			const struct rs_record_status *status);

#endif
