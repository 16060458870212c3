#include "core/format/symbols_dir.h"

#include "core/format/directory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

RS_PRINTF(1, 2) static struct rs_stored_path path_of(const char *format, ...)
{
	struct rs_stored_path path;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path.text, sizeof(path.text), format, arguments);
	va_end(arguments);
	return path;
}

struct rs_stored_path rs_stored_by_id(enum rs_stored_kind kind, const struct rs_build_id *id)
{
	static const char *const names[] = {
		[RS_STORED_BINARY] = "elf",
		[RS_STORED_DEBUG] = "debug",
		[RS_STORED_VDSO] = "vdso",
		[RS_STORED_KALLSYMS] = "kallsyms",
	};

	return path_of("%s/%s/%s", kind == RS_STORED_KALLSYMS ? "[kernel.kallsyms]" : "binaries",
		       rs_build_id_format(id).text, names[kind]);
}

struct rs_stored_path rs_stored_jit_map(int32_t pid)
{
	return path_of("jit/perf-%" PRId32 ".map", pid);
}

struct rs_stored_path rs_stored_jitdump(const struct rs_mmap_record *mapping)
{
	return path_of("jit/jit-%" PRId32 "-%" PRIu64 ".dump", mapping->pid, mapping->inode);
}

/* A file system gives a deleted file's inode number to a new one, but with another generation. */
struct rs_stored_path rs_stored_unidentified(const struct rs_mmap_record *mapping)
{
	char generation[24] = "";

	if (mapping->inode_generation)
		snprintf(generation, sizeof(generation), "-%" PRIu64, mapping->inode_generation);
	return path_of("unidentified/%" PRIu32 "-%" PRIu32 "-%" PRIu64 "%s", mapping->major,
		       mapping->minor, mapping->inode, generation);
}

struct rs_stored_path rs_stored_link(const struct rs_build_id *id)
{
	const struct rs_build_id_text hex = rs_build_id_format(id);

	return path_of(".build-id/%.2s/%s", hex.text, hex.text + 2);
}

struct rs_stored_path rs_stored_link_target(const struct rs_build_id *id)
{
	return path_of("../../binaries/%s", rs_build_id_format(id).text);
}

char *rs_symbols_folder_of(const char *recording)
{
	const char *ending = "/" RS_SYMBOLS_FOLDER;
	size_t length = strlen(recording);
	struct stat status;
	char *path;

	if (!strcmp(basename(recording), RS_HEADER_FILE) && rs_is_directory_member(recording)) {
		length -= strlen(RS_HEADER_FILE);
		ending = RS_SYMBOLS_FOLDER;
	} else if (!stat(recording, &status) && !S_ISDIR(status.st_mode)) {
		ending = RS_SYMBOLS_SUFFIX;
	}
	return asprintf(&path, "%.*s%s", (int)length, recording, ending) < 0 ? NULL : path;
}
