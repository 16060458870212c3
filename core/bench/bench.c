#include "core/bench/bench.h"

#include "core/base/files.h"
#include "core/base/units.h"
#include "core/bench/cancel.h"
#include "core/output/io_probe.h"
#include "core/source/limits.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <sys/statvfs.h>

/* A run must be much larger than the rings, or they would hide a slow disk. */
#define DEFAULT_SPACE RS_GIB
#define DEFAULT_SPACE_IN_RINGS 16
#define FIRST_PACE 0.95
#define ABOUT_AS_FAST 0.9

struct bench_run {
	const struct rs_bench_config *config;
	struct rs_bench *bench;
	char folder[PATH_MAX];
	char path[PATH_MAX + 16];
	struct rs_trial trial;
	const char *threads[RS_BENCH_MOST_CHOICES]; /* those that give different worker counts */
	size_t threads_count;
	size_t planned_rows;
};

static double per_nanosecond(uint64_t bytes, uint64_t nanoseconds)
{
	return nanoseconds ? (double)bytes / (double)nanoseconds : 0;
}

/*
 * Under a hypervisor, pages that the guest has not touched lately cost up to ten times more, which
 * would count against buffered writes. So touch as much page cache as a run may use.
 */
static void warm_page_cache(const struct bench_run *state)
{
	static const uint8_t zeros[64 * RS_KIB];
	const uint64_t deadline = rs_now(CLOCK_MONOTONIC) + state->config->duration;
	RS_AUTO_CLOSE int fd = open(state->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);

	for (uint64_t size = 0; fd >= 0 && size < state->trial.load.bytes; size += sizeof(zeros))
		if (rs_write_all(fd, zeros, sizeof(zeros)) || rs_now(CLOCK_MONOTONIC) > deadline ||
		    rs_cancelled(state->config->cancel_fd, NULL))
			break;
}

/* `step` counts the row's runs. A rate of 0 is flat out. */
static int run_trial(struct bench_run *state, unsigned int step, double gb_per_second,
		     struct rs_trial_result *outcome, struct ringspool_error *error)
{
	const struct rs_bench_config *config = state->config;
	const struct rs_bench_setup *setup = &state->trial.setup;
	const uint64_t steps = RS_BENCH_RUNS + config->loss_steps;

	if (config->progress)
		config->progress(config->context, (state->bench->row_count - 1) * steps + step,
				 state->planned_rows * steps);
	if (setup->io != RS_IO_STAGED)
		warm_page_cache(state);
	state->trial.load.rate = (uint64_t)(gb_per_second * 1e9);
	const int result = rs_trial_run(&state->trial, outcome, error);

	rs_remove_tree(AT_FDCWD, state->path);
	return result;
}

/* The rate of a run that lost nothing, but at most the flat-out rate with its final sync. */
static double lossless_rate(const struct rs_bench_row *row, const struct rs_trial_result *run)
{
	const double rate = per_nanosecond(run->counts.bytes_read, run->offer.elapsed);

	if (run->counts.lost_samples)
		return 0;
	return rate < row->gb_per_second ? rate : row->gb_per_second;
}

/* Starts just under the flat-out rate, and bisects. */
static int find_lossless_rate(struct bench_run *state, struct rs_bench_row *row,
			      struct ringspool_error *error)
{
	double kept = 0, lossy = row->gb_per_second, pace = FIRST_PACE * lossy;

	/* The kernel never waits for room, so its flat-out run may be the answer. */
	row->lossless_gb_per_second =
		row->setup.source == RS_BENCH_KERNEL ? lossless_rate(row, &row->flat_out) : 0;
	if (row->lossless_gb_per_second > 0)
		return 0;
	for (unsigned int step = 1; step <= state->config->loss_steps; step++) {
		struct rs_trial_result run;
		const int result = run_trial(state, RS_BENCH_RUNS - 1 + step, pace, &run, error);

		if (result)
			return result;
		if (lossless_rate(row, &run) > row->lossless_gb_per_second)
			row->lossless_gb_per_second = lossless_rate(row, &run);
		if (run.counts.lost_samples)
			lossy = pace;
		else if (step == 1)
			break;
		else
			kept = pace;
		pace = (kept + lossy) / 2;
	}
	return 0;
}

static double synced_rate(const struct rs_trial_result *run)
{
	return per_nanosecond(run->counts.bytes_read, run->elapsed);
}

static int compare_rates(const void *left, const void *right)
{
	return (synced_rate(left) > synced_rate(right)) - (synced_rate(left) < synced_rate(right));
}

static int measure(struct bench_run *state, struct rs_bench_setup setup,
		   struct ringspool_error *error)
{
	struct rs_bench_row *row = &state->bench->rows[state->bench->row_count++];
	const struct rs_trial_result *run = &row->flat_out;

	row->setup = state->trial.setup = setup;
	struct rs_trial_result runs[RS_BENCH_RUNS];

	for (unsigned int i = 0; i < RS_BENCH_RUNS; i++) {
		const int result = run_trial(state, i, 0, &runs[i], &row->refusal);

		if (result && !i && !runs[i].started)
			return 0;
		if (result) {
			*error = row->refusal;
			return result;
		}
	}
	qsort(runs, RS_BENCH_RUNS, sizeof(*runs), compare_rates);
	row->measured = true;
	row->flat_out = runs[RS_BENCH_RUNS / 2];
	row->gb_per_second = synced_rate(run);
	row->slowest_gb_per_second = synced_rate(&runs[0]);
	row->fastest_gb_per_second = synced_rate(&runs[RS_BENCH_RUNS - 1]);
	row->cpu_seconds_per_gb = (double)run->cpu / (double)run->counts.bytes_read;
	row->lossless_gb_per_second = NAN;
	return state->config->loss_steps ? find_lossless_rate(state, row, error) : 0;
}

static int measure_paths(struct bench_run *state, enum rs_bench_source source,
			 struct ringspool_error *error)
{
	struct rs_bench_setup setup = { .source = source, .threads = state->threads[0] };
	int result = 0;

	for (size_t i = 0; !result && i < state->config->path_count; i++) {
		setup.io = state->config->paths[i];
		result = measure(state, setup, error);
	}
	return result;
}

/* Varies one thing at a time, from the best of the paths. */
static int measure_variations(struct bench_run *state, struct ringspool_error *error)
{
	const struct rs_bench_config *config = state->config;
	const struct rs_bench_row *best =
		rs_bench_choose(state->bench->rows, state->bench->row_count);
	int result = 0;

	if (!best)
		return 0;
	struct rs_bench_setup setup = best->setup;

	for (size_t i = 1; !result && i < state->threads_count; i++) {
		setup.threads = state->threads[i];
		result = measure(state, setup, error);
	}
	setup = best->setup;
	if (setup.io == RS_IO_ZERO_COPY)
		setup.io = RS_IO_STAGED;
	for (size_t i = 0; !result && i < config->level_count; i++) {
		setup.compression_level = config->levels[i];
		result = measure(state, setup, error);
	}
	return result;
}

static int measure_all(struct bench_run *state, struct ringspool_error *error)
{
	const struct rs_bench_config *config = state->config;
	const bool both = config->synthetic && config->kernel;
	struct rs_bench *bench = state->bench;
	int result;

	state->planned_rows = config->path_count * (both ? 2 : 1) + state->threads_count - 1 +
			      config->level_count;
	if ((result = measure_paths(state, config->synthetic ? RS_BENCH_SYNTHETIC : RS_BENCH_KERNEL,
				    error)) ||
	    (result = measure_variations(state, error)))
		return result;
	/* Choose before the kernel's rows: those mostly measure how fast it can make samples. */
	bench->best = rs_bench_choose(bench->rows, bench->row_count);
	if (!bench->best) {
		*error = bench->rows[0].refusal;
		return error->code;
	}
	return both ? measure_paths(state, RS_BENCH_KERNEL, error) : 0;
}

static double score(const struct rs_bench_row *row)
{
	return isnan(row->lossless_gb_per_second) ? row->gb_per_second
						  : row->lossless_gb_per_second;
}

const struct rs_bench_row *rs_bench_choose(const struct rs_bench_row *rows, size_t count)
{
	const struct rs_bench_row *best = NULL;
	double fastest = 0;

	for (const struct rs_bench_row *row = rows; row < rows + count; row++)
		if (row->measured && score(row) > fastest)
			fastest = score(row);
	for (const struct rs_bench_row *row = rows; row < rows + count; row++)
		if (row->measured && score(row) >= ABOUT_AS_FAST * fastest &&
		    (!best || row->cpu_seconds_per_gb < best->cpu_seconds_per_gb))
			best = row;
	return best;
}

/* Checks each value of --threads, and drops those that repeat a worker count. */
static int plan_workers(struct bench_run *state, struct ringspool_error *error)
{
	size_t counts[RS_BENCH_MOST_CHOICES];

	for (size_t i = 0; i < state->config->threads_count; i++) {
		struct rs_plan plan;
		const int result =
			rs_plan_init(&plan, state->config->threads[i], NULL, NULL, error);
		size_t earlier = 0;

		if (result)
			return result;
		while (earlier < state->threads_count && counts[earlier] != plan.worker_count)
			earlier++;
		if (earlier == state->threads_count) {
			counts[earlier] = plan.worker_count;
			state->threads[state->threads_count++] = state->config->threads[i];
		}
		state->bench->cpus = rs_max(state->bench->cpus, rs_cpumask_count(&plan.monitored));
		rs_plan_deinit(&plan);
	}
	return 0;
}

static uint64_t choose_ring_size(const struct bench_run *state)
{
	const struct rs_ring_demand demand = {
		.cpus_or_tasks = state->bench->cpus,
		.sample_rings = 1,
		.largest_sample = state->config->sample_size,
	};
	struct rs_memory_limits limits;

	if (state->config->ring_size)
		return state->config->ring_size;
	rs_memory_limits_read(&limits);
	return rs_rings_choose(&demand, &limits).samples;
}

static int choose_space(struct bench_run *state, struct ringspool_error *error)
{
	const char *directory = state->config->directory;
	struct rs_bench *bench = state->bench;
	const uint64_t rings = bench->ring_size * bench->cpus;
	struct statvfs disk;

	if (statvfs(directory, &disk))
		return rs_fail(error, -errno,
			       "cannot use %s: %m. Name a folder on the disk to test.", directory);
	const uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
	const uint64_t wanted = rs_max(DEFAULT_SPACE, DEFAULT_SPACE_IN_RINGS * rings);

	bench->space = state->config->space;
	if (!bench->space)
		bench->space = rs_max(RS_BENCH_LEAST_SPACE, rs_min(wanted, available / 2));
	if (bench->space > available)
		return rs_fail(error, -ENOSPC,
			       "%s has %s free, and the benchmark needs %s. Make room%s.",
			       directory, rs_format_size(available).text,
			       rs_format_size(bench->space).text,
			       bench->space > RS_BENCH_LEAST_SPACE ? ", or lower --space" : "");
	return 0;
}

static int prepare_trial(struct bench_run *state, struct ringspool_error *error)
{
	const struct rs_bench_config *config = state->config;
	const uint64_t space = state->bench->space;
	struct rs_io_support support;
	int result = rs_io_probe(state->folder, &support);

	if (result)
		return rs_fail(error, result, "cannot write in %s: %m.", config->directory);
	snprintf(state->path, sizeof(state->path), "%s/perf.data", state->folder);
	state->trial = (struct rs_trial){
		/* The rest is for the header and padding, so that the cap ends no run. */
		.load = { .sample_size = config->sample_size,
			  .bytes = space - space / 8,
			  .duration = config->duration },
		.path = state->path,
		.space = space,
		.ring_size = state->bench->ring_size,
		/* Synthetic rings could always go straight to the device. Real ones may not. */
		.no_ring_direct = support.ring_direct != 0,
		.cancel_fd = config->cancel_fd,
	};
	result = rs_affinity_get(&state->trial.cpus);
	return result ? rs_fail(error, result, "cannot read our CPU affinity: %m.") : 0;
}

struct cpu_ticks {
	uint64_t all, idle;
};

/* The first line of /proc/stat has eight kinds of time, of which the fourth and fifth are idle. */
static struct cpu_ticks read_cpu_ticks(void)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	struct cpu_ticks ticks = { 0 };

	if (rs_read_file(AT_FDCWD, "/proc/stat", &text) || text.size < sizeof("cpu"))
		return ticks;
	char *at = (char *)text.data + strlen("cpu");

	for (int kind = 0; kind < 8; kind++) {
		const uint64_t count = strtoull(at, &at, 10);

		ticks.all += count;
		ticks.idle += kind == 3 || kind == 4 ? count : 0;
	}
	return ticks;
}

static double measure_busy_share(void)
{
	const struct cpu_ticks before = read_cpu_ticks();

	nanosleep(&(struct timespec){ .tv_nsec = 200 * RS_MILLISECOND }, NULL);
	const struct cpu_ticks after = read_cpu_ticks();

	return after.all > before.all
		       ? 1 - (double)(after.idle - before.idle) / (double)(after.all - before.all)
		       : 0;
}

int rs_bench_run(const struct rs_bench_config *config, struct rs_bench *bench,
		 struct ringspool_error *error)
{
	struct bench_run state = { .config = config, .bench = bench };

	memset(bench, 0, sizeof(*bench));
	int result = plan_workers(&state, error);

	if (result)
		return result;
	bench->ring_size = choose_ring_size(&state);
	if ((result = choose_space(&state, error)))
		return result;
	snprintf(state.folder, sizeof(state.folder), "%s/ringspool-bench-XXXXXX",
		 config->directory);
	if (!mkdtemp(state.folder))
		return rs_fail(error, -errno,
			       "cannot write in %s: %m. Name a folder on the disk to test.",
			       config->directory);
	bench->busy_share = measure_busy_share();
	if (!(result = prepare_trial(&state, error)))
		result = measure_all(&state, error);
	const int removal = rs_remove_tree(AT_FDCWD, state.folder);

	if (!result && removal)
		return rs_fail(error, removal, "cannot remove %s: %m.", state.folder);
	return result;
}
