/*
 * Opens, closes and switches segments. A recording that does not rotate has one. For the thread
 * that owns the I/O thread's state.
 */
#ifndef RS_SESSION_ROTATION_H
#define RS_SESSION_ROTATION_H

#include "core/session/io_thread.h"

/* Times are on the wall clock. Gives 0 or a negative errno. */
int rs_open_segment(struct rs_io_thread *io, uint64_t start_time);
/* The workers have closed their files in it. Returns whether it is whole and synced. */
bool rs_close_segment(struct rs_io_thread *io, bool last, uint64_t end_time);
/* `command` is RS_COMMAND_SWITCH or RS_COMMAND_CUT. */
void rs_switch_segment(struct rs_io_thread *io, enum rs_command command);

#endif
