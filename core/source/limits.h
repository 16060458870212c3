/* What a recording may use of fds and locked memory, and the ring sizes that follow. */
#ifndef RS_SOURCE_LIMITS_H
#define RS_SOURCE_LIMITS_H

#include "core/base/error.h"

/* A default ring has room for this many samples, within these sizes. */
#define RS_DEFAULT_RING_SAMPLES 2048
#define RS_DEFAULT_RING_SIZE (8 * RS_MIB)
#define RS_DEFAULT_RING_MOST (32 * RS_MIB)
#define RS_DEFAULT_RINGS_TOTAL (640 * RS_MIB)

struct rs_memory_limits {
	uint64_t page;
	uint64_t available; /* within the memory cgroup's limit */
	bool unlimited;     /* the kernel ignores the next two limits for us */
	uint64_t shared;    /* perf_event_mlock_kb for each CPU: used first, by all of one user */
	uint64_t memlock;   /* RLIMIT_MEMLOCK: for the rest, in each process */
	uint64_t pinned;    /* the part of `memlock` that this process has used */
};

struct rs_ring_demand {
	size_t cpus_or_tasks; /* that have rings of their own */
	size_t sample_rings;  /* for each of them */
	size_t trigger_rings;
	bool overwrite;          /* a snapshot needs as much memory again */
	bool any_size;           /* the usual smallest rings were refused */
	uint64_t asked;          /* -m, or 0 */
	uint64_t largest_sample; /* roughly */
};

struct rs_ring_sizes {
	uint64_t samples;
	uint64_t tasks;
};

void rs_memory_limits_read(struct rs_memory_limits *limits);

/* The bytes after which a sample ring wakes its worker. */
uint64_t rs_ring_watermark(uint64_t size);

/* What the rings lock in all, their control pages included. */
uint64_t rs_rings_total(const struct rs_ring_demand *demand, const struct rs_memory_limits *limits,
			struct rs_ring_sizes sizes);

/* The largest sizes within our own bounds and the limits; the smallest if none is. */
struct rs_ring_sizes rs_rings_choose(const struct rs_ring_demand *demand,
				     const struct rs_memory_limits *limits);

/* Steps down until the rings take at most `total`. False, and no change, if none does. */
bool rs_rings_shrink(const struct rs_ring_demand *demand, const struct rs_memory_limits *limits,
		     uint64_t total, struct rs_ring_sizes *sizes);

/* Explains why the kernel refused these rings with `code`, and what would fit. */
int rs_rings_refused(const struct rs_ring_demand *demand, const struct rs_memory_limits *limits,
		     struct rs_ring_sizes sizes, int code, struct ringspool_error *error);

/* Whether this user's locked memory has room now for io_urings of about `bytes`. */
bool rs_io_urings_fit(uint64_t bytes);

/* Makes room for `count` more fds, or says how many are needed. */
int rs_fds_reserve(size_t count, struct ringspool_error *error);

#endif
