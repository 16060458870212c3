/* Which samples of which recordings a profile is made from. report, diff and export share this. */
#ifndef RS_TOOLS_REPORT_QUERY_H
#define RS_TOOLS_REPORT_QUERY_H

#include "core/profile/profile.h"
#include "tools/common/inputs.h"

enum query_option {
	QUERY_EVENT = 1000,
	QUERY_CPU,
	QUERY_TIME,
	QUERY_PID,
	QUERY_TID,
	QUERY_COMM,
	QUERY_DSOS,
	QUERY_SYMBOLS,
	QUERY_OFF_CPU,
	QUERY_WALL,
	QUERY_LEAST_WAIT,
	QUERY_SYMFS,
	QUERY_KALLSYMS,
	QUERY_NO_DEBUGINFOD,
	QUERY_INLINE,
	QUERY_NO_INLINE,
	QUERY_QUIET,
};

/* Rows for a command's table of options. */
/* clang-format off */
#define QUERY_OPTIONS \
	{ QUERY_EVENT, "event", 'e', "NAME", "only this event", OPTION_COMMON }, \
	{ QUERY_CPU, "cpu", 'C', "LIST", "only these CPUs, such as 0-3,8", OPTION_COMMON }, \
	{ QUERY_TIME, "time", 0, "RANGE", \
	  "only this time: START,STOP in seconds or as times of day, 0%-10%, or last:10s", \
	  OPTION_COMMON }, \
	{ QUERY_PID, "pid", 0, "PIDS", "only these processes", OPTION_MORE }, \
	{ QUERY_TID, "tid", 0, "TIDS", "only these threads", OPTION_MORE }, \
	{ QUERY_COMM, "comms", 'c', "NAMES", "only threads of these names", OPTION_MORE }, \
	{ QUERY_COMM, "comm", 0, "NAMES", "the same", OPTION_MORE }, \
	{ QUERY_DSOS, "dsos", 'd', "NAMES", "only samples that fell in these binaries", \
	  OPTION_MORE }, \
	{ QUERY_SYMBOLS, "symbols", 'S', "NAMES", "only samples that fell in these functions", \
	  OPTION_MORE }, \
	{ QUERY_OFF_CPU, "off-cpu", 0, NULL, \
	  "weigh stacks by the time that threads waited there; needs record --off-cpu", \
	  OPTION_COMMON }, \
	{ QUERY_WALL, "wall", 0, NULL, "the same, with the time on the CPU", OPTION_MORE }, \
	{ QUERY_LEAST_WAIT, "off-cpu-thresh", 0, "MS", "leave out shorter waits", OPTION_MORE }, \
	{ QUERY_SYMFS, "symfs", 0, "DIR", \
	  "look for binaries under this copy of the recorded machine's root", OPTION_COMMON }, \
	{ QUERY_KALLSYMS, "kallsyms", 0, "FILE", \
	  "a copy of the recorded machine's /proc/kallsyms", OPTION_COMMON }, \
	{ QUERY_NO_DEBUGINFOD, "no-debuginfod", 0, NULL, \
	  "do not ask the servers in DEBUGINFOD_URLS for missing symbols", OPTION_MORE }, \
	{ QUERY_NO_INLINE, "no-inline", 0, NULL, "leave inlined functions out of stacks", \
	  OPTION_MORE }, \
	{ QUERY_INLINE, "inline", 0, NULL, "show inlined functions in stacks (the default)", \
	  OPTION_MORE }, \
	{ QUERY_QUIET, "quiet", 'q', NULL, "print no warnings", OPTION_MORE }
/* clang-format on */

/* Zeroed means everything. Points into argv. A text is NULL if its option was not given. */
struct query {
	const char *event, *cpus, *times;
	struct rs_filters filters;
	struct rs_buffer description; /* of the options that leave samples out */
	enum rs_weighing weighing;
	uint64_t least_wait;
	const char *symfs, *kallsyms;
	bool no_debuginfod, no_inlines;
};

/* Takes an option whose id is an enum query_option. */
int query_take_option(struct query *query, const struct command_option *option, const char *value,
		      struct ringspool_error *error);
void query_deinit(struct query *query);

/* A query's answer. Zeroed at first. */
struct query_result {
	const char *name;  /* of the input */
	const char *times; /* the range that was asked for, or NULL */
	struct rs_series *series;
	struct rs_slice slice;
	uint32_t *events;   /* as rs_profile_options has them */
	size_t event_count; /* of those that are counted */
	uint32_t wait_event;
	bool is_part; /* some option leaves samples out */
	struct rs_profile *profile;
	struct rs_sampled_binaries binaries;
};

/* Opens the inputs, and settles the events and the slice. */
int query_open(const struct query *query, const struct rs_inputs *inputs,
	       struct query_result *result, struct ringspool_error *error);
/* Makes the profile. `wanted` says what kind, and the query adds the rest. */
int query_run(const struct query *query, struct rs_profile_options wanted,
	      struct query_result *result, struct ringspool_error *error);
/* Tells of all that the profile lacks: samples, names and the ends of stacks. */
void query_warn(const struct query_result *result);
void query_result_deinit(struct query_result *result);

#endif
