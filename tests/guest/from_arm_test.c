/* Runs on the host, and reads what pmu_test.c recorded in the arm64 guest and left in $SHARE. */
#include "tests/guest/guest.h"

SCRATCH_SUITE(from_arm);

static void assert_stacks_are_arm64_perfs(const char *name)
{
	assert_contains(sh_ok("perf report --header-only -i $SHARE/%s", name).out,
			"arch : aarch64");
	const char *stacks = sh_ok(GUEST_SCRIPTS "fold-stacks ringspool $SHARE/%s", name).out;

	assert_whole_spin_stacks(stacks);
	cr_assert_str_eq(stacks, sh_ok("cat $SHARE/%s.stacks", name).out);
}

/* They reach the entry point through the guest's C library, which is not this machine's. */
static void assert_stacks_begin_at_the_entry_point(const char *name)
{
	cr_assert_str_empty(sh("ringspool report --folded -i $SHARE/%s | grep spin_hot | "
			       "grep -v '^spin;_start;__libc_start_main'",
			       name)
				    .out);
}

Test(from_arm, a_leaf_without_a_frame_gets_its_caller_from_the_link_register)
{
	const char *code =
		sh_ok("aarch64-linux-gnu-objdump --disassemble=spin_hot $ARM_BUILD/workloads/spin")
			.out;

	assert_contains(code, "<spin_hot>:");
	assert_lacks(code, "x30");
	assert_stacks_are_arm64_perfs("fp");
}

Test(from_arm, stack_dumps_are_unwound)
{
	assert_stacks_are_arm64_perfs("dwarf");
	assert_stacks_begin_at_the_entry_point("dwarf");
}

Test(from_arm, unwound_stacks_have_names)
{
	assert_stacks_are_arm64_perfs("unwind");
	assert_stacks_begin_at_the_entry_point("unwind");
}

Test(from_arm, perfs_own_recording_is_read)
{
	assert_stacks_are_arm64_perfs("perf");
}
