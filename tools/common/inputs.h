/* The options by which every reading command is given its recordings. */
#ifndef RS_TOOLS_COMMON_INPUTS_H
#define RS_TOOLS_COMMON_INPUTS_H

#include "core/read/series.h"
#include "tools/common/command.h"

#define INPUTS_ID (-1)

/* Rows for a command's table of options. inputs_parse() handles them. */
#define INPUTS_OPTIONS                                                                             \
	{ INPUTS_ID,                                                                               \
	  "input",                                                                                 \
	  'i',                                                                                     \
	  "PATH",                                                                                  \
	  "the recording: a directory, a file, the name of a series of segments, or - for "        \
	  "standard "                                                                              \
	  "input; several are read as one (default: perf.data)",                                   \
	  OPTION_COMMON },                                                                         \
	{                                                                                          \
		INPUTS_ID, "series", 0, NULL,                                                      \
			"read the finished segments too, while one is still open", OPTION_MORE     \
	}

/* Points into argv. */
struct inputs {
	struct rs_inputs given;
	struct rs_buffer paths;
};

/* As command_parse(), but gives 0 on success. Operands after -i are further inputs. */
int inputs_parse(struct inputs *inputs, const struct command *command, int argc, char **argv,
		 option_handler *handle, void *context, struct ringspool_error *error);
void inputs_deinit(struct inputs *inputs);

/* Opens them with warnings on the terminal, and with a progress bar that has this label, if any. */
int inputs_open(const struct rs_inputs *inputs, const char *label, struct rs_series **series,
		struct ringspool_error *error);

/* Refuses to write to one of the series' own files, which a typing slip must not destroy. */
int inputs_protect(const struct rs_series *series, const char *option, const char *path,
		   struct ringspool_error *error);

#endif
