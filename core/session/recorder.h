/* One recording, from set-up to sync. The thread that runs it is its main thread. */
#ifndef RS_SESSION_RECORDER_H
#define RS_SESSION_RECORDER_H

#include "core/session/status.h"

enum rs_request {
	RS_REQUEST_ENABLE,
	RS_REQUEST_DISABLE,
	/* Each that applies: save the overwrite rings, switch segment, set the window aside. */
	RS_REQUEST_SNAPSHOT,
	RS_REQUEST_STOP,
};

struct rs_recorder;

/* Starts the workers and opens the events. On failure nothing on the disk has changed. */
int rs_recorder_create(const struct rs_record_config *config, struct rs_recorder **recorder,
		       struct ringspool_error *error);

/* Has the main thread call `handler` whenever `fd` is readable. Call it before running. */
int rs_recorder_watch(struct rs_recorder *recorder, int fd, void (*handler)(void *context),
		      void *context);

/* Has the main thread call `handler` about once a second. Call it before running. */
void rs_recorder_on_tick(struct rs_recorder *recorder, void (*handler)(void *context),
			 void *context);

/* Puts the output in place, enables the events and lets the command go. */
int rs_recorder_start(struct rs_recorder *recorder, struct ringspool_error *error);

/* After a start, on any one thread: records until the end and finishes the output. */
int rs_recorder_run(struct rs_recorder *recorder, struct ringspool_error *error);

/*
 * For any thread, once started. Enabling and disabling have taken effect on return; the others
 * are carried out by the main thread.
 */
void rs_recorder_request(struct rs_recorder *recorder, enum rs_request request);

/* For the main thread, or any one thread after the run. Valid until the next call. */
const struct rs_record_status *rs_recorder_status(struct rs_recorder *recorder);

void rs_recorder_destroy(struct rs_recorder *recorder);

#endif
