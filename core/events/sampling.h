/* The options that apply to every event, and parsers for their values. */
#ifndef RS_EVENTS_SAMPLING_H
#define RS_EVENTS_SAMPLING_H

#include "core/base/error.h"

#define RS_FREQUENCY_MAX UINT64_MAX /* -F max: whatever the kernel allows */

enum rs_choice {
	RS_CHOICE_DEFAULT,
	RS_CHOICE_YES,
	RS_CHOICE_NO,
};

enum rs_call_graph_mode {
	RS_CALL_GRAPH_DEFAULT,
	RS_CALL_GRAPH_NONE,
	RS_CALL_GRAPH_FP,
	RS_CALL_GRAPH_DWARF,
	RS_CALL_GRAPH_LBR,
};

struct rs_call_graph {
	enum rs_call_graph_mode mode;
	uint32_t stack_size; /* of DWARF dumps; 0 for 8192 */
	uint16_t max_stack;  /* frames; 0 for the kernel's limit */
};

/* Zeroed means perf's defaults. */
struct rs_sampling {
	uint64_t frequency;
	uint64_t period;
	bool strict_frequency;
	bool no_samples;

	uint64_t fields; /* PERF_SAMPLE_* bits to add */
	enum rs_choice sample_period;
	bool addresses; /* -d */
	bool data_mappings;
	uint64_t user_registers;
	uint64_t interrupt_registers;
	uint64_t branch_filter; /* PERF_SAMPLE_BRANCH_* */

	struct rs_call_graph call_graph;
	bool kernel_callchains; /* those alone */
	bool user_callchains;
	bool all_kernel;
	bool all_user;

	bool one_group;
	bool thread_counts; /* -s */
	bool running_time;
	bool switch_events;
	bool namespaces;
	bool cgroups;
	bool no_build_ids;

	bool overwrite;
	bool no_inherit;
	bool no_buffering;
	bool off_cpu;   /* also sample every context switch */
	bool unwound;   /* stack dumps are unwound while recording, so no reader sees them */
	bool no_clock;  /* perf's own clock, with which the kernel can batch PEBS samples */
	bool has_clock; /* -k was given; with neither, rs_events_choose_clock() decides */
	clockid_t clock;
};

/* Each gives 0 or -EINVAL. `option` names the value's origin in the refusal. */
int rs_parse_call_graph(const char *text, struct rs_call_graph *graph,
			struct ringspool_error *error);
int rs_parse_stack_size(const char *option, const char *text, uint32_t *size,
			struct ringspool_error *error);
int rs_parse_branch_filter(const char *option, const char *text, uint64_t *filter,
			   struct ringspool_error *error);
int rs_parse_clock(const char *text, clockid_t *clock, struct ringspool_error *error);

#endif
