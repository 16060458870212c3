/* Command lines of `ringspool record`, taken as far as the attrs without running anything. */
#ifndef TESTS_RECORD_LINE_H
#define TESTS_RECORD_LINE_H

#include "tests/support/harness.h"
#include "tools/record/options.h"

#include <wordexp.h>

struct record_line {
	wordexp_t words;
	struct record_options options;
	struct rs_event_scope scope;
	struct ringspool_error error;
	int result;
};

/* Splits `arguments` as a shell does, parses them and configures the events. */
void record_line_init(struct record_line *line, const char *arguments);
void record_line_deinit(struct record_line *line);
#define AUTO_RECORD_LINE __attribute__((cleanup(record_line_deinit)))

/* Shows the test, and what it starts, the PMUs of tests/events/pmus.sh: "plain" or "hybrid". */
void pretend_pmus(const char *kind);

#endif
