#include "uring/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <stdlib.h>

/* Small, since an io_uring counts against the same locked memory as the rings that it serves. */
#define QUEUE_ENTRIES 32
#define MOST_CPUS 8192
#define MOST_TRIES 100
/* The low bit of a completion's user data tells a watch from a write. */
#define WATCH_BIT UINT64_C(1)
/* The next two tell a watch's poll from its cancelled ones, which may complete a little later. */
#define GENERATION_BITS UINT64_C(6)

struct uring_engine {
	struct rs_engine base;
	struct io_uring ring;
	struct rs_io *in_flight;
	struct rs_watch *ended; /* those whose polls the kernel has ended */
	int error;              /* that broke the engine */
};

/* The kernel is short of memory or of room for completions, and may take the request later. */
static bool is_passing(int result)
{
	return result == -EAGAIN || result == -EBUSY || result == -ENOMEM;
}

/* NULL if the engine is broken. */
static struct io_uring_sqe *next_entry(struct uring_engine *self)
{
	struct io_uring_sqe *entry = NULL;

	for (int tries = 0; !self->error && !(entry = io_uring_get_sqe(&self->ring)); tries++) {
		const int result = io_uring_submit(&self->ring);

		if (result > 0 || result == -EINTR)
			continue;
		if (tries < MOST_TRIES && (!result || is_passing(result)))
			rs_engine_sleep(0);
		else
			self->error = result ? result : -EIO;
	}
	return entry;
}

static void uring_submit(struct rs_engine *engine, struct rs_io *io)
{
	struct uring_engine *self = (struct uring_engine *)engine;
	struct io_uring_sqe *entry = next_entry(self);

	io->next = self->in_flight;
	self->in_flight = io;
	if (!entry)
		return;
	if (io->kind == RS_IO_ALLOCATE)
		io_uring_prep_fallocate(entry, io->fd, FALLOC_FL_KEEP_SIZE, (off_t)io->offset,
					io->length);
	else if (io->kind == RS_IO_WRITE_BACK)
		io_uring_prep_sync_file_range(entry, io->fd, io->length, io->offset,
					      SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER);
	else if (io->kind == RS_IO_DROP_CACHE)
		io_uring_prep_fadvise(entry, io->fd, io->offset, io->length, POSIX_FADV_DONTNEED);
	else
		io_uring_prep_writev(entry, io->fd, io->parts, (unsigned int)io->part_count,
				     io->offset);
	/* Older kernels would otherwise block the submitter while the file system is frozen. */
	io_uring_sqe_set_flags(entry, IOSQE_ASYNC);
	io_uring_sqe_set_data(entry, io);
}

static uint64_t user_data_of(const struct rs_watch *watch)
{
	return (uintptr_t)watch | (watch->generation << 1 & GENERATION_BITS) | WATCH_BIT;
}

/*
 * When io_uring starts a poll, it checks whether the fd is readable. If a wake-up comes at the same
 * moment, it discards the answer and checks again, but a perf event says that it is readable only
 * once. So the poll starts here, before the caller reads the ring. It is always a multishot poll,
 * since the kernel may start a one-shot poll again at any time.
 */
static int uring_watch(struct rs_engine *engine, struct rs_watch *watch)
{
	struct uring_engine *self = (struct uring_engine *)engine;
	struct io_uring_sqe *entry = next_entry(self);

	if (!entry)
		return self->error;
	io_uring_prep_poll_multishot(entry, watch->fd, POLLIN);
	io_uring_sqe_set_data64(entry, user_data_of(watch));
	/* If this fails, the next wait submits the request or reports the error. */
	io_uring_submit_and_get_events(&self->ring);
	return 0;
}

static void uring_unwatch(struct rs_engine *engine, struct rs_watch *watch)
{
	struct io_uring_sqe *entry = next_entry((struct uring_engine *)engine);

	if (entry) {
		io_uring_prep_cancel64(entry, user_data_of(watch), 0);
		io_uring_sqe_set_data(entry, NULL);
	}
	watch->generation++;
}

static void complete_io(struct uring_engine *self, struct rs_io *io, int64_t result)
{
	struct rs_io **link = &self->in_flight;

	while (*link != io)
		link = &(*link)->next;
	*link = io->next;
	/*
	 * io_uring cancels a request when a limit on threads keeps it from starting an io-wq
	 * thread.
	 */
	io->done(io, result == -ECANCELED ? rs_io_perform(io) : result);
}

static void complete_watch(struct uring_engine *self, struct rs_watch *watch, int result, bool more)
{
	const bool hung_up = result < 0 ? result != -ECANCELED : result & (POLLHUP | POLLERR);

	if (!more && !hung_up) {
		watch->next = self->ended;
		self->ended = watch;
		return;
	}
	if (hung_up)
		uring_unwatch(&self->base, watch);
	watch->ready(watch, hung_up);
}

/* The kernel ends a poll whose completion overflows the queue, and would end a new one as well. */
static void restart_ended_polls(struct uring_engine *self)
{
	if (io_uring_cq_has_overflow(&self->ring))
		return;
	for (struct rs_watch *watch; (watch = self->ended);) {
		self->ended = watch->next;
		uring_watch(&self->base, watch);
		watch->ready(watch, false);
	}
}

static void reap(struct uring_engine *self)
{
	struct io_uring_cqe *completion;

	/* What the handlers cause is left for the next wait, so that the caller gets its turn. */
	for (unsigned int left = io_uring_cq_ready(&self->ring);
	     left && !io_uring_peek_cqe(&self->ring, &completion); left--) {
		const uint64_t data = completion->user_data;
		const int result = completion->res;
		const bool more = completion->flags & IORING_CQE_F_MORE;
		void *owner = (void *)(uintptr_t)(data & ~(WATCH_BIT | GENERATION_BITS));

		io_uring_cqe_seen(&self->ring, completion);
		if (data && !(data & WATCH_BIT))
			complete_io(self, owner, result);
		else if (data && data == user_data_of(owner))
			complete_watch(self, owner, result, more);
	}
}

static int uring_wait(struct rs_engine *engine, uint64_t nanoseconds)
{
	struct uring_engine *self = (struct uring_engine *)engine;
	struct __kernel_timespec timeout = { .tv_sec = (long long)(nanoseconds / 1000000000),
					     .tv_nsec = (long long)(nanoseconds % 1000000000) };
	struct io_uring_cqe *completion;

	if (!self->error) {
		const int waited = io_uring_submit_and_wait_timeout(&self->ring, &completion, 1,
								    &timeout, NULL);

		if (is_passing(waited))
			rs_engine_sleep(0);
		else if (waited < 0 && waited != -ETIME && waited != -EINTR)
			self->error = waited;
		reap(self);
		restart_ended_polls(self);
	}
	while (self->error && self->in_flight)
		complete_io(self, self->in_flight, self->error);
	return self->error ? rs_engine_sleep(self->error) : 0;
}

static void uring_destroy(struct rs_engine *engine)
{
	io_uring_queue_exit(&((struct uring_engine *)engine)->ring);
	free(engine);
}

static int set_up(struct io_uring *ring)
{
	/* Newest first. Each spares the owner interruptions; older kernels refuse them. */
	static const unsigned int flags[] = {
		IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN,
		IORING_SETUP_COOP_TASKRUN,
		0,
	};
	int result = -EINVAL;

	for (size_t i = 0; result == -EINVAL && i < sizeof(flags) / sizeof(flags[0]); i++)
		result = io_uring_queue_init(QUEUE_ENTRIES, ring, flags[i]);
	return result;
}

/* A sandbox may allow the set-up and forbid the use. */
static int try_out(struct io_uring *ring)
{
	struct io_uring_sqe *entry = io_uring_get_sqe(ring);

	/* This feature came with multishot polls, in Linux 5.13. */
	if (!(ring->features & IORING_FEAT_RSRC_TAGS))
		return -EOPNOTSUPP;
	io_uring_prep_nop(entry);
	io_uring_sqe_set_data(entry, NULL);
	const int result = io_uring_submit(ring);

	return result < 0 ? result : 0;
}

int rs_uring_engine_create(struct rs_engine **engine)
{
	static const struct rs_engine_ops ops = {
		.submit = uring_submit,
		.watch = uring_watch,
		.unwatch = uring_unwatch,
		.wait = uring_wait,
		.destroy = uring_destroy,
	};
	struct uring_engine *made = calloc(1, sizeof(*made));
	cpu_set_t affinity[MOST_CPUS / CPU_SETSIZE];

	if (!made)
		return -ENOMEM;
	int result = set_up(&made->ring);

	if (result) {
		free(made);
		return result;
	}
	made->base.ops = &ops;
	result = try_out(&made->ring);
	if (result) {
		uring_destroy(&made->base);
		return result;
	}
	/* Where this is refused, the writes still happen, wherever the kernel likes. */
	if (!sched_getaffinity(0, sizeof(affinity), affinity))
		io_uring_register_iowq_aff(&made->ring, sizeof(affinity), affinity);
	*engine = &made->base;
	return 0;
}
