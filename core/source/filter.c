#include "core/source/filter.h"

#include "core/events/privileges.h"

/* The kernel takes a page of text, and evaluates it for every event. */
#define MOST_NAMED_WORKERS 64

static bool runs_on(const struct rs_worker_plan *worker, int cpu)
{
	return cpu < 0 || rs_cpumask_has(&worker->affinity, cpu);
}

static bool can_name_workers(const struct rs_kernel_source_config *config, int cpu)
{
	size_t nearby = 0;

	for (size_t i = 0; i < config->plan->worker_count; i++)
		nearby += runs_on(&config->plan->workers[i], cpu);
	return config->worker_tids && nearby <= MOST_NAMED_WORKERS;
}

/* COMM is the running task's name, even in an event that has a field called comm. */
void rs_filter_without_us(struct rs_buffer *out, const char *filter,
			  const struct rs_kernel_source_config *config, int cpu)
{
	const bool by_id = rs_in_host_pid_namespace();

	if (filter)
		rs_buffer_printf(out, "(%s) && ", filter);
	if (by_id)
		rs_buffer_printf(out, "common_pid != %d && ", getpid());
	/* A new thread has the command's name until it is given its own. */
	rs_buffer_printf(out,
			 "COMM != \"ringspool\" && !(COMM ~ \"rs-*\") && (!(COMM ~ \"iou-wrk-*\")");
	/* Otherwise every program's io-wq threads are left out. */
	if (by_id && can_name_workers(config, cpu)) {
		rs_buffer_printf(out, " || (COMM != \"iou-wrk-%d\"", getpid());
		for (size_t i = 0; i < config->plan->worker_count; i++)
			if (runs_on(&config->plan->workers[i], cpu))
				rs_buffer_printf(out, " && COMM != \"iou-wrk-%d\"",
						 config->worker_tids[i]);
		rs_buffer_printf(out, ")");
	}
	rs_buffer_printf(out, ")");
}
