/* Several seeds in one recording, as stock perf reads them. */
#include "tests/support/harness.h"

SCRATCH_SUITE(state_dump);

Test(state_dump, a_named_thread_has_the_mappings_of_a_later_snapshot)
{
	/* One small ring, so that the thread's birth is before the second snapshot's samples. */
	sh_ok("mkfifo ctl ack; cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' "
	      "/proc/self/status); "
	      "taskset -c $cpu ringspool record -e cpu-clock:u --overwrite -m 1 "
	      "--control fifo:ctl,ack prefork");
	const char *places = sh_ok("perf report --stdio --comms named --sort dso").out;

	assert_contains(places, "libm.so");
	assert_lacks(places, "[unknown]");
}
