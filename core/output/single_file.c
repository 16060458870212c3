/* The output that is one ordinary perf.data file. It is a stream whose header is written twice. */
#include "core/base/files.h"
#include "core/output/stream.h"
#include "core/repair/repair.h"

#include <sys/file.h>

/* Room under a cap for the build ids that the last header gains. */
#define LATE_FEATURES (32 * RS_KIB)

struct file_output {
	struct rs_stream_output stream;
	struct rs_output_path path;
	int fd;
	bool installed, committed;
};

static int file_open(struct rs_output *output, const struct rs_header *header, size_t workers,
		     uint64_t ending_room)
{
	const struct file_output *self = (struct file_output *)output;
	RS_AUTO_BUFFER struct rs_buffer before = { 0 }, after = { 0 };
	const int result = rs_header_encode_file(header, 0, &before, &after);

	(void)workers;
	output->segments = 1;
	output->bytes_written = before.size;
	if (result || !rs_budget_charge(&output->budget,
					before.size + after.size + ending_room + LATE_FEATURES))
		return result ?: RS_NO_ROOM;
	return rs_write_all(self->fd, before.data, before.size);
}

static int file_publish(struct rs_output *output)
{
	struct file_output *self = (struct file_output *)output;

	rs_output_path_retire_earlier(&self->path);
	const int result = rs_output_path_install(&self->path, RS_OUTPUT_EARLIER);

	self->installed = !result;
	return result;
}

static void file_commit(struct rs_output *output)
{
	struct file_output *self = (struct file_output *)output;

	self->committed = true;
	rs_output_path_retire_earlier(&self->path);
}

static int file_tend(struct rs_output *output)
{
	return rs_is_unlinked(((struct file_output *)output)->fd)
		       ? RS_OUTPUT_REMOVED
		       : rs_pipe_writer_error(output->pipe_writer);
}

struct closing {
	struct file_output *self;
	struct rs_ending *ending;
};

static int write_last_header(struct file_output *self, const struct rs_ending *ending)
{
	struct rs_output *output = &self->stream.base;
	RS_AUTO_BUFFER struct rs_buffer before = { 0 }, after = { 0 };
	const uint64_t data_size = rs_pipe_writer_written(output->pipe_writer);
	struct rs_header header = { 0 };
	int result = rs_header_copy(&header, ending->header);

	if (output->store)
		rs_symbol_store_seal(output->store, true, &header);
	rs_metadata_set(&header, &ending->metadata);
	result = result ?: rs_header_encode_file(&header, data_size, &before, &after);
	rs_header_deinit(&header);
	output->bytes_written += after.size;
	/*
	 * The start says where the features are, so it is replaced only once they are on the disk.
	 */
	if (result || (result = rs_write_all(self->fd, after.data, after.size)))
		return result;
	if (fsync(self->fd))
		return -errno;
	return rs_write_at(self->fd, before.data, before.size, 0) ?: fsync(self->fd) ? -errno : 0;
}

static int finish_file(void *context)
{
	const struct closing *job = context;
	struct file_output *self = job->self;
	const struct rs_owner *owner = self->stream.base.setup.config->owner;
	const int result =
		rs_stream_output_stop(&self->stream) ?: write_last_header(self, job->ending);

	if (rs_is_unlinked(self->fd))
		return RS_OUTPUT_REMOVED;
	posix_fadvise(self->fd, 0, 0, POSIX_FADV_DONTNEED);
	rs_close(&self->fd);
	job->ending->whole =
		!result || !rs_repair_at(self->path.parent, self->path.name, true, NULL);
	const int given = owner ? rs_owner_give(owner, self->path.parent, self->path.name) : 0;

	return result ?: given ?: rs_output_path_sync(&self->path);
}

static int file_close(struct rs_output *output, struct rs_ending *ending)
{
	struct closing job = { (struct file_output *)output, ending };
	const struct perf_event_header round = { .type = RS_RECORD_FINISHED_ROUND,
						 .size = sizeof(round) };

	rs_buffer_put(&ending->records, &round, sizeof(round));
	const int sent = rs_stream_output_send(output, ending->records.data, ending->records.size);

	return rs_loop_run_on_thread(output->setup.loop, finish_file, &job) ?: sent;
}

static void file_destroy(struct rs_output *output)
{
	struct file_output *self = (struct file_output *)output;

	rs_stream_output_deinit(&self->stream);
	if (self->installed && !self->committed)
		rs_output_path_restore_earlier(&self->path);
	else if (!self->installed && self->fd >= 0)
		rs_output_path_remove(&self->path, RS_OUTPUT_NEW);
	rs_close(&self->fd);
	rs_output_path_deinit(&self->path);
	free(self);
}

int rs_file_output_create(const struct rs_output *base, struct rs_output **output,
			  struct ringspool_error *error)
{
	static const struct rs_output_ops ops = {
		.open = file_open,
		.append = rs_stream_output_append,
		.close = file_close,
		.publish = file_publish,
		.commit = file_commit,
		.tend = file_tend,
		.destroy = file_destroy,
	};
	struct file_output *self = rs_output_allocate(base, &ops, sizeof(*self));

	if (!self)
		return rs_out_of_memory(error);
	*output = &self->stream.base;
	self->fd = -1;
	const int result = rs_output_path_init(&self->path, base->path, base->setup.notices, error);

	if (result)
		return result;
	const struct rs_sibling name = rs_output_path_name(&self->path, RS_OUTPUT_NEW);

	rs_remove_tree(self->path.parent, name.text);
	if ((self->fd = openat(self->path.parent, name.text,
			       O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
		return rs_fail(error, -errno,
			       "cannot create %s: %m. Name a writable place with -o.", base->path);
	/* Tells `repair` that it is still being written. */
	flock(self->fd, LOCK_EX | LOCK_NB);
	/* The symbol store only finds build ids for the header. `archive` can keep the binaries. */
	(*output)->setup.symbols = RS_SYMBOLS_NONE;
	(*output)->symbols_directory = self->path.parent;
	return rs_stream_output_init(&self->stream, self->fd, error);
}
