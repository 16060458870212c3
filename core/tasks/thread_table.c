#include "core/tasks/thread_table.h"

#include <signal.h>
#include <stdio.h>

static struct rs_task_version *current(const struct rs_map *map, int32_t id)
{
	const struct rs_map_entry *entry = rs_map_find(map, (uint32_t)id);

	return entry ? entry->pointer : NULL;
}

static void destroy(struct rs_thread_table *table, struct rs_task_version *version)
{
	rs_mapping_list_release(version->mappings, &table->bytes);
	table->bytes -= sizeof(*version);
	free(version);
}

static void retire(struct rs_thread_table *table, struct rs_task_version *version, uint64_t time)
{
	version->end = time;
	if (table->first_ended)
		table->last_ended->next_ended = version;
	else
		table->first_ended = version;
	table->last_ended = version;
}

/* Ends the version that the id had, if any. NULL when out of memory. */
static struct rs_task_version *begin(struct rs_thread_table *table, struct rs_task_version model)
{
	struct rs_map *map = model.kind == RS_VERSION_SPACE ? &table->spaces : &table->threads;
	struct rs_task_version *version = malloc(sizeof(*version));
	struct rs_map_entry *entry = version ? rs_map_insert(map, (uint32_t)model.tid) : NULL;

	if (!entry) {
		free(version);
		return NULL;
	}
	if (entry->pointer)
		retire(table, entry->pointer, model.start);
	*version = model;
	version->order = table->count++;
	table->bytes += sizeof(*version);
	return entry->pointer = version;
}

static struct rs_task_version *begin_space(struct rs_thread_table *table, int32_t pid,
					   uint64_t time, size_t threads)
{
	return begin(table, (struct rs_task_version){ .kind = RS_VERSION_SPACE,
						      .pid = pid,
						      .tid = pid,
						      .start = time,
						      .threads = threads });
}

static struct rs_task_version *space_of(struct rs_thread_table *table, int32_t pid, uint64_t time)
{
	struct rs_task_version *space = current(&table->spaces, pid);

	return space ? space : begin_space(table, pid, time, 0);
}

static void end_thread(struct rs_thread_table *table, int32_t tid, uint64_t time)
{
	struct rs_task_version *thread = current(&table->threads, tid);

	if (!thread)
		return;
	struct rs_task_version *space = current(&table->spaces, thread->pid);

	rs_map_remove(&table->threads, (uint32_t)tid);
	retire(table, thread, time);
	if (space && space->threads-- <= 1) {
		rs_map_remove(&table->spaces, (uint32_t)space->pid);
		retire(table, space, time);
	}
}

static int apply_fork(struct rs_thread_table *table, const struct rs_task_record *task,
		      uint64_t time)
{
	const struct rs_task_version *parent = current(&table->threads, task->parent_tid);
	struct rs_task_version thread = { .kind = RS_VERSION_FORKED,
					  .pid = task->pid,
					  .tid = task->tid,
					  .parent_pid = task->parent_pid,
					  .parent_tid = task->parent_tid,
					  .start = time };

	if (parent)
		memcpy(thread.name, parent->name, sizeof(thread.name));
	/* In case the last task of this id lost its EXIT. */
	end_thread(table, task->tid, time);
	if (!begin(table, thread))
		return -ENOMEM;
	const struct rs_task_version *inherited = current(&table->spaces, task->parent_pid);
	const bool process = task->pid == task->tid;
	struct rs_task_version *space =
		process ? begin_space(table, task->pid, time, 0) : space_of(table, task->pid, time);

	if (!space)
		return -ENOMEM;
	space->threads++;
	if (process && inherited && !(task->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		space->mappings = rs_mapping_list_share(inherited->mappings);
		space->parent_order = inherited->order + 1;
		space->parent_pid = task->parent_pid;
	}
	return 0;
}

static int apply_comm(struct rs_thread_table *table, const struct rs_comm_record *comm,
		      uint64_t time)
{
	const bool known = current(&table->threads, comm->tid);
	struct rs_task_version thread = { .kind = comm->exec ? RS_VERSION_EXECED
							     : RS_VERSION_RENAMED,
					  .pid = comm->pid,
					  .tid = comm->tid,
					  .start = time };

	snprintf(thread.name, sizeof(thread.name), "%.15s", comm->name);
	if (!begin(table, thread))
		return -ENOMEM;
	const struct rs_task_version *before = current(&table->spaces, comm->pid);
	/* The threads that an exec ends are counted until their EXIT, or until they are missed. */
	struct rs_task_version *space =
		comm->exec ? begin_space(table, comm->pid, time, before ? before->threads : 0)
			   : space_of(table, comm->pid, time);

	if (!space)
		return -ENOMEM;
	space->threads += !known;
	return 0;
}

static int apply_mapping(struct rs_thread_table *table, const struct rs_mmap_record *mapping,
			 uint64_t time)
{
	/* A space that has no thread would never end. */
	if (!current(&table->spaces, mapping->pid) &&
	    apply_comm(table,
		       &(struct rs_comm_record){
			       .pid = mapping->pid, .tid = mapping->tid, .name = "" },
		       time))
		return -ENOMEM;
	struct rs_task_version *space = current(&table->spaces, mapping->pid);

	return rs_mapping_list_add(&space->mappings, mapping, time, table->low_watermark,
				   &table->bytes);
}

int rs_thread_table_apply(struct rs_thread_table *table, const void *record, uint64_t time)
{
	struct rs_task_record task;
	struct rs_comm_record comm;
	struct rs_mmap_record mapping;

	switch (rs_record_header(record).type) {
	case PERF_RECORD_FORK:
		return rs_task_parse(record, &task) ? 0 : apply_fork(table, &task, time);
	case PERF_RECORD_EXIT:
		if (!rs_task_parse(record, &task))
			end_thread(table, task.tid, time);
		return 0;
	case PERF_RECORD_COMM:
		return rs_comm_parse(record, &comm) ? 0 : apply_comm(table, &comm, time);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return rs_mmap_parse(record, &mapping) ? 0 : apply_mapping(table, &mapping, time);
	default:
		return 0;
	}
}

/* An EXIT can be lost. One miss proves nothing, since the record may be on its way. */
static void end_missed_threads(struct rs_thread_table *table, uint64_t now)
{
	RS_AUTO_BUFFER struct rs_buffer gone = { 0 };

	rs_map_for_each (entry, &table->threads) {
		struct rs_task_version *thread = entry->pointer;
		const bool missed = tgkill(thread->pid, thread->tid, 0) && errno != EPERM;

		if (missed && thread->missed)
			rs_buffer_put_u32(&gone, (uint32_t)thread->tid);
		thread->missed = missed;
	}
	for (size_t i = 0; i < gone.size / sizeof(int32_t); i++)
		end_thread(table, ((const int32_t *)gone.data)[i], now);
	table->threads_at_last_look = table->threads.count;
}

static void forget_ended(struct rs_thread_table *table)
{
	while (table->first_ended && (table->first_ended->end <= table->low_watermark ||
				      table->bytes > RS_MOST_VERSION_BYTES)) {
		struct rs_task_version *version = table->first_ended;

		table->first_ended = version->next_ended;
		destroy(table, version);
	}
}

void rs_thread_table_advance(struct rs_thread_table *table, uint64_t now, uint64_t low_watermark)
{
	table->low_watermark = low_watermark;
	table->threads_at_last_look = rs_min(table->threads_at_last_look, table->threads.count);
	if (table->threads.count > table->threads_at_last_look + 4096)
		end_missed_threads(table, now);
	rs_map_for_each (entry, &table->spaces) {
		const struct rs_task_version *space = entry->pointer;

		rs_mapping_list_prune(space->mappings, space->pid, now, low_watermark,
				      &table->bytes);
	}
	forget_ended(table);
}

void rs_thread_table_deinit(struct rs_thread_table *table)
{
	table->low_watermark = UINT64_MAX;
	forget_ended(table);
	rs_map_for_each (entry, &table->threads)
		destroy(table, entry->pointer);
	rs_map_for_each (entry, &table->spaces)
		destroy(table, entry->pointer);
	rs_map_deinit(&table->threads);
	rs_map_deinit(&table->spaces);
}
