/*
 * Records wait until no older one can arrive, and are then applied to the thread table. A state
 * dump describes the table's threads and spaces by records that are dated no earlier than the low
 * watermark, and then repeats the records that still wait.
 */
#include "core/tasks/table.h"

#include "core/tasks/record_cache.h"
#include "core/tasks/thread_table.h"

/* Past this, records are applied without waiting for older ones. */
#define MOST_WAITING_BYTES (32 * RS_MIB)
/* With more than this, a child is worth describing through its parent. */
#define MANY_MAPPINGS 16

/* Something that has a time. Ties keep the order of the next two members. */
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
	struct rs_thread_table table;
	/* Apart, since no record ever ends a cgroup, and they would crowd out the rest. */
	struct rs_record_cache namespaces, cgroups, ksymbols;
	struct rs_buffer kernel; /* mappings of its code, which every state dump has */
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
	rs_thread_table_deinit(&tasks->table);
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
	const int result = rs_thread_table_apply(&tasks->table, record, time);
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
		&tasks->table, complete,
		rs_max(tasks->table.low_watermark, rs_min(complete, low_watermark)));
	return result;
}

static bool maps_kernel_code(const void *record)
{
	const uint32_t type = rs_record_header(record).type;
	struct rs_mmap_record mapping;

	if ((type != PERF_RECORD_MMAP && type != PERF_RECORD_MMAP2) ||
	    rs_mmap_parse(record, &mapping))
		return false;
	return (mapping.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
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

static uint64_t start_of(const struct rs_tasks *tasks, const struct rs_task_version *version)
{
	return rs_max(version->start, tasks->table.low_watermark);
}

static size_t mapping_count(const struct rs_task_version *space)
{
	return space->mappings ? space->mappings->count : 0;
}

/* How many of a space's first mappings a reader gets from its parent, if it sees a plain FORK. */
static size_t count_inherited(const struct rs_tasks *tasks, const struct rs_task_version *space,
			      const struct rs_task_version *parent)
{
	const uint64_t start = start_of(tasks, space);
	size_t count = 0;

	if (!parent || (parent->end && parent->end < start))
		return 0;
	while (count < rs_min(mapping_count(space), mapping_count(parent)) &&
	       space->mappings->items[count] == parent->mappings->items[count])
		count++;
	/* The FORK must come after those mappings of the parent, and before its others. */
	if (count < parent->inherited ||
	    (count < mapping_count(parent) &&
	     rs_max(start_of(tasks, parent), parent->mappings->items[count]->time) < start))
		return 0;
	return count;
}

/* A space's entries have odd indexes for its mappings, and even ones for the forks of children. */
static void list_space(const struct rs_tasks *tasks, struct rs_task_version *space,
		       struct rs_map *listed, struct entries *entries)
{
	const struct rs_map_entry *parent = rs_map_find(listed, space->parent_order);
	const uint64_t start = start_of(tasks, space);

	space->inherited = count_inherited(tasks, space, parent ? parent->pointer : NULL);
	if (space->inherited)
		add_entry(entries, (struct entry){ start, space->parent_order - 1,
						   2 * space->inherited, space });
	for (size_t i = space->inherited; i < mapping_count(space); i++)
		add_entry(entries, (struct entry){ rs_max(start, space->mappings->items[i]->time),
						   space->order, 2 * i + 1, space });
	struct rs_map_entry *own = rs_map_insert(listed, space->order + 1);

	if (own)
		own->pointer = space;
	entries->failed |= !own;
}

static void collect(struct rs_task_version *version, const struct rs_map *pids, struct entries *all)
{
	if (is_wanted(pids, version->pid))
		add_entry(all, (struct entry){ 0, version->order, 0, version });
}

static void collect_all(const struct rs_tasks *tasks, const struct rs_map *pids,
			struct entries *all)
{
	for (struct rs_task_version *ended = tasks->table.first_ended; ended;
	     ended = ended->next_ended)
		collect(ended, pids, all);
	rs_map_for_each (entry, &tasks->table.threads)
		collect(entry->pointer, pids, all);
	rs_map_for_each (entry, &tasks->table.spaces)
		collect(entry->pointer, pids, all);
	sort(all);
}

static void list_versions(const struct rs_tasks *tasks, const struct rs_map *pids,
			  struct entries *entries)
{
	struct entries all = { 0 };
	struct rs_map spaces = { 0 }; /* by their order plus one */

	collect_all(tasks, pids, &all);
	for (size_t i = 0; i < all.count; i++)
		if (((struct rs_task_version *)all.list[i].item)->kind == RS_VERSION_SPACE)
			list_space(tasks, all.list[i].item, &spaces, entries);
	for (size_t i = 0; i < all.count; i++) {
		struct rs_task_version *thread = all.list[i].item;

		if (thread->kind == RS_VERSION_SPACE)
			continue;
		/* A fork begins a process's first thread, and its space right after it. */
		const struct rs_map_entry *next = rs_map_find(&spaces, thread->order + 2);
		const struct rs_task_version *space = next ? next->pointer : NULL;

		thread->inherited = space && space->pid == thread->tid ? space->inherited : 0;
		add_entry(entries,
			  (struct entry){ start_of(tasks, thread), thread->order, 0, thread });
	}
	entries->failed |= all.failed;
	rs_map_deinit(&spaces);
	free(all.list);
}

static void put_entry(const struct rs_tasks *tasks, const struct entry *entry,
		      struct rs_buffer *out)
{
	const struct rs_task_version *version = entry->item;
	const struct rs_sample_id where = { .time = entry->time,
					    .id = tasks->id,
					    .stream_id = tasks->id,
					    .pid = version->pid,
					    .tid = version->tid };

	if (version->kind == RS_VERSION_SPACE && entry->index % 2 == 0) {
		rs_fork_put(out, &tasks->attr, &where,
			    &(struct rs_task_record){ .pid = version->pid,
						      .parent_pid = version->parent_pid,
						      .tid = version->pid,
						      .parent_tid = version->parent_pid,
						      .time = entry->time });
		return;
	}
	if (version->kind == RS_VERSION_SPACE) {
		struct rs_mmap_record mapping = version->mappings->items[entry->index / 2]->record;

		mapping.pid = mapping.tid = version->pid;
		rs_mmap2_put(out, &tasks->attr, &where, &mapping);
		return;
	}
	/*
	 * A leader's FORK gives the process new mappings in perf, and a thread that an earlier
	 * state dump described would keep the old ones. So every other thread gets a FORK too.
	 */
	const bool reborn = version->kind == RS_VERSION_RENAMED && version->tid != version->pid &&
			    version->start <= tasks->table.low_watermark;

	/* This FORK hands no mappings down. A space that inherits some has its own FORK. */
	if ((version->kind == RS_VERSION_FORKED && !version->inherited) || reborn)
		rs_fork_put(out, &tasks->attr, &where,
			    &(struct rs_task_record){
				    .misc = PERF_RECORD_MISC_FORK_EXEC,
				    .pid = version->pid,
				    .parent_pid = reborn ? version->pid : version->parent_pid,
				    .tid = version->tid,
				    .parent_tid = reborn ? version->pid : version->parent_tid,
				    .time = entry->time });
	if (*version->name)
		rs_comm_put(out, &tasks->attr, &where,
			    &(struct rs_comm_record){ .pid = version->pid,
						      .tid = version->tid,
						      .exec = version->kind == RS_VERSION_EXECED,
						      .name = version->name });
}

/* A FORK that hands mappings down is of no use to a reader without the parent. */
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
	struct entries all = { 0 };

	collect_all(tasks, wider, &all);
	for (size_t i = 0; i < all.count; i++) {
		const struct rs_task_version *space = all.list[i].item;

		if (space->parent_order && mapping_count(space) > MANY_MAPPINGS)
			all.failed |= !rs_map_insert(wider, (uint32_t)space->parent_pid);
	}
	free(all.list);
	return all.failed ? -ENOMEM : 0;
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

static void put_cached(struct rs_buffer *out, const struct rs_record_cache *cache,
		       const struct rs_map *pids)
{
	rs_map_for_each (entry, &cache->older)
		put_record(out, entry->pointer, pids);
	rs_map_for_each (entry, &cache->newer)
		put_record(out, entry->pointer, pids);
}

int rs_tasks_dump_state(struct rs_tasks *tasks, const struct rs_map *pids, struct rs_buffer *out)
{
	struct entries entries = { 0 };
	struct rs_map wider = { 0 };

	sort(&tasks->waiting);
	if (pids) {
		entries.failed = add_parents(tasks, pids, &wider) != 0;
		pids = &wider;
	}
	rs_buffer_put(out, tasks->kernel.data, tasks->kernel.size);
	put_cached(out, &tasks->namespaces, pids);
	put_cached(out, &tasks->cgroups, pids);
	put_cached(out, &tasks->ksymbols, pids);
	list_versions(tasks, pids, &entries);
	sort(&entries);
	for (size_t i = 0; i < entries.count; i++)
		put_entry(tasks, &entries.list[i], out);
	for (size_t i = 0; i < tasks->waiting.count; i++)
		put_record(out, tasks->waiting.list[i].item, pids);
	free(entries.list);
	rs_map_deinit(&wider);
	return entries.failed ? -ENOMEM : rs_buffer_status(out);
}
