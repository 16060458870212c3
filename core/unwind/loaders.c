#include "core/unwind/loaders.h"

#include "core/base/thread.h"

/* After this long in one job, the next may begin beside it. */
#define TURN (100 * RS_MILLISECOND)
#define END_SECONDS 2

struct rs_loaders {
	struct rs_loaders_setup setup;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct rs_loader_job *first, *last;
	pthread_t threads[RS_MOST_LOADERS];
	size_t count, idle;
	uint64_t turns;      /* counts the jobs that have begun */
	uint64_t turn_began; /* when the newest began */
	bool in_turn;        /* the newest is still running */
	bool ending;
};

/* With the lock held. Waits for a job and for its turn. Gives NULL at the end. */
static struct rs_loader_job *next_job(struct rs_loaders *loaders)
{
	while (!loaders->ending) {
		struct rs_loader_job *job = loaders->first;
		const uint64_t now = rs_now(CLOCK_MONOTONIC),
			       turn_ends = loaders->turn_began + TURN;

		if (!job) {
			pthread_cond_wait(&loaders->changed, &loaders->lock);
		} else if (loaders->in_turn && now < turn_ends) {
			const struct timespec until = { (time_t)(turn_ends / RS_SECOND),
							(long)(turn_ends % RS_SECOND) };

			pthread_cond_clockwait(&loaders->changed, &loaders->lock, CLOCK_MONOTONIC,
					       &until);
		} else {
			loaders->first = job->next;
			loaders->turn_began = now;
			loaders->in_turn = true;
			return job;
		}
	}
	return NULL;
}

static void *run_thread(void *argument);

/* With the lock held. */
static int add_thread(struct rs_loaders *loaders)
{
	const int result = rs_thread_start(&loaders->threads[loaders->count], "rs-unwind",
					   run_thread, loaders);

	if (result)
		return result;
	loaders->count++;
	loaders->idle++;
	return 0;
}

static void *run_thread(void *argument)
{
	struct rs_loaders *loaders = argument;

	pthread_mutex_lock(&loaders->lock);
	for (struct rs_loader_job *job; (job = next_job(loaders));) {
		const uint64_t turn = ++loaders->turns;

		/*
		 * One thread always stands by. It is started here, since it would inherit a
		 * worker's CPU and priority. If threads are refused, we do without.
		 */
		if (!--loaders->idle && loaders->count < RS_MOST_LOADERS)
			add_thread(loaders);
		pthread_mutex_unlock(&loaders->lock);
		loaders->setup.run(loaders->setup.context, job);
		pthread_mutex_lock(&loaders->lock);
		loaders->idle++;
		if (loaders->turns == turn)
			loaders->in_turn = false;
	}
	const bool is_last = !--loaders->count;

	pthread_mutex_unlock(&loaders->lock);
	if (is_last) {
		loaders->setup.release(loaders->setup.context, loaders->first);
		free(loaders);
	}
	return NULL;
}

int rs_loaders_create(const struct rs_loaders_setup *setup, struct rs_loaders **loaders)
{
	struct rs_loaders *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct rs_loaders){ .setup = *setup,
				     .lock = PTHREAD_MUTEX_INITIALIZER,
				     .changed = PTHREAD_COND_INITIALIZER };
	pthread_mutex_lock(&made->lock);
	const int result = add_thread(made);

	pthread_mutex_unlock(&made->lock);
	if (result)
		free(made);
	else
		*loaders = made;
	return result;
}

void rs_loaders_destroy(struct rs_loaders *loaders)
{
	pthread_t threads[RS_MOST_LOADERS];

	pthread_mutex_lock(&loaders->lock);
	const size_t count = loaders->count;

	/* The last thread to end frees the original. */
	memcpy(threads, loaders->threads, sizeof(threads));
	loaders->ending = true;
	pthread_cond_broadcast(&loaders->changed);
	pthread_mutex_unlock(&loaders->lock);
	rs_threads_join_within(threads, count, END_SECONDS);
}

void rs_loaders_add(struct rs_loaders *loaders, struct rs_loader_job *job)
{
	job->next = NULL;
	pthread_mutex_lock(&loaders->lock);
	*(loaders->first ? &loaders->last->next : &loaders->first) = job;
	loaders->last = job;
	pthread_cond_broadcast(&loaders->changed);
	pthread_mutex_unlock(&loaders->lock);
}

struct rs_loader_job *rs_loaders_take_back(struct rs_loaders *loaders)
{
	pthread_mutex_lock(&loaders->lock);
	struct rs_loader_job *jobs = loaders->first;

	loaders->first = NULL;
	pthread_mutex_unlock(&loaders->lock);
	return jobs;
}

uint64_t rs_loaders_time_stuck(struct rs_loaders *loaders)
{
	pthread_mutex_lock(&loaders->lock);
	const uint64_t time = loaders->idle ? 0 : rs_now(CLOCK_MONOTONIC) - loaders->turn_began;

	pthread_mutex_unlock(&loaders->lock);
	return time;
}
