/*
 * The kernel addresses in a recording's samples, so that a small recording need keep only their
 * symbols. Workers add to one set, without a lock.
 */
#ifndef RS_FORMAT_KERNEL_ADDRESSES_H
#define RS_FORMAT_KERNEL_ADDRESSES_H

#include "core/format/header.h"

#include <stdatomic.h>

#define RS_KERNEL_ADDRESS_BITS 16
/* Below this size, all of kallsyms would be much of a recording. */
#define RS_SMALL_RECORDING (16 * RS_MIB)

/* Zeroed, it is empty. */
struct rs_kernel_addresses {
	atomic_bool incomplete; /* it is of no use, and takes no more */
	atomic_uint count;
	_Atomic uint64_t slots[1 << RS_KERNEL_ADDRESS_BITS]; /* 0 where there is none */
};

/* Whether a sample with this `misc` has to be added. */
static inline bool rs_kernel_addresses_want(const struct rs_kernel_addresses *set,
					    const struct perf_event_attr *attr, uint16_t misc)
{
	return !set->incomplete &&
	       ((misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
		attr->sample_type &
			(PERF_SAMPLE_ADDR | PERF_SAMPLE_RAW | PERF_SAMPLE_BRANCH_STACK));
}

void rs_kernel_addresses_add(struct rs_kernel_addresses *set, const struct perf_event_attr *attr,
			     const void *sample);

#endif
