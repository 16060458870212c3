#include "core/session/privileged.h"

#include "core/base/files.h"
#include "core/format/task_records.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

/* In the ninth field of /proc/PID/stat. A task that really exits sets it before the record. */
#define FLAG_EXITING 4

static bool is_running(int32_t pid)
{
	char line[512];
	const char *field =
		rs_read_line(line, sizeof(line), "/proc/%d/stat", pid) ? NULL : strrchr(line, ')');

	for (int number = 2; field && number < 9; number++)
		field = strchr(field + 1, ' ');
	return field && !(strtoull(field, NULL, 10) & FLAG_EXITING);
}

/* The first thread also exits when another one runs a program, which need not be privileged. */
static bool runs_privileged_program(int32_t pid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	if (stat(path, &status))
		return errno == EACCES;
	return status.st_mode & (S_ISUID | S_ISGID) ||
	       getxattr(path, "security.capability", NULL, 0) > 0;
}

void rs_privileged_execs_catch_up(struct rs_privileged_execs *execs)
{
	int32_t pids[1024];
	const ssize_t size = execs->loop ? read(execs->pipe[0], pids, sizeof(pids)) : 0;

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*pids); i++)
		execs->count += is_running(pids[i]) && runs_privileged_program(pids[i]);
}

static void look_at_exits(void *execs)
{
	rs_privileged_execs_catch_up(execs);
}

int rs_privileged_execs_init(struct rs_privileged_execs *execs, struct rs_loop *loop)
{
	if (pipe2(execs->pipe, O_NONBLOCK | O_CLOEXEC))
		return -errno;
	execs->loop = loop;
	return rs_loop_watch(loop, execs->pipe[0], look_at_exits, execs);
}

void rs_privileged_execs_deinit(struct rs_privileged_execs *execs)
{
	if (!execs->loop)
		return;
	rs_loop_forget(execs->loop, execs->pipe[0]);
	close(execs->pipe[0]);
	close(execs->pipe[1]);
}

void rs_privileged_execs_note(const struct rs_privileged_execs *execs, const void *records,
			      size_t size)
{
	struct rs_task_record task;

	for (const uint8_t *at = records; execs->loop && at < (const uint8_t *)records + size;
	     at += rs_record_header(at).size) {
		if (rs_record_header(at).type != PERF_RECORD_EXIT || rs_task_parse(at, &task) ||
		    task.pid != task.tid || (kill(task.pid, 0) && errno == ESRCH))
			continue;
		/* The pipe is full only in a stall, and then the look would come too late. */
		if (write(execs->pipe[1], &task.pid, sizeof(task.pid)) < 0)
			return;
	}
}
