/*
 * The section is a list of entries. A CIE has what several functions share, and an FDE has one
 * function's range and a program, which changes the rules as it advances through that range.
 */
#include "core/cfi/cfi.h"

#include "core/base/buffer.h"
#include "core/cfi/leb128.h"

#include <dwarf.h>

/* These bound the time that one address can take. Compilers stay far below them. */
#define LONGEST_ENTRY (256 * RS_KIB)
#define LONGEST_AUGMENTATION 8
#define MOST_REMEMBERED 8

#define ENTRIES_PER_BUCKET 2

struct rs_cfi_entry {
	uint64_t start;
	uint32_t size;
	uint32_t offset; /* of the FDE in the section */
};

struct cie {
	uint64_t code_factor, data_factor, return_register;
	uint8_t address_encoding;
	bool has_augmentation_data, for_signal;
	struct rs_cursor program;
};

struct fde {
	bool has_cie;
	uint64_t cie_offset;
	struct cie cie;
	uint64_t start, size;
	struct rs_cursor program;
};

struct entry {
	bool is_cie;
	uint64_t cie_offset;
	uint64_t next; /* the offset of the entry after it */
	struct rs_cursor body;
};

static uint64_t offset_of(const struct rs_cfi *cfi, const struct rs_cursor *cursor)
{
	return (uint64_t)(cursor->at - cfi->section.data);
}

static bool read_entry(const struct rs_cfi *cfi, uint64_t offset, struct entry *entry)
{
	struct rs_cursor cursor = rs_cursor_over(cfi->section.data, cfi->section.size);

	rs_cursor_take(&cursor, offset);
	uint64_t length = rs_cursor_u32(&cursor);
	const bool wide = length == UINT32_MAX;

	if (wide)
		length = rs_cursor_u64(&cursor);
	const uint64_t body_offset = offset_of(cfi, &cursor);
	const void *body = rs_cursor_take(&cursor, length);

	if (cursor.failed || !length)
		return false;
	entry->next = body_offset + length;
	entry->body = rs_cursor_over(body, length <= LONGEST_ENTRY ? length : 0);
	const uint64_t id = wide && !cfi->is_eh_frame ? rs_cursor_u64(&entry->body)
						      : rs_cursor_u32(&entry->body);

	entry->is_cie = cfi->is_eh_frame ? !id : id == (wide ? UINT64_MAX : UINT32_MAX);
	entry->cie_offset = cfi->is_eh_frame ? body_offset - id : id;
	return true;
}

static uint64_t read_number(const struct rs_cfi *cfi, struct rs_cursor *cursor, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cfi->word_size == 4 ? rs_cursor_u32(cursor) : rs_cursor_u64(cursor);
	case DW_EH_PE_uleb128:
		return rs_cursor_uleb(cursor);
	case DW_EH_PE_sleb128:
		return rs_cursor_sleb(cursor);
	case DW_EH_PE_udata2:
		return rs_cursor_u16(cursor);
	case DW_EH_PE_sdata2:
		return (uint64_t)(int16_t)rs_cursor_u16(cursor);
	case DW_EH_PE_udata4:
		return rs_cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)rs_cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return rs_cursor_u64(cursor);
	default:
		rs_cursor_fail(cursor);
		return 0;
	}
}

static uint64_t read_address(const struct rs_cfi *cfi, struct rs_cursor *cursor, uint8_t encoding)
{
	const uint64_t here = cfi->address + offset_of(cfi, cursor);
	const uint64_t value = read_number(cfi, cursor, encoding);

	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		return here + value;
	if (encoding & 0x70)
		rs_cursor_fail(cursor);
	return value;
}

static void read_augmentation(const struct rs_cfi *cfi, const char *letters, struct rs_cursor *body,
			      struct cie *cie)
{
	const uint64_t size = rs_cursor_uleb(body);
	const void *bytes = rs_cursor_take(body, size);
	struct rs_cursor data = rs_cursor_over(bytes, bytes ? size : 0);

	cie->has_augmentation_data = true;
	for (; *letters; letters++) {
		if (*letters == 'R')
			cie->address_encoding = rs_cursor_u8(&data);
		else if (*letters == 'L')
			rs_cursor_u8(&data);
		else if (*letters == 'P')
			read_number(cfi, &data, rs_cursor_u8(&data));
		cie->for_signal |= *letters == 'S';
	}
}

static bool read_cie(const struct rs_cfi *cfi, uint64_t offset, struct cie *cie)
{
	struct entry entry;

	if (!read_entry(cfi, offset, &entry) || !entry.is_cie)
		return false;
	struct rs_cursor *body = &entry.body;
	const uint8_t version = rs_cursor_u8(body);

	if (body->failed || !memchr(body->at, 0, rs_min(body->left, LONGEST_AUGMENTATION)))
		return false;
	const char *letters = rs_cursor_string(body);

	/* Version 4 gives the sizes of an address and of a segment here. */
	if (version >= 4)
		rs_cursor_take(body, 2);
	*cie = (struct cie){ .code_factor = rs_cursor_uleb(body) };
	cie->data_factor = rs_cursor_sleb(body);
	cie->return_register = version == 1 ? rs_cursor_u8(body) : rs_cursor_uleb(body);
	if (*letters == 'z')
		read_augmentation(cfi, letters + 1, body, cie);
	cie->program = *body;
	return !body->failed && (!*letters || *letters == 'z') &&
	       cie->return_register < RS_FRAME_REGISTERS;
}

/* `fde` is zeroed or holds an earlier one, whose CIE is then not read again. */
static bool read_fde(const struct rs_cfi *cfi, struct entry *entry, struct fde *fde)
{
	struct rs_cursor *body = &entry->body;

	if (entry->is_cie || body->failed)
		return false;
	if (!fde->has_cie || fde->cie_offset != entry->cie_offset)
		fde->has_cie = read_cie(cfi, entry->cie_offset, &fde->cie);
	fde->cie_offset = entry->cie_offset;
	if (!fde->has_cie)
		return false;
	fde->start = read_address(cfi, body, fde->cie.address_encoding);
	fde->size = read_number(cfi, body, fde->cie.address_encoding);
	if (fde->cie.has_augmentation_data)
		rs_cursor_take(body, rs_cursor_uleb(body));
	fde->program = *body;
	return !body->failed;
}

static int compare_entries(const void *left, const void *right)
{
	const struct rs_cfi_entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static size_t bucket_of(const struct rs_cfi *cfi, uint64_t address)
{
	return (address - cfi->least) >> cfi->bucket_shift;
}

/*
 * Parts the addresses evenly, so that a search touches few entries that are not in a cache. Dealing
 * the entries to their buckets is also most of the work of sorting them.
 */
static int sort_into_buckets(struct rs_cfi *cfi)
{
	uint64_t most = cfi->least = cfi->entries[0].start;

	for (size_t i = 1; i < cfi->count; i++) {
		cfi->least = rs_min(cfi->least, cfi->entries[i].start);
		most = rs_max(most, cfi->entries[i].start);
	}
	while (bucket_of(cfi, most) > cfi->count / ENTRIES_PER_BUCKET + 1)
		cfi->bucket_shift++;
	const size_t count = bucket_of(cfi, most) + 1;
	struct rs_cfi_entry *sorted = calloc(cfi->count, sizeof(*sorted));

	if (!sorted || !(cfi->buckets = calloc(count + 1, sizeof(*cfi->buckets)))) {
		free(sorted);
		return -ENOMEM;
	}
	for (size_t i = 0; i < cfi->count; i++)
		cfi->buckets[bucket_of(cfi, cfi->entries[i].start)]++;
	for (size_t i = 0; i < count; i++)
		cfi->buckets[i + 1] += cfi->buckets[i];
	/* Each bucket is filled from its end, which leaves its number at its start. */
	for (size_t i = cfi->count; i--;)
		sorted[--cfi->buckets[bucket_of(cfi, cfi->entries[i].start)]] = cfi->entries[i];
	for (size_t i = 1; i < cfi->count; i++) {
		if (sorted[i - 1].start <= sorted[i].start)
			continue;
		const uint32_t *bucket = &cfi->buckets[bucket_of(cfi, sorted[i].start)];

		qsort(&sorted[bucket[0]], bucket[1] - bucket[0], sizeof(*sorted), compare_entries);
	}
	free(cfi->entries);
	cfi->entries = sorted;
	cfi->capacity = cfi->count;
	cfi->bucket_count = count;
	return 0;
}

int rs_cfi_index(struct rs_cfi *cfi)
{
	struct entry entry;
	struct fde fde = { 0 };

	for (uint64_t at = 0;
	     at < rs_min(cfi->section.size, UINT32_MAX) && read_entry(cfi, at, &entry);
	     at = entry.next) {
		/* The linker leaves the functions that it dropped at address 0. */
		if (!read_fde(cfi, &entry, &fde) || !fde.start || !fde.size ||
		    fde.size > UINT32_MAX)
			continue;
		if (rs_array_reserve(&cfi->entries, &cfi->capacity, cfi->count + 1,
				     sizeof(*cfi->entries)))
			return -ENOMEM;
		cfi->entries[cfi->count++] =
			(struct rs_cfi_entry){ fde.start, (uint32_t)fde.size, (uint32_t)at };
	}
	return cfi->count ? sort_into_buckets(cfi) : 0;
}

void rs_cfi_deinit(struct rs_cfi *cfi)
{
	free(cfi->entries);
	free(cfi->buckets);
}

size_t rs_cfi_size(const struct rs_cfi *cfi)
{
	return cfi->section.size + cfi->capacity * sizeof(*cfi->entries) +
	       cfi->bucket_count * sizeof(*cfi->buckets);
}

/* Few registers have rules, so only those are ever set or copied. */
struct row {
	uint64_t has_rule; /* a bit for each register */
	struct rs_rule cfa;
	struct rs_rule
		registers[RS_FRAME_REGISTERS + 1]; /* the last stands for all that we ignore */
};

static void copy_row(struct row *to, const struct row *from)
{
	to->has_rule = from->has_rule;
	to->cfa = from->cfa;
	for (uint64_t left = from->has_rule; left; left &= left - 1)
		to->registers[__builtin_ctzll(left)] = from->registers[__builtin_ctzll(left)];
}

struct program {
	const struct rs_cfi *cfi;
	const struct cie *cie;
	struct rs_cursor code;
	uint64_t location;
	uint64_t row_start; /* the highest location at which an instruction ran */
	struct row row, initial;
	size_t remembered_count;
	struct row remembered[MOST_REMEMBERED];
};

static size_t slot_of(uint64_t number)
{
	return rs_min(number, RS_FRAME_REGISTERS);
}

static void set_rule(struct program *program, uint64_t number, struct rs_rule rule)
{
	program->row.registers[slot_of(number)] = rule;
	program->row.has_rule |= UINT64_C(1) << slot_of(number);
}

static void clear_rule(struct program *program, uint64_t number)
{
	program->row.has_rule &= ~(UINT64_C(1) << slot_of(number));
}

static void restore_rule(struct program *program, uint64_t number)
{
	if (program->initial.has_rule >> slot_of(number) & 1)
		set_rule(program, number, program->initial.registers[slot_of(number)]);
	else
		clear_rule(program, number);
}

static void set_offset(struct program *program, uint64_t number, enum rs_rule_kind kind,
		       uint64_t factored)
{
	set_rule(program, number,
		 (struct rs_rule){ .kind = kind,
				   .offset = (int32_t)(factored * program->cie->data_factor) });
}

static struct rs_rule take_expression(struct rs_cursor *code, enum rs_rule_kind kind)
{
	const uint64_t size = rs_cursor_uleb(code);
	const uint8_t *bytes = rs_cursor_take(code, size);

	return (struct rs_rule){ .kind = bytes && size <= UINT8_MAX ? kind : RS_RULE_UNDEFINED,
				 .expression_size = (uint8_t)size,
				 .expression = bytes };
}

/* The instructions whose first operand is the register that they give a rule. */
static bool run_register_instruction(struct program *program, uint8_t opcode)
{
	struct rs_cursor *code = &program->code;
	const uint64_t number = rs_cursor_uleb(code);

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		set_offset(program, number, RS_RULE_SAVED_AT_OFFSET,
			   rs_cursor_leb128(code, opcode == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_GNU_negative_offset_extended:
		set_offset(program, number, RS_RULE_SAVED_AT_OFFSET, -rs_cursor_uleb(code));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		set_offset(program, number, RS_RULE_IS_OFFSET,
			   rs_cursor_leb128(code, opcode == DW_CFA_val_offset_sf));
		return true;
	case DW_CFA_restore_extended:
		restore_rule(program, number);
		return true;
	case DW_CFA_undefined:
		set_rule(program, number, (struct rs_rule){ .kind = RS_RULE_UNDEFINED });
		return true;
	case DW_CFA_same_value:
		clear_rule(program, number);
		return true;
	case DW_CFA_register:
		set_rule(program, number,
			 (struct rs_rule){ .kind = RS_RULE_IS_REGISTER,
					   .source = (uint8_t)slot_of(rs_cursor_uleb(code)) });
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		set_rule(program, number,
			 take_expression(code, opcode == DW_CFA_expression
						       ? RS_RULE_SAVED_AT_EXPRESSION
						       : RS_RULE_IS_EXPRESSION));
		return true;
	default:
		return false;
	}
}

static void define_cfa(struct program *program, uint8_t opcode)
{
	struct rs_cursor *code = &program->code;
	struct rs_rule *cfa = &program->row.cfa;

	if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
		cfa->kind = RS_RULE_IS_REGISTER;
		cfa->source = (uint8_t)slot_of(rs_cursor_uleb(code));
	}
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = (int32_t)rs_cursor_uleb(code);
	else if (opcode != DW_CFA_def_cfa_register)
		cfa->offset = (int32_t)(rs_cursor_sleb(code) * program->cie->data_factor);
}

static bool run_instruction(struct program *program, uint8_t opcode)
{
	struct rs_cursor *code = &program->code;

	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* signatures are always masked off */
		return true;
	case DW_CFA_GNU_args_size:
		rs_cursor_uleb(code);
		return true;
	case DW_CFA_set_loc:
		program->location =
			read_address(program->cfi, code, program->cie->address_encoding);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		program->location += program->cie->code_factor *
				     (opcode == DW_CFA_advance_loc1   ? rs_cursor_u8(code)
				      : opcode == DW_CFA_advance_loc2 ? rs_cursor_u16(code)
								      : rs_cursor_u32(code));
		return true;
	case DW_CFA_remember_state:
		if (program->remembered_count == MOST_REMEMBERED)
			return false;
		copy_row(&program->remembered[program->remembered_count++], &program->row);
		return true;
	case DW_CFA_restore_state:
		if (!program->remembered_count)
			return false;
		copy_row(&program->row, &program->remembered[--program->remembered_count]);
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_register:
	case DW_CFA_def_cfa_offset:
	case DW_CFA_def_cfa_offset_sf:
		define_cfa(program, opcode);
		return true;
	case DW_CFA_def_cfa_expression: {
		const int32_t offset = program->row.cfa.offset;

		/*
		 * Hand-written code may go back to a register, and expect the offset to be as it
		 * was.
		 */
		program->row.cfa = take_expression(code, RS_RULE_IS_EXPRESSION);
		program->row.cfa.offset = offset;
		return true;
	}
	default:
		return run_register_instruction(program, opcode);
	}
}

/* Runs until the row is that of `address`. Three instructions have their operand in the opcode. */
static bool run(struct program *program, struct rs_cursor code, uint64_t address)
{
	for (program->code = code; program->code.left && program->location <= address;) {
		const uint8_t byte = rs_cursor_u8(&program->code), operand = byte & 0x3f;

		program->row_start = rs_max(program->row_start, program->location);
		if ((byte & 0xc0) == DW_CFA_advance_loc)
			program->location += operand * program->cie->code_factor;
		else if ((byte & 0xc0) == DW_CFA_offset)
			set_offset(program, operand, RS_RULE_SAVED_AT_OFFSET,
				   rs_cursor_uleb(&program->code));
		else if ((byte & 0xc0) == DW_CFA_restore)
			restore_rule(program, operand);
		else if (!run_instruction(program, byte))
			return false;
	}
	return !program->code.failed;
}

static void note_if_plain(struct rs_unwind_rules *rules)
{
	uint32_t saved = 0;
	uint64_t size = 0;

	for (size_t i = 0; i < rules->count; i++) {
		const struct rs_rule *rule = &rules->registers[i];

		if (rule->kind != RS_RULE_SAVED_AT_OFFSET ||
		    rule->offset > -(int32_t)sizeof(uint64_t))
			return;
		saved |= UINT32_C(1) << rule->target;
		size = rs_max(size, (uint64_t) - (int64_t)rule->offset);
	}
	if (rules->cfa.kind != RS_RULE_IS_REGISTER || !(saved >> rules->return_register & 1))
		return;
	rules->plain_registers = saved;
	rules->plain_size = (uint32_t)size;
}

static struct rs_unwind_rules *copy_rules(const struct row *row, const struct cie *cie)
{
	const uint32_t has_rule = (uint32_t)row->has_rule;
	const size_t count = (size_t)__builtin_popcount(has_rule);
	struct rs_unwind_rules *rules = malloc(sizeof(*rules) + count * sizeof(struct rs_rule));

	if (!rules)
		return NULL;
	*rules = (struct rs_unwind_rules){
		.for_signal = cie->for_signal,
		.outermost = has_rule >> cie->return_register & 1 &&
			     row->registers[cie->return_register].kind == RS_RULE_UNDEFINED,
		.return_register = (uint8_t)cie->return_register,
		.cfa = row->cfa,
	};
	for (uint32_t left = has_rule; left; left &= left - 1) {
		const uint8_t i = (uint8_t)__builtin_ctz(left);

		rules->registers[rules->count] = row->registers[i];
		rules->registers[rules->count++].target = i;
	}
	note_if_plain(rules);
	return rules;
}

/* The last entry that starts at or before the address, if it also covers it; otherwise NULL. */
static const struct rs_cfi_entry *find_entry(const struct rs_cfi *cfi, uint64_t address)
{
	if (!cfi->bucket_count || address < cfi->least)
		return NULL;
	const size_t bucket = rs_min(bucket_of(cfi, address), cfi->bucket_count - 1);
	size_t low = cfi->buckets[bucket], high = cfi->buckets[bucket + 1];

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (cfi->entries[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	const struct rs_cfi_entry *entry = &cfi->entries[low - 1];

	return address - entry->start < entry->size ? entry : NULL;
}

int rs_cfi_read_rules(const struct rs_cfi *cfi, uint64_t address, struct rs_unwind_rules **rules)
{
	const struct rs_cfi_entry *found = find_entry(cfi, address);
	struct program program;
	struct entry entry;
	struct fde fde = { 0 };

	if (!found || !read_entry(cfi, found->offset, &entry) || !read_fde(cfi, &entry, &fde))
		return -ENOENT;
	program.row.has_rule = program.initial.has_rule = program.remembered_count = 0;
	program.row.cfa = (struct rs_rule){ 0 };
	program.cfi = cfi;
	program.cie = &fde.cie;
	program.location = program.row_start = fde.start;
	if (!run(&program, fde.cie.program, address))
		return -ENOENT;
	copy_row(&program.initial, &program.row);
	if (!run(&program, fde.program, address))
		return -ENOENT;
	if (!(*rules = copy_rules(&program.row, &fde.cie)))
		return -ENOMEM;
	uint64_t left = fde.size - (address - fde.start);

	if (found + 1 < cfi->entries + cfi->count)
		left = rs_min(left, found[1].start - address);
	if (program.location > address)
		left = rs_min(left, program.location - address);
	else
		program.row_start = rs_max(program.row_start, program.location);
	(*rules)->before = (uint16_t)rs_min(address - program.row_start, UINT16_MAX);
	(*rules)->after = (uint16_t)rs_min(left - 1, UINT16_MAX);
	return 0;
}
