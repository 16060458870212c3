/* A benchmark's result as a table and as JSON. */
#include "core/base/units.h"
#include "tools/bench/bench.h"
#include "tools/common/json.h"
#include "tools/common/terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define HEADING "%-10s %-10s %7s  %-9s %7s %8s %8s"

/* A shorter run may fit in a drive's cache, or in a volume's burst credit. */
#define SUSTAINED_RUN (30 * RS_SECOND)
#define BUSY_SHARE 0.1

struct bench_text {
	char text[512];
};

const char *bench_source_name(enum rs_bench_source source)
{
	return source == RS_BENCH_KERNEL ? "kernel" : "synthetic";
}

RS_PRINTF(2, 3) static void append(struct bench_text *to, const char *format, ...)
{
	const size_t used = strlen(to->text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(to->text + used, sizeof(to->text) - used, format, arguments);
	va_end(arguments);
}

/* The options of `record` that give a setup, as a shell takes them. */
static struct bench_text setup_options(const struct rs_bench_setup *setup)
{
	struct bench_text options = { "" };

	append(&options, "--io=%s", rs_io_path_name(setup->io));
	if (setup->threads) {
		const char *quote = strpbrk(setup->threads, " \t") ? "'" : "";

		append(&options, " --threads=%s%s%s", quote, setup->threads, quote);
	}
	if (setup->compression_level)
		append(&options, " --compression-level=%d", setup->compression_level);
	return options;
}

static struct bench_text recommended_options(const struct rs_bench_config *config,
					     const struct rs_bench *bench)
{
	struct bench_text options = setup_options(&bench->best->setup);

	if (config->ring_size)
		append(&options, " -m %" PRIu64 "K", config->ring_size / RS_KIB);
	return options;
}

static double compression_ratio(const struct rs_counts *counts)
{
	return (double)counts->bytes_read / (double)counts->bytes_written;
}

static double latency(const struct rs_bench_row *row, unsigned int percent, uint64_t unit)
{
	return (double)rs_histogram_percentile(&row->flat_out.write_latency, percent) /
	       (double)unit;
}

/* The workload ran flat out and nothing was lost, so the recorder could have taken more. */
static bool limited_by_workload(const struct rs_bench_row *row)
{
	return row->setup.source == RS_BENCH_KERNEL && !row->flat_out.counts.lost_samples;
}

static void print_row(const struct rs_bench_row *row)
{
	const struct rs_counts *counts = &row->flat_out.counts;
	struct bench_text level = { "" }, lossless = { "" };

	printf("%-10s %-10s", bench_source_name(row->setup.source), rs_io_path_name(row->setup.io));
	if (!row->measured) {
		fputs(" not measured: ", stdout);
		terminal_put_text(stdout, row->refusal.message);
		putchar('\n');
		return;
	}
	if (row->setup.compression_level)
		append(&level, "%d (%.0fx)", row->setup.compression_level,
		       compression_ratio(counts));
	if (!isnan(row->lossless_gb_per_second))
		append(&lossless, "%s%.3f", limited_by_workload(row) ? ">=" : "",
		       row->lossless_gb_per_second);
	printf(" %7zu  %-9s %7.3f %8s %8.3f %8.2f %7.2f %7.2f  %.3f-%.3f\n", row->flat_out.workers,
	       level.text[0] ? level.text : "-", row->gb_per_second,
	       lossless.text[0] ? lossless.text : "-", row->cpu_seconds_per_gb,
	       latency(row, 50, RS_MILLISECOND), latency(row, 99, RS_MILLISECOND),
	       latency(row, 100, RS_MILLISECOND), row->slowest_gb_per_second,
	       row->fastest_gb_per_second);
}

static bool is_burst(const struct rs_bench *bench)
{
	return bench->best->flat_out.elapsed < SUSTAINED_RUN;
}

void bench_print_table(const struct rs_bench_config *config, const struct rs_bench *bench)
{
	terminal_put_text(stdout, config->directory);
	printf(": %zu rings of %s, samples of %s, runs of up to %s or %s\n\n", bench->cpus,
	       rs_format_size(bench->ring_size).text, rs_format_size(config->sample_size).text,
	       rs_format_duration(config->duration).text, rs_format_size(bench->space).text);
	printf(HEADING, "", "", "", "", "GB/s,", "GB/s,", "CPU s");
	printf("%25s  GB/s in\n", "write latency, ms");
	printf(HEADING, "source", "write path", "workers", "zstd", "synced", "no loss", "per GB");
	printf(" %8s %7s %7s  %d runs\n", "median", "99th", "worst", RS_BENCH_RUNS);
	for (size_t i = 0; i < bench->row_count; i++)
		print_row(&bench->rows[i]);
	putchar('\n');
	if (bench->busy_share > BUSY_SHARE)
		printf("The machine was busy: other work had %.0f%% of its CPUs at the start.\n",
		       100 * bench->busy_share);
	if (is_burst(bench))
		puts("These runs were only a burst. For what the disk sustains, raise --duration "
		     "to 30s or more, and --space with it.");
	fputs("Every recording was read back and checked.\nRecommended: ringspool record ", stdout);
	terminal_put_text(stdout, recommended_options(config, bench).text);
	putchar('\n');
}

static void add_measurements(struct json_object *object, const struct rs_bench_row *row)
{
	const struct rs_trial_result *run = &row->flat_out;

	json_add_count(object, "workers", run->workers);
	json_add_bool(object, "direct", run->direct);
	json_add_real(object, "gb_per_second", row->gb_per_second);
	json_add_real(object, "slowest_gb_per_second", row->slowest_gb_per_second);
	json_add_real(object, "fastest_gb_per_second", row->fastest_gb_per_second);
	json_add_real(object, "lossless_gb_per_second", row->lossless_gb_per_second);
	json_add_bool(object, "limited_by_workload", limited_by_workload(row));
	json_add_real(object, "cpu_seconds_per_gb", row->cpu_seconds_per_gb);
	json_add_real(object, "compression_ratio", compression_ratio(&run->counts));
	json_add_real(object, "seconds", (double)run->elapsed / RS_SECOND);
	json_add_count(object, "samples", run->counts.samples);
	json_add_count(object, "lost_samples", run->counts.lost_samples);
	json_add_count(object, "bytes_read", run->counts.bytes_read);
	json_add_count(object, "bytes_written", run->counts.bytes_written);
	json_add_count(object, "writes", run->counts.writes);
	struct json_object *latencies = json_add_object(object, "write_latency_seconds");

	json_add_real(latencies, "median", latency(row, 50, RS_SECOND));
	json_add_real(latencies, "p99", latency(row, 99, RS_SECOND));
	json_add_real(latencies, "worst", latency(row, 100, RS_SECOND));
}

static struct json_object *row_object(const struct rs_bench_row *row)
{
	struct json_object *object = json_object_new_object();

	json_add_text(object, "source", bench_source_name(row->setup.source));
	json_add_text(object, "io", rs_io_path_name(row->setup.io));
	json_add_text(object, "threads", row->setup.threads);
	json_add_count(object, "compression_level", (uint64_t)row->setup.compression_level);
	json_add_text(object, "error", row->measured ? NULL : row->refusal.message);
	if (row->measured)
		add_measurements(object, row);
	return object;
}

void bench_print_json(const struct rs_bench_config *config, const struct rs_bench *bench)
{
	struct json_object *object = json_object_new_object();

	json_add_text(object, "directory", config->directory);
	json_add_count(object, "cpus", bench->cpus);
	json_add_count(object, "ring_size", bench->ring_size);
	json_add_count(object, "sample_size", config->sample_size);
	json_add_count(object, "space", bench->space);
	json_add_real(object, "busy_share", bench->busy_share);
	json_add_bool(object, "burst", is_burst(bench));
	struct json_object *results = json_add_array(object, "results");

	for (size_t i = 0; i < bench->row_count; i++)
		json_object_array_add(results, row_object(&bench->rows[i]));
	struct json_object *recommended = json_add_object(object, "recommended");

	json_add_count(recommended, "result", (uint64_t)(bench->best - bench->rows));
	json_add_text(recommended, "options", recommended_options(config, bench).text);
	puts(json_render(object));
	json_object_put(object);
}
