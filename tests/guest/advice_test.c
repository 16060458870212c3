/* Doing what a refusal or a warning says makes the command work. */
#include "tests/guest/guest.h"

GUEST_SUITE(advice);

#define RECORD " ringspool record --symbols=none -m 64K -F 99 "
#define BY_SYSCTL GUEST_SCRIPTS "follow-advice sysctl"
#define BY_CAPABILITY GUEST_SCRIPTS "follow-advice capability"
#define PARANOID "sysctl kernel.perf_event_paranoid="

/* Runs `before`, then the command until it needs no more remedies, and expects those named. */
static void expect_remedies(const char *before, const char *command, const char *remedies)
{
	const struct run run = sh("{ %s; } >&2; %s", before, command);

	cr_expect(!run.status && !strcmp(run.out, remedies), "%s gave %d after:\n%s\n%s", command,
		  run.status, run.out, run.err);
}

Test(advice, each_paranoid_level_names_the_least_change)
{
	expect_remedies(PARANOID "3", BY_SYSCTL RECORD "-e cpu-clock:u true", PARANOID "2\n");
	expect_remedies(PARANOID "2", BY_SYSCTL RECORD "true", PARANOID "1\n");
	expect_remedies(PARANOID "3", BY_SYSCTL RECORD "-e cpu-clock:k true", PARANOID "1\n");
	expect_remedies(PARANOID "2", BY_SYSCTL RECORD "--phys-data true", PARANOID "1\n");
	expect_remedies(PARANOID "3", BY_SYSCTL RECORD "-a true", PARANOID "0\n");
}

Test(advice, the_capability_that_is_named_is_enough)
{
	expect_remedies(PARANOID "3", BY_CAPABILITY RECORD "-e cpu-clock:u true",
			"CAP_SYS_ADMIN\n");
	expect_remedies(PARANOID "2", BY_CAPABILITY RECORD "-a -e cpu-clock:u true",
			"CAP_PERFMON\n");
	expect_remedies(":", BY_CAPABILITY RECORD "--namespaces -e cpu-clock:u true",
			"CAP_PERFMON\n");
	expect_remedies(":", BY_CAPABILITY RECORD "true", "CAP_PERFMON\nCAP_SYSLOG\n");
}

Test(advice, a_capability_that_does_not_lift_the_sysctl_is_not_asked_for_again)
{
	expect_remedies(PARANOID "3",
			"GIVEN_CAPABILITY=perfmon " BY_SYSCTL RECORD "-e cpu-clock:u true",
			PARANOID "2\n");
}

Test(advice, root_of_a_user_namespace_is_told_of_the_sysctl)
{
	expect_remedies(PARANOID "3", BY_SYSCTL " unshare -Ur" RECORD "-e cpu-clock:u true",
			PARANOID "2\n");
	cr_assert_str_eq(json_string_at(sh_json("unshare -Ur ringspool doctor --json"),
					"/checks/whole_cpus/fix"),
			 "sudo " PARANOID "0");
}

Test(advice, tracepoints_need_tracefs_and_then_the_sysctl)
{
	expect_remedies(":", BY_SYSCTL RECORD "-e sched:sched_switch true",
			"mount -o remount,mode=750,gid=65534 /sys/kernel/tracing\n" PARANOID
			"-1\n");
	expect_remedies("umount /sys/kernel/tracing", BY_SYSCTL RECORD "-e sched:sched_switch true",
			"mount -t tracefs -o mode=750,gid=65534 tracefs /sys/kernel/tracing\n");
	sh_ok("mount -o remount,mode=700,gid=0 /sys/kernel/tracing");
}

Test(advice, hidden_kernel_addresses_are_shown)
{
	expect_remedies(PARANOID "1 kernel.kptr_restrict=1", BY_SYSCTL RECORD "true",
			"sysctl kernel.kptr_restrict=0\n");
	expect_remedies(PARANOID "2 kernel.kptr_restrict=2",
			"GIVEN_CAPABILITY=perfmon " BY_CAPABILITY RECORD "true",
			"sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1\n");
}

Test(advice, the_limits_of_a_process_are_raised_far_enough)
{
	assert_contains(sh_ok(BY_SYSCTL RECORD "-e cpu-clock:u -m 8M true").out, "ulimit -l");
	assert_contains(sh_ok("ulimit -Sn 48; " BY_SYSCTL RECORD
			      "-e $(yes cpu-clock:u | head -n 30 | paste -sd,) true")
				.out,
			"ulimit -n");
	expect_remedies(":", BY_SYSCTL RECORD "-e cpu-clock:u -r 5 true", "ulimit -r 5\n");
}

Test(advice, the_kernels_limits_are_raised_far_enough)
{
	expect_remedies(":", BY_SYSCTL RECORD "-e cpu-clock:u --call-graph fp,200 true",
			"sysctl kernel.perf_event_max_stack=200\n");
	/* The guest boots with the CPU limit off, and the kernel then keeps the rate from changing.
	 */
	const char *remedy = sh_ok(BY_SYSCTL RECORD "-e dummy:u -F 200000 --strict-freq true").out;

	sh_ok("sysctl kernel.perf_cpu_time_max_percent=0");
	assert_contains(remedy, "kernel.perf_event_max_sample_rate=200000");
}

Test(advice, io_uring_that_is_switched_off_is_switched_on)
{
	const bool has_switch = linux_is_at_least("6.6");

	expect_remedies("sysctl -e kernel.io_uring_disabled=2",
			BY_SYSCTL RECORD "-e cpu-clock:u --io=staged true",
			has_switch ? "sysctl kernel.io_uring_disabled=0\n" : "");
}
