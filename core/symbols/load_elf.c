/* Finds a program, a library or the vdso, and its debug file. Another build is never used. */
#include "core/binfile/path.h"
#include "core/format/symbols_dir.h"
#include "core/symbols/contents.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define DELETED " (deleted)"

static bool accept_code(const struct rs_binary *binary, int opened)
{
	struct rs_contents *contents = binary->contents;

	if (opened) {
		rs_contents_blame(contents, opened);
		return false;
	}
	if (!binary->id.size || rs_build_ids_match(&binary->id, &contents->code.id))
		return true;
	snprintf(contents->problem, sizeof(contents->problem),
		 "build id differs: recorded %s, found %s", rs_build_id_format(&binary->id).text,
		 contents->code.id.size ? rs_build_id_format(&contents->code.id).text : "none");
	rs_elf_close(&contents->code);
	return false;
}

static bool try_code(const struct rs_binary *binary, const char *path)
{
	return accept_code(binary, rs_elf_open(&binary->contents->code, path));
}

static bool try_kept(const struct rs_binary *binary, struct rs_stored_path kept)
{
	return try_code(binary,
			rs_path_under(binary->contents->origin->kept, "/%s", kept.text).text);
}

static bool find_vdso(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;

	if (binary->id.size && try_kept(binary, rs_stored_by_id(RS_STORED_VDSO, &binary->id)))
		return true;
	/* Ours is mapped high. One below 4 GiB is a 32-bit task's, which is another binary. */
	if (binary->id.size ||
	    (binary->mapping.start > UINT32_MAX && rs_origin_is_running_kernel(contents->origin)))
		return accept_code(binary, rs_elf_open_own_vdso(&contents->code));
	rs_contents_blame(contents, -ENOENT);
	return false;
}

static bool find_code(const struct rs_binary *binary)
{
	const char *roots[] = { binary->contents->origin->search.symfs, "" };
	size_t length = strlen(binary->path);

	if (binary->kind == RS_BINARY_VDSO)
		return find_vdso(binary);
	if (binary->id.size && try_kept(binary, rs_stored_by_id(RS_STORED_BINARY, &binary->id)))
		return true;
	if (binary->mapping.inode &&
	    try_kept(binary, rs_stored_unidentified(binary->mapping.major, binary->mapping.minor,
						    binary->mapping.inode)))
		return true;
	if (binary->ambiguous) {
		rs_contents_set_problem(binary->contents, "recorded with several build ids");
		return false;
	}
	/* What replaced a deleted file may be the same build. */
	if (binary->id.size && length > strlen(DELETED) &&
	    !strcmp(binary->path + length - strlen(DELETED), DELETED))
		length -= strlen(DELETED);
	for (size_t i = 0; i < RS_COUNT(roots); i++)
		if (try_code(binary,
			     rs_path_under(roots[i], "%.*s", (int)length, binary->path).text))
			return true;
	return false;
}

/* Without a build id, the file must have the checksum. */
static bool try_debug(struct rs_elf *file, const char *path, const struct rs_build_id *id,
		      uint32_t checksum)
{
	if (rs_elf_open(file, path))
		return false;
	if (id->size ? rs_build_ids_match(id, &file->id) : rs_elf_checksum(file) == checksum)
		return true;
	rs_elf_close(file);
	return false;
}

bool rs_find_debug_file(const struct rs_origin *origin, const struct rs_build_id *id,
			struct rs_elf *file)
{
	const char *roots[] = { origin->search.symfs, "" };

	if (!id->size)
		return false;
	const struct rs_build_id_text hex = rs_build_id_format(id);
	struct rs_path path =
		rs_path_under(origin->kept, "/%s", rs_stored_by_id(RS_STORED_DEBUG, id).text);

	if (try_debug(file, path.text, id, 0))
		return true;
	for (size_t i = 0; i < RS_COUNT(roots); i++) {
		path = rs_path_under(roots[i], DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex.text,
				     hex.text + 2);
		if (try_debug(file, path.text, id, 0))
			return true;
	}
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

	for (size_t i = 0; link && slash && i < RS_COUNT(roots); i++) {
		const struct rs_path itself = rs_path_under(roots[i], "%s", binary->path);

		for (size_t j = 0; j < RS_COUNT(around_folder); j++) {
			const struct rs_path path =
				rs_path_under(roots[i], "%s%.*s%s/%s", around_folder[j].before,
					      (int)(slash - binary->path), binary->path,
					      around_folder[j].after, link);

			/* A link may give the binary's own name, meant for the other folders. */
			if (strcmp(path.text, itself.text) != 0 &&
			    try_debug(&contents->debug, path.text, &contents->code.id, checksum))
				return;
		}
	}
}

static int read_symbols(struct rs_contents *contents)
{
	struct rs_symbol_table *table = &contents->listing.table;
	int result = rs_elf_add_symbols(&contents->debug, SHT_SYMTAB, table);

	if (!result && !table->count)
		result = rs_elf_add_symbols(&contents->code, SHT_SYMTAB, table);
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

	if (find_code(binary)) {
		if (!rs_find_debug_file(contents->origin, &contents->code.id, &contents->debug))
			follow_debug_link(binary);
		contents->eh_frame = dwarf_getcfi_elf(contents->code.elf);
	} else if (!rs_find_debug_file(contents->origin, &binary->id, &contents->debug) ||
		   !rs_elf_code_shift(&contents->debug, binary->mapping.file_offset,
				      &contents->shift)) {
		rs_elf_close(&contents->debug);
		return 0;
	}
	contents->problem[0] = 0;
	return read_symbols(contents);
}

/* libdw expands every compressed section that it sees, and these are a third of the bytes. */
static Dwarf *begin_dwarf(const struct rs_elf *file)
{
	static const char *const unused[] = { ".debug_line", ".debug_loc", ".debug_loclists",
					      ".debug_macro", ".debug_aranges" };
	GElf_Shdr header;

	for (size_t i = 0; i < RS_COUNT(unused); i++) {
		Elf_Scn *section = rs_elf_section(file, unused[i], &header);

		header.sh_type = SHT_NOBITS;
		if (section)
			gelf_update_shdr(section, &header);
	}
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

/* Left to itself, libdw would open whatever path the file names, unchecked. */
static bool attach_shared_dwarf(struct rs_contents *contents, const struct rs_elf *file)
{
	const char *link;
	const void *bytes;
	const ssize_t size = dwelf_dwarf_gnu_debugaltlink(contents->dwarf, &link, &bytes);
	struct rs_build_id id = { 0 };

	if (size <= 0 || !file->path)
		return !size;
	id.size = rs_min((size_t)size, sizeof(id.bytes));
	memcpy(id.bytes, bytes, id.size);
	const char *slash = strrchr(file->path, '/');
	const int folder = link[0] != '/' && slash ? (int)(slash + 1 - file->path) : 0;
	struct rs_elf *shared = &contents->shared_debug;

	if (!rs_find_debug_file(contents->origin, &id, shared) &&
	    !try_debug(shared, rs_path_under(contents->origin->search.symfs, "%s", link).text, &id,
		       0) &&
	    !try_debug(shared, rs_path_under("", "%.*s%s", folder, file->path, link).text, &id, 0))
		return false;
	contents->shared_dwarf = begin_dwarf(shared);
	if (contents->shared_dwarf)
		dwarf_setalt(contents->dwarf, contents->shared_dwarf);
	return contents->shared_dwarf;
}

static const struct rs_elf *dwarf_file(const struct rs_contents *contents)
{
	return contents->debug.elf ? &contents->debug : &contents->code;
}

void rs_load_dwarf(struct rs_contents *contents)
{
	const struct rs_elf *file = dwarf_file(contents);

	if (contents->dwarf_tried || !file->elf)
		return;
	contents->dwarf_tried = true;
	contents->dwarf = begin_dwarf(file);
	if (contents->dwarf && !attach_shared_dwarf(contents, file)) {
		dwarf_end(contents->dwarf);
		contents->dwarf = NULL;
	}
}

Dwarf_CFI *rs_load_debug_frame(struct rs_contents *contents)
{
	GElf_Shdr header;

	/* Go has given its compressed sections the second name. */
	if (!rs_elf_section(dwarf_file(contents), ".debug_frame", &header) &&
	    !rs_elf_section(dwarf_file(contents), ".zdebug_frame", &header))
		return NULL;
	rs_load_dwarf(contents);
	return dwarf_getcfi(contents->dwarf);
}
