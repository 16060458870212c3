#include "core/binfile/build_id.h"

#include "core/base/cursor.h"
#include "core/base/files.h"

#include <elf.h>
#include <limits.h>
#include <stdio.h>

/* Targets choose the files that we read, so nothing in them may decide how much we read. */
#define MOST_ENTRIES 256
#define MOST_NOTE_BYTES 8192

/* A table of segments or of sections, in either ELF class. */
struct table {
	uint64_t offset;
	uint16_t count;
	bool wide;
	bool of_sections;
};

struct extent {
	bool holds_notes;
	uint64_t offset;
	uint64_t size;
	uint64_t alignment;
};

static int find_note(const void *notes, size_t size, uint64_t alignment, struct rs_build_id *id)
{
	struct rs_cursor cursor = rs_cursor_over(notes, size);

	while (cursor.left) {
		Elf32_Nhdr note;

		rs_cursor_copy(&cursor, &note, sizeof(note));
		const void *name = rs_cursor_take(&cursor, note.n_namesz);

		rs_cursor_take(&cursor, -(size - cursor.left) & (alignment - 1));
		const void *value = rs_cursor_take(&cursor, note.n_descsz);

		if (!cursor.failed && note.n_type == NT_GNU_BUILD_ID && note.n_descsz &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			*id = (struct rs_build_id){ .size = rs_min(note.n_descsz,
								   sizeof(id->bytes)) };
			memcpy(id->bytes, value, id->size);
			return 0;
		}
		rs_cursor_take(&cursor, -(size - cursor.left) & (alignment - 1));
	}
	return -ENODATA;
}

#define SEGMENT_EXTENT(entry)                                                                      \
	(struct extent)                                                                            \
	{                                                                                          \
		(entry).p_type == PT_NOTE, (entry).p_offset, (entry).p_filesz, (entry).p_align     \
	}
#define SECTION_EXTENT(entry)                                                                      \
	(struct extent)                                                                            \
	{                                                                                          \
		(entry).sh_type == SHT_NOTE, (entry).sh_offset, (entry).sh_size,                   \
			(entry).sh_addralign                                                       \
	}

static struct extent next_extent(const struct table *table, struct rs_cursor *entries)
{
	Elf32_Phdr segment32;
	Elf64_Phdr segment64;
	Elf32_Shdr section32;
	Elf64_Shdr section64;

	if (table->of_sections && table->wide) {
		rs_cursor_copy(entries, &section64, sizeof(section64));
		return SECTION_EXTENT(section64);
	}
	if (table->of_sections) {
		rs_cursor_copy(entries, &section32, sizeof(section32));
		return SECTION_EXTENT(section32);
	}
	if (table->wide) {
		rs_cursor_copy(entries, &segment64, sizeof(segment64));
		return SEGMENT_EXTENT(segment64);
	}
	rs_cursor_copy(entries, &segment32, sizeof(segment32));
	return SEGMENT_EXTENT(segment32);
}

static size_t read_some(int fd, void *to, size_t size, uint64_t offset)
{
	const ssize_t got = pread(fd, to, size, (off_t)offset);

	return got < 0 ? 0 : (size_t)got;
}

static int search_table(int fd, const struct table *table, struct rs_build_id *id)
{
	uint8_t entries[MOST_ENTRIES * sizeof(Elf64_Shdr)];
	uint8_t notes[MOST_NOTE_BYTES];
	const size_t count = rs_min(table->count, MOST_ENTRIES);
	struct rs_cursor cursor = rs_cursor_over(
		entries, read_some(fd, entries, count * sizeof(Elf64_Shdr), table->offset));

	for (size_t i = 0; i < count; i++) {
		const struct extent extent = next_extent(table, &cursor);

		if (!extent.holds_notes)
			continue;
		const size_t size =
			read_some(fd, notes, rs_min(extent.size, sizeof(notes)), extent.offset);

		if (find_note(notes, size, extent.alignment == 8 ? 8 : 4, id) == 0)
			return 0;
	}
	return -ENODATA;
}

int rs_build_id_of_file(int fd, struct rs_build_id *id)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;
	const ssize_t got = pread(fd, &header, sizeof(header), 0);

	*id = (struct rs_build_id){ 0 };
	if (got < 0)
		return -errno;
	if (got != sizeof(header) || memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return -ENOEXEC;
	const bool wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
	const struct table segments = {
		.offset = wide ? header.wide.e_phoff : header.narrow.e_phoff,
		.count = wide ? header.wide.e_phnum : header.narrow.e_phnum,
		.wide = wide,
	};
	const struct table sections = {
		.offset = wide ? header.wide.e_shoff : header.narrow.e_shoff,
		.count = wide ? header.wide.e_shnum : header.narrow.e_shnum,
		.wide = wide,
		.of_sections = true,
	};

	/* The kernel looks at segments alone. Modules have none, and debug files stale ones. */
	return search_table(fd, &segments, id) == 0 ? 0 : search_table(fd, &sections, id);
}

static int read_notes(const char *path, struct rs_build_id *id)
{
	RS_AUTO_BUFFER struct rs_buffer notes = { 0 };
	const int result = rs_read_file(AT_FDCWD, path, &notes);

	*id = (struct rs_build_id){ 0 };
	return result ? result : find_note(notes.data, notes.size, 4, id);
}

int rs_build_id_of_kernel(struct rs_build_id *id)
{
	return read_notes("/sys/kernel/notes", id);
}

int rs_build_id_of_module(const char *name, struct rs_build_id *id)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", name);
	return read_notes(path, id);
}
