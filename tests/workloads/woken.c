/*
 * woken COUNT: keeps a CPU busy, while its child sleeps there for a millisecond that many times.
 * The child prints its pid, and the nanoseconds that it lived and that the scheduler says it waited
 * for a CPU.
 */
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static int sleep_often(long count, uint64_t start)
{
	char text[128] = "", *delay;

	/* Under this policy, a thread that wakes does not take the CPU from the one that has it. */
	if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }))
		return 1;
	while (count--)
		usleep(1000);
	/* A wait for a CPU after this point would be missing from the figures. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	FILE *file = fopen("/proc/self/schedstat", "re");

	if (!file || !fgets(text, sizeof(text), file) || fclose(file))
		return 1;
	strtoull(text, &delay, 10);
	printf("{\"pid\": %d, \"life\": %" PRIu64 ", \"run_delay\": %llu}\n", getpid(),
	       now() - start, strtoull(delay, NULL, 10));
	return 0;
}

int main(int argc, char **argv)
{
	cpu_set_t here = { 0 };
	int status;

	CPU_SET(sched_getcpu(), &here);
	if (argc < 2 || sched_setaffinity(0, sizeof(here), &here))
		return 1;
	const uint64_t start = now();
	const pid_t sleeper = fork();

	if (!sleeper)
		return sleep_often(strtol(argv[1], NULL, 10), start);
	while (sleeper > 0 && !waitpid(sleeper, &status, WNOHANG))
		;
	return sleeper < 0 || status;
}
