/* Tests that change the whole machine, and so run only under scripts/guest. */
#ifndef TESTS_GUEST_H
#define TESTS_GUEST_H

#include "tests/support/harness.h"

/*
 * As scratch_enter(), on a machine that is as it booted. $CPUS is their number, $LAST the highest,
 * and $NOBODY runs a command as an ordinary user with the usual limits.
 */
void guest_enter(void);
#define GUEST_SUITE(name) TestSuite(name, .init = guest_enter, .fini = scratch_leave)

/* Small rings, since emulation takes long to clear large ones. */
#define RECORD_NUMBERED                                                                            \
	"ringspool record -m 256K --summary summary.json -e syscalls:sys_enter_lseek "             \
	"--filter 'fd >= 0x100000 && fd < 0x200000'"

#define GUEST_SCRIPTS "\"$SOURCE\"/tests/guest/"

uint64_t guest_cpus(void);
bool linux_is_at_least(const char *version);
struct json_object *guest_summary(void);
/* What stock perf finds in the recording, as checked by `check-numbered ARGUMENTS`. */
uint64_t numbered_in(const char *recording, const char *arguments);

/*
 * Runs a command line that records with --summary summary.json. On a busy host the guest can be so
 * slow that --unwind gives up waiting for a binary. If the summary says so, it tries twice more.
 */
void record_patiently(const char *line);

/* What fold-stacks printed has both leaves, each under all of its callers, and nothing else. */
void assert_whole_spin_stacks(const char *stacks);

#endif
