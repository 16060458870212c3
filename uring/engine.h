/*
 * An engine starts writes and waits for them and for readable fds. It belongs to the thread that
 * created it, and calls every handler from rs_engine_ops.wait.
 */
#ifndef RS_URING_ENGINE_H
#define RS_URING_ENGINE_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define RS_NO_OFFSET UINT64_MAX /* write at the file position, as a pipe needs */

enum rs_io_kind {
	RS_IO_WRITE,
	/* These take `length` bytes at `offset`. */
	RS_IO_ALLOCATE, /* without changing the file's size */
	RS_IO_WRITE_BACK,
	RS_IO_DROP_CACHE, /* of what has been written back */
};

/* Belongs to the engine from submit until `done`, as does all that it points to. */
struct rs_io {
	enum rs_io_kind kind;
	int fd;
	uint64_t offset;
	uint32_t length;
	struct iovec *parts;
	int part_count;
	/* `result` is the bytes written, which may be too few, or a negative errno. */
	void (*done)(struct rs_io *io, int64_t result);

	/* For the engine's own use. */
	struct rs_io *next;
	struct rs_engine *origin;
	int64_t result;
};

/*
 * An fd to wait for, edge-triggered. After `ready` is told of a hang-up, it is not called again. A
 * perf event reports each wake-up to one poll only, so read its ring after you start to watch it.
 */
struct rs_watch {
	int fd;
	void (*ready)(struct rs_watch *watch, bool hung_up);

	/* For the engine's own use. */
	unsigned int generation;
	struct rs_watch *next;
};

struct rs_engine;

struct rs_engine_ops {
	/* Takes effect at the next wait, or sooner. */
	void (*submit)(struct rs_engine *engine, struct rs_io *io);
	/* Takes effect at once. */
	int (*watch)(struct rs_engine *engine, struct rs_watch *watch);
	/* For the watch's own handler, which is not called again until the fd is watched anew. */
	void (*unwatch)(struct rs_engine *engine, struct rs_watch *watch);
	/*
	 * Returns 0 once it has called a handler or the time is up, and sometimes sooner. A
	 * negative errno means that the engine is broken: every request then fails, no watch fires,
	 * and each wait is a short sleep.
	 */
	int (*wait)(struct rs_engine *engine, uint64_t nanoseconds);
	/* Nothing may be in flight. */
	void (*destroy)(struct rs_engine *engine);
};

struct rs_engine {
	const struct rs_engine_ops *ops;
};

/* Both give 0 or a negative errno. The kernel's io-wq threads get the caller's affinity. */
int rs_uring_engine_create(struct rs_engine **engine);
/* Carries its requests out with blocking system calls, from within `wait`. */
int rs_sync_engine_create(struct rs_engine **engine);

/* Carries out one request with a blocking system call, and returns what `done` would be given. */
int64_t rs_io_perform(const struct rs_io *io);

/* What a broken engine does in place of a wait, so that its caller does not spin. */
int rs_engine_sleep(int error);

/* First in, first out. Zeroed means empty. */
struct rs_io_queue {
	struct rs_io *first;
	struct rs_io *last;
};

static inline void rs_io_queue_push(struct rs_io_queue *queue, struct rs_io *io)
{
	io->next = NULL;
	if (queue->first)
		queue->last->next = io;
	else
		queue->first = io;
	queue->last = io;
}

static inline struct rs_io *rs_io_queue_pop(struct rs_io_queue *queue)
{
	struct rs_io *io = queue->first;

	if (io)
		queue->first = io->next;
	return io;
}

#endif
