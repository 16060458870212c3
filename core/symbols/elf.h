/* An ELF file, mapped into memory. For one thread at a time. */
#ifndef RS_SYMBOLS_ELF_H
#define RS_SYMBOLS_ELF_H

#include "core/base/buffer.h"
#include "core/format/sample.h"
#include "core/format/task_records.h"
#include "core/symbols/table.h"

#include <gelf.h>

/* Zeroed means closed. Holds no fd, so that any number can be open. */
struct rs_elf {
	Elf *elf;
	char *path;                /* NULL for our own vdso */
	void *image;               /* the bytes of one that is in no file */
	struct rs_buffer expanded; /* pointers from malloc, to the sections that we have expanded */
	struct rs_build_id id;
	uint16_t machine;
};

/* Both give 0, -ENOEXEC for what is not ELF, or what rs_open_regular() gives. */
int rs_elf_open(struct rs_elf *file, const char *path);
int rs_elf_open_own_vdso(struct rs_elf *file);
/* The file that is in the .gnu_debugdata section of `outer`. */
int rs_elf_open_mini_debug_info(struct rs_elf *file, struct rs_elf *outer);
/*
 * Reads sections into memory as they are asked for, and maps nothing, so a file that its owner
 * truncates cannot crash us. Call rs_elf_end_reading() before `fd` is closed.
 */
int rs_elf_open_unmapped(struct rs_elf *file, int fd);
void rs_elf_end_reading(struct rs_elf *file);
void rs_elf_close(struct rs_elf *file);

/* The first section of that name that has contents, or NULL. */
Elf_Scn *rs_elf_section(const struct rs_elf *file, const char *name, GElf_Shdr *header);

/* Its bytes, expanded. Empty if it is missing, damaged, or larger than `most_bytes`. */
struct rs_bytes rs_elf_read_section(struct rs_elf *file, const char *name, uint64_t most_bytes,
				    GElf_Shdr *header);
/* Debian 12's libelf knows only zlib. */
void rs_elf_expand_zstd_sections(struct rs_elf *file);
bool rs_elf_has_dwarf(const struct rs_elf *file);

/* The checksum that a .gnu_debuglink section gives for this file. */
uint32_t rs_elf_checksum(const struct rs_elf *file);

/* The address that the file's symbols give to the byte at `offset`. False if it is not loaded. */
bool rs_elf_address_of(const struct rs_elf *file, uint64_t offset, uint64_t *address);

/*
 * A debug file has lost its segments' offsets. This gives what to add to an offset in its code,
 * from `mapped_offset`, at which that code's mapping began. False unless one segment has code.
 */
bool rs_elf_code_shift(const struct rs_elf *file, uint64_t mapped_offset, uint64_t *shift);

/*
 * Both add to an unfinished table names that live as long as the file, and give 0 or -ENOMEM.
 * `section_type` is SHT_SYMTAB or SHT_DYNSYM.
 */
int rs_elf_add_symbols(const struct rs_elf *file, uint32_t section_type,
		       struct rs_symbol_table *table);
int rs_elf_add_plt(const struct rs_elf *file, struct rs_symbol_table *table);
/* The same from the bytes of a .gopclntab section. */
int rs_go_symbols_add(struct rs_bytes bytes, uint64_t text_address, struct rs_symbol_table *table);

#endif
