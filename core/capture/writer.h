/*
 * A worker's writes: batches that go to its data file in order, each knowing the records that it
 * carries, so that a failure can be cut back to a whole record and counted.
 */
#ifndef RS_CAPTURE_WRITER_H
#define RS_CAPTURE_WRITER_H

#include "core/base/histogram.h"
#include "core/capture/ring.h"
#include "core/output/quota.h"
#include "uring/spool.h"

#define RS_MOST_BATCHES 16
#define RS_BATCH_SPANS 16
#define RS_BATCH_CHECKPOINTS 128

struct rs_data_file {
	struct rs_spool_file spool;
	uint64_t size; /* with all that has entered the pipeline, less padding to be replaced */
	uint64_t committed; /* the file is whole up to here */
};

/* A record ends at `offset`, after this many of the batch's samples. */
struct rs_checkpoint {
	uint64_t offset;
	uint64_t samples;
};

struct rs_release {
	struct rs_ring *ring;
	uint64_t position;
};

struct rs_batch {
	struct rs_spool_write write;
	struct rs_data_file *file;
	size_t slot;    /* below the writer's depth; no other live batch has it */
	uint64_t start; /* in the file */
	uint64_t samples;
	uint64_t ring_direct_bytes;
	uint64_t pushed_at;
	struct iovec parts[3 * RS_BATCH_SPANS + 1];
	struct rs_mark marks[RS_BATCH_SPANS + 1];
	struct rs_release releases[RS_BATCH_SPANS];
	struct rs_checkpoint checkpoints[RS_BATCH_CHECKPOINTS];
	size_t mark_count, release_count, checkpoint_count;
};

struct rs_writer_totals {
	uint64_t samples;
	uint64_t dropped;
	uint64_t bytes;
	uint64_t ring_direct_bytes;
};

struct rs_writer {
	struct rs_spool spool;
	struct rs_data_file *file; /* where new batches go */
	struct rs_batch batches[RS_MOST_BATCHES];
	size_t depth; /* how many batches may live at once */
	uint64_t pushed, retired;
	struct rs_batch *open; /* being filled, or NULL */

	struct rs_quota *quota; /* or NULL */
	uint64_t reserved;      /* taken from the quota and not yet used */
	bool alarmed;           /* the quota's alarm was passed; the owner clears this */

	struct rs_writer_totals totals;
	struct rs_histogram latency;
};

/* The caller has already charged RS_WRITER_SLACK to `quota`. */
void rs_writer_init(struct rs_writer *writer, struct rs_engine *engine, struct rs_quota *quota);

static inline bool rs_writer_idle(const struct rs_writer *writer)
{
	return !writer->open && writer->pushed == writer->retired;
}

/* The open batch, or a new one that starts at the file's end. NULL while all are in flight. */
struct rs_batch *rs_writer_open(struct rs_writer *writer);
void rs_writer_push(struct rs_writer *writer);

/* How many of `wanted` more bytes the file may grow by. */
uint64_t rs_writer_reserve(struct rs_writer *writer, uint64_t wanted);
/* Returns what is reserved and unused to the quota, but for `keep` bytes. */
void rs_writer_refund(struct rs_writer *writer, uint64_t keep);

/* Notes that the open batch has grown by whole records, `samples` among them. */
void rs_writer_grow(struct rs_writer *writer, uint64_t bytes, uint64_t samples);
/* Makes padding that a retired write has put past the file's end a part of the file. */
void rs_writer_keep_padding(struct rs_writer *writer, uint64_t bytes);
/* Claims up to `most` bytes of the ring's records, and grows the open batch by them. */
struct rs_span rs_writer_claim(struct rs_writer *writer, struct rs_ring *ring, size_t most);

#endif
