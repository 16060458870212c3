/* `ringspool record`: signals, the live line and the exit status, around the recorder. */
#include "core/base/units.h"
#include "core/session/recorder.h"
#include "tools/common/terminal.h"
#include "tools/record/closing.h"
#include "tools/record/options.h"
#include "tools/record/summary.h"

#include <sys/signalfd.h>

struct recording {
	struct record_options options;
	struct rs_recorder *recorder;
	sigset_t workload_mask;
	int signals;
	uint64_t stop_time; /* of the first signal that asked for the end */
	uint64_t last_elapsed, last_bytes;
	bool summary_failed;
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

	if (!recording->stop_time)
		recording->stop_time = now;
	rs_recorder_request(recording->recorder, RS_REQUEST_STOP);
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
			rs_recorder_request(recording->recorder, RS_REQUEST_SNAPSHOT);
		else if (info.ssi_signo != SIGXFSZ)
			stop(recording);
	}
}

static void show_progress(struct recording *recording, const struct rs_record_status *status)
{
	const struct rs_counts *counts = &status->counts;
	const double seconds = (double)(status->elapsed - recording->last_elapsed + 1) / RS_SECOND;
	const uint64_t bytes =
		counts->bytes_written - rs_min(counts->bytes_written, recording->last_bytes);

	terminal_live_line(
		"%s  %s  %s/s  %s samples  %s lost",
		rs_format_duration((status->elapsed + RS_SECOND / 2) / RS_SECOND * RS_SECOND).text,
		rs_format_size(counts->bytes_written).text,
		rs_format_size((uint64_t)((double)bytes / seconds)).text,
		rs_format_count(counts->samples).text, rs_format_count(counts->lost_samples).text);
	recording->last_elapsed = status->elapsed;
	recording->last_bytes = counts->bytes_written;
}

static void refresh_summary(struct recording *recording, const struct rs_record_status *status)
{
	const char *path = recording->options.summary_path;
	struct ringspool_error error;

	if (!path || !record_summary_write(path, status, NULL, false, &error) ||
	    recording->summary_failed)
		return;
	recording->summary_failed = true;
	rs_notify(&terminal_notices, RS_NOTICE_WARNING, "%s", error.message);
}

static void on_tick(void *context)
{
	struct recording *recording = context;
	const struct rs_record_status *status = rs_recorder_status(recording->recorder);

	if (recording->options.verbosity >= 0)
		show_progress(recording, status);
	refresh_summary(recording, status);
}

static int start(struct recording *recording, struct ringspool_error *error)
{
	const char *summary = recording->options.summary_path;
	int result = summary ? record_summary_check(summary, writes_to_pipe(recording), error) : 0;

	if (result || (result = block_signals(recording, error)) ||
	    (result = rs_recorder_create(&recording->options.config, &recording->recorder, error)))
		return result;
	if ((result = rs_recorder_watch(recording->recorder, recording->signals, on_signal,
					recording)))
		return rs_fail(error, result, "cannot wait for signals: %m.");
	rs_recorder_on_tick(recording->recorder, on_tick, recording);
	if ((result = rs_recorder_start(recording->recorder, error)))
		return result;
	const struct rs_record_status *status = rs_recorder_status(recording->recorder);

	rs_notify(&terminal_notices, RS_NOTICE_DETAIL,
		  "recording with %zu workers, %s rings and --io=%s.", status->worker_count,
		  rs_format_size(status->ring_size).text, rs_io_path_name(status->io));
	refresh_summary(recording, status);
	return 0;
}

static int record(struct recording *recording)
{
	const char *summary = recording->options.summary_path;
	struct ringspool_error error, summary_error;

	if (start(recording, &error))
		return command_fail(&error);
	const bool failed = rs_recorder_run(recording->recorder, &error) != 0;
	const struct rs_record_status *status = rs_recorder_status(recording->recorder);
	int exit_status = failed ? command_fail(&error) : status->workload_status;

	record_closing_say(&recording->options.config, status);
	if (summary && record_summary_write(summary, status, failed ? error.message : NULL, true,
					    &summary_error))
		exit_status = command_fail(&summary_error);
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
	rs_recorder_destroy(recording.recorder);
	rs_close(&recording.signals);
	record_options_deinit(&recording.options);
	free(command_line);
	return status;
}
