/* Which worker monitors which CPUs, and where it runs. */
#ifndef RS_TOPOLOGY_PLAN_H
#define RS_TOPOLOGY_PLAN_H

#include "core/base/cpumask.h"

struct rs_worker_plan {
	struct rs_cpumask monitored;
	struct rs_cpumask affinity; /* never empty, and within the recorder's own affinity */
};

struct rs_plan {
	struct rs_worker_plan *workers;
	size_t worker_count;
	struct rs_cpumask monitored; /* by any worker */
	bool every_cpu;              /* none was left out on purpose */
};

/*
 * `spec` is the value of --threads (NULL for the default) and `cpus` that of -C (NULL for every
 * online CPU). Explicit masks monitor only the CPUs that they name.
 */
int rs_plan_init(struct rs_plan *plan, const char *spec, const struct rs_cpumask *cpus,
		 const struct rs_notices *notices, struct ringspool_error *error);

struct rs_plan_machine {
	const char *sysfs;
	struct rs_cpumask allowed; /* where our threads may run */
};

/* The same, for a machine that need not be this one. */
int rs_plan_init_on(struct rs_plan *plan, const struct rs_plan_machine *machine, const char *spec,
		    const struct rs_cpumask *cpus, const struct rs_notices *notices,
		    struct ringspool_error *error);

void rs_plan_deinit(struct rs_plan *plan);

/* Whether `spec` is a word such as "numa", and not a list of masks. */
bool rs_plan_is_keyword(const char *spec);

#endif
