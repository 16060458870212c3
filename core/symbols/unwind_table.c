#include "core/symbols/unwind_table.h"

#include <dwarf.h>

#define MOST_SEGMENTS 64

static void take_section(struct rs_cfi *cfi, struct rs_elf *file, const char *name,
			 uint64_t most_bytes)
{
	GElf_Shdr header;

	if (cfi->section.size || !file->elf)
		return;
	cfi->section = rs_elf_read_section(file, name, most_bytes, &header);
	cfi->address = cfi->section.size ? header.sh_addr : 0;
}

/* A file without section headers still has a segment that points to its .eh_frame. */
static void take_by_segment(struct rs_cfi *cfi, Elf *elf, const GElf_Phdr *pointer,
			    uint64_t most_bytes)
{
	const Elf_Data *start =
		elf_getdata_rawchunk(elf, (int64_t)pointer->p_offset, 8, ELF_T_BYTE);
	GElf_Phdr segment;
	int32_t distance;

	if (!start || ((const uint8_t *)start->d_buf)[1] != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return;
	memcpy(&distance, (const uint8_t *)start->d_buf + 4, sizeof(distance));
	cfi->address = pointer->p_vaddr + 4 + (uint64_t)distance;
	for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
		const uint64_t within = cfi->address - segment.p_vaddr;

		if (segment.p_type != PT_LOAD || within >= segment.p_filesz)
			continue;
		const Elf_Data *data = elf_getdata_rawchunk(
			elf, (int64_t)(segment.p_offset + within),
			rs_min(segment.p_filesz - within, most_bytes), ELF_T_BYTE);

		if (data)
			cfi->section = (struct rs_bytes){ data->d_buf, data->d_size };
		return;
	}
}

int rs_unwind_table_init(struct rs_unwind_table *table, struct rs_elf *code, struct rs_elf *debug,
			 uint64_t most_bytes)
{
	const uint8_t word_size = gelf_getclass(code->elf) == ELFCLASS32 ? 4 : 8;
	GElf_Phdr segment;

	*table = (struct rs_unwind_table){ .eh_frame = { .is_eh_frame = true,
							 .word_size = word_size },
					   .debug_frame.word_size = word_size };
	take_section(&table->eh_frame, code, ".eh_frame", most_bytes);
	for (int i = 0; i < MOST_SEGMENTS && gelf_getphdr(code->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
		    table->segment_count < RS_MOST_CODE_SEGMENTS)
			table->segments[table->segment_count++] = segment;
		if (segment.p_type == PT_GNU_EH_FRAME && !table->eh_frame.section.size)
			take_by_segment(&table->eh_frame, code->elf, &segment, most_bytes);
	}
	take_section(&table->debug_frame, code, ".debug_frame", most_bytes);
	take_section(&table->debug_frame, code, ".zdebug_frame", most_bytes);
	take_section(&table->debug_frame, debug, ".debug_frame", most_bytes);
	return rs_cfi_index(&table->eh_frame) ?: rs_cfi_index(&table->debug_frame);
}

void rs_unwind_table_deinit(struct rs_unwind_table *table)
{
	rs_cfi_deinit(&table->eh_frame);
	rs_cfi_deinit(&table->debug_frame);
	*table = (struct rs_unwind_table){ 0 };
}

int rs_unwind_table_read_rules(const struct rs_unwind_table *table, uint64_t offset,
			       struct rs_unwind_rules **rules)
{
	for (size_t i = 0; i < table->segment_count; i++) {
		const GElf_Phdr *segment = &table->segments[i];
		const uint64_t address = offset - segment->p_offset + segment->p_vaddr;

		if (offset - segment->p_offset >= segment->p_filesz)
			continue;
		const int result = rs_cfi_read_rules(&table->eh_frame, address, rules);

		return result == -ENOENT ? rs_cfi_read_rules(&table->debug_frame, address, rules)
					 : result;
	}
	return -ENOENT;
}
