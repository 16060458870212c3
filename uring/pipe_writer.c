#include "uring/pipe_writer.h"

#include "uring/spool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define ONE_MINUTE UINT64_C(60000000000)

struct rs_pipe_writer {
	int fd;
	atomic_int error;
	atomic_uint_least64_t written;
	pthread_mutex_t lock; /* guards what follows, and each client's `finished` */
	pthread_cond_t changed;
	struct rs_io_queue waiting;
	bool closed;
};

struct client {
	struct rs_engine base;
	struct rs_pipe_writer *pipe_writer;
	struct rs_engine *waiter; /* does the client's waiting, and none of its writing */
	struct rs_watch doorbell;
	struct rs_io_queue finished;
};

struct copy {
	struct rs_io io;
	struct iovec part;
	char bytes[];
};

int rs_pipe_writer_create(int fd, struct rs_pipe_writer **pipe_writer)
{
	*pipe_writer = malloc(sizeof(**pipe_writer));
	if (!*pipe_writer)
		return -ENOMEM;
	**pipe_writer = (struct rs_pipe_writer){ .fd = fd,
						 .lock = PTHREAD_MUTEX_INITIALIZER,
						 .changed = PTHREAD_COND_INITIALIZER };
	return 0;
}

void rs_pipe_writer_destroy(struct rs_pipe_writer *pipe_writer)
{
	free(pipe_writer);
}

static void enqueue(struct rs_pipe_writer *pipe_writer, struct rs_io *io)
{
	pthread_mutex_lock(&pipe_writer->lock);
	rs_io_queue_push(&pipe_writer->waiting, io);
	pthread_cond_signal(&pipe_writer->changed);
	pthread_mutex_unlock(&pipe_writer->lock);
}

static struct rs_io *dequeue(struct rs_pipe_writer *pipe_writer)
{
	pthread_mutex_lock(&pipe_writer->lock);
	while (!pipe_writer->waiting.first && !pipe_writer->closed)
		pthread_cond_wait(&pipe_writer->changed, &pipe_writer->lock);
	struct rs_io *io = rs_io_queue_pop(&pipe_writer->waiting);

	pthread_mutex_unlock(&pipe_writer->lock);
	return io;
}

static void hand_back(struct rs_pipe_writer *pipe_writer, struct rs_io *io)
{
	struct client *client = (struct client *)io->origin;

	if (!client) {
		free(io);
		return;
	}
	pthread_mutex_lock(&pipe_writer->lock);
	rs_io_queue_push(&client->finished, io);
	eventfd_write(client->doorbell.fd, 1);
	pthread_mutex_unlock(&pipe_writer->lock);
}

static void ignore_retired(struct rs_spool *spool, struct rs_spool_write *write)
{
	(void)spool;
	(void)write;
}

void rs_pipe_writer_run(struct rs_pipe_writer *pipe_writer, struct rs_engine *engine)
{
	struct rs_spool spool = { .engine = engine, .retire = ignore_retired };
	struct rs_spool_file stream = { .fd = pipe_writer->fd };
	struct rs_spool_write write;

	for (struct rs_io *io; (io = dequeue(pipe_writer)); hand_back(pipe_writer, io)) {
		io->result = pipe_writer->error;
		if (io->result)
			continue;
		/* The submitter's spool uses the parts up itself, so it needs them unchanged. */
		struct iovec parts[UIO_MAXIOV];

		memcpy(parts, io->parts, (size_t)io->part_count * sizeof(*parts));
		write = (struct rs_spool_write){ .file = &stream,
						 .io = { .offset = RS_NO_OFFSET,

							 .parts = parts,
							 .part_count = io->part_count } };
		rs_spool_push(&spool, &write);
		int result = 0;

		while (stream.busy) {
			/* Someone else may have made the stream non-blocking. */
			poll(&(struct pollfd){ .fd = pipe_writer->fd, .events = POLLOUT }, 1, -1);
			result = engine->ops->wait(engine, ONE_MINUTE);
		}
		pipe_writer->error = result ? result : write.error;
		pipe_writer->written += write.written;
		io->result = write.written ? (int64_t)write.written : pipe_writer->error;
	}
}

void rs_pipe_writer_close(struct rs_pipe_writer *pipe_writer)
{
	pthread_mutex_lock(&pipe_writer->lock);
	pipe_writer->closed = true;
	pthread_cond_signal(&pipe_writer->changed);
	pthread_mutex_unlock(&pipe_writer->lock);
}

int rs_pipe_writer_send(struct rs_pipe_writer *pipe_writer, const void *bytes, size_t size)
{
	struct copy *copy = malloc(sizeof(*copy) + size);

	if (!copy)
		return -ENOMEM;
	copy->part =
		(struct iovec){ .iov_base = memcpy(copy->bytes, bytes, size), .iov_len = size };
	copy->io = (struct rs_io){ .parts = &copy->part, .part_count = 1 };
	enqueue(pipe_writer, &copy->io);
	return 0;
}

int rs_pipe_writer_error(struct rs_pipe_writer *pipe_writer)
{
	return pipe_writer->error;
}

uint64_t rs_pipe_writer_written(struct rs_pipe_writer *pipe_writer)
{
	return pipe_writer->written;
}

static void client_submit(struct rs_engine *engine, struct rs_io *io)
{
	io->origin = engine;
	enqueue(((struct client *)engine)->pipe_writer, io);
}

static int client_watch(struct rs_engine *engine, struct rs_watch *watch)
{
	struct rs_engine *waiter = ((struct client *)engine)->waiter;

	return waiter->ops->watch(waiter, watch);
}

static void client_unwatch(struct rs_engine *engine, struct rs_watch *watch)
{
	struct rs_engine *waiter = ((struct client *)engine)->waiter;

	waiter->ops->unwatch(waiter, watch);
}

static int client_wait(struct rs_engine *engine, uint64_t nanoseconds)
{
	struct rs_engine *waiter = ((struct client *)engine)->waiter;

	return waiter->ops->wait(waiter, nanoseconds);
}

static void client_collect(struct rs_watch *watch, bool hung_up)
{
	struct client *client = (void *)((char *)watch - offsetof(struct client, doorbell));

	(void)hung_up;
	pthread_mutex_lock(&client->pipe_writer->lock);
	struct rs_io_queue finished = client->finished;

	client->finished.first = NULL;
	pthread_mutex_unlock(&client->pipe_writer->lock);
	for (struct rs_io *io; (io = rs_io_queue_pop(&finished));)
		io->done(io, io->result);
}

static void client_destroy(struct rs_engine *engine)
{
	struct client *client = (struct client *)engine;

	if (client->waiter)
		client->waiter->ops->destroy(client->waiter);
	if (client->doorbell.fd >= 0)
		close(client->doorbell.fd);
	free(client);
}

int rs_pipe_writer_engine_create(struct rs_pipe_writer *pipe_writer, struct rs_engine **engine)
{
	static const struct rs_engine_ops ops = {
		.submit = client_submit,
		.watch = client_watch,
		.unwatch = client_unwatch,
		.wait = client_wait,
		.destroy = client_destroy,
	};
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return -ENOMEM;
	*client = (struct client){ .base.ops = &ops,
				   .pipe_writer = pipe_writer,
				   .doorbell = { .fd = eventfd(0, EFD_CLOEXEC),
						 .ready = client_collect } };
	int result = client->doorbell.fd < 0 ? -errno : rs_sync_engine_create(&client->waiter);

	if (client->waiter)
		result = client_watch(&client->base, &client->doorbell);
	if (result)
		client_destroy(&client->base);
	else
		*engine = &client->base;
	return result;
}
