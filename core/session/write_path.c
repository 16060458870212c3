/* Chooses each worker's write path, by what was asked for and what works. */
#include "core/output/io_probe.h"
#include "core/session/capture.h"

static bool has_one_sample_ring(const struct rs_source *source, size_t worker)
{
	size_t forward = 0, backward = 0;

	for (size_t i = 0; i < source->ring_count; i++) {
		if (source->rings[i].worker == worker) {
			forward += source->rings[i].kind == RS_RING_SAMPLES;
			backward += source->rings[i].kind == RS_RING_OVERWRITE;
		}
	}
	return forward == 1 && !backward;
}

static enum rs_caching caching_of(const struct rs_output *output,
				  const struct rs_io_support *support, bool direct)
{
	if (output->directory < 0)
		return RS_CACHING_UNMANAGED;
	if (direct && !support->direct)
		return RS_CACHING_DIRECT;
	/* Space is not allocated ahead where there is no disk, or no space to spare. */
	return support->direct || rs_budget_bound(&output->budget) ? RS_CACHING_WRITE_BEHIND
								   : RS_CACHING_PREALLOCATED;
}

static void choose_path(struct rs_capture *capture, const struct rs_output *output,
			struct rs_worker *worker, const struct rs_io_support *support, bool staged)
{
	struct rs_worker_status *status = &capture->workers[worker->index];
	const bool sync = capture->pool.setup.sync || worker->uring_error || output->uring_error;

	worker->sink_kind = staged ? RS_SINK_STAGED : RS_SINK_ZERO_COPY;
	if (!staged && !sync && !support->ring_direct && !capture->config->no_ring_direct &&
	    has_one_sample_ring(capture->source, worker->index))
		worker->sink_kind = RS_SINK_DIRECT;
	/* A direct write would hold a blocking worker for as long as the disk takes. */
	worker->caching =
		caching_of(output, support, worker->sink_kind != RS_SINK_ZERO_COPY && !sync);
	worker->staged_caching = caching_of(output, support, !sync);
	/* A worker that blocks in its own writes gains nothing from a backlog. */
	worker->may_stage = capture->config->io == RS_IO_AUTO && output->may_stall &&
			    (!sync || output->pipe_writer);
	status->direct = worker->caching == RS_CACHING_DIRECT;
	status->io = sync ? RS_IO_SYNC : staged ? RS_IO_STAGED : RS_IO_ZERO_COPY;
	if (capture->io != RS_IO_SYNC)
		capture->io = status->io;
}

int rs_capture_choose_paths(struct rs_capture *capture, const struct rs_output *output,
			    struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	struct rs_worker_pool *pool = &capture->pool;
	struct rs_io_support support = { .direct = -EINVAL, .ring_direct = -EINVAL };
	bool staged = config->io == RS_IO_STAGED || config->compression_level || config->unwind;
	const int result = output->directory < 0
				   ? 0
				   : rs_io_probe_at(output->directory,
						    capture->source->rings[0].data, &support);

	if (result) {
		rs_output_explain(output, result, true, error);
		return result;
	}
	if (support.ring_buffered && !staged) {
		if (config->io == RS_IO_ZERO_COPY)
			return rs_fail(error, support.ring_buffered,
				       "--io=zero-copy cannot work: the file system of %s takes no "
				       "write from a perf ring (%m). Use --io=staged.",
				       output->path);
		rs_notify(&config->notices, RS_NOTICE_INFO,
			  "copying first, since the file system of %s takes no write from a perf "
			  "ring.",
			  output->path);
		staged = true;
	}
	for (size_t i = 0; i < pool->count; i++)
		choose_path(capture, output, &pool->workers[i], &support, staged);
	pool->setup.staging.compression_level = config->compression_level;
	pool->setup.staging.whole_frames = output->pipe_writer != NULL;
	pool->setup.staging.header = &capture->header;
	pool->setup.may_compress = config->io == RS_IO_AUTO && output->may_compress &&
				   !config->compression_level && !config->no_compression &&
				   !config->unwind;
	return 0;
}
