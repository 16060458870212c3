#include "tools/common/stacks.h"

static const struct {
	const char *key, *cause, *remedy;
} ends[RS_STACK_ENDS] = {
	[RS_STACK_WHOLE] = { .key = "whole" },
	[RS_STACK_DUMP_TOO_SHORT] = { "dump_too_short", "where the dump ends",
				      "Record larger dumps, up to --call-graph dwarf,65528." },
	[RS_STACK_NO_UNWIND_DATA] = { "no_unwind_data", "in code without unwind data",
				      "Build that code with unwind tables or frame pointers." },
	[RS_STACK_BINARY_MISSING] = { "binary_missing", "in a missing binary",
				      "Record with the right to read it, or give report --symfs." },
	[RS_STACK_NO_TIME] = { "no_time", "for lack of time",
			       "Lower the rate, or raise --backlog." },
};

void stacks_describe(struct rs_buffer *out, const struct rs_stack_counts *stacks)
{
	const double total = (double)rs_max(rs_stack_counts_total(stacks), 1);
	size_t worst = 0;

	rs_buffer_printf(out, "%.2f%% of the stacks are whole",
			 100 * (double)stacks->of[RS_STACK_WHOLE] / total);
	for (size_t end = RS_STACK_WHOLE + 1; end < RS_STACK_ENDS; end++) {
		if (!stacks->of[end])
			continue;
		rs_buffer_printf(out, "%s %.2f%% stop %s", worst ? "," : ";",
				 100 * (double)stacks->of[end] / total, ends[end].cause);
		if (!worst || stacks->of[end] > stacks->of[worst])
			worst = end;
	}
	rs_buffer_printf(out, ".");
	if (stacks_are_poor(stacks))
		rs_buffer_printf(out, " %s", ends[worst].remedy);
}

bool stacks_are_poor(const struct rs_stack_counts *stacks)
{
	const uint64_t total = rs_stack_counts_total(stacks),
		       cut = total - stacks->of[RS_STACK_WHOLE];

	return cut >= 10 && cut > total / 20;
}

struct rs_stack_counts stacks_from_json(const struct json_object *object)
{
	const struct json_object *counts = json_object_object_get(object, "stacks");
	struct rs_stack_counts stacks;

	for (size_t end = 0; end < RS_STACK_ENDS; end++)
		stacks.of[end] =
			json_object_get_uint64(json_object_object_get(counts, ends[end].key));
	return stacks;
}

void stacks_add_json(struct json_object *object, const struct rs_stack_counts *stacks)
{
	struct json_object *counts = json_add_object(object, "stacks");

	for (size_t end = 0; end < RS_STACK_ENDS; end++)
		json_add_count(counts, ends[end].key, stacks->of[end]);
}
