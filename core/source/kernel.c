#include "core/source/kernel.h"

#include "core/source/counters.h"
#include "core/source/hotplug.h"
#include "core/source/setup.h"

#include <sys/ioctl.h>

enum event_state {
	STATE_AS_OPENED,
	STATE_ON,
	STATE_OFF,
};

struct kernel_source {
	struct rs_source source;
	struct rs_kernel_source_config config;
	struct rs_event_scope scope;
	struct rs_fd_table table;
	struct rs_hotplug hotplug;
	size_t *ring_index;       /* in source.rings, by slot and then by kind */
	int *fds;                 /* of all the rings */
	enum event_state *states; /* what `enable` last set, for each event */
};

static struct kernel_source *kernel_of(const struct rs_source *source)
{
	return RS_CONTAINER(source, struct kernel_source, source);
}

static const struct rs_event *event_at(const struct kernel_source *kernel, size_t index)
{
	return &kernel->config.events->list[index];
}

static size_t cell_count(const struct rs_fd_table *table)
{
	return table->row_count * table->column_count;
}

static const struct rs_open_event *cell_at(const struct rs_fd_table *table, size_t cell)
{
	return rs_fd_table_cell(table, cell / table->column_count, cell % table->column_count);
}

static size_t ring_of(const struct kernel_source *kernel, size_t cell, size_t event)
{
	const struct rs_fd_table *table = &kernel->table;
	const size_t slot =
		rs_fd_table_slot(table, cell / table->column_count, cell % table->column_count);

	return kernel->ring_index[slot * RS_RING_KINDS + event_at(kernel, event)->ring];
}

static int describe_event(const struct kernel_source *kernel, size_t index,
			  struct rs_header *header)
{
	const struct rs_fd_table *table = &kernel->table;
	RS_AUTO_BUFFER struct rs_buffer ids = { 0 };
	struct perf_event_attr attr = event_at(kernel, index)->attr;

	for (size_t cell = 0; cell < cell_count(table); cell++) {
		const struct rs_open_event *event = &cell_at(table, cell)[index];

		if (event->fd >= 0)
			rs_buffer_put_u64(&ids, event->id);
	}
	for (size_t row = 0; index == table->dummy && row < table->row_count; row++) {
		const struct rs_buffer *closed = &table->rows[row].closed_ids;

		rs_buffer_put(&ids, closed->data, closed->size);
		ids.failed |= closed->failed;
	}
	attr.write_backward = 0; /* in a recording, all records run forward */
	if (ids.failed)
		return -ENOMEM;
	return rs_header_add_event(header, &attr, event_at(kernel, index)->name,
				   (const uint64_t *)ids.data, ids.size / sizeof(uint64_t));
}

static int describe(struct rs_source *source, struct rs_header *header,
		    struct ringspool_error *error)
{
	const struct kernel_source *kernel = kernel_of(source);

	for (size_t i = 0; i < kernel->table.event_count; i++)
		if (event_at(kernel, i)->ring != RS_RING_TRIGGER &&
		    describe_event(kernel, i, header))
			return rs_out_of_memory(error);
	return rs_events_describe(kernel->config.events, header, error);
}

/* A leader is enabled after its members and disabled before them, so that they count together. */
static int apply_state_to_cell(const struct kernel_source *kernel, size_t cell,
			       enum event_state state)
{
	const struct rs_fd_table *table = &kernel->table;
	const unsigned long request =
		state == STATE_ON ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;

	for (size_t i = 0; i < table->event_count; i++) {
		const size_t index = state == STATE_ON ? table->event_count - 1 - i : i;
		const int fd = cell_at(table, cell)[index].fd;

		if (fd >= 0 && kernel->states[index] == state && ioctl(fd, request, 0))
			return -errno;
	}
	return 0;
}

/* Not in parallel: helper threads would be recorded, and a flood of events would delay them. */
static int apply_state(const struct kernel_source *kernel, enum event_state state)
{
	int result = 0;

	for (size_t cell = 0; !result && cell < cell_count(&kernel->table); cell++)
		result = apply_state_to_cell(kernel, cell, state);
	return result;
}

static int track(struct rs_source *source, bool on)
{
	const struct rs_fd_table *table = &kernel_of(source)->table;

	for (size_t cell = 0; cell < cell_count(table); cell++) {
		const int fd = cell_at(table, cell)[table->dummy].fd;

		if (fd >= 0 && ioctl(fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0))
			return -errno;
	}
	return 0;
}

static int enable(struct rs_source *source, const char *name, bool on)
{
	struct kernel_source *kernel = kernel_of(source);
	const enum event_state state = on ? STATE_ON : STATE_OFF;
	bool any = false;

	for (size_t i = 0; i < kernel->table.event_count; i++) {
		if (name ? !strcmp(event_at(kernel, i)->name, name) : i != kernel->table.dummy) {
			kernel->states[i] = state;
			any = true;
		}
	}
	const int result = any ? apply_state(kernel, state) : -ENOENT;

	return !result && on && kernel->table.connects_late
		       ? rs_fd_table_connect_rings(&kernel->table)
		       : result;
}

static int repeat(struct rs_source *source)
{
	const int result = apply_state(kernel_of(source), STATE_OFF);

	return result ? result : apply_state(kernel_of(source), STATE_ON);
}

static int read_loss(struct rs_source *source,
		     void (*visit)(void *context, const struct rs_source_loss *loss), void *context)
{
	const struct kernel_source *kernel = kernel_of(source);
	const struct rs_fd_table *table = &kernel->table;

	for (size_t i = 0; i < table->event_count; i++) {
		const struct rs_event *event = event_at(kernel, i);

		if (event->ring == RS_RING_TRIGGER)
			continue;
		if (!(event->attr.read_format & PERF_FORMAT_LOST))
			return -EOPNOTSUPP;
	}
	for (size_t n = 0; n < cell_count(table) * table->event_count; n++) {
		const size_t cell = n / table->event_count, index = n % table->event_count;
		struct rs_event_totals totals = { 0 };
		const int result =
			event_at(kernel, index)->ring == RS_RING_TRIGGER
				? 0
				: rs_counter_read(table, cell / table->column_count,
						  cell % table->column_count, index, &totals);

		if (result)
			return result;
		if (totals.lost)
			visit(context,
			      &(struct rs_source_loss){ .ring = ring_of(kernel, cell, index),
							.id = cell_at(table, cell)[index].id,
							.lost = totals.lost });
	}
	return 0;
}

static struct rs_event_totals read_totals(struct rs_source *source, size_t event)
{
	return rs_counter_sum(&kernel_of(source)->table, event);
}

static void uncovered(struct rs_source *source, struct rs_cpumask *cpus)
{
	struct rs_hotplug *hotplug = &kernel_of(source)->hotplug;

	rs_hotplug_check(hotplug);
	*cpus = hotplug->uncovered;
}

static void destroy(struct rs_source *source)
{
	struct kernel_source *kernel = kernel_of(source);

	rs_fd_table_deinit(&kernel->table);
	rs_hotplug_deinit(&kernel->hotplug);
	free(kernel->source.rings);
	free(kernel->ring_index);
	free(kernel->fds);
	free(kernel->states);
	free(kernel);
}

static const struct rs_source_ops kernel_ops = {
	.describe = describe,
	.track = track,
	.enable = enable,
	.repeat = repeat,
	.read_loss = read_loss,
	.read_totals = read_totals,
	.uncovered = uncovered,
	.destroy = destroy,
};

/* With --per-thread, rings go to the workers in turn. */
static size_t worker_of(const struct rs_plan *plan, size_t slot, int cpu)
{
	size_t worker = 0;

	if (cpu < 0)
		return slot % plan->worker_count;
	while (!rs_cpumask_has(&plan->workers[worker].monitored, cpu))
		worker++;
	return worker;
}

/* Lists the ring, with its fds put at `fds`, unless no event writes to it. Returns their count. */
static size_t publish_ring(struct kernel_source *kernel, size_t slot, enum rs_ring_kind kind,
			   int *fds)
{
	const struct rs_fd_table *table = &kernel->table;
	const struct rs_fd_table_ring *mapped = rs_fd_table_ring(table, slot, kind);
	const bool per_thread = kernel->scope.per_thread;
	const size_t column = per_thread ? 0 : slot;
	struct rs_source_ring ring = { .kind = kind, .cpu = table->cpus[column], .fds = fds };

	for (size_t row = per_thread ? slot : 0; row < (per_thread ? slot + 1 : table->row_count);
	     row++) {
		for (size_t i = 0; i < table->event_count; i++) {
			const struct rs_open_event *event =
				&rs_fd_table_cell(table, row, column)[i];

			if (event->fd < 0 || event_at(kernel, i)->ring != kind)
				continue;
			if (!ring.fd_count)
				ring.id = event->id;
			fds[ring.fd_count++] = event->fd;
		}
	}
	if (!ring.fd_count)
		return 0;
	/* An event with no ring yet cannot be polled. The task rings report the targets' exit. */
	if (table->connects_late && kind != RS_RING_TASKS) {
		fds[0] = mapped->holder;
		ring.fd_count = 1;
		ring.outlives_tasks = true;
	}
	ring.worker = worker_of(kernel->config.plan, slot, ring.cpu);
	ring.page = mapped->page;
	ring.data = rs_fd_table_ring_data(table, mapped);
	ring.size = rs_fd_table_ring_size(table, kind);
	kernel->ring_index[slot * RS_RING_KINDS + kind] = kernel->source.ring_count;
	kernel->source.rings[kernel->source.ring_count++] = ring;
	return ring.fd_count;
}

static int publish_rings(struct kernel_source *kernel)
{
	const struct rs_fd_table *table = &kernel->table;
	const size_t most = table->slot_count * RS_RING_KINDS;

	if (!most)
		return -ENODEV;
	kernel->source.rings = calloc(most, sizeof(*kernel->source.rings));
	kernel->ring_index = calloc(most, sizeof(*kernel->ring_index));
	kernel->fds = calloc(cell_count(table) * table->event_count, sizeof(*kernel->fds));
	kernel->states = calloc(table->event_count, sizeof(*kernel->states));
	if (!kernel->source.rings || !kernel->ring_index || !kernel->fds || !kernel->states)
		return -ENOMEM;
	for (size_t i = 0, used = 0; i < most; i++)
		used += publish_ring(kernel, i / RS_RING_KINDS, i % RS_RING_KINDS,
				     kernel->fds + used);
	return 0;
}

static int start(struct kernel_source *kernel, struct ringspool_error *error)
{
	const struct rs_event_scope *scope = &kernel->scope;

	if (!scope->per_thread &&
	    rs_hotplug_init(&kernel->hotplug, kernel->config.plan, scope->cpu_wide))
		return rs_out_of_memory(error);
	const int result = rs_fd_table_set_up(&kernel->table, &kernel->config, error);

	if (result)
		return result;
	return publish_rings(kernel) ? rs_out_of_memory(error) : 0;
}

int rs_kernel_source_create(const struct rs_kernel_source_config *config, struct rs_source **source,
			    struct ringspool_error *error)
{
	struct kernel_source *kernel = calloc(1, sizeof(*kernel));

	if (!kernel)
		return rs_out_of_memory(error);
	kernel->source.ops = &kernel_ops;
	kernel->scope = *config->scope;
	kernel->config = *config;
	kernel->config.scope = &kernel->scope;
	const int result = start(kernel, error);

	if (result)
		destroy(&kernel->source);
	else
		*source = &kernel->source;
	return result;
}

int rs_kernel_source_processes(const struct rs_source *source,
			       int (*visit)(void *context, pid_t pid), void *context)
{
	const struct kernel_source *kernel = kernel_of(source);
	const struct rs_fd_table *table = &kernel->table;
	struct rs_map seen = { 0 };
	int result = 0;

	for (size_t row = 0; kernel->scope.attached && !result && row < table->row_count; row++) {
		const pid_t pid = table->rows[row].pid;

		if (table->rows[row].open && !rs_map_find(&seen, (uint64_t)pid))
			result =
				rs_map_insert(&seen, (uint64_t)pid) ? visit(context, pid) : -ENOMEM;
	}
	rs_map_deinit(&seen);
	return result;
}
