/* A subcommand's one table, from which its parsing, help, man page and completion all come. */
#ifndef RS_TOOLS_COMMON_COMMAND_H
#define RS_TOOLS_COMMON_COMMAND_H

#include "core/base/error.h"

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

enum option_visibility {
	OPTION_COMMON,  /* in --help */
	OPTION_MORE,    /* in --help-all, the man page and completion */
	OPTION_REFUSED, /* perf's, which we lack: `help` says why, and what to use instead */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): ordered for tables to read well */
struct command_option {
	int id;            /* passed to the handler */
	const char *name;  /* the long form, or NULL */
	char letter;       /* the short form, or 0 */
	const char *value; /* the value's name, in brackets if it is optional; NULL for a switch */
	const char *help;  /* NULL for a mere spelling, made at run time, which help leaves out */
	enum option_visibility visibility;
};

struct command {
	const char *name;
	const char *summary;  /* one line */
	const char *operands; /* what may follow the options in the usage line, or NULL */
	const char *example;  /* one or more command lines */
	const struct command_option *options;
	size_t option_count;
	/* argv[0] is the subcommand's name. Returns the exit status. */
	int (*run)(int argc, char **argv);
	/* The operands are a command line, so the first of them ends our options. */
	bool runs_operands;
};

typedef int option_handler(void *context, const struct command_option *option, const char *value,
			   struct ringspool_error *error);

/*
 * Passes each option to `handle`. Returns the index of the first operand, or a negative errno with
 * `error` filled in. Answers --help itself, and exits. Refuses operands if the command has none.
 */
int command_parse(const struct command *command, int argc, char **argv, option_handler *handle,
		  void *context, struct ringspool_error *error);

/* Prints the error and returns its exit status. */
int command_fail(const struct ringspool_error *error);

#endif
