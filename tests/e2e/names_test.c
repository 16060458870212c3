/* Names from the less usual places. Each must be the right one. */
#include "tests/support/harness.h"

#define RECORD "ringspool record -e cpu-clock:u -F 999 "
#define BUILD_MINE "cc -O1 -g -o mine $SOURCE/tests/workloads/spin.c "

SCRATCH_SUITE(names);

Test(names, a_stripped_binary_gets_a_notice_and_does_not_hide_its_twin)
{
	sh_ok(BUILD_MINE "&& cp mine whole && strip mine && " RECORD "-- ./mine");
	assert_contains(sh_ok("ringspool report").err, "stripped");
	assert_contains(sh_ok("mv whole mine; ringspool report").out, "spin_hot");
}

Test(names, mini_debug_info_is_read)
{
	sh_ok(BUILD_MINE "&& objcopy --only-keep-debug mine mini && strip -g mini && xz mini");
	sh_ok("strip mine && objcopy --add-section .gnu_debugdata=mini.xz mine && " RECORD
	      "-- ./mine");
	assert_contains(sh_ok("ringspool report").out, "spin_hot");
}

Test(names, a_debug_file_beside_the_binary_is_kept)
{
	sh_ok(BUILD_MINE
	      "&& objcopy --only-keep-debug --compress-debug-sections=zstd mine mine.debug");
	sh_ok("strip mine && objcopy --add-gnu-debuglink=mine.debug mine && " RECORD
	      "-- ./mine && rm mine*");
	assert_contains(sh_ok("ringspool report -s symbol,srcline").out, "spin.c:1");
}

Test(names, split_dwarf_gives_inlined_functions)
{
	sh_ok("sed 's/__attribute__((noinline)) static void "
	      "spin_hot/__attribute__((always_inline)) "
	      "static inline void spin_hot/' $SOURCE/tests/workloads/spin.c > inlined.c");
	sh_ok("cc -O1 -g -gsplit-dwarf -c inlined.c && cc -o mine inlined.o && " RECORD
	      "-g -- ./mine");
	assert_contains(sh_ok("ringspool report --folded").out, "spin_hot");
	assert_lacks(sh_ok("rm inlined.dwo; ringspool report --folded").out, "spin_hot");
}

Test(names, perf_s_cache_is_read)
{
	sh_ok(BUILD_MINE
	      "&& perf buildid-cache -a mine && cp --remove-destination mine copy && mv copy mine");
	sh_ok(RECORD "--symbols=none -- ./mine && rm mine");
	assert_contains(sh_ok("ringspool report").out, "spin_hot");
}

Test(names, a_program_without_a_build_id_never_takes_another_s_names)
{
	sh_ok(BUILD_MINE "-Wl,--build-id=none && " BUILD_MINE
			 "-Wl,--build-id=none -Dspin_hot=other_hot -o other");
	sh_ok(RECORD "-- sh -c 'cp mine a; ./a; rm a; cp other b; ./b'");
	assert_contains(sh_ok("ringspool report --comm b").out, "other_hot");
	assert_lacks(sh_ok("ringspool report --comm b").out, "spin_hot");
}

Test(names, debuginfod_is_asked_unless_that_is_turned_off)
{
	sh_ok(BUILD_MINE
	      "&& folder=served/buildid/$(readelf -n mine | awk '/Build ID/ { print $3 }') && "
	      "mkdir -p $folder && cp mine $folder/debuginfo && strip mine && " RECORD "-- ./mine");
	assert_lacks(sh_ok("$SOURCE/tests/scripts/with-debuginfod served ringspool report "
			   "--no-debuginfod")
			     .out,
		     "spin_hot");
	assert_contains(sh_ok("$SOURCE/tests/scripts/with-debuginfod served ringspool report").out,
			"spin_hot");
}
