#include "core/repair/repair.h"

#include "core/base/copy.h"
#include "core/base/files.h"
#include "core/base/temporary_file.h"
#include "core/format/directory.h"
#include "core/format/metadata.h"
#include "core/read/scan.h"
#include "core/repair/truncate.h"

#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

struct repair {
	const char *path;
	int fd; /* the directory, locked, or the file */
	bool is_directory;
	bool cut_unreadable;
	int copy_fd; /* the directory of a copy */
	struct rs_reader *reader;
	struct rs_header header;
	struct rs_repair_totals *totals;
	struct ringspool_error *error;
};

struct sample_count {
	_Alignas(64) uint64_t count;
};

/* perf takes no lock, but the kernel grants a read lease only on a file that nobody can write. */
static bool has_writer(int directory, const char *name)
{
	RS_AUTO_CLOSE int fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	/* A lease that is broken raises a signal, and this one is ignored by default. */
	return fd >= 0 && !fcntl(fd, F_SETSIG, SIGURG) && fcntl(fd, F_SETLEASE, F_RDLCK) &&
	       errno == EAGAIN;
}

static int open_and_lock(struct repair *repair)
{
	struct stat status;

	repair->fd = open(repair->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (repair->fd < 0 || fstat(repair->fd, &status))
		return rs_open_failed(repair->error, -errno, repair->path);
	repair->is_directory = S_ISDIR(status.st_mode);
	if (!repair->is_directory && !S_ISREG(status.st_mode))
		return rs_refuse(
			repair->error,
			"%s is not a file or a directory. ringspool merge can read a pipe.",
			repair->path);
	if ((flock(repair->fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) ||
	    (repair->is_directory ? has_writer(repair->fd, RS_HEADER_FILE)
				  : has_writer(AT_FDCWD, repair->path)))
		return rs_fail(repair->error, -EBUSY,
			       "%s is still being written. Stop the recording first, or use "
			       "ringspool merge to copy what it holds so far.",
			       repair->path);
	return 0;
}

static bool has_directory_feature(const struct repair *repair)
{
	return rs_reader_header(repair->reader)->has_feature[RS_FEATURE_DIR_FORMAT];
}

static int open_recording(struct repair *repair, const struct rs_reader_options *options)
{
	int result = open_and_lock(repair);

	if (!result)
		result = rs_reader_open(repair->path, options, &repair->reader, repair->error);
	if (result)
		return result;
	if (!repair->is_directory && has_directory_feature(repair))
		return rs_refuse(repair->error,
				 "%s is only the header of a directory. Give -i that directory.",
				 repair->path);
	if (repair->is_directory && rs_reader_layout(repair->reader) == RS_LAYOUT_PIPE)
		return rs_refuse(repair->error,
				 "%s/" RS_HEADER_FILE
				 " is a recording by itself. Give -i that file.",
				 repair->path);
	return 0;
}

static int count_sample(void *context, const struct rs_record *record)
{
	((struct sample_count *)context)->count += record->header.type == PERF_RECORD_SAMPLE;
	return 0;
}

/* A pipe's header is among its records, where cutting off the end does not reach it. */
static bool has_damaged_pipe_header(const struct rs_reader *reader)
{
	struct rs_metadata metadata;

	return rs_reader_layout(reader) == RS_LAYOUT_PIPE && !rs_reader_finished(reader) &&
	       !rs_reader_stream_facts(reader, 0)->damaged &&
	       (!rs_metadata_get(rs_reader_header(reader), &metadata) ||
		metadata.flags & RS_METADATA_FINISHED);
}

static int prepare_header(struct repair *repair, const struct rs_notices *notices)
{
	if (rs_reader_layout(repair->reader) == RS_LAYOUT_FILE &&
	    rs_truncate_would_cut_events(repair->fd))
		return rs_fail(repair->error, -ENOTSUP,
			       "%s describes its events after its records, so it cannot be cut. "
			       "ringspool merge saves what can be read.",
			       repair->path);
	return rs_repaired_header(repair->reader, &repair->header, notices)
		       ? rs_out_of_memory(repair->error)
		       : 0;
}

static int find_damage(struct repair *repair, const struct rs_notices *notices)
{
	struct sample_count counts[RS_SCAN_MOST_THREADS] = { 0 };
	void *contexts[RS_SCAN_MOST_THREADS];

	for (size_t i = 0; i < RS_COUNT(counts); i++)
		contexts[i] = &counts[i];
	const int result = rs_scan(repair->reader, count_sample, contexts,
				   rs_scan_threads(repair->reader), repair->error);

	if (result)
		return result;
	for (size_t i = 0; i < RS_COUNT(counts); i++)
		repair->totals->samples += counts[i].count;
	for (size_t i = 0; i < rs_reader_stream_count(repair->reader); i++) {
		const struct rs_stream_facts *facts = rs_reader_stream_facts(repair->reader, i);

		/* The read error may be temporary, so do not cut off data that may be intact. */
		if (facts->read_error && !repair->cut_unreadable)
			return rs_fail(
				repair->error, facts->read_error,
				"cannot read all of %s: %m. Nothing was cut; ringspool merge "
				"saves what can be read.",
				facts->name);
		if (facts->damaged)
			repair->totals->bytes_cut += facts->size - facts->whole_end;
	}
	if (has_damaged_pipe_header(repair->reader))
		return rs_fail(repair->error, -EBADMSG,
			       "%s is not cut off, but damaged in its header. ringspool merge "
			       "saves what can be read.",
			       repair->path);
	repair->totals->was_whole = rs_reader_finished(repair->reader) &&
				    has_directory_feature(repair) == repair->is_directory;
	return repair->totals->was_whole ? 0 : prepare_header(repair, notices);
}

/* Follows no symbolic link, so that a link in a recording cannot make us truncate another file. */
static int open_member(int directory, const char *name, int flags)
{
	return openat(directory, name, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

/*
 * Even an undamaged file needs this: a killed recorder left it unsynced, with space past its end.
 */
static int cut_stream(int directory, const struct rs_stream_facts *facts)
{
	RS_AUTO_CLOSE int fd = open_member(directory, facts->name, 0);

	if (fd < 0 || ftruncate(fd, (off_t)(facts->damaged ? facts->whole_end : facts->size)) ||
	    fsync(fd))
		return -errno;
	return 0;
}

static int fix_directory(const struct repair *repair, int directory)
{
	const size_t count = rs_reader_stream_count(repair->reader);
	int result = 0;

	/* On a failing disk a sync fails, and yet the cut lets perf read the files while it is
	 * mounted. */
	for (size_t i = 1; i < count; i++) {
		const int cut = cut_stream(directory, rs_reader_stream_facts(repair->reader, i));

		result = result ?: cut;
	}
	if (result)
		return result;
	if (count == 1) {
		/* perf opens no directory that has only a header. */
		RS_AUTO_CLOSE int empty = open_member(directory, RS_STREAM_PREFIX "0", O_CREAT);

		if (empty < 0)
			return -errno;
	}
	RS_AUTO_CLOSE int fd = open_member(directory, RS_HEADER_FILE, 0);

	if (fd < 0)
		return -errno;
	result = rs_truncate_and_fix(repair->reader, &repair->header, fd);
	return result ? result : rs_sync_directory(directory);
}

static int fix_in_place(const struct repair *repair)
{
	/* Removing the spare file frees space for the header on a full disk. */
	if (repair->is_directory && !faccessat(repair->fd, RS_SPARE_FILE, F_OK, 0) &&
	    unlinkat(repair->fd, RS_SPARE_FILE, 0))
		return -errno;
	if (repair->totals->was_whole)
		return 0;
	if (repair->is_directory)
		return fix_directory(repair, repair->fd);
	RS_AUTO_CLOSE int fd = open(repair->path, O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : rs_truncate_and_fix(repair->reader, &repair->header, fd);
}

static uint64_t bytes_to_copy(const struct repair *repair, size_t stream)
{
	const struct rs_stream_facts *facts = rs_reader_stream_facts(repair->reader, stream);

	return repair->totals->was_whole ? facts->size : facts->whole_end;
}

static int copy_file(const struct repair *repair, const char *copy)
{
	struct rs_temporary_file file;
	int result = rs_temporary_file_open(&file, copy, repair->error);

	if (!result) {
		result = rs_copy_bytes(repair->fd, file.fd, bytes_to_copy(repair, 0));
		if (!result && !repair->totals->was_whole)
			result = rs_truncate_and_fix(repair->reader, &repair->header, file.fd);
		result = result ? rs_write_failed(repair->error, result, copy)
				: rs_temporary_file_commit(&file, repair->error);
	}
	rs_temporary_file_close(&file);
	return result;
}

/* Symbols, and whatever else was kept beside the records. */
static int copy_companion(void *context, int directory, const char *name)
{
	const struct repair *repair = context;

	if (!strcmp(name, RS_SPARE_FILE) || !faccessat(repair->copy_fd, name, F_OK, 0))
		return 0;
	return rs_copy_tree(directory, repair->copy_fd, name);
}

static int fill_directory(struct repair *repair, const char *path)
{
	int result = 0;

	repair->copy_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (repair->copy_fd < 0)
		return -errno;
	/* The header is copied last, so that nobody takes an interrupted copy for a recording. */
	for (size_t i = rs_reader_stream_count(repair->reader); i-- && !result;)
		result = rs_copy_file(repair->fd, repair->copy_fd,
				      rs_reader_stream_facts(repair->reader, i)->name,
				      bytes_to_copy(repair, i));
	if (!result)
		result = rs_list_directory(repair->fd, ".", copy_companion, repair);
	if (!result && !repair->totals->was_whole)
		result = fix_directory(repair, repair->copy_fd);
	return result ? result : rs_sync_directory(repair->copy_fd);
}

static bool is_inside(const char *folder, const char *recording)
{
	char inner[PATH_MAX], outer[PATH_MAX];

	if (!realpath(folder, inner) || !realpath(recording, outer))
		return false;
	const size_t length = strlen(outer);

	return !strncmp(inner, outer, length) && (!inner[length] || inner[length] == '/');
}

static int copy_directory(struct repair *repair, const char *copy)
{
	char whole[PATH_MAX], temporary[PATH_MAX + 32];

	snprintf(whole, sizeof(whole), "%s", copy);
	const char *folder = dirname(whole);

	if (is_inside(folder, repair->path))
		return rs_refuse(repair->error, "%s is inside %s. Give -o a path outside it.", copy,
				 repair->path);
	snprintf(temporary, sizeof(temporary), "%s/ringspool-partial-XXXXXX", folder);
	RS_AUTO_CLOSE int parent = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (parent < 0 || !mkdtemp(temporary))
		return rs_write_failed(repair->error, -errno, copy);
	int result = fill_directory(repair, temporary);

	if (!result)
		result = rename(temporary, copy) ? -errno : rs_sync_directory(parent);
	if (!result)
		return 0;
	rs_remove_tree(AT_FDCWD, temporary);
	return rs_write_failed(repair->error, result, copy);
}

static int run(struct repair *repair, const char *copy, const struct rs_reader_options *options)
{
	struct stat status;

	if (copy && !lstat(copy, &status))
		return rs_refuse(repair->error,
				 "%s exists. Give -o a new name, or use --in-place without -o.",
				 copy);
	int result = open_recording(repair, options);

	if (!result)
		result = find_damage(repair, options->notices);
	if (result)
		return result;
	if (copy)
		return repair->is_directory ? copy_directory(repair, copy)
					    : copy_file(repair, copy);
	result = fix_in_place(repair);
	return result ? rs_write_failed(repair->error, result, repair->path) : 0;
}

static int run_and_close(struct repair repair, const char *copy,
			 const struct rs_reader_options *options)
{
	repair.fd = repair.copy_fd = -1;
	*repair.totals = (struct rs_repair_totals){ 0 };
	const int result = run(&repair, copy, options);

	rs_header_deinit(&repair.header);
	rs_reader_close(repair.reader);
	rs_close(&repair.copy_fd);
	rs_close(&repair.fd);
	return result;
}

int rs_repair(const char *path, const char *copy, const struct rs_reader_options *options,
	      struct rs_repair_totals *totals, struct ringspool_error *error)
{
	return run_and_close((struct repair){ .path = path, .totals = totals, .error = error },
			     copy, options);
}

int rs_repair_at(int parent, const char *name, bool cut_unreadable, struct ringspool_error *error)
{
	RS_AUTO_CLOSE int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	char path[32];

	if (fd < 0)
		return rs_open_failed(error, -errno, name);
	/* This path stays right whatever happens to the name or to the working directory. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	const struct rs_reader_options quiet = { 0 };
	struct rs_repair_totals totals;

	return run_and_close((struct repair){ .path = path,
					      .cut_unreadable = cut_unreadable,
					      .totals = &totals,
					      .error = error },
			     NULL, &quiet);
}
