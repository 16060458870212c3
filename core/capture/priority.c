#include "core/capture/priority.h"

#include "core/base/common.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define HIGHEST_PRIORITY (-20)
#define SHORTEST_SLICE (RS_MILLISECOND / 10)

/* The argument of sched_setattr(2), which glibc declares only from 2.41 on. */
struct scheduling {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime, deadline, period;
};

/* From Linux 6.12 on, a thread with a shorter slice preempts others at once. Any user may ask. */
static void shorten_slice(void)
{
	struct scheduling scheduling = { 0 };

	if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) ||
	    scheduling.policy != SCHED_OTHER)
		return;
	scheduling.runtime = SHORTEST_SLICE;
	syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

int rs_raise_priority(int realtime_priority)
{
	const struct sched_param parameter = { .sched_priority = realtime_priority };
	const int result = realtime_priority
				   ? -pthread_setschedparam(pthread_self(), SCHED_FIFO, &parameter)
				   : 0;
	const id_t thread = (id_t)gettid();
	struct rlimit limit;

	if (setpriority(PRIO_PROCESS, thread, HIGHEST_PRIORITY) &&
	    !getrlimit(RLIMIT_NICE, &limit) && limit.rlim_cur > 20 && limit.rlim_cur < 40)
		setpriority(PRIO_PROCESS, thread, 20 - (int)limit.rlim_cur);
	shorten_slice();
	return result;
}
