#include "core/session/capture.h"

#include "core/base/files.h"
#include "core/binfile/build_id.h"
#include "core/events/clock.h"
#include "core/format/compress.h"
#include "core/format/features.h"
#include "core/source/kernel.h"
#include "core/topology/machine.h"
#include "core/topology/memory.h"

/* The shares of the available memory that the backlog and the staged buffers may take. */
#define BACKLOG_SHARE 8
#define BUFFERS_SHARE 8

static bool any_event(const struct rs_record_config *config, enum rs_ring_kind kind)
{
	for (size_t i = 0; !config->make_source && i < config->events->count; i++)
		if (config->events->list[i].ring == kind)
			return true;
	return false;
}

static int make_plan(struct rs_capture *capture, const char *threads, struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;

	return rs_plan_init(&capture->plan, threads,
			    config->target.has_cpus ? &config->target.cpus : NULL, &config->notices,
			    error);
}

int rs_capture_configure(struct rs_capture *capture, struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	struct rs_sampling sampling = config->sampling;
	int result = 0;

	sampling.unwound = config->unwind;
	if (config->io == RS_IO_ZERO_COPY && config->compression_level)
		return rs_refuse(error, "--io=zero-copy writes the rings as they are, so it cannot "
					"compress. Use --io=staged with -z, or leave out --io.");
	if (config->io == RS_IO_ZERO_COPY && config->unwind)
		return rs_refuse(error, "--io=zero-copy writes the rings as they are, so it cannot "
					"unwind. Leave out --io.");
	if (!config->make_source &&
	    !(result = rs_target_scope(&config->target, config->command != NULL,
				       config->start_disabled, &capture->scope, error)))
		result = rs_events_configure(config->events, &sampling, &capture->scope,
					     &config->notices, error);
	if (result)
		return result;
	capture->has_overwrite = any_event(config, RS_RING_OVERWRITE);
	capture->has_trigger = any_event(config, RS_RING_TRIGGER);
	capture->only_overwrite = capture->has_overwrite && !any_event(config, RS_RING_SAMPLES);
	return make_plan(capture, config->threads, error);
}

/* Unless the user has chosen the workers, a limit on threads or fds means that there are fewer. */
static int start_workers(struct rs_capture *capture, const struct rs_output *output,
			 struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	struct rs_worker_pool *pool = &capture->pool;

	pool->setup = (struct rs_worker_setup){ .pipe_writer = output->pipe_writer,
						.sync = config->io == RS_IO_SYNC,
						.realtime_priority = config->realtime_priority,
						.epoch = rs_now(CLOCK_MONOTONIC),
						.backlog = &capture->backlog };
	const struct rs_worker_pool unstarted = *pool;
	const int result = rs_worker_pool_init(pool, &capture->plan, error);

	if ((result != -EAGAIN && result != -EMFILE) || config->threads ||
	    capture->plan.worker_count == 1)
		return result;
	errno = -result;
	rs_notify(&config->notices, RS_NOTICE_INFO,
		  "recording with --threads=package, since %zu workers cannot start: %m.",
		  capture->plan.worker_count);
	rs_worker_pool_deinit(pool);
	*pool = unstarted;
	rs_plan_deinit(&capture->plan);
	return make_plan(capture, "package", error)
		       ?: rs_worker_pool_init(pool, &capture->plan, error);
}

static const char *uring_remedy(int code)
{
	if (code == -ENOMEM)
		return "Raise the locked memory limit with ulimit -l.";
	if (code == -EMFILE)
		return "Raise the fd limit with ulimit -n.";
	if (code == -EOPNOTSUPP)
		return "It needs Linux 5.13.";
	if (code == -EPERM && rs_read_number(0, "/proc/sys/kernel/io_uring_disabled"))
		return "To switch it on: sudo sysctl kernel.io_uring_disabled=0";
	return "A container's seccomp profile may forbid it.";
}

static int check_uring(const struct rs_capture *capture, const struct rs_output *output,
		       struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	const int code = output->uring_error ?: rs_worker_pool_uring_error(&capture->pool);

	if (code && config->io != RS_IO_AUTO)
		return rs_fail(error, code,
			       "--io=%s needs io_uring, which cannot be set up: %m. --io=sync "
			       "does without it. %s",
			       rs_io_path_name(config->io), uring_remedy(code));
	errno = -code;
	if (code)
		rs_notify(&config->notices, RS_NOTICE_INFO,
			  "recording with --io=sync, since io_uring cannot be set up: %m. %s",
			  uring_remedy(code));
	return 0;
}

static int open_kernel_source(struct rs_capture *capture, const struct rs_output *output,
			      struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	const struct rs_budget *budget = &output->budget;
	const size_t workers = capture->pool.count;
	pid_t *tids = calloc(workers, sizeof(*tids));
	/* Limits are noticed at a write, so each ring has to be drained well within them. */
	const uint64_t limit = budget->segment_size ? budget->segment_size : budget->cap;
	const struct rs_kernel_source_config source = {
		.events = config->events,
		.scope = &capture->scope,
		.target = &config->target,
		.workload = capture->workload->pid,
		.plan = &capture->plan,
		.worker_tids = tids,
		.ring_size = config->ring_size,
		.most_watermark = limit ? rs_max(limit / 8 / workers, 4 * RS_KIB) : 0,
		.large_batches = config->unwind || config->compression_level,
		/*
		 * Under a cap, task records that waited in their ring would find no room left. A
		 * privileged program is noticed only while it runs.
		 */
		.tasks_can_wait = !budget->cap && !config->unwind && capture->scope.cpu_wide &&
				  (config->symbols == RS_SYMBOLS_NONE || !output->list),
		.notices = &config->notices,
	};

	if (!tids)
		return rs_out_of_memory(error);
	for (size_t i = 0; i < workers; i++)
		tids[i] = capture->pool.workers[i].tid;
	/* This comes before the rings, which may take all the memory that we can lock. */
	const int unread = config->events->list[0].attr.use_clockid ? 0 : rs_perf_clock_measure();
	const int result = rs_kernel_source_create(&source, &capture->source, error);

	free(tids);
	if (!result && unread)
		return rs_fail(error, unread, "cannot read perf's clock: %m. Use -k monotonic.");
	return result;
}

static int describe(struct rs_capture *capture, struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	struct rs_header *header = &capture->header;
	struct rs_build_id_entry kernel = { .cpumode = PERF_RECORD_MISC_KERNEL,
					    .pid = -1,
					    .path = "[kernel.kallsyms]" };
	const int result = capture->source->ops->describe(capture->source, header, error);

	if (result)
		return result;
	capture->pool.setup.clock = rs_clock_of(&header->events[0].attr);
	if (config->compression_level)
		rs_compression_set_feature(header, config->compression_level, 1);
	if (!rs_build_id_of_kernel(&kernel.build_id))
		rs_feature_add_build_id(header, &kernel);
	if (rs_machine_describe(header, config->command_line))
		return rs_out_of_memory(error);
	rs_clock_describe(header, capture->pool.setup.clock);
	return 0;
}

/* Where every sample has its time, or 0 if that differs between events. */
static size_t common_time_offset(const struct rs_header *header)
{
	const uint64_t before_time = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const uint64_t fields =
		header->events[0].attr.sample_type & (before_time | PERF_SAMPLE_TIME);

	for (size_t i = 0; i < header->event_count; i++)
		if ((header->events[i].attr.sample_type & (before_time | PERF_SAMPLE_TIME)) !=
		    fields)
			return 0;
	if (!(fields & PERF_SAMPLE_TIME))
		return 0;
	return sizeof(struct perf_event_header) +
	       sizeof(uint64_t) * (size_t)__builtin_popcountll(fields & before_time);
}

static void list_rings(struct rs_capture *capture)
{
	const struct rs_source *source = capture->source;
	struct rs_worker_setup *setup = &capture->pool.setup;

	for (size_t i = 0; i < capture->pool.count; i++)
		capture->workers[i].plan = &capture->plan.workers[i];
	for (size_t i = 0; i < source->ring_count; i++) {
		const struct rs_source_ring *ring = &source->rings[i];
		const struct rs_map_entry *event =
			rs_map_find(&capture->header.event_by_id, ring->id);

		if (ring->kind == RS_RING_TASKS && event) {
			capture->dummy = &capture->header.events[event->number];
			setup->build_ids = capture->dummy->attr.build_id;
		} else if (ring->kind == RS_RING_SAMPLES || ring->kind == RS_RING_OVERWRITE) {
			setup->ring_size = rs_max(setup->ring_size, ring->size);
			capture->workers[ring->worker].rings++;
		}
	}
}

/* The rings are mapped by now, so what is available is what they have left. */
static void share_out_memory(struct rs_capture *capture)
{
	const struct rs_record_config *config = capture->config;
	const uint64_t available = rs_memory_available();
	const uint64_t buffer = available / BUFFERS_SHARE / RS_STAGED_BUFFERS / capture->pool.count;
	size_t *size = &capture->pool.setup.staging.buffer_size;

	capture->backlog.limit = config->has_backlog ? config->backlog : available / BACKLOG_SHARE;
	*size = RS_MOST_STAGED_BUFFER;
	while (*size > buffer && *size > RS_LEAST_STAGED_BUFFER)
		*size /= 2;
}

static int start_unwinder(struct rs_capture *capture, struct ringspool_error *error)
{
	struct rs_header *written = &capture->written_header;
	const struct rs_live_unwinder_setup setup = { .header = &capture->header,
						      .dummy = capture->dummy,
						      .source = capture->source,
						      .clock = capture->pool.setup.clock,
						      .workers = capture->pool.count };
	bool has_dumps = false;

	for (size_t i = 0; i < written->event_count; i++) {
		has_dumps |= written->events[i].attr.sample_type & PERF_SAMPLE_STACK_USER;
		rs_attr_make_unwound(&written->events[i].attr);
	}
	if (!has_dumps || !capture->dummy)
		return rs_refuse(error, "--unwind needs stack dumps, and no event takes any. Leave "
					"out -g and --call-graph, or use --call-graph dwarf.");
	return rs_live_unwinder_create(&setup, &capture->pool.setup.staging.unwinder, error);
}

int rs_capture_open(struct rs_capture *capture, struct rs_output *output,
		    struct ringspool_error *error)
{
	const struct rs_record_config *config = capture->config;
	struct rs_worker_setup *setup = &capture->pool.setup;
	/* Every io_uring comes before any perf ring, since they share one locked-memory count. */
	int result = start_workers(capture, output, error) ?: check_uring(capture, output, error);

	if (result)
		return result;
	result = config->make_source ? config->make_source(config->source_context, &capture->plan,
							   &capture->source, error)
				     : open_kernel_source(capture, output, error);
	if (result || (result = describe(capture, error)))
		return result;
	capture->workers = calloc(capture->pool.count, sizeof(*capture->workers));
	capture->sampled = calloc(capture->header.event_count, sizeof(*capture->sampled));
	const bool trims_kallsyms =
		config->symbols == RS_SYMBOLS_AUTO && output->list && !output->rotates;

	if (trims_kallsyms)
		capture->kernel_addresses = calloc(1, sizeof(*capture->kernel_addresses));
	if (!capture->workers || !capture->sampled ||
	    (trims_kallsyms && !capture->kernel_addresses))
		return rs_out_of_memory(error);
	if (!config->make_source)
		setup->notes = (struct rs_sample_notes){ &capture->header, capture->sampled,
							 capture->kernel_addresses };
	setup->source = capture->source;
	setup->quota = rs_budget_quota(&output->budget);
	setup->time_offset = common_time_offset(&capture->header);
	list_rings(capture);
	share_out_memory(capture);
	if (rs_header_copy(&capture->written_header, &capture->header))
		return rs_out_of_memory(error);
	return config->unwind ? start_unwinder(capture, error) : 0;
}

void rs_capture_deinit(struct rs_capture *capture)
{
	rs_live_unwinder_destroy(capture->pool.setup.staging.unwinder);
	rs_header_deinit(&capture->written_header);
	if (capture->source)
		capture->source->ops->destroy(capture->source);
	rs_header_deinit(&capture->header);
	rs_plan_deinit(&capture->plan);
	free(capture->workers);
	free((void *)capture->sampled);
	free(capture->kernel_addresses);
}
