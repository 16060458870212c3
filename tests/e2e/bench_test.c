/* ringspool bench, and that its verifier can fail. No test here looks at a speed. */
#include "core/base/files.h"
#include "core/bench/bench.h"
#include "core/bench/pattern.h"
#include "core/bench/verify.h"
#include "core/read/reader.h"
#include "tests/support/harness.h"

#include <math.h>

#define QUICK "ringspool bench --space 16M --duration 30ms --loss-steps 1 -m 256K"
#define SAMPLE_SIZE 1024

SCRATCH_SUITE(bench);

static double real_at(struct json_object *object, const char *pointer)
{
	return json_object_get_double(json_at(object, pointer));
}

static void check_row(struct json_object *row)
{
	cr_assert_null(json_at(row, "/error"), "%s", json_object_to_json_string(row));
	cr_assert_gt(json_number_at(row, "/samples"), 0);
	cr_assert_leq(json_number_at(row, "/bytes_written"), 16 * RS_MIB);
	cr_assert_float_eq(real_at(row, "/gb_per_second") * real_at(row, "/seconds"),
			   real_at(row, "/bytes_read") / 1e9, 1e-5);
	cr_assert_leq(real_at(row, "/lossless_gb_per_second"), real_at(row, "/gb_per_second"));
	cr_assert_gt(real_at(row, "/cpu_seconds_per_gb"), 0);
	cr_assert_gt(real_at(row, "/write_latency_seconds/median"), 0);
	cr_assert_leq(real_at(row, "/write_latency_seconds/median"),
		      real_at(row, "/write_latency_seconds/worst"));
}

Test(bench, measures_each_path_worker_count_and_level_and_cleans_up)
{
	struct json_object *result =
		sh_json("mkdir disk && " QUICK " --source synthetic --threads cpu --threads 0/0 "
			"--levels 1 --json --svg chart.svg disk");
	struct json_object *rows = json_at(result, "/results");
	const size_t count = json_object_array_length(rows);
	struct json_object *last = json_object_array_get_idx(rows, count - 1);

	cr_assert_eq(count, json_number_at(result, "/cpus") > 1 ? 5 : 4);
	for (size_t i = 0; i < count; i++)
		check_row(json_object_array_get_idx(rows, i));
	cr_assert_str_eq(json_string_at(rows, "/0/io"), "zero-copy");
	cr_assert_str_eq(json_string_at(rows, "/2/io"), "sync");
	cr_assert_eq(json_number_at(rows, "/0/workers"), json_number_at(result, "/cpus"));
	cr_assert_eq(json_number_at(rows, "/0/lost_samples"), 0);
	cr_assert_eq(json_number_at(last, "/compression_level"), 1);
	cr_assert_gt(real_at(last, "/compression_ratio"), 2);
	cr_assert_lt(real_at(last, "/compression_ratio"), 40);
	cr_assert_str_empty(sh_ok("ls -A disk").out);
	cr_assert_eq(sh_number("grep -c '<rect class=\"bar' chart.svg"), 3 * count);
	sh_ok("xmllint --noout chart.svg");
	sh_ok("ringspool record %s true", json_string_at(result, "/recommended/options"));
}

Test(bench, records_real_events)
{
	require_root();
	struct json_object *row = json_at(
		sh_json(QUICK " --source kernel --io staged --threads cpu --levels none --json"),
		"/results/0");

	check_row(row);
	cr_assert_str_eq(json_string_at(row, "/source"), "kernel");
	cr_assert_float_eq(real_at(row, "/bytes_read") / real_at(row, "/samples"), 8192, 512);
}

Test(bench, needs_no_privileges)
{
	require_root();
	const struct run run =
		sh_ok("cp \"$BUILD/ringspool\" . && mkdir -m 777 disk && PATH=.:$PATH "
		      "setpriv --reuid 65534 --regid 65534 --clear-groups " QUICK
		      " --io sync --threads cpu --levels none disk");

	assert_contains(run.out, "synthetic  sync");
	assert_contains(run.out, "Recommended: ringspool record --io=sync --threads=cpu -m 256K\n");
}

/* A main thread that spun through the final sync would be counted as the recorder's CPU time. */
Test(bench, hears_of_the_end_of_a_run_once)
{
	require(!sh("strace -o /dev/null true").status, "needs strace");
	sh_ok("ASAN_OPTIONS=detect_leaks=0 strace -o calls -e trace=write " QUICK
	      " --source synthetic --io sync --threads cpu --levels none --loss-steps 0");
	cr_assert_lt(sh_number("grep -c ', 8) *= 8$' calls"), 10 + 10 * sh_number("nproc"));
}

Test(bench, cleans_up_when_interrupted)
{
	static const char *const sources[] = { "synthetic", "kernel" };

	for (size_t i = 0; i < (geteuid() ? 1 : 2); i++) {
		const struct run run = sh(
			"mkdir -p disk; ringspool bench --source %s --space 64M --duration 1h "
			"--levels 19,19,19,19 disk & "
			"until compgen -G 'disk/*/perf.data/data.0' || ! kill -0 $!; do :; done; "
			"kill $!; wait $!",
			sources[i]);

		cr_assert_eq(run.status, 128 + SIGTERM, "%d: %s", run.status, run.err);
		cr_assert_str_empty(sh_ok("ls -A disk").out);
	}
}

Test(bench, refuses_what_it_cannot_do_before_it_starts)
{
	static const struct {
		const char *arguments;
		int status;
		const char *message;
	} cases[] = {
		{ "--io staged,fast", 2, "fast" },
		{ "--io ,", 2, "--io" },
		{ "--levels 23", 2, "--levels" },
		{ "--levels 1,1,1,1,1,1,1,1,1", 2, "at most 8" },
		{ "--sample-size 1000", 2, "power of two" },
		{ "--space 1M", 2, "at least 16 MiB" },
		{ "--duration 0", 2, "--duration" },
		{ "--threads nonsense", 2, "nonsense" },
		{ "-m 32K --sample-size 32K", 2, "two samples" },
		{ "a b", 2, "one folder" },
		{ "absent", 1, "absent" },
		{ "--space 900000G", 1, "lower --space" },
		{ "--svg absent/chart.svg", 1, "absent/chart.svg" },
	};

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		if (getpagesize() > 32768 && cases[i].arguments[1] == 'm')
			continue;
		const struct run run = sh("ringspool bench %s", cases[i].arguments);

		cr_assert_eq(run.status, cases[i].status, "%s: %s", cases[i].arguments, run.err);
		assert_contains(run.err, cases[i].message);
	}
	cr_assert_str_empty(sh_ok("ls -A").out);
}

static struct rs_trial_result run_trial(int compression_level, uint64_t rate, uint64_t bytes)
{
	const struct rs_trial trial = {
		.setup = { .io = RS_IO_SYNC,
			   .threads = "0/0",
			   .compression_level = compression_level },
		.load = { SAMPLE_SIZE, rate, bytes, 200 * RS_SECOND },
		.path = "perf.data",
		.space = 2 * bytes + 4 * RS_MIB,
		.ring_size = 64 * RS_KIB,
		.cancel_fd = -1,
	};
	struct rs_trial_result result;
	struct ringspool_error error;

	cr_assert(!rs_trial_run(&trial, &result, &error), "%s", error.message);
	cr_assert_eq(result.offer.samples, bytes / SAMPLE_SIZE);
	return result;
}

Test(bench, an_overloaded_ring_counts_its_loss_and_perf_reads_the_rest)
{
	const struct rs_trial_result result = run_trial(19, 1000 * RS_GIB, 64 * RS_MIB);

	cr_assert_gt(result.offer.lost, 0);
	cr_assert_eq(result.counts.lost_samples, result.offer.lost);
	cr_assert_eq(sh_number("perf script -F addr | wc -l"),
		     result.offer.samples - result.offer.lost);
}

static off_t offset_of_sample(size_t wanted)
{
	struct rs_reader *reader;
	struct rs_record record;

	cr_assert(!rs_reader_open("perf.data", &(struct rs_reader_options){ 0 }, &reader, NULL));
	for (size_t seen = 0; seen <= wanted; seen += record.header.type == PERF_RECORD_SAMPLE)
		cr_assert_eq(rs_reader_next(reader, &record, NULL), 1);
	rs_reader_close(reader);
	return (off_t)record.offset;
}

static void assert_caught(uint64_t samples, const char *message)
{
	struct ringspool_error error;

	cr_assert_eq(rs_bench_verify("perf.data", samples, true, -1, &error), -EBADMSG);
	assert_contains(error.message, message);
}

Test(bench, the_verifier_catches_each_kind_of_damage)
{
	static const size_t fields[] = { offsetof(struct rs_pattern_sample, number),
					 offsetof(struct rs_pattern_sample, time),
					 offsetof(struct rs_pattern_sample, stack) };
	const uint64_t samples = run_trial(0, 0, 200 * SAMPLE_SIZE).offer.samples;
	const off_t earlier = offset_of_sample(10), place = offset_of_sample(11);
	RS_AUTO_CLOSE int fd = open("perf.data/data.0", O_RDWR | O_CLOEXEC);
	uint8_t good[SAMPLE_SIZE], bad[SAMPLE_SIZE];

	assert_caught(samples + 1, "holds 200 samples, not 201");
	cr_assert_eq(pread(fd, good, SAMPLE_SIZE, place), SAMPLE_SIZE);
	for (size_t i = 0; i < RS_COUNT(fields); i++) {
		memcpy(bad, good, SAMPLE_SIZE);
		bad[fields[i]] ^= 1;
		cr_assert_eq(pwrite(fd, bad, SAMPLE_SIZE, place), SAMPLE_SIZE);
		assert_caught(samples, "fails its checksum");
	}
	cr_assert_eq(pread(fd, bad, SAMPLE_SIZE, earlier), SAMPLE_SIZE);
	cr_assert_eq(pwrite(fd, bad, SAMPLE_SIZE, place), SAMPLE_SIZE);
	assert_caught(samples, "doubled");
	cr_assert_eq(pwrite(fd, good, SAMPLE_SIZE, place), SAMPLE_SIZE);
	cr_assert_eq(rs_bench_verify("perf.data", samples, true, -1, NULL), 0);
	cr_assert(!ftruncate(fd, place + 100));
	assert_caught(samples, "cut off");
}

Test(bench, recommends_the_cheapest_of_the_fastest)
{
	static struct rs_bench_row rows[4];
	static const double lossless[] = { 1.0, 0.95, 0.5, 9 }, cpu[] = { 0.3, 0.2, 0.1, 0 };

	for (size_t i = 0; i < RS_COUNT(rows); i++) {
		rows[i].measured = i < 3;
		rows[i].gb_per_second = 2;
		rows[i].lossless_gb_per_second = lossless[i];
		rows[i].cpu_seconds_per_gb = cpu[i];
	}
	cr_assert_eq(rs_bench_choose(rows, 4), &rows[1]);
	for (size_t i = 0; i < RS_COUNT(rows); i++)
		rows[i].lossless_gb_per_second = NAN;
	cr_assert_eq(rs_bench_choose(rows, 4), &rows[2]);
	cr_assert_null(rs_bench_choose(&rows[3], 1));
}

Test(bench, it_gives_its_spread_and_says_when_the_runs_were_a_burst_on_a_busy_machine)
{
	struct json_object *result = sh_json(
		"for _ in $(seq $(nproc)); do spin 400 & done; ringspool bench --json --space 16M "
		"--duration 20ms --io staged --levels none --source synthetic --loss-steps 0 .; "
		"wait");
	const double median = json_object_get_double(json_at(result, "/results/0/gb_per_second"));

	cr_assert_leq(json_object_get_double(json_at(result, "/results/0/slowest_gb_per_second")),
		      median);
	cr_assert_geq(json_object_get_double(json_at(result, "/results/0/fastest_gb_per_second")),
		      median);
	cr_assert_gt(json_object_get_double(json_at(result, "/busy_share")), 0.1);
	cr_assert(json_bool_at(result, "/burst"));
}
