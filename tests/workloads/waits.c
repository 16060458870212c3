/*
 * waits: five times sleeps for 150 ms in wait_long and 50 ms in wait_short, and works for 50 ms.
 * It prints the nanoseconds that each of the three really took in all.
 */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

__attribute__((noinline)) static uint64_t wait_long(void)
{
	const uint64_t start = now();

	usleep(150000);
	return now() - start;
}

__attribute__((noinline)) static uint64_t wait_short(void)
{
	const uint64_t start = now();

	usleep(50000);
	return now() - start;
}

__attribute__((noinline)) static uint64_t work(void)
{
	const uint64_t start = now();

	while (now() - start < 50000000)
		for (volatile int i = 0; i < 10000; i++)
			;
	return now() - start;
}

int main(void)
{
	uint64_t taken[3] = { 0 };

	for (int round = 0; round < 5; round++) {
		taken[0] += wait_long();
		taken[1] += wait_short();
		taken[2] += work();
	}
	printf("{\"wait_long\": %" PRIu64 ", \"wait_short\": %" PRIu64 ", \"work\": %" PRIu64 "}\n",
	       taken[0], taken[1], taken[2]);
	return 0;
}
