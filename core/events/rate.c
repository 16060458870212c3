#include "core/events/rate.h"

#include "core/base/files.h"

#include <inttypes.h>

#define TOO_FAST                                                                                   \
	"%" PRIu64 " samples a second are more than the %" PRIu64 " that the kernel allows. "
#define REMEDY "sudo sysctl %skernel.perf_event_max_sample_rate=%" PRIu64

/* The kernel's own default, for where /proc/sys is hidden. */
#define USUAL_LIMIT 100000

/* The kernel lets nobody change the rate while its limit on the CPU time of sampling is off. */
static const char *sysctl_needed_first(void)
{
	return rs_read_number(25, "/proc/sys/kernel/perf_cpu_time_max_percent") % 100
		       ? ""
		       : "kernel.perf_cpu_time_max_percent=25 ";
}

int rs_events_limit_rate(struct rs_events *events, const struct rs_notices *notices,
			 struct ringspool_error *error)
{
	const uint64_t limit = (uint64_t)rs_read_number(
		USUAL_LIMIT, "/proc/sys/kernel/perf_event_max_sample_rate");
	uint64_t highest = 0;
	int lowered = 0;

	for (size_t i = 0; i < events->count; i++) {
		struct perf_event_attr *attr = &events->list[i].attr;

		if (!attr->freq || attr->sample_freq <= limit)
			continue;
		if (attr->sample_freq != RS_FREQUENCY_MAX)
			highest = rs_max(highest, attr->sample_freq);
		attr->sample_freq = limit;
		lowered++;
	}
	if (highest && events->strict_frequency)
		return rs_fail(error, -ERANGE, TOO_FAST "Use -F max, or run: " REMEDY, highest,
			       limit, sysctl_needed_first(), highest);
	if (highest)
		rs_notify(notices, RS_NOTICE_WARNING,
			  TOO_FAST "Sampling at that limit; to raise it: " REMEDY, highest, limit,
			  sysctl_needed_first(), highest);
	return lowered;
}
