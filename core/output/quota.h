/*
 * The count of bytes that a recording has been allowed to write, shared by all its threads. Bytes
 * are taken before they are written, so a limit is never passed, even for a moment.
 *
 * This is the one cache line that workers share. They touch it about once for each write, and only
 * in a recording that has a cap, a budget or rotation by size.
 */
#ifndef RS_OUTPUT_QUOTA_H
#define RS_OUTPUT_QUOTA_H

#include "core/base/common.h"

#include "uring/file.h"

#include <stdatomic.h>

/* What a worker holds of the quota beyond its records: room for marks and for padding. */
#define RS_WRITER_SLACK (2 * RS_BLOCK_SIZE + 512)

struct rs_quota {
	_Alignas(64) _Atomic uint64_t used;
	_Atomic uint64_t limit;        /* for anyone */
	_Atomic uint64_t worker_limit; /* lower, by what is held back for headers and symbols */
	_Atomic uint64_t alarm;        /* the I/O thread wants to hear when `used` passes this */
};

/* Takes at least `least` and at most `most` bytes below `limit`. Returns how many, or 0. */
static inline uint64_t rs_quota_take(struct rs_quota *quota, uint64_t limit, uint64_t least,
				     uint64_t most)
{
	uint64_t used = quota->used, taken;

	do {
		taken = used < limit ? rs_min(most, limit - used) : 0;
		if (taken < least)
			return 0;
	} while (!atomic_compare_exchange_weak(&quota->used, &used, used + taken));
	return taken;
}

#endif
