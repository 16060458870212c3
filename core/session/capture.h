/* Where a session's records come from: the events, their rings, and the workers that drain them. */
#ifndef RS_SESSION_CAPTURE_H
#define RS_SESSION_CAPTURE_H

#include "core/output/output.h"
#include "core/session/status.h"
#include "core/session/worker_pool.h"
#include "core/session/workload.h"

/*
 * The caller fills in the first two members and zeroes the rest. Once it is open, only `sampled`,
 * `backlog` and `pool` change.
 */
struct rs_capture {
	const struct rs_record_config *config;
	const struct rs_workload *workload;

	struct rs_event_scope scope;
	struct rs_plan plan;
	struct rs_source *source;
	struct rs_header header;             /* of the records in the rings */
	struct rs_header written_header;     /* of those in the output, which --unwind changes */
	const struct rs_header_event *dummy; /* NULL if nothing tracks tasks */
	bool has_overwrite, has_trigger;
	bool only_overwrite; /* so nothing is written between snapshots */

	atomic_bool
		*sampled; /* for each of the header's events: a worker has seen a sample of it */
	struct rs_kernel_addresses *kernel_addresses; /* NULL if all of kallsyms is kept anyway */
	struct rs_backlog backlog;
	struct rs_worker_pool pool; /* for the I/O thread */
	struct rs_worker_status *workers;
	enum rs_io_path io; /* that the workers start with */
};

/* Checks the options, and settles the events and which worker has which CPUs. */
int rs_capture_configure(struct rs_capture *capture, struct ringspool_error *error);
/* Starts the workers and opens the events. The caller has filled in the pool's handlers. */
int rs_capture_open(struct rs_capture *capture, struct rs_output *output,
		    struct ringspool_error *error);
/* Chooses each worker's write path, by what was asked for and what works on the open output. */
int rs_capture_choose_paths(struct rs_capture *capture, const struct rs_output *output,
			    struct ringspool_error *error);
void rs_capture_deinit(struct rs_capture *capture);

#endif
