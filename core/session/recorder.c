/* Setting a recorder up, starting it and taking it down. */
#include "core/binfile/build_id.h"
#include "core/format/compress.h"
#include "core/format/features.h"
#include "core/session/session.h"
#include "core/source/kernel.h"
#include "core/topology/machine.h"

#include <sys/stat.h>

static bool is_null_device(const char *path)
{
	struct stat named, null;

	return !stat(path, &named) && S_ISCHR(named.st_mode) && !stat("/dev/null", &null) &&
	       named.st_rdev == null.st_rdev;
}

static int check_stream(const struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	const char *path = recorder->status.output;

	if (recorder->rotates)
		return rs_refuse(
			error,
			"%s needs segments on a disk, and -o %s is one stream. Name a folder "
			"with -o, or bound the stream with --max-size.",
			config->output.keep_size ? "--keep-size" : "--switch-output", path);
	if (config->output.timestamp_filename || config->symbols == RS_SYMBOLS_ALL)
		return rs_refuse(error,
				 "%s needs a folder, and -o %s is a stream. Name one with -o.",
				 config->output.timestamp_filename ? "--timestamp-filename"
								   : "--symbols=all",
				 path);
	if (recorder->destination == RS_TO_PIPE && isatty(STDOUT_FILENO))
		return rs_refuse(error,
				 "-o - writes binary data, and standard output is a terminal. "
				 "Pipe it to a command or redirect it to a file.");
	return 0;
}

static bool any_event(const struct rs_record_config *config, enum rs_ring_kind kind)
{
	for (size_t i = 0; !config->make_source && i < config->events->count; i++)
		if (config->events->list[i].ring == kind)
			return true;
	return false;
}

static int settle_output(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	const struct rs_output_config *output = &config->output;
	const char *path = recorder->status.output = output->path ? output->path : "perf.data";

	if (!strcmp(path, "-"))
		recorder->destination = RS_TO_PIPE;
	else if (is_null_device(path))
		recorder->destination = RS_TO_NOWHERE;
	recorder->has_overwrite = any_event(config, RS_RING_OVERWRITE);
	/* In a stream, a switch event can still save a flight recorder's rings. */
	recorder->rotates =
		output->keep_size || output->switch_on_signal || output->switch_size ||
		output->switch_time ||
		(any_event(config, RS_RING_TRIGGER) &&
		 (recorder->destination == RS_TO_DIRECTORY || !recorder->has_overwrite));
	if (output->switch_max_files && !recorder->rotates)
		return rs_refuse(error,
				 "--switch-max-files limits segments, and nothing makes any. "
				 "Add --switch-output.");
	recorder->series = (struct rs_segment_list){
		.output_path = &recorder->output_path,
		.remembers = output->keep_size || output->switch_max_files,
	};
	rs_budget_init(&recorder->budget, output, &recorder->series, &config->notices);
	if (recorder->destination != RS_TO_DIRECTORY)
		return check_stream(recorder, error);
	const int result =
		rs_output_path_init(&recorder->output_path, path, &config->notices, error);

	recorder->output_path.never_delete = output->keep_size != 0;
	return result;
}

static int settle_events(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	int result = 0;

	if (!config->make_source &&
	    !(result = rs_target_scope(&config->target, config->command != NULL,
				       config->start_disabled, &recorder->scope, error)))
		result = rs_events_configure(config->events, &config->sampling, &recorder->scope,
					     &config->notices, error);
	if (result)
		return result;
	return rs_plan_init(&recorder->plan, config->threads,
			    config->target.has_cpus ? &config->target.cpus : NULL, &config->notices,
			    error);
}

static int start_pool(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;

	recorder->pool = (struct rs_worker_pool){
		.loop = &recorder->loop,
		.on_tasks = rs_session_on_tasks,
		.on_flags = rs_session_on_flags,
		.context = recorder,
		.setup = { .sync = config->io == RS_IO_SYNC,
			   .realtime_priority = config->realtime_priority,
			   .epoch = rs_now(CLOCK_MONOTONIC) },
	};
	const int result = rs_worker_pool_init(
		&recorder->pool, &recorder->plan,
		recorder->destination == RS_TO_PIPE ? STDOUT_FILENO : -1, error);

	return result ? result : rs_session_check_uring(recorder, error);
}

static int open_kernel_source(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	const struct rs_budget *budget = &recorder->budget;
	const size_t workers = recorder->pool.count;
	pid_t *tids = calloc(workers, sizeof(*tids));
	/* Limits are noticed at a write, so each ring has to be drained well within them. */
	const uint64_t limit = budget->segment_size ? budget->segment_size : budget->cap;
	const struct rs_kernel_source_config source = {
		.events = config->events,
		.scope = &recorder->scope,
		.target = &config->target,
		.workload = recorder->workload.pid,
		.plan = &recorder->plan,
		.worker_tids = tids,
		.ring_size = config->ring_size,
		.most_watermark = limit ? rs_max(limit / 8 / workers, 4 * RS_KIB) : 0,
		.tasks_can_wait = config->symbols == RS_SYMBOLS_NONE ||
				  recorder->destination != RS_TO_DIRECTORY,
		.notices = &config->notices,
	};

	if (!tids)
		return rs_out_of_memory(error);
	for (size_t i = 0; i < workers; i++)
		tids[i] = recorder->pool.workers[i].tid;
	const int result = rs_kernel_source_create(&source, &recorder->source, error);

	free(tids);
	return result;
}

static int describe(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	struct rs_header *header = &recorder->header;
	struct rs_build_id_entry kernel = { .cpumode = PERF_RECORD_MISC_KERNEL,
					    .pid = -1,
					    .path = "[kernel.kallsyms]" };
	const int result = recorder->source->ops->describe(recorder->source, header, error);

	if (result)
		return result;
	const struct perf_event_attr *attr = &header->events[0].attr;

	recorder->pool.setup.clock = attr->use_clockid ? attr->clockid : CLOCK_MONOTONIC;
	if (config->compression_level)
		rs_compression_set_feature(header, config->compression_level, 1);
	if (!rs_build_id_of_kernel(&kernel.build_id))
		rs_feature_add_build_id(header, &kernel);
	if (rs_machine_describe(header, config->command_line, recorder->pool.setup.clock))
		return rs_out_of_memory(error);
	return 0;
}

static int take_stock(struct rs_recorder *recorder)
{
	const struct rs_source *source = recorder->source;
	struct rs_worker_setup *setup = &recorder->pool.setup;

	recorder->worker_status = calloc(recorder->pool.count, sizeof(*recorder->worker_status));
	if (!recorder->worker_status)
		return -ENOMEM;
	setup->source = source;
	setup->quota = rs_budget_quota(&recorder->budget);
	setup->withhold_tasks =
		recorder->has_overwrite && !any_event(recorder->config, RS_RING_SAMPLES);
	for (size_t i = 0; i < source->ring_count; i++) {
		const struct rs_source_ring *ring = &source->rings[i];
		const struct rs_map_entry *event =
			rs_map_find(&recorder->header.event_by_id, ring->id);

		if (ring->kind == RS_RING_TASKS && event) {
			recorder->dummy = &recorder->header.events[event->number];
		} else if (ring->kind == RS_RING_SAMPLES || ring->kind == RS_RING_OVERWRITE) {
			recorder->status.ring_size = rs_max(recorder->status.ring_size, ring->size);
			recorder->worker_status[ring->worker].rings++;
		}
	}
	recorder->accounting = (struct rs_loss_accounting){ .source = recorder->source,
							    .header = &recorder->header,
							    .pool = &recorder->pool };
	return rs_loss_accounting_init(&recorder->accounting);
}

static int set_up(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_record_config *config = recorder->config;
	int result = rs_loop_init(&recorder->loop);

	if (result || (recorder->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
		return rs_fail(error, result ? result : -errno,
			       "cannot set up: %m. Raise ulimit -n.");
	if ((result = rs_session_check_io(config, error)) ||
	    (result = rs_control_init(&recorder->control, config->control, error)) ||
	    (result = settle_events(recorder, error)) || (result = settle_output(recorder, error)))
		return result;
	if (config->command &&
	    (result = rs_workload_fork(&recorder->workload, config->command, config->command_mask,
				       recorder->destination == RS_TO_PIPE, error)))
		return result;
	if (!config->keep_fd_limit)
		rs_raise_fd_limit();
	/* Every io_uring before any perf ring: they share one locked-memory count. */
	if ((result = start_pool(recorder, error)))
		return result;
	result = config->make_source ? config->make_source(config->source_context, &recorder->plan,
							   &recorder->source, error)
				     : open_kernel_source(recorder, error);
	if (result || (result = describe(recorder, error)))
		return result;
	if ((result = rs_toggle_init(&recorder->toggle, recorder->source, &recorder->loop)))
		return rs_fail(error, result, "cannot make a timer: %m. Raise ulimit -n.");
	return take_stock(recorder) ? rs_out_of_memory(error) : 0;
}

int rs_recorder_create(const struct rs_record_config *config, struct rs_recorder **recorder,
		       struct ringspool_error *error)
{
	struct rs_recorder *made = aligned_alloc(_Alignof(struct rs_recorder), sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	*made = (struct rs_recorder){
		.config = config,
		.control = { .loop = &made->loop,
			     .notices = &config->notices,
			     .obey = rs_session_obey,
			     .context = made,
			     .commands = -1,
			     .acknowledgements = -1 },
		.toggle.lock = PTHREAD_MUTEX_INITIALIZER,
		.nowhere = -1,
		.doorbell = -1,
	};
	const int result = set_up(made, error);

	if (result)
		rs_recorder_destroy(made);
	else
		*recorder = made;
	return result;
}

int rs_recorder_watch(struct rs_recorder *recorder, int fd, void (*handler)(void *context),
		      void *context)
{
	return rs_loop_watch(&recorder->loop, fd, handler, context);
}

void rs_recorder_on_tick(struct rs_recorder *recorder, void (*handler)(void *context),
			 void *context)
{
	recorder->on_tick = handler;
	recorder->tick_context = context;
}

/* After this the recording is whole on the disk, under its own name, and the workers drain. */
static int prepare(struct rs_recorder *recorder, struct ringspool_error *error)
{
	int result = rs_session_open_output(recorder, error);

	if (result)
		return result;
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_START);
	if (!(result = rs_worker_pool_error(&recorder->pool)) &&
	    (result = rs_session_start_tracking(recorder, error)))
		return result;
	if (!result)
		result = rs_session_segment_ready(recorder);
	if (!result && recorder->open && !(result = rs_segment_sync_header(recorder->open))) {
		result = rs_output_path_install(&recorder->output_path, RS_OUTPUT_EARLIER);
		recorder->installed = !result;
	}
	if (result)
		rs_session_explain_write(recorder, result, error);
	return result;
}

static int begin(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const bool disabled = recorder->config->start_disabled;
	int result;

	recorder->start_time = recorder->round_time = rs_now(CLOCK_MONOTONIC);
	if ((result = rs_session_listen(recorder)) ||
	    (result = rs_control_listen(&recorder->control)))
		return rs_fail(error, result, "cannot wait on the timers and the control fd: %m.");
	if (!disabled &&
	    (result = rs_toggle_start(&recorder->toggle, recorder->scope.enable_on_exec)))
		return rs_fail(error, result, "cannot enable the events: %m.");
	return recorder->workload.pid ? rs_workload_release(&recorder->workload, error) : 0;
}

int rs_recorder_start(struct rs_recorder *recorder, struct ringspool_error *error)
{
	int result = prepare(recorder, error);

	if (result || (result = begin(recorder, error)))
		return result;
	recorder->started = true;
	/* An end that came during set-up takes effect now. */
	const enum rs_end_reason early = recorder->status.end;

	recorder->status.end = RS_END_NOT_YET;
	if (early != RS_END_NOT_YET)
		rs_session_end(recorder, early);
	return 0;
}

static void add_counts(struct rs_counts *sum, const struct rs_counts *counts)
{
	sum->samples += counts->samples;
	sum->lost_samples += counts->lost_samples;
	sum->dropped_samples += counts->dropped_samples;
	sum->lost_task_records += counts->lost_task_records;
	sum->bytes_read += counts->bytes_read;
	sum->bytes_written += counts->bytes_written;
	sum->writes += counts->writes;
	sum->wakeups += counts->wakeups;
}

const struct rs_record_status *rs_recorder_status(struct rs_recorder *recorder)
{
	struct rs_record_status *status = &recorder->status;
	const struct rs_worker_pool *pool = &recorder->pool;

	if (recorder->store)
		status->symbols = rs_symbol_store_totals(recorder->store);
	status->counts = (struct rs_counts){
		.lost_task_records = recorder->accounting.unwritten_task_records,
		.bytes_written = recorder->own_bytes + status->symbols.bytes +
				 (recorder->open ? recorder->open->written : 0),
	};
	memset(&status->write_latency, 0, sizeof(status->write_latency));
	for (size_t i = 0; i < pool->count; i++) {
		struct rs_worker_status *worker = &recorder->worker_status[i];

		worker->plan = &recorder->plan.workers[i];
		worker->counts = rs_loss_accounting_counts(&recorder->accounting, i);
		worker->ring_direct_bytes = pool->reports[i].ring_direct_bytes;
		status->rings_filled |= pool->reports[i].ring_filled;
		add_counts(&status->counts, &worker->counts);
		if (pool->stopped)
			rs_histogram_merge(&status->write_latency, &pool->workers[i].latency);
	}
	if (status->end == RS_END_NOT_YET && recorder->start_time)
		status->elapsed = rs_now(CLOCK_MONOTONIC) - recorder->start_time;
	status->ever_enabled = recorder->toggle.ever_on;
	status->loss_is_exact = pool->stopped && recorder->accounting.exact && !status->writes_lost;
	status->lossy_cpus = recorder->accounting.lossy_cpus;
	status->workers = recorder->worker_status;
	status->worker_count = pool->count;
	return status;
}

void rs_recorder_destroy(struct rs_recorder *recorder)
{
	if (!recorder)
		return;
	recorder->on_tick = NULL;
	rs_session_end(recorder, RS_END_FAILURE);
	rs_worker_pool_deinit(&recorder->pool);
	rs_workload_deinit(&recorder->workload);
	if (recorder->store)
		rs_symbol_store_destroy(recorder->store);
	if (recorder->tasks)
		rs_tasks_destroy(recorder->tasks);
	if (recorder->source)
		recorder->source->ops->destroy(recorder->source);
	for (size_t i = 0; i < RS_COUNT(recorder->segments); i++)
		rs_segment_close(&recorder->segments[i]);
	if (recorder->installed && !recorder->started)
		rs_output_path_restore_earlier(&recorder->output_path);
	else if (recorder->open && !recorder->started)
		rs_output_path_remove(&recorder->output_path, RS_OUTPUT_NEW);
	rs_output_path_deinit(&recorder->output_path);
	rs_segment_list_deinit(&recorder->series);
	rs_loss_accounting_deinit(&recorder->accounting);
	rs_header_deinit(&recorder->header);
	rs_plan_deinit(&recorder->plan);
	rs_control_deinit(&recorder->control);
	rs_loop_deinit(&recorder->loop);
	rs_close(&recorder->nowhere);
	rs_close(&recorder->doorbell);
	free(recorder->worker_status);
	free(recorder);
}
