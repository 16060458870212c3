/*
 * Finds a program, a library or the vdso. There is one rule: every place is searched, only files
 * that provably match are used, and of those the first gives the code and the richest the names.
 */
#include "core/binfile/path.h"
#include "core/format/symbols_dir.h"
#include "core/symbols/contents.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define DELETED " (deleted)"

enum richness {
	HAS_DWARF = 1,
	HAS_SYMBOLS = 2,
	HAS_ALL = HAS_DWARF | HAS_SYMBOLS,
};

static unsigned int richness_of(const struct rs_elf *file)
{
	GElf_Shdr header;

	if (!file->elf)
		return 0;
	return (rs_elf_section(file, ".symtab", &header) ? HAS_SYMBOLS : 0) |
	       (rs_elf_has_dwarf(file) ? HAS_DWARF : 0);
}

static unsigned int richness_so_far(const struct rs_contents *contents)
{
	return richness_of(&contents->code) | richness_of(&contents->debug);
}

/* Takes over `file`, which matches. */
static void offer_as_debug_file(struct rs_contents *contents, struct rs_elf *file)
{
	const unsigned int with_it = richness_of(&contents->code) | richness_of(file);

	if (with_it > richness_so_far(contents)) {
		rs_elf_close(&contents->debug);
		contents->debug = *file;
	} else {
		rs_elf_close(file);
	}
}

static bool offer_as_code(const struct rs_binary *binary, struct rs_elf *file, int opened)
{
	struct rs_contents *contents = binary->contents;

	if (opened) {
		rs_contents_blame(contents, opened);
		return false;
	}
	if (binary->id.size && !rs_build_ids_match(&binary->id, &file->id)) {
		snprintf(contents->problem, sizeof(contents->problem),
			 "build id differs: recorded %s, found %s",
			 rs_build_id_format(&binary->id).text,
			 file->id.size ? rs_build_id_format(&file->id).text : "none");
		rs_elf_close(file);
		return false;
	}
	if (contents->code.elf)
		offer_as_debug_file(contents, file);
	else
		contents->code = *file;
	return true;
}

static bool try_code(const struct rs_binary *binary, struct rs_path path)
{
	struct rs_elf file = { 0 };

	return richness_so_far(binary->contents) == HAS_ALL ||
	       offer_as_code(binary, &file, rs_elf_open(&file, path.text));
}

static struct rs_path kept_path(const struct rs_origin *origin, struct rs_stored_path kept)
{
	return rs_path_under(origin->kept, "/%s", kept.text);
}

/* perf's cache has the same links as a symbols folder, which may have lost its other names. */
static struct rs_path cached_path(const char *cache, const struct rs_build_id *id, const char *name)
{
	return rs_path_under(cache, "/%s/%s", rs_stored_link(id).text, name);
}

static void find_vdso(const struct rs_binary *binary)
{
	const struct rs_origin *origin = binary->contents->origin;
	const struct rs_build_id *id = &binary->id;
	struct rs_elf own = { 0 };

	if (id->size && (try_code(binary, kept_path(origin, rs_stored_by_id(RS_STORED_VDSO, id))) ||
			 try_code(binary, cached_path(origin->kept, id, "vdso")) ||
			 try_code(binary, cached_path(origin->perf_cache, id, "vdso"))))
		return;
	/* Ours is mapped high. One below 4 GiB is a 32-bit task's, which is another binary. */
	if (id->size || (binary->mapping.start > UINT32_MAX && rs_origin_is_running_kernel(origin)))
		offer_as_code(binary, &own, rs_elf_open_own_vdso(&own));
	else
		rs_contents_blame(binary->contents, -ENOENT);
}

static bool try_kept_by_inode(const struct rs_binary *binary)
{
	const struct rs_origin *origin = binary->contents->origin;
	struct rs_mmap_record mapping = binary->mapping;

	if (!mapping.inode)
		return false;
	if (try_code(binary, kept_path(origin, rs_stored_unidentified(&mapping))))
		return true;
	mapping.inode_generation = 0;
	return origin->format_version < 2 &&
	       try_code(binary, kept_path(origin, rs_stored_unidentified(&mapping)));
}

static void find_by_id(const struct rs_binary *binary)
{
	const struct rs_origin *origin = binary->contents->origin;
	const struct rs_build_id *id = &binary->id;
	size_t length = strlen(binary->path);

	/* What replaced a deleted file may be the same build. */
	if (length > strlen(DELETED) && !strcmp(binary->path + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	if (!try_code(binary, kept_path(origin, rs_stored_by_id(RS_STORED_BINARY, id))) &&
	    !try_code(binary, cached_path(origin->kept, id, "elf")))
		try_kept_by_inode(binary);
	try_code(binary, rs_path_under(origin->search.symfs, "%.*s", (int)length, binary->path));
	try_code(binary, rs_path_under("", "%.*s", (int)length, binary->path));
	try_code(binary, cached_path(origin->perf_cache, id, "elf"));
}

/* Nothing proves a file at the path to be the right one, so it is only the last resort. */
static void find_without_id(const struct rs_binary *binary)
{
	if (try_kept_by_inode(binary))
		return;
	if (binary->ambiguous)
		rs_contents_set_problem(binary->contents, "recorded with several build ids");
	else if (!try_code(binary, rs_path_under(binary->contents->origin->search.symfs, "%s",
						 binary->path)))
		try_code(binary, rs_path_under("", "%s", binary->path));
}

bool rs_open_debug_file(struct rs_elf *file, const char *path, const struct rs_build_id *id,
			uint32_t checksum)
{
	if (rs_elf_open(file, path))
		return false;
	if (id->size ? rs_build_ids_match(id, &file->id) : rs_elf_checksum(file) == checksum)
		return true;
	rs_elf_close(file);
	return false;
}

static void try_debug(struct rs_contents *contents, const char *path, const struct rs_build_id *id,
		      uint32_t checksum)
{
	struct rs_elf file = { 0 };

	if (richness_so_far(contents) != HAS_ALL && rs_open_debug_file(&file, path, id, checksum))
		offer_as_debug_file(contents, &file);
}

/* False past the last place. */
static bool debug_path(const struct rs_origin *origin, const struct rs_build_id *id, size_t place,
		       struct rs_path *path)
{
	const struct rs_build_id_text hex = rs_build_id_format(id);

	if (!id->size || place > 4)
		return false;
	if (place == 0)
		*path = kept_path(origin, rs_stored_by_id(RS_STORED_DEBUG, id));
	else if (place == 1 || place == 4)
		*path = cached_path(place == 1 ? origin->kept : origin->perf_cache, id, "debug");
	else
		*path = rs_path_under(place == 2 ? origin->search.symfs : "",
				      DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex.text,
				      hex.text + 2);
	return true;
}

bool rs_find_debug_file(const struct rs_origin *origin, const struct rs_build_id *id,
			struct rs_elf *file)
{
	struct rs_path path;

	for (size_t place = 0; debug_path(origin, id, place, &path); place++)
		if (rs_open_debug_file(file, path.text, id, 0))
			return true;
	return false;
}

/* The places in which gdb looks for the file that .gnu_debuglink names. */
static void follow_debug_link(const struct rs_binary *binary)
{
	static const struct {
		const char *before, *after;
	} around_folder[] = { { "", "" }, { "", "/.debug" }, { DEBUG_FOLDER, "" } };
	struct rs_contents *contents = binary->contents;
	const char *roots[] = { contents->origin->search.symfs, "" };
	const char *slash = strrchr(binary->path, '/');
	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(contents->code.elf, &checksum);

	for (size_t i = 0; link && slash && i < RS_COUNT(roots); i++)
		for (size_t j = 0; j < RS_COUNT(around_folder); j++)
			try_debug(contents,
				  rs_path_under(roots[i], "%s%.*s%s/%s", around_folder[j].before,
						(int)(slash - binary->path), binary->path,
						around_folder[j].after, link)
					  .text,
				  &contents->code.id, checksum);
}

static void find_debug_files(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;
	const struct rs_build_id *id = contents->code.elf ? &contents->code.id : &binary->id;
	struct rs_path path;

	for (size_t place = 0; debug_path(contents->origin, id, place, &path); place++)
		try_debug(contents, path.text, id, 0);
	if (contents->code.elf)
		follow_debug_link(binary);
	if (richness_so_far(contents) & HAS_SYMBOLS || binary->kind != RS_BINARY_FILE)
		return;
	char *fetched = rs_debuginfod_fetch(binary, id, true);

	if (fetched)
		try_debug(contents, fetched, id, 0);
	free(fetched);
}

static void find_code(const struct rs_binary *binary)
{
	if (binary->kind == RS_BINARY_VDSO)
		find_vdso(binary);
	else if (binary->id.size)
		find_by_id(binary);
	else
		find_without_id(binary);
	if (binary->contents->code.elf || binary->kind != RS_BINARY_FILE)
		return;
	char *fetched = rs_debuginfod_fetch(binary, &binary->id, false);

	if (fetched)
		try_code(binary, rs_path_under("", "%s", fetched));
	free(fetched);
}

/*
 * What a stripped file still says of itself: Fedora's MiniDebugInfo, or the table of a Go program.
 */
static int add_embedded_symbols(struct rs_contents *contents, struct rs_symbol_table *table)
{
	struct rs_elf *code = &contents->code;
	GElf_Shdr header, text = { 0 };
	struct rs_bytes go = rs_elf_read_section(code, ".gopclntab", UINT32_MAX, &header);

	if (!go.size)
		go = rs_elf_read_section(code, ".data.rel.ro.gopclntab", UINT32_MAX, &header);
	rs_elf_section(code, ".text", &text);
	if (go.size)
		return rs_go_symbols_add(go, text.sh_addr, table);
	if (rs_elf_open_mini_debug_info(&contents->mini_debug, code))
		return 0;
	return rs_elf_add_symbols(&contents->mini_debug, SHT_SYMTAB, table);
}

static int read_symbols(struct rs_contents *contents)
{
	struct rs_symbol_table *table = &contents->listing.table;
	int result = rs_elf_add_symbols(&contents->debug, SHT_SYMTAB, table);

	if (!result && !table->count)
		result = rs_elf_add_symbols(&contents->code, SHT_SYMTAB, table);
	if (!result && !table->count && contents->code.elf)
		result = add_embedded_symbols(contents, table);
	contents->stripped = !table->count;
	if (!result)
		result = rs_elf_add_symbols(&contents->code, SHT_DYNSYM, table);
	if (!result)
		result = rs_elf_add_plt(&contents->code, table);
	rs_symbol_table_finish(table);
	return result;
}

int rs_load_elf(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;

	find_code(binary);
	find_debug_files(binary);
	if (!contents->code.elf &&
	    (!contents->debug.elf ||
	     !rs_elf_code_shift(&contents->debug, binary->mapping.file_offset, &contents->shift))) {
		rs_elf_close(&contents->debug);
		return 0;
	}
	contents->problem[0] = 0;
	return read_symbols(contents);
}
