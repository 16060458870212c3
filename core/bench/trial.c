#include "core/bench/trial.h"

#include "core/bench/cancel.h"
#include "core/bench/faults.h"
#include "core/bench/synthetic.h"
#include "core/bench/verify.h"
#include "core/session/session.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

/*
 * The fds that end a run stay readable, so the main thread would spin on them all through the final
 * sync. Behind a one-shot poll set, each wakes it once.
 */
struct stopper {
	struct rs_session *session;
	int poll_fd;
};

static void request_stop(void *context)
{
	const struct stopper *stopper = context;
	struct epoll_event event;

	epoll_wait(stopper->poll_fd, &event, 1, 0);
	rs_session_request(stopper->session, RS_REQUEST_STOP);
}

static int stop_on(struct stopper *stopper, int done_fd, int cancel_fd,
		   struct ringspool_error *error)
{
	struct epoll_event once = { .events = EPOLLIN | EPOLLONESHOT };
	int result;

	stopper->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (stopper->poll_fd < 0 || epoll_ctl(stopper->poll_fd, EPOLL_CTL_ADD, done_fd, &once) ||
	    (cancel_fd >= 0 && epoll_ctl(stopper->poll_fd, EPOLL_CTL_ADD, cancel_fd, &once)))
		result = -errno;
	else
		result =
			rs_session_watch(stopper->session, stopper->poll_fd, request_stop, stopper);
	return result ? rs_fail(error, result, "cannot wait for the end of a run: %m.") : 0;
}

static int time_recording(struct rs_session *session, struct rs_faults *faults,
			  struct rs_trial_result *outcome, struct ringspool_error *error)
{
	const uint64_t start = rs_now(CLOCK_MONOTONIC), cpu = rs_now(CLOCK_PROCESS_CPUTIME_ID);
	int result = rs_session_start(session, error);

	if (result)
		return result;
	outcome->started = true;
	if (faults)
		rs_faults_release(faults);
	result = rs_session_run(session, error);
	outcome->elapsed = rs_now(CLOCK_MONOTONIC) - start;
	outcome->cpu = rs_now(CLOCK_PROCESS_CPUTIME_ID) - cpu;
	const struct rs_record_status *status = rs_session_status(session);

	outcome->workers = status->worker_count;
	outcome->counts = status->counts;
	outcome->write_latency = status->write_latency;
	for (size_t i = 0; i < status->worker_count; i++)
		outcome->direct |= status->workers[i].direct;
	return result;
}

/* Completes `config` and records until `done_fd` is readable. */
static int record(const struct rs_trial *trial, struct rs_record_config *config, int done_fd,
		  struct rs_faults *faults, struct rs_trial_result *outcome,
		  struct ringspool_error *error)
{
	struct rs_session *session;

	config->output = (struct rs_output_config){ .path = trial->path, .max_size = trial->space };
	config->threads = trial->setup.threads;
	config->io = trial->setup.io;
	config->compression_level = trial->setup.compression_level;
	config->ring_size = trial->ring_size;
	config->no_ring_direct = trial->no_ring_direct;
	config->symbols = RS_SYMBOLS_NONE;
	/* The benchmark asks what the disk sustains, and a backlog would hide that. */
	config->has_backlog = config->no_compression = true;
	int result = rs_session_create(config, &session, error);

	if (result)
		return result;
	struct stopper stopper = { .session = session };

	if (!(result = stop_on(&stopper, done_fd, trial->cancel_fd, error)))
		result = time_recording(session, faults, outcome, error);
	rs_session_destroy(session);
	rs_close(&stopper.poll_fd);
	return result ?: rs_cancelled(trial->cancel_fd, error);
}

static int run_synthetic(const struct rs_trial *trial, struct rs_trial_result *outcome,
			 struct ringspool_error *error)
{
	RS_AUTO_CLOSE int done_fd = eventfd(0, EFD_CLOEXEC);
	struct rs_synthetic synthetic = {
		.load = trial->load,
		.ring_size = trial->ring_size,
		.compressed = trial->setup.compression_level != 0,
		.done_fd = done_fd,
	};
	struct rs_record_config config = { .make_source = rs_synthetic_make_source,
					   .source_context = &synthetic };

	if (done_fd < 0)
		return rs_fail(error, -errno, "cannot make an eventfd: %m.");
	const int result = record(trial, &config, done_fd, NULL, outcome, error);

	if (result)
		return result;
	outcome->offer = synthetic.offer;
	outcome->cpu -= rs_min(outcome->cpu, synthetic.offer.own_cpu);
	/* The producers' counts say what must be there, not the recorder's. */
	const uint64_t accepted = synthetic.offer.samples - synthetic.offer.lost;

	return rs_bench_verify(trial->path, accepted - outcome->counts.dropped_samples, true,
			       trial->cancel_fd, error);
}

static int run_kernel(const struct rs_trial *trial, struct rs_trial_result *outcome,
		      struct ringspool_error *error)
{
	__attribute__((cleanup(rs_events_deinit))) struct rs_events events = { 0 };
	struct rs_faults faults;
	struct rs_record_config config = { .events = &events,
					   .target = { .pids = &faults.pid, .pid_count = 1 } };
	int result;

	if ((result = rs_faults_event(&events, &trial->load, error)) ||
	    (result = rs_faults_init(&faults, &trial->load, &trial->cpus, error)))
		return result;
	result = record(trial, &config, faults.fd, &faults, outcome, error);
	rs_faults_deinit(&faults, &outcome->offer);
	if (result)
		return result;
	return rs_bench_verify(trial->path, outcome->counts.samples, false, trial->cancel_fd,
			       error);
}

int rs_trial_run(const struct rs_trial *trial, struct rs_trial_result *result,
		 struct ringspool_error *error)
{
	*result = (struct rs_trial_result){ 0 };
	if (trial->setup.source == RS_BENCH_KERNEL)
		return run_kernel(trial, result, error);
	return run_synthetic(trial, result, error);
}
