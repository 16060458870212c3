/* Recording the `numbered` workload, and checking the result with stock perf. */
#ifndef TESTS_NUMBERED_H
#define TESTS_NUMBERED_H

#include "tests/support/harness.h"

/* Its events alone, and no time spent on symbols. */
#define RECORD_NUMBERED                                                                            \
	"ringspool record --symbols=none --summary summary.json "                                  \
	"-e syscalls:sys_enter_lseek --filter 'fd >= 0x100000' "

#define SEGMENTS "perf.data.2???????????????"
/* For a workload script: asks for a snapshot, and waits until it is done. */
#define SNAPSHOT "echo snapshot > ctl; head -c 5 ack > /dev/null; "
#define CONTROLLED "mkfifo ctl ack; " RECORD_NUMBERED "--control fifo:ctl,ack "

/* Shell functions to put before a command line. */
#define NUMBERED_SHELL                                                                             \
	". " SCRIPTS "waiting.sh; "                                                                \
	"events() { for r; do perf script -i \"$r\" -F trace:trace -G; done; }; "

/*
 * How many events stock perf finds in the recordings, in a row; `mode` is check-numbered's. Workers
 * switch segment one by one, so only a pinned thread's events are in order across segments.
 */
uint64_t perf_finds(const char *recordings, const char *mode, int threads, uint64_t events);

struct json_object *summary_read(void);

/* The numbered_ suites' .init. */
void numbered_enter(void);
#define NUMBERED_SUITE(name) TestSuite(name, .init = numbered_enter, .fini = scratch_leave)

#endif
