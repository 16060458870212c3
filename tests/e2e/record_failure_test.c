/* Kills, full disks and failing disks. */
#include "tests/support/numbered.h"

#include <inttypes.h>

NUMBERED_SUITE(record_failure);

static const char *const paths[] = { "--io=zero-copy", "--io=staged", "--io=sync", "-z" };

static uint64_t samples_by_our_reader(const char *path)
{
	return json_number_at(sh_json("ringspool stats -i %s --json", path), "/samples");
}

/* KILLS=200 in the environment makes it the long run. */
Test(record_failure, a_kill_leaves_an_unbroken_prefix_of_each_thread, .timeout = 3600)
{
	const char *asked = getenv("KILLS");
	const uint64_t kills = asked ? strtoull(asked, NULL, 10) : 2 * RS_COUNT(paths);

	for (uint64_t kill = 0, seed = 1; kill < kills; kill++) {
		const uint64_t bytes = 1 + seeded_next(&seed) % (24 * RS_MIB);
		const uint64_t stack = UINT64_C(256) << seeded_next(&seed) % 6;

		/*
		 * The rings hold all that the workload makes, so that a gap can only be the kill's.
		 */
		sh_ok("rm -rf perf.data* copy; " SCRIPTS "kill-at-size %" PRIu64 " " RECORD_NUMBERED
		      "%s --threads=%s -m 64M --call-graph dwarf,%" PRIu64
		      " -- sh -c 'echo $$ > pid; numbered %s -p -t 2 -n %" PRIu64
		      "; exec sleep 100'",
		      kill % RS_COUNT(paths) == 3 ? bytes / 4 : bytes,
		      paths[kill % RS_COUNT(paths)], kill / RS_COUNT(paths) % 2 ? "package" : "cpu",
		      stack, kill % RS_COUNT(paths) == 3 ? "-x" : "", 30 * RS_MIB / (stack + 400));
		cr_assert(!json_bool_at(sh_json("ringspool stats --json"), "/finished"));
		const uint64_t samples = samples_by_our_reader("perf.data");

		sh_ok(kill % 3 ? "ringspool repair -o copy"
			       : "ringspool repair --in-place; mv perf.data copy");
		cr_assert_eq(perf_finds("copy", "prefix", 2, 0), samples, "kill %" PRIu64, kill);
	}
}

Test(record_failure, a_slow_recording_reaches_the_disk_by_itself_and_wastes_no_blocks)
{
	for (size_t i = 0; i < RS_COUNT(paths); i++) {
		sh_ok(NUMBERED_SHELL RECORD_NUMBERED
		      "%s --threads=package -- sh -c 'echo $$ > pid; numbered -n 3 -r 1; exec "
		      "sleep 100' & until_true 'test \"$(ringspool stats --json 2> /dev/null | jq "
		      ".samples)\" = 3'; kill -KILL $!; wait $!; kill $(cat pid); mv perf.data "
		      "killed%zu",
		      paths[i], i);
		cr_assert_leq(sh_number("stat -c %%s killed%zu/data.0", i), 8192);
	}
}

Test(record_failure, a_restart_recovers_the_segment_that_was_cut_off)
{
	sh_ok(NUMBERED_SHELL RECORD_NUMBERED
	      "--keep-size 64M -- sh -c 'echo $$ > pid; numbered -n 50; exec sleep 100' & "
	      "until_true 'test \"$(jq .samples summary.json 2> /dev/null)\" = 50'; kill -KILL $!; "
	      "wait $!; kill $(cat pid); until_true 'flock -n perf.data true'");
	assert_contains(sh_ok(RECORD_NUMBERED "--keep-size 64M -- true").err, "recovered");
	cr_assert_eq(perf_finds("perf.data.2*", "all", 1, 50), 50);
	cr_assert_eq(sh_number("ls -d perf.data* | wc -l"), 2);
}

/* `mount` makes the folder `disk` small. The recording is copied out before that is unmounted. */
static void fill_up(const char *mount, const char *options, const char *cause)
{
	sh_ok("mkdir -p disk; rm -rf copy; cat > script <<'END'\n%s || exit 98\n" RECORD_NUMBERED
	      "%s -o disk/out -m 64M --call-graph dwarf,4096 -- numbered -x -p -t 2 -n "
	      "5000\nstatus=$?; cp -r disk/out copy; exit $status\nEND",
	      mount, options);
	const struct run run = sh("unshare --mount bash script");

	cr_assert_eq(run.status, 1, "%s: %s", options, run.err);
	assert_contains(run.err, cause);
	assert_contains(run.err, "could not be written");
	const uint64_t kept = perf_finds("copy", "prefix", 2, 5000);
	struct json_object *stats = sh_json("ringspool stats -i copy --json"),
			   *summary = summary_read();

	cr_assert_gt(kept, 100, "%s", options);
	cr_assert(json_bool_at(stats, "/finished"));
	cr_assert_eq(json_number_at(summary, "/samples"), kept);
	cr_assert_gt(json_number_at(summary, "/dropped_samples"), 0);
	cr_assert_eq(json_number_at(stats, "/lost_samples"),
		     json_number_at(summary, "/lost_samples"));
}

Test(record_failure, a_full_tmpfs_leaves_a_recording_that_perf_opens)
{
	require_root();
	for (size_t i = 0; i < RS_COUNT(paths); i++)
		fill_up("mount -t tmpfs -o size=3M tmpfs disk", paths[i], "No space left");
}

Test(record_failure, a_full_ext4_leaves_a_recording_that_perf_opens)
{
	require_root();
	require(!access("/dev/loop-control", W_OK), "needs loop devices");
	for (size_t i = 0; i < RS_COUNT(paths); i++)
		fill_up("rm -f image; mkfs.ext4 -q -b 4096 image 16M && mount -o loop image disk",
			paths[i], "No space left");
}

Test(record_failure, a_file_size_limit_is_a_failure_like_any_other)
{
	require_root();
	for (size_t i = 0; i < RS_COUNT(paths); i++)
		fill_up("ulimit -f 3000", paths[i], "ulimit -f");
}

Test(record_failure, a_disk_that_fills_between_segments_leaves_them_whole)
{
	require_root();
	const struct run run =
		sh("mkdir disk; unshare --mount bash -c \"mount -t tmpfs -o size=2M tmpfs "
		   "disk; " RECORD_NUMBERED "--switch-output=100K -o disk/out -- numbered -p -t 2 "
		   "-n 0 -r 20000; echo \\$?; cp -r disk copy\"");

	cr_assert_str_eq(run.out, "1\n");
	cr_assert_eq(perf_finds("copy/*", "prefix", 2, 0),
		     json_number_at(summary_read(), "/samples"));
}

/* The device's own backing store runs out, so writes fail below a file system that has room. */
Test(record_failure, a_device_that_fails_leaves_a_recording_that_perf_opens)
{
	require_root();
	require(!access("/dev/loop-control", W_OK), "needs loop devices");
	for (size_t i = 0; i < RS_COUNT(paths); i++) {
		const struct run run = sh("unshare --mount " SCRIPTS "on-thin-disk " RECORD_NUMBERED
					  "%s -o disk/out -m 64M --call-graph dwarf,4096 -- "
					  "numbered -x -p -t 2 -n 5000",
					  paths[i]);

		cr_assert_eq(run.status, 1, "%s: %s", paths[i], run.err);
		assert_contains(run.err, "cannot write disk/out");
		cr_assert_eq(perf_finds("copy", "prefix", 2, 5000), samples_by_our_reader("copy"),
			     "%s", paths[i]);
	}
}
