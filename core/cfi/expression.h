/* The DWARF expressions that call frame information uses. None can branch, so each one ends. */
#ifndef RS_CFI_EXPRESSION_H
#define RS_CFI_EXPRESSION_H

#include "core/cfi/frame.h"

/* `cfa` is NULL for the CFA's own rule. False if the frame lacks something that the rule needs. */
bool rs_expression_run(const struct rs_rule *rule, const struct rs_frame *frame,
		       const uint64_t *cfa, uint64_t *result);

#endif
