/*
 * Reads the clock that stamps the records. That may be perf's own, the scheduler's clock, which no
 * system call gives. Thread-safe.
 */
#ifndef RS_EVENTS_CLOCK_H
#define RS_EVENTS_CLOCK_H

#include "core/format/features.h"

static inline clockid_t rs_clock_of(const struct perf_event_attr *attr)
{
	return attr->use_clockid ? attr->clockid : RS_CLOCK_PERF;
}

/* Must succeed once before RS_CLOCK_PERF is read. Gives 0 or a negative errno. */
int rs_perf_clock_measure(void);

uint64_t rs_clock_now(clockid_t clock);

/* A time that the clock has certainly reached. perf's clock is known only approximately. */
static inline uint64_t rs_clock_passed(clockid_t clock)
{
	return rs_clock_now(clock) - (clock == RS_CLOCK_PERF ? RS_MILLISECOND : 0);
}

/* Sets the header features that tie the clock to the wall clock, as of now. */
void rs_clock_describe(struct rs_header *header, clockid_t clock);

#endif
