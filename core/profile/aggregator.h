/* One thread's share of a profile. */
#ifndef RS_PROFILE_AGGREGATOR_H
#define RS_PROFILE_AGGREGATOR_H

#include "core/profile/profile.h"
#include "core/unwind/resolver.h"

#include <pthread.h>

struct rs_aggregator {
	struct rs_profile *profile;
	pthread_mutex_t *profile_lock; /* for its counts */
	struct rs_profile_options options;
	bool in_order; /* the history is no further than the record in hand */
	struct rs_profile_counts counts;
	struct rs_map last_reads; /* by event id */
	uint32_t row_hints[4096]; /* indexes in its rows, which may be stale */
	struct rs_resolver resolver;
};

/* NULL when out of memory. */
struct rs_aggregator *rs_aggregator_create(struct rs_profile *profile,
					   pthread_mutex_t *profile_lock);
void rs_aggregator_destroy(struct rs_aggregator *aggregator);

/* An rs_record_visitor. */
int rs_aggregator_visit(void *context, const struct rs_record *record);

/* Adds all that it still holds to the profile, once no other thread counts. */
int rs_aggregator_finish(struct rs_aggregator *aggregator);

/* Samples carry the counts of a group, as with `:S`. Their differences need time order. */
static inline bool rs_event_reads_counts(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID;
}

/* Gives 0 or -ENOMEM, and needs rs_profile_counts_deinit() either way. */
int rs_profile_counts_init(struct rs_profile_counts *counts, const struct rs_profile *profile);
void rs_profile_counts_deinit(struct rs_profile_counts *counts);

#endif
