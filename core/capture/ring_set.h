/* A worker's rings: waiting on them, and passing their task records on to the I/O thread. */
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

	uint64_t complete; /* every older task record has been posted */
	bool due;          /* a ring has enough for a write */
	bool ring_filled;

	bool tasks_left;    /* in their rings, since the backlog was full */
	uint64_t tasks_due; /* when the task rings that woke are to be read, or UINT64_MAX */
	uint64_t last_task_wake;
	uint64_t routine_batches; /* of task records since the last urgent one */
};

/* Gives 0 or a negative errno. Needs deinit either way, after the engine is destroyed. */
int rs_ring_set_init(struct rs_ring_set *ring_set, struct rs_worker *worker,
		     struct rs_engine *engine);
void rs_ring_set_deinit(struct rs_ring_set *ring_set);

/* Posts new task records. Unless `urgent`, they stay in their rings while the backlog is full. */
void rs_ring_set_post_tasks(struct rs_ring_set *ring_set, bool urgent);
/*
 * Does that if task records are due, and returns how long until it has to be called again. It must
 * follow each wait of the engine. `now` is on CLOCK_MONOTONIC.
 */
uint64_t rs_ring_set_tend_tasks(struct rs_ring_set *ring_set, uint64_t now, bool urgent);

/* The most that any ring has gained since the last pass began. Also notes a ring that is full. */
uint64_t rs_ring_set_measure(struct rs_ring_set *ring_set);
/* Whether a ring is half full because the writes of earlier passes still hold it. */
bool rs_ring_set_lags(const struct rs_ring_set *ring_set);

/* Saves the overwrite rings into written ones. */
void rs_ring_set_snapshot(struct rs_ring_set *ring_set);

/* The times of the samples that were claimed since the last call. */
struct rs_time_bounds rs_ring_set_take_times(struct rs_ring_set *ring_set);
/* Adds the rings' part to a report whose low watermark is that of the forward rings. */
void rs_ring_set_report(struct rs_ring_set *ring_set, struct rs_worker_report *report);

#endif
