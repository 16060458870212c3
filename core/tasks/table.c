/*
 * Records wait until no older one can arrive, and then become lives. A seed is the lives that still
 * matter, told as records and none dated before the low watermark, and then the records that still
 * wait.
 */
#include "core/tasks/table.h"

#include "core/binfile/vdso.h"
#include "core/tasks/record_cache.h"
#include "core/tasks/thread_table.h"

/* Past this, records are applied without waiting for older ones. */
#define MOST_WAITING_BYTES (32 * RS_MIB)

/* Something to be told at a time. Ties keep the order of the next two members. */
struct entry {
	uint64_t time, order, index;
	void *item;
};

struct entries {
	struct entry *list;
	size_t count, capacity;
	bool failed;
};

struct rs_tasks {
	struct perf_event_attr attr;
	uint64_t id;
	struct entries waiting; /* of malloc'd records */
	size_t waiting_bytes;
	uint64_t added;
	struct rs_thread_table lives;
	/* Apart, since no record ever ends a cgroup, and they would crowd out the rest. */
	struct rs_record_cache namespaces, cgroups, ksymbols;
	struct rs_buffer kernel; /* mappings of its code, which every seed has */
};

static bool add_entry(struct entries *entries, struct entry entry)
{
	if (rs_array_reserve(&entries->list, &entries->capacity, entries->count + 1,
			     sizeof(entry))) {
		entries->failed = true;
		return false;
	}
	entries->list[entries->count++] = entry;
	return true;
}

static int compare_entries(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	if (left->time != right->time)
		return left->time < right->time ? -1 : 1;
	if (left->order != right->order)
		return left->order < right->order ? -1 : 1;
	return (left->index > right->index) - (left->index < right->index);
}

static void sort(struct entries *entries)
{
	if (entries->count)
		qsort(entries->list, entries->count, sizeof(*entries->list), compare_entries);
}

struct rs_tasks *rs_tasks_create(const struct perf_event_attr *attr, uint64_t id)
{
	struct rs_tasks *tasks = malloc(sizeof(*tasks));

	if (tasks)
		*tasks = (struct rs_tasks){ .attr = *attr, .id = id };
	return tasks;
}

void rs_tasks_destroy(struct rs_tasks *tasks)
{
	for (size_t i = 0; i < tasks->waiting.count; i++)
		free(tasks->waiting.list[i].item);
	free(tasks->waiting.list);
	rs_record_cache_deinit(&tasks->namespaces);
	rs_record_cache_deinit(&tasks->cgroups);
	rs_record_cache_deinit(&tasks->ksymbols);
	rs_buffer_deinit(&tasks->kernel);
	rs_thread_table_deinit(&tasks->lives);
	free(tasks);
}

/* Takes over the record. */
static int apply(struct rs_tasks *tasks, void *record, uint64_t time)
{
	const struct perf_event_header header = rs_record_header(record);
	struct rs_namespaces_record namespaces;
	struct rs_ksymbol_record symbol;
	struct rs_cgroup_record cgroup;
	struct rs_task_record task;

	if (header.type == PERF_RECORD_NAMESPACES && !rs_namespaces_parse(record, &namespaces))
		return rs_record_cache_set(&tasks->namespaces, (uint32_t)namespaces.tid, record);
	if (header.type == PERF_RECORD_CGROUP && !rs_cgroup_parse(record, &cgroup))
		return rs_record_cache_set(&tasks->cgroups, cgroup.id, record);
	if (header.type == PERF_RECORD_KSYMBOL && !rs_ksymbol_parse(record, &symbol)) {
		if (!(symbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
			return rs_record_cache_set(&tasks->ksymbols, symbol.address, record);
		rs_record_cache_remove(&tasks->ksymbols, symbol.address);
	}
	if (header.type == PERF_RECORD_EXIT && !rs_task_parse(record, &task))
		rs_record_cache_remove(&tasks->namespaces, (uint32_t)task.tid);
	const int result = rs_thread_table_apply(&tasks->lives, record, time);
	free(record);
	return result;
}

int rs_tasks_advance(struct rs_tasks *tasks, uint64_t complete, uint64_t low_watermark)
{
	struct entries *waiting = &tasks->waiting;
	size_t done = 0;
	int result = 0;

	sort(waiting);
	for (; !result && done < waiting->count; done++) {
		const struct entry *entry = &waiting->list[done];

		if (entry->time > complete && tasks->waiting_bytes < MOST_WAITING_BYTES / 2)
			break;
		complete = rs_max(complete, entry->time);
		tasks->waiting_bytes -= rs_record_header(entry->item).size;
		result = apply(tasks, entry->item, entry->time);
	}
	waiting->count -= done;
	if (done)
		memmove(waiting->list, waiting->list + done,
			waiting->count * sizeof(*waiting->list));
	rs_thread_table_advance(
		&tasks->lives, complete,
		rs_max(tasks->lives.low_watermark, rs_min(complete, low_watermark)));
	return result;
}

/* The vdso's mapping that has a build id speaks for those of all processes. */
static bool maps_kernel_code(const void *record)
{
	const uint32_t type = rs_record_header(record).type;
	struct rs_mmap_record mapping;

	if ((type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) ||
	    rs_mmap_parse(record, &mapping))
		return false;
	return (mapping.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL ||
	       (mapping.build_id.size && !strcmp(mapping.path, RS_VDSO_PATH));
}

int rs_tasks_add(struct rs_tasks *tasks, const void *records, size_t size)
{
	for (const uint8_t *at = records; size;) {
		const struct perf_event_header header = rs_record_header(at);
		struct rs_sample_id where;

		if (maps_kernel_code(at)) {
			rs_buffer_put(&tasks->kernel, at, header.size);
		} else if (header.type != PERF_RECORD_LOST &&
			   !rs_sample_id_parse(&tasks->attr, at, &where)) {
			void *copy = malloc(header.size);

			if (!copy ||
			    !add_entry(&tasks->waiting,
				       (struct entry){ where.time, tasks->added++, 0, copy })) {
				free(copy);
				return -ENOMEM;
			}
			memcpy(copy, at, header.size);
			tasks->waiting_bytes += header.size;
		}
		at += header.size;
		size -= header.size;
	}
	return tasks->waiting_bytes > MOST_WAITING_BYTES ? rs_tasks_advance(tasks, 0, 0)
							 : rs_buffer_status(&tasks->kernel);
}

static bool is_wanted(const struct rs_map *pids, int32_t pid)
{
	return !pids || rs_map_find(pids, (uint32_t)pid);
}

static void list_life(const struct rs_tasks *tasks, struct rs_life *life, const struct rs_map *pids,
		      struct entries *told)
{
	const uint64_t from = rs_max(life->start, tasks->lives.low_watermark);

	if (!is_wanted(pids, life->pid))
		return;
	if (life->kind != RS_LIFE_SPACE)
		add_entry(told, (struct entry){ from, life->order, 0, life });
	for (size_t i = 0; life->mappings && i < life->mappings->count; i++)
		add_entry(told, (struct entry){ rs_max(from, life->mappings->items[i]->time),
						life->order, i, life });
}

static void tell(const struct rs_tasks *tasks, const struct entry *entry, struct rs_buffer *out)
{
	const struct rs_life *life = entry->item;
	const struct rs_sample_id where = { .time = entry->time,
					    .id = tasks->id,
					    .stream_id = tasks->id,
					    .pid = life->pid,
					    .tid = life->tid };

	if (life->kind == RS_LIFE_SPACE) {
		struct rs_mmap_record mapping = life->mappings->items[entry->index]->record;

		mapping.pid = mapping.tid = life->pid;
		rs_mmap2_put(out, &tasks->attr, &where, &mapping);
		return;
	}
	/*
	 * A leader's FORK gives the process new mappings in perf, and a thread that an earlier seed
	 * told of would keep the old ones. So a thread whose birth is forgotten is born again.
	 */
	const bool reborn = life->kind == RS_LIFE_RENAMED && life->tid != life->pid &&
			    life->start <= tasks->lives.low_watermark;

	/* The child's mappings are told in full, since its parent's may not be told at all. */
	if (life->kind == RS_LIFE_FORKED || reborn)
		rs_fork_put(out, &tasks->attr, &where,
			    &(struct rs_task_record){
				    .misc = PERF_RECORD_MISC_FORK_EXEC,
				    .pid = life->pid,
				    .parent_pid = reborn ? life->pid : life->parent_pid,
				    .tid = life->tid,
				    .parent_tid = reborn ? life->pid : life->parent_tid,
				    .time = entry->time });
	if (*life->name)
		rs_comm_put(out, &tasks->attr, &where,
			    &(struct rs_comm_record){ .pid = life->pid,
						      .tid = life->tid,
						      .exec = life->kind == RS_LIFE_EXECED,
						      .name = life->name });
}

/* A FORK that still waits is told as it is, so the reader needs the parent as well. */
static int add_parents(const struct rs_tasks *tasks, const struct rs_map *pids,
		       struct rs_map *wider)
{
	struct rs_task_record task;

	rs_map_for_each (entry, pids)
		if (!rs_map_insert(wider, entry->key))
			return -ENOMEM;
	for (size_t i = tasks->waiting.count; i--;) {
		const void *record = tasks->waiting.list[i].item;

		if (rs_record_header(record).type == PERF_RECORD_FORK &&
		    !rs_task_parse(record, &task) && is_wanted(wider, task.pid) &&
		    !rs_map_insert(wider, (uint32_t)task.parent_pid))
			return -ENOMEM;
	}
	return 0;
}

static void put_record(struct rs_buffer *out, const void *record, const struct rs_map *pids)
{
	const struct perf_event_header header = rs_record_header(record);
	struct rs_cursor body = rs_record_body(record);

	/* Every other task record begins with the process that it is about. */
	if (header.type == PERF_RECORD_KSYMBOL || header.type == PERF_RECORD_CGROUP ||
	    is_wanted(pids, (int32_t)rs_cursor_u32(&body)))
		rs_buffer_put(out, record, header.size);
}

static void put_standing(struct rs_buffer *out, const struct rs_record_cache *standing,
			 const struct rs_map *pids)
{
	rs_map_for_each (entry, &standing->older)
		put_record(out, entry->pointer, pids);
	rs_map_for_each (entry, &standing->newer)
		put_record(out, entry->pointer, pids);
}

int rs_tasks_dump_state(struct rs_tasks *tasks, const struct rs_map *pids, struct rs_buffer *out)
{
	struct entries told = { 0 };
	struct rs_map wider = { 0 };

	sort(&tasks->waiting);
	if (pids) {
		told.failed = add_parents(tasks, pids, &wider) != 0;
		pids = &wider;
	}
	rs_buffer_put(out, tasks->kernel.data, tasks->kernel.size);
	put_standing(out, &tasks->namespaces, pids);
	put_standing(out, &tasks->cgroups, pids);
	put_standing(out, &tasks->ksymbols, pids);
	for (struct rs_life *life = tasks->lives.first_ended; life; life = life->next_ended)
		list_life(tasks, life, pids, &told);
	rs_map_for_each (entry, &tasks->lives.threads)
		list_life(tasks, entry->pointer, pids, &told);
	rs_map_for_each (entry, &tasks->lives.spaces)
		list_life(tasks, entry->pointer, pids, &told);
	sort(&told);
	for (size_t i = 0; i < told.count; i++)
		tell(tasks, &told.list[i], out);
	for (size_t i = 0; i < tasks->waiting.count; i++)
		put_record(out, tasks->waiting.list[i].item, pids);
	free(told.list);
	rs_map_deinit(&wider);
	return told.failed ? -ENOMEM : rs_buffer_status(out);
}
