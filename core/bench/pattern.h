/*
 * Synthetic samples: stack dumps that are numbered and carry a checksum. All have one size, a power
 * of two, so a ring is filled once and each later lap changes only numbers and times.
 */
#ifndef RS_BENCH_PATTERN_H
#define RS_BENCH_PATTERN_H

#include "core/format/sample.h"

#define RS_PATTERN_LEAST_SIZE 128
#define RS_PATTERN_MOST_SIZE 32768

struct rs_pattern_sample {
	struct perf_event_header header;
	uint64_t id;
	uint64_t check; /* the ip: the checksum of the stack, plus `number` and `time` */
	int32_t pid;
	int32_t tid;
	uint64_t time;
	uint64_t number; /* the address: counts a ring's samples, lost ones too */
	uint32_t cpu;
	uint32_t reserved;
	uint64_t stack_size;
	uint64_t stack[]; /* and after it, how many of its bytes are valid */
};

struct perf_event_attr rs_pattern_attr(uint32_t sample_size);

/* Fills a ring with samples that compress about as well as a compiler's stacks do. */
void rs_pattern_fill(void *ring, size_t ring_size, uint32_t sample_size, int cpu, uint64_t id);

static inline void rs_pattern_stamp(struct rs_pattern_sample *sample, uint64_t number,
				    uint64_t time)
{
	sample->check += number + time - sample->number - sample->time;
	sample->number = number;
	sample->time = time;
}

/* Whether a sample, trimmed or not, is as it was stamped. Its number is `addr`. */
bool rs_pattern_is_intact(const struct rs_sample *sample);

#endif
