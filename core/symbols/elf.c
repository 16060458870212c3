#include "core/symbols/elf.h"

#include "core/binfile/path.h"
#include "core/binfile/vdso.h"

#include <elfutils/libdwelf.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2
#define LARGEST_SECTION (4 * RS_GIB)
#define LARGEST_MINI_DEBUG_INFO (256 * RS_MIB)
#define LARGEST_NAME_TABLE RS_MIB

static int identify(struct rs_elf *file)
{
	GElf_Ehdr header;
	const void *id;

	if (!file->elf || !gelf_getehdr(file->elf, &header)) {
		rs_elf_close(file);
		return -ENOEXEC;
	}
	const ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

	file->machine = header.e_machine;
	if (size > 0) {
		file->id.size = rs_min((size_t)size, sizeof(file->id.bytes));
		memcpy(file->id.bytes, id, file->id.size);
	}
	return 0;
}

int rs_elf_open(struct rs_elf *file, const char *path)
{
	RS_AUTO_CLOSE int fd = rs_open_regular(path);

	if (fd < 0)
		return fd;
	*file = (struct rs_elf){ .path = strdup(path) };
	if (!file->path)
		return -ENOMEM;
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (file->elf)
		elf_cntl(file->elf, ELF_C_FDDONE);
	return identify(file);
}

int rs_elf_open_own_vdso(struct rs_elf *file)
{
	struct rs_build_id id;
	const struct rs_bytes own = rs_own_vdso(&id);

	if (!own.size)
		return -ENOENT;
	/* libelf may write to it. */
	*file = (struct rs_elf){ .image = malloc(own.size) };
	if (!file->image)
		return -ENOMEM;
	file->elf = elf_memory(memcpy(file->image, own.data, own.size), own.size);
	return identify(file);
}

int rs_elf_open_mini_debug_info(struct rs_elf *file, struct rs_elf *outer)
{
	GElf_Shdr header;
	const struct rs_bytes packed =
		rs_elf_read_section(outer, ".gnu_debugdata", LARGEST_MINI_DEBUG_INFO, &header);
	lzma_ret result = LZMA_BUF_ERROR;
	size_t size = 0;

	*file = (struct rs_elf){ 0 };
	for (size_t room = 16 * packed.size;
	     room && room <= LARGEST_MINI_DEBUG_INFO && result == LZMA_BUF_ERROR; room *= 4) {
		uint64_t most_memory = LARGEST_MINI_DEBUG_INFO;
		size_t taken = 0;

		free(file->image);
		if (!(file->image = malloc(room)))
			return -ENOMEM;
		size = 0;
		result = lzma_stream_buffer_decode(&most_memory, 0, NULL, packed.data, &taken,
						   packed.size, file->image, &size, room);
	}
	file->elf = result == LZMA_OK ? elf_memory(file->image, size) : NULL;
	return identify(file);
}

/* libelf would believe any count of sections, and any size of the table of their names. */
static bool has_modest_headers(int fd)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} start;

	if (pread(fd, &start, sizeof(start), 0) != sizeof(start))
		return false;
	if (start.wide.e_ident[EI_CLASS] == ELFCLASS32)
		return (start.narrow.e_shnum || !start.narrow.e_shoff) &&
		       start.narrow.e_phnum != PN_XNUM;
	return (start.wide.e_shnum || !start.wide.e_shoff) && start.wide.e_phnum != PN_XNUM;
}

int rs_elf_open_unmapped(struct rs_elf *file, int fd)
{
	GElf_Shdr names;
	size_t index;

	*file = (struct rs_elf){ .elf = has_modest_headers(fd) ? elf_begin(fd, ELF_C_READ, NULL)
							       : NULL };
	if (elf_kind(file->elf) == ELF_K_ELF &&
	    (elf_getshdrstrndx(file->elf, &index) ||
	     !gelf_getshdr(elf_getscn(file->elf, index), &names) ||
	     (names.sh_size <= LARGEST_NAME_TABLE && !(names.sh_flags & SHF_COMPRESSED))))
		return 0;
	rs_elf_close(file);
	return -ENOEXEC;
}

void rs_elf_end_reading(struct rs_elf *file)
{
	elf_cntl(file->elf, ELF_C_FDDONE);
}

void rs_elf_close(struct rs_elf *file)
{
	elf_end(file->elf);
	for (size_t i = 0; i < file->expanded.size / sizeof(void *); i++)
		free(((void **)file->expanded.data)[i]);
	rs_buffer_deinit(&file->expanded);
	free(file->path);
	free(file->image);
	*file = (struct rs_elf){ 0 };
}

static const char *section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;
	const char *name =
		elf_getshdrstrndx(elf, &names) ? NULL : elf_strptr(elf, names, header->sh_name);

	return name ? name : "";
}

Elf_Scn *rs_elf_section(const struct rs_elf *file, const char *name, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
		    !strcmp(section_name(file->elf, header), name))
			return section;
	return NULL;
}

static void expand_zstd(struct rs_elf *file, Elf_Scn *section, GElf_Shdr *header, uint64_t size)
{
	const size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	void *bytes = data && data->d_size > skipped && size ? malloc(size) : NULL;

	if (bytes && ZSTD_decompress(bytes, size, (const uint8_t *)data->d_buf + skipped,
				     data->d_size - skipped) == size)
		rs_buffer_put(&file->expanded, &bytes, sizeof(bytes));
	else
		size = 0;
	if (!size || file->expanded.failed) {
		free(bytes);
		return;
	}
	data->d_buf = bytes;
	data->d_size = header->sh_size = size;
	data->d_type = ELF_T_BYTE;
	/* Newer versions of libdw read a section's raw data. */
	Elf_Data *raw = elf_rawdata(section, NULL);

	if (raw)
		*raw = *data;
	header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	gelf_update_shdr(section, header);
}

void rs_elf_expand_zstd_sections(struct rs_elf *file)
{
	GElf_Shdr header;
	GElf_Chdr packing;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED &&
		    header.sh_type != SHT_NOBITS && gelf_getchdr(section, &packing) &&
		    packing.ch_type == COMPRESSED_WITH_ZSTD && packing.ch_size <= LARGEST_SECTION)
			expand_zstd(file, section, &header, packing.ch_size);
}

/* The older way to compress: a name that starts with .z, and "ZLIB" and the size in the section. */
static bool expand_gnu(Elf_Scn *section, uint64_t most_bytes)
{
	const Elf_Data *data = elf_getdata(section, NULL);
	uint64_t size;

	if (!data || data->d_size < 12 || memcmp(data->d_buf, "ZLIB", 4) != 0)
		return data;
	memcpy(&size, (const uint8_t *)data->d_buf + 4, sizeof(size));
	return be64toh(size) <= most_bytes && elf_compress_gnu(section, 0, 0) >= 0;
}

struct rs_bytes rs_elf_read_section(struct rs_elf *file, const char *name, uint64_t most_bytes,
				    GElf_Shdr *header)
{
	Elf_Scn *section = rs_elf_section(file, name, header);
	GElf_Chdr packing;

	if (!section || header->sh_size > most_bytes ||
	    (rs_starts_with(name, ".z") && !expand_gnu(section, most_bytes)))
		return (struct rs_bytes){ 0 };
	if (header->sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &packing) &&
	    packing.ch_size <= most_bytes) {
		if (packing.ch_type == COMPRESSED_WITH_ZSTD)
			expand_zstd(file, section, header, packing.ch_size);
		else
			elf_compress(section, 0, 0);
	}
	const Elf_Data *data = gelf_getshdr(section, header) && !(header->sh_flags & SHF_COMPRESSED)
				       ? elf_getdata(section, NULL)
				       : NULL;

	return data && data->d_buf ? (struct rs_bytes){ data->d_buf, data->d_size }
				   : (struct rs_bytes){ 0 };
}

bool rs_elf_has_dwarf(const struct rs_elf *file)
{
	GElf_Shdr header;

	return rs_elf_section(file, ".debug_info", &header) ||
	       rs_elf_section(file, ".zdebug_info", &header);
}

uint32_t rs_elf_checksum(const struct rs_elf *file)
{
	size_t size = 0;
	const void *bytes = elf_rawfile(file->elf, &size);

	return (uint32_t)crc32_z(0, bytes, size);
}

bool rs_elf_address_of(const struct rs_elf *file, uint64_t offset, uint64_t *address)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz) {
			*address = offset - segment.p_offset + segment.p_vaddr;
			return true;
		}
	}
	return false;
}

bool rs_elf_code_shift(const struct rs_elf *file, uint64_t mapped_offset, uint64_t *shift)
{
	GElf_Phdr segment;
	int count = 0;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) || !segment.p_align)
			continue;
		/* A segment's address and offset differ by a multiple of its alignment. */
		*shift = rs_round_down(segment.p_vaddr - mapped_offset, segment.p_align);
		count++;
	}
	return count == 1;
}

static enum rs_binding binding_of(const GElf_Sym *entry)
{
	if (GELF_ST_BIND(entry->st_info) == STB_GLOBAL)
		return RS_BINDING_GLOBAL;
	return GELF_ST_BIND(entry->st_info) == STB_WEAK ? RS_BINDING_WEAK : RS_BINDING_LOCAL;
}

static bool can_name_code(const GElf_Sym *entry, const char *name)
{
	const int type = GELF_ST_TYPE(entry->st_info);
	const int visibility = GELF_ST_VISIBILITY(entry->st_other);

	if (!name || !*name || entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE)
		return false;
	/* Labels, but for those like $x, which mark instruction sets. */
	if (type == STT_NOTYPE)
		return *name != '$' && visibility != STV_HIDDEN && visibility != STV_INTERNAL;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static int add_symbol(const struct rs_elf *file, const GElf_Sym *entry, const char *name,
		      struct rs_symbol_table *table)
{
	GElf_Shdr home;

	if (!can_name_code(entry, name) ||
	    !gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), &home) ||
	    !(home.sh_flags & SHF_EXECINSTR))
		return 0;
	/* The low bit of a Thumb function's address is a flag. */
	const uint64_t start = rs_round_down(entry->st_value, file->machine == EM_ARM ? 2 : 1);
	const uint64_t size = entry->st_size ? entry->st_size : home.sh_addr + home.sh_size - start;

	return rs_symbol_table_add(table, (struct rs_symbol){ .start = start,
							      .name = name,
							      .size = rs_min(size, UINT32_MAX),
							      .binding = binding_of(entry),
							      .open_ended = !entry->st_size });
}

int rs_elf_add_symbols(const struct rs_elf *file, uint32_t section_type,
		       struct rs_symbol_table *table)
{
	GElf_Shdr header;
	GElf_Sym entry;
	int result = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != section_type)
			continue;
		Elf_Data *data = elf_getdata(section, NULL);

		for (int i = 0; !result && gelf_getsym(data, i, &entry); i++)
			result = add_symbol(file, &entry,
					    elf_strptr(file->elf, header.sh_link, entry.st_name),
					    table);
		break;
	}
	return result;
}
