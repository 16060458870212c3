#include "core/source/setup.h"

#include "core/base/units.h"
#include "core/source/attach.h"
#include "core/source/cgroup.h"
#include "core/source/tasks.h"

/* What the recorder opens once it has a source: for each worker, and besides. */
#define LATER_FDS_PER_WORKER 2
#define LATER_FDS 27
#define IO_URING_PAGES 4
/* Rings do not shrink below this for other programs' io_urings: they would lose too much. */
#define LEAST_RING_BESIDE_IO_URINGS (64 * RS_KIB)

/* Not a negative errno: the fd table is to be emptied and filled again. */
#define START_OVER 1

struct setup {
	struct rs_fd_table *table;
	const struct rs_kernel_source_config *config;
	struct rs_memory_limits limits;
	struct rs_ring_demand demand;
	uint64_t most_total; /* what the rings may take, as earlier tries have shown */
	int *cgroup_fds;
	struct ringspool_error *error;
};

static struct rs_ring_demand demand_of(const struct rs_fd_table *table)
{
	const struct rs_events *events = table->config->events;
	bool used[RS_RING_KINDS] = { false };
	struct rs_ring_demand demand = {
		.cpus_or_tasks = rs_fd_table_slot(table, table->row_count, table->column_count),
		.asked = table->config->ring_size,
	};

	for (size_t i = 0; i < events->count; i++) {
		used[events->list[i].ring] = true;
		demand.largest_sample =
			rs_max(demand.largest_sample, rs_sample_size(&events->list[i].attr));
	}
	demand.sample_rings = (size_t)used[RS_RING_SAMPLES] + used[RS_RING_OVERWRITE];
	demand.overwrite = used[RS_RING_OVERWRITE];
	demand.trigger_rings = used[RS_RING_TRIGGER];
	return demand;
}

static int reserve_fds(const struct setup *setup)
{
	const struct rs_fd_table *table = setup->table;
	const struct rs_event_scope *scope = setup->config->scope;
	const size_t holders =
		scope->attached && !scope->per_thread
			? setup->demand.sample_rings + setup->demand.trigger_rings + 1
			: 0;

	return rs_fds_reserve(
		table->column_count * (table->row_count * table->event_count + holders) +
			setup->config->plan->worker_count * LATER_FDS_PER_WORKER + LATER_FDS,
		setup->error);
}

static int add_first_rows(const struct setup *setup)
{
	const struct rs_kernel_source_config *config = setup->config;
	const pid_t task = config->scope->cpu_wide ? -1 : config->workload;
	int result = rs_fd_table_init(setup->table, config, setup->cgroup_fds);

	if (!result)
		result = config->scope->attached ? rs_attach_list(setup->table)
						 : rs_fd_table_add_row(setup->table, task, task);
	if (result)
		return rs_out_of_memory(setup->error);
	if (!setup->table->row_count)
		return rs_fail(setup->error, -ESRCH,
			       "the target has no running process. Start it first, or give it as "
			       "the command to record.");
	return 0;
}

static bool shrink_to(struct setup *setup, uint64_t total, uint64_t least_ring)
{
	struct rs_ring_sizes sizes = setup->table->sizes;

	if (!rs_rings_shrink(&setup->demand, &setup->limits, total, &sizes) ||
	    sizes.samples < least_ring)
		return false;
	setup->most_total = total;
	return true;
}

static uint64_t mapped_total(const struct setup *setup)
{
	return rs_rings_total(&setup->demand, &setup->limits, setup->table->sizes);
}

static int answer_refusal(struct setup *setup)
{
	const struct rs_kernel_source_config *config = setup->config;
	const struct rs_fd_table_refusal *refusal = &setup->table->refusal;
	const struct rs_event *event = &config->events->list[refusal->event];
	const int code = refusal->code;

	switch (refusal->step) {
	case RS_FD_TABLE_MAP:
		/* The limit holds after all, as in a user namespace. */
		if (code == -EPERM && setup->limits.unlimited) {
			setup->limits.unlimited = false;
			return START_OVER;
		}
		if ((code == -EPERM || code == -ENOMEM) &&
		    shrink_to(setup, mapped_total(setup) - 1, 0))
			return START_OVER;
		if (code == -EPERM && !setup->demand.any_size) {
			setup->demand.any_size = true;
			if (shrink_to(setup, mapped_total(setup) - 1, 0))
				return START_OVER;
		}
		return rs_rings_refused(&setup->demand, &setup->limits, setup->table->sizes, code,
					setup->error);
	case RS_FD_TABLE_FILTER:
		return rs_fail(
			setup->error, code,
			"the kernel rejects the filter '%.300s' of %s: %m. A filter tests the "
			"fields in the tracepoint's format file, as in --filter 'fd == 1'.",
			event->filter ? event->filter : "--exclude-perf", event->name);
	case RS_FD_TABLE_REDIRECT:
		return rs_fail(setup->error, code,
			       "%s cannot share a ring with the other events: %m. Record it alone, "
			       "or without --per-thread.",
			       event->name);
	case RS_FD_TABLE_OPEN:
		break;
	}
	/* Events of these types exist everywhere, so what is missing is the controller. */
	if (code == -ENOENT && setup->cgroup_fds[refusal->event] >= 0 &&
	    (event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_TRACEPOINT))
		return rs_fail(
			setup->error, code,
			"the cgroup of %s lacks the perf_event controller. Name one in the version "
			"1 hierarchy that has it or, if there is none, enable any controller: echo "
			"+cpuset | sudo tee /sys/fs/cgroup/cgroup.subtree_control",
			event->name);
	if (rs_events_step_down(config->events, refusal->event, code, config->scope,
				config->notices, setup->error))
		return START_OVER;
	return code;
}

/* Our rings count against the memlock of every io_uring that this user sets up later. */
static bool make_room_for_io_urings(struct setup *setup)
{
	const uint64_t theirs =
		setup->config->plan->worker_count * IO_URING_PAGES * setup->limits.page;
	const uint64_t both = 3 * theirs; /* ours, theirs, and our test one, which is freed late */

	if (setup->limits.unlimited || setup->demand.asked || setup->limits.memlock <= both)
		return false;
	const uint64_t room = setup->limits.memlock - both;

	return rs_min(mapped_total(setup), setup->limits.shared) > room &&
	       !rs_io_urings_fit(theirs) && shrink_to(setup, room, LEAST_RING_BESIDE_IO_URINGS);
}

static int try_once(struct setup *setup)
{
	struct rs_fd_table *table = setup->table;
	int result = add_first_rows(setup);

	if (result)
		return result;
	const bool any_size = setup->demand.any_size;

	setup->demand = demand_of(table);
	setup->demand.any_size = any_size;
	result = reserve_fds(setup);
	if (result)
		return result;
	struct rs_ring_sizes sizes = rs_rings_choose(&setup->demand, &setup->limits);

	rs_rings_shrink(&setup->demand, &setup->limits, setup->most_total, &sizes);
	/* The kernel would rather kill processes than refuse the memory. */
	if (rs_rings_total(&setup->demand, &setup->limits, sizes) > setup->limits.available / 2)
		return rs_fail(setup->error, -ENOMEM,
			       "%zu rings of %s would take more than half of the available %s. "
			       "Use a smaller -m.",
			       setup->demand.cpus_or_tasks * setup->demand.sample_rings,
			       rs_format_size(sizes.samples).text,
			       rs_format_size(setup->limits.available).text);
	result = rs_fd_table_add_rings(table, sizes);
	if (!result)
		result = setup->config->scope->attached ? rs_attach_open(table)
							: rs_fd_table_open_columns(table);
	if (table->refusal.code)
		return answer_refusal(setup);
	if (result)
		return rs_out_of_memory(setup->error);
	return make_room_for_io_urings(setup) ? START_OVER : 0;
}

static int check_tasks(const struct setup *setup)
{
	const struct rs_fd_table *table = setup->table;
	const struct rs_target *target = setup->config->target;
	size_t open = 0, forbidden = 0;
	pid_t example = 0;

	for (size_t row = 0; row < table->row_count; row++) {
		open += table->rows[row].open;
		forbidden += table->rows[row].forbidden;
		if (table->rows[row].forbidden)
			example = table->rows[row].pid;
	}
	if (forbidden && (!open || target->pid_count || target->tid_count))
		return rs_fail(setup->error, -EACCES,
			       "no permission to record process %d: it is another user's, or "
			       "privileged. Run ringspool as that user, or with sudo.",
			       example);
	if (!open)
		return rs_fail(setup->error, -ESRCH,
			       "the target has already exited. Give it as the command to record.");
	if (forbidden)
		rs_notify(setup->config->notices, RS_NOTICE_WARNING,
			  "%zu privileged threads, such as those of process %d, are left out. sudo "
			  "would record them.",
			  forbidden, example);
	return 0;
}

static void warn_of_overrides(const struct rs_kernel_source_config *config)
{
	const struct rs_target *target = config->target;

	if (config->scope->attached && target->all_cpus)
		rs_notify(config->notices, RS_NOTICE_WARNING, "-p, -t and -u override -a.");
	if (target->has_uid && (target->pid_count || target->tid_count))
		rs_notify(config->notices, RS_NOTICE_WARNING, "-p and -t override -u.");
	if (target->per_thread && !config->scope->per_thread)
		rs_notify(config->notices, RS_NOTICE_WARNING,
			  "--per-thread has no effect when whole CPUs are recorded.");
}

static void explain_choices(const struct setup *setup)
{
	const struct rs_fd_table *table = setup->table;
	const struct rs_notices *notices = setup->config->notices;
	bool feeds_back = false;

	for (size_t i = 0; i < table->event_count; i++)
		feeds_back |= rs_fd_table_would_feed_back(table, i) &&
			      !setup->config->events->list[i].exclude_self;
	if (feeds_back)
		rs_notify(
			notices, RS_NOTICE_INFO,
			"our own threads are left out of the tracepoints, as with --exclude-perf: "
			"these rings wake so often that we would record ourselves without end.");
	if (table->sizes.samples < setup->demand.largest_sample)
		rs_notify(notices, RS_NOTICE_WARNING,
			  "one sample may not fit in a ring of %s, and is then lost. Use a larger "
			  "-m.",
			  rs_format_size(table->sizes.samples).text);
	rs_notify(notices, RS_NOTICE_DETAIL, "rings: %s for samples and %s for tasks, %s in all.",
		  rs_format_size(table->sizes.samples).text,
		  rs_format_size(table->sizes.tasks).text,
		  rs_format_size(mapped_total(setup)).text);
}

static int fill_table(struct setup *setup)
{
	const struct rs_kernel_source_config *config = setup->config;
	int result = rs_target_check(config->target, setup->error);

	if (!result && config->target->cgroups)
		result = rs_cgroups_open(config->target->cgroups, config->events, setup->cgroup_fds,
					 setup->error);
	if (result)
		return result;
	warn_of_overrides(config);
	rs_memory_limits_read(&setup->limits);
	while ((result = try_once(setup)) == START_OVER)
		rs_fd_table_deinit(setup->table);
	if (!result)
		result = check_tasks(setup);
	if (!result)
		explain_choices(setup);
	return result;
}

int rs_fd_table_set_up(struct rs_fd_table *table, const struct rs_kernel_source_config *config,
		       struct ringspool_error *error)
{
	const size_t count = config->events->count;
	struct setup setup = {
		.table = table,
		.config = config,
		.most_total = UINT64_MAX,
		.cgroup_fds = malloc(count * sizeof(int)),
		.error = error,
	};

	if (!setup.cgroup_fds)
		return rs_out_of_memory(error);
	for (size_t i = 0; i < count; i++)
		setup.cgroup_fds[i] = -1;
	const int result = fill_table(&setup);

	for (size_t i = 0; i < count; i++)
		rs_close(&setup.cgroup_fds[i]);
	free(setup.cgroup_fds);
	table->cgroup_fds = NULL;
	return result;
}
