/* Linux 6.1 starts with O_DIRECT writes from the ring, and must leave them before a stall. */
#include "tests/guest/guest.h"

GUEST_SUITE(stall);

Test(stall, a_frozen_file_system_costs_no_samples)
{
	sh_ok("$SOURCE/tests/scripts/stall 8 " RECORD_NUMBERED
	      " -m 2M --call-graph dwarf,8192 -o disk/out -- "
	      "sh -c '(sleep 3; touch started) & exec numbered -p -n 2500 -r 250'");
	numbered_in("disk/out", "all 1 2500");
}

Test(stall, whole_cpus_are_unwound_while_recording)
{
	record_patiently("ringspool record -a -e cpu-clock -F 99 --unwind --summary summary.json "
			 "-- spin 1500");
	cr_assert_gt(sh_number("perf script -F ip,sym | grep -c spin_outer"), 20);
}
