/* Takes samples to their tasks, chains and functions, through caches. For one thread. */
#ifndef RS_UNWIND_RESOLVER_H
#define RS_UNWIND_RESOLVER_H

#include "core/format/metadata.h"
#include "core/tasks/history.h"
#include "core/unwind/rule_cache.h"

#define RS_TASK_CACHE 512
#define RS_ADDRESS_CACHE_BITS 13
/* The most entries that unwinding adds to those that a sample has. */
#define RS_UNWOUND_MOST 1024
/* A sample's own entries, those unwound, and two contexts with an address. */
#define RS_CHAIN_MOST (RS_RECORD_MAX / 8 + RS_UNWOUND_MOST + 4)
#define RS_STACK_MOST 4096

/* What is known about one address in one space. */
struct rs_resolved_address {
	uint64_t address;
	uint32_t space;
	bool in_kernel;
	const struct rs_binary *binary; /* NULL in an unused entry */
	uint64_t offset;
	const struct rs_function *function; /* NULL until it is asked for */
};

/* Addresses that are all in one mapping of code, or all in none. */
struct rs_code_range {
	uint64_t start, size;
	uint64_t base;                  /* as in struct rs_region */
	const struct rs_binary *binary; /* or NULL */
};

/* Zero it, and set the first two fields. */
struct rs_resolver {
	const struct rs_history *history;
	unsigned int naming;           /* enum rs_naming */
	struct rs_stack_counts stacks; /* how the dumps so far have ended */
	struct rs_bytes deferred;      /* the user part of the next chain, if that came later */
	uintptr_t read_ahead; /* bytes to have in the CPU's cache after the next chain, or 0 */
	bool failed;          /* for good, once memory has run out */
	uint32_t generation;  /* of the history: add one when it changes */
	struct {
		struct rs_task_state state;
		uint32_t after_generation;
	} tasks[RS_TASK_CACHE];
	struct rs_resolved_address addresses[1 << RS_ADDRESS_CACHE_BITS];
	struct rs_code_range code_ranges[4]; /* the latest that unwinding met in `code_space` */
	uint32_t code_space;
	size_t next_code_range;
	struct rs_rule_cache rules;
	uint64_t chain[RS_CHAIN_MOST];
	size_t chain_length;
	const struct rs_function *stack[RS_STACK_MOST];
};

static inline void rs_resolver_deinit(struct rs_resolver *resolver)
{
	rs_map_free_pointers(&resolver->rules.distinct);
}

/* Unwinding can go on after this, although binaries, spaces or rules have been freed. */
void rs_resolver_forget_code(struct rs_resolver *resolver);

/* Valid until the next call. */
static inline const struct rs_task_state *rs_resolver_task(struct rs_resolver *resolver,
							   int32_t pid, int32_t tid, uint64_t time)
{
	const size_t slot = (uint32_t)tid % RS_TASK_CACHE;
	struct rs_task_state *state = &resolver->tasks[slot].state;

	if (state->tid != tid || state->pid != pid || time < state->first || time > state->last ||
	    resolver->tasks[slot].after_generation != resolver->generation + 1) {
		*state = rs_history_at(resolver->history, pid, tid, time);
		resolver->tasks[slot].after_generation = resolver->generation + 1;
	}
	return state;
}

/* The slow halves of the two calls below. */
struct rs_resolved_address rs_resolver_locate(const struct rs_resolver *resolver, uint32_t space,
					      bool in_kernel, uint64_t address);
void rs_resolver_name(struct rs_resolver *resolver, struct rs_resolved_address *resolved);

/* Valid until the next call. */
static inline struct rs_resolved_address *
rs_resolver_address(struct rs_resolver *resolver, uint32_t space, bool in_kernel, uint64_t address)
{
	const uint64_t hash = (address + ((uint64_t)space << 24)) * UINT64_C(0x9e3779b97f4a7c15);
	struct rs_resolved_address *resolved =
		&resolver->addresses[hash >> (64 - RS_ADDRESS_CACHE_BITS)];

	if (resolved->address != address || resolved->space != space ||
	    resolved->in_kernel != in_kernel || !resolved->binary)
		*resolved = rs_resolver_locate(resolver, space, in_kernel, address);
	return resolved;
}

/* `mode` is a record's CPU mode. A guest's addresses are in no space that we know. */
static inline const struct rs_function *rs_resolver_function(struct rs_resolver *resolver,
							     const struct rs_task_state *task,
							     unsigned int mode, uint64_t address)
{
	const bool in_kernel = mode == PERF_RECORD_MISC_KERNEL;
	const uint32_t user_space = mode <= PERF_RECORD_MISC_USER ? task->space : RS_EMPTY_SPACE;
	struct rs_resolved_address *resolved = rs_resolver_address(
		resolver, in_kernel ? task->kernel_space : user_space, in_kernel, address);

	if (!resolved->function)
		rs_resolver_name(resolver, resolved);
	return resolved->function;
}

/*
 * Fills `chain` as PERF_SAMPLE_CALLCHAIN would, unwinding a stack dump if there is one. Gives false
 * if that ended for want of rules that are not to be had yet, and counts it as RS_STACK_NO_TIME.
 */
bool rs_resolver_chain(struct rs_resolver *resolver, const struct rs_task_state *task,
		       const struct perf_event_attr *attr, const struct rs_sample *sample);

/* Fills `stack`, innermost first and inlines included, and gives its depth, which is never 0. */
size_t rs_resolver_stack(struct rs_resolver *resolver, const struct rs_task_state *task,
			 const struct perf_event_attr *attr, unsigned int mode,
			 const struct rs_sample *sample);

#endif
