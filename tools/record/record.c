/* `ringspool record`: signals, the live line and the exit status, around the recorder. */
#include "core/base/units.h"
#include "core/session/session.h"
#include "tools/common/terminal.h"
#include "tools/record/closing.h"
#include "tools/record/options.h"
#include "tools/record/status_file.h"
#include "tools/record/summary.h"

#include <sys/signalfd.h>

struct recording {
	struct record_options options;
	struct rs_session *session;
	sigset_t workload_mask;
	int signals;
	uint64_t stop_time; /* of the first signal that asked for the end */
	uint64_t last_elapsed, last_bytes;
	struct status_file summary, metrics;
};

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

static int block_signals(struct recording *recording, struct ringspool_error *error)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGINT);
	sigaddset(&wanted, SIGTERM);
	sigaddset(&wanted, SIGUSR2);
	/* With this blocked, a write past ulimit -f fails with EFBIG and does not kill us. */
	sigaddset(&wanted, SIGXFSZ);
	if (!is_ignored(SIGHUP))
		sigaddset(&wanted, SIGHUP);
	/* While SIGCHLD is ignored, the kernel discards the workload's exit status. */
	if (is_ignored(SIGCHLD))
		signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &wanted, &recording->workload_mask);
	recording->signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	return recording->signals < 0 ? rs_fail(error, -errno, "cannot wait for signals: %m.") : 0;
}

static bool writes_to_pipe(const struct recording *recording)
{
	const char *path = recording->options.config.output.path;

	return path && !strcmp(path, "-");
}

/* A pipe's reader may never read again, so a later signal abandons a stream, but never a file. */
static void stop(struct recording *recording)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	rs_session_request(recording->session, RS_REQUEST_STOP_SHIPPING);
	if (!recording->stop_time)
		recording->stop_time = now;
	rs_session_request(recording->session, RS_REQUEST_STOP);
	if (now - recording->stop_time > RS_SECOND && writes_to_pipe(recording)) {
		terminal_error(
			"the pipe's reader is not reading, so the stream is left unfinished.");
		_exit(EXIT_FAILED);
	}
}

static void on_signal(void *context)
{
	struct recording *recording = context;
	struct signalfd_siginfo info;

	while (read(recording->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGUSR2)
			rs_session_request(recording->session, RS_REQUEST_SNAPSHOT);
		else if (info.ssi_signo != SIGXFSZ)
			stop(recording);
	}
}

static void show_recording(struct recording *recording, const struct rs_record_status *status)
{
	const struct rs_counts *counts = &status->counts;
	const double seconds = (double)(status->elapsed - recording->last_elapsed + 1) / RS_SECOND;
	const uint64_t bytes =
		counts->bytes_written - rs_min(counts->bytes_written, recording->last_bytes);
	char backlog[96] = "";

	if (status->backlog.peak >= RS_MIB)
		snprintf(backlog, sizeof(backlog), "  backlog %s, peak %s",
			 rs_format_size(status->backlog.used).text,
			 rs_format_size(status->backlog.peak).text);
	terminal_live_line(
		"%s  %s  %s/s  %s samples  %s lost%s",
		rs_format_duration((status->elapsed + RS_SECOND / 2) / RS_SECOND * RS_SECOND).text,
		rs_format_size(counts->bytes_written).text,
		rs_format_size((uint64_t)((double)bytes / seconds)).text,
		rs_format_count(counts->samples).text, rs_format_count(counts->lost_samples).text,
		backlog);
	recording->last_elapsed = status->elapsed;
	recording->last_bytes = counts->bytes_written;
}

static void show_progress(struct recording *recording, const struct rs_record_status *status)
{
	/* What a command prints to the terminal would run into the live line. */
	const bool command_prints = recording->options.config.command && isatty(STDOUT_FILENO);

	if (status->shipping)
		terminal_live_line(
			"shipping: %s segments to go. Ctrl-C leaves them to the next run",
			rs_format_count(status->retention.waiting).text);
	else if (status->end != RS_END_NOT_YET && !status->backlog.used)
		terminal_live_line("flushing: waiting for the last writes");
	else if (status->end != RS_END_NOT_YET)
		terminal_live_line("flushing: %s of the backlog to go",
				   rs_format_size(status->backlog.used).text);
	else if (!command_prints)
		show_recording(recording, status);
}

static void update_status_files(struct recording *recording, const struct rs_record_status *status)
{
	RS_AUTO_BUFFER struct rs_buffer summary = { 0 }, metrics = { 0 };

	if (recording->summary.path)
		record_summary_put(&summary, status, NULL);
	if (recording->metrics.path)
		record_metrics_put(&metrics, status);
	status_file_update(&recording->summary, &summary);
	status_file_update(&recording->metrics, &metrics);
}

static void on_tick(void *context)
{
	struct recording *recording = context;
	const struct rs_record_status *status = rs_session_status(recording->session);

	if (recording->options.verbosity >= 0)
		show_progress(recording, status);
	update_status_files(recording, status);
}

static int start(struct recording *recording, struct ringspool_error *error)
{
	int result =
		status_file_check(&recording->summary, writes_to_pipe(recording), error)
			?: status_file_check(&recording->metrics, writes_to_pipe(recording), error);

	if (result || (result = block_signals(recording, error)) ||
	    (result = rs_session_create(&recording->options.config, &recording->session, error)))
		return result;
	if ((result = rs_session_watch(recording->session, recording->signals, on_signal,
				       recording)))
		return rs_fail(error, result, "cannot wait for signals: %m.");
	rs_session_on_tick(recording->session, on_tick, recording);
	if ((result = rs_session_start(recording->session, error)))
		return result;
	const struct rs_record_status *status = rs_session_status(recording->session);

	rs_notify(&terminal_notices, RS_NOTICE_DETAIL,
		  "recording with %zu workers, %s rings and --io=%s.", status->worker_count,
		  rs_format_size(status->ring_size).text, rs_io_path_name(status->io));
	update_status_files(recording, status);
	return 0;
}

static int record(struct recording *recording)
{
	RS_AUTO_BUFFER struct rs_buffer summary = { 0 }, metrics = { 0 };
	struct ringspool_error error;

	recording->summary =
		(struct status_file){ .what = "summary", .path = recording->options.summary_path };
	recording->metrics =
		(struct status_file){ .what = "metrics", .path = recording->options.metrics_path };

	if (start(recording, &error))
		return command_fail(&error);
	const bool failed = rs_session_run(recording->session, &error) != 0;
	const struct rs_record_status *status = rs_session_status(recording->session);
	int exit_status = failed ? command_fail(&error) : status->workload_status;

	record_closing_say(&recording->options.config, status);
	record_summary_put(&summary, status, failed ? error.message : NULL);
	record_metrics_put(&metrics, status);
	if (status_file_finish(&recording->summary, &summary, &error))
		exit_status = command_fail(&error);
	if (status_file_finish(&recording->metrics, &metrics, &error))
		exit_status = command_fail(&error);
	return exit_status;
}

int record_main(int argc, char **argv)
{
	struct recording recording = { .signals = -1 };
	struct rs_record_config *config = &recording.options.config;
	struct ringspool_error error;
	/* Copied first, since parsing may reorder it. */
	char **command_line = calloc((size_t)argc + 2, sizeof(*command_line));
	int status = EXIT_OK;

	if (command_line) {
		command_line[0] = program_invocation_name;
		memcpy(command_line + 1, argv, (size_t)argc * sizeof(*argv));
	}
	if (record_options_parse(&recording.options, argc, argv, &error)) {
		status = command_fail(&error);
	} else if (!recording.options.dry_run) {
		terminal_set_verbosity(recording.options.verbosity);
		config->command_mask = &recording.workload_mask;
		config->command_line = command_line;
		config->notices = terminal_notices;
		status = record(&recording);
	}
	rs_session_destroy(recording.session);
	rs_close(&recording.signals);
	record_options_deinit(&recording.options);
	free(command_line);
	return status;
}
