/* Resolves and counts samples on one thread, to be merged into the profile. */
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
	bool filtered; /* by task, binary or function */

	struct rs_profile_counts counts;
	struct rs_map last_reads; /* by event id */
	struct rs_map deferred; /* by tid: a buffer of the samples that wait for their user part */
	struct rs_waits *waits; /* NULL unless they are counted */
	uint32_t row_hints[4096]; /* indexes in its rows, which may be stale */
	struct rs_resolver resolver;
};

/* A sample or a wait, with its names found. */
struct rs_counted {
	uint32_t event;
	enum rs_thread_state state;
	struct rs_task_state task;
	uint64_t time;
	int32_t cpu;
	uint64_t cgroup;
	uint64_t period;
	const struct rs_function *leaf;
	const struct rs_function *const
		*stack; /* innermost first; empty if the profile needs none */
	size_t depth;
};

/* NULL when out of memory. */
struct rs_aggregator *rs_aggregator_create(struct rs_profile *profile,
					   pthread_mutex_t *profile_lock);
void rs_aggregator_destroy(struct rs_aggregator *aggregator);

/* Those that return int give 0 or a negative errno. */

/* Before each recording of a series, whose history is new. */
int rs_aggregator_begin(struct rs_aggregator *aggregator, bool in_order);
/* An rs_record_visitor. */
int rs_aggregator_visit(void *context, const struct rs_record *record);
/* The same, for a sample that has been parsed. */
int rs_aggregator_count_sample(struct rs_aggregator *aggregator, const struct rs_record *record,
			       const struct rs_sample *sample);
/* Moves all that it has counted to the profile, once no other thread counts. */
int rs_aggregator_finish(struct rs_aggregator *aggregator);

int rs_aggregator_count(struct rs_aggregator *aggregator, const struct rs_counted *counted);

/* Samples carry the counts of a group, as with `:S`. Their differences need time order. */
static inline bool rs_event_reads_counts(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_READ && attr->read_format & PERF_FORMAT_ID;
}

#endif
