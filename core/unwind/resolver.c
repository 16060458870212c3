#include "core/unwind/resolver.h"

/* How many words a function without rules may have pushed above its return address. */
#define MOST_PUSHED 8
#define CACHE_LINE 64
#define READ_AHEAD 2048
/* How many words at the top of a stack are searched for return addresses in advance. */
#define WORDS_AHEAD 128
#define LINES_PER_FRAME 3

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

void rs_resolver_name(struct rs_resolver *resolver, struct rs_resolved_address *resolved)
{
	resolved->function =
		rs_binary_function(resolved->binary, resolved->offset, resolver->naming);
	if (!resolved->function) {
		resolved->function = &resolved->binary->whole;
		resolver->failed = true;
	}
}

void rs_resolver_forget_code(struct rs_resolver *resolver)
{
	rs_rule_cache_clear(&resolver->rules);
	memset(resolver->code_ranges, 0, sizeof(resolver->code_ranges));
}

static void append(struct rs_resolver *resolver, uint64_t entry)
{
	resolver->chain[resolver->chain_length++] = entry;
}

/* Looks up code in one address space. Most frames are in the same mapping as the one before. */
struct code_finder {
	struct rs_resolver *resolver;
	uint32_t space;
	struct rs_code_range range;
};

struct code {
	const struct rs_binary *binary;      /* NULL if no code is mapped there */
	const struct rs_unwind_rules *rules; /* NULL if it has none */
	int problem;                         /* as an rs_rule_finder gives it */
};

static struct rs_code_range range_at(struct rs_resolver *resolver, uint32_t space, uint64_t address)
{
	const struct rs_history *history = resolver->history;
	struct rs_code_range *ranges = resolver->code_ranges, range = { 0 };
	uint64_t end;

	if (resolver->code_space != space)
		memset(ranges, 0, sizeof(resolver->code_ranges));
	resolver->code_space = space;
	for (size_t i = 0; i < RS_COUNT(resolver->code_ranges); i++)
		if (address - ranges[i].start < ranges[i].size)
			return ranges[i];
	const struct rs_region *region =
		rs_spaces_find_range(&history->spaces, space, address, &range.start, &end);

	range.size = end - range.start;
	if (region && region->binary != rs_catalog_unmapped(history->catalog, false)) {
		range.binary = region->binary;
		range.base = region->base;
	}
	return ranges[resolver->next_code_range++ % RS_COUNT(resolver->code_ranges)] = range;
}

static inline __attribute__((always_inline)) struct code find_code(struct code_finder *finder,
								   uint64_t address)
{
	struct rs_resolver *resolver = finder->resolver;
	struct code code = { 0 };

	if (address - finder->range.start >= finder->range.size)
		finder->range = range_at(resolver, finder->space, address);
	if (!(code.binary = finder->range.binary))
		return code;
	code.problem = rs_rule_cache_get(&resolver->rules, code.binary,
					 address - finder->range.base, &code.rules);
	resolver->failed |= code.problem == -ENOMEM;
	return code;
}

static struct code code_at(struct rs_resolver *resolver, uint32_t space, uint64_t address)
{
	struct code_finder finder = { .resolver = resolver, .space = space };

	return find_code(&finder, address);
}

static bool is_trampoline(struct code code)
{
	return code.rules && code.rules->for_signal;
}

static enum rs_stack_end end_of(enum rs_step step)
{
	if (step == RS_STEP_OUTERMOST)
		return RS_STACK_WHOLE;
	return step == RS_STEP_PAST_DUMP ? RS_STACK_DUMP_TOO_SHORT : RS_STACK_NO_UNWIND_DATA;
}

/*
 * A return address may lie past its function's end, so a caller is given as the byte before it,
 * as perf does. Readers take one more off. Where no call was made, one is added for them to take.
 */
static inline __attribute__((always_inline)) struct code
add_caller(struct code_finder *finder, const struct rs_frame *frame, bool interrupted)
{
	const struct code code = find_code(finder, frame->pc - !interrupted);

	if (code.binary)
		append(finder->resolver,
		       interrupted || is_trampoline(code) ? frame->pc + 1 : frame->pc - 1);
	return code;
}

/* Adds callers up to the chain's entry `limit`. Without `guess`, only by rules. */
static enum rs_stack_end climb(struct code_finder *finder, struct rs_frame *frame, struct code code,
			       size_t limit, bool guess)
{
	struct rs_resolver *resolver = finder->resolver;

	while (code.binary && resolver->chain_length < limit) {
		/* Asked for a few at a time, these lines come while the CPU has other work. */
		for (int i = 0; i < LINES_PER_FRAME && resolver->read_ahead; i++) {
			__builtin_prefetch((const void *)resolver->read_ahead);
			resolver->read_ahead += CACHE_LINE;
		}
		if (code.problem == -EAGAIN)
			return RS_STACK_NO_TIME;
		/* Without the binary, a guess would skip callers unnoticed. */
		if (code.problem == -ENOENT)
			return RS_STACK_BINARY_MISSING;
		if (!code.rules && !guess)
			break;
		const enum rs_step step = code.rules ? rs_frame_step(frame, code.rules)
						     : rs_frame_step_by_pointer(frame);

		if (step != RS_STEP_DONE)
			return end_of(step);
		code = add_caller(finder, frame, is_trampoline(code));
	}
	return resolver->chain_length < limit ? RS_STACK_NO_UNWIND_DATA : RS_STACK_DUMP_TOO_SHORT;
}

/*
 * Assembly often has neither rules nor a frame. A word near the top of the stack is taken for its
 * return address only if rules lead from there to the outermost frame, or on through several.
 */
static bool climb_from_assembly(struct code_finder *finder, const struct rs_frame *leaf,
				size_t limit, enum rs_stack_end *end)
{
	struct rs_resolver *resolver = finder->resolver;
	const size_t start = resolver->chain_length;

	for (size_t words = 0; words <= MOST_PUSHED; words++) {
		struct rs_frame frame = *leaf;

		if (rs_frame_step_frameless(&frame, words) != RS_STEP_DONE)
			continue;
		*end = climb(finder, &frame, add_caller(finder, &frame, false), limit, false);
		if (*end == RS_STACK_NO_TIME)
			resolver->chain_length = start;
		if (*end == RS_STACK_NO_TIME ||
		    (*end == RS_STACK_WHOLE && resolver->chain_length > start + 1) ||
		    (*end == RS_STACK_DUMP_TOO_SHORT && resolver->chain_length > start + 3))
			return true;
		resolver->chain_length = start;
	}
	return false;
}

/*
 * Each frame's place follows from the one before, so the CPU would fetch their rules from memory
 * one after the other. But most return addresses are easy to guess: they are the words that point
 * into the largest mapping nearby. This is inlined, since gcc drops a call that only prefetches.
 */
static inline __attribute__((always_inline)) void prefetch_rules(struct rs_resolver *resolver,
								 const struct rs_code_range *leaf,
								 const struct rs_frame *frame)
{
	struct rs_rule_cache *cache = &resolver->rules;
	const uint64_t offset = frame->pc - leaf->base;
	struct rs_code_range largest = *leaf;
	uint64_t guesses[WORDS_AHEAD];
	size_t count = 0;

	__builtin_prefetch(rs_rule_cache_set(cache, leaf->binary, offset, RS_RULE_BLOCK_BITS));
	__builtin_prefetch(rs_rule_cache_set(cache, leaf->binary, offset, RS_RULE_WIDE_BITS));
	for (size_t i = 0; i < RS_COUNT(resolver->code_ranges); i++)
		if (resolver->code_ranges[i].binary && resolver->code_ranges[i].size > largest.size)
			largest = resolver->code_ranges[i];
	const size_t words = rs_min(frame->stack.size / sizeof(uint64_t), WORDS_AHEAD);

#pragma GCC unroll 4
	for (size_t i = 0; i < words; i++) {
		uint64_t word;

		memcpy(&word, frame->stack.data + i * sizeof(word), sizeof(word));
		guesses[count] = word - 1 - largest.base;
		count += word - largest.start < largest.size;
	}
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch(
			rs_rule_cache_set(cache, largest.binary, guesses[i], RS_RULE_BLOCK_BITS));
}

static enum rs_stack_end unwind(struct rs_resolver *resolver, uint32_t space,
				struct rs_frame *frame)
{
	const size_t limit = resolver->chain_length + RS_UNWOUND_MOST;
	struct code_finder finder = { .resolver = resolver, .space = space };
	enum rs_stack_end end;

	for (size_t at = 0; !resolver->read_ahead && at < rs_min(frame->stack.size, READ_AHEAD);
	     at += CACHE_LINE)
		__builtin_prefetch(frame->stack.data + at);
	finder.range = range_at(resolver, space, frame->pc);
	if (finder.range.binary)
		prefetch_rules(resolver, &finder.range, frame);
	const struct code code = find_code(&finder, frame->pc);

	append(resolver, PERF_CONTEXT_USER);
	append(resolver, frame->pc);
	if (code.binary && !code.problem && !code.rules && code.binary->kind == RS_BINARY_FILE &&
	    climb_from_assembly(&finder, frame, limit, &end))
		return end;
	return climb(&finder, frame, code, limit, true);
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

/* On Arm, a leaf that has made no frame has its caller only in the link register. */
static void insert_link_register(struct rs_resolver *resolver, uint32_t space,
				 const struct perf_event_attr *attr, const struct rs_sample *sample)
{
	const size_t leaf = user_part_of(resolver) + 1;
	uint64_t *chain = resolver->chain, caller;

	if (leaf >= resolver->chain_length)
		return;
	const struct code code = code_at(resolver, space, chain[leaf]);

	if (!code.rules ||
	    !rs_frame_link_register(rs_catalog_architecture(resolver->history->catalog), attr,
				    sample, code.rules, &caller))
		return;
	memmove(&chain[leaf + 2], &chain[leaf + 1],
		(resolver->chain_length++ - leaf - 1) * sizeof(*chain));
	chain[leaf + 1] = caller;
}

/* Such a chain ends with a mark and a cookie, in the place of its user part. */
static void append_deferred(struct rs_resolver *resolver)
{
	const size_t count = rs_min(resolver->deferred.size / sizeof(uint64_t), RS_UNWOUND_MOST);

	resolver->chain_length -= 2;
	append(resolver, PERF_CONTEXT_USER);
	if (count)
		memcpy(&resolver->chain[resolver->chain_length], resolver->deferred.data,
		       count * sizeof(uint64_t));
	resolver->chain_length += count;
}

bool rs_resolver_chain(struct rs_resolver *resolver, const struct rs_task_state *task,
		       const struct perf_event_attr *attr, const struct rs_sample *sample)
{
	const struct rs_architecture *architecture =
		rs_catalog_architecture(resolver->history->catalog);
	struct rs_frame frame;

	rs_rule_cache_trim(&resolver->rules);
	resolver->chain_length = sample->callchain.size / sizeof(uint64_t);
	if (sample->callchain.size)
		memcpy(resolver->chain, sample->callchain.data, sample->callchain.size);
	if (sample->user_stack.size && architecture &&
	    rs_frame_init(&frame, architecture, attr, sample)) {
		resolver->chain_length = user_part_of(resolver);
		/* Until execve() returns, the user registers are still the old program's. */
		const bool in_exec =
			task->space_before_exec &&
			!rs_spaces_find(&resolver->history->spaces, task->space, frame.pc);
		const enum rs_stack_end end =
			unwind(resolver, in_exec ? task->space_before_exec : task->space, &frame);

		resolver->stacks.of[end]++;
		return end != RS_STACK_NO_TIME;
	}
	if (rs_chain_is_deferred(sample->callchain, NULL)) {
		append_deferred(resolver);
	} else if (sample->user_regs.size && architecture &&
		   rs_architecture_has_link_register(architecture)) {
		insert_link_register(resolver, task->space, attr, sample);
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
	return true;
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

	if (!exact->name)
		return before;
	/* Go's stacks end in a made-up return to the second byte of this function. */
	return is_trampoline(code_at(resolver, task->space, address)) ||
			       rs_starts_with(exact->name, "runtime.goexit")
		       ? exact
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
