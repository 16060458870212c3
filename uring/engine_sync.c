#include "uring/engine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#define EVENTS_AT_ONCE 32
#define SLEEP_MICROSECONDS 10000

struct sync_engine {
	struct rs_engine base;
	int epoll;
	struct rs_io_queue queue;
};

static void sync_submit(struct rs_engine *engine, struct rs_io *io)
{
	rs_io_queue_push(&((struct sync_engine *)engine)->queue, io);
}

static int sync_watch(struct rs_engine *engine, struct rs_watch *watch)
{
	const struct sync_engine *self = (struct sync_engine *)engine;
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.ptr = watch };

	return epoll_ctl(self->epoll, EPOLL_CTL_ADD, watch->fd, &event) ? -errno : 0;
}

static void sync_unwatch(struct rs_engine *engine, struct rs_watch *watch)
{
	epoll_ctl(((struct sync_engine *)engine)->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
}

int64_t rs_io_perform(const struct rs_io *io)
{
	const off_t offset = (off_t)io->offset;
	ssize_t result;

	/* Waiting for the writeback would hold the caller, so only earlier ranges are evicted. */
	if (io->kind == RS_IO_DROP_CACHE)
		return offset ? -posix_fadvise(io->fd, 0, offset, POSIX_FADV_DONTNEED) : 0;
	if (io->kind == RS_IO_WRITE_BACK)
		result = sync_file_range(io->fd, offset, io->length, SYNC_FILE_RANGE_WRITE);
	else if (io->kind == RS_IO_ALLOCATE)
		result = fallocate(io->fd, FALLOC_FL_KEEP_SIZE, offset, io->length);
	else
		result = pwritev2(io->fd, io->parts, io->part_count, offset, 0);
	return result < 0 ? -errno : result;
}

int rs_engine_sleep(int error)
{
	usleep(SLEEP_MICROSECONDS);
	return error;
}

static int sync_wait(struct rs_engine *engine, uint64_t nanoseconds)
{
	struct sync_engine *self = (struct sync_engine *)engine;
	struct epoll_event events[EVENTS_AT_ONCE];
	/* One at a time, so that the caller can drain and submit between them. */
	struct rs_io *io = rs_io_queue_pop(&self->queue);

	if (io)
		io->done(io, rs_io_perform(io));
	const int count = epoll_wait(self->epoll, events, EVENTS_AT_ONCE,
				     io ? 0 : (int)((nanoseconds + 999999) / 1000000));

	if (count < 0)
		return errno == EINTR ? 0 : rs_engine_sleep(-errno);
	for (int i = 0; i < count; i++) {
		struct rs_watch *watch = events[i].data.ptr;
		const bool hung_up = events[i].events & (EPOLLHUP | EPOLLERR);

		if (hung_up)
			sync_unwatch(engine, watch);
		watch->ready(watch, hung_up);
	}
	return 0;
}

static void sync_destroy(struct rs_engine *engine)
{
	close(((struct sync_engine *)engine)->epoll);
	free(engine);
}

int rs_sync_engine_create(struct rs_engine **engine)
{
	static const struct rs_engine_ops ops = {
		.submit = sync_submit,
		.watch = sync_watch,
		.unwatch = sync_unwatch,
		.wait = sync_wait,
		.destroy = sync_destroy,
	};
	const int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0)
		return -errno;
	struct sync_engine *made = calloc(1, sizeof(*made));

	if (!made) {
		close(epoll);
		return -ENOMEM;
	}
	made->base.ops = &ops;
	made->epoll = epoll;
	*engine = &made->base;
	return 0;
}
