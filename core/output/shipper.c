#include "core/output/shipper.h"

#include "core/base/units.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define FIRST_DELAY RS_SECOND
#define LONGEST_DELAY (300 * RS_SECOND)

/* The command gets a process group of its own, so that a Ctrl-C for the recording spares it. */
static int spawn(const char *command, const char *path, pid_t *pid)
{
	const char *const argv[] = { "sh", "-c", command, "sh", path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	const int result = posix_spawn(pid, "/bin/sh", &actions, &attributes,
				       (char *const *)(uintptr_t)argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -result;
}

static void note_failure(struct rs_shipper *shipper, const char *path, const char *cause)
{
	const struct rs_notices *notices = shipper->list->output_path->notices;

	shipper->failures++;
	shipper->delay = shipper->delay ? rs_min(2 * shipper->delay, LONGEST_DELAY) : FIRST_DELAY;
	shipper->not_before = rs_now(CLOCK_MONOTONIC) + shipper->delay;
	shipper->gave_up |= shipper->last_round;
	if (shipper->gave_up)
		rs_notify(notices, RS_NOTICE_WARNING, "--on-segment failed for %s: %s.", path,
			  cause);
	else
		rs_notify(notices, RS_NOTICE_WARNING,
			  "--on-segment failed for %s: %s. It is tried again in %s.", path, cause,
			  rs_format_duration(shipper->delay).text);
}

static void reap(struct rs_shipper *shipper)
{
	const struct rs_sibling path = shipper->list->shipping_path;
	char cause[64];
	int status = 0;
	const bool reaped = TEMP_FAILURE_RETRY(waitpid(shipper->pid, &status, 0)) > 0;

	shipper->pid = 0;
	rs_close(&shipper->pidfd);
	rs_segment_list_end_shipping(shipper->list, reaped && !status);
	if (reaped && !status) {
		shipper->delay = 0;
		return;
	}
	snprintf(cause, sizeof(cause), WIFSIGNALED(status) ? "signal %d" : "exit status %d",
		 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
	note_failure(shipper, path.text, cause);
}

static void command_exited(void *context)
{
	struct rs_shipper *shipper = context;

	rs_loop_forget(shipper->loop, shipper->pidfd);
	reap(shipper);
	rs_shipper_poke(shipper);
}

void rs_shipper_poke(struct rs_shipper *shipper)
{
	struct rs_segment_list *list = shipper->list;

	if (!list->config->on_segment || shipper->pid || shipper->gave_up ||
	    (!shipper->last_round && rs_now(CLOCK_MONOTONIC) < shipper->not_before) ||
	    !rs_segment_list_begin_shipping(list))
		return;
	const int result = spawn(list->config->on_segment, list->shipping_path.text, &shipper->pid);

	if (result) {
		shipper->pid = 0;
		note_failure(shipper, list->shipping_path.text, strerror(-result));
		rs_segment_list_end_shipping(list, false);
		return;
	}
	shipper->pidfd = (int)syscall(SYS_pidfd_open, shipper->pid, 0);
	/* Waiting for a command that cannot be watched would hold up the recording. */
	if (shipper->pidfd < 0 ||
	    rs_loop_watch(shipper->loop, shipper->pidfd, command_exited, shipper)) {
		kill(-shipper->pid, SIGKILL);
		reap(shipper);
	}
}

void rs_shipper_begin_last_round(struct rs_shipper *shipper)
{
	shipper->last_round = true;
	rs_shipper_poke(shipper);
}

void rs_shipper_give_up(struct rs_shipper *shipper)
{
	if (shipper->pid)
		kill(-shipper->pid, shipper->gave_up ? SIGKILL : SIGTERM);
	shipper->gave_up = true;
}

void rs_shipper_deinit(struct rs_shipper *shipper)
{
	if (!shipper->pid)
		return;
	kill(-shipper->pid, SIGKILL);
	rs_loop_forget(shipper->loop, shipper->pidfd);
	reap(shipper);
}
