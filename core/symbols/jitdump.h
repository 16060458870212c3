/* A jitdump file, in which a runtime logs the code that it makes, moves and replaces. */
#ifndef RS_SYMBOLS_JITDUMP_H
#define RS_SYMBOLS_JITDUMP_H

#include "core/cfi/cfi.h"
#include "core/symbols/table.h"

/* From `time` on, a function's code is at `address`. */
struct rs_jit_load {
	uint64_t time; /* on CLOCK_MONOTONIC, or 0 if the runtime used another clock */
	uint64_t address;
	uint64_t size;
	uint64_t offset;          /* its place among all the code of the file, laid end to end */
	struct rs_bytes eh_frame; /* may be empty */
};

/* Zeroed means empty. It borrows the file's bytes. */
struct rs_jitdump {
	struct rs_jit_load *loads; /* in the file's order */
	size_t count, capacity;
};

/*
 * When the runtime began the file, which tells it from another of its name. 0 if it is no jitdump.
 */
uint64_t rs_jitdump_identity(struct rs_bytes file);

/* Reads up to the end or the first damage, and adds names by offset. Gives 0 or -ENOMEM. */
int rs_jitdump_read(struct rs_jitdump *dump, struct rs_bytes file, struct rs_symbol_table *table);
void rs_jitdump_deinit(struct rs_jitdump *dump);

/* As rs_cfi_read_rules(). */
int rs_jitdump_read_rules(const struct rs_jitdump *dump, uint64_t offset,
			  struct rs_unwind_rules **rules);

#endif
