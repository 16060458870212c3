#include "core/convert/file_writer.h"
#include "core/format/sample.h"
#include "tests/support/harness.h"

#define PERF_RECORD "perf record -q -N --no-bpf-event -m 8M "
#define NUMBERED "-e syscalls:sys_enter_lseek numbered -p -t 2 -n 3000"
#define SCRIPT "perf script --ns --no-inline "

SCRATCH_SUITE(merge);

static void record_numbered(void)
{
	require_tracepoints();
	sh_ok(PERF_RECORD "--threads -o in " NUMBERED);
}

Test(merge, a_directory_becomes_one_private_file_that_perf_shows_alike)
{
	record_numbered();
	assert_contains(sh_ok("umask 0; ringspool merge -i in -o out").err, "samples to out");
	cr_assert_eq(sh_number(SCRIPT "-i out | check-numbered all 2 3000"), 6000);
	sh_ok("cmp <(" SCRIPT "-i in | sort) <(" SCRIPT "-i out | sort)");
	sh_ok("ringspool dump --raw --json -i out | grep -o '\"offset\":[0-9]*,\"size' | "
	      "cut -d: -f2 | sort -nc");
	cr_assert_geq(sh_number("perf report --stats -i out | awk '/FINISHED_ROUND/ { print $3 }'"),
		      2);
	cr_assert_str_eq(sh_ok("stat -c %%a out").out, "600\n");
}

Test(merge, compression_and_pipes_keep_every_event)
{
	record_numbered();
	sh_ok("ringspool merge -i in -o plain && ringspool merge -z -i in -o small");
	cr_assert_lt(4 * sh_number("stat -c %%s small"), sh_number("stat -c %%s plain"));
	cr_assert_eq(sh_number(SCRIPT "-i small | check-numbered all 2 3000"), 6000);
	cr_assert_eq(sh_number("ringspool merge -i in -o - | " SCRIPT
			       "-i - | check-numbered all 2 3000"),
		     6000);
	cr_assert_eq(
		sh_number("ringspool merge -i small -o - | ringspool merge -z9 -i - -o - | " SCRIPT
			  "-i - | check-numbered all 2 3000"),
		6000);
	cr_assert_str_empty(sh_ok("ringspool merge -i in -o - | head -c 1").err);
}

Test(merge, our_own_recording_keeps_its_events_and_its_loss)
{
	require_tracepoints();
	sh_ok("ringspool record -q -z -m 1 -e syscalls:sys_enter_lseek numbered -t 2 -n 30000");
	sh_ok("ringspool merge -o out && ringspool merge -o - > stream");
	struct json_object *before = sh_json("ringspool stats --json");
	const char *const outputs[] = { "out", "stream" };

	for (size_t i = 0; i < RS_COUNT(outputs); i++) {
		struct json_object *after = sh_json("ringspool stats --json -i %s", outputs[i]);

		cr_assert(json_bool_at(after, "/finished"));
		cr_assert_eq(sh_number(SCRIPT "-i %s | check-numbered some 2", outputs[i]),
			     json_number_at(before, "/samples"));
		cr_assert_eq(json_number_at(after, "/lost_samples"),
			     json_number_at(before, "/lost_samples"));
	}
}

Test(merge, the_largest_dumps_of_noise_survive_compression)
{
	require_tracepoints();
	sh_ok(PERF_RECORD "--call-graph dwarf,65528 -o in -e syscalls:sys_enter_lseek "
			  "numbered -x -n 50");
	sh_ok("ringspool merge -z -i in -o out");
	cr_assert_eq(sh_number(SCRIPT "-G -i out | check-numbered all 1 50"), 50);
}

Test(merge, trimmed_dumps_unwind_alike_in_perf)
{
	sh_ok(BARE_ENVIRONMENT PERF_RECORD
	      "-e cpu-clock -F 999 --call-graph dwarf,32768 -o in spin 100");
	sh_ok("ringspool merge -i in -o out");
	cr_assert_lt(sh_number("stat -c %%s out"), sh_number("stat -c %%s in"));
	assert_contains(sh_ok(SCRIPT "-i out | tee text").out, "spin_outer");
	sh_ok(SCRIPT "-i in | cmp - text");
}

Test(merge, unwinding_keeps_the_stacks_and_drops_what_was_on_them)
{
	sh_ok("ringspool record -q -F 999 --call-graph dwarf,32768 spin 200");
	sh_ok("cat perf.data/data.* | grep -ac open-sesame");
	sh_ok("ringspool merge -o dumps && ringspool merge --unwind -o chains");
	cr_assert_eq(sh("grep -a open-sesame chains").status, 1);
	/*
	 * The size of the dumps is no measure, since the kernel starts a stack at a random offset.
	 * Beside its frames, a sample keeps its header, 8 fields, and the chain's length and 2
	 * marks.
	 */
	cr_assert_leq(
		sh_number("ringspool dump --raw --json -i chains | jq -s 'map(select(.type == "
			  "\"SAMPLE\") | .size - 8 * (.callchain | length)) | max'"),
		8 * (1 + 8 + 3));

	assert_contains(sh_ok("ringspool report --folded -i dumps | tee folded").out,
			"main;spin_outer;spin_hot");
	sh_ok("ringspool report --folded -i chains | diff - folded >&2");
	for (size_t i = 0; i < 2; i++)
		sh_ok(SCRIPT "-F time,ip,sym -i %s | awk -v RS= '/spin_hot/ && !/ffff/' | awk '{ "
			     "print $NF }' > stacks%zu",
		      i ? "chains" : "dumps", i);
	sh_ok("grep -q main stacks1 && diff stacks0 stacks1 >&2");
}

Test(merge, unwinding_names_the_binary_that_it_lacks)
{
	sh_ok("cp $BUILD/workloads/spin gone && ringspool record -q --symbols=none --call-graph "
	      "dwarf ./gone 30 && rm gone");
	assert_contains(sh_ok("ringspool merge --unwind -o out").err, "/gone: ");
}

Test(merge, a_slice_has_what_perf_selects_with_its_names)
{
	sh_ok(PERF_RECORD "-e cpu-clock --sample-cpu -o in sh -c 'spin 60; spin 60; spin 60'");
	const char *range = sh_ok(SCRIPT "-F time -i in | tr -d ' :' | "
					 "sed -n '300p; 400p' | paste -sd, | tr -d '\\n'")
				    .out;
	const uint64_t cpu = sh_number(SCRIPT "-F cpu -i in | sed -n '350s/[^0-9]//gp' | "
					      "awk '{ print $1 + 0 }'");

	sh_ok("ringspool merge -i in --time %s --cpu %d -o out", range, (int)cpu);
	assert_contains(sh_ok(SCRIPT "-i out | tee text").out, "spin_hot");
	sh_ok(SCRIPT "-i in --time %s --cpu %d | cmp - text", range, (int)cpu);
	assert_contains(sh_ok("ringspool merge -i in --time 0.1,0.2 -o none").err, "no sample");
}

Test(merge, never_replaces_its_input)
{
	sh_ok(PERF_RECORD "-e cpu-clock --threads -o in spin 10 && ringspool merge -i in -o one && "
			  "ln -s one link && sha1sum one in/* > sums");
	const char *const clashes[] = {
		"-i one -o one",      "-i one -o link",
		"-i - -o one < one",  "-i one -o - >> one",
		"-i in -o in",        "-i in -o in/data",
		"-i in -o in/data.9", "-i in/data -o in/data.0",
	};

	for (size_t i = 0; i < RS_COUNT(clashes); i++)
		cr_assert_eq(sh("ringspool merge %s", clashes[i]).status, 2, "%s", clashes[i]);
	sh_ok("sha1sum one in/* | cmp - sums");
	cr_assert_eq(sh("ringspool merge -i one").status, 2);
}

Test(merge, a_full_disk_leaves_the_old_output_alone)
{
	require_root();
	record_numbered();
	const struct run run =
		sh_ok("mkdir small && unshare -m sh -c '"
		      "mount -t tmpfs -o size=128k none small && echo old > small/out; "
		      "ringspool merge -i in -o small/out; "
		      "echo $? $(ls -A small) $(cat small/out)'");

	cr_assert_str_eq(run.out, "1 out old\n");
	assert_contains(run.err, "No space left");
}

static void write_one_sample(const struct perf_event_attr *attr, const void *sample,
			     size_t sample_size)
{
	RS_AUTO_BUFFER struct rs_buffer record = { 0 };
	struct rs_header header = { 0 };
	struct rs_file_writer *writer;
	uint64_t size;

	rs_record_begin(&record, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	rs_buffer_put(&record, sample, sample_size);
	rs_record_end(&record, 0);
	rs_header_add_event(&header, attr, "cycles", NULL, 0);
	cr_assert_eq(rs_file_writer_create("in", 0, &header, &writer, NULL), 0);
	cr_assert_eq(rs_file_writer_put(writer, record.data), 0);
	cr_assert_eq(rs_file_writer_finish(writer, &header, &size), 0);
	rs_file_writer_destroy(writer);
	rs_header_deinit(&header);
}

Test(merge, what_a_newer_kernel_adds_does_not_stop_perf)
{
	const uint64_t sample[] = { 0x1234, 1, 0xaaa, 0xbbb, 0, 0xc0, 77 };
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_WEIGHT,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | RS_BRANCH_COUNTERS,
	};

	write_one_sample(&attr, sample, sizeof(sample));
	sh_ok("ringspool merge -i in -o out");
	const char *text = sh_ok("perf script -F weight,ip,brstack -i out").out;

	assert_contains(text, " 77 ");
	assert_contains(text, "0xaaa/0xbbb");
}

/* The block is as Linux 7.3's header has it: two vectors of two words, and one predicate of one. */
Test(merge, perf_finds_the_field_after_a_block_of_simd_registers)
{
	const uint64_t abi = PERF_SAMPLE_REGS_ABI_64 | RS_REGS_ABI_SIMD;
	const uint64_t sample[] = { 0x1234, abi, 0xa, 2, 2, 1, 1, 10, 11, 12, 13, 14, 77 };
	const struct perf_event_attr attr = {
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_WEIGHT,
		.sample_regs_user = 1,
	};

	write_one_sample(&attr, sample, sizeof(sample));
	cr_assert_eq(sh_number("ringspool merge -q -i in -o out && perf script -F weight -i out"),
		     77);
}

Test(merge, spares_other_recordings_and_takes_a_copy_once)
{
	sh_ok("ringspool record -q -e cpu-clock -o one -- spin 10 && cp -r one two");
	cr_assert_eq(sh("ringspool merge -i one -o two/data").status, 2);
	cr_assert_eq(sh("ringspool merge -i one -o two/data.new").status, 2);
	cr_assert_eq(sh_number("ringspool merge -i one -i two -o - | ringspool stats -i - --json | "
			       "jq .samples"),
		     sh_number("ringspool stats -i one --json | jq .samples"));
	sh_ok("diff -r one two && for name in data data.0 data; do "
	      "ringspool merge -i one -o $name || exit; done");
}

Test(merge, a_directory_named_by_its_header_keeps_its_symbols)
{
	sh_ok("cp $BUILD/workloads/spin gone && "
	      "ringspool record -q -e cpu-clock --call-graph dwarf -- ./gone 50 && rm gone");
	sh_ok("ringspool merge -i perf.data --unwind -o by-directory && "
	      "ringspool merge -i perf.data/data --unwind -o by-header && "
	      "(cd perf.data && ringspool merge -i data --unwind -o ../from-within)");
	cr_assert_eq(sh("ringspool merge --unwind --symfs mistyped -o out").status, 1);
	sh_ok("cmp by-directory by-header && cmp by-directory from-within");
}
