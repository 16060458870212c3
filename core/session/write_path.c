/* Chooses each worker's write path, by what was asked for and what works. */
#include "core/output/io_probe.h"
#include "core/session/session.h"

#include <sys/resource.h>

int rs_session_check_io(const struct rs_record_config *config, struct ringspool_error *error)
{
	if (config->io == RS_IO_ZERO_COPY && config->compression_level)
		return rs_refuse(error, "--io=zero-copy writes the rings as they are, so it cannot "
					"compress. Use --io=staged with -z, or leave out --io.");
	return 0;
}

static const char *uring_remedy(int code)
{
	if (code == -ENOMEM)
		return "Raise the locked memory limit with ulimit -l.";
	if (code == -EMFILE)
		return "Raise the fd limit with ulimit -n.";
	if (code == -EOPNOTSUPP)
		return "It needs Linux 5.13.";
	return "A container's seccomp profile or the sysctl kernel.io_uring_disabled may forbid "
	       "it.";
}

int rs_session_check_uring(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	const int code = rs_worker_pool_uring_error(&recorder->pool);

	if (code && config->io != RS_IO_AUTO)
		return rs_fail(error, code,
			       "--io=%s needs io_uring, which cannot be set up: %m. %s Or use "
			       "--io=sync.",
			       rs_io_path_name(config->io), uring_remedy(code));
	errno = -code;
	if (code)
		rs_notify(&config->notices, RS_NOTICE_INFO,
			  "recording with --io=sync, since io_uring cannot be set up: %m. %s",
			  uring_remedy(code));
	return 0;
}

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

static void choose_path(struct rs_recorder *recorder, struct rs_worker *worker,
			const struct rs_io_support *support, bool staged)
{
	const struct rs_worker_pool *pool = &recorder->pool;
	struct rs_worker_status *status = &recorder->worker_status[worker->index];
	const bool sync = pool->setup.sync || worker->uring_error || pool->pipe_uring_error;

	worker->sink_kind = staged ? RS_SINK_STAGED : RS_SINK_ZERO_COPY;
	if (!staged && !sync && !support->ring_direct && !recorder->config->no_ring_direct &&
	    has_one_sample_ring(recorder->source, worker->index))
		worker->sink_kind = RS_SINK_DIRECT;
	/* A direct write would hold a blocking worker for as long as the disk takes. */
	status->direct = worker->sink_kind != RS_SINK_ZERO_COPY && !sync && !support->direct;
	if (recorder->destination != RS_TO_DIRECTORY)
		worker->caching = RS_CACHING_UNMANAGED;
	else if (status->direct)
		worker->caching = RS_CACHING_DIRECT;
	else if (support->direct || rs_budget_bound(&recorder->budget))
		worker->caching = RS_CACHING_WRITE_BEHIND; /* no disk, or no space to spare */
	else
		worker->caching = RS_CACHING_PREALLOCATED;
	status->io = sync ? RS_IO_SYNC : staged ? RS_IO_STAGED : RS_IO_ZERO_COPY;
	if (recorder->status.io != RS_IO_SYNC)
		recorder->status.io = status->io;
}

/* Registered buffers count against the locked memory that other recorders of this user need. */
static bool may_pin_buffers(void)
{
	struct rlimit limit;

	return !geteuid() ||
	       (!getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur == RLIM_INFINITY);
}

int rs_session_choose_paths(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	struct rs_worker_pool *pool = &recorder->pool;
	struct rs_io_support support = { .direct = -EINVAL, .ring_direct = -EINVAL };
	bool staged = config->io == RS_IO_STAGED || config->compression_level;

	if (recorder->open) {
		const int result = rs_io_probe_at(recorder->open->directory,
						  recorder->source->rings[0].data, &support);

		if (result) {
			rs_session_explain_write(recorder, result, error);
			return result;
		}
	}
	if (support.ring_buffered && !staged) {
		if (config->io == RS_IO_ZERO_COPY)
			return rs_fail(error, support.ring_buffered,
				       "--io=zero-copy cannot work: the file system of %s takes no "
				       "write from a perf ring (%m). Use --io=staged.",
				       recorder->output_path.path);
		rs_notify(&config->notices, RS_NOTICE_INFO,
			  "copying first, since the file system of %s takes no write from a perf "
			  "ring.",
			  recorder->output_path.path);
		staged = true;
	}
	for (size_t i = 0; i < pool->count; i++)
		choose_path(recorder, &pool->workers[i], &support, staged);
	pool->setup.staging = (struct rs_staging){
		.ring_size = recorder->status.ring_size,
		.register_buffers = may_pin_buffers(),
		.compression_level = config->compression_level,
		.whole_frames = recorder->destination == RS_TO_PIPE,
		.header = &recorder->header,
	};
	return 0;
}
