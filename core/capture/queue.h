/* What workers tell the I/O thread. Nothing here takes a lock. */
#ifndef RS_CAPTURE_QUEUE_H
#define RS_CAPTURE_QUEUE_H

#include "core/capture/counts.h"

#include <stdatomic.h>
#include <sys/eventfd.h>

enum rs_queue_flag {
	RS_FLAG_FAILED = 1 << 0,          /* a write failed */
	RS_FLAG_WAITS_FOR_QUOTA = 1 << 1, /* a worker waits for quota */
	RS_FLAG_ALARM = 1 << 2,           /* the quota's alarm was passed */
	RS_FLAG_TRIGGER = 1 << 3,         /* a switch event happened */
	RS_FLAG_TARGETS_EXITED = 1 << 4,  /* the tasks of all of a worker's rings have gone */
};

struct rs_worker_report {
	struct rs_counts counts;   /* the loss is that of LOST records, and no dropped sample */
	uint64_t lost_by_hardware; /* which the worker's file itself records */
	uint64_t ring_direct_bytes;
	bool ring_filled;  /* a forward ring has been near enough to full to explain a loss */
	bool staged;       /* it copies from its rings, from the start or since it stepped up */
	bool compressed;   /* it has stepped up to compression at some time */
	uint64_t complete; /* every older task record has been posted */
	uint64_t low_watermark;     /* no older sample is still to be written */
	uint64_t overwritten_until; /* as in struct rs_metadata */
};

enum rs_message_kind {
	RS_MESSAGE_TASKS,
	RS_MESSAGE_REPORT,
};

/* From malloc. The I/O thread frees it. */
struct rs_message {
	struct rs_message *next;
	enum rs_message_kind kind;
	size_t worker;
	struct rs_worker_report report;
	size_t size; /* of the task records, which count against the backlog */
	_Alignas(8) uint8_t records[];
};

struct rs_queue {
	int doorbell; /* an eventfd */
	_Atomic(struct rs_message *) newest;
	atomic_uint flags;      /* enum rs_queue_flag */
	atomic_size_t awaited;  /* acknowledgements that are still to come */
	atomic_bool tasks_wait; /* task records were posted, and nobody was woken for them */
};

static inline void rs_queue_wake(struct rs_queue *queue)
{
	eventfd_write(queue->doorbell, 1);
}

/* Does not wake the I/O thread. */
static inline void rs_queue_post(struct rs_queue *queue, struct rs_message *message)
{
	message->next = queue->newest;
	while (!atomic_compare_exchange_weak(&queue->newest, &message->next, message))
		;
}

/* Samples are about to be written, and the task records that name them should not lag behind. */
static inline void rs_queue_wake_for_tasks(struct rs_queue *queue)
{
	if (queue->tasks_wait && atomic_exchange(&queue->tasks_wait, false))
		rs_queue_wake(queue);
}

static inline void rs_queue_raise(struct rs_queue *queue, enum rs_queue_flag flags)
{
	if (!(atomic_fetch_or(&queue->flags, flags) & flags))
		rs_queue_wake(queue);
}

static inline void rs_queue_acknowledge(struct rs_queue *queue)
{
	if (--queue->awaited == 0)
		rs_queue_wake(queue);
}

/* All messages, oldest first. */
static inline struct rs_message *rs_queue_collect(struct rs_queue *queue)
{
	queue->tasks_wait = false;
	struct rs_message *oldest = NULL, *rest = atomic_exchange(&queue->newest, NULL);

	while (rest) {
		struct rs_message *message = rest;

		rest = message->next;
		message->next = oldest;
		oldest = message;
	}
	return oldest;
}

#endif
