/* Finds the events that took fewer samples than were asked for. For the I/O thread. */
#ifndef RS_SESSION_EVENT_ACCOUNTING_H
#define RS_SESSION_EVENT_ACCOUNTING_H

#include "core/session/capture.h"

/* The sums over the events that need a hardware counter. */
struct rs_counter_times rs_hardware_times(const struct rs_capture *capture);

/*
 * After the workers have stopped: lists the recorded events, without the dummy events, in an array
 * that the caller frees. Gives their number.
 */
size_t rs_list_event_status(const struct rs_capture *capture, struct rs_event_status **list);

#endif
