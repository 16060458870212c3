/* One timed recording through the real recorder. */
#ifndef RS_BENCH_TRIAL_H
#define RS_BENCH_TRIAL_H

#include "core/bench/load.h"
#include "core/session/status.h"

enum rs_bench_source {
	RS_BENCH_SYNTHETIC,
	RS_BENCH_KERNEL,
};

/* What a benchmark varies. */
struct rs_bench_setup {
	enum rs_bench_source source;
	enum rs_io_path io;
	const char *threads; /* --threads, or NULL */
	int compression_level;
};

struct rs_trial {
	struct rs_bench_setup setup;
	struct rs_load load;
	const char *path;
	uint64_t space; /* a hard cap on the recording */
	uint64_t ring_size;
	bool no_ring_direct;
	struct rs_cpumask cpus; /* for the workload of kernel events */
	int cancel_fd;          /* or -1 */
};

struct rs_trial_result {
	bool started; /* if not, a failure means that this setup cannot work here */
	size_t workers;
	bool direct;
	struct rs_counts counts;
	struct rs_offer offer;
	uint64_t elapsed; /* nanoseconds, to the end of the final sync */
	uint64_t cpu;     /* nanoseconds, of all the recorder's threads and io_uring's */
	struct rs_histogram write_latency;
};

/*
 * Records and verifies, and leaves the recording for the caller to remove. It measures the whole
 * process and may fork, so the caller has no other threads. -ECANCELED once `cancel_fd` is
 * readable.
 */
int rs_trial_run(const struct rs_trial *trial, struct rs_trial_result *result,
		 struct ringspool_error *error);

#endif
