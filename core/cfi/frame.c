#include "core/cfi/frame.h"

#include "core/base/cursor.h"
#include "core/cfi/expression.h"

#define NONE (-1)

struct rs_architecture {
	const char *name;
	int8_t dwarf_number[33]; /* of each bit of sample_regs_user */
	uint8_t sampled_registers;
	uint8_t pc_bit;
	uint8_t word_size;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	int link_register;
	uint64_t code_mask; /* clears what pointer authentication adds to a return address */
	const struct rs_architecture *narrow; /* of its 32-bit tasks, or NULL */
};

static const struct rs_architecture i386_on_x86_64 = {
	/* ax bx cx dx si di bp sp ip */
	.dwarf_number = { 0, 3, 1, 2, 6, 7, 5, 4, 8 },
	.sampled_registers = 9,
	.pc_bit = 8,
	.word_size = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.link_register = NONE,
	.code_mask = UINT32_MAX,
};

static const struct rs_architecture architectures[] = {
	{
		.name = "x86_64",
		/* ax bx cx dx si di bp sp ip, the flags and six segment registers, r8 to r15 */
		.dwarf_number = { 0,    3,    2,    1,    4, 5, 6,  7,  16, NONE, NONE, NONE,
				  NONE, NONE, NONE, NONE, 8, 9, 10, 11, 12, 13,   14,   15 },
		.sampled_registers = 24,
		.pc_bit = 8,
		.word_size = 8,
		.stack_pointer = 7,
		.frame_pointer = 6,
		.link_register = NONE,
		.code_mask = UINT64_MAX,
		.narrow = &i386_on_x86_64,
	},
	{
		.name = "aarch64",
		/* x0 to x30, sp, pc */
		.dwarf_number = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
				  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				  22, 23, 24, 25, 26, 27, 28, 29, 30, 31, NONE },
		.sampled_registers = 33,
		.pc_bit = 32,
		.word_size = 8,
		.stack_pointer = 31,
		.frame_pointer = 29,
		.link_register = 30,
		.code_mask = (UINT64_C(1) << 48) - 1,
	},
};

const struct rs_architecture *rs_architecture_named(const char *name)
{
	for (size_t i = 0; i < RS_COUNT(architectures); i++)
		if (!strcmp(architectures[i].name, name))
			return &architectures[i];
	return NULL;
}

bool rs_architecture_has_link_register(const struct rs_architecture *architecture)
{
	return architecture->link_register != NONE;
}

static void set_register(struct rs_frame *frame, unsigned int number, uint64_t value)
{
	frame->registers[number] = value;
	frame->known |= UINT32_C(1) << number;
}

bool rs_frame_init(struct rs_frame *frame, const struct rs_architecture *architecture,
		   const struct perf_event_attr *attr, const struct rs_sample *sample)
{
	struct rs_cursor values = rs_cursor_over(sample->user_regs.data, sample->user_regs.size);
	const bool is_narrow = sample->user_regs_abi != PERF_SAMPLE_REGS_ABI_64;
	const bool unsupported = is_narrow && !architecture->narrow;

	if (is_narrow && architecture->narrow)
		architecture = architecture->narrow;
	*frame = (struct rs_frame){ .architecture = architecture,
				    .word_size = architecture->word_size };
	for (uint64_t left = attr->sample_regs_user &
			     ((UINT64_C(1) << architecture->sampled_registers) - 1);
	     left; left &= left - 1) {
		const int bit = __builtin_ctzll(left);
		const uint64_t value = rs_cursor_u64(&values);

		if (bit == architecture->pc_bit)
			frame->pc = value;
		if (architecture->dwarf_number[bit] != NONE && !unsupported)
			set_register(frame, (unsigned int)architecture->dwarf_number[bit], value);
	}
	if (rs_frame_get(frame, architecture->stack_pointer, &frame->stack_address))
		frame->stack = sample->user_stack;
	return !values.failed && frame->pc;
}

static enum rs_step load(const struct rs_frame *frame, uint64_t address, uint64_t *value)
{
	if (rs_frame_load(frame, address, value))
		return RS_STEP_DONE;
	return address >= frame->stack_address ? RS_STEP_PAST_DUMP : RS_STEP_FAILED;
}

static inline enum rs_step follow_rule(const struct rs_frame *frame, const struct rs_rule *rule,
				       const uint64_t *cfa, uint64_t *value)
{
	bool known = false;

	if (rule->kind == RS_RULE_SAVED_AT_OFFSET || rule->kind == RS_RULE_IS_OFFSET) {
		known = cfa;
		*value = (cfa ? *cfa : 0) + (uint64_t)rule->offset;
	} else if (rule->kind == RS_RULE_IS_REGISTER) {
		if ((known = rs_frame_get(frame, rule->source, value)))
			*value += (uint64_t)rule->offset;
	} else if (rule->kind == RS_RULE_SAVED_AT_EXPRESSION ||
		   rule->kind == RS_RULE_IS_EXPRESSION) {
		known = rs_expression_run(rule, frame, cfa, value);
	}
	if (!known)
		return RS_STEP_FAILED;
	if (rule->kind != RS_RULE_SAVED_AT_OFFSET && rule->kind != RS_RULE_SAVED_AT_EXPRESSION)
		return RS_STEP_DONE;
	return load(frame, *value, value);
}

/* A caller's frame is above its callee's, which ends every loop. */
static enum rs_step move_to(struct rs_frame *frame, uint64_t old_stack_pointer,
			    uint64_t return_address)
{
	const uint64_t stack_pointer = frame->registers[frame->architecture->stack_pointer];
	const uint64_t pc = return_address & frame->architecture->code_mask;

	if (!pc)
		return RS_STEP_OUTERMOST;
	if (stack_pointer < old_stack_pointer ||
	    (stack_pointer == old_stack_pointer && pc == frame->pc))
		return RS_STEP_FAILED;
	frame->pc = pc;
	return RS_STEP_DONE;
}

static enum rs_step step_by_any_rules(struct rs_frame *frame, const struct rs_unwind_rules *rules)
{
	const unsigned int sp = frame->architecture->stack_pointer;
	const uint64_t old_stack_pointer = frame->registers[sp];
	uint64_t cfa, values[RS_FRAME_REGISTERS];
	uint32_t found = 0;

	if (rules->outermost)
		return RS_STEP_OUTERMOST;
	if (follow_rule(frame, &rules->cfa, NULL, &cfa) != RS_STEP_DONE)
		return RS_STEP_FAILED;
	for (size_t i = 0; i < rules->count; i++) {
		const struct rs_rule *rule = &rules->registers[i];
		const enum rs_step step = follow_rule(frame, rule, &cfa, &values[i]);

		if (step != RS_STEP_DONE && rule->target == rules->return_register)
			return step;
		/*
		 * An epilogue may have popped a slot that still has a rule. The register is then
		 * restored.
		 */
		if (step == RS_STEP_DONE ||
		    (step == RS_STEP_FAILED && rule->kind != RS_RULE_UNDEFINED &&
		     rs_frame_get(frame, rule->target, &values[i])))
			found |= UINT32_C(1) << i;
	}
	set_register(frame, sp, cfa);
	for (size_t i = 0; i < rules->count; i++) {
		if (found >> i & 1)
			set_register(frame, rules->registers[i].target, values[i]);
		else
			frame->known &= ~(UINT32_C(1) << rules->registers[i].target);
	}
	return rs_frame_get(frame, rules->return_register, &cfa)
		       ? move_to(frame, old_stack_pointer, cfa)
		       : RS_STEP_FAILED;
}

enum rs_step rs_frame_step(struct rs_frame *frame, const struct rs_unwind_rules *rules)
{
	const unsigned int sp = frame->architecture->stack_pointer;
	const uint64_t old_stack_pointer = frame->registers[sp];
	uint64_t cfa;

	if (!rules->plain_registers || frame->word_size != sizeof(uint64_t) ||
	    !rs_frame_get(frame, rules->cfa.source, &cfa))
		return step_by_any_rules(frame, rules);
	cfa += (uint64_t)rules->cfa.offset;
	const uint64_t within = cfa - frame->stack_address;

	if (within > frame->stack.size || within < rules->plain_size)
		return step_by_any_rules(frame, rules);
	const uint8_t *top = frame->stack.data + within;

	set_register(frame, sp, cfa);
	for (size_t i = 0; i < rules->count; i++)
		memcpy(&frame->registers[rules->registers[i].target],
		       top + rules->registers[i].offset, sizeof(uint64_t));
	frame->known |= rules->plain_registers;
	return move_to(frame, old_stack_pointer, frame->registers[rules->return_register]);
}

enum rs_step rs_frame_step_by_pointer(struct rs_frame *frame)
{
	const struct rs_architecture *architecture = frame->architecture;
	const uint64_t old_stack_pointer = frame->registers[architecture->stack_pointer];
	uint64_t pointer, saved_pointer, return_address;

	if (!rs_frame_get(frame, architecture->frame_pointer, &pointer))
		return RS_STEP_FAILED;
	if (!pointer)
		return RS_STEP_OUTERMOST;
	/*
	 * Code without frame pointers has any value in that register, so a far one proves nothing.
	 */
	if (!rs_frame_load(frame, pointer, &saved_pointer) ||
	    !rs_frame_load(frame, pointer + frame->word_size, &return_address))
		return pointer - frame->stack_address < 8 * RS_MIB ? RS_STEP_PAST_DUMP
								   : RS_STEP_FAILED;
	set_register(frame, architecture->frame_pointer, saved_pointer);
	set_register(frame, architecture->stack_pointer, pointer + 2 * frame->word_size);
	return move_to(frame, old_stack_pointer, return_address);
}

enum rs_step rs_frame_step_frameless(struct rs_frame *frame, size_t words)
{
	const struct rs_architecture *architecture = frame->architecture;
	const uint64_t old_stack_pointer = frame->registers[architecture->stack_pointer];
	uint64_t top = old_stack_pointer + words * frame->word_size, return_address;

	if (architecture->link_register != NONE) {
		if (!rs_frame_get(frame, (uint64_t)architecture->link_register, &return_address))
			return RS_STEP_FAILED;
	} else if (rs_frame_load(frame, top, &return_address)) {
		top += frame->word_size;
	} else {
		return RS_STEP_FAILED;
	}
	set_register(frame, architecture->stack_pointer, top);
	return return_address ? move_to(frame, old_stack_pointer, return_address) : RS_STEP_FAILED;
}

bool rs_frame_link_register(const struct rs_architecture *architecture,
			    const struct perf_event_attr *attr, const struct rs_sample *sample,
			    const struct rs_unwind_rules *rules, uint64_t *address)
{
	struct rs_frame frame;

	if (architecture->link_register != rules->return_register)
		return false;
	for (size_t i = 0; i < rules->count; i++)
		if (rules->registers[i].target == rules->return_register)
			return false;
	rs_frame_init(&frame, architecture, attr, sample);
	if (!rs_frame_get(&frame, rules->return_register, address))
		return false;
	*address &= architecture->code_mask;
	return *address != 0;
}
