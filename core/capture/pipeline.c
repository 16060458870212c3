#include "core/capture/pipeline.h"

void rs_pipeline_begin(struct rs_pipeline *pipeline, bool whole)
{
	pipeline->in_pass = true;
	pipeline->whole = whole;
}

/* Task records go first: if room runs out, the samples that were written still have names. */
static struct rs_ring *next_ring(struct rs_pipeline *pipeline)
{
	struct rs_ring *chosen = NULL;

	for (size_t i = 0; i < pipeline->ring_count; i++) {
		struct rs_ring *ring = pipeline->rings[(pipeline->turn + i) % pipeline->ring_count];

		if (ring->claimed < ring->goal && ring->kind == RS_RING_TASKS)
			return ring;
		if (ring->claimed < ring->goal && !chosen)
			chosen = ring;
	}
	return chosen;
}

enum rs_pass_state rs_pipeline_pump(struct rs_pipeline *pipeline)
{
	struct rs_sink *sink = pipeline->sink;
	enum rs_take took = RS_TAKE_SOME;
	bool just_took = false;

	if (!pipeline->in_pass)
		return RS_PASS_DONE;
	for (struct rs_ring *ring; !sink->writer->spool.error && (ring = next_ring(pipeline));) {
		took = sink->ops->take(sink, ring);
		if (took != RS_TAKE_SOME)
			break;
		just_took = true;
		/* Rings take turns, so that a flooded one does not let the others overflow. */
		pipeline->turn = ring->number + 1;
	}
	if (sink->writer->spool.error) {
		rs_pipeline_abandon(pipeline, true);
		return RS_PASS_DONE;
	}
	if (took == RS_TAKE_SOME && just_took && pipeline->whole)
		sink->ops->end_pass(sink);
	sink->ops->pause(sink);
	pipeline->in_pass = took != RS_TAKE_SOME;
	if (took == RS_TAKE_SOME)
		return RS_PASS_DONE;
	return took == RS_TAKE_BUSY ? RS_PASS_BUSY : RS_PASS_NO_QUOTA;
}

void rs_pipeline_abandon(struct rs_pipeline *pipeline, bool discard)
{
	const struct rs_writer *writer = pipeline->sink->writer;

	pipeline->in_pass = false;
	for (size_t i = 0; discard && i < pipeline->ring_count; i++) {
		struct rs_ring *ring = pipeline->rings[i];

		ring->dropped += rs_ring_claim(ring, SIZE_MAX).samples;
		/* Otherwise writes that will be kept may still point into the ring. */
		if (writer->spool.error)
			rs_ring_release(ring, ring->claimed);
	}
}
