/* record --unwind, on a program that has no frame pointers. */
#include "tests/support/harness.h"
#include "tests/support/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>

#define RECORD "ringspool record -e cpu-clock:u -F 999 --unwind --summary summary.json "

static void enter(void)
{
	scratch_enter();
	sh_ok("cc -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -o mine "
	      "$SOURCE/tests/workloads/spin.c");
}

TestSuite(unwind, .init = enter, .fini = scratch_leave);

/* Every sample in spin_hot has exactly the callers that it must have. */
static void assert_whole(const char *input, const char *how)
{
	sh_ok("ringspool report -i %s --folded --weight samples | grep 'spin_hot [0-9]*$' > stacks",
	      input);
	cr_assert_str_empty(
		sh("grep -vE '^mine;_start;[^;]+;[^;]+;main;spin_outer;spin_hot ' stacks").out,
		"%s", how);
}

Test(unwind, perf_shows_the_chains_and_no_stack_memory_is_written)
{
	assert_contains(sh_ok(RECORD "-- ./mine").err, "of the stacks are whole");
	assert_whole("perf.data", "plain");
	cr_assert_eq(sh("grep -q open-sesame perf.data/data*").status, 1);
	assert_lacks(sh_ok("perf evlist -v").out, "STACK_USER");
	cr_assert_geq(sh_number("perf script -F ip,sym | grep -cw main"),
		      sh_number("awk '{ print $NF }' stacks"));
	cr_assert_eq(sh_number("ringspool stats --json | jq '.stacks | add'"),
		     sh_number("jq .samples summary.json"));
}

Test(unwind, it_combines_with_every_kind_of_output)
{
	static const char *const outputs[] = {
		"-z",          "--switch-output=0.1s", "--max-size 20M",
		"--overwrite", "--single-file",        "--keep-size 64M"
	};

	for (size_t i = 0; i < RS_COUNT(outputs); i++) {
		sh_ok("rm -rf perf.data*; " RECORD "%s -- ./mine 300", outputs[i]);
		assert_whole("perf.data", outputs[i]);
	}
	sh_ok(RECORD "-o - -- ./mine > stream");
	assert_whole("stream", "a stream");
	sh_ok(". " SCRIPTS "waiting.sh; ./mine 30000 & until_true 'grep -q libc /proc/$!/maps && "
	      "grep -qx mine /proc/$!/comm'; " RECORD
	      "-o attached --duration 0.7s -p $! && kill $!");
	assert_whole("attached", "-p");
}

Test(unwind, brief_processes_have_whole_stacks)
{
	sh_ok(RECORD "-- sh -c 'for i in $(seq 40); do ./mine 10; done'");
	assert_whole("perf.data", "brief");
}

Test(unwind, libraries_that_share_an_address_in_turn_each_have_whole_stacks)
{
	sh_ok("for level in 0 2; do cc -O$level -fomit-frame-pointer -fno-optimize-sibling-calls "
	      "-shared -fPIC -o $level.so $SOURCE/tests/workloads/spin.c; done");
	sh_ok(RECORD "-- reloads $(for i in $(seq 20); do echo ./0.so ./2.so; done)");
	sh_ok("ringspool report --folded --weight samples | grep 'spin_hot [0-9]*$' > stacks");
	cr_assert_str_empty(
		sh("grep -vE '^reloads;_start;[^;]+;[^;]+;main;main;spin_outer;spin_hot ' stacks")
			.out);
	cr_assert_gt(sh_number("awk '{ print $NF }' stacks"), 100);
}

Test(unwind, a_process_in_its_own_namespaces_has_whole_stacks)
{
	require_root();
	sh_ok("mkdir inside; " RECORD "-- unshare --mount --pid --fork --mount-proc sh -c "
	      "'mount -t tmpfs tmpfs inside; cp mine inside; inside/mine 300'");
	assert_whole("perf.data", "namespaces");
}

/* By the time of `mine`, the workers have begun to let task records gather. */
Test(unwind, a_binary_that_comes_and_goes_amid_routine_programs_is_unwound_and_kept)
{
	static const char *const paths[] = { "--io=auto", "--io=sync" };

	for (size_t i = 0; i < RS_COUNT(paths); i++) {
		sh_ok("cp mine kept; " RECORD
		      "%s -- sh -c 'for i in $(seq 300); do /bin/true; done; "
		      "./mine 30; rm mine'",
		      paths[i]);
		assert_whole("perf.data", paths[i]);
		cr_expect_eq(sh_number("jq .stacks.binary_missing summary.json"), 0, "%s",
			     paths[i]);
		cr_expect_geq(sh_number("ringspool dump | grep -c EXIT"), 302, "%s", paths[i]);
		sh_ok("mv kept mine");
	}
}

#define HUNG_LIBRARIES 3

/* The workload can load these by their fds, from 100 on, but their paths hang. */
static int make_hung_libraries(void)
{
	enter_own_mounts();
	sh_ok("mkdir hung; mount -t tmpfs tmpfs hung");
	for (int i = 0; i < HUNG_LIBRARIES; i++) {
		sh_ok("cc -shared -fPIC -Wl,--build-id=0x%040x -o hung/new "
		      "$SOURCE/tests/workloads/spin.c",
		      i + 1);
		RS_AUTO_CLOSE int library = open("hung/new", O_RDONLY);

		cr_assert_eq(dup2(library, 100 + i), 100 + i);
		sh_ok("mv hung/new hung/%d.so", i);
	}
	return mount_hung("hung");
}

static struct run record_past_hung_libraries(const char *options)
{
	const int fuse = make_hung_libraries();
	const struct run run =
		sh(BY_PATH RECORD "--symbols=none %s -- taskset -c 0 sh -c 'for i in $(seq 20); do "
				  "reloads $(seq -f /dev/fd/%%g 100 %d); done; ./mine'",
		   options, 100 + HUNG_LIBRARIES - 1);

	close(fuse);
	while (!umount2("hung", MNT_DETACH))
		;
	cr_assert_eq(run.status, 0, "%s", run.err);
	cr_assert_eq(sh_number("jq .lost_samples summary.json"), 0);
	return run;
}

Test(unwind, files_that_hang_cost_only_their_own_stacks)
{
	assert_contains(record_past_hung_libraries("").err, "for lack of time");
	const uint64_t in_libraries = sh_number("perf script -G -F ip,dso | grep -c /hung/");

	cr_assert_gt(in_libraries, 100);
	cr_assert_geq(sh_number("jq .stacks.no_time summary.json"), in_libraries);
	assert_whole("perf.data", "after the hung files");
}

Test(unwind, a_full_backlog_costs_frames_before_it_costs_samples)
{
	record_past_hung_libraries("--backlog 0 -m 16M");
	cr_assert_gt(sh_number("jq .stacks.no_time summary.json"), 100);
	cr_assert_eq(sh("grep -q open-sesame perf.data/data*").status, 1);
}

Test(unwind, more_binaries_than_the_cache_holds_cost_no_stack)
{
	/* Without a build id, each copy is a binary of its own. */
	sh_ok("objcopy -R .note.gnu.build-id mine");
	sh_ok(RECORD "--symbols=none -- " SCRIPTS "run-many-copies mine");
	assert_whole("perf.data", "many binaries");
	cr_assert_gt(sh_number("awk '{ sum += $NF } END { print sum }' stacks"), 100);
}

Test(unwind, the_stacks_equal_those_from_unwinding_afterwards)
{
	char *second;
	const uint64_t equal = strtoull(
		sh_ok(SCRIPTS "unwind-both-ways cc -O1 -o built $SOURCE/tests/workloads/spin.c")
			.out,
		&second, 10);
	const uint64_t all = strtoull(second, NULL, 10);

	cr_assert(all > 1000 && equal >= all - all / 1000, "%lu of %lu", equal, all);
}

Test(unwind, short_dumps_are_counted_and_the_remedy_is_given)
{
	assert_contains(sh_ok(RECORD "--call-graph dwarf,16 -- ./mine").err, "larger dumps");
	cr_assert_gt(sh_number("jq .stacks.dump_too_short summary.json"), 50);
	sh_ok("ringspool record -e cpu-clock:u --call-graph dwarf,16 -- ./mine");
	assert_contains(sh_ok("ringspool report --folded").err, "larger dumps");
}

#ifdef __x86_64__
Test(unwind, a_32_bit_program_has_whole_stacks)
{
	sh_ok("cc -m32 -O1 -fomit-frame-pointer -nostdlib -static -e begin -o narrow "
	      "$SOURCE/tests/languages/narrow.c");
	require(!sh("./narrow").status, "this kernel runs no 32-bit programs");
	sh_ok(RECORD "-- ./narrow && ringspool record -e cpu-clock:u --call-graph dwarf -o dumps "
		     "-- ./narrow");
	assert_contains(sh_ok("ringspool report --folded").out, "begin;outer;inner ");
	assert_contains(sh_ok("ringspool report --folded -i dumps").out, "begin;outer;inner ");
}
#endif
