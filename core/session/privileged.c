#include "core/session/privileged.h"

#include "core/base/files.h"
#include "core/format/task_records.h"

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

uint64_t rs_count_privileged_execs(const void *records, size_t size)
{
	struct rs_task_record task;
	uint64_t count = 0;

	for (const uint8_t *at = records; at < (const uint8_t *)records + size;
	     at += rs_record_header(at).size)
		count += rs_record_header(at).type == PERF_RECORD_EXIT &&
			 !rs_task_parse(at, &task) && task.pid == task.tid &&
			 is_running(task.pid) && runs_privileged_program(task.pid);
	return count;
}
