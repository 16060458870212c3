#include "core/cfi/expression.h"

#include "core/cfi/leb128.h"

#include <dwarf.h>

#define MOST_VALUES 16

struct machine {
	const struct rs_frame *frame;
	struct rs_cursor code;
	uint64_t values[MOST_VALUES];
	size_t count;
};

static bool push(struct machine *machine, uint64_t value)
{
	if (machine->count == MOST_VALUES)
		return false;
	machine->values[machine->count++] = value;
	return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
	uint64_t value;

	return rs_frame_get(machine->frame, number, &value) && push(machine, value + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	switch (atom) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_or:
		*left |= right;
		return true;
	case DW_OP_shl:
		*left = right < 64 ? *left << right : 0;
		return true;
	case DW_OP_shr:
		*left = right < 64 ? *left >> right : 0;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static bool apply_to_top(struct machine *machine, uint8_t atom)
{
	uint64_t *top = &machine->values[machine->count - 1];

	switch (atom) {
	case DW_OP_plus_uconst:
		*top += rs_cursor_uleb(&machine->code);
		return true;
	case DW_OP_deref:
		return rs_frame_load(machine->frame, *top, top);
	case DW_OP_dup:
		return push(machine, *top);
	case DW_OP_drop:
		machine->count--;
		return true;
	default:
		return --machine->count && combine(atom, top - 1, *top);
	}
}

static uint64_t take_constant(struct rs_cursor *code, uint8_t atom)
{
	switch (atom) {
	case DW_OP_const1u:
		return rs_cursor_u8(code);
	case DW_OP_const1s:
		return (uint64_t)(int8_t)rs_cursor_u8(code);
	case DW_OP_const2u:
		return rs_cursor_u16(code);
	case DW_OP_const2s:
		return (uint64_t)(int16_t)rs_cursor_u16(code);
	case DW_OP_const4u:
		return rs_cursor_u32(code);
	case DW_OP_const4s:
		return (uint64_t)(int32_t)rs_cursor_u32(code);
	case DW_OP_constu:
	case DW_OP_consts:
		return rs_cursor_leb128(code, atom == DW_OP_consts);
	default:
		return rs_cursor_u64(code);
	}
}

static bool apply(struct machine *machine, uint8_t atom)
{
	struct rs_cursor *code = &machine->code;

	if (atom == DW_OP_bregx || (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)) {
		const uint64_t number =
			atom == DW_OP_bregx ? rs_cursor_uleb(code) : (uint64_t)atom - DW_OP_breg0;

		return push_register(machine, number, rs_cursor_sleb(code));
	}
	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return push(machine, (uint64_t)atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return push(machine, take_constant(code, atom));
	return machine->count && apply_to_top(machine, atom);
}

bool rs_expression_run(const struct rs_rule *rule, const struct rs_frame *frame,
		       const uint64_t *cfa, uint64_t *result)
{
	struct machine machine = {
		.frame = frame, .code = rs_cursor_over(rule->expression, rule->expression_size)
	};

	if (cfa)
		push(&machine, *cfa);
	while (machine.code.left)
		if (!apply(&machine, rs_cursor_u8(&machine.code)))
			return false;
	if (!machine.count || machine.code.failed)
		return false;
	*result = machine.values[machine.count - 1];
	return true;
}
