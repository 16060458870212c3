/*
 * Call frame information: the .eh_frame or .debug_frame of a binary, which says how to find the
 * caller from each address. libdw reads it too, but a hostile file can make that allocate without
 * bound, and the recorder reads other users' binaries as root. Const access is thread-safe.
 */
#ifndef RS_CFI_CFI_H
#define RS_CFI_CFI_H

#include "core/format/sample.h"

#define RS_FRAME_REGISTERS 32

enum rs_rule_kind {
	RS_RULE_SAME, /* the register keeps its value */
	RS_RULE_UNDEFINED,
	RS_RULE_SAVED_AT_OFFSET, /* from the canonical frame address, or CFA */
	RS_RULE_IS_OFFSET,       /* the value is the CFA plus the offset */
	RS_RULE_IS_REGISTER,     /* it is `source` plus the offset */
	RS_RULE_SAVED_AT_EXPRESSION,
	RS_RULE_IS_EXPRESSION,
};

struct rs_rule {
	uint8_t kind; /* enum rs_rule_kind */
	uint8_t target, source;
	uint8_t expression_size;
	int32_t offset;
	const uint8_t *expression; /* in the section */
};

/* How to find the caller from one address. Registers that have no rule keep their values. */
struct rs_unwind_rules {
	bool for_signal; /* handlers return to this code, so its caller was interrupted */
	bool outermost;
	uint8_t return_register;
	uint8_t count;
	/*
	 * Nearly all rules are plain: the CFA is a register plus an offset, and the return address
	 * and all else are saved within `plain_size` bytes below it. Both of these are 0 for other
	 * rules.
	 */
	uint32_t plain_registers;
	uint32_t plain_size;
	/* They also hold for at least this many bytes before and after the address. */
	uint16_t before, after;
	struct rs_rule cfa;
	struct rs_rule registers[];
};

struct rs_cfi_entry;

/* The caller fills in the first four members and zeroes the rest. The bytes are borrowed. */
struct rs_cfi {
	struct rs_bytes section;
	uint64_t address; /* of the section, when it is loaded */
	bool is_eh_frame;
	uint8_t word_size;

	struct rs_cfi_entry *entries; /* by address */
	size_t count, capacity;
	uint64_t least; /* of their addresses */
	/* For each equal part of the addresses, how many entries start before it. */
	uint32_t *buckets;
	size_t bucket_count;
	unsigned int bucket_shift;
};

/* Indexes the section up to its end, or up to the first damage. Gives 0 or -ENOMEM. */
int rs_cfi_index(struct rs_cfi *cfi);
void rs_cfi_deinit(struct rs_cfi *cfi);
/* The memory that it needs, with the section's. */
size_t rs_cfi_size(const struct rs_cfi *cfi);

/* Gives 0 and what free() releases, -ENOENT if there are no usable rules, or -ENOMEM. */
int rs_cfi_read_rules(const struct rs_cfi *cfi, uint64_t address, struct rs_unwind_rules **rules);

#endif
