#include "core/convert/archive.h"

#include "core/base/files.h"
#include "core/binfile/path.h"
#include "core/binfile/vdso.h"
#include "core/store/files.h"

#include <sys/file.h>
#include <sys/stat.h>

struct archive {
	int folder;
	struct rs_archive_totals *totals;
};

static bool is_present(const struct archive *archive, const struct rs_stored_file *file)
{
	const bool present = !faccessat(archive->folder, file->path.text, F_OK, 0);

	archive->totals->present += present;
	return present;
}

static int finish(const struct archive *archive, const struct rs_stored_file *file, int result,
		  uint64_t size)
{
	if (result || (result = rs_store_finish(archive->folder, file))) {
		unlinkat(archive->folder, RS_PARTIAL_FILE, 0);
		return result;
	}
	archive->totals->added++;
	archive->totals->bytes += size;
	return 0;
}

static int add_bytes(const struct archive *archive, const struct rs_stored_file *file,
		     struct rs_bytes bytes)
{
	RS_AUTO_CLOSE int to = rs_store_begin(archive->folder);

	return finish(archive, file, to < 0 ? to : rs_write_all(to, bytes.data, bytes.size),
		      bytes.size);
}

/* `from` is an fd or a negative errno. */
static int add_opened(const struct archive *archive, const struct rs_stored_file *file, int from)
{
	RS_AUTO_CLOSE int to = from < 0 ? from : rs_store_begin(archive->folder);
	uint64_t size = 0;
	int64_t copied = to;

	while (to >= 0 && (copied = rs_store_copy(to, from, &size, 16 * RS_MIB)) > 0)
		;
	return finish(archive, file, (int)copied, size);
}

static int add_copy(const struct archive *archive, struct rs_stored_file file, const char *path)
{
	if (is_present(archive, &file))
		return 0;
	RS_AUTO_CLOSE int from = rs_open_regular(path);

	return add_opened(archive, &file, from);
}

/* A perf map has no build id to check, and any user can put a link to a secret at its path. */
static int add_jit_map(const struct archive *archive, const struct rs_sampled_binary *binary)
{
	const struct rs_stored_file file = { .path = binary->kind == RS_BINARY_JITDUMP
							     ? rs_stored_jitdump(&binary->mapping)
							     : rs_stored_jit_map(binary->pid) };
	struct stat status, kept;

	/* If the names came from another file than the kept one, then that file is the better. */
	if (!stat(binary->file, &status) && !fstatat(archive->folder, file.path.text, &kept, 0) &&
	    status.st_ino == kept.st_ino && status.st_dev == kept.st_dev &&
	    is_present(archive, &file))
		return 0;
	RS_AUTO_CLOSE int from = open(binary->file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (from >= 0 && !fstat(from, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1)
		return add_opened(archive, &file, from);
	archive->totals->linked_jit_maps++;
	return 0;
}

/* The kernel cannot copy from a file in /proc to another fd, so this goes through memory. */
static int add_kallsyms(const struct archive *archive, const struct rs_build_id *id,
			const char *path)
{
	const struct rs_stored_file file = { .path = rs_stored_by_id(RS_STORED_KALLSYMS, id) };
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };

	if (is_present(archive, &file))
		return 0;
	const int result = rs_read_file(AT_FDCWD, path, &text);

	return result ? result
		      : add_bytes(archive, &file, (struct rs_bytes){ text.data, text.size });
}

static int add_own_vdso(const struct archive *archive)
{
	struct rs_stored_file file;
	const struct rs_bytes image = rs_own_vdso(&file.id);

	if (!image.size)
		return 0;
	file.path = rs_stored_by_id(RS_STORED_VDSO, &file.id);
	return is_present(archive, &file) ? 0 : add_bytes(archive, &file, image);
}

static int add_program(const struct archive *archive, const struct rs_sampled_binary *binary,
		       bool debug)
{
	const struct rs_build_id *id = &binary->id;
	struct stat status;

	if (!id->size) {
		if (stat(binary->file, &status))
			return -errno;
		/* A file that was found anywhere else is not the inode that the records name. */
		if (strcmp(binary->file, binary->path) != 0 ||
		    status.st_ino != binary->mapping.inode)
			return 0;
		return add_copy(
			archive,
			(struct rs_stored_file){ .path = rs_stored_unidentified(&binary->mapping) },
			binary->file);
	}
	const int result = add_copy(
		archive, (struct rs_stored_file){ rs_stored_by_id(RS_STORED_BINARY, id), *id },
		binary->file);

	if (result || !debug || !binary->debug_file)
		return result;
	return add_copy(archive,
			(struct rs_stored_file){ rs_stored_by_id(RS_STORED_DEBUG, id), *id },
			binary->debug_file);
}

static int add(const struct archive *archive, const struct rs_sampled_binary *binary, bool debug)
{
	if (binary->kind == RS_BINARY_VDSO && !binary->file && !binary->problem)
		return add_own_vdso(archive);
	if (binary->problem || !binary->file)
		return 0;
	switch (binary->kind) {
	case RS_BINARY_FILE:
		return add_program(archive, binary, debug);
	case RS_BINARY_JIT:
	case RS_BINARY_JITDUMP:
		return add_jit_map(archive, binary);
	case RS_BINARY_KERNEL:
		return binary->id.size ? add_kallsyms(archive, &binary->id, binary->file) : 0;
	default:
		/* kallsyms names the modules too. */
		return 0;
	}
}

static int add_all(const char *folder, const struct rs_sampled_binaries *binaries, bool debug,
		   struct rs_archive_totals *totals, struct ringspool_error *error)
{
	RS_AUTO_CLOSE int fd = rs_store_open(AT_FDCWD, folder);
	const struct archive archive = { fd, totals };

	if (fd < 0)
		return rs_fail(error, fd,
			       "cannot make %s: %m. Copy the recording to a writable place.",
			       folder);
	/* Two archive commands at once would write to the same partial file. */
	flock(fd, LOCK_EX);
	for (size_t i = 0; i < binaries->count; i++) {
		const int result = add(&archive, &binaries->items[i], debug);

		if (result)
			return rs_fail(
				error, result,
				"cannot add %s to %s: %m. What was added stays; check the space "
				"there, and run it again.",
				binaries->items[i].path, folder);
	}
	const int result = rs_store_sync(fd, ".");

	return result ? rs_fail(error, result, "cannot sync %s: %m. Check the disk.", folder) : 0;
}

int rs_archive(const char *recording, const struct rs_sampled_binaries *binaries, bool debug,
	       struct rs_archive_totals *totals, struct ringspool_error *error)
{
	RS_AUTO_CLOSE int directory = open(recording, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	*totals = (struct rs_archive_totals){ 0 };
	if (directory >= 0 && flock(directory, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK)
		return rs_fail(error, -EBUSY, "%s is still being recorded. Let it finish first.",
			       recording);
	char *folder = rs_symbols_folder_of(recording);
	const int result =
		folder ? add_all(folder, binaries, debug, totals, error) : rs_out_of_memory(error);

	free(folder);
	return result;
}
