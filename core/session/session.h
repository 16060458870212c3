/*
 * The recorder's state, for the files that make up its main thread. Handlers only take note of
 * what is wanted. The run loop then does one thing at a time, and keeps the handlers running while
 * it waits for the workers or the disk.
 */
#ifndef RS_SESSION_SESSION_H
#define RS_SESSION_SESSION_H

#include "core/output/segment.h"
#include "core/session/control.h"
#include "core/session/loss_accounting.h"
#include "core/session/recorder.h"
#include "core/session/toggle.h"
#include "core/session/workload.h"
#include "core/tasks/table.h"

enum rs_destination {
	RS_TO_DIRECTORY,
	RS_TO_PIPE,
	RS_TO_NOWHERE,
};

enum rs_want {
	RS_WANT_SNAPSHOT = 1 << 0,
	RS_WANT_SWITCH = 1 << 1,
	RS_WANT_SET_ASIDE = 1 << 2,
	RS_WANT_ROUND = 1 << 3, /* tell a pipe's reader that it may go on */
	RS_WANT_ROOM = 1 << 4,  /* a switch, because the segment is full */
	RS_WANT_SYMBOLS_DONE =
		1 << 5, /* give the workers the cap's room that symbols did not use */
};

struct rs_recorder {
	struct rs_budget budget; /* first, since it starts on a cache line */
	const struct rs_record_config *config;
	struct rs_loop loop;
	struct rs_control control;
	struct rs_workload workload;

	/* Where records come from. */
	struct rs_event_scope scope;
	struct rs_plan plan;
	struct rs_source *source;
	struct rs_toggle toggle;
	struct rs_header header;
	const struct rs_header_event *dummy; /* NULL if nothing tracks tasks */
	bool has_overwrite;

	/* Where they go. */
	struct rs_worker_pool pool;
	enum rs_destination destination;
	bool rotates;
	int nowhere; /* /dev/null, or -1 */
	struct rs_output_path output_path;
	struct rs_segment_list series;
	struct rs_segment segments[2];
	struct rs_segment *open, *closing; /* NULL unless they take records */
	uint64_t own_bytes;                /* written by the main thread, but for `open` */
	struct rs_loss_accounting accounting;
	struct rs_tasks *tasks;        /* NULL unless something needs seeds */
	bool state_dump_owed;          /* so the table must forget nothing */
	struct rs_symbol_store *store; /* NULL unless there is a directory and a dummy event */

	/* What is to be done. */
	int doorbell;
	atomic_uint requests; /* bits of enum rs_request, from any thread */
	unsigned int wants;   /* enum rs_want */
	size_t acknowledgements_owed;
	bool setting_aside; /* each segment as it closes */
	size_t set_aside;   /* how many, by this snapshot */
	uint64_t round_time, round_bytes;
	void (*on_tick)(void *context);
	void *tick_context;

	uint64_t start_time;
	bool installed; /* the new recording is at OUTPUT */
	bool started, stop_requested;
	struct ringspool_error failure; /* the first */
	struct rs_record_status status;
	struct rs_worker_status *worker_status;
};

/* run.c */
int rs_session_listen(struct rs_recorder *recorder);
void rs_session_end(struct rs_recorder *recorder, enum rs_end_reason reason);
void rs_session_obey(void *context, enum rs_control_verb verb, const char *argument);
void rs_session_on_flags(void *context, unsigned int flags);
/* Looks at the budget, and answers the workers that wait for it. */
void rs_session_review_budget(struct rs_recorder *recorder);

/* write_path.c */
int rs_session_check_io(const struct rs_record_config *config, struct ringspool_error *error);
int rs_session_check_uring(struct rs_recorder *recorder, struct ringspool_error *error);
int rs_session_choose_paths(struct rs_recorder *recorder, struct ringspool_error *error);

/* task_flow.c */
int rs_session_start_tracking(struct rs_recorder *recorder, struct ringspool_error *error);
void rs_session_on_tasks(void *context, const struct rs_message *message);
void rs_session_advance_tasks(struct rs_recorder *recorder);
/* Writes what names the samples from the low watermark on to `segment`. */
int rs_session_dump_state(struct rs_recorder *recorder, struct rs_segment *segment);
void rs_session_snapshot(struct rs_recorder *recorder);

/* output.c */
int rs_session_open_output(struct rs_recorder *recorder, struct ringspool_error *error);
/* The main thread's own records. `segment` is NULL if there is no directory. */
int rs_session_append(struct rs_recorder *recorder, struct rs_segment *segment, const void *records,
		      size_t size);
/* Ends the recording, unless `code` is 0: at the cap, or as a failure. */
void rs_session_write_failed(struct rs_recorder *recorder, int code);
void rs_session_explain_write(const struct rs_recorder *recorder, int code,
			      struct ringspool_error *error);
/* The open segment has all that it starts with. Gives 0 or RS_NO_ROOM. */
int rs_session_segment_ready(struct rs_recorder *recorder);
void rs_session_set_aside(struct rs_recorder *recorder);
void rs_session_switch(struct rs_recorder *recorder);
void rs_session_finish_output(struct rs_recorder *recorder);

#endif
