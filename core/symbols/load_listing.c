/* Finds the names of the kernel, its modules and JIT code. */
#include "core/binfile/build_id.h"
#include "core/binfile/path.h"
#include "core/format/symbols_dir.h"
#include "core/symbols/contents.h"

#include <sys/mman.h>
#include <sys/stat.h>

/* A Java user has the map written after the recording, but not much later than this. */
#define LATEST_JIT_MAP (3600 * RS_SECOND)
#define RUNNING_KALLSYMS "/proc/kallsyms"
#define KALLSYMS_PLACES 4
#define SMALLEST_PAGE 4096

/* `result` is that of reading `path`. Gives 1 if that has names, 0 if not, or -ENOMEM. */
static int accept_listing(struct rs_contents *contents, const char *path, int result)
{
	if (!result && contents->listing.table.count) {
		contents->problem[0] = 0;
		contents->listing_path = strdup(path);
		return contents->listing_path ? 1 : -ENOMEM;
	}
	rs_listing_deinit(&contents->listing);
	if (result)
		rs_contents_blame(contents, result);
	else if (!strcmp(path, RUNNING_KALLSYMS))
		rs_contents_set_problem(contents, "kernel.kptr_restrict hides its addresses");
	else
		rs_contents_set_problem(contents, "its list of symbols has no addresses");
	return result == -ENOMEM ? result : 0;
}

/* 0 if there is no such file. */
static uint64_t modified_at(const char *path)
{
	struct stat status;

	return stat(path, &status) ? 0
				   : (uint64_t)status.st_mtim.tv_sec * RS_SECOND +
					     (uint64_t)status.st_mtim.tv_nsec;
}

/* The kept map and the one at the recorded path are both read, and fill each other's gaps. */
int rs_load_jit_map(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;
	const struct rs_origin *origin = contents->origin;
	const struct rs_path kept =
		rs_path_under(origin->kept, "/%s", rs_stored_jit_map(binary->pid).text);
	struct rs_path other = rs_path_under(origin->search.symfs, "%s", binary->path);

	/* On another host, the pid is another process's. */
	if (!modified_at(other.text))
		other = rs_path_under(origin->other_host ? NULL : "", "%s", binary->path);
	const uint64_t kept_time = modified_at(kept.text), other_time = modified_at(other.text);
	/* A map that was last written before the recording began says what was there earlier. */
	const bool other_wins =
		!kept_time || (kept_time < origin->times.first && other_time > kept_time &&
			       other_time < origin->times.last + LATEST_JIT_MAP);
	const char *loser = other_wins ? kept.text : other.text,
		   *winner = other_wins ? other.text : kept.text;
	const int lost = rs_listing_add_jit_map(&contents->listing, loser);
	const int won = rs_listing_add_jit_map(&contents->listing, winner);
	const int found =
		accept_listing(contents, won ? loser : winner,
			       won && lost ? won : rs_listing_finish_jit_maps(&contents->listing));

	return found < 0 ? found : 0;
}

/* Keeps the longer of two copies of one file. */
static void try_jitdump(struct rs_contents *contents, const char *path)
{
	RS_AUTO_CLOSE int fd = rs_open_regular(path);
	struct rs_bytes *best = &contents->jitdump_file;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || (size_t)status.st_size <= best->size) {
		rs_contents_blame(contents, fd < 0 ? fd : -ENOENT);
		return;
	}
	struct rs_bytes file = { mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0),
				 (size_t)status.st_size };

	if (file.data == MAP_FAILED)
		return;
	if (rs_jitdump_identity(file) &&
	    (!best->size || rs_jitdump_identity(*best) == rs_jitdump_identity(file))) {
		const struct rs_bytes worse = *best;

		*best = file;
		file = worse;
		free(contents->listing_path);
		contents->listing_path = strdup(path);
	} else if (!best->size) {
		rs_contents_set_problem(contents, "not a jitdump file");
	}
	if (file.size)
		munmap((void *)(uintptr_t)file.data, file.size);
}

int rs_load_jitdump(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;
	const struct rs_origin *origin = contents->origin;

	try_jitdump(
		contents,
		rs_path_under(origin->kept, "/%s", rs_stored_jitdump(&binary->mapping).text).text);
	try_jitdump(contents, rs_path_under(origin->search.symfs, "%s", binary->path).text);
	try_jitdump(contents,
		    rs_path_under(origin->other_host ? NULL : "", "%s", binary->path).text);
	if (!contents->jitdump_file.size)
		return 0;
	contents->problem[0] = 0;
	return rs_jitdump_read(&contents->jitdump, contents->jitdump_file,
			       &contents->listing.table);
}

bool rs_origin_is_running_kernel(const struct rs_origin *origin)
{
	struct rs_build_id running;

	if (origin->kernel->id.size && !rs_build_id_of_kernel(&running))
		return rs_build_ids_match(&origin->kernel->id, &running);
	return origin->same_release;
}

/* Gives what accept_listing() does. */
static int try_vmlinux(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;

	if (!rs_find_debug_file(contents->origin, &binary->id, &contents->debug))
		return 0;
	contents->problem[0] = 0;
	return rs_elf_add_symbols(&contents->debug, SHT_SYMTAB, &contents->listing.table) ? -ENOMEM
											  : 1;
}

static void list_kallsyms(const struct rs_origin *origin, struct rs_path paths[KALLSYMS_PLACES])
{
	const struct rs_build_id *id = &origin->kernel->id;

	paths[0] = id->size ? rs_path_under(origin->kept, "/%s",
					    rs_stored_by_id(RS_STORED_KALLSYMS, id).text)
			    : (struct rs_path){ "" };
	paths[1] = rs_path_under(origin->search.kallsyms, "%s", "");
	paths[2] = rs_path_under(rs_origin_is_running_kernel(origin) ? "" : NULL, RUNNING_KALLSYMS);
	paths[3] =
		rs_path_under(id->size ? origin->perf_cache : NULL, "/%s", rs_stored_link(id).text);
	if (*paths[3].text)
		paths[3] = rs_path_under(paths[3].text, "/kallsyms");
}

void rs_load_kernel_ahead(struct rs_origin *origin)
{
	struct rs_path paths[KALLSYMS_PLACES];

	list_kallsyms(origin, paths);
	for (size_t i = 0; !origin->early_kallsyms && i < RS_COUNT(paths); i++)
		if (!access(paths[i].text, R_OK))
			origin->early_kallsyms = rs_early_listing_create(paths[i].text);
}

static int read_kallsyms(struct rs_contents *contents, const char *path)
{
	if (rs_early_listing_take(contents->origin->early_kallsyms, path, &contents->listing))
		return 0;
	return rs_listing_read_kallsyms(&contents->listing, path);
}

static int find_kernel(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;
	struct rs_path paths[KALLSYMS_PLACES];
	int found = 0;

	list_kallsyms(contents->origin, paths);
	if (!rs_origin_is_running_kernel(contents->origin))
		rs_contents_set_problem(contents, "not the running kernel; use --kallsyms");
	for (size_t i = 0; !found && i < RS_COUNT(paths); i++)
		found = accept_listing(contents, paths[i].text,
				       read_kallsyms(contents, paths[i].text));
	return found ? found : try_vmlinux(binary);
}

int rs_load_kernel(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;
	const int found = find_kernel(binary);

	if (found <= 0)
		return found;
	/* Each boot puts the kernel somewhere else. */
	const struct rs_symbol *anchor =
		rs_symbol_table_find_name(contents->table, contents->origin->kernel_anchor);

	if (anchor && binary->mapping.file_offset)
		contents->shift = anchor->start - binary->mapping.file_offset;
	rs_symbol_table_finish(&contents->listing.table);
	return 0;
}

static bool is_another_module(const struct rs_binary *binary, const struct rs_contents *kernel)
{
	const struct rs_path name =
		rs_path_under("", "%.*s", (int)strlen(binary->name) - 2, binary->name + 1);
	struct rs_build_id loaded;

	return binary->id.size && !strcmp(kernel->listing_path, RUNNING_KALLSYMS) &&
	       !rs_build_id_of_module(name.text, &loaded) &&
	       !rs_build_ids_match(&binary->id, &loaded);
}

int rs_load_module(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;
	const struct rs_contents *kernel = contents->origin->kernel->contents;
	const int result = rs_contents_lock(contents->origin->kernel);

	/* A listing does not change once it is loaded. */
	rs_contents_unlock(contents->origin->kernel);
	if (result)
		return result;
	const struct rs_symbol_table *table = rs_listing_module(&kernel->listing, binary->name);

	if (!table) {
		rs_contents_set_problem(contents,
					kernel->problem[0] ? kernel->problem : "not in kallsyms");
	} else if (is_another_module(binary, kernel)) {
		rs_contents_set_problem(contents, "build id differs from the loaded module's");
	} else {
		const uint64_t first = table->symbols[0].start;
		const bool moved =
			kernel->shift || first - binary->mapping.start >= binary->mapping.size;

		/* A module's code comes first in its pages, though padding may precede it. */
		contents->shift =
			moved ? rs_round_down(first, SMALLEST_PAGE) : binary->mapping.start;
		contents->table = table;
	}
	return 0;
}
