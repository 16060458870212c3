#include "core/tasks/thread_table.h"

#include <signal.h>
#include <stdio.h>

static struct rs_life *current(const struct rs_map *map, int32_t id)
{
	const struct rs_map_entry *entry = rs_map_find(map, (uint32_t)id);

	return entry ? entry->pointer : NULL;
}

static void destroy(struct rs_thread_table *lives, struct rs_life *life)
{
	rs_mapping_list_release(life->mappings, &lives->bytes);
	lives->bytes -= sizeof(*life);
	free(life);
}

static void retire(struct rs_thread_table *lives, struct rs_life *life, uint64_t time)
{
	life->end = time;
	if (lives->first_ended)
		lives->last_ended->next_ended = life;
	else
		lives->first_ended = life;
	lives->last_ended = life;
}

/* Ends the life that the id had, if any. NULL when out of memory. */
static struct rs_life *begin(struct rs_thread_table *lives, struct rs_life model)
{
	struct rs_map *map = model.kind == RS_LIFE_SPACE ? &lives->spaces : &lives->threads;
	struct rs_life *life = malloc(sizeof(*life));
	struct rs_map_entry *entry = life ? rs_map_insert(map, (uint32_t)model.tid) : NULL;

	if (!entry) {
		free(life);
		return NULL;
	}
	if (entry->pointer)
		retire(lives, entry->pointer, model.start);
	*life = model;
	life->order = lives->count++;
	lives->bytes += sizeof(*life);
	return entry->pointer = life;
}

static struct rs_life *begin_space(struct rs_thread_table *lives, int32_t pid, uint64_t time,
				   size_t threads)
{
	return begin(lives, (struct rs_life){ .kind = RS_LIFE_SPACE,
					      .pid = pid,
					      .tid = pid,
					      .start = time,
					      .threads = threads });
}

static struct rs_life *space_of(struct rs_thread_table *lives, int32_t pid, uint64_t time)
{
	struct rs_life *space = current(&lives->spaces, pid);

	return space ? space : begin_space(lives, pid, time, 0);
}

static void end_thread(struct rs_thread_table *lives, int32_t tid, uint64_t time)
{
	struct rs_life *thread = current(&lives->threads, tid);

	if (!thread)
		return;
	struct rs_life *space = current(&lives->spaces, thread->pid);

	rs_map_remove(&lives->threads, (uint32_t)tid);
	retire(lives, thread, time);
	if (space && space->threads-- <= 1) {
		rs_map_remove(&lives->spaces, (uint32_t)space->pid);
		retire(lives, space, time);
	}
}

static int apply_fork(struct rs_thread_table *lives, const struct rs_task_record *task,
		      uint64_t time)
{
	const struct rs_life *parent = current(&lives->threads, task->parent_tid);
	struct rs_life thread = { .kind = RS_LIFE_FORKED,
				  .pid = task->pid,
				  .tid = task->tid,
				  .parent_pid = task->parent_pid,
				  .parent_tid = task->parent_tid,
				  .start = time };

	if (parent)
		memcpy(thread.name, parent->name, sizeof(thread.name));
	/* In case the last task of this id lost its EXIT. */
	end_thread(lives, task->tid, time);
	if (!begin(lives, thread))
		return -ENOMEM;
	const struct rs_life *inherited = current(&lives->spaces, task->parent_pid);
	const bool process = task->pid == task->tid;
	struct rs_life *space =
		process ? begin_space(lives, task->pid, time, 0) : space_of(lives, task->pid, time);

	if (!space)
		return -ENOMEM;
	space->threads++;
	if (process && inherited && !(task->misc & PERF_RECORD_MISC_FORK_EXEC))
		space->mappings = rs_mapping_list_share(inherited->mappings);
	return 0;
}

static int apply_comm(struct rs_thread_table *lives, const struct rs_comm_record *comm,
		      uint64_t time)
{
	const bool known = current(&lives->threads, comm->tid);
	struct rs_life thread = { .kind = comm->exec ? RS_LIFE_EXECED : RS_LIFE_RENAMED,
				  .pid = comm->pid,
				  .tid = comm->tid,
				  .start = time };

	snprintf(thread.name, sizeof(thread.name), "%.15s", comm->name);
	if (!begin(lives, thread))
		return -ENOMEM;
	const struct rs_life *before = current(&lives->spaces, comm->pid);
	/* The threads that an exec ends are counted until their EXIT, or until they are missed. */
	struct rs_life *space =
		comm->exec ? begin_space(lives, comm->pid, time, before ? before->threads : 0)
			   : space_of(lives, comm->pid, time);

	if (!space)
		return -ENOMEM;
	space->threads += !known;
	return 0;
}

static int apply_mapping(struct rs_thread_table *lives, const struct rs_mmap_record *mapping,
			 uint64_t time)
{
	/* A space that has no thread would never end. */
	if (!current(&lives->spaces, mapping->pid) &&
	    apply_comm(lives,
		       &(struct rs_comm_record){
			       .pid = mapping->pid, .tid = mapping->tid, .name = "" },
		       time))
		return -ENOMEM;
	struct rs_life *space = current(&lives->spaces, mapping->pid);

	return rs_mapping_list_add(&space->mappings, mapping, time, lives->low_watermark,
				   &lives->bytes);
}

int rs_thread_table_apply(struct rs_thread_table *lives, const void *record, uint64_t time)
{
	struct rs_task_record task;
	struct rs_comm_record comm;
	struct rs_mmap_record mapping;

	switch (rs_record_header(record).type) {
	case PERF_RECORD_FORK:
		return rs_task_parse(record, &task) ? 0 : apply_fork(lives, &task, time);
	case PERF_RECORD_EXIT:
		if (!rs_task_parse(record, &task))
			end_thread(lives, task.tid, time);
		return 0;
	case PERF_RECORD_COMM:
		return rs_comm_parse(record, &comm) ? 0 : apply_comm(lives, &comm, time);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return rs_mmap_parse(record, &mapping) ? 0 : apply_mapping(lives, &mapping, time);
	default:
		return 0;
	}
}

/* An EXIT can be lost. One miss proves nothing, since the record may be on its way. */
static void end_missed_threads(struct rs_thread_table *lives, uint64_t now)
{
	RS_AUTO_BUFFER struct rs_buffer gone = { 0 };

	rs_map_for_each (entry, &lives->threads) {
		struct rs_life *thread = entry->pointer;
		const bool missed = tgkill(thread->pid, thread->tid, 0) && errno != EPERM;

		if (missed && thread->missed)
			rs_buffer_put_u32(&gone, (uint32_t)thread->tid);
		thread->missed = missed;
	}
	for (size_t i = 0; i < gone.size / sizeof(int32_t); i++)
		end_thread(lives, ((const int32_t *)gone.data)[i], now);
	lives->threads_at_last_look = lives->threads.count;
}

static void forget_ended(struct rs_thread_table *lives)
{
	while (lives->first_ended && (lives->first_ended->end <= lives->low_watermark ||
				      lives->bytes > RS_MOST_LIFE_BYTES)) {
		struct rs_life *life = lives->first_ended;

		lives->first_ended = life->next_ended;
		destroy(lives, life);
	}
}

void rs_thread_table_advance(struct rs_thread_table *lives, uint64_t now, uint64_t low_watermark)
{
	lives->low_watermark = low_watermark;
	lives->threads_at_last_look = rs_min(lives->threads_at_last_look, lives->threads.count);
	if (lives->threads.count > lives->threads_at_last_look + 4096)
		end_missed_threads(lives, now);
	forget_ended(lives);
}

void rs_thread_table_deinit(struct rs_thread_table *lives)
{
	lives->low_watermark = UINT64_MAX;
	forget_ended(lives);
	rs_map_for_each (entry, &lives->threads)
		destroy(lives, entry->pointer);
	rs_map_for_each (entry, &lives->spaces)
		destroy(lives, entry->pointer);
	rs_map_deinit(&lives->threads);
	rs_map_deinit(&lives->spaces);
}
