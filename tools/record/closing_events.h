/* The part of the closing message about events that took too few samples, or none. */
#ifndef TOOLS_RECORD_CLOSING_EVENTS_H
#define TOOLS_RECORD_CLOSING_EVENTS_H

#include "core/session/status.h"

/* Whether some event occurred without being sampled, for want of a counter or an interrupt. */
bool record_events_fell_short(const struct rs_record_status *status);

void record_closing_say_events(const struct rs_record_config *config,
			       const struct rs_record_status *status);

#endif
