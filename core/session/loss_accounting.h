/* Lost-sample totals, and the part already written to earlier segments. For the I/O thread. */
#ifndef RS_SESSION_LOSS_ACCOUNTING_H
#define RS_SESSION_LOSS_ACCOUNTING_H

#include "core/format/metadata.h"
#include "core/session/worker_pool.h"

struct rs_worker_loss {
	uint64_t lost_samples; /* by the kernel */
	uint64_t lost_task_records;
	uint64_t reported_by_worker; /* of the loss that only the worker knows of */
};

/* The caller fills in the first three members and zeroes the rest. */
struct rs_loss_accounting {
	struct rs_source *source;
	const struct rs_header *header;
	const struct rs_worker_pool *pool;

	struct rs_worker_loss *workers; /* one for each worker */
	struct rs_map reported;         /* by event id */
	uint64_t reported_dropped, reported_task_records;
	struct rs_stack_counts reported_stacks;
	uint64_t unwritten_task_records; /* the caller adds those that it could not write */
	bool exact;
	struct rs_cpumask lossy_cpus;
};

int rs_loss_accounting_init(struct rs_loss_accounting *accounting);
void rs_loss_accounting_deinit(struct rs_loss_accounting *accounting);

/* How many bytes of records rs_loss_accounting_flush usually needs at the most. */
uint64_t rs_loss_accounting_room(const struct rs_loss_accounting *accounting);

/* Puts the loss since the last call into LOST_SAMPLES `records` and `metadata`. */
void rs_loss_accounting_flush(struct rs_loss_accounting *accounting, struct rs_buffer *records,
			      struct rs_metadata *metadata);

/* A worker's latest counts, with the best figures for its loss. */
struct rs_counts rs_loss_accounting_counts(const struct rs_loss_accounting *accounting,
					   size_t worker);

#endif
