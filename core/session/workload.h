/*
 * The command that we record. It is forked before we change our priority, affinity and limits, so
 * that it inherits none of them, and it waits to exec until the events are open.
 */
#ifndef RS_SESSION_WORKLOAD_H
#define RS_SESSION_WORKLOAD_H

#include "core/output/owner.h"

#include <signal.h>

/* A pid of 0 means that there is none. */
struct rs_workload {
	pid_t pid;
	const char *name;
	int pidfd;  /* readable once it has exited */
	int socket; /* we send a byte to release the child; it sends errno if exec fails */
	bool reaped;
	bool terminated; /* by us */
	int status;      /* as a shell gives it, once reaped */
};

/* With `stdout_to_stderr`, its output stays out of ours. `mask` may be NULL. */
int rs_workload_fork(struct rs_workload *workload, char *const *argv, const sigset_t *mask,
		     const struct rs_owner *user, bool stdout_to_stderr,
		     struct ringspool_error *error);
/* Returns once the exec has happened or failed. */
int rs_workload_release(struct rs_workload *workload, struct ringspool_error *error);

/* Waits up to `milliseconds` for its end, and returns whether that has come. */
bool rs_workload_reap(struct rs_workload *workload, int milliseconds);
/* Sends SIGTERM, once, unless it has ended by itself. */
void rs_workload_terminate(struct rs_workload *workload);

/* Terminates the command. One that was never released exits without running. */
void rs_workload_deinit(struct rs_workload *workload);

#endif
