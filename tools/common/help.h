/* Help on stdout, made from the command tables. A list of commands ends with NULL. */
#ifndef RS_TOOLS_COMMON_HELP_H
#define RS_TOOLS_COMMON_HELP_H

#include "tools/common/command.h"

void help_print_overview(const struct command *const *commands);
void help_print_command(const struct command *command, bool all_options);

struct option_synopsis {
	char text[160];
};

/* "-o, --output PATH", "--threads[=SPEC]" */
struct option_synopsis help_option_synopsis(const struct command_option *option);

/* What makes a sentence of `text`: "." or "". */
const char *help_full_stop(const char *text);

#endif
