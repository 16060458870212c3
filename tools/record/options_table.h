/* The ids in the option table of `ringspool record`. A --no-OPTION form has the negated id. */
#ifndef RS_TOOLS_RECORD_OPTIONS_TABLE_H
#define RS_TOOLS_RECORD_OPTIONS_TABLE_H

#include "tools/record/options.h"

#define RECORD_MOST_OPTIONS 128

enum record_option_id {
	RECORD_REFUSED,
	RECORD_NO_EFFECT, /* asks for what we always do, or switches off what we never do */

	/* Events */
	RECORD_EVENT,
	RECORD_TRIGGER,
	RECORD_FILTER,
	RECORD_EXCLUDE_SELF,
	RECORD_FREQUENCY,
	RECORD_COUNT,
	RECORD_CLOCK,

	/* What samples hold */
	RECORD_STACKS,
	RECORD_CALL_GRAPH,
	RECORD_PERIOD,
	RECORD_TIMESTAMP,
	RECORD_BUILD_IDS,
	RECORD_ANY_BRANCH,
	RECORD_BRANCH_FILTER,
	RECORD_USER_REGISTERS,
	RECORD_INTERRUPT_REGISTERS,

	/* Targets */
	RECORD_CPUS,
	RECORD_PIDS,
	RECORD_TIDS,
	RECORD_USER,
	RECORD_CGROUPS,
	RECORD_NO_INHERIT,

	/* Output */
	RECORD_OUTPUT,
	RECORD_SUMMARY,
	RECORD_COMPRESSION,
	RECORD_SYMBOLS,
	RECORD_MAX_SIZE,
	RECORD_KEEP_SIZE,
	RECORD_SWITCH_OUTPUT,
	RECORD_SWITCH_MAX_FILES,
	RECORD_SYNTH,

	/* The recorder */
	RECORD_THREADS,
	RECORD_AFFINITY,
	RECORD_IO,
	RECORD_RING_SIZE,
	RECORD_REALTIME,
	RECORD_DELAY,
	RECORD_DURATION,
	RECORD_CONTROL,
	RECORD_QUIET,
	RECORD_VERBOSE,
};

/* Options that only set a flag need no case in the parser, since their id says which flag. */
#define RECORD_FIRST_FIELD 256                        /* plus a PERF_SAMPLE_* bit's number */
#define RECORD_FIRST_SWITCH (RECORD_FIRST_FIELD + 64) /* plus a bool's offset in record_options */

#endif
