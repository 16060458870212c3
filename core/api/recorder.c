/*
 * The recorder is set up on the library's thread too. Were it set up on the caller's, that thread
 * would inherit the caller's events, and the recording would be of itself.
 */
#include "core/api/boundary.h"
#include "core/base/thread.h"
#include "core/base/units.h"
#include "core/session/session.h"

#include <ringspool/recorder.h>
#include <semaphore.h>

#define KNOWN_FLAGS                                                                                \
	(RINGSPOOL_START_DISABLED | RINGSPOOL_OVERWRITE | RINGSPOOL_NO_COMPRESSION |               \
	 RINGSPOOL_UNWIND)

struct ringspool_recorder {
	struct rs_record_config config;
	struct rs_events events;
	struct rs_api_listener listener;
	char *output;
	char *threads;
	pid_t id;

	pthread_t thread;
	struct rs_session *session;
	sem_t start_tried;
	int start_result; /* to be read after start_tried */
	int run_result;   /* to be read after the join, as is `error` */
	struct ringspool_error error;
};

static int set_target(struct ringspool_recorder *made,
		      const struct ringspool_recorder_options *options,
		      struct ringspool_error *error)
{
	struct rs_target *target = &made->config.target;

	switch (options->target) {
	case RINGSPOOL_TARGET_THREAD:
		made->id = options->id ? options->id : gettid();
		*target = (struct rs_target){ .tids = &made->id, .tid_count = 1 };
		break;
	case RINGSPOOL_TARGET_PROCESS:
		made->id = options->id ? options->id : getpid();
		*target = (struct rs_target){ .pids = &made->id, .pid_count = 1 };
		break;
	case RINGSPOOL_TARGET_CPUS:
		if (options->id)
			return rs_refuse(error, "RINGSPOOL_TARGET_CPUS takes no id.");
		target->all_cpus = !options->cpus;
		break;
	default:
		return rs_refuse(error, "%u is no enum ringspool_target.", options->target);
	}
	target->has_cpus = options->cpus;
	return options->cpus ? rs_cpumask_parse(&target->cpus, options->cpus, error) : 0;
}

static int set_events(struct ringspool_recorder *made,
		      const struct ringspool_recorder_options *options,
		      struct ringspool_error *error)
{
	struct rs_sampling *sampling = &made->config.sampling;
	int result = 0;

	if (options->frequency && options->period)
		return rs_refuse(error, "both a frequency and a period are set. Choose one.");
	sampling->frequency = options->frequency;
	sampling->period = options->period;
	sampling->overwrite = options->flags & RINGSPOOL_OVERWRITE;
	made->config.unwind = options->flags & RINGSPOOL_UNWIND;
	if (options->call_graph || made->config.unwind)
		result = rs_parse_call_graph(options->call_graph ?: RS_UNWIND_CALL_GRAPH,
					     &sampling->call_graph, error);
	if (!result && options->events)
		result = rs_events_parse(&made->events, options->events, false, error);
	return result;
}

static int check_ranges(const struct ringspool_recorder_options *options,
			struct ringspool_error *error)
{
	if (options->flags & ~(uint32_t)KNOWN_FLAGS)
		return rs_fail(error, -E2BIG,
			       "a flag is set that libringspool " RS_VERSION " does not know.");
	if (options->compression_level < 0 || options->compression_level > RS_MOST_COMPRESSION)
		return rs_refuse(error, "the compression level is %d, and must be from 0 to %d.",
				 options->compression_level, RS_MOST_COMPRESSION);
	if (options->ring_size > RS_MOST_RING_SIZE)
		return rs_refuse(error, "a ring holds at most %s.",
				 rs_format_size(RS_MOST_RING_SIZE).text);
	return 0;
}

static int configure(struct ringspool_recorder *made,
		     const struct ringspool_recorder_options *options,
		     struct ringspool_error *error)
{
	int result = check_ranges(options, error);

	if (result)
		return result;
	if ((options->output && !(made->output = strdup(options->output))) ||
	    (options->threads && !(made->threads = strdup(options->threads))))
		return rs_out_of_memory(error);
	made->listener = (struct rs_api_listener){ options->notice, options->notice_context };
	made->config = (struct rs_record_config){
		.events = &made->events,
		.output = { .path = made->output, .max_size = options->max_size },
		.threads = made->threads,
		.ring_size = options->ring_size,
		.compression_level = options->compression_level,
		.no_compression = options->flags & RINGSPOOL_NO_COMPRESSION,
		.has_backlog = options->backlog != 0,
		.backlog = options->backlog,
		.keep_fd_limit = true,
		.start_disabled = options->flags & RINGSPOOL_START_DISABLED,
		.notices = rs_api_notices(&made->listener),
	};
	result = set_target(made, options, error);
	return result ? result : set_events(made, options, error);
}

static void *run_recorder(void *argument)
{
	struct ringspool_recorder *made = argument;
	int result = rs_session_create(&made->config, &made->session, &made->error);

	if (!result)
		result = rs_session_start(made->session, &made->error);
	made->start_result = result;
	sem_post(&made->start_tried);
	if (!result)
		made->run_result = rs_session_run(made->session, &made->error);
	return NULL;
}

static int launch(struct ringspool_recorder *made, struct ringspool_error *error)
{
	const int result = rs_thread_start(&made->thread, "rs-main", run_recorder, made);

	if (result)
		return rs_fail(error, result, "cannot start the recorder's thread: %m.");
	TEMP_FAILURE_RETRY(sem_wait(&made->start_tried));
	if (!made->start_result)
		return 0;
	pthread_join(made->thread, NULL);
	if (error)
		*error = made->error;
	return made->start_result;
}

static void destroy(struct ringspool_recorder *recorder)
{
	if (recorder->session)
		rs_session_destroy(recorder->session);
	rs_events_deinit(&recorder->events);
	sem_destroy(&recorder->start_tried);
	free(recorder->output);
	free(recorder->threads);
	free(recorder);
}

int ringspool_recorder_start(const struct ringspool_recorder_options *options,
			     struct ringspool_recorder **recorder, struct ringspool_error *error)
{
	struct ringspool_recorder_options given;
	int result = rs_api_import(&given, sizeof(given), options, error);

	*recorder = NULL;
	if (result)
		return result;
	struct ringspool_recorder *made = calloc(1, sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	sem_init(&made->start_tried, 0, 0);
	result = configure(made, &given, error);
	if (!result)
		result = launch(made, error);
	if (result)
		destroy(made);
	else
		*recorder = made;
	return result;
}

void ringspool_recorder_enable(struct ringspool_recorder *recorder)
{
	rs_session_request(recorder->session, RS_REQUEST_ENABLE);
}

void ringspool_recorder_disable(struct ringspool_recorder *recorder)
{
	rs_session_request(recorder->session, RS_REQUEST_DISABLE);
}

void ringspool_recorder_snapshot(struct ringspool_recorder *recorder)
{
	rs_session_request(recorder->session, RS_REQUEST_SNAPSHOT);
}

int ringspool_recorder_stop(struct ringspool_recorder *recorder, struct ringspool_summary *summary,
			    struct ringspool_error *error)
{
	rs_session_request(recorder->session, RS_REQUEST_STOP);
	pthread_join(recorder->thread, NULL);
	const struct rs_record_status *status = rs_session_status(recorder->session);
	const struct ringspool_summary ours = {
		.samples = status->counts.samples,
		.lost_samples = status->counts.lost_samples,
		.bytes_written = status->counts.bytes_written,
		.finished = status->finished,
		.loss_is_exact = status->loss_is_exact,
		.backlog_peak = status->backlog.peak,
	};
	int result = rs_api_export(summary, &ours, sizeof(ours), error);

	if (recorder->run_result) {
		result = recorder->run_result;
		if (error)
			*error = recorder->error;
	}
	destroy(recorder);
	return result;
}
