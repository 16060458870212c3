#include "core/source/fd_table.h"

#include "core/base/thread.h"
#include "core/source/counters.h"
#include "core/source/filter.h"
#include "core/topology/cpus.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define CELLS_PER_THREAD 8
#define GROUP_RETRIES 16
/* A worker hits fewer tracepoints than this each time it wakes and writes. */
#define SAMPLES_PER_PASS 64

enum which_events {
	DUMMY_EVENT = 1,
	OTHER_EVENTS = 2,
};

int rs_fd_table_init(struct rs_fd_table *table, const struct rs_kernel_source_config *config,
		     const int *cgroup_fds)
{
	const struct rs_cpumask *monitored = &config->plan->monitored;
	const bool per_thread = config->scope->per_thread;

	*table = (struct rs_fd_table){
		.config = config,
		.cgroup_fds = cgroup_fds,
		.event_count = config->events->count,
		.page_size = (size_t)sysconf(_SC_PAGESIZE),
		.column_count = per_thread ? 1 : rs_cpumask_count(monitored),
	};
	for (size_t i = 0; i < table->event_count; i++)
		if (config->events->list[i].ring == RS_RING_TASKS)
			table->dummy = i;
	table->cpus = calloc(table->column_count, sizeof(*table->cpus));
	if (!table->cpus)
		return -ENOMEM;
	int cpu = -1;

	for (size_t column = 0; column < table->column_count; column++)
		table->cpus[column] = per_thread ? -1 : (cpu = rs_cpumask_next(monitored, cpu));
	return 0;
}

int rs_fd_table_add_row(struct rs_fd_table *table, pid_t pid, pid_t tid)
{
	const size_t count = table->column_count * table->event_count;

	if (rs_array_reserve(&table->rows, &table->row_capacity, table->row_count + 1,
			     sizeof(*table->rows)))
		return -ENOMEM;
	struct rs_open_event *events = calloc(count, sizeof(*events));

	if (!events)
		return -ENOMEM;
	for (size_t i = 0; i < count; i++)
		events[i].fd = -1;
	table->rows[table->row_count++] =
		(struct rs_fd_table_row){ .pid = pid, .tid = tid, .events = events };
	return 0;
}

int rs_fd_table_add_rings(struct rs_fd_table *table, struct rs_ring_sizes sizes)
{
	const size_t slots = rs_fd_table_slot(table, table->row_count, table->column_count);

	table->rings = calloc(slots * RS_RING_KINDS, sizeof(*table->rings));
	if (!table->rings)
		return -ENOMEM;
	table->sizes = sizes;
	table->slot_count = slots;
	for (size_t i = 0; i < slots * RS_RING_KINDS; i++)
		table->rings[i] = (struct rs_fd_table_ring){ .owner = -1, .holder = -1 };
	return 0;
}

size_t rs_fd_table_threads(size_t cells)
{
	struct rs_cpumask allowed = { 0 };

	rs_affinity_get(&allowed);
	return rs_min(cells / CELLS_PER_THREAD + 1, rs_cpumask_count(&allowed));
}

size_t rs_fd_table_ring_size(const struct rs_fd_table *table, enum rs_ring_kind kind)
{
	if (kind == RS_RING_TRIGGER)
		return table->page_size;
	return kind == RS_RING_TASKS ? table->sizes.tasks : table->sizes.samples;
}

/* The bytes after which the event's ring wakes its worker. */
static uint32_t watermark_of(const struct rs_fd_table *table, const struct rs_event *event)
{
	const uint64_t size = rs_fd_table_ring_size(table, event->ring);
	const uint64_t bound = table->config->most_watermark;
	const uint64_t batch = table->config->large_batches ? size / 4 : rs_ring_watermark(size);

	if (event->ring == RS_RING_OVERWRITE)
		return (uint32_t)rs_min(size, UINT32_MAX);
	if (event->ring == RS_RING_TASKS && table->config->tasks_can_wait)
		return (uint32_t)(size / 8);
	if (event->ring != RS_RING_SAMPLES || event->attr.wakeup_events)
		return 1;
	return (uint32_t)(bound ? rs_min(batch, bound) : batch);
}

static bool starts_without_ring(const struct rs_fd_table *table, const struct rs_event *event)
{
	return table->connects_late && event->ring != RS_RING_TASKS;
}

static struct perf_event_attr attr_of(const struct rs_fd_table *table, const struct rs_event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.read_format = rs_counter_format(&event->attr);
	attr.watermark = 1;
	attr.wakeup_watermark = watermark_of(table, event);
	if (starts_without_ring(table, event))
		attr.disabled = 0;
	return attr;
}

bool rs_fd_table_would_feed_back(const struct rs_fd_table *table, size_t index)
{
	const struct rs_event *event = &table->config->events->list[index];

	return table->config->scope->cpu_wide && event->attr.type == PERF_TYPE_TRACEPOINT &&
	       event->ring != RS_RING_OVERWRITE &&
	       watermark_of(table, event) < SAMPLES_PER_PASS * rs_sample_size(&event->attr);
}

static int refused(struct rs_fd_table *table, enum rs_fd_table_step step, size_t event, int code)
{
	int none = 0;

	if (atomic_compare_exchange_strong(&table->refusal.code, &none, code)) {
		table->refusal.step = step;
		table->refusal.event = event;
	}
	return code;
}

static int open_attr(struct perf_event_attr attr, pid_t task, int cpu, int group,
		     unsigned long flags)
{
	const long fd =
		syscall(SYS_perf_event_open, &attr, task, cpu, group, flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : (int)fd;
}

/* Opens an event that records nothing, which any user who may use perf events at all can. */
static int open_idle_event(struct perf_event_attr attr, pid_t tid, int cpu)
{
	attr.size = sizeof(attr);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = 1;
	attr.exclude_kernel = 1;
	attr.exclude_hv = 1;
	return open_attr(attr, tid, cpu, -1, 0);
}

/* The first event of each kind in a slot maps the ring, and the others are redirected to it. */
static int join_ring(struct rs_fd_table *table, size_t slot, size_t index, int fd)
{
	const enum rs_ring_kind kind = table->config->events->list[index].ring;
	struct rs_fd_table_ring *ring = rs_fd_table_ring(table, slot, kind);

	if (ring->page)
		return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->owner)
			       ? refused(table, RS_FD_TABLE_REDIRECT, index, -errno)
			       : 0;
	/* A ring that we cannot write has no tail, so the kernel overwrites it. */
	void *page = mmap(NULL, table->page_size + rs_fd_table_ring_size(table, kind),
			  kind == RS_RING_OVERWRITE ? PROT_READ : PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return refused(table, RS_FD_TABLE_MAP, index, -errno);
	ring->page = page;
	ring->owner = fd;
	return 0;
}

static int set_filter(struct rs_fd_table *table, size_t index, int cpu, int fd)
{
	const struct rs_event *event = &table->config->events->list[index];
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	const char *filter = event->filter;

	if (event->exclude_self || rs_fd_table_would_feed_back(table, index)) {
		rs_filter_without_us(&text, filter, table->config, cpu);
		if (text.failed)
			return -ENOMEM;
		filter = (const char *)text.data;
	}
	if (filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter))
		return refused(table, RS_FD_TABLE_FILTER, index, -errno);
	return 0;
}

static bool exists_on(const struct rs_event *event, int cpu)
{
	return cpu < 0 || !event->has_cpus || rs_cpumask_has(&event->cpus, cpu);
}

static bool is_forbidden(pid_t tid)
{
	RS_AUTO_CLOSE int own = open_idle_event((struct perf_event_attr){ 0 }, 0, -1);
	RS_AUTO_CLOSE int other = open_idle_event((struct perf_event_attr){ 0 }, tid, -1);

	return own >= 0 && other < 0;
}

static bool is_offline(int cpu)
{
	struct rs_cpumask online;

	rs_cpus_online(&online, RS_SYSFS);
	return !rs_cpumask_has(&online, cpu);
}

/*
 * Gives -ESRCH if the task or the CPU, rather than the event, is why it did not open, and -EAGAIN
 * if the row should be opened anew.
 */
static int open_failed(struct rs_fd_table *table, size_t row, size_t column, size_t index, int code)
{
	const struct rs_event_scope *scope = table->config->scope;
	struct rs_fd_table_row *task = &table->rows[row];

	if (scope->attached && (code == -EACCES || code == -EPERM) && is_forbidden(task->tid)) {
		task->forbidden = true;
		return -ESRCH;
	}
	if (scope->cpu_wide ? code == -ENODEV && is_offline(table->cpus[column])
			    : code == -ESRCH && scope->attached)
		return -ESRCH;
	/* The leader may have ended with its task, or been swapped for a new child's copy. */
	if ((code == -EINVAL || code == -ENODEV) && task->retries &&
	    table->config->events->list[index].leader != index)
		return -EAGAIN;
	return refused(table, RS_FD_TABLE_OPEN, index, code);
}

static int open_event(struct rs_fd_table *table, size_t row, size_t column, size_t index)
{
	const struct rs_event *event = &table->config->events->list[index];
	struct rs_open_event *cell = rs_fd_table_cell(table, row, column);
	const int cpu = table->cpus[column];
	const int group = cell[event->leader].fd;
	const int cgroup = table->cgroup_fds[index];

	if (!exists_on(event, cpu) || (event->leader != index && group < 0))
		return 0;
	const int fd = open_attr(attr_of(table, event), cgroup < 0 ? table->rows[row].tid : cgroup,
				 cpu, group, cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP);

	if (fd < 0)
		return open_failed(table, row, column, index, fd);
	cell[index].fd = fd;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &cell[index].id))
		return refused(table, RS_FD_TABLE_OPEN, index, -errno);
	const int result = set_filter(table, index, cpu, fd);

	if (result || starts_without_ring(table, event))
		return result;
	return join_ring(table, rs_fd_table_slot(table, row, column), index, fd);
}

static int open_cell(struct rs_fd_table *table, size_t row, size_t column, unsigned int which)
{
	int result = 0;

	for (size_t i = 0; !result && i < table->event_count; i++)
		if (which & (i == table->dummy ? DUMMY_EVENT : OTHER_EVENTS))
			result = open_event(table, row, column, i);
	return result;
}

static void close_cell(struct rs_fd_table *table, size_t row, size_t column)
{
	for (size_t i = table->event_count; i-- > 0;)
		rs_close(&rs_fd_table_cell(table, row, column)[i].fd);
}

static int open_column(void *context, size_t column)
{
	struct rs_fd_table *table = context;
	const int result = open_cell(table, 0, column, DUMMY_EVENT | OTHER_EVENTS);

	if (result != -ESRCH || table->refusal.code)
		return result;
	close_cell(table, 0, column);
	return 0;
}

int rs_fd_table_open_columns(struct rs_fd_table *table)
{
	table->rows[0].open = true;
	return rs_parallel_for(table->column_count, rs_fd_table_threads(table->column_count),
			       open_column, table);
}

static int open_cells(struct rs_fd_table *table, size_t row, bool track)
{
	int result = 0;

	for (size_t column = 0; track && !result && column < table->column_count; column++) {
		result = open_cell(table, row, column, DUMMY_EVENT);
		if (!result && ioctl(rs_fd_table_cell(table, row, column)[table->dummy].fd,
				     PERF_EVENT_IOC_ENABLE, 0))
			result = refused(table, RS_FD_TABLE_OPEN, table->dummy, -errno);
	}
	for (size_t column = 0; !result && column < table->column_count; column++)
		result = open_cell(table, row, column, OTHER_EVENTS | (track ? 0 : DUMMY_EVENT));
	return result;
}

int rs_fd_table_open_row(struct rs_fd_table *table, size_t row, bool track)
{
	struct rs_fd_table_row *task = &table->rows[row];
	int result;

	task->retries = GROUP_RETRIES;
	while ((result = open_cells(table, row, track)) == -EAGAIN && task->retries) {
		task->retries--;
		rs_fd_table_close_row(table, row);
	}
	task->open = !result;
	if (result != -ESRCH)
		return result;
	task->unreachable = true;
	rs_fd_table_close_row(table, row);
	return 0;
}

void rs_fd_table_close_row(struct rs_fd_table *table, size_t row)
{
	for (size_t column = 0; column < table->column_count; column++) {
		const struct rs_open_event *dummy =
			&rs_fd_table_cell(table, row, column)[table->dummy];

		if (dummy->fd >= 0)
			rs_buffer_put_u64(&table->rows[row].closed_ids, dummy->id);
		close_cell(table, row, column);
	}
	table->rows[row].open = false;
}

static int hold_column(void *context, size_t column)
{
	struct rs_fd_table *table = context;
	int result = 0;

	for (size_t i = 0; !result && i < table->event_count; i++) {
		const struct rs_event *event = &table->config->events->list[i];
		struct rs_fd_table_ring *ring = rs_fd_table_ring(table, column, event->ring);
		/* The events of one ring must agree on these. */
		const struct perf_event_attr attr = {
			.watermark = 1,
			.wakeup_watermark = watermark_of(table, event),
			.write_backward = event->attr.write_backward,
			.use_clockid = event->attr.use_clockid,
			.clockid = event->attr.clockid,
		};

		if (ring->page || !exists_on(event, table->cpus[column]))
			continue;
		ring->holder = open_idle_event(attr, getpid(), table->cpus[column]);
		result = ring->holder < 0 ? refused(table, RS_FD_TABLE_OPEN, i, ring->holder)
					  : join_ring(table, column, i, ring->holder);
	}
	return result;
}

int rs_fd_table_hold_rings(struct rs_fd_table *table)
{
	return rs_parallel_for(table->column_count, rs_fd_table_threads(table->column_count),
			       hold_column, table);
}

static int connect_cell(struct rs_fd_table *table, size_t row, size_t column)
{
	const struct rs_open_event *cell = rs_fd_table_cell(table, row, column);
	int result = 0;

	for (size_t i = 0; !result && i < table->event_count; i++) {
		if (cell[i].fd < 0 || i == table->dummy)
			continue;
		/* It has been counting since it was opened. */
		result = ioctl(cell[i].fd, PERF_EVENT_IOC_RESET, 0)
				 ? -errno
				 : join_ring(table, column, i, cell[i].fd);
	}
	return result;
}

int rs_fd_table_connect_rings(struct rs_fd_table *table)
{
	int result = 0;

	for (size_t row = 0; row < table->row_count; row++)
		for (size_t column = 0; !result && column < table->column_count; column++)
			result = connect_cell(table, row, column);
	table->connects_late = false;
	return result;
}

static int release_slot(void *context, size_t slot)
{
	struct rs_fd_table *table = context;

	if (table->config->scope->per_thread)
		close_cell(table, slot, 0);
	else
		for (size_t row = 0; row < table->row_count; row++)
			close_cell(table, row, slot);
	for (enum rs_ring_kind kind = 0; kind < RS_RING_KINDS; kind++) {
		struct rs_fd_table_ring *ring = rs_fd_table_ring(table, slot, kind);

		if (ring->page)
			munmap(ring->page, table->page_size + rs_fd_table_ring_size(table, kind));
		rs_close(&ring->holder);
	}
	return 0;
}

void rs_fd_table_deinit(struct rs_fd_table *table)
{
	rs_parallel_for(table->slot_count,
			rs_fd_table_threads(table->row_count * table->column_count), release_slot,
			table);
	for (size_t row = 0; row < table->row_count; row++) {
		free(table->rows[row].events);
		rs_buffer_deinit(&table->rows[row].closed_ids);
	}
	free(table->rows);
	free(table->rings);
	free(table->cpus);
	*table = (struct rs_fd_table){ 0 };
}
