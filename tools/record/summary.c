#include "tools/record/summary.h"

#include "core/base/files.h"
#include "core/base/temporary_file.h"
#include "core/format/directory.h"
#include "tools/common/json.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

static const char *const end_names[] = {
	[RS_END_NOT_YET] = NULL,        [RS_END_WORKLOAD] = "workload",
	[RS_END_TARGETS] = "targets",   [RS_END_REQUESTED] = "requested",
	[RS_END_DURATION] = "duration", [RS_END_MAX_SIZE] = "max-size",
	[RS_END_FAILURE] = "failure",
};

static void add_cpus(struct json_object *object, const char *key, const struct rs_cpumask *cpus)
{
	struct json_object *list = json_add_array(object, key);

	rs_for_each_cpu (cpu, cpus)
		json_object_array_add(list, json_object_new_int(cpu));
}

static void add_counts(struct json_object *object, const struct rs_counts *counts)
{
	json_add_count(object, "samples", counts->samples);
	json_add_count(object, "lost_samples", counts->lost_samples);
	json_add_count(object, "dropped_samples", counts->dropped_samples);
	json_add_count(object, "lost_task_records", counts->lost_task_records);
	json_add_count(object, "bytes_read", counts->bytes_read);
	json_add_count(object, "bytes_written", counts->bytes_written);
	json_add_count(object, "writes", counts->writes);
	json_add_count(object, "wakeups", counts->wakeups);
}

static struct json_object *describe_worker(const struct rs_worker_status *worker, size_t index)
{
	struct json_object *object = json_object_new_object();
	char file[32];

	snprintf(file, sizeof(file), RS_STREAM_PREFIX "%zu", index);
	json_add_text(object, "file", file);
	add_cpus(object, "cpus", &worker->plan->monitored);
	add_cpus(object, "affinity", &worker->plan->affinity);
	json_add_count(object, "rings", worker->rings);
	json_add_text(object, "io", rs_io_path_name(worker->io));
	json_add_bool(object, "direct", worker->direct);
	json_add_count(object, "ring_direct_bytes", worker->ring_direct_bytes);
	add_counts(object, &worker->counts);
	return object;
}

static struct json_object *describe(const struct rs_record_status *status, const char *failure)
{
	struct json_object *object = json_object_new_object();

	json_add_text(object, "output", status->output);
	json_add_bool(object, "finished", status->finished);
	json_add_text(object, "end", end_names[status->end]);
	json_add_text(object, "error", failure);
	json_add_count(object, "workload_status", (uint64_t)status->workload_status);
	json_add_real(object, "seconds", (double)status->elapsed / RS_SECOND);
	json_add_text(object, "io", rs_io_path_name(status->io));
	json_add_count(object, "ring_size", status->ring_size);
	add_counts(object, &status->counts);
	json_add_bool(object, "loss_is_exact", status->loss_is_exact);
	add_cpus(object, "lossy_cpus", &status->lossy_cpus);
	add_cpus(object, "uncovered_cpus", &status->uncovered_cpus);
	json_add_count(object, "segments", status->segments);
	json_add_count(object, "snapshots", status->snapshots);

	struct json_object *symbols = json_add_object(object, "symbols");

	json_add_count(symbols, "files", status->symbols.files);
	json_add_count(symbols, "bytes", status->symbols.bytes);
	json_add_count(symbols, "left_out", status->symbols.left_out);
	json_add_count(symbols, "missing", status->symbols.missing);

	struct json_object *workers = json_add_array(object, "workers");

	for (size_t i = 0; i < status->worker_count; i++)
		json_object_array_add(workers, describe_worker(&status->workers[i], i));
	return object;
}

static bool is_open_as(const char *path, int fd)
{
	struct stat named, opened;

	return !stat(path, &named) && !fstat(fd, &opened) && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

/* Standard output or error, if `path` leads there: reopening it would lose what it holds. Or -1. */
static int standard_fd(const char *path)
{
	return is_open_as(path, STDOUT_FILENO)   ? STDOUT_FILENO
	       : is_open_as(path, STDERR_FILENO) ? STDERR_FILENO
						 : -1;
}

static bool is_replaceable(const char *path)
{
	struct stat status;

	return standard_fd(path) < 0 && (lstat(path, &status) || S_ISREG(status.st_mode));
}

/* Unlike a recording, the file is readable by others, such as a monitor with a user of its own. */
static int open_beside(const char *path, struct rs_temporary_file *file)
{
	char copy[PATH_MAX];

	snprintf(copy, sizeof(copy), "%s", path);
	RS_AUTO_CLOSE int folder = open(dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
	const int result = folder < 0 ? -errno : 0,
		  created = rs_temporary_file_open_at(file, folder, 0666);

	return result ?: created;
}

static int complain(const char *path, int code, struct ringspool_error *error)
{
	return rs_fail(error, code,
		       "cannot write the summary %s: %m. Name a writable file with --summary.",
		       path);
}

int record_summary_check(const char *path, bool stdout_is_taken, struct ringspool_error *error)
{
	struct rs_temporary_file file;
	struct stat status;

	if (!stat(path, &status) && S_ISDIR(status.st_mode))
		return complain(path, -EISDIR, error);
	if (stdout_is_taken && is_open_as(path, STDOUT_FILENO))
		return rs_refuse(
			error,
			"--summary %s would go into the recording of -o -. Name another file.",
			path);
	if (!is_replaceable(path))
		return 0;
	const int result = open_beside(path, &file);

	rs_temporary_file_close(&file);
	return result ? complain(path, result, error) : 0;
}

static int write_line(int fd, const char *text)
{
	const int result = fd < 0 ? -errno : rs_write_all(fd, text, strlen(text));

	return result ? result : rs_write_all(fd, "\n", 1);
}

static int replace(const char *path, const char *text, bool sync)
{
	struct rs_temporary_file file;
	int result = open_beside(path, &file) ?: write_line(file.fd, text);

	if (!result && sync && fsync(file.fd))
		result = -errno;
	if (!result)
		result = rs_temporary_file_commit_at(&file, AT_FDCWD, path);
	rs_temporary_file_close(&file);
	return result;
}

int record_summary_write(const char *path, const struct rs_record_status *status,
			 const char *failure, bool last, struct ringspool_error *error)
{
	struct json_object *object = describe(status, failure);
	int result = 0;

	if (is_replaceable(path)) {
		result = replace(path, json_render(object), last);
	} else if (last && standard_fd(path) >= 0) {
		result = write_line(standard_fd(path), json_render(object));
	} else if (last) {
		RS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

		result = write_line(fd, json_render(object));
	}
	json_object_put(object);
	return result ? complain(path, result, error) : 0;
}
