/* How many samples a benchmark's producers offer, and when. */
#ifndef RS_BENCH_LOAD_H
#define RS_BENCH_LOAD_H

#include "core/base/common.h"

/* For all producers together. They stop at whichever limit comes first. */
struct rs_load {
	uint32_t sample_size;
	uint64_t rate; /* bytes a second; 0 for flat out */
	uint64_t bytes;
	uint64_t duration; /* nanoseconds */
};

/* The load that the producers offered. */
struct rs_offer {
	uint64_t samples; /* including lost ones */
	uint64_t lost;    /* counted by synthetic producers only */
	uint64_t elapsed; /* nanoseconds, of the slowest */
	uint64_t own_cpu; /* nanoseconds of this process's CPU time */
};

void rs_offer_add(struct rs_offer *total, const struct rs_offer *part);

/* One producer's share of a load. */
struct rs_pacer {
	uint64_t started;
	uint64_t deadline;
	uint64_t quota;  /* samples */
	uint64_t batch;  /* samples */
	double interval; /* nanoseconds between samples; 0 for flat out */
	uint64_t origin; /* `started`, plus the delays that will not be made up for */
};

/* Starts the clock. */
struct rs_pacer rs_pacer_start(const struct rs_load *load, size_t producers, uint64_t most_batch);

/* Sleeps until the batch after `made` samples is due and returns its size, or 0 at the end. */
uint64_t rs_pacer_next(struct rs_pacer *pacer, uint64_t made);

void rs_sleep_until(uint64_t monotonic_time);

#endif
