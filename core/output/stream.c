/* The outputs that are one stream of records in perf's pipe format: standard output, and nowhere.
 */
#include "core/base/thread.h"
#include "core/format/compress.h"
#include "core/output/kinds.h"

#include <fcntl.h>
#include <semaphore.h>

/* Beside the loss totals, a stream ends with its metadata and a round. */
#define ENDING_EXTRA 512

struct stream_output {
	struct rs_output base;
	struct rs_compressor *compressor; /* or NULL */
	pthread_t thread;
	bool has_thread;
	sem_t started;
	int start_error;
};

static void *write_pipe(void *argument)
{
	struct stream_output *self = argument;
	struct rs_engine *engine = NULL;

	if (self->base.setup.sync || (self->base.uring_error = rs_uring_engine_create(&engine)))
		self->start_error = rs_sync_engine_create(&engine);
	sem_post(&self->started);
	if (engine) {
		rs_pipe_writer_run(self->base.pipe_writer, engine);
		engine->ops->destroy(engine);
	}
	return NULL;
}

static int start_writer(struct stream_output *self, int fd)
{
	int result = rs_pipe_writer_create(fd, &self->base.pipe_writer);

	if (result || (result = rs_thread_start(&self->thread, "rs-pipe", write_pipe, self)))
		return result;
	self->has_thread = true;
	TEMP_FAILURE_RETRY(sem_wait(&self->started));
	return self->start_error;
}

/* Returns once all that was sent is written. */
static int stop_writer(void *context)
{
	struct stream_output *self = context;

	if (!self->has_thread)
		return 0;
	self->has_thread = false;
	rs_pipe_writer_close(self->base.pipe_writer);
	pthread_join(self->thread, NULL);
	return rs_pipe_writer_error(self->base.pipe_writer);
}

static int send_bytes(struct rs_output *output, const void *bytes, size_t size)
{
	output->bytes_written += size;
	return size && output->pipe_writer ? rs_pipe_writer_send(output->pipe_writer, bytes, size)
					   : 0;
}

static int send_charged(struct rs_output *output, const void *bytes, size_t size)
{
	return rs_budget_charge(&output->budget, size) ? send_bytes(output, bytes, size)
						       : RS_NO_ROOM;
}

static int stream_open(struct rs_output *output, const struct rs_header *header, size_t workers,
		       uint64_t ending_room)
{
	RS_AUTO_BUFFER struct rs_buffer start = { 0 };
	const int result = rs_header_encode_pipe(header, &start);

	(void)workers;
	output->segments = 1;
	if (result || !rs_budget_charge(&output->budget, ending_room + ENDING_EXTRA))
		return result ?: RS_NO_ROOM;
	return send_charged(output, start.data, start.size);
}

static int stream_append(struct rs_output *output, enum rs_records_kind kind, const void *records,
			 size_t size)
{
	const struct stream_output *self = (struct stream_output *)output;
	RS_AUTO_BUFFER struct rs_buffer packed = { 0 };

	if (!self->compressor || kind != RS_RECORDS_TASKS)
		return send_charged(output, records, size);
	return rs_compress_records(self->compressor, records, size, true, &packed)
		       ?: send_charged(output, packed.data, packed.size);
}

static int stream_tend(struct rs_output *output)
{
	return output->pipe_writer ? rs_pipe_writer_error(output->pipe_writer) : 0;
}

static int finish_stream(void *context)
{
	const struct stream_output *self = context;
	const int result = stop_writer(context);

	/* Standard output may be a file. */
	if (!result && self->base.takes_stdout && fsync(STDOUT_FILENO) && errno != EINVAL &&
	    errno != EROFS)
		return -errno;
	return result;
}

static int stream_close(struct rs_output *output, struct rs_ending *ending)
{
	rs_metadata_put_record(&ending->records, &ending->metadata);
	const int sent = rs_buffer_status(&ending->records)
				 ?: send_bytes(output, ending->records.data, ending->records.size);
	const int finished = rs_loop_run_on_thread(output->setup.loop, finish_stream, output);

	ending->whole = !sent && !finished;
	return sent ?: finished;
}

static void stream_destroy(struct rs_output *output)
{
	struct stream_output *self = (struct stream_output *)output;

	stop_writer(self);
	rs_pipe_writer_destroy(output->pipe_writer);
	rs_compressor_destroy(self->compressor);
	rs_close(&output->shared_file);
	sem_destroy(&self->started);
	free(self);
}

int rs_stream_output_create(const struct rs_output *base, enum rs_stream_kind kind,
			    struct rs_output **output, struct ringspool_error *error)
{
	static const struct rs_output_ops ops = {
		.open = stream_open,
		.append = stream_append,
		.close = stream_close,
		.tend = stream_tend,
		.destroy = stream_destroy,
	};
	const int level = base->setup.compression_level;

	if (kind == RS_STREAM_STDOUT && isatty(STDOUT_FILENO))
		return rs_refuse(error,
				 "-o - writes binary data, and standard output is a terminal. "
				 "Pipe it to a command or redirect it to a file.");
	struct stream_output *self = rs_output_allocate(base, &ops, sizeof(*self));

	if (!self)
		return rs_out_of_memory(error);
	*output = &self->base;
	sem_init(&self->started, 0, 0);
	if (level && !(self->compressor = rs_compressor_create(level)))
		return rs_out_of_memory(error);
	if (kind == RS_STREAM_NULL)
		return (self->base.shared_file = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0
			       ? rs_fail(error, -errno, "cannot open /dev/null: %m.")
			       : 0;
	self->base.takes_stdout = self->base.needs_rounds = true;
	self->base.may_stall = self->base.may_compress = true;
	const int result = start_writer(self, STDOUT_FILENO);

	return result ? rs_fail(error, result, "cannot start the pipe's writer: %m. Check ulimit.")
		      : 0;
}
