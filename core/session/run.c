/* The main thread while the recording runs: what it listens to, and what it then does. */
#include "core/session/session.h"

/* The workers report at whole seconds. */
#define TICK_DELAY (50 * RS_MILLISECOND)
/* A pipe's reader holds two rounds in memory, so a round ends after this much, or a second. */
#define ROUND_BYTES (4 * RS_MIB)
#define ROUND_CHECK (100 * RS_MILLISECOND)
#define WORKLOAD_GRACE_MS 2000

void rs_session_end(struct rs_recorder *recorder, enum rs_end_reason reason)
{
	const bool first = recorder->status.end == RS_END_NOT_YET;

	if (first || reason == RS_END_FAILURE)
		recorder->status.end = reason;
	if (!first || !recorder->start_time)
		return;
	/* At once, so that a flood cannot keep the workers from finishing. */
	rs_toggle_retire(&recorder->toggle);
	recorder->status.elapsed = rs_now(CLOCK_MONOTONIC) - recorder->start_time;
	rs_workload_terminate(&recorder->workload);
}

void rs_session_review_budget(struct rs_recorder *recorder)
{
	struct rs_budget *budget = &recorder->budget;
	struct rs_worker_pool *pool = &recorder->pool;

	if (pool->stopped)
		return;
	const enum rs_shortage shortage = rs_budget_review(budget);

	if (rs_budget_segment_full(budget))
		recorder->wants |= RS_WANT_ROOM;
	if (!rs_worker_pool_waits_for_quota(pool))
		return;
	if (shortage == RS_SHORTAGE_NONE) {
		rs_worker_pool_signal(pool, RS_SIGNAL_ROOM);
		return;
	}
	if (shortage == RS_SHORTAGE_CAP && budget->for_symbols)
		recorder->wants |= RS_WANT_SYMBOLS_DONE;
	else if (shortage == RS_SHORTAGE_CAP)
		rs_session_end(recorder, RS_END_MAX_SIZE);
	else
		recorder->wants |= RS_WANT_ROOM;
	/* Each of those has to wait for the command that is outstanding. */
	if (rs_worker_pool_busy(pool))
		rs_worker_pool_signal(pool, RS_SIGNAL_NO_ROOM);
}

static bool targets_gone(const struct rs_recorder *recorder)
{
	for (size_t i = 0; i < recorder->pool.count; i++)
		if (!recorder->pool.workers[i].targets_exited)
			return false;
	return recorder->scope.attached;
}

void rs_session_on_flags(void *context, unsigned int flags)
{
	struct rs_recorder *recorder = context;

	if (flags & RS_FLAG_FAILED)
		rs_session_write_failed(recorder, rs_worker_pool_error(&recorder->pool));
	if (flags & (RS_FLAG_WAITS_FOR_QUOTA | RS_FLAG_ALARM))
		rs_session_review_budget(recorder);
	if (flags & RS_FLAG_TRIGGER)
		recorder->wants |= RS_WANT_SNAPSHOT | RS_WANT_SWITCH;
	if (flags & RS_FLAG_TARGETS_EXITED && targets_gone(recorder))
		rs_session_end(recorder, RS_END_TARGETS);
}

static void request_stop(struct rs_recorder *recorder)
{
	recorder->stop_requested = true;
	rs_session_end(recorder, RS_END_REQUESTED);
}

static void request_snapshot(struct rs_recorder *recorder)
{
	recorder->wants |= RS_WANT_SNAPSHOT | RS_WANT_SWITCH | RS_WANT_SET_ASIDE;
	if (!recorder->has_overwrite && !recorder->rotates)
		rs_notify(&recorder->config->notices, RS_NOTICE_INFO,
			  "a snapshot does nothing without --overwrite, --switch-output or "
			  "--keep-size.");
}

void rs_recorder_request(struct rs_recorder *recorder, enum rs_request request)
{
	if (request == RS_REQUEST_ENABLE || request == RS_REQUEST_DISABLE) {
		rs_toggle_set(&recorder->toggle, NULL, request == RS_REQUEST_ENABLE);
		return;
	}
	recorder->requests |= 1U << request;
	eventfd_write(recorder->doorbell, 1);
}

static void take_requests(void *context)
{
	struct rs_recorder *recorder = context;
	eventfd_t rings;

	eventfd_read(recorder->doorbell, &rings);
	const unsigned int requests = atomic_exchange(&recorder->requests, 0);

	if (requests & 1U << RS_REQUEST_SNAPSHOT)
		request_snapshot(recorder);
	if (requests & 1U << RS_REQUEST_STOP)
		request_stop(recorder);
}

void rs_session_obey(void *context, enum rs_control_verb verb, const char *argument)
{
	struct rs_recorder *recorder = context;
	const struct rs_notices *notices = &recorder->config->notices;

	if (verb == RS_CONTROL_SNAPSHOT) {
		request_snapshot(recorder);
		recorder->acknowledgements_owed++;
		return;
	}
	if (verb == RS_CONTROL_STOP)
		request_stop(recorder);
	for (size_t i = 0; verb == RS_CONTROL_EVLIST && i < recorder->header.event_count; i++)
		rs_notify(notices, RS_NOTICE_INFO, "%s",
			  rs_header_event_name(&recorder->header.events[i]).text);
	if ((verb == RS_CONTROL_ENABLE || verb == RS_CONTROL_DISABLE) &&
	    rs_toggle_set(&recorder->toggle, argument, verb == RS_CONTROL_ENABLE) == -ENOENT)
		rs_notify(notices, RS_NOTICE_WARNING,
			  "no event is called '%.80s'. The command evlist names them.", argument);
	rs_control_acknowledge(&recorder->control);
}

static void workload_exited(void *context)
{
	struct rs_recorder *recorder = context;

	rs_loop_forget(&recorder->loop, recorder->workload.pidfd);
	rs_workload_reap(&recorder->workload, 0);
	rs_session_end(recorder, RS_END_WORKLOAD);
}

static void tick(void *context)
{
	struct rs_recorder *recorder = context;

	rs_worker_pool_read_queue(&recorder->pool);
	rs_session_write_failed(recorder, rs_worker_pool_error(&recorder->pool));
	rs_session_advance_tasks(recorder);
	rs_session_review_budget(recorder);
	if (recorder->status.end != RS_END_NOT_YET)
		return;
	recorder->source->ops->uncovered(recorder->source, &recorder->status.uncovered_cpus);
	if (recorder->on_tick)
		recorder->on_tick(recorder->tick_context);
}

static void check_round(void *context)
{
	struct rs_recorder *recorder = context;

	if (rs_pipe_writer_written(recorder->pool.setup.pipe_writer) - recorder->round_bytes >=
		    ROUND_BYTES ||
	    rs_now(CLOCK_MONOTONIC) - recorder->round_time >= RS_SECOND)
		recorder->wants |= RS_WANT_ROUND;
}

static void time_to_switch(void *context)
{
	((struct rs_recorder *)context)->wants |= RS_WANT_SNAPSHOT | RS_WANT_SWITCH;
}

static void time_is_up(void *context)
{
	rs_session_end(context, RS_END_DURATION);
}

/* By the clock, since the timers of two edges may fire in one turn, in either order. */
static void window_edge(void *context)
{
	struct rs_recorder *recorder = context;
	const uint64_t now = rs_now(CLOCK_MONOTONIC) - recorder->start_time;
	bool inside = false;

	for (size_t i = 0; i < recorder->config->window_count; i++) {
		const struct rs_time_window *window = &recorder->config->windows[i];

		inside |= window->start <= now && (!window->end || now < window->end);
	}
	rs_toggle_set(&recorder->toggle, NULL, inside);
}

static int after(struct rs_recorder *recorder, uint64_t delay, uint64_t interval,
		 rs_loop_handler *handler)
{
	const int timer = rs_loop_add_timer(&recorder->loop, recorder->start_time + delay, interval,
					    handler, recorder);

	return timer < 0 ? timer : 0;
}

static int set_timers(struct rs_recorder *recorder)
{
	const struct rs_record_config *config = recorder->config;
	const uint64_t period = config->output.switch_time;
	const int ticker = rs_loop_add_timer(&recorder->loop,
					     recorder->pool.setup.epoch + RS_SECOND + TICK_DELAY,
					     RS_SECOND, tick, recorder);
	int result = ticker < 0 ? ticker : 0;

	for (size_t i = 0; !result && i < config->window_count; i++) {
		result = after(recorder, config->windows[i].start, 0, window_edge);
		if (!result && config->windows[i].end)
			result = after(recorder, config->windows[i].end, 0, window_edge);
	}
	if (!result && config->duration)
		result = after(recorder,
			       config->duration +
				       (config->window_count ? config->windows->start : 0),
			       0, time_is_up);
	if (!result && period)
		result = after(recorder, period, period, time_to_switch);
	/* A snapshot's samples are older than what went before, so no round may come between. */
	if (!result && recorder->destination == RS_TO_PIPE && !recorder->has_overwrite)
		result = after(recorder, ROUND_CHECK, ROUND_CHECK, check_round);
	return result;
}

int rs_session_listen(struct rs_recorder *recorder)
{
	int result = rs_loop_watch(&recorder->loop, recorder->doorbell, take_requests, recorder);

	if (!result && recorder->workload.pid)
		result = rs_loop_watch(&recorder->loop, recorder->workload.pidfd, workload_exited,
				       recorder);
	return result ? result : set_timers(recorder);
}

static bool left_over(const struct rs_worker_pool *pool)
{
	for (size_t i = 0; i < pool->count; i++)
		if (pool->workers[i].left_over)
			return true;
	return false;
}

/* Every worker has written what its rings held after the last round was sent. */
static void send_round(struct rs_recorder *recorder)
{
	const struct perf_event_header round = { .type = RS_RECORD_FINISHED_ROUND,
						 .size = sizeof(round) };

	if (recorder->destination != RS_TO_PIPE || left_over(&recorder->pool))
		return;
	rs_session_write_failed(recorder, rs_session_append(recorder, NULL, &round, sizeof(round)));
	recorder->round_time = rs_now(CLOCK_MONOTONIC);
	recorder->round_bytes = rs_pipe_writer_written(recorder->pool.setup.pipe_writer);
}

static int wait_for_store(void *context)
{
	rs_symbol_store_wait(context);
	return 0;
}

static void release_symbols_reserve(struct rs_recorder *recorder)
{
	if (!recorder->budget.for_symbols)
		return;
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_SEND_TASKS);
	rs_loop_run_on_thread(&recorder->loop, wait_for_store, recorder->store);
	recorder->budget.for_symbols = 0;
	rs_session_review_budget(recorder);
}

/* The finished segments go first, so that saving the rest cannot push them out. */
static void begin_setting_aside(struct rs_recorder *recorder)
{
	recorder->setting_aside = recorder->budget.keep != 0;
	if (recorder->setting_aside)
		rs_session_set_aside(recorder);
}

static void end_setting_aside(struct rs_recorder *recorder)
{
	if (recorder->set_aside)
		rs_notify(&recorder->config->notices, RS_NOTICE_INFO,
			  "set %zu segment%s aside, up to %s. They no longer count against "
			  "--keep-size.",
			  recorder->set_aside, recorder->set_aside == 1 ? "" : "s",
			  recorder->series.newest.text);
	recorder->setting_aside = false;
	recorder->set_aside = 0;
}

/* Under a budget, what the rings hold may fill several segments. The last of them stays open. */
static void drain_into_budget(struct rs_recorder *recorder)
{
	uint64_t read_before = UINT64_MAX;

	while (recorder->budget.keep && !recorder->failure.code && !recorder->budget.cap_reached) {
		rs_worker_pool_command(&recorder->pool, RS_COMMAND_FLUSH);
		const uint64_t read = rs_recorder_status(recorder)->counts.bytes_read;

		if (!left_over(&recorder->pool) || read == read_before ||
		    rs_budget_review(&recorder->budget) == RS_SHORTAGE_CAP)
			return;
		read_before = read;
		rs_session_switch(recorder);
	}
}

static void acknowledge(struct rs_recorder *recorder, size_t count)
{
	recorder->acknowledgements_owed -= count;
	while (count--)
		rs_control_acknowledge(&recorder->control);
}

static void do_what_is_wanted(struct rs_recorder *recorder)
{
	const unsigned int wants = recorder->wants;
	const size_t owed = recorder->acknowledgements_owed;

	recorder->wants = 0;
	if (wants & (RS_WANT_SYMBOLS_DONE | RS_WANT_SNAPSHOT))
		release_symbols_reserve(recorder);
	if (wants & RS_WANT_SET_ASIDE)
		begin_setting_aside(recorder);
	if (wants & RS_WANT_SNAPSHOT && recorder->has_overwrite) {
		rs_session_snapshot(recorder);
		/* With no forward ring, nothing refills the rings meanwhile. */
		if (recorder->pool.setup.withhold_tasks)
			drain_into_budget(recorder);
		send_round(recorder);
	}
	if (wants & (RS_WANT_SWITCH | RS_WANT_ROOM) && recorder->rotates && !recorder->failure.code)
		rs_session_switch(recorder);
	end_setting_aside(recorder);
	if (wants & RS_WANT_ROUND) {
		rs_worker_pool_command(&recorder->pool, RS_COMMAND_FLUSH);
		send_round(recorder);
	}
	rs_session_review_budget(recorder);
	acknowledge(recorder, owed);
}

/* Its death is not its failure if we caused it, or if a terminal's signal reached us both. */
static void settle_workload(struct rs_recorder *recorder)
{
	struct rs_workload *workload = &recorder->workload;

	if (!rs_workload_reap(workload, WORKLOAD_GRACE_MS))
		rs_notify(&recorder->config->notices, RS_NOTICE_WARNING,
			  "%s (pid %d) is still running after SIGTERM.", workload->name,
			  workload->pid);
	const bool interrupted = workload->status == 128 + SIGINT ||
				 workload->status == 128 + SIGTERM ||
				 workload->status == 128 + SIGHUP;

	if (!workload->terminated && !(recorder->stop_requested && interrupted))
		recorder->status.workload_status = workload->status;
}

static int retire_earlier(void *context)
{
	rs_output_path_retire_earlier(context);
	return 0;
}

int rs_recorder_run(struct rs_recorder *recorder, struct ringspool_error *error)
{
	recorder->budget.may_drop = true;
	rs_session_review_budget(recorder);
	if (recorder->open && rs_output_path_has(&recorder->output_path, RS_OUTPUT_EARLIER))
		rs_loop_run_on_thread(&recorder->loop, retire_earlier, &recorder->output_path);
	while (recorder->status.end == RS_END_NOT_YET) {
		if (recorder->wants)
			do_what_is_wanted(recorder);
		else
			rs_loop_turn(&recorder->loop);
	}
	release_symbols_reserve(recorder);
	/* A snapshot that was asked for is not lost to an end that came right after it. */
	rs_loop_poll(&recorder->loop);
	take_requests(recorder);
	if (recorder->wants & RS_WANT_SET_ASIDE)
		begin_setting_aside(recorder);

	if (recorder->has_overwrite)
		rs_session_snapshot(recorder);
	drain_into_budget(recorder);
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_STOP);
	recorder->source->ops->uncovered(recorder->source, &recorder->status.uncovered_cpus);
	rs_session_finish_output(recorder);
	end_setting_aside(recorder);
	acknowledge(recorder, recorder->acknowledgements_owed);
	settle_workload(recorder);
	if (recorder->failure.code && error)
		*error = recorder->failure;
	return recorder->failure.code;
}
