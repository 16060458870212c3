/* The command line of `ringspool record`, which is perf's wherever perf has the option. */
#ifndef RS_TOOLS_RECORD_OPTIONS_H
#define RS_TOOLS_RECORD_OPTIONS_H

#include "core/session/config.h"
#include "tools/common/command.h"

/* Points into itself and into argv, so it must not move, and argv must outlive it. */
struct record_options {
	/* Complete but for `command_mask`, `command_line` and `notices`. */
	struct rs_record_config config;
	struct rs_events events;
	struct rs_owner owner;
	bool tree;
	const char *summary_path; /* or NULL */
	const char *metrics_path; /* or NULL */
	int verbosity;            /* as terminal_set_verbosity takes it */
	bool dry_run;             /* exit once the options are parsed */

	/* What `config` borrows. */
	struct rs_buffer intervals;
	struct rs_buffer cgroups;
	struct rs_buffer pids;
	struct rs_buffer tids;
};

extern const struct command record_command;

/*
 * argv[0] is "record". Fills `options`, which need not be initialized, and which needs
 * record_options_deinit after a failure too. Returns 0 or a negative errno. Answers --help and
 * -I? itself, and exits.
 */
int record_options_parse(struct record_options *options, int argc, char **argv,
			 struct ringspool_error *error);
void record_options_deinit(struct record_options *options);

int record_main(int argc, char **argv);

#endif
