/*
 * The outputs that are one stream of records in perf's pipe format: standard output, and nowhere.
 */
#include "core/output/stream.h"
#include "core/base/thread.h"
#include "core/format/compress.h"

#include <fcntl.h>

/* Beside the loss totals, a stream ends with its metadata and a round. */
#define ENDING_EXTRA 512

static void *write_pipe(void *argument)
{
	struct rs_stream_output *self = argument;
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

static int start_writer(struct rs_stream_output *self, int fd)
{
	int result = rs_pipe_writer_create(fd, &self->base.pipe_writer);

	if (result || (result = rs_thread_start(&self->thread, "rs-pipe", write_pipe, self)))
		return result;
	self->has_thread = true;
	TEMP_FAILURE_RETRY(sem_wait(&self->started));
	return self->start_error;
}

int rs_stream_output_init(struct rs_stream_output *self, int fd, struct ringspool_error *error)
{
	const int level = self->base.setup.compression_level;

	sem_init(&self->started, 0, 0);
	if (level && !(self->compressor = rs_compressor_create(level)))
		return rs_out_of_memory(error);
	self->base.needs_rounds = self->base.may_stall = fd >= 0;
	const int result = fd >= 0 ? start_writer(self, fd) : 0;

	return result ? rs_fail(error, result,
				"cannot start the thread that writes: %m. Check ulimit -u.")
		      : 0;
}

void rs_stream_output_deinit(struct rs_stream_output *self)
{
	rs_stream_output_stop(self);
	rs_pipe_writer_destroy(self->base.pipe_writer);
	rs_compressor_destroy(self->compressor);
}

int rs_stream_output_stop(struct rs_stream_output *self)
{
	if (!self->has_thread)
		return 0;
	self->has_thread = false;
	rs_pipe_writer_close(self->base.pipe_writer);
	pthread_join(self->thread, NULL);
	return rs_pipe_writer_error(self->base.pipe_writer);
}

int rs_stream_output_send(struct rs_output *output, const void *bytes, size_t size)
{
	output->bytes_written += size;
	return size && output->pipe_writer ? rs_pipe_writer_send(output->pipe_writer, bytes, size)
					   : 0;
}

static int send_charged(struct rs_output *output, const void *bytes, size_t size)
{
	return rs_budget_charge(&output->budget, size) ? rs_stream_output_send(output, bytes, size)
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

int rs_stream_output_append(struct rs_output *output, enum rs_records_kind kind,
			    const void *records, size_t size)
{
	const struct rs_stream_output *self = (struct rs_stream_output *)output;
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
	const struct rs_stream_output *self = context;
	const int result = rs_stream_output_stop(context);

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
				 ?: rs_stream_output_send(output, ending->records.data,
							  ending->records.size);
	const int finished = rs_loop_run_on_thread(output->setup.loop, finish_stream, output);

	ending->whole = !sent && !finished;
	return sent ?: finished;
}

static void stream_destroy(struct rs_output *output)
{
	struct rs_stream_output *self = (struct rs_stream_output *)output;

	rs_stream_output_deinit(self);
	rs_close(&output->shared_file);
	free(self);
}

int rs_stream_output_create(const struct rs_output *base, enum rs_stream_kind kind,
			    struct rs_output **output, struct ringspool_error *error)
{
	static const struct rs_output_ops ops = {
		.open = stream_open,
		.append = rs_stream_output_append,
		.close = stream_close,
		.tend = stream_tend,
		.destroy = stream_destroy,
	};
	if (kind == RS_STREAM_STDOUT && isatty(STDOUT_FILENO))
		return rs_refuse(error,
				 "-o - writes binary data, and standard output is a terminal. "
				 "Pipe it to a command or redirect it to a file.");
	struct rs_stream_output *self = rs_output_allocate(base, &ops, sizeof(*self));

	if (!self)
		return rs_out_of_memory(error);
	*output = &self->base;
	if (kind == RS_STREAM_NULL &&
	    (self->base.shared_file = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0)
		return rs_fail(error, -errno, "cannot open /dev/null: %m.");
	self->base.takes_stdout = self->base.may_compress = kind == RS_STREAM_STDOUT;
	return rs_stream_output_init(self, kind == RS_STREAM_STDOUT ? STDOUT_FILENO : -1, error);
}
