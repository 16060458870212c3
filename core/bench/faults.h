/*
 * A workload for real kernel events: a process on each CPU that takes page faults. Those can be
 * sampled one by one, as fast as the kernel can write them, and with no privileges.
 */
#ifndef RS_BENCH_FAULTS_H
#define RS_BENCH_FAULTS_H

#include "core/bench/load.h"
#include "core/events/events.h"

#include <sys/types.h>

struct rs_faults {
	pid_t pid; /* the one to attach to; it forks the others */
	int fd;    /* readable once all have exited */
	size_t process_count;
	struct fault_shared *shared;
};

/* Adds the event whose samples have about the load's size. */
int rs_faults_event(struct rs_events *events, const struct rs_load *load,
		    struct ringspool_error *error);

/* Forks the first process, which waits. The caller has no other threads. */
int rs_faults_init(struct rs_faults *faults, const struct rs_load *load,
		   const struct rs_cpumask *cpus, struct ringspool_error *error);
void rs_faults_release(struct rs_faults *faults);
/* Ends the processes and adds what they did to `offer`. It omits their start-up faults. */
void rs_faults_deinit(struct rs_faults *faults, struct rs_offer *offer);

#endif
