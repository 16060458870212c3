/*
 * Side-band records are those about tasks and mappings, which give samples their names. From every
 * worker they come here, and go on to the output, the symbol store and the task table. For the I/O
 * thread. Functions that return int give 0 or a negative errno.
 */
#ifndef RS_SESSION_SIDEBAND_H
#define RS_SESSION_SIDEBAND_H

#include "core/output/output.h"
#include "core/session/capture.h"
#include "core/session/privileged.h"
#include "core/tasks/table.h"

/* The caller fills in the first two members and zeroes the rest. */
struct rs_sideband {
	struct rs_capture *capture;
	struct rs_output *output;

	struct rs_task_observer observer;
	struct rs_tasks *tasks; /* NULL unless there will be state dumps */
	bool keep_history;      /* a snapshot's samples are written, and their state dump is not */
	struct rs_buffer state_dump; /* the last one, until its symbols are kept */
	bool cut_state_dump;
	struct rs_build_id vdso;
	struct rs_map
		first_threads; /* those recorded from the start, if new ones are not followed */
	struct rs_privileged_execs privileged_execs;
	uint64_t unwritten; /* records that the output could not take */
};

/* Starts the symbol store and the tracking of tasks, and describes what already runs. */
int rs_sideband_start(struct rs_sideband *sideband, struct ringspool_error *error);
void rs_sideband_deinit(struct rs_sideband *sideband);

int rs_sideband_add(struct rs_sideband *sideband, const void *given, size_t size);
/* Lets the task table forget what no sample needs any more. */
int rs_sideband_advance(struct rs_sideband *sideband);

/* Gives the newest segment what names the samples that are still to be written. */
int rs_sideband_dump_state(struct rs_sideband *sideband);
/* Once that segment is published: has the symbol store give it what its state dump maps. */
void rs_sideband_keep_symbols(struct rs_sideband *sideband);
/* Saves the overwrite rings, with what names their samples. */
int rs_sideband_snapshot(struct rs_sideband *sideband);

#endif
