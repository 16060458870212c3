/*
 * Drains a worker's rings into its sink, pass by pass, and never waits. A pass takes what all rings
 * held at one moment. Passes that the sink cannot take yet queue up, with their records in the
 * backlog, so a file that was written late looks like any other.
 */
#ifndef RS_CAPTURE_PIPELINE_H
#define RS_CAPTURE_PIPELINE_H

#include "core/capture/sink.h"

enum rs_pass_state {
	RS_PASS_DONE,
	RS_PASS_BUSY,     /* goes on when a write retires */
	RS_PASS_NO_QUOTA, /* goes on when the quota grows */
	RS_PASS_WAITING,  /* goes on when the unwinder is ready, so try again soon */
	RS_PASS_YIELDED,  /* can go on, but first a ring that is filling needs to be spilled */
};

struct rs_pass;

/* The caller fills in the first four members and zeroes the rest. */
struct rs_pipeline {
	struct rs_ring **rings;
	size_t ring_count;
	struct rs_sink *sink;
	struct rs_chunk_pool *chunks;

	uint64_t begun, finished;     /* passes */
	uint64_t pass_time;           /* when the heads were read for the current pass */
	uint64_t low_watermark;       /* the same for the last pass that was finished */
	struct rs_pass *first, *last; /* those that wait behind the current one */
	size_t turn;
};

static inline bool rs_pipeline_in_pass(const struct rs_pipeline *pipeline)
{
	return pipeline->finished < pipeline->begun;
}

/* Adds a pass that ends at the rings' heads. `time` is from just before the call. */
void rs_pipeline_begin(struct rs_pipeline *pipeline, uint64_t time);
/* Takes as much of the current pass as the sink accepts. */
enum rs_pass_state rs_pipeline_pump(struct rs_pipeline *pipeline);

/* Whether a ring has gained enough since the last pass began to need another soon. */
bool rs_pipeline_filling(const struct rs_pipeline *pipeline);
/* Whether the passes that are not done hold well over one pass's usual share of a ring. */
bool rs_pipeline_crowded(const struct rs_pipeline *pipeline);
/* Moves the records of all passes into the backlog, if the sink does not write from the rings. */
void rs_pipeline_spill(struct rs_pipeline *pipeline);

/* Ends all passes, and counts the samples that were left in them as dropped. */
void rs_pipeline_discard(struct rs_pipeline *pipeline);

#endif
