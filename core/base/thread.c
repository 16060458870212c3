#include "core/base/thread.h"

#include <signal.h>
#include <stdatomic.h>

#define MOST_THREADS 64
/* The default follows ulimit -s, which may be too little for a worker. */
#define STACK_SIZE (2 * RS_MIB)

int rs_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument)
{
	sigset_t all, before;

	pthread_attr_t attributes;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	const int result = pthread_create(thread, &attributes, run, argument);

	pthread_attr_destroy(&attributes);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!result)
		pthread_setname_np(*thread, name);
	return -result;
}

bool rs_threads_join_within(const pthread_t *threads, size_t count, int seconds)
{
	struct timespec deadline;
	bool all = true;

	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += seconds;
	for (size_t i = 0; i < count; i++) {
		if (pthread_timedjoin_np(threads[i], NULL, &deadline)) {
			pthread_detach(threads[i]);
			all = false;
		}
	}
	return all;
}

struct jobs {
	int (*job)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
	atomic_int failure;
};

static void *run_jobs(void *argument)
{
	struct jobs *jobs = argument;

	for (size_t index; !jobs->failure && (index = jobs->next++) < jobs->count;) {
		const int result = jobs->job(jobs->context, index);
		int none = 0;

		if (result)
			atomic_compare_exchange_strong(&jobs->failure, &none, result);
	}
	return NULL;
}

int rs_parallel_for(size_t count, size_t threads, int (*job)(void *context, size_t index),
		    void *context)
{
	struct jobs jobs = { .job = job, .context = context, .count = count };
	const size_t wanted = rs_min(rs_min(threads, count), MOST_THREADS);
	pthread_t helpers[MOST_THREADS];
	size_t started = 0;

	while (started + 1 < wanted &&
	       !rs_thread_start(&helpers[started], "rs-parallel", run_jobs, &jobs))
		started++;
	run_jobs(&jobs);
	while (started)
		pthread_join(helpers[--started], NULL);
	return jobs.failure;
}
