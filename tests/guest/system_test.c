/* Recording the whole machine, cgroups and users. */
#include "tests/guest/guest.h"

GUEST_SUITE(system);

#define BUSY_EVENTS                                                                                \
	"-e raw_syscalls:sys_enter %1$s -e sched:sched_switch %1$s -e sched:sched_waking %1$s "    \
	"-e io_uring:io_uring_complete %1$s -e io_uring:io_uring_submit_* %1$s "
#define RECORD_ALL "ringspool record -a --summary summary.json "

/*
 * A loop would keep a worker writing without pause. Without one, a worker writes once a second, and
 * each time makes some tens of events.
 */
static void assert_no_runaway(void)
{
	struct json_object *summary = guest_summary();
	const uint64_t seconds = json_number_at(summary, "/seconds") + 1;
	const uint64_t workers = json_object_array_length(json_at(summary, "/workers"));

	cr_assert_gt(json_number_at(summary, "/samples"), 0);
	cr_assert_eq(json_number_at(summary, "/lost_samples"), 0);
	cr_assert_lt(json_number_at(summary, "/writes"), 4 * seconds * workers + 100, "%s",
		     json_object_to_json_string(summary));
}

Test(system, tracing_our_own_writes_does_not_run_away)
{
	sh_ok(RECORD_ALL "-m 512K " BUSY_EVENTS "-- sleep 3", "");
	assert_no_runaway();
}

/* Buffered writes of several rings, so that io-wq threads make them. */
#define WITH_IO_WQ "--threads=numa -o /dev/shm/all "

static void assert_others_alone_are_recorded(void)
{
	const char *names = sh_ok("perf script -i /dev/shm/all -F comm | sort -u").out;

	assert_contains(names, "sleep");
	assert_lacks(names, "rs-");
	assert_lacks(names, "iou-wrk");
	sh_ok("! perf script -i /dev/shm/all -F tid | grep -w $(<recorder); rm -r /dev/shm/all*");
}

#define NOTE_RECORDER "-- sh -c 'echo $PPID >recorder; sleep 2'"

Test(system, exclude_perf_leaves_out_all_our_threads)
{
	sh_ok(RECORD_ALL WITH_IO_WQ "-m 512K -e sched:sched_switch " NOTE_RECORDER);
	const char *names = sh_ok("perf script -i /dev/shm/all -F comm | sort -u").out;

	assert_contains(names, "rs-worker");
	assert_contains(names, "iou-wrk");
	sh_ok(RECORD_ALL WITH_IO_WQ "-m 512K " BUSY_EVENTS NOTE_RECORDER, "--exclude-perf");
	assert_others_alone_are_recorded();
}

Test(system, rings_that_wake_for_each_record_leave_us_out_unasked)
{
	const struct run run =
		sh_ok(RECORD_ALL WITH_IO_WQ "-m 512K --no-buffering -e raw_syscalls:sys_enter "
					    "-e io_uring:io_uring_complete " NOTE_RECORDER);

	assert_contains(run.err, "--exclude-perf");
	assert_others_alone_are_recorded();
}

Test(system, exclude_perf_works_in_a_pid_namespace)
{
	sh_ok("unshare --pid --fork --mount-proc " RECORD_ALL WITH_IO_WQ
	      "-m 512K -e raw_syscalls:sys_enter --exclude-perf -- sleep 1");
	const char *names =
		sh_ok("perf script -i /dev/shm/all -F comm | sort -u; rm -r /dev/shm/all").out;

	assert_contains(names, "sleep");
	assert_lacks(names, "ringspool");
	assert_lacks(names, "rs-");
}

/* Only the events made inside the cgroup at $root/in are there, and so each just once. */
static void check_cgroup(const char *mount, const char *name)
{
	sh_ok("unshare --mount bash -e <<'END'\n%s\nmkdir $root/in\n" RECORD_NUMBERED
	      " --threads=numa -G %s -- sh -c \"numbered -t 4 -n 70; echo 0 "
	      ">$root/in/cgroup.procs; "
	      "numbered -t 4 -p -n 50\"\nrmdir $root/in\nEND",
	      mount, name);
	numbered_in("perf.data", "all 4 50");
}

Test(system, a_cgroup_of_either_version_is_recorded_alone)
{
	check_cgroup("root=/sys/fs/cgroup", "/sys/fs/cgroup/in");
	check_cgroup("root=$PWD/v1; mkdir v1; mount -t cgroup -o perf_event none v1", "in");
}

Test(system, cgroups_go_to_the_events_in_order)
{
	sh_ok("unshare --mount " SCRIPTS "record-cgroups");
	cr_assert_str_eq(sh_ok("perf script -F event | sort | uniq -c | sort -n | xargs").out,
			 "3 in_a: 5 in_b: 8 anywhere:\n");
}

Test(system, a_users_processes_are_recorded_until_they_have_gone)
{
	sh_ok("mkfifo -m 666 go; $NOBODY sh -c ': >ready; read _ <go; numbered -t 4 -p -n 50' & "
	      "until [ -e ready ]; do sleep 0.1; done; " RECORD_NUMBERED
	      " --threads=numa -u nobody "
	      "-- sh -c 'numbered -t 4 -n 70; echo >go; exec sleep 800'");
	cr_assert_str_eq(json_string_at(guest_summary(), "/end"), "targets");
	numbered_in("perf.data", "all 4 50");
}
