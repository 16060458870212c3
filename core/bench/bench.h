/* What this machine and one disk can sustain: a number of trials, and the setup to choose. */
#ifndef RS_BENCH_BENCH_H
#define RS_BENCH_BENCH_H

#include "core/bench/trial.h"

/* The most values of any one thing that is varied. */
#define RS_BENCH_MOST_CHOICES 8
#define RS_BENCH_LEAST_SPACE (16 * RS_MIB)
#define RS_BENCH_RUNS 3 /* flat out, of each setup */

struct rs_bench_config {
	const char *directory;
	uint64_t space;     /* the most that is on the disk at once; 0 for a default */
	uint64_t duration;  /* of each run, in nanoseconds, if the space lasts that long */
	uint64_t ring_size; /* 0 for what `record` would choose */
	uint32_t sample_size;
	unsigned int loss_steps; /* paced runs that look for the highest rate with no loss */
	bool synthetic;
	bool kernel;
	enum rs_io_path paths[RS_BENCH_MOST_CHOICES];
	size_t path_count;
	/* The first is tried with every path; the others, and the levels, with the best path. */
	const char *threads[RS_BENCH_MOST_CHOICES];
	size_t threads_count;
	int levels[RS_BENCH_MOST_CHOICES];
	size_t level_count;

	int cancel_fd; /* the benchmark ends once this is readable; or -1 */
	void (*progress)(void *context, uint64_t done, uint64_t total);
	void *context;
};

/* One setup. Rates are in GB, of 10^9 bytes, taken from the rings. */
struct rs_bench_row {
	struct rs_bench_setup setup;
	bool measured;
	struct ringspool_error refusal;  /* why it was not measured */
	struct rs_trial_result flat_out; /* the median run */
	double gb_per_second;            /* with the final sync */
	double slowest_gb_per_second, fastest_gb_per_second;
	double cpu_seconds_per_gb;
	double lossless_gb_per_second; /* 0 if every run lost samples; NAN if not looked for */
};

struct rs_bench {
	uint64_t space;
	uint64_t ring_size;
	size_t cpus;
	double busy_share; /* of all CPUs, just before the first run */
	struct rs_bench_row rows[4 * RS_BENCH_MOST_CHOICES];
	size_t row_count;
	const struct rs_bench_row *best;
};

/*
 * Works in a new folder inside the directory, and removes it whatever happens. The caller has no
 * other threads. Fails if a recording does, or if no setup can work; -ECANCELED if cancelled.
 */
int rs_bench_run(const struct rs_bench_config *config, struct rs_bench *bench,
		 struct ringspool_error *error);

/* Of the rows that are about as fast as the fastest, the one that takes the least CPU; or NULL. */
const struct rs_bench_row *rs_bench_choose(const struct rs_bench_row *rows, size_t count);

#endif
