/*
 * The I/O thread does everything that may wait for the disk while samples flow: it writes side-band
 * records, switches and drops segments, and commands the workers. The main thread gives it jobs and
 * hears back through a doorbell, so signals, commands and timers never wait for the disk.
 */
#ifndef RS_SESSION_IO_THREAD_H
#define RS_SESSION_IO_THREAD_H

#include "core/session/loss_accounting.h"
#include "core/session/sideband.h"
#include "core/session/states.h"

#include <semaphore.h>

/* The jobs that it finds to be due by itself. They follow on from enum rs_job. */
enum rs_own_job {
	RS_JOB_MAKE_ROOM = RS_JOB_STOP << 1, /* switch, because the segment is full */
	RS_JOB_ROUND = RS_JOB_STOP << 2,     /* tell a stream's reader that it may go on */
	RS_JOB_END_SYMBOLS_RESERVE = RS_JOB_STOP << 3,
};

/* The caller fills in the first two members and zeroes the rest. */
struct rs_io_thread {
	struct rs_capture *capture;
	int main_doorbell; /* an eventfd, rung when `jobs_done` or `end` has changed */

	/* For any thread. */
	atomic_bool jobs_done;
	_Atomic enum rs_end_reason end; /* that the output or the workers call for */

	/* The rest is the main thread's before rs_io_thread_run() and after the join. */
	struct rs_output *output;
	struct rs_loop loop;
	struct rs_sideband sideband;
	struct rs_loss_accounting accounting;
	struct rs_closed_file *closed_files;
	struct ringspool_error failure; /* the first */
	uint64_t run, segment_start;    /* on the wall clock */

	uint64_t reported_execs; /* privileged ones that earlier segments have counted */
	struct rs_event_status *event_status;
	unsigned int own_jobs; /* which it has found to be due by itself */
	uint64_t round_time, round_bytes;

	pthread_t thread;
	bool has_thread;
	sem_t go;
	bool started;
	int doorbell;
	atomic_uint jobs; /* enum rs_job */

	pthread_mutex_t lock; /* guards the last two */
	struct rs_record_status status;
	struct rs_worker_status *worker_status;
};

/* Makes the loop, and the thread, which waits. Needs deinit either way. */
int rs_io_thread_init(struct rs_io_thread *io);
void rs_io_thread_deinit(struct rs_io_thread *io);

/* After this the recording is whole on the disk, under its own name, and the workers drain. */
int rs_io_thread_open(struct rs_io_thread *io, struct ringspool_error *error);
/* Lets the thread go, once sampling has started. */
void rs_io_thread_run(struct rs_io_thread *io);
/* Gives it a set of enum rs_job. The one before must be done. */
void rs_io_thread_submit(struct rs_io_thread *io, unsigned int jobs);

/* After RS_JOB_STOP is done. */
void rs_io_thread_join(struct rs_io_thread *io);
/* Then: writes the last header, and syncs. */
void rs_io_thread_close(struct rs_io_thread *io);

/* Ends the recording unless `code` is 0: at the cap, or as a failure. */
void rs_io_thread_check(struct rs_io_thread *io, int code);
/* Brings `status` up to date. For the thread that owns the rest. */
void rs_io_thread_publish(struct rs_io_thread *io);

#endif
