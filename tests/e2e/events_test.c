/* Each kind of event and sample field, recorded for real and read back by stock perf. */
#include "tests/support/record_line.h"

#define RECORD "ringspool record --symbols=none "
#define LSEEK "-e syscalls:sys_enter_lseek "

SCRATCH_SUITE(events);

/* How many lines of `perf script` with these fields match the pattern. */
static uint64_t count_lines(const char *fields, const char *pattern)
{
	return sh_number("perf script -F %s | { grep -cE '%s' || true; }", fields, pattern);
}

Test(events, a_glob_records_each_tracepoint_with_its_fields)
{
	require_tracepoints();
	sh_ok(RECORD "-e 'syscalls:sys_*_lseek,sched:sched_process_exit' numbered -n 50");
	cr_expect_eq(count_lines("event,trace", "sys_enter_lseek: fd: 0x00100000, offset"), 50);
	cr_expect_eq(count_lines("event,trace", "sys_exit_lseek: 0xfffffffffffffff7"), 50);
	cr_expect_geq(count_lines("event,trace", "sched_process_exit: comm=numbered"), 1);
}

Test(events, filters_add_up_and_bind_to_the_events_before_them)
{
	require_tracepoints();
	sh_ok(RECORD
	      "-e syscalls:sys_exit_lseek " LSEEK
	      "--filter 'offset < 5 || offset >= 90' --filter 'offset < 97' numbered -n 100");
	cr_expect_eq(count_lines("event", "sys_enter_lseek"), 12);
	cr_expect_eq(count_lines("event", "sys_exit_lseek"), 100);
}

Test(events, a_count_thins_out_a_tracepoint)
{
	require_tracepoints();
	sh_ok(RECORD LSEEK "-c 10 numbered -p -n 1000");
	/* The kernel keeps a remainder for each thread and CPU, and related threads swap them. */
	const uint64_t samples = count_lines("period,event", "^ +10 ");

	cr_expect(samples >= 97 && samples <= 100, "%lu", samples);
}

Test(events, tracepoints_work_where_tracefs_is_not_mounted)
{
	require_root();
	require_tracepoints();
	sh_ok("unshare --mount sh -c 'umount -a -t tracefs; " RECORD LSEEK "numbered -n 7 && "
	      "! grep -w tracefs /proc/self/mounts'");
	cr_expect_eq(count_lines("event,trace", "fd: 0x00100000"), 7);
}

Test(events, a_leader_samples_the_counts_of_its_group)
{
	require_tracepoints();
	assert_contains(sh_ok(RECORD "-e '{faults/period=10/u,minor-faults:u}:S' watched 1000").err,
			"follow new threads");
	assert_contains(sh_ok("perf evlist -g").out, "{faults/period=10/u,minor-faults:u}");
	/* Each CPU's counter may end up to one period after its last sample. */
	const uint64_t counted = sh_number("perf script -F period,event | "
					   "awk '/minor-faults/ { sum += $1 } END { print sum }'");

	cr_expect(counted > 900 && counted < 1300, "%lu faults", counted);
	cr_expect_lt(count_lines("event", "minor-faults"), 130);
}

Test(events, a_counter_that_cannot_sample_can_be_read)
{
	require_root();
	if (access("/sys/bus/event_source/devices/msr/events/tsc", R_OK))
		cr_skip_test("no msr PMU");
	const struct run alone = sh(RECORD "-e msr/tsc/ true");

	cr_expect_eq(alone.status, 1);
	assert_contains(alone.err, "'{cpu-clock,EVENT}:S'");
	sh_ok(RECORD "-e '{cpu-clock,msr/tsc/}:S' spin 50");
	cr_expect_gt(count_lines("period,event", "[1-9][0-9]+ +msr/tsc/"), 0);
}

/* Each hit of this tracepoint counts as its nanoseconds, so it passes any limit on the rate. */
Test(events, throttling_is_counted_and_timed_everywhere)
{
	require_tracepoints();
	const struct run run =
		sh_ok(RECORD "-e sched:sched_stat_runtime -c 2 --summary summary spin 100");
	const uint64_t throttles = sh_number("perf report -D | grep -c PERF_RECORD_THROTTLE");

	assert_contains(run.err, "throttled");
	assert_contains(run.err, "kernel.perf_event_max_sample_rate");
	assert_lacks(run.err, "lost none");
	cr_expect_eq(sh_number("jq .throttles summary"), throttles);
	cr_expect_eq(sh_number("ringspool stats --json | jq .throttles"), throttles);
	sh_ok("jq -e '.throttled_seconds > 0' summary");
	cr_expect_gt(sh_number("ringspool stats --json | jq .throttled_ns"), 0);
	sh_ok("ringspool report --html page && grep -q Throttled page");
}

Test(events, an_event_that_never_fires_is_named_everywhere)
{
	const struct run run = sh_ok(
		RECORD
		"-e cpu-clock,alignment-faults,faults/period=99999999/ --summary summary spin 50");

	assert_contains(run.err, "'alignment-faults' never fired, since the kernel counted no");
	assert_contains(run.err, "'faults/period=99999999/' never fired, since no whole period");
	assert_lacks(run.err, "multiplexed");
	cr_expect_str_eq(sh_ok("jq -c '[.events[].fired]' summary").out, "[true,false,false]\n");
	cr_expect_eq(sh_number("ringspool stats | grep -c '^Never fired'"), 2);
	sh_ok("ringspool report --html page && grep -q 'Never fired.*alignment-faults' page");
}

Test(events, an_event_whose_samples_were_overwritten_has_fired)
{
	const struct run run =
		sh_ok("taskset -c 0 " RECORD "--overwrite -m 16K --summary summary -e "
		      "cpu-clock/period=100000/u,faults/period=10/u spin 300");

	assert_lacks(run.err, "never fired");
	cr_expect_str_eq(sh_ok("jq -c '[.events[].fired]' summary").out, "[true,true]\n");
}

Test(events, a_set_uid_program_is_counted_and_an_ordinary_exit_is_not)
{
	static const char *const modes[] = { "--symbols=auto", "--symbols=none", "--max-size=50M",
					     "-o - >stream" };

	require_root();
	sh_ok("install -o nobody -m 4755 /bin/sleep privileged");
	require(sh("findmnt -no OPTIONS -T . | grep -qw nosuid").status, "the folder is nosuid");
	for (size_t i = 0; i < RS_COUNT(modes); i++) {
		const struct run run = sh_ok(RECORD "-e cpu-clock --summary summary %s -- "
						    "sh -c 'sleep 0; ./privileged 0.5; sleep 0'",
					     modes[i]);

		cr_expect_eq(sh_number("jq .privileged_execs summary"), 1, "%s", modes[i]);
		assert_contains(run.err, "set-uid");
	}
}

#define PRETEND(traits)                                                                            \
	"LD_PRELOAD=$BUILD/workloads/pretend.so "                                                  \
	"ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 PRETEND='" traits "' "

/* A task's event is enabled on every CPU, and runs on one at a time. That is no multiplexing. */
Test(events, counters_that_always_ran_are_not_called_multiplexed)
{
	static const char *const options[] = { "", "-C 0", "--threads=0/0", "-D 10-40,60-90" };

	require_root();

	for (size_t i = 0; i < RS_COUNT(options); i++) {
		sh_ok(PRETEND("counters") RECORD "-e cycles,instructions %s --summary summary -- "
						 "sh -c 'spin 100 & spin 50; wait'",
		      options[i]);
		cr_expect_eq(sh_number("jq '.multiplexed_percent | ceil' summary"), 0, "%s",
			     options[i]);
	}
}

Test(events, a_counter_whose_interrupt_never_comes_is_no_idle_target)
{
	const struct run run = sh_ok(PRETEND("no-interrupts") RECORD "-e cycles spin 100");

	assert_contains(run.err, "'cycles' never fired, though the count went on");
	assert_lacks(run.err, "lost none");
	assert_lacks(run.err, "idle");
}

Test(events, perfs_clock_is_the_default_only_where_pebs_could_batch)
{
	static const struct {
		const char *traits, *options;
		bool batched;
	} cases[] = {
		{ "counters", "-e cycles:pp -c 100003 -d -W", true },
		{ "counters", "-e cycles:pp,faults -c 100003 --switch-output=1s", true },
		{ "counters", "-e cycles:pp -c 100003 -k mono", false },
		{ "counters", "-e cycles:pp -c 100003 -g", false },
		{ "counters", "-e cycles:pp -F 99", false },
		{ "counters", "-e cycles -c 100003", false },
		{ "", "-c 100003", false },
	};

	pretend_pmus("plain");

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		sh_ok("rm -rf out*; " PRETEND("%s") RECORD "-o out %s true", cases[i].traits,
		      cases[i].options);
		cr_expect_eq(!strstr(sh_ok("perf evlist -v -i out*").out, "use_clockid"),
			     cases[i].batched, "%s", cases[i].options);
	}
}
Test(events, a_series_joins_segments_on_perfs_clock_and_on_the_monotonic_one)
{
	uint64_t samples = 0;

	for (int run = 0; run < 3; run++) {
		sh_ok(RECORD "-e cpu-clock,alignment-faults,faults/period=1/u %s "
			     "--switch-output=100ms -o rig --summary summary spin 300",
		      run == 1 ? "--no-clockid" : "");
		samples += sh_number("jq .samples summary");
	}
	cr_expect_eq(sh_number("ringspool dump -i rig | grep -cE 'cpu-clock|faults'"), samples);
	sh_ok("ringspool stats -i rig --json | jq -e '[.segments[].time.first_ns | values] | . == "
	      "sort'");
	/* Page faults come in the first segment of a run, and hardly in the others. */
	cr_expect_str_eq(sh_ok("ringspool stats --json -i $(ls -d rig.2* | tail -n +2) | jq -c "
			       "'[.events[:3][].never_fired]'")
				 .out,
			 "[false,true,false]\n");
}

Test(events, perfs_clock_is_tied_to_the_time_of_day_and_serves_every_mode)
{
	static const char *const modes[] = { "", "--unwind", "--overwrite",
					     "--switch-output=20K -g" };

	for (size_t i = 0; i < RS_COUNT(modes); i++) {
		const uint64_t before = rs_now(CLOCK_REALTIME) / 1000;

		sh_ok("rm -rf out*; " RECORD
		      "-e cpu-clock --no-clockid %s -o out --summary summary spin 200",
		      modes[i]);
		const uint64_t after = rs_now(CLOCK_REALTIME) / 1000;

		sh_ok("for part in out*; do perf script -i $part -G -F tod,comm,ip,sym; done | "
		      "grep -w spin >samples");
		cr_expect_geq(sh_number("date +%%s%%6N -d \"$(sed -n 1p samples | grep -oE "
					"'20[0-9-]+ [0-9:.]+')\""),
			      before, "%s", modes[i]);
		cr_expect_leq(sh_number("date +%%s%%6N -d \"$(tail -1 samples | grep -oE "
					"'20[0-9-]+ [0-9:.]+')\""),
			      after, "%s", modes[i]);
		cr_expect_eq(sh_number("ringspool stats -i out --json | jq .samples"),
			     sh_number("jq .samples summary"));
		cr_expect_eq(sh_number("jq .stacks.no_time summary"), 0);
	}
}

Test(events, a_recorder_that_asks_for_build_ids_costs_us_no_names)
{
	sh_ok(RECORD "--no-buildid-mmap -e cpu-clock:u -- " RECORD
		     "-e cpu-clock:u -o inner spin 100");
	cr_expect_gt(count_lines("ip,sym", "spin_"), 50);
}

Test(events, a_breakpoint_sees_each_write)
{
	require(!access("/sys/bus/event_source/devices/breakpoint", R_OK), "no breakpoints");
	sh_ok(RECORD "-e mem:0x10000000/8:w:u watched 123");
	cr_expect_eq(count_lines("ip,sym", "watched_step"), 123);

	const struct run crooked = sh(RECORD "-e mem:0x10000001/8:w:u true");

	cr_expect_eq(crooked.status, 1);
	assert_contains(crooked.err, "Align the address");
}

Test(events, an_existing_uprobe_gives_its_arguments)
{
	require_root();
	require_tracepoints();
	require(!access("/sys/kernel/tracing/uprobe_events", W_OK), "no uprobes");
	/* Its name is made of modifiers' letters. */
	sh_ok("cp \"$BUILD/workloads/watched\" mine && group=ringspool_test_$$ && "
	      "trap 'echo -:$group/peek >>/sys/kernel/tracing/uprobe_events' EXIT && "
	      "perf probe -x ./mine $group:peek='watched_step number' && " RECORD
	      "-e $group:peek ./mine 40");
	cr_expect_eq(count_lines("event,trace", ":peek: .*number=[0-9]+$"), 40);
	cr_expect_eq(count_lines("event,trace", "number=39$"), 1);
}

Test(events, samples_hold_the_fields_that_were_asked_for)
{
	require_root();
	sh_ok(RECORD "-e faults/name=touch/u -c 1 -d --phys-data --data-page-size --code-page-size "
		     "-W --transaction -I --user-regs --all-cgroups -k boottime watched 64");
	cr_expect_eq(count_lines("event,addr", "touch: +20[0-9a-f]{3}000( |$)"), 64);
	cr_expect_eq(count_lines("ip,sym,code_page_size", "watched_step +[0-9]+[KM]"), 65);
	cr_expect_eq(count_lines("ip,sym,iregs,uregs", "watched_step.*ABI:2.*ABI:2"), 65);
	assert_contains(sh_ok("perf report --header-only").out, "clockid: boottime");
	assert_contains(sh_ok("perf report --stdio --sort cgroup").out, "100.00%  /");
}

Test(events, each_event_has_its_own_call_graph)
{
	sh_ok(RECORD "-g -e faults/period=1,call-graph=dwarf,name=deep/u "
		     "-e faults/period=1,call-graph=no,name=flat/u watched 10");
	cr_expect_eq(count_lines("event", "flat"), count_lines("event", "deep"));
	cr_expect_eq(
		sh_number("perf script -F event,ip,sym | grep -A1 watched_step | grep -cw main"),
		11);
	cr_expect_eq(count_lines("event,ip,sym", "flat:.*watched_step"), 11);
}

Test(events, switches_namespaces_and_thread_counts_are_recorded)
{
	require_root();
	sh_ok(RECORD "-e faults -s --switch-events --namespaces sh -c 'sleep 0.05; true'");
	const char *records = sh_ok("perf report -D").out;

	assert_contains(records, "PERF_RECORD_SWITCH OUT");
	assert_contains(records, "PERF_RECORD_NAMESPACES");
	assert_contains(records, "PERF_RECORD_READ");
}

/* Two clocks with the names that a hybrid CPU's events have. */
Test(events, a_report_takes_the_cycles_of_both_kinds_of_core_as_one_event)
{
	sh_ok(RECORD
	      "-e \"cpu-clock/name='cpu_core/cycles/'/,task-clock/name='cpu_atom/cycles/'/\" "
	      "spin 100");
	cr_assert_eq(sh_number("perf script -F event | sort -u | wc -l"), 2);
	cr_assert_eq(sh_number("ringspool report --event cycles --folded --weight samples | "
			       "awk '{ all += $NF } END { print all }'"),
		     sh_number("perf script -F event | wc -l"));
}
