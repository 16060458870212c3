#include "core/format/features.h"
#include "core/format/metadata.h"
#include "core/read/recording.h"
#include "core/read/stats.h"
#include "tests/support/forge.h"
#include "tests/support/harness.h"

#include <inttypes.h>

SCRATCH_SUITE(stats);

#define V1 "$SOURCE/tests/recordings/v1"

static void assert_number(struct json_object *stats, const char *pointer, uint64_t wanted)
{
	const uint64_t got = json_number_at(stats, pointer);

	cr_assert_eq(got, wanted, "%s is %" PRIu64 ", not %" PRIu64, pointer, got, wanted);
}

static void assert_refused(const char *command, const char *reason)
{
	const struct run run = sh("%s", command);

	cr_assert_eq(run.status, 1, "%s: %s", command, run.err);
	cr_assert_str_empty(run.out);
	assert_contains(run.err, reason);
}

Test(stats, recordings_of_the_first_release_open_whole)
{
	static const struct {
		const char *name;
		uint64_t samples;
	} kept[] = { { "plain", 60 }, { "compressed", 58 } };

	for (size_t i = 0; i < RS_COUNT(kept); i++) {
		struct json_object *stats =
			sh_json("ringspool stats --json -i " V1 "/%s", kept[i].name);
		const struct run dump =
			sh_ok("ringspool dump --json -i " V1 "/%s | wc -l", kept[i].name);

		assert_number(stats, "/samples", kept[i].samples);
		assert_number(stats, "/record_types/MMAP2", 4);
		assert_number(stats, "/header/workers", 2);
		cr_assert(json_bool_at(stats, "/finished"));
		cr_assert_str_eq(json_string_at(stats, "/events/0/name"), "cpu-clock:u");
		cr_assert_str_eq(json_string_at(stats, "/header/hostname"), "example");
		cr_assert_eq(strtoull(dump.out, NULL, 10), kept[i].samples + 6);
		cr_assert_str_empty(dump.err);
	}
	assert_contains(sh_ok("ringspool stats -i " V1 "/compressed/").out, "ratio 7.56");
}

Test(stats, recordings_of_format_version_2_open_whole)
{
	struct json_object *plain = sh_json("ringspool stats --json -i " V1 "/../v2/plain");
	struct json_object *unwound = sh_json("ringspool stats --json -i " V1 "/../v2/unwound");

	assert_number(plain, "/samples", 59);
	assert_number(unwound, "/samples", 59);
	assert_number(unwound, "/stacks/whole", 59);
	cr_assert(json_bool_at(plain, "/finished") && json_bool_at(unwound, "/finished"));
}

Test(stats, merge_converts_format_version_1_for_perf_inject)
{
	sh_ok("ringspool merge -i " V1 "/plain -o one && perf inject -b -i one -o injected");
	cr_assert_eq(sh_number("perf script -i injected -F comm | wc -l"), 60);
}

Test(stats, a_missing_or_stray_file_is_noticed)
{
	static const char *const names[] = { "data.0", "data.1", "data.meta" };

	for (size_t i = 0; i < RS_COUNT(names); i++) {
		sh_ok("rm -rf copy && cp -r " V1 "/plain copy && rm copy/%s", names[i]);
		assert_contains(sh_ok("ringspool stats -i copy").err, names[i]);
		cr_assert_not(json_bool_at(sh_json("ringspool stats --json -i copy"), "/finished"));
	}
	sh_ok("ringspool repair -i copy --in-place");
	cr_assert_not(json_bool_at(sh_json("ringspool stats --json -i copy"), "/loss_is_exact"));
	sh_ok("cp -r " V1 "/plain stray && cp stray/data.0 stray/data.0.bak");
	assert_contains(sh_ok("ringspool stats -i stray").err, "data.0.bak is not the recorder's");
}

Test(stats, counts_equal_perfs_in_each_of_its_layouts)
{
	static const char *const ways[] = { "-o p", "-z -o p", "--threads=numa -o p",
					    "--threads -z -o p", "-o - >p" };

	require_tracepoints();
	for (size_t i = 0; i < RS_COUNT(ways); i++) {
		sh_ok("rm -rf p; perf record -q -B -N --no-bpf-event -m 256 --sample-cpu "
		      "-e syscalls:sys_enter_lseek %s -- numbered -t 2 -p -n 3000",
		      ways[i]);
		struct json_object *stats = sh_json("ringspool stats --json -i p");

		assert_number(stats, "/samples", sh_number("perf script -F time -i p | wc -l"));
		cr_assert_geq(json_number_at(stats, "/samples"), 6000);
		cr_assert(json_bool_at(stats, "/finished"), "%s", ways[i]);
		cr_assert_str_eq(json_string_at(stats, "/events/0/name"),
				 "syscalls:sys_enter_lseek");
	}
}

static struct json_object *stats_of(const struct rs_header *header, const struct rs_buffer *records)
{
	forge_file("perf.data", header, records);
	return sh_json("ringspool stats --json");
}

Test(stats, loss_is_counted_once)
{
	struct rs_header header = forge_header();
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	forge_sample(&records, RS_SECOND, 0, 0);
	forge_loss(&records, PERF_RECORD_LOST, FORGED_CLOCK_ID, 5 * RS_SECOND, 1, 30);
	forge_loss(&records, PERF_RECORD_LOST, FORGED_CLOCK_ID, 2 * RS_SECOND, 0, 10);
	forge_loss(&records, PERF_RECORD_LOST, FORGED_DUMMY_ID, 3 * RS_SECOND, 0, 7);
	struct json_object *stats = stats_of(&header, &records);

	assert_number(stats, "/lost_samples", 40);
	assert_number(stats, "/lost_task_records", 7);
	assert_number(stats, "/events/1/lost_samples", 0);
	assert_contains(sh_ok("ringspool stats").out, "30  5.000000000,5.000000000\n");

	forge_loss(&records, PERF_RECORD_LOST_SAMPLES, FORGED_CLOCK_ID, 0, 0, 45);
	stats = stats_of(&header, &records);
	assert_number(stats, "/lost_samples", 45);
	assert_number(stats, "/events/0/lost_samples", 45);
	assert_number(stats, "/cpus/1/lost_samples", 30);
	assert_number(stats, "/loss_periods/0/first_ns", 2 * RS_SECOND);
	assert_number(stats, "/loss_periods/1/lost_samples", 30);
	rs_header_deinit(&header);
}

Test(stats, much_loss_falls_into_few_periods)
{
	struct rs_header header = forge_header();
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	for (uint64_t i = 1; i <= 100000; i++)
		forge_loss(&records, PERF_RECORD_LOST, FORGED_CLOCK_ID, i * RS_SECOND, 0, 3);
	const size_t periods =
		json_object_array_length(json_at(stats_of(&header, &records), "/loss_periods"));

	cr_assert(periods > RS_STATS_LOSS_PERIODS / 2 && periods <= RS_STATS_LOSS_PERIODS);
	cr_assert_eq(
		sh_number("ringspool stats --json | jq '[.loss_periods[].lost_samples] | add'"),
		300000);
	rs_header_deinit(&header);
}

Test(stats, says_whether_a_recording_was_finished)
{
	struct rs_header header = forge_header();
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	forge_sample(&records, 1, 0, 0);
	forge_sample(&records, 2, 0, 0);
	cr_assert(json_bool_at(stats_of(&header, &records), "/finished"));
	sh_ok("truncate -s -1 perf.data");
	cr_assert(!json_bool_at(sh_json("ringspool stats --json"), "/finished"));

	rs_metadata_set(&header, &(struct rs_metadata){ .workers = 1 });
	cr_assert(!json_bool_at(stats_of(&header, &records), "/finished"));
	assert_contains(sh_ok("ringspool stats").out, "not finished");

	/* A pipe says so at its end. */
	forge_pipe("unfinished", &header, &records);
	rs_metadata_put_record(&records, &(struct rs_metadata){ .flags = RS_METADATA_FINISHED });
	forge_pipe("finished", &header, &records);
	cr_assert(!json_bool_at(sh_json("cat unfinished | ringspool stats --json -i -"),
				"/finished"));
	cr_assert(json_bool_at(sh_json("cat finished | ringspool stats --json -i -"), "/finished"));
	rs_header_deinit(&header);
}

Test(stats, damage_is_a_warning)
{
	sh_ok("cp -r " V1 "/plain d; truncate -s 1000 d/data.1; ln -s nowhere d/data.2; "
	      "mkfifo d/data.3");
	const struct run run = sh_ok("ringspool stats -i d");
	struct json_object *stats = sh_json("ringspool stats --json -i d");

	assert_contains(run.err, "d/data.1 is cut short at offset ");
	assert_contains(run.err, "d/data.2 cannot be read (No such file");
	assert_contains(run.out, "cut or damaged");
	assert_number(stats, "/files/2/samples", 20);
	cr_assert(json_number_at(stats, "/files/3/samples") > 0);
	cr_assert(json_number_at(stats, "/files/3/damaged_at") > 800);
	cr_assert(json_bool_at(stats, "/damaged") && !json_bool_at(stats, "/finished"));
	assert_contains(sh_ok("ringspool stats -i - <d/data").err, "whole directory");
}

Test(stats, names_stay_text)
{
	struct rs_header header = forge_header();
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	rs_header_name_event(&header, 0, "\033[2J\"\n");
	rs_feature_set_string(&header, RS_FEATURE_HOSTNAME, "\033]0;\xff");
	rs_feature_set_cmdline(&header, 1, (const char *[]){ "\033c" });
	forge_sample(&records, 1, 0, 0);
	cr_assert_str_eq(json_string_at(stats_of(&header, &records), "/events/0/name"),
			 "\033[2J\"\n");
	assert_lacks(sh_ok("ringspool stats").out, "\033");
	rs_header_deinit(&header);
}

Test(stats, refuses_what_is_not_a_recording)
{
	assert_refused("ringspool stats", "cannot open perf.data: No such file");
	assert_refused("mkdir d; ringspool stats -i d", "no file named data");
	assert_refused(": >empty; ringspool stats -i empty", "is empty");
	assert_refused("echo hello | ringspool stats -i -", "is not a recording");
	assert_refused("ringspool stats -i /dev/zero", "is not a recording");
	assert_refused("printf '2ELIFREP\\0\\0\\0\\0\\0\\0\\0\\150' >big; ringspool stats -i big",
		       "big-endian");
	assert_refused("printf 'PERFILE2\\20\\0\\0\\0\\0\\0\\0\\0' | ringspool stats -i -",
		       "describes no events");
	assert_refused("cat " V1 "/plain/data | TMPDIR=missing ringspool stats -i -", "Set TMPDIR");
}

Test(stats, refuses_input_past_its_limits)
{
	/* A TRACING_DATA record that announces 4 GiB. */
	assert_refused("printf 'PERFILE2\\20\\0\\0\\0\\0\\0\\0\\0B\\0\\0\\0\\0\\0\\20\\0"
		       "\\370\\377\\377\\377\\0\\0\\0\\0' | ringspool stats -i -",
		       "past a limit");
	sh_ok("mkdir d; cp " V1 "/plain/data d; cd d; seq -f data.%%g 0 %d | xargs touch",
	      RS_MOST_STREAMS);
	assert_refused("ringspool stats -i d", "more than the limit");
}
