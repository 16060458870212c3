/* Counts the lost samples that fall within a profile's events, CPUs and times. */
#ifndef RS_PROFILE_LOST_SAMPLES_H
#define RS_PROFILE_LOST_SAMPLES_H

#include "core/profile/profile.h"

/* If they do, a recording with loss is read twice, so a pipe must have been saved. */
static inline bool rs_lost_samples_need_times(const struct rs_profile_options *options)
{
	return options->timeline || (options->slice && !rs_slice_is_everything(options->slice));
}

/* After a recording's samples: adds its loss to the profile's totals and timelines. */
int rs_lost_samples_count(struct rs_profile *profile, struct rs_reader *reader,
			  struct ringspool_error *error);

#endif
