/* Opens the DWARF of a binary that has been found. */
#include "core/binfile/path.h"
#include "core/symbols/contents.h"

#include <elfutils/libdwelf.h>

/* libdw expands every compressed section that it sees, and these are a third of the bytes. */
static Dwarf *begin_dwarf(struct rs_elf *file, bool lines)
{
	static const char *const unused[] = { ".debug_loc", ".debug_loclists", ".debug_macro",
					      ".debug_aranges", ".debug_line" };
	GElf_Shdr header;

	for (size_t i = 0; i < RS_COUNT(unused) - lines; i++) {
		Elf_Scn *section = rs_elf_section(file, unused[i], &header);

		header.sh_type = SHT_NOBITS;
		if (section)
			gelf_update_shdr(section, &header);
	}
	rs_elf_expand_zstd_sections(file);
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

/* Left to itself, libdw would open whatever path the file names, unchecked. */
static bool attach_shared_dwarf(struct rs_contents *contents, struct rs_elf *file)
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
	    !rs_open_debug_file(shared,
				rs_path_under(contents->origin->search.symfs, "%s", link).text, &id,
				0) &&
	    !rs_open_debug_file(shared, rs_path_under("", "%.*s%s", folder, file->path, link).text,
				&id, 0))
		return false;
	contents->shared_dwarf = begin_dwarf(shared, contents->origin->search.lines);
	if (contents->shared_dwarf)
		dwarf_setalt(contents->dwarf, contents->shared_dwarf);
	return contents->shared_dwarf;
}

void rs_load_dwarf(struct rs_contents *contents)
{
	struct rs_elf *file = contents->debug.elf && rs_elf_has_dwarf(&contents->debug)
				      ? &contents->debug
				      : &contents->code;

	if (contents->dwarf_tried || !file->elf)
		return;
	contents->dwarf_tried = true;
	contents->dwarf = begin_dwarf(file, contents->origin->search.lines);
	if (contents->dwarf && !attach_shared_dwarf(contents, file)) {
		dwarf_end(contents->dwarf);
		contents->dwarf = NULL;
	}
}
