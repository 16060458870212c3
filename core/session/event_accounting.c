#include "core/session/event_accounting.h"

/* So many periods on each CPU with no sample cannot be chance. */
#define MANY_PERIODS 4

/* A benchmark's source has no events of the kernel's. */
static size_t kernel_event_count(const struct rs_capture *capture)
{
	return capture->source->ops->read_totals ? capture->header.event_count : 0;
}

struct rs_counter_times rs_hardware_times(const struct rs_capture *capture)
{
	struct rs_counter_times sum = { 0 };

	for (size_t i = 0; i < kernel_event_count(capture); i++)
		if (rs_needs_counter(&capture->header.events[i].attr))
			rs_counter_times_add(
				&sum, capture->source->ops->read_totals(capture->source, i).times);
	return sum;
}

static enum rs_event_outcome outcome_of(const struct rs_capture *capture, size_t index,
					const struct rs_event_totals *totals)
{
	const struct perf_event_attr *attr = &capture->header.events[index].attr;
	const uint64_t periods = MANY_PERIODS * rs_cpumask_count(&capture->plan.monitored);

	if (totals->failed || (totals->times.enabled && !totals->times.running))
		return RS_EVENT_HAD_NO_COUNTER;
	if (capture->sampled[index] || totals->lost)
		return RS_EVENT_FIRED;
	if (!totals->count)
		return RS_EVENT_DID_NOT_OCCUR;
	/* The samples of a flight recorder may have been overwritten before we saw them. */
	if (!attr->sample_period || capture->config->events->list[index].ring == RS_RING_OVERWRITE)
		return RS_EVENT_FIRED;
	/* Each task counts its period for itself, so a count proves little for many tasks. */
	const bool overdue =
		attr->freq ? totals->times.running * attr->sample_freq / RS_SECOND >= periods
			   : totals->count / attr->sample_period >= periods;

	return rs_needs_counter(attr) && overdue ? RS_EVENT_HAD_NO_INTERRUPT : RS_EVENT_TOO_RARE;
}

size_t rs_list_event_status(const struct rs_capture *capture, struct rs_event_status **list)
{
	size_t count = 0;

	*list = calloc(kernel_event_count(capture) + 1, sizeof(**list));
	for (size_t i = 0; *list && i < kernel_event_count(capture); i++) {
		const struct perf_event_attr *attr = &capture->header.events[i].attr;

		if (rs_is_dummy(attr))
			continue;
		const struct rs_event_totals totals =
			capture->source->ops->read_totals(capture->source, i);

		(*list)[count++] = (struct rs_event_status){
			.name = capture->config->events->list[i].name,
			.outcome = outcome_of(capture, i, &totals),
			.count = totals.count,
			.times = rs_needs_counter(attr) ? totals.times
							: (struct rs_counter_times){ 0 },
		};
	}
	return count;
}
