/* Counts of everything in a recording, from one unordered pass. */
#ifndef RS_READ_STATS_H
#define RS_READ_STATS_H

#include "core/read/loss.h"
#include "core/read/slice.h"

#define RS_STATS_TYPES 128 /* above every type that the reader gives */
#define RS_STATS_LOSS_PERIODS 32

struct rs_share {
	uint64_t samples;
	struct rs_loss_sums loss;
};

struct rs_stream_stats {
	uint64_t records;
	uint64_t samples;
};

/* LOST records that lie close together. */
struct rs_loss_period {
	struct rs_time_range time;
	uint64_t lost;
};

struct rs_stats {
	const struct rs_header *header;
	bool ours;
	uint64_t types[RS_STATS_TYPES];
	struct rs_loss_sums loss;
	struct rs_time_range span; /* of the samples; first > last if none has a time */

	struct rs_share *events; /* one for each of the header's, and one for unknown ids */
	struct rs_share *cpus;   /* RS_MAX_CPUS of them */
	struct rs_stream_stats *streams;
	struct rs_loss_sums loss_on_cpus; /* the part of `loss` that names its CPU */

	/* In time order. They widen as needed to keep their number down. */
	struct rs_loss_period periods[RS_STATS_LOSS_PERIODS + 1];
	size_t period_count;
	unsigned int period_shift;
};

/* The tally borrows the reader's header. */
int rs_stats_create(struct rs_reader *reader, struct rs_stats **tally,
		    struct ringspool_error *error);
void rs_stats_destroy(struct rs_stats *tally);

static inline uint64_t rs_stats_event_loss(const struct rs_stats *tally, size_t event)
{
	return tally->events[event].loss.of[rs_loss_sample_kind(tally->header, &tally->loss)];
}

static inline uint64_t rs_stats_cpu_loss(const struct rs_stats *tally, size_t cpu)
{
	return tally->cpus[cpu].loss.of[rs_loss_sample_kind(tally->header, &tally->loss_on_cpus)];
}

#endif
