/* One frame of a dumped stack, and the step from it to its caller. */
#ifndef RS_CFI_FRAME_H
#define RS_CFI_FRAME_H

#include "core/cfi/cfi.h"

struct rs_architecture;

/* By the name that uname gives. NULL for one whose stacks we cannot unwind. */
const struct rs_architecture *rs_architecture_named(const char *name);

bool rs_architecture_has_link_register(const struct rs_architecture *architecture);

struct rs_frame {
	const struct rs_architecture *architecture;
	size_t word_size;
	uint64_t pc;
	uint32_t known; /* a bit for each register */
	struct rs_bytes stack;
	uint64_t stack_address;
	uint64_t registers[RS_FRAME_REGISTERS]; /* by DWARF number */
};

/* The innermost user frame of a sample. False if it lacks the registers. */
bool rs_frame_init(struct rs_frame *frame, const struct rs_architecture *architecture,
		   const struct perf_event_attr *attr, const struct rs_sample *sample);

enum rs_step {
	RS_STEP_DONE,      /* the frame is now its caller's */
	RS_STEP_OUTERMOST, /* it has no caller */
	RS_STEP_PAST_DUMP, /* the caller's address lies beyond the dump */
	RS_STEP_FAILED,
};

enum rs_step rs_frame_step(struct rs_frame *frame, const struct rs_unwind_rules *rules);
enum rs_step rs_frame_step_by_pointer(struct rs_frame *frame);
/* Guesses that the function has made no frame, but has pushed `words` words. */
enum rs_step rs_frame_step_frameless(struct rs_frame *frame, size_t words);

/* The return address of a sample that is in a function which has not saved its link register. */
bool rs_frame_link_register(const struct rs_architecture *architecture,
			    const struct perf_event_attr *attr, const struct rs_sample *sample,
			    const struct rs_unwind_rules *rules, uint64_t *address);

/* The stack's word at an address. False if it is not in the dump. */
static inline bool rs_frame_load(const struct rs_frame *frame, uint64_t address, uint64_t *value)
{
	const uint64_t offset = address - frame->stack_address;
	uint32_t narrow;

	if (frame->stack.size < frame->word_size || offset > frame->stack.size - frame->word_size)
		return false;
	if (frame->word_size == sizeof(*value)) {
		memcpy(value, frame->stack.data + offset, sizeof(*value));
	} else {
		memcpy(&narrow, frame->stack.data + offset, sizeof(narrow));
		*value = narrow;
	}
	return true;
}

static inline bool rs_frame_get(const struct rs_frame *frame, uint64_t number, uint64_t *value)
{
	if (number >= RS_FRAME_REGISTERS || !(frame->known >> number & 1))
		return false;
	*value = frame->registers[number];
	return true;
}

#endif
