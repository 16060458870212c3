#include "core/format/kernel_addresses.h"

#include "core/format/sample.h"

/* Each worker may pass this by one, and a search must still find a free slot soon. */
#define MOST_ADDRESSES (3U << (RS_KERNEL_ADDRESS_BITS - 2))

static void add(struct rs_kernel_addresses *set, uint64_t address)
{
	size_t at = address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RS_KERNEL_ADDRESS_BITS);

	for (; address > INT64_MAX && !set->incomplete; at = (at + 1) % RS_COUNT(set->slots)) {
		uint64_t found = set->slots[at];

		if (!found && atomic_compare_exchange_strong(&set->slots[at], &found, address)) {
			if (++set->count > MOST_ADDRESSES)
				set->incomplete = true;
			return;
		}
		if (found == address)
			return;
	}
}

void rs_kernel_addresses_add(struct rs_kernel_addresses *set, const struct perf_event_attr *attr,
			     const void *sample)
{
	struct rs_sample parsed;

	/* Such fields can hold any kernel address, which perf would then want to name. */
	if (rs_sample_parse(attr, sample, &parsed) || parsed.raw.size || parsed.branches.size) {
		set->incomplete = true;
		return;
	}
	struct rs_cursor chain = rs_cursor_over(parsed.callchain.data, parsed.callchain.size);

	add(set, parsed.addr);
	/* The user's part comes last. */
	for (uint64_t address = parsed.ip; !chain.failed && address != (uint64_t)PERF_CONTEXT_USER;
	     address = rs_cursor_u64(&chain))
		add(set, address);
}
