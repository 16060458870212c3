/* Drains a worker's rings into its sink, pass by pass. Never waits. */
#ifndef RS_CAPTURE_PIPELINE_H
#define RS_CAPTURE_PIPELINE_H

#include "core/capture/sink.h"

enum rs_pass_state {
	RS_PASS_DONE,
	RS_PASS_BUSY,     /* goes on when a write retires */
	RS_PASS_NO_QUOTA, /* goes on when the quota grows */
};

/* The caller fills in the first three members and zeroes the rest. */
struct rs_pipeline {
	struct rs_ring **rings;
	size_t ring_count;
	struct rs_sink *sink;

	bool in_pass;
	bool whole; /* the goals are the rings' heads, so the pass earns a mark */
	size_t turn;
};

/* Begins a pass up to each ring's goal, or carries the current one on to there. */
void rs_pipeline_begin(struct rs_pipeline *pipeline, bool whole);
enum rs_pass_state rs_pipeline_pump(struct rs_pipeline *pipeline);

/* Ends the pass where it stands. With `discard`, what is left of it is counted and released. */
void rs_pipeline_abandon(struct rs_pipeline *pipeline, bool discard);

#endif
