/* perf's --control protocol. For the main thread. */
#ifndef RS_SESSION_CONTROL_H
#define RS_SESSION_CONTROL_H

#include "core/base/error.h"
#include "core/base/loop.h"

enum rs_control_verb {
	RS_CONTROL_ENABLE,
	RS_CONTROL_DISABLE,
	RS_CONTROL_SNAPSHOT,
	RS_CONTROL_EVLIST,
	RS_CONTROL_STOP,
	RS_CONTROL_PING,
};

/* The caller fills in the first four members. */
struct rs_control {
	struct rs_loop *loop;
	const struct rs_notices *notices;
	/* `argument` is NULL if there is none. Acknowledge each command, now or when it is done. */
	void (*obey)(void *context, enum rs_control_verb verb, const char *argument);
	void *context;

	int commands, acknowledgements; /* our own fds, or -1 */
	char line[512];
	size_t length;
};

/* `spec` is "fifo:CTL[,ACK]", "fd:CTL[,ACK]", or NULL for no control. Needs deinit either way. */
int rs_control_init(struct rs_control *control, const char *spec, struct ringspool_error *error);
void rs_control_deinit(struct rs_control *control);

/* Commands wait in their fd until this is called. */
int rs_control_listen(struct rs_control *control);
void rs_control_acknowledge(struct rs_control *control);

#endif
