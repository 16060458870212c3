#include "core/unwind/resolver.h"

struct rs_resolved_address rs_resolver_locate(const struct rs_resolver *resolver, uint32_t space,
					      bool in_kernel, uint64_t address)
{
	const struct rs_history *history = resolver->history;
	const struct rs_region *mapping = rs_spaces_find(&history->spaces, space, address);

	return (struct rs_resolved_address){
		.address = address,
		.space = space,
		.in_kernel = in_kernel,
		.binary = mapping ? mapping->binary
				  : rs_catalog_unmapped(history->catalog, in_kernel),
		.offset = address - (mapping ? mapping->base : 0),
	};
}

void rs_resolver_name(struct rs_resolver *resolver, struct rs_resolved_address *place)
{
	place->function = rs_binary_function(place->binary, place->offset, resolver->naming);
	if (!place->function) {
		place->function = &place->binary->whole;
		resolver->failed = true;
	}
}

static void append(struct rs_resolver *resolver, uint64_t entry)
{
	resolver->chain[resolver->chain_length++] = entry;
}

/* NULL unless code is mapped there. */
static const struct rs_resolved_address *find_code(struct rs_resolver *resolver, uint32_t space,
						   uint64_t address)
{
	struct rs_resolved_address *place = rs_resolver_address(resolver, space, false, address);

	if (place->binary == rs_catalog_unmapped(resolver->history->catalog, false))
		return NULL;
	if (!place->has_rules) {
		resolver->failed |=
			rs_binary_unwind_rules(place->binary, place->offset, &place->rules) != 0;
		place->has_rules = true;
	}
	return place;
}

static bool is_trampoline(const struct rs_resolved_address *place)
{
	return place && place->rules && rs_unwind_rules_are_for_signal(place->rules);
}

static bool step(struct rs_frame *frame, const struct rs_resolved_address *place)
{
	struct rs_binary_files files;

	if (place->rules)
		return rs_frame_step(frame, place->rules);
	/* Of a binary that we lack we know nothing, and a guess would skip callers unnoticed. */
	if (place->binary->kind == RS_BINARY_FILE &&
	    (rs_binary_files(place->binary, &files) || files.problem))
		return false;
	return rs_frame_step_by_pointer(frame);
}

/*
 * A return address may lie past its function's end, so a caller is given as the byte before it,
 * as perf does. Readers take one more off. Where no call was made, one is added for them to take.
 */
static void unwind(struct rs_resolver *resolver, uint32_t space, struct rs_frame *frame)
{
	const struct rs_resolved_address *place = find_code(resolver, space, frame->pc);

	append(resolver, PERF_CONTEXT_USER);
	append(resolver, frame->pc);
	for (size_t count = 2; place && count < RS_UNWOUND_MOST && step(frame, place); count++) {
		const bool interrupted = is_trampoline(place);

		if (!(place = find_code(resolver, space, frame->pc - !interrupted)))
			break;
		append(resolver,
		       interrupted || is_trampoline(place) ? frame->pc + 1 : frame->pc - 1);
	}
}

/* --call-graph lbr records the calls that have not returned, the latest first. */
static void append_branch_stack(struct rs_resolver *resolver, struct rs_bytes branches)
{
	struct perf_branch_entry branch;

	append(resolver, PERF_CONTEXT_USER);
	for (size_t i = 0; i < rs_min(branches.size / sizeof(branch), RS_UNWOUND_MOST - 2); i++) {
		memcpy(&branch, branches.data + i * sizeof(branch), sizeof(branch));
		if (!i)
			append(resolver, branch.to);
		append(resolver, branch.from + 1);
	}
}

static size_t user_part_of(const struct rs_resolver *resolver)
{
	size_t at = 0;

	while (at < resolver->chain_length && resolver->chain[at] != (uint64_t)PERF_CONTEXT_USER)
		at++;
	return at;
}

void rs_resolver_chain(struct rs_resolver *resolver, const struct rs_task_state *task,
		       const struct perf_event_attr *attr, const struct rs_sample *sample)
{
	const struct rs_architecture *architecture =
		rs_catalog_architecture(resolver->history->catalog);
	struct rs_frame frame;

	resolver->chain_length = sample->callchain.size / sizeof(uint64_t);
	if (sample->callchain.size)
		memcpy(resolver->chain, sample->callchain.data, sample->callchain.size);
	if (sample->user_stack.size && architecture &&
	    rs_frame_init(&frame, architecture, attr, sample)) {
		resolver->chain_length = user_part_of(resolver);
		unwind(resolver, task->space, &frame);
	} else if (sample->branches.size &&
		   attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
		/* The chain's first user address is exact, unlike the last call's target. */
		const size_t user = user_part_of(resolver);
		const uint64_t exact =
			user + 1 < resolver->chain_length ? resolver->chain[user + 1] : 0;

		resolver->chain_length = user;
		append_branch_stack(resolver, sample->branches);
		if (exact)
			resolver->chain[user + 1] = exact;
	}
}

static size_t push(struct rs_resolver *resolver, size_t depth, const struct rs_function *function)
{
	for (; function && depth < RS_STACK_MOST; function = function->inlined_into)
		resolver->stack[depth++] = function;
	return depth;
}

/* A call is just before its return address. A signal handler returns to where none was made. */
static const struct rs_function *caller_at(struct rs_resolver *resolver,
					   const struct rs_task_state *task, uint64_t address)
{
	const unsigned int mode = PERF_RECORD_MISC_USER;
	const struct rs_function *before = rs_resolver_function(resolver, task, mode, address - 1);

	if (before->name)
		return before;
	const struct rs_function *exact = rs_resolver_function(resolver, task, mode, address);

	return exact->name && is_trampoline(find_code(resolver, task->space, address)) ? exact
										       : before;
}

static unsigned int mode_of(uint64_t context)
{
	if (context == (uint64_t)PERF_CONTEXT_KERNEL)
		return PERF_RECORD_MISC_KERNEL;
	return context == (uint64_t)PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
						      : PERF_RECORD_MISC_GUEST_USER;
}

size_t rs_resolver_stack(struct rs_resolver *resolver, const struct rs_task_state *task,
			 const struct perf_event_attr *attr, unsigned int mode,
			 const struct rs_sample *sample)
{
	struct rs_task_state caller = *task;
	unsigned int context = mode;
	bool is_return = false;
	size_t depth = 0;

	rs_resolver_chain(resolver, task, attr, sample);
	for (size_t i = 0; i < resolver->chain_length; i++) {
		const uint64_t entry = resolver->chain[i];

		if (entry >= (uint64_t)PERF_CONTEXT_MAX) {
			context = mode_of(entry);
			is_return = false;
			continue;
		}
		if (!depth && context != mode)
			depth = push(resolver, 0,
				     rs_resolver_function(resolver, task, mode, sample->ip));
		/* Until execve() returns, the user registers are still the old program's. */
		if (!is_return && context == PERF_RECORD_MISC_USER &&
		    mode == PERF_RECORD_MISC_KERNEL &&
		    !rs_spaces_find(&resolver->history->spaces, task->space, entry))
			caller.space = task->space_before_exec;
		depth = push(resolver, depth,
			     is_return ? caller_at(resolver, &caller, entry)
				       : rs_resolver_function(resolver, &caller, context, entry));
		/* A kernel chain also has exact addresses, where it passes through an interrupt. */
		is_return = context == PERF_RECORD_MISC_USER;
	}
	return depth ? depth
		     : push(resolver, 0, rs_resolver_function(resolver, task, mode, sample->ip));
}
