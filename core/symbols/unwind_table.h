/* The call frame information of one ELF file, by file offset. Const access is thread-safe. */
#ifndef RS_SYMBOLS_UNWIND_TABLE_H
#define RS_SYMBOLS_UNWIND_TABLE_H

#include "core/cfi/cfi.h"
#include "core/symbols/elf.h"

#define RS_MOST_CODE_SEGMENTS 8

/* Zeroed means empty. It borrows the sections from its files, and reads nothing more from them. */
struct rs_unwind_table {
	GElf_Phdr segments[RS_MOST_CODE_SEGMENTS];
	size_t segment_count;
	/* Go, and C that was built without unwind tables, have only the second. */
	struct rs_cfi eh_frame, debug_frame;
};

/* `debug` may be closed. A section above `most_bytes` is left out. Gives 0 or -ENOMEM. */
int rs_unwind_table_init(struct rs_unwind_table *table, struct rs_elf *code, struct rs_elf *debug,
			 uint64_t most_bytes);
void rs_unwind_table_deinit(struct rs_unwind_table *table);

/* As rs_cfi_read_rules(). */
int rs_unwind_table_read_rules(const struct rs_unwind_table *table, uint64_t offset,
			       struct rs_unwind_rules **rules);

#endif
