#include "core/events/sampling.h"

#include "core/base/keywords.h"
#include "core/base/units.h"

#include <linux/perf_event.h>

/* The largest multiple of 8 that a record's 16-bit size can hold. */
#define MOST_STACK_BYTES 65528
/* PERF_SAMPLE_BRANCH_COUNTERS, which headers have from Linux 6.8 on. */
#define BRANCH_COUNTERS (UINT64_C(1) << 19)

int rs_parse_stack_size(const char *option, const char *text, uint32_t *size,
			struct ringspool_error *error)
{
	uint64_t bytes;
	const int result = rs_parse_size(option, text, &bytes, error);

	if (result)
		return result;
	if (!bytes || bytes > MOST_STACK_BYTES)
		return rs_refuse(error, "%s: a stack dump holds from 8 to %d bytes, not '%.100s'.",
				 option, MOST_STACK_BYTES, text);
	*size = (uint32_t)rs_round_up(bytes, 8);
	return 0;
}

int rs_parse_call_graph(const char *text, struct rs_call_graph *graph,
			struct ringspool_error *error)
{
	static const struct rs_keyword modes[] = {
		{ "fp", RS_CALL_GRAPH_FP },     { "dwarf", RS_CALL_GRAPH_DWARF },
		{ "lbr", RS_CALL_GRAPH_LBR },   { "no", RS_CALL_GRAPH_NONE },
		{ "none", RS_CALL_GRAPH_NONE }, { NULL, 0 },
	};
	const char *comma = strchrnul(text, ',');
	const struct rs_keyword *mode = rs_keyword_find(modes, text, (size_t)(comma - text));
	int64_t frames;

	if (mode)
		graph->mode = (enum rs_call_graph_mode)mode->value;
	if (mode && !*comma)
		return 0;
	if (mode && graph->mode == RS_CALL_GRAPH_DWARF)
		return rs_parse_stack_size("--call-graph dwarf", comma + 1, &graph->stack_size,
					   error);
	if (!mode || graph->mode != RS_CALL_GRAPH_FP)
		return rs_refuse(error,
				 "--call-graph: '%.100s' is not fp[,FRAMES], dwarf[,BYTES] or lbr.",
				 text);
	if (strstr(comma, "defer"))
		return rs_refuse(error, "--call-graph: recording deferred call chains is not "
					"supported. Use fp, whose chains are the same.");
	if (rs_parse_integer("--call-graph fp", comma + 1, 1, UINT16_MAX, &frames, error))
		return -EINVAL;
	graph->max_stack = (uint16_t)frames;
	return 0;
}

int rs_parse_branch_filter(const char *option, const char *text, uint64_t *filter,
			   struct ringspool_error *error)
{
	static const struct rs_keyword kinds[] = {
		{ "any", PERF_SAMPLE_BRANCH_ANY },
		{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
		{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
		{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
		{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
		{ "call", PERF_SAMPLE_BRANCH_CALL },
		{ "cond", PERF_SAMPLE_BRANCH_COND },
		{ "stack", PERF_SAMPLE_BRANCH_CALL_STACK },
		{ "u", PERF_SAMPLE_BRANCH_USER },
		{ "k", PERF_SAMPLE_BRANCH_KERNEL },
		{ "hv", PERF_SAMPLE_BRANCH_HV },
		{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
		{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
		{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
		{ "no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS },
		{ "no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES },
		{ "save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE },
		{ "hw_index", PERF_SAMPLE_BRANCH_HW_INDEX },
		{ "priv", PERF_SAMPLE_BRANCH_PRIV_SAVE },
		{ "counter", BRANCH_COUNTERS },
		{ NULL, 0 },
	};
	const int result = rs_keyword_parse_set(option, kinds, text, filter, error);

	if (result)
		return result;
	if (*filter & BRANCH_COUNTERS)
		return rs_refuse(error,
				 "%s: 'counter' is not supported: perf 6.1 cannot read such "
				 "samples. Leave it out.",
				 option);
	if (!(*filter & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*filter |= PERF_SAMPLE_BRANCH_ANY;
	return 0;
}

int rs_parse_clock(const char *text, clockid_t *clock, struct ringspool_error *error)
{
	static const struct rs_keyword clocks[] = {
		{ "monotonic", CLOCK_MONOTONIC },
		{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
		{ "realtime", CLOCK_REALTIME },
		{ "boottime", CLOCK_BOOTTIME },
		{ "tai", CLOCK_TAI },
		{ "mono", CLOCK_MONOTONIC },
		{ "raw", CLOCK_MONOTONIC_RAW },
		{ "real", CLOCK_REALTIME },
		{ "boot", CLOCK_BOOTTIME },
		{ NULL, 0 },
	};
	int64_t number;
	uint64_t value;

	if (!rs_parse_integer("-k", text, 0, INT32_MAX, &number, NULL))
		for (const struct rs_keyword *known = clocks; known->name; known++)
			if (known->value == (uint64_t)number)
				text = known->name;
	if (!strncasecmp(text, "CLOCK_", strlen("CLOCK_")))
		text += strlen("CLOCK_");
	const int result = rs_keyword_parse("-k", clocks, text, &value, error);

	*clock = (clockid_t)value;
	return result;
}
