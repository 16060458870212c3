/*
 * The session's state machine. It takes inputs and gives actions, and does nothing else, so that a
 * test can drive it in any order.
 */
#ifndef RS_SESSION_STATES_H
#define RS_SESSION_STATES_H

#include "core/session/status.h"

enum rs_state {
	RS_STATE_STARTING,  /* the first header is being written */
	RS_STATE_RECORDING, /* the I/O thread runs, with at most one set of jobs at a time */
	RS_STATE_ENDING,    /* the events are off, and the I/O thread is finishing earlier jobs */
	RS_STATE_FLUSHING,  /* it is writing out the rings and the backlog */
	RS_STATE_CLOSING,   /* the last header is being written */
	RS_STATE_SHIPPING,  /* --on-segment is running for what is left */
	RS_STATE_DONE,
};

/* What the I/O thread can be asked for. It carries out a set of them in this order. */
enum rs_job {
	RS_JOB_SET_ASIDE = 1 << 0,
	RS_JOB_SNAPSHOT = 1 << 1, /* save the overwrite rings */
	RS_JOB_SWITCH = 1 << 2,
	RS_JOB_STOP = 1 << 3,
};

enum rs_session_input_kind {
	RS_INPUT_STARTED,
	RS_INPUT_SNAPSHOT,    /* a signal, a command or a call asks for one */
	RS_INPUT_SWITCH_TIME, /* the timer of --switch-output or --keep-time has fired */
	RS_INPUT_END,
	RS_INPUT_IDLE, /* every input that was waiting has been handled */
	RS_INPUT_JOBS_DONE,
	RS_INPUT_CLOSED,
	RS_INPUT_SHIPPED,
};

struct rs_session_input {
	enum rs_session_input_kind kind;
	enum rs_end_reason reason; /* of an END */
	bool acknowledge;          /* a SNAPSHOT came through --control */
};

/* To be carried out in this order. */
struct rs_actions {
	bool stop_sampling;      /* turn the events off, and end the workload */
	bool close;              /* write the last header, and then send CLOSED */
	size_t acknowledgements; /* for snapshots that are now on the disk */
	unsigned int jobs; /* enum rs_job: give them to the I/O thread, which sends JOBS_DONE */
	bool ship;         /* and then send SHIPPED */
};

/* Zeroed at the start. */
struct rs_states {
	enum rs_state state;
	enum rs_end_reason end;
	unsigned int waiting_jobs, running_jobs;
	size_t waiting_acknowledgements, running_acknowledgements;
};

struct rs_actions rs_states_step(struct rs_states *states, struct rs_session_input input);

#endif
