/* Counts of everything in a recording, from one unordered pass. */
#ifndef RS_READ_STATS_H
#define RS_READ_STATS_H

#include "core/format/throttling.h"
#include "core/read/loss.h"
#include "core/read/slice.h"

#define RS_STATS_TYPES 128 /* above every type that the reader gives */
#define RS_STATS_LOSS_PERIODS 32

struct rs_share {
	struct rs_throttling throttling; /* of a CPU */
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
	uint64_t shift; /* what the caller has added to its times */
	uint64_t types[RS_STATS_TYPES];
	struct rs_loss_sums loss;
	uint64_t throttled_time;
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

/* The stats borrows the reader's header. */
int rs_stats_create(struct rs_reader *reader, struct rs_stats **stats,
		    struct ringspool_error *error);
void rs_stats_destroy(struct rs_stats *stats);

static inline uint64_t rs_stats_event_loss(const struct rs_stats *stats, size_t event)
{
	const uint64_t *loss = stats->events[event].loss.of;

	return loss[rs_loss_sample_kind(stats->header, &stats->loss)] + loss[RS_LOSS_HARDWARE];
}

static inline uint64_t rs_stats_cpu_loss(const struct rs_stats *stats, size_t cpu)
{
	const uint64_t *loss = stats->cpus[cpu].loss.of;

	return loss[rs_loss_sample_kind(stats->header, &stats->loss_on_cpus)] +
	       loss[RS_LOSS_HARDWARE];
}

#endif
