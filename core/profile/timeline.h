/* Samples and loss by CPU and time, in buckets that widen as the span grows. For one thread. */
#ifndef RS_PROFILE_TIMELINE_H
#define RS_PROFILE_TIMELINE_H

#include "core/base/cpumask.h"

#define RS_TIMELINE_BUCKETS 400

enum rs_timeline_measure {
	RS_TIMELINE_SAMPLES,
	RS_TIMELINE_LOST,
	RS_TIMELINE_MEASURES,
};

/* A time's bucket is (time >> shift) % RS_TIMELINE_BUCKETS, until the timeline is straightened. */
struct rs_timeline_row {
	uint64_t counts[RS_TIMELINE_MEASURES][RS_TIMELINE_BUCKETS];
};

/* Zeroed means empty. */
struct rs_timeline {
	uint64_t first;
	uint64_t last; /* 0 while it is empty */
	unsigned int shift;
	bool is_straight;
	struct rs_timeline_row *rows[RS_MAX_CPUS + 1]; /* by CPU plus one; NULL if it has nothing */
};

/* These give 0 or -ENOMEM. A time of 0 is no time, and is left out. */
int rs_timeline_add(struct rs_timeline *timeline, enum rs_timeline_measure measure, int32_t cpu,
		    uint64_t time, uint64_t count);
/* Spreads `count` evenly over the times. */
int rs_timeline_spread(struct rs_timeline *timeline, enum rs_timeline_measure measure, int32_t cpu,
		       struct rs_time_bounds times, uint64_t count);
int rs_timeline_merge(struct rs_timeline *into, const struct rs_timeline *from);

/* Makes it reach to a time, which is not 0. */
void rs_timeline_cover(struct rs_timeline *timeline, uint64_t time);

/* Moves the earliest bucket to the start of each row, and gives their number. Add no more. */
size_t rs_timeline_straighten(struct rs_timeline *timeline);
void rs_timeline_deinit(struct rs_timeline *timeline);

#endif
