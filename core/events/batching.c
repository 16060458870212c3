#include "core/events/batching.h"

#include "core/events/pmu.h"
#include "core/format/header.h"

/* With any of these in its samples, an event needs an interrupt for each. */
#define SOFTWARE_FIELDS                                                                            \
	(PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_STACK_USER |     \
	 PERF_SAMPLE_CGROUP | PERF_SAMPLE_DATA_PAGE_SIZE)

static bool could_be_batched(const struct perf_event_attr *attr)
{
	return rs_needs_counter(attr) && attr->precise_ip && !attr->freq && attr->sample_period &&
	       !(attr->sample_type & SOFTWARE_FIELDS);
}

void rs_events_choose_clock(struct rs_events *events)
{
	bool batched = false;

	if (events->clock_named)
		return;
	for (size_t i = 0; i < events->count; i++)
		batched |= could_be_batched(&events->list[i].attr);
	batched = batched && rs_pmu_has_pebs();
	for (size_t i = 0; i < events->count; i++) {
		events->list[i].attr.use_clockid = !batched;
		events->list[i].attr.clockid = batched ? 0 : CLOCK_MONOTONIC;
	}
}
