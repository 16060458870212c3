/*
 * A libFuzzer target for the parsers of what other users' programs map. An input is tried as an ELF
 * file, as call frame information with its expressions, as a jitdump file and as Go's table of
 * names.
 */
#include "core/base/files.h"
#include "core/cfi/frame.h"
#include "core/symbols/jitdump.h"
#include "core/symbols/unwind_table.h"

#include <sys/mman.h>

#define PROBES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Steps through a stack that is the input too, if `result` says that there are rules. */
static void step(int result, struct rs_unwind_rules *const *rules, struct rs_bytes input)
{
	struct rs_frame frame = { .architecture = rs_architecture_named("x86_64"),
				  .word_size = sizeof(uint64_t),
				  .known = UINT32_MAX,
				  .stack = input };

	if (result)
		return;
	rs_frame_step(&frame, *rules);
	free(*rules);
}

static void read_as_elf(struct rs_bytes input)
{
	RS_AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	struct rs_elf file = { 0 }, no_debug_file = { 0 };
	struct rs_unwind_table table = { 0 };
	struct rs_unwind_rules *rules;

	if (rs_write_all(fd, input.data, input.size) || rs_elf_open_unmapped(&file, fd))
		return;
	if (!rs_unwind_table_init(&table, &file, &no_debug_file, 16 * RS_MIB) &&
	    table.segment_count)
		for (uint64_t i = 0; i < PROBES; i++)
			step(rs_unwind_table_read_rules(&table, table.segments[0].p_offset + 8 * i,
							&rules),
			     &rules, input);
	rs_unwind_table_deinit(&table);
	rs_elf_end_reading(&file);
	rs_elf_close(&file);
}

static void read_as_cfi(struct rs_bytes input, bool is_eh_frame)
{
	struct rs_cfi cfi = {
		.section = input, .address = 0x2000, .is_eh_frame = is_eh_frame, .word_size = 8
	};
	struct rs_unwind_rules *rules;

	if (!rs_cfi_index(&cfi))
		for (uint64_t i = 0; i < PROBES; i++)
			step(rs_cfi_read_rules(&cfi, 0x1000 + 8 * i, &rules), &rules, input);
	rs_cfi_deinit(&cfi);
}

static void read_as_names(struct rs_bytes input)
{
	struct rs_symbol_table table = { 0 };
	struct rs_jitdump dump = { 0 };
	struct rs_unwind_rules *rules;
	volatile size_t length;

	if (!rs_jitdump_read(&dump, input, &table))
		for (size_t i = 0; i < rs_min(dump.count, PROBES); i++)
			step(rs_jitdump_read_rules(&dump, dump.loads[i].offset, &rules), &rules,
			     input);
	rs_go_symbols_add(input, 0x1000, &table);
	/* A name must end within the input. */
	for (size_t i = 0; i < table.count; i++)
		length = strlen(table.symbols[i].name);
	(void)length;
	rs_symbol_table_deinit(&table);
	rs_jitdump_deinit(&dump);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct rs_bytes input = { data, size };

	read_as_elf(input);
	read_as_cfi(input, true);
	read_as_cfi(input, false);
	read_as_names(input);
	return 0;
}
