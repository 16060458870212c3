/* Messages and progress on stderr. Text from users and recordings never reaches it raw. */
#ifndef RS_TOOLS_COMMON_TERMINAL_H
#define RS_TOOLS_COMMON_TERMINAL_H

#include "core/base/error.h"

#include <stdio.h>

/* Which notices are shown: -q is -1 (none), the default 0, and -v is 1 (details too). */
void terminal_set_verbosity(int verbosity);

/* Prints notices as "ringspool: ..." lines. Thread-safe. */
extern const struct rs_notices terminal_notices;

/* One "ringspool: ..." line, whatever the verbosity. */
void terminal_error(const char *format, ...) RS_PRINTF(1, 2);

/* Writes `text` with control characters and invalid UTF-8 as \xNN escapes. */
void terminal_put_text(FILE *out, const char *text);

/* Replaces the live line, if stderr is a terminal. A message clears it, and so does "". */
void terminal_live_line(const char *format, ...) RS_PRINTF(1, 2);

/* A progress bar on the live line, once work has taken a moment. `label` is a const char *. */
void terminal_progress(void *label, uint64_t done, uint64_t total);

/*
 * main() calls this last: it clears the live line, flushes stdout and turns `status` into a failure
 * if a write to stdout failed. A closed pipe is no failure and raises no fatal signal, so a command
 * with a long output stops once ferror(stdout), and returns EXIT_OK.
 */
int terminal_finish(int status);

#endif
