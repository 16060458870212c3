/* One recording, from set-up to sync. The thread that runs it is its main thread. */
#ifndef RS_SESSION_SESSION_H
#define RS_SESSION_SESSION_H

#include "core/session/status.h"

enum rs_request {
	RS_REQUEST_ENABLE,
	RS_REQUEST_DISABLE,
	/* Each that applies: save the overwrite rings, switch segment, set the window aside. */
	RS_REQUEST_SNAPSHOT,
	RS_REQUEST_STOP,
	RS_REQUEST_STOP_SHIPPING, /* after the end: do not wait for --on-segment any longer */
};

struct rs_session;

/* Starts the workers and opens the events. On failure nothing on the disk has changed. */
int rs_session_create(const struct rs_record_config *config, struct rs_session **session,
		      struct ringspool_error *error);

/* Has the main thread call `handler` whenever `fd` is readable. Call it before running. */
int rs_session_watch(struct rs_session *session, int fd, void (*handler)(void *context),
		     void *context);

/*
 * Has the main thread call `handler` about once a second, also during the last flush. Call it
 * before running.
 */
void rs_session_on_tick(struct rs_session *session, void (*handler)(void *context), void *context);

/* Puts the output in place, enables the events and lets the command go. */
int rs_session_start(struct rs_session *session, struct ringspool_error *error);

/* After a start, on any one thread: records until the end and finishes the output. */
int rs_session_run(struct rs_session *session, struct ringspool_error *error);

/*
 * For any thread, once started. Enabling and disabling have taken effect on return; the others
 * are carried out by the main thread.
 */
void rs_session_request(struct rs_session *session, enum rs_request request);

/* For the main thread, or any one thread after the run. Valid until the next call. */
const struct rs_record_status *rs_session_status(struct rs_session *session);

void rs_session_destroy(struct rs_session *session);

#endif
