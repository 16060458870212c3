#include "core/profile/lost_samples.h"

#include "core/profile/ranges.h"

/* Loss that names no event goes to the first one that is counted. */
static uint32_t counted_as(const struct rs_profile *profile, uint32_t event)
{
	const uint32_t *events = profile->options.events;

	if (event < profile->header->event_count)
		return events ? events[event] : event;
	for (size_t i = 0; events && i < profile->header->event_count; i++)
		if (events[i] != RS_NO_EVENT)
			return events[i];
	return 0;
}

/* The samples that were lost before a time, if they were lost at an even rate. */
static uint64_t lost_before(const struct rs_lost_stretch *stretch, uint64_t time)
{
	const struct rs_time_bounds times = stretch->times;

	if (time <= times.first || time >= times.last)
		return time <= times.first ? 0 : stretch->samples;
	return rs_share_of(stretch->samples, time - times.first, times.last - times.first);
}

static int count_range(struct rs_profile *profile, const struct rs_lost_stretch *stretch,
		       struct rs_time_range range)
{
	const uint64_t lost = lost_before(stretch, range.last + (range.last < UINT64_MAX)) -
			      lost_before(stretch, range.first);
	const struct rs_time_bounds times = { rs_max(stretch->times.first, range.first),
					      rs_min(stretch->times.last, range.last) };

	profile->lost_samples += lost;
	profile->lost_by_event[stretch->event] += lost;
	profile->loss_is_estimate |= lost && lost < stretch->samples;
	if (!lost || stretch->event >= profile->counts.timeline_count)
		return 0;
	return rs_timeline_spread(&profile->counts.timelines[stretch->event], RS_TIMELINE_LOST,
				  stretch->cpu, times, lost);
}

/* Ranges may overlap, so they are taken in order, and each begins after those before it. */
static int count_in_ranges(struct rs_profile *profile, const struct rs_lost_stretch *stretch)
{
	const struct rs_slice *slice = profile->options.slice;
	struct rs_time_range range;
	int result = 0;

	for (uint64_t from = 0; !result && rs_slice_next_range(slice, from, &range);
	     from = range.last + 1) {
		/* 100% is the time of the last sample, and stands for the end of the recording. */
		if (range.last == profile->counts.last_time + profile->shift)
			range.last = UINT64_MAX;
		result = count_range(profile, stretch, range);
		if (range.last == UINT64_MAX)
			break;
	}
	return result;
}

static int count_stretch(void *context, const struct rs_lost_stretch *found)
{
	struct rs_profile *profile = context;
	const struct rs_slice *slice = profile->options.slice;
	struct rs_lost_stretch stretch = *found;

	if ((stretch.event = counted_as(profile, stretch.event)) == RS_NO_EVENT)
		return 0;
	profile->loss_is_lower_bound |= slice && ((slice->by_cpu && stretch.cpu < 0) ||
						  (slice->range_count && !stretch.times.last));
	if (slice && slice->by_cpu && !rs_cpumask_has(&slice->cpus, stretch.cpu))
		return 0;
	profile->has_untimed_loss |= stretch.is_untimed;
	if (stretch.times.last) {
		stretch.times.first += profile->shift;
		stretch.times.last += profile->shift;
	}
	if (slice && slice->range_count)
		return count_in_ranges(profile, &stretch);
	return count_range(profile, &stretch, (struct rs_time_range){ 0, UINT64_MAX });
}

/* Samples that a worker could not write are all under one event, and have no time. */
static bool divides_dropped_samples(const struct rs_profile *profile)
{
	const struct rs_profile_options *options = &profile->options;
	struct rs_metadata metadata;
	bool divides = options->slice && options->slice->range_count;

	for (size_t i = 0; options->events && i < profile->header->event_count; i++)
		divides |= options->events[i] == RS_NO_EVENT;
	return divides && rs_metadata_get(profile->own_header, &metadata) &&
	       metadata.dropped_samples;
}

int rs_lost_samples_count(struct rs_profile *profile, struct rs_reader *reader,
			  struct ringspool_error *error)
{
	const struct rs_profile_options *options = &profile->options;
	const struct rs_losses *losses = &profile->counts.losses;
	const uint64_t before = profile->lost_samples;
	int result = rs_lost_samples_need_times(options)
			     ? rs_losses_place(losses, reader, count_stretch, profile, error)
			     : rs_losses_visit(losses, profile->own_header, count_stretch, profile);

	profile->loss_is_estimate |= divides_dropped_samples(profile);
	if (!result && profile->lost_samples > before && options->lost &&
	    (result = options->lost(options->context, profile->lost_samples - before,
				    (profile->counts.last_time ?: losses->end) +
					    profile->wall_shift)))
		return rs_fail(error, result, "cannot write the lost samples: %m");
	return result;
}
