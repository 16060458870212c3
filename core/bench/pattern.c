#include "core/bench/pattern.h"

#define WORD sizeof(uint64_t)
#define CODE UINT64_C(0x0000000000400000)
#define HEAP UINT64_C(0x00007f3a5c000000)
#define STACK UINT64_C(0x00007ffd12340000)

static size_t stack_size_of(uint32_t sample_size)
{
	return sample_size - sizeof(struct rs_pattern_sample) - WORD;
}

struct perf_event_attr rs_pattern_attr(uint32_t sample_size)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER5,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_STACK_USER,
		.sample_stack_user = (uint32_t)stack_size_of(sample_size),
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

/* Fletcher's two sums: the second one notices words that have changed places. */
static uint64_t checksum(const void *stack, size_t size, int cpu)
{
	uint64_t words = size + (uint64_t)cpu, sums = 0;

	for (size_t at = 0; at + WORD <= size; at += WORD) {
		uint64_t word;

		memcpy(&word, (const uint8_t *)stack + at, WORD);
		words += word;
		sums += words;
	}
	return sums + (words << 32);
}

static uint64_t draw(unsigned short state[3], uint64_t bound)
{
	return (uint64_t)nrand48(state) * bound >> 31;
}

/* Half of a stack is zeros. The rest is small numbers, and pointers into a few regions. */
static uint64_t draw_word(unsigned short state[3])
{
	switch (draw(state, 8)) {
	case 0:
		return draw(state, 64);
	case 1:
		return CODE + draw(state, 512) * 4099;
	case 2:
		return HEAP + draw(state, 4096) * 48;
	case 3:
		return STACK + draw(state, 1024) * 16;
	default:
		return 0;
	}
}

/* One sample differs from the last in its innermost frames, and now and then in many. */
static void run_a_while(uint64_t *stack, size_t words, unsigned short state[3])
{
	const size_t changed =
		draw(state, 8) ? draw(state, rs_min(words, 448)) : draw(state, words);

	for (size_t i = 0; i <= changed; i++)
		stack[i] = draw_word(state);
}

void rs_pattern_fill(void *ring, size_t ring_size, uint32_t sample_size, int cpu, uint64_t id)
{
	const size_t size = stack_size_of(sample_size), words = size / WORD;
	unsigned short state[3] = { 1, 2, (unsigned short)cpu };
	uint64_t stack[RS_PATTERN_MOST_SIZE / WORD];
	const pid_t pid = getpid();

	for (size_t i = 0; i < words; i++)
		stack[i] = draw_word(state);
	for (size_t at = 0; at < ring_size; at += sample_size) {
		struct rs_pattern_sample *sample = (void *)((uint8_t *)ring + at);
		/* A shallow stack leaves stale bytes in the rest of the dump. */
		const size_t valid = draw(state, 2) ? size : (1 + draw(state, words)) * WORD;

		run_a_while(stack, words, state);
		*sample = (struct rs_pattern_sample){
			.header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
				    (uint16_t)sample_size },
			.id = id,
			.check = checksum(stack, valid, cpu),
			.pid = pid,
			.tid = pid,
			.cpu = (uint32_t)cpu,
			.stack_size = size,
		};
		memcpy(sample->stack, stack, size);
		sample->stack[words] = valid;
	}
}

bool rs_pattern_is_intact(const struct rs_sample *sample)
{
	const struct rs_bytes *stack = &sample->user_stack;

	return stack->size && sample->ip == checksum(stack->data, stack->size, sample->where.cpu) +
						    sample->addr + sample->where.time;
}
