#include "core/symbols/elf.h"

#include "core/binfile/path.h"
#include "core/binfile/vdso.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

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

void rs_elf_close(struct rs_elf *file)
{
	elf_end(file->elf);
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
