/* The source that opens perf events on a target and maps their rings. */
#ifndef RS_SOURCE_KERNEL_H
#define RS_SOURCE_KERNEL_H

#include "core/source/source.h"
#include "core/source/target.h"
#include "core/topology/plan.h"

struct rs_kernel_source_config {
	struct rs_events *events; /* configured; stepped down as needed; outlives the source */
	const struct rs_event_scope *scope;
	const struct rs_target *target;
	pid_t workload; /* forked and waiting to exec, or 0 */
	const struct rs_plan *plan;
	const pid_t *worker_tids; /* one for each worker, for --exclude-perf */
	uint64_t ring_size;       /* of sample rings; 0 for a default that shrinks to fit */
	uint64_t most_watermark;  /* wake no later than after this many bytes; 0 for no bound */
	bool large_batches;       /* an encoder's tables leave the CPU's cache between batches */
	bool tasks_can_wait;      /* no binaries are copied, so task rings need not wake at once */
	const struct rs_notices *notices;
};

/* Checks that the target's options go together, and says what they mean for the attrs. */
int rs_target_scope(const struct rs_target *target, bool has_workload, bool start_disabled,
		    struct rs_event_scope *scope, struct ringspool_error *error);

/* Raises the soft fd limit to the hard one. Call it after the workload is forked. */
void rs_raise_fd_limit(void);

/* No samples are recorded yet. When attaching, the dummy event is already enabled. */
int rs_kernel_source_create(const struct rs_kernel_source_config *config, struct rs_source **source,
			    struct ringspool_error *error);

/* Visits each process that already ran when the source attached to it; none if CPU-wide. */
int rs_kernel_source_processes(const struct rs_source *source,
			       int (*visit)(void *context, pid_t pid), void *context);

#endif
