/* A pinned thread that drains its own rings into its own file, as the I/O thread commands. */
#ifndef RS_CAPTURE_WORKER_H
#define RS_CAPTURE_WORKER_H

#include "core/capture/queue.h"
#include "core/capture/sink.h"
#include "core/output/closed_file.h"
#include "core/topology/plan.h"
#include "uring/pipe_writer.h"

#include <pthread.h>

/* Every command is acknowledged, as is the worker's start-up. One is outstanding at a time. */
enum rs_command {
	RS_COMMAND_START,      /* take the rings, and write to `next_fd` */
	RS_COMMAND_SEND_TASKS, /* post the task records that the rings hold now */
	RS_COMMAND_FLUSH,      /* write what the rings hold now */
	RS_COMMAND_SNAPSHOT,   /* the same, with the overwrite rings */
	RS_COMMAND_SWITCH,     /* flush, close the file and go on in `next_fd` */
	RS_COMMAND_CUT,        /* the same, but what is in the backlog goes to the next file */
	RS_COMMAND_STOP,       /* flush, close the file and end the thread */
};

enum rs_signal {
	RS_SIGNAL_COMMAND = 1 << 0,
	RS_SIGNAL_ROOM = 1 << 1,    /* the quota has grown */
	RS_SIGNAL_NO_ROOM = 1 << 2, /* it will not: end the command with what fits */
};

enum rs_sink_kind {
	RS_SINK_ZERO_COPY,
	RS_SINK_DIRECT,
	RS_SINK_STAGED,
};

/* Sees task records first, on their worker's thread, and must not block. */
struct rs_task_observer {
	/* Returns whether the I/O thread needs them at once. */
	bool (*observe)(const struct rs_task_observer *observer, const void *records, size_t size);
};

/* The same for all workers, and constant from their start-up or, where marked, from START on. */
struct rs_worker_setup {
	struct rs_queue *queue;
	struct rs_pipe_writer *pipe_writer; /* or NULL */
	bool sync;                          /* do not try io_uring */
	int realtime_priority;
	uint64_t epoch; /* ticks come at whole seconds after this, on CLOCK_MONOTONIC */
	/* From START on. */
	const struct rs_source *source;
	struct rs_quota *quota; /* or NULL */
	struct rs_backlog *backlog;
	struct rs_staging staging;
	uint64_t ring_size;
	size_t time_offset; /* as in struct rs_ring */
	struct rs_sample_notes notes;
	clockid_t clock;   /* of the records, for rs_clock_now() */
	bool build_ids;    /* mapping records were asked to have them */
	bool may_compress; /* a worker may step up to compression by itself */
	/* This is set once, after START. While it is NULL, all task records are urgent. */
	const struct rs_task_observer *_Atomic task_observer;
};

/* The part of a worker that other threads see. */
struct rs_worker {
	const struct rs_worker_setup *setup;
	const struct rs_worker_plan *plan;
	size_t index;
	pthread_t thread;
	int doorbell; /* an eventfd */
	atomic_uint signals;

	/* Set before a command. */
	enum rs_command command;
	enum rs_sink_kind sink_kind;
	enum rs_caching caching;
	bool may_stage;                 /* it may step up to staged writes by itself */
	enum rs_caching staged_caching; /* for when it does */
	int next_fd;                    /* stays the output's to truncate, sync and close */

	/* Set by the worker before it acknowledges. */
	pid_t tid;
	bool start_failed;            /* it could not start up, and takes no commands */
	int uring_error;              /* why it has no io_uring, if it wanted one */
	int realtime_error;           /* why it has no real-time priority, if it wanted one */
	struct rs_closed_file closed; /* the last one */
	struct rs_map pids;           /* of the last snapshot's samples */
	bool left_over;               /* the last command had no room for all that the rings held */
	struct rs_histogram latency;

	/* At any time. */
	atomic_int error; /* its first failure */
	atomic_bool waits_for_quota;
	atomic_bool targets_exited;
	atomic_size_t task_backlog; /* bytes posted that the I/O thread has not yet read */
};

/* The thread's function. */
void *rs_worker_run(void *worker);

static inline void rs_worker_signal(struct rs_worker *worker, enum rs_signal signal)
{
	worker->signals |= signal;
	eventfd_write(worker->doorbell, 1);
}

#endif
