/*
 * The main thread: it turns signals, commands and timers into events, and carries out the actions.
 */
#include "core/session/session.h"

#include "core/output/shipper.h"
#include "core/session/control.h"
#include "core/session/io_thread.h"
#include "core/session/toggle.h"
#include "core/source/kernel.h"

/* The I/O thread has published the workers' reports by then. */
#define TICK_DELAY (60 * RS_MILLISECOND)
#define WORKLOAD_GRACE_MS 2000

struct rs_session {
	const struct rs_record_config *config;
	struct rs_states states;
	struct rs_loop loop;
	struct rs_control control;
	struct rs_workload workload;
	struct rs_toggle toggle;
	struct rs_capture capture;
	struct rs_io_thread io;

	int doorbell;
	atomic_uint requests; /* bits of enum rs_request, from any thread */
	void (*on_tick)(void *context);
	void *tick_context;

	uint64_t start_time, end_time; /* on CLOCK_MONOTONIC */
	bool stop_requested;
	struct rs_record_status status;
	struct rs_worker_status *worker_status;
};

/* Carries out the actions that take no time, and returns the rest to the run loop. */
static struct rs_actions step(struct rs_session *session, struct rs_session_input event)
{
	const struct rs_actions actions = rs_states_step(&session->states, event);

	/* This happens at once, so that a flood cannot keep the workers from finishing. */
	if (actions.stop_sampling) {
		rs_toggle_retire(&session->toggle);
		session->end_time = rs_now(CLOCK_MONOTONIC);
		rs_workload_terminate(&session->workload);
	}
	for (size_t i = 0; i < actions.acknowledgements; i++)
		rs_control_acknowledge(&session->control);
	if (actions.jobs)
		rs_io_thread_submit(&session->io, actions.jobs);
	return actions;
}

static struct rs_actions send_input(struct rs_session *session, enum rs_session_input_kind kind)
{
	return step(session, (struct rs_session_input){ .kind = kind });
}

static void end(struct rs_session *session, enum rs_end_reason reason)
{
	if (reason != RS_END_NOT_YET)
		step(session, (struct rs_session_input){ .kind = RS_INPUT_END, .reason = reason });
}

static void request_stop(struct rs_session *session)
{
	session->stop_requested = true;
	end(session, RS_END_REQUESTED);
}

static void request_snapshot(struct rs_session *session, bool acknowledge)
{
	step(session,
	     (struct rs_session_input){ .kind = RS_INPUT_SNAPSHOT, .acknowledge = acknowledge });
	if (!session->capture.has_overwrite && !session->io.output->rotates)
		rs_notify(&session->config->notices, RS_NOTICE_INFO,
			  "a snapshot does nothing without --overwrite, --switch-output or "
			  "--keep-size.");
}

void rs_session_request(struct rs_session *session, enum rs_request request)
{
	if (request == RS_REQUEST_ENABLE || request == RS_REQUEST_DISABLE) {
		rs_toggle_set(&session->toggle, NULL, request == RS_REQUEST_ENABLE);
		return;
	}
	session->requests |= 1U << request;
	eventfd_write(session->doorbell, 1);
}

static void answer_door(void *context)
{
	struct rs_session *session = context;
	eventfd_t rings;

	eventfd_read(session->doorbell, &rings);
	const unsigned int requests = atomic_exchange(&session->requests, 0);

	end(session, session->io.end);
	if (requests & 1U << RS_REQUEST_SNAPSHOT)
		request_snapshot(session, false);
	if (requests & 1U << RS_REQUEST_STOP)
		request_stop(session);
	if (requests & 1U << RS_REQUEST_STOP_SHIPPING && session->states.state == RS_STATE_SHIPPING)
		rs_shipper_give_up(session->io.output->shipper);
}

static void obey(void *context, enum rs_control_verb verb, const char *argument)
{
	struct rs_session *session = context;
	const struct rs_notices *notices = &session->config->notices;
	const struct rs_header *header = &session->capture.header;

	if (verb == RS_CONTROL_SNAPSHOT) {
		request_snapshot(session, true);
		return;
	}
	if (verb == RS_CONTROL_STOP)
		request_stop(session);
	for (size_t i = 0; verb == RS_CONTROL_EVLIST && i < header->event_count; i++)
		rs_notify(notices, RS_NOTICE_INFO, "%s",
			  rs_header_event_name(&header->events[i]).text);
	if ((verb == RS_CONTROL_ENABLE || verb == RS_CONTROL_DISABLE) &&
	    rs_toggle_set(&session->toggle, argument, verb == RS_CONTROL_ENABLE) == -ENOENT)
		rs_notify(notices, RS_NOTICE_WARNING,
			  "no event is called '%.80s'. The command evlist names them.", argument);
	rs_control_acknowledge(&session->control);
}

static void workload_exited(void *context)
{
	struct rs_session *session = context;

	rs_loop_forget(&session->loop, session->workload.pidfd);
	rs_workload_reap(&session->workload, 0);
	end(session, RS_END_WORKLOAD);
}

static void tick(void *context)
{
	const struct rs_session *session = context;

	if (session->on_tick)
		session->on_tick(session->tick_context);
}

static void time_to_switch(void *context)
{
	send_input(context, RS_INPUT_SWITCH_TIME);
}

static void time_is_up(void *context)
{
	end(context, RS_END_DURATION);
}

/* This goes by the clock, since the timers of two edges may fire in one turn, in either order. */
static void interval_edge(void *context)
{
	struct rs_session *session = context;
	const uint64_t now = rs_now(CLOCK_MONOTONIC) - session->start_time;
	bool inside = false;

	for (size_t i = 0; i < session->config->interval_count; i++) {
		const struct rs_time_interval *interval = &session->config->intervals[i];

		inside |= interval->start <= now && (!interval->end || now < interval->end);
	}
	rs_toggle_set(&session->toggle, NULL, inside);
}

static int at(struct rs_session *session, uint64_t time, uint64_t interval,
	      rs_loop_handler *handler)
{
	const int timer = rs_loop_add_timer(&session->loop, time, interval, handler, session);

	return timer < 0 ? timer : 0;
}

static int listen_to_all(struct rs_session *session)
{
	const struct rs_record_config *config = session->config;
	const uint64_t start = session->start_time,
		       period = rs_output_switch_period(&config->output);
	int result =
		rs_loop_watch(&session->loop, session->doorbell, answer_door, session)
			?: at(session, session->capture.pool.setup.epoch + RS_SECOND + TICK_DELAY,
			      RS_SECOND, tick);

	if (!result && session->workload.pid)
		result = rs_loop_watch(&session->loop, session->workload.pidfd, workload_exited,
				       session);
	for (size_t i = 0; !result && i < config->interval_count; i++) {
		result = at(session, start + config->intervals[i].start, 0, interval_edge);
		if (!result && config->intervals[i].end)
			result = at(session, start + config->intervals[i].end, 0, interval_edge);
	}
	if (!result && config->duration)
		result = at(session,
			    start + config->duration +
				    (config->interval_count ? config->intervals->start : 0),
			    0, time_is_up);
	if (!result && period)
		result = at(session, start + period, period, time_to_switch);
	return result ?: rs_control_listen(&session->control);
}

static int create_output(struct rs_session *session, struct ringspool_error *error)
{
	const struct rs_record_config *config = session->config;
	const struct rs_output_setup setup = { .config = &config->output,
					       .notices = &config->notices,
					       .loop = &session->io.loop,
					       .has_trigger = session->capture.has_trigger,
					       .has_overwrite = session->capture.has_overwrite,
					       .sync = config->io == RS_IO_SYNC,
					       .compression_level = config->compression_level,
					       .symbols = config->symbols };

	return rs_output_create(&setup, &session->io.output, error);
}

static int set_up(struct rs_session *session, struct ringspool_error *error)
{
	const struct rs_record_config *config = session->config;
	int result = rs_loop_init(&session->loop);

	if (result || (session->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
		return rs_fail(error, result ?: -errno, "cannot set up: %m. Raise ulimit -n.");
	session->io.main_doorbell = session->doorbell;
	if ((result = rs_control_init(&session->control, config->control, error)) ||
	    (result = rs_capture_configure(&session->capture, error)) ||
	    (result = create_output(session, error)))
		return result;
	if (config->command &&
	    (result = rs_workload_fork(&session->workload, config->command, config->command_mask,
				       config->output.owner, session->io.output->takes_stdout,
				       error)))
		return result;
	if (!config->keep_fd_limit)
		rs_raise_fd_limit();
	if ((result = rs_io_thread_init(&session->io)))
		return rs_fail(error, result, "cannot start the I/O thread: %m. Raise ulimit %s.",
			       result == -EMFILE ? "-n" : "-u");
	if ((result = rs_capture_open(&session->capture, session->io.output, error)))
		return result;
	if ((result = rs_toggle_init(&session->toggle, session->capture.source, &session->loop)))
		return rs_fail(error, result, "cannot make a timer: %m. Raise ulimit -n.");
	session->worker_status =
		calloc(session->capture.pool.count, sizeof(*session->worker_status));
	return session->worker_status ? 0 : rs_out_of_memory(error);
}

int rs_session_create(const struct rs_record_config *config, struct rs_session **session,
		      struct ringspool_error *error)
{
	struct rs_session *made = malloc(sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	*made = (struct rs_session){
		.config = config,
		.control = { .loop = &made->loop,
			     .notices = &config->notices,
			     .obey = obey,
			     .context = made,
			     .commands = -1,
			     .acknowledgements = -1 },
		.toggle.lock = PTHREAD_MUTEX_INITIALIZER,
		.capture = { .config = config, .workload = &made->workload },
		.io.capture = &made->capture,
		.doorbell = -1,
	};
	const int result = set_up(made, error);

	if (result)
		rs_session_destroy(made);
	else
		*session = made;
	return result;
}

int rs_session_watch(struct rs_session *session, int fd, void (*handler)(void *context),
		     void *context)
{
	return rs_loop_watch(&session->loop, fd, handler, context);
}

void rs_session_on_tick(struct rs_session *session, void (*handler)(void *context), void *context)
{
	session->on_tick = handler;
	session->tick_context = context;
}

int rs_session_start(struct rs_session *session, struct ringspool_error *error)
{
	int result = rs_io_thread_open(&session->io, error);

	if (result)
		return result;
	session->start_time = rs_now(CLOCK_MONOTONIC);
	if ((result = listen_to_all(session)))
		return rs_fail(error, result, "cannot wait on the timers and the control fd: %m.");
	if (!session->config->start_disabled &&
	    (result = rs_toggle_start(&session->toggle, session->capture.scope.enable_on_exec)))
		return rs_fail(error, result, "cannot enable the events: %m.");
	if (session->workload.pid && (result = rs_workload_release(&session->workload, error)))
		return result;
	send_input(session, RS_INPUT_STARTED);
	rs_io_thread_run(&session->io);
	return 0;
}

static void poll_loop(void *loop)
{
	rs_loop_poll(loop);
}

/*
 * The main thread takes over what the I/O thread had. That thread's loop now polls ours, so signals
 * and ticks are still handled while the output waits for the last sync or for --on-segment.
 */
static void close_and_ship(struct rs_session *session)
{
	struct rs_io_thread *io = &session->io;
	struct rs_shipper *shipper = io->output->shipper;

	rs_io_thread_join(io);
	rs_loop_watch(&io->loop, session->loop.epoll, poll_loop, &session->loop);
	rs_io_thread_close(io);
	end(session, io->end);
	if (send_input(session, RS_INPUT_CLOSED).ship && shipper) {
		rs_shipper_begin_last_round(shipper);
		while (rs_shipper_busy(shipper))
			rs_loop_turn(&io->loop);
		rs_io_thread_publish(io);
	}
	rs_loop_forget(&io->loop, session->loop.epoll);
	send_input(session, RS_INPUT_SHIPPED);
}

/* Ignores the child's exit status if we sent it SIGTERM, or if it got the same Ctrl-C as we did. */
static int workload_status(struct rs_session *session)
{
	struct rs_workload *workload = &session->workload;

	if (!rs_workload_reap(workload, WORKLOAD_GRACE_MS))
		rs_notify(&session->config->notices, RS_NOTICE_WARNING,
			  "%s (pid %d) is still running after SIGTERM.", workload->name,
			  workload->pid);
	const bool interrupted = workload->status == 128 + SIGINT ||
				 workload->status == 128 + SIGTERM ||
				 workload->status == 128 + SIGHUP;

	return workload->terminated || (session->stop_requested && interrupted) ? 0
										: workload->status;
}

int rs_session_run(struct rs_session *session, struct ringspool_error *error)
{
	const struct ringspool_error *failure = &session->io.failure;

	while (session->states.state != RS_STATE_DONE) {
		/*
		 * A snapshot that was asked for is not lost to an end that came at the same moment.
		 */
		if (session->states.state == RS_STATE_ENDING) {
			rs_loop_poll(&session->loop);
			answer_door(session);
		}
		if (atomic_exchange(&session->io.jobs_done, false) &&
		    send_input(session, RS_INPUT_JOBS_DONE).close) {
			close_and_ship(session);
			continue;
		}
		send_input(session, RS_INPUT_IDLE);
		rs_loop_turn(&session->loop);
	}
	session->status.workload_status = workload_status(session);
	if (failure->code && error)
		*error = *failure;
	return failure->code;
}

const struct rs_record_status *rs_session_status(struct rs_session *session)
{
	struct rs_record_status *status = &session->status;
	const struct rs_backlog *backlog = &session->capture.backlog;
	struct rs_io_thread *io = &session->io;
	const int workload_status = status->workload_status;

	pthread_mutex_lock(&io->lock);
	*status = io->status;
	if (status->worker_count)
		memcpy(session->worker_status, io->worker_status,
		       status->worker_count * sizeof(*io->worker_status));
	pthread_mutex_unlock(&io->lock);
	status->workers = session->worker_status;
	status->workload_status = workload_status;
	status->end = session->states.end;
	status->shipping = session->states.state == RS_STATE_SHIPPING;
	if (session->start_time)
		status->elapsed =
			(session->end_time ?: rs_now(CLOCK_MONOTONIC)) - session->start_time;
	status->ever_enabled = session->toggle.ever_on;
	status->backlog =
		(struct rs_backlog_status){ backlog->limit, backlog->used, backlog->peak };
	return status;
}

void rs_session_destroy(struct rs_session *session)
{
	if (!session)
		return;
	if (session->toggle.source)
		rs_toggle_retire(&session->toggle);
	if (!session->capture.pool.loop && session->io.output)
		session->io.output->ops->destroy(session->io.output);
	rs_io_thread_deinit(&session->io);
	rs_workload_deinit(&session->workload);
	rs_capture_deinit(&session->capture);
	rs_control_deinit(&session->control);
	rs_loop_deinit(&session->loop);
	rs_close(&session->doorbell);
	free(session->worker_status);
	free(session);
}
