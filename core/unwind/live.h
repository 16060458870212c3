/*
 * Unwinds stack dumps while they are recorded. A sample needs the mappings of its moment, which may
 * still be in another CPU's task ring, so it waits until every task ring has been read past it.
 */
#ifndef RS_UNWIND_LIVE_H
#define RS_UNWIND_LIVE_H

#include "core/format/metadata.h"
#include "core/source/source.h"

/* The caller reads this much of the next sample ahead, and the client reads on from there. */
#define RS_SAMPLE_START 640

/* What all workers share. Every call but create and destroy is thread-safe. */
struct rs_live_unwinder;

/* Borrows all that it points to. */
struct rs_live_unwinder_setup {
	const struct rs_header *header;
	const struct rs_header_event *dummy;
	const struct rs_source *source;
	clockid_t clock;
	size_t workers;
};

int rs_live_unwinder_create(const struct rs_live_unwinder_setup *setup,
			    struct rs_live_unwinder **unwinder, struct ringspool_error *error);
void rs_live_unwinder_destroy(struct rs_live_unwinder *unwinder);

/*
 * Takes task records. Those of a ring must be given before the ring is released. Returns whether
 * they name a binary that is yet to be opened.
 */
bool rs_live_unwinder_add(struct rs_live_unwinder *unwinder, const void *records, size_t size);
/* A worker says, about once a second, that it has no older sample left. */
void rs_live_unwinder_advance(struct rs_live_unwinder *unwinder, size_t worker,
			      uint64_t low_watermark);

/* One worker's caches. */
struct rs_unwind_client;

/* NULL when out of memory. */
struct rs_unwind_client *rs_unwind_client_create(struct rs_live_unwinder *unwinder);
void rs_unwind_client_destroy(struct rs_unwind_client *client);

/* A run of samples lies between these two. They take and give up a lock that readers share. */
void rs_unwind_client_begin(struct rs_unwind_client *client);
void rs_unwind_client_end(struct rs_unwind_client *client);

/*
 * Copies a sample that has a stack dump to `to`, with a call chain in the dump's place, and returns
 * the new size. Returns 0 if it has to wait, unless it must `hurry` or has waited for seconds.
 * `stacks` then counts this one stack.
 */
size_t rs_unwind_client_rewrite(struct rs_unwind_client *client, const struct perf_event_attr *attr,
				const void *record, bool hurry, void *to,
				struct rs_stack_counts *stacks);

#endif
