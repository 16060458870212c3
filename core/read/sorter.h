/*
 * A priority queue of records that may be far larger than memory. For one thread at a time.
 *
 * Records come in batches. A batch waits until its first record is the next to go, and is then
 * merged with the other open batches: about one for each ring. When too many wait, new ones are
 * parked: dropped if their file can give them again, and put in a temporary file if not. When too
 * many are open, they are merged into batches that do not overlap, and those are parked.
 */
#ifndef RS_READ_SORTER_H
#define RS_READ_SORTER_H

#include "core/read/batch.h"
#include "core/read/recording.h"

struct rs_sorter;

/* NULL when out of memory. */
struct rs_sorter *rs_sorter_create(struct rs_recording *recording);
void rs_sorter_destroy(struct rs_sorter *sorter);

/* Both take the builder's records, if it has any, and clear it. */
int rs_sorter_add(struct rs_sorter *sorter, struct rs_batch_builder *builder,
		  struct ringspool_error *error);
/* For all that `pick` selects from a stretch of one plain block of a file. */
int rs_sorter_add_stretch(struct rs_sorter *sorter, struct rs_batch_builder *builder,
			  enum rs_pick pick, struct ringspool_error *error);

/*
 * 1 with the first record if it comes before `bound`, which may be NULL; else 0, or a negative
 * errno. The record is valid until the next call.
 */
int rs_sorter_take(struct rs_sorter *sorter, const struct rs_order_key *bound,
		   struct rs_record *record, struct ringspool_error *error);

#endif
