/* Files for `make install`, on stdout, made from the command tables. The list ends with NULL. */
#ifndef RS_TOOLS_COMMON_MANUAL_H
#define RS_TOOLS_COMMON_MANUAL_H

#include "tools/common/command.h"

void manual_print_page(const struct command *const *commands);
void manual_print_bash_completion(const struct command *const *commands);

#endif
