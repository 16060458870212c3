/* What every command says about stack dumps that could not be unwound to their end. */
#ifndef RS_TOOLS_COMMON_STACKS_H
#define RS_TOOLS_COMMON_STACKS_H

#include "core/format/metadata.h"
#include "tools/common/json.h"

/* Appends the share of whole stacks, and the causes and the remedy for the rest. */
void stacks_describe(struct rs_buffer *out, const struct rs_stack_counts *stacks);
/* Whether so many stacks are cut short that a profile misleads. */
bool stacks_are_poor(const struct rs_stack_counts *stacks);
void stacks_add_json(struct json_object *object, const struct rs_stack_counts *stacks);

struct rs_stack_counts stacks_from_json(const struct json_object *object);

#endif
