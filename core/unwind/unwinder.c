#include "core/unwind/unwinder.h"

#include "core/unwind/resolver.h"
#include "core/unwind/usage.h"

struct rs_unwinder {
	struct rs_history history;
	struct rs_usage usage;
	struct rs_resolver resolver;
};

int rs_unwinder_create(const struct rs_header *header, const struct rs_search *search,
		       struct rs_unwinder **unwinder, struct ringspool_error *error)
{
	struct rs_unwinder *made = calloc(1, sizeof(*made));
	int result = 0;

	if (!made || rs_history_init(&made->history, header, search))
		result = rs_out_of_memory(error);
	else if (rs_catalog_has_foreign_dumps(made->history.catalog))
		result = rs_fail(error, -EOPNOTSUPP,
				 "cannot unwind this recording: only stacks from x86-64 and "
				 "aarch64 are supported");
	if (result) {
		rs_unwinder_destroy(made);
		return result;
	}
	made->resolver.history = &made->history;
	*unwinder = made;
	return 0;
}

void rs_unwinder_destroy(struct rs_unwinder *unwinder)
{
	if (!unwinder)
		return;
	rs_usage_deinit(&unwinder->usage);
	rs_resolver_deinit(&unwinder->resolver);
	rs_history_deinit(&unwinder->history);
	free(unwinder);
}

int rs_unwinder_look_in(struct rs_unwinder *unwinder, const char *recording)
{
	return rs_catalog_look_in(unwinder->history.catalog, recording);
}

int rs_unwinder_note(struct rs_unwinder *unwinder, const struct rs_record *record)
{
	const int changed = rs_history_add(&unwinder->history, record);

	unwinder->resolver.generation += changed > 0;
	return changed < 0 ? changed : 0;
}

int rs_unwinder_chain(struct rs_unwinder *unwinder, const struct perf_event_attr *attr,
		      const struct rs_sample *sample, struct rs_bytes *chain)
{
	struct rs_resolver *resolver = &unwinder->resolver;
	bool in_user = false;

	if (rs_usage_cover(&unwinder->usage, unwinder->history.catalog))
		return -ENOMEM;
	rs_spaces_freeze(&unwinder->history.spaces);
	const struct rs_task_state *task =
		rs_resolver_task(resolver, sample->where.pid, sample->where.tid, UINT64_MAX);

	rs_resolver_chain(resolver, task, attr, sample);
	unwinder->usage.samples++;
	for (size_t i = 0; i < resolver->chain_length; i++) {
		const uint64_t entry = resolver->chain[i];

		if (entry >= (uint64_t)PERF_CONTEXT_MAX)
			in_user = entry == (uint64_t)PERF_CONTEXT_USER;
		else if (in_user)
			rs_usage_note(
				&unwinder->usage,
				rs_resolver_address(resolver, task->space, false, entry)->binary);
	}
	*chain = (struct rs_bytes){ (const uint8_t *)resolver->chain,
				    resolver->chain_length * sizeof(uint64_t) };
	return resolver->failed ? -ENOMEM : 0;
}

int rs_unwinder_binaries(struct rs_unwinder *unwinder, struct rs_sampled_binaries *list)
{
	return rs_usage_list(&unwinder->usage, unwinder->history.catalog, list);
}
