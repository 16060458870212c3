#include "core/capture/pipeline.h"

struct rs_pass {
	struct rs_pass *next;
	uint64_t time;
	uint64_t ends[]; /* one for each ring */
};

static void append_pass(struct rs_pipeline *pipeline)
{
	struct rs_pass *pass = malloc(sizeof(*pass) + pipeline->ring_count * sizeof(*pass->ends));

	if (!pass)
		return;
	pass->next = NULL;
	*(pipeline->last ? &pipeline->last->next : &pipeline->first) = pass;
	pipeline->last = pass;
	pipeline->begun++;
}

/* Without the memory for another pass, the last one is made longer. */
void rs_pipeline_begin(struct rs_pipeline *pipeline, uint64_t time)
{
	if (rs_pipeline_in_pass(pipeline))
		append_pass(pipeline);
	else
		pipeline->begun++;
	struct rs_pass *pass = pipeline->last;

	*(pass ? &pass->time : &pipeline->pass_time) = time;
	for (size_t i = 0; i < pipeline->ring_count; i++) {
		struct rs_ring *ring = pipeline->rings[i];

		ring->seen = rs_ring_head(ring);
		*(pass ? &pass->ends[i] : &ring->end) = ring->seen;
	}
}

static void finish_pass(struct rs_pipeline *pipeline)
{
	struct rs_pass *next = pipeline->first;

	pipeline->finished++;
	pipeline->low_watermark = pipeline->pass_time;
	if (!next)
		return;
	pipeline->pass_time = next->time;
	for (size_t i = 0; i < pipeline->ring_count; i++)
		pipeline->rings[i]->end = next->ends[i];
	if (!(pipeline->first = next->next))
		pipeline->last = NULL;
	free(next);
}

/* Rings take turns, so that a flooded one does not let the others overflow. */
static struct rs_ring *next_ring(const struct rs_pipeline *pipeline)
{
	for (size_t i = 0; i < pipeline->ring_count; i++) {
		struct rs_ring *ring = pipeline->rings[(pipeline->turn + i) % pipeline->ring_count];

		if (ring->claimed < ring->end)
			return ring;
	}
	return NULL;
}

static bool can_spill(const struct rs_pipeline *pipeline)
{
	return pipeline->chunks && !pipeline->sink->borrows;
}

bool rs_pipeline_filling(const struct rs_pipeline *pipeline)
{
	for (size_t i = 0; can_spill(pipeline) && i < pipeline->ring_count; i++) {
		const struct rs_ring *ring = pipeline->rings[i];

		if (ring->kind == RS_RING_SAMPLES &&
		    rs_ring_head(ring) - ring->seen >= ring->size / 4)
			return true;
	}
	return false;
}

bool rs_pipeline_crowded(const struct rs_pipeline *pipeline)
{
	for (size_t i = 0; i < pipeline->ring_count; i++) {
		const struct rs_ring *ring = pipeline->rings[i];

		if (ring->kind == RS_RING_SAMPLES &&
		    ring->seen - ring->page->data_tail >= ring->size / 8 * 3)
			return true;
	}
	return false;
}

static enum rs_pass_state take_all(struct rs_pipeline *pipeline)
{
	struct rs_sink *sink = pipeline->sink;
	bool took = false;

	for (struct rs_ring *ring; !sink->writer->spool.error && (ring = next_ring(pipeline));) {
		if (took && rs_pipeline_filling(pipeline))
			return RS_PASS_YIELDED;
		switch (sink->ops->take(sink, ring)) {
		case RS_TAKE_BUSY:
			return RS_PASS_BUSY;
		case RS_TAKE_NO_QUOTA:
			return RS_PASS_NO_QUOTA;
		case RS_TAKE_WAITING:
			return RS_PASS_WAITING;
		case RS_TAKE_SOME:
			took = true;
			pipeline->turn = ring->number + 1;
		}
	}
	if (took && !sink->writer->spool.error)
		sink->ops->end_pass(sink);
	return RS_PASS_DONE;
}

enum rs_pass_state rs_pipeline_pump(struct rs_pipeline *pipeline)
{
	if (!rs_pipeline_in_pass(pipeline))
		return RS_PASS_DONE;
	const enum rs_pass_state state = take_all(pipeline);

	if (pipeline->sink->writer->spool.error) {
		rs_pipeline_discard(pipeline);
		return RS_PASS_DONE;
	}
	pipeline->sink->ops->pause(pipeline->sink);
	if (state == RS_PASS_DONE)
		finish_pass(pipeline);
	return state;
}

void rs_pipeline_spill(struct rs_pipeline *pipeline)
{
	for (size_t i = 0; can_spill(pipeline) && i < pipeline->ring_count; i++)
		if (pipeline->rings[i]->kind == RS_RING_SAMPLES)
			rs_ring_spill(pipeline->rings[i], pipeline->chunks);
}

void rs_pipeline_discard(struct rs_pipeline *pipeline)
{
	/* Writes that will be kept may still point into the rings. */
	const bool release = !pipeline->sink->borrows || pipeline->sink->writer->spool.error;

	while (rs_pipeline_in_pass(pipeline))
		finish_pass(pipeline);
	for (size_t i = 0; i < pipeline->ring_count; i++) {
		struct rs_ring *ring = pipeline->rings[i];

		for (struct rs_span span; (span = rs_ring_claim(ring, SIZE_MAX)).size;) {
			ring->dropped += span.samples;
			if (release)
				rs_ring_release(ring, ring->claimed);
		}
	}
}
