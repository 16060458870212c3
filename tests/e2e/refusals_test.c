/* When the kernel refuses an event, we give up or blame the right thing, and nothing else. */
#include "core/base/files.h"
#include "tests/support/harness.h"

SCRATCH_SUITE(refusals);

/* Records `true` as on the machine that tests/events/pretend.c makes of the traits. */
static struct run record_on(const char *traits, const char *arguments)
{
	require_root();
	return sh("ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 PRETEND='%s' "
		  "LD_PRELOAD=$BUILD/workloads/pretend.so ringspool record --symbols=none %s true",
		  traits, arguments);
}

/* The attrs that were recorded with, as perf shows them. */
static const char *attrs_on(const char *traits, const char *arguments)
{
	const struct run run = record_on(traits, arguments);

	cr_assert_eq(run.status, 0, "%s: %s", arguments, run.err);
	return sh_ok("perf evlist -v").out;
}

static void expect_failure(struct run run, const char *words)
{
	cr_expect(run.status == 1 && strstr(run.err, words), "wanted '%s', got %d: %s", words,
		  run.status, run.err);
}

Test(refusals, cycles_give_way_to_cpu_clock_only_without_counters)
{
	assert_lacks(attrs_on("", ""), "precise_ip");
	assert_contains(sh_ok("perf evlist").out, "cpu-clock\n");
	assert_contains(record_on("count-only", "-e cycles:u").err, "cpu-clock takes their place");
	assert_contains(sh_ok("perf evlist").out, "cpu-clock:u\n");
	assert_contains(attrs_on("counters", ""), "precise_ip: 3");
	expect_failure(record_on("", "-e instructions"), "no hardware counters");
	expect_failure(record_on("", "-b"), "no hardware counters");
	expect_failure(record_on("no-branches", "-b"), "Leave out -b");
	expect_failure(record_on("count-only", "-e instructions"), "can count, but not sample");
}

Test(refusals, only_the_best_precision_is_negotiable)
{
	assert_contains(attrs_on("precise-1", "-e cycles:P"), "precise_ip: 1");
	expect_failure(record_on("precise-1", "-e cycles:pp"), "Use :P");
}

Test(refusals, an_event_that_needs_its_group_finds_its_precision_there)
{
	attrs_on("no-lone-miss", "-e '{instructions,cache-misses}:P'");
	assert_contains(sh_ok("perf evlist -v | grep ^instructions").out, "precise_ip: 3");
	assert_contains(sh_ok("perf evlist -v | grep ^cache-misses").out, "precise_ip: 2");
}

Test(refusals, the_default_for_guests_is_negotiable)
{
	const char *attrs = attrs_on("no-guests precise-1", "-e cycles:uP");

	assert_contains(attrs, "exclude_guest: 1");
	assert_contains(attrs, "precise_ip: 1");
	assert_lacks(attrs_on("counters", "-e cycles:uP"), "exclude_guest");
	cr_expect_eq(record_on("no-guests", "-e cycles:G").status, 1);
}

Test(refusals, only_a_weak_group_is_split)
{
	const struct run weak = record_on("two-counters", "-e '{cycles,instructions,branches}:W'");

	assert_contains(weak.err, "run apart");
	assert_lacks(sh_ok("perf evlist -g").out, "{");
	expect_failure(record_on("two-counters", "-e '{cycles,instructions,branches}'"),
		       "does not fit in its group");
}

Test(refusals, an_older_kernel_loses_only_what_it_lacks)
{
	const char *attrs = attrs_on("counters linux-5.15", "-W");

	assert_lacks(attrs, "LOST");
	assert_contains(attrs, "build_id: 1");
	assert_contains(attrs, "WEIGHT_STRUCT");
	assert_contains(attrs, "precise_ip: 3");
}

Test(refusals, limits_name_their_sysctl)
{
	const struct run lowered = record_on("", "-F 2000000000");

	cr_expect_eq(lowered.status, 0);
	assert_contains(lowered.err, "sysctl kernel.perf_event_max_sample_rate=2000000000");
	assert_lacks(record_on("", "-F max --strict-freq").err, "sysctl");
	expect_failure(record_on("", "-F 2000000000 --strict-freq"), "Use -F max");
	expect_failure(record_on("", "--call-graph fp,65535"), "kernel.perf_event_max_stack");
}

Test(refusals, a_sandbox_is_asked_for_the_capability_only_if_we_lack_it)
{
	expect_failure(record_on("seccomp", ""), "Allow that system call");
	expect_failure(sh("setpriv --bounding-set=-perfmon,-sys_admin env PRETEND=seccomp "
			  "ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "
			  "LD_PRELOAD=$BUILD/workloads/pretend.so ringspool record true"),
		       "--cap-add PERFMON");
}

#define AS_NOBODY "setpriv --reuid=65534 --regid=65534 --clear-groups "
#define RECORD_OPENLY " ./ringspool record --symbols=none -o open/perf.data "

static void prepare_for_nobody(void)
{
	require_root();
	if (rs_read_number(0, "/proc/sys/kernel/perf_event_paranoid") != 2)
		cr_skip_test("needs kernel.perf_event_paranoid=2, the kernel's default");
	sh_ok("mkdir -m 777 open && cp \"$BUILD/ringspool\" \"$BUILD/workloads/spin\" .");
}

static struct run record_as_nobody(const char *arguments)
{
	return sh(AS_NOBODY RECORD_OPENLY "%s", arguments);
}

Test(refusals, an_ordinary_user_gets_user_space_or_the_setting_to_change)
{
	prepare_for_nobody();
	assert_contains(record_as_nobody("-g ./spin 50").err, "user space only");
	assert_contains(sh_ok("perf evlist -f -i open/perf.data").out, "cpu-clock:u\n");
	assert_contains(sh_ok("perf script -f -i open/perf.data").out, " main+");

	const struct run asked = record_as_nobody("-g -e cpu-clock:u true");

	cr_expect_eq(asked.status, 0, "%s", asked.err);
	assert_lacks(asked.err, "user space only");
	expect_failure(record_as_nobody("-e cpu-clock:k true"), "perf_event_paranoid=1");
	expect_failure(record_as_nobody("--phys-data true"), "--phys-data needs CAP_PERFMON");
	expect_failure(record_as_nobody("--namespaces true"), "--namespaces needs CAP_PERFMON");
	expect_failure(record_as_nobody("-a true"), "perf_event_paranoid=0");
	expect_failure(record_as_nobody("-p $PPID true"), "another user's");
}

Test(refusals, an_ordinary_user_is_told_how_to_get_tracepoints)
{
	/* This lets the user read tracefs, whose mode all mounts share and so must not change. */
	const char *reader = "--inh-caps=+dac_read_search --ambient-caps=+dac_read_search";

	prepare_for_nobody();
	require_tracepoints();
	if (sh(AS_NOBODY "ls /sys/kernel/tracing/events").status)
		expect_failure(record_as_nobody("-e sched:sched_switch true"), "mount -o remount");
	expect_failure(sh(AS_NOBODY "%s" RECORD_OPENLY "-e sched:sched_switch true", reader),
		       "perf_event_paranoid=-1");
	sh_ok(AS_NOBODY "%s" RECORD_OPENLY "-e syscalls:sys_enter_lseek numbered -n 9", reader);
	cr_expect_eq(sh_number("perf script -f -i open/perf.data | grep -c 'fd: 0x00100000'"), 9);
}
