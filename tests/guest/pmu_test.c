/*
 * Hardware events in the arm64 guest, whose PMU is served by the kernel's own driver. Recordings,
 * and what arm64 perf finds in them, are left in $SHARE for from_arm_test.c.
 */
#include "tests/guest/guest.h"

GUEST_SUITE(pmu);

#define RECORD "ringspool record -m 1M --summary summary.json "
#define PERF_RECORD "perf record -q -N --no-bpf-event "
#define CYCLES "-e cycles:u -c 2000000 "

/* The copy of the workload goes with the guest, so a later reader has only what was kept. */
static void record_and_keep(const char *name, const char *options)
{
	setenv("OPTIONS", options, 1);
	record_patiently("cp $BUILD/workloads/spin . && " RECORD CYCLES
			 "--symbols=all $OPTIONS -- ./spin 1500");
	sh_ok(GUEST_SCRIPTS "fold-stacks perf perf.data >by-perf && " GUEST_SCRIPTS
			    "fold-stacks ringspool perf.data | diff by-perf - >&2");
	assert_whole_spin_stacks(sh_ok("cat by-perf").out);
	cr_assert_eq(sh_number("perf script -G -F event | grep -c cycles:u"),
		     json_number_at(guest_summary(), "/samples"));
	sh_ok("cp -r perf.data $SHARE/%1$s && cp by-perf $SHARE/%1$s.stacks", name);
}

Test(pmu, frame_pointers_give_the_stacks_that_perf_finds)
{
	record_and_keep("fp", "-g");
}

Test(pmu, stack_dumps_give_the_stacks_that_perf_finds)
{
	record_and_keep("dwarf", "--call-graph dwarf,4096");
}

Test(pmu, stacks_that_are_unwound_while_recording_are_whole)
{
	record_and_keep("unwind", "--unwind -z");
}

Test(pmu, perfs_own_recording_gives_the_stacks_that_perf_finds)
{
	sh_ok(PERF_RECORD CYCLES
	      "-g -o $SHARE/perf -- spin 1500 && " GUEST_SCRIPTS
	      "fold-stacks perf $SHARE/perf >$SHARE/perf.stacks && " GUEST_SCRIPTS
	      "fold-stacks ringspool $SHARE/perf | diff $SHARE/perf.stacks - >&2");
	assert_whole_spin_stacks(sh_ok("cat $SHARE/perf.stacks").out);
}

/* What the first event asks of the PMU, and which registers its samples hold. */
static const char *hardware_fields(const char *recording)
{
	return sh_ok("perf evlist -v -i %s | sed -n 1p | grep -oE '\\b(type|config|freq|precise_ip|"
		     "exclude_(user|kernel|hv)|sample_(regs|stack)_\\w+|sample_freq }): \\w+'",
		     recording)
		.out;
}

Test(pmu, events_ask_of_the_pmu_what_perfs_do)
{
	static const char *const options[] = {
		"-g", "-e armv8_pmuv3/cpu_cycles/u -I --call-graph dwarf"
	};

	/* Neither recorder then reads the kernel's symbols, which is slow under emulation. */
	sh_ok("sysctl kernel.kptr_restrict=2");
	for (size_t i = 0; i < RS_COUNT(options); i++) {
		sh_ok(RECORD "--symbols=none -F 10 %1$s true && " PERF_RECORD
			     "-B -o stock -F 10 %1$s true",
		      options[i]);
		const char *ours = hardware_fields("perf.data"), *perfs = hardware_fields("stock");

		cr_assert_str_eq(ours, perfs);
	}
}

Test(pmu, the_default_event_is_cycles_and_sees_the_kernel)
{
	sh_ok(RECORD "-F 200 -g -- dd if=/dev/zero of=/dev/null bs=1M count=300");
	assert_contains(sh_ok("perf evlist").out, "cycles");
	assert_contains(sh_ok("ringspool report --folded").out, "vfs_read");
	cr_assert(json_bool_at(sh_json("ringspool doctor --json"), "/checks/counters/works"));
}

Test(pmu, what_the_pmu_lacks_is_refused_with_the_cause)
{
	assert_contains(sh(RECORD "-e cache-misses true").err, "does not support it");
	assert_contains(sh(RECORD "-e cycles -b true").err, "Leave out -b");
	assert_contains(sh(RECORD "-e '{r11,r11,r11,r11,r11,r11,r11,r11}' true").err,
			"does not fit in its group");
}

/* The PMU has 7 counters, so each of 14 events is without one for about half of its time. */
#define TOO_MANY "-e $(yes r11:u | head -n 14 | paste -sd,) "

Test(pmu, multiplexing_is_said_and_is_as_much_as_perf_stat_finds)
{
	assert_contains(sh_ok(RECORD "--symbols=none -c 50000000 " TOO_MANY "spin 1500").err,
			"multiplexed");
	const double ours =
		json_object_get_double(json_at(guest_summary(), "/multiplexed_percent"));
	const uint64_t perfs = sh_number("perf stat -x, " TOO_MANY "spin 500 2>&1 | "
					 "awk -F, '{ sum += 100 - $5 } END { print sum / NR }'");

	cr_assert_float_eq(ours, perfs, 5, "%g%% against %ju%%", ours, perfs);
	assert_contains(sh_ok("ringspool stats").out, "Multiplexed");
}

/* Event 0 counts the writes to a register that Linux never writes to. */
Test(pmu, an_event_that_never_fires_is_named_and_events_that_fit_are_not_multiplexed)
{
	struct json_object *summary;
	const char *said;
	int tries = 6;

	/* Now and then QEMU lets this counter overflow, and the kernel counts a whole period. */
	do {
		said = sh_ok(RECORD "--symbols=none " CYCLES "-e r0:u spin 300").err;
		summary = guest_summary();
	} while (json_number_at(summary, "/events/1/count") && --tries);
	assert_contains(said, "'r0:u' never fired");
	assert_lacks(said, "multiplexed");
	cr_assert(json_bool_at(summary, "/events/0/fired"));
	cr_assert_not(json_bool_at(summary, "/events/1/fired"));
	assert_contains(sh_ok("ringspool stats").out, "Never fired");
}
