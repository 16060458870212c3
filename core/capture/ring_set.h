/* A worker's rings: waiting on them, and passing their task records to the main thread. */
#ifndef RS_CAPTURE_RING_SET_H
#define RS_CAPTURE_RING_SET_H

#include "core/capture/overwrite.h"
#include "core/capture/worker.h"

struct rs_ring_reader;

struct rs_ring_set {
	struct rs_worker *worker;
	struct rs_engine *engine;
	struct rs_ring_reader *readers;
	size_t reader_count;
	struct rs_ring **written; /* the rings that go to the worker's file, by their number */
	size_t written_count;
	size_t watched_count;

	uint64_t file_number; /* of the file that is being written, from 1 */
	uint64_t complete;    /* every older task record has been posted */
	bool due;             /* a ring has enough for a write */
	bool tasks_woke;
	bool ring_filled;
};

/* Gives 0 or a negative errno. Needs deinit either way, after the engine is destroyed. */
int rs_ring_set_init(struct rs_ring_set *ring_set, struct rs_worker *worker,
		     struct rs_engine *engine);
void rs_ring_set_deinit(struct rs_ring_set *ring_set);

/*
 * Posts new task records. Unless `urgent`, they stay in their rings while the main thread is far
 * behind, and false is returned.
 */
bool rs_ring_set_post_tasks(struct rs_ring_set *ring_set, bool urgent);

/* Sets each written ring's goal. Returns whether that is its head for all of them. */
bool rs_ring_set_sample_heads(struct rs_ring_set *ring_set, bool urgent);

/* Saves the overwrite rings into written ones. */
void rs_ring_set_snapshot(struct rs_ring_set *ring_set);

/* Adds the rings' part to a report whose low watermark is that of the forward rings. */
void rs_ring_set_report(struct rs_ring_set *ring_set, struct rs_worker_report *report);

#endif
