#include "core/tasks/history.h"

#include <stdio.h>

#define KERNEL_PID (-1)
/* Set in the comm of a thread that has no name. The other bits are its tid, plus one for -1. */
#define UNNAMED (UINT32_C(1) << 31)

struct version {
	uint64_t since;
	uint32_t value; /* a thread's comm, or a process's space */
	uint32_t space_before_exec;
};

/* Everything that has had one tid or pid. */
struct track {
	uint64_t after_fork; /* the time of the latest fork plus one, or 0 */
	uint64_t after_exec;
	uint32_t count;
	uint32_t capacity;
	struct version versions[];
};

static const struct track *track_of(const struct rs_map *tracks, int32_t id)
{
	static const struct track empty;
	const struct rs_map_entry *entry = rs_map_find(tracks, (uint32_t)id);

	return entry && entry->pointer ? entry->pointer : &empty;
}

static struct version latest(const struct track *track)
{
	return track->count ? track->versions[track->count - 1] : (struct version){ 0 };
}

/* Makes the last version one that begins at `time` and may be changed. NULL when out of memory. */
static struct track *advance(struct rs_history *history, struct rs_map *tracks, int32_t id,
			     uint64_t time)
{
	const struct track before = *track_of(tracks, id);
	struct version version = latest(track_of(tracks, id));
	struct rs_map_entry *entry = rs_map_insert(tracks, (uint32_t)id);
	struct track *track = entry ? entry->pointer : NULL;

	if (!entry || (track && time <= version.since))
		return track;
	if (!track || before.count == before.capacity) {
		const uint32_t capacity = before.capacity + before.capacity / 2 + 2;

		if (!(track = realloc(track, sizeof(*track) + capacity * sizeof(version))))
			return NULL;
		*track = before;
		track->capacity = capacity;
		entry->pointer = track;
	}
	rs_spaces_freeze(&history->spaces);
	version.since = time;
	track->versions[track->count++] = version;
	return track;
}

static struct version *last_version(struct track *track)
{
	return &track->versions[track->count - 1];
}

/* A comm is an offset in `names`. */
static int intern_comm(struct rs_history *history, const char *name, uint32_t *comm)
{
	const size_t size = strlen(name) + 1;
	struct rs_map_entry *entry =
		rs_map_insert(&history->comm_by_name, rs_hash_bytes(name, size));

	if (!entry || history->names.size >= UNNAMED)
		return -ENOMEM;
	if (!entry->number) {
		entry->number = history->names.size;
		rs_buffer_put(&history->names, name, size);
	}
	*comm = (uint32_t)entry->number;
	return rs_buffer_status(&history->names);
}

static int name_thread(struct rs_history *history, int32_t tid, uint64_t time, const char *name)
{
	struct track *thread = advance(history, &history->threads, tid, time);

	return thread ? intern_comm(history, name, &last_version(thread)->value) : -ENOMEM;
}

int rs_history_init(struct rs_history *history, const struct rs_header *header,
		    const struct rs_search *search)
{
	*history =
		(struct rs_history){ .catalog = rs_catalog_create(header, search), .timed = true };
	for (size_t i = 0; i < header->event_count; i++) {
		const struct perf_event_attr *attr = &header->events[i].attr;

		history->monotonic |= attr->use_clockid && attr->clockid == CLOCK_MONOTONIC;
		history->timed &= attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME;
	}
	rs_buffer_put(&history->names, "[other]", sizeof("[other]"));
	return history->catalog ? name_thread(history, 0, 0, "swapper") : -ENOMEM;
}

void rs_history_deinit(struct rs_history *history)
{
	rs_map_free_pointers(&history->threads);
	rs_map_free_pointers(&history->processes);
	rs_map_deinit(&history->comm_by_name);
	rs_buffer_deinit(&history->names);
	rs_buffer_deinit(&history->jitdumps);
	rs_map_free_pointers(&history->cgroups);
	rs_map_deinit(&history->jitdump_pids);
	rs_spaces_deinit(&history->spaces);
	rs_catalog_destroy(history->catalog);
}

void rs_history_restart(struct rs_history *history)
{
	rs_map_for_each (entry, &history->threads) {
		struct track *thread = entry->pointer;

		if (!thread)
			continue;
		thread->versions[0] = (struct version){ .value = latest(thread).value };
		*thread = (struct track){ .count = 1, .capacity = thread->capacity };
	}
	rs_map_free_pointers(&history->processes);
	rs_map_deinit(&history->jitdump_pids);
	history->jitdumps.size = 0;
	rs_spaces_deinit(&history->spaces);
}

const char *rs_history_cgroup(const struct rs_history *history, uint64_t id)
{
	const struct rs_map_entry *entry = rs_map_find(&history->cgroups, id);

	return entry ? entry->pointer : NULL;
}

static int add_cgroup(struct rs_history *history, const struct rs_cgroup_record *cgroup)
{
	struct rs_map_entry *entry = rs_map_insert(&history->cgroups, cgroup->id);

	return entry && (entry->pointer || (entry->pointer = strdup(cgroup->path))) ? 0 : -ENOMEM;
}

/* Whether something later than `time` is known. Only a repeated record can be that old. */
static bool is_repeat(const struct rs_history *history, uint64_t time, uint64_t known)
{
	return history->timed && time < known;
}

static int add_fork(struct rs_history *history, const struct rs_task_record *task, uint64_t time)
{
	const uint32_t comm = latest(track_of(&history->threads, task->parent_tid)).value;
	const uint32_t space = latest(track_of(&history->processes, task->parent_pid)).value;

	if (is_repeat(history, time, track_of(&history->threads, task->tid)->after_fork))
		return 0;
	struct track *track = advance(history, &history->threads, task->tid, time);

	if (!track)
		return -ENOMEM;
	track->after_fork = time + 1;
	last_version(track)->value = comm;
	if (task->pid != task->tid || task->pid == task->parent_pid)
		return 0;
	if (!(track = advance(history, &history->processes, task->pid, time)))
		return -ENOMEM;
	rs_spaces_freeze(&history->spaces);
	rs_map_remove(&history->jitdump_pids, (uint32_t)task->pid);
	track->after_fork = time + 1;
	last_version(track)->value =
		task->misc & PERF_RECORD_MISC_FORK_EXEC ? RS_EMPTY_SPACE : space;
	last_version(track)->space_before_exec = RS_EMPTY_SPACE;
	return 0;
}

static int add_comm(struct rs_history *history, const struct rs_comm_record *comm, uint64_t time)
{
	if (is_repeat(history, time, latest(track_of(&history->threads, comm->tid)).since))
		return 0;
	if (comm->exec &&
	    !is_repeat(history, time, track_of(&history->processes, comm->pid)->after_exec)) {
		struct track *process = advance(history, &history->processes, comm->pid, time);

		if (!process)
			return -ENOMEM;
		rs_map_remove(&history->jitdump_pids, (uint32_t)comm->pid);
		process->after_exec = time + 1;
		last_version(process)->space_before_exec = last_version(process)->value;
		last_version(process)->value = RS_EMPTY_SPACE;
	}
	return name_thread(history, comm->tid, time, comm->name);
}

static int map(struct rs_history *history, int32_t pid, uint64_t time, uint64_t start,
	       const struct rs_region *mapping)
{
	struct track *process =
		mapping->binary ? advance(history, &history->processes, pid, time) : NULL;

	if (!process)
		return -ENOMEM;
	return rs_spaces_map(&history->spaces, &last_version(process)->value, start, mapping);
}

struct jitdump_cursor {
	const struct rs_binary *binary;
	const struct rs_jitdump *dump;
	size_t next;
};

static int follow_jitdump(struct rs_history *history, const struct rs_binary *binary)
{
	const struct jitdump_cursor cursor = { binary, rs_binary_jitdump(binary), 0 };

	if (!cursor.dump || !cursor.dump->count)
		return cursor.dump ? 0 : -ENOMEM;
	struct rs_map_entry *entry = rs_map_insert(&history->jitdump_pids, (uint32_t)binary->pid);

	if (!entry)
		return -ENOMEM;
	if (entry->pointer != binary)
		rs_buffer_put(&history->jitdumps, &cursor, sizeof(cursor));
	entry->pointer = (void *)(uintptr_t)binary;
	return rs_buffer_status(&history->jitdumps);
}

/* Maps the code that was loaded up to `time`. Gives 1 if there was any, 0 if not, or -ENOMEM. */
static int add_jit_loads(struct rs_history *history, uint64_t time)
{
	struct jitdump_cursor *cursors = (struct jitdump_cursor *)history->jitdumps.data;
	int changed = 0;

	for (size_t i = history->jitdumps.size / sizeof(*cursors); i--;) {
		struct jitdump_cursor *cursor = &cursors[i];

		for (; cursor->next < cursor->dump->count; cursor->next++, changed = 1) {
			const struct rs_jit_load *load = &cursor->dump->loads[cursor->next];
			const uint64_t since =
				history->monotonic && history->timed ? load->time : 0;
			const struct rs_region region = { .end = load->address + load->size,
							  .base = load->address - load->offset,
							  .binary = cursor->binary };

			if (since > time)
				break;
			if (map(history, cursor->binary->pid, since, load->address, &region))
				return -ENOMEM;
		}
		if (cursor->next == cursor->dump->count)
			*cursor = cursors[(history->jitdumps.size -= sizeof(*cursors)) /
					  sizeof(*cursors)];
	}
	return changed;
}

int rs_history_finish(struct rs_history *history)
{
	return add_jit_loads(history, UINT64_MAX) < 0 ? -ENOMEM : 0;
}

size_t rs_history_size(const struct rs_history *history)
{
	return 32 * (history->spaces.node_count + history->spaces.mapping_count) +
	       128 * (history->threads.count + history->processes.count) +
	       1024 * rs_catalog_count(history->catalog) + history->names.size;
}

/* A runtime changes the protection of its code all the time, and each change is a new mapping. */
static bool would_hide_jitdump(const struct rs_history *history,
			       const struct rs_mmap_record *record)
{
	const uint32_t space = latest(track_of(&history->processes, record->pid)).value;
	const struct rs_region *there = rs_spaces_find(&history->spaces, space, record->start);

	return rs_map_find(&history->jitdump_pids, (uint32_t)record->pid) &&
	       (!there || there->binary->kind != RS_BINARY_FILE);
}

static int add_mmap(struct rs_history *history, const struct rs_mmap_record *record, uint64_t time)
{
	const unsigned int mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	const int32_t pid = mode == PERF_RECORD_MISC_KERNEL ? KERNEL_PID : record->pid;
	const struct track *process = track_of(&history->processes, pid);

	if (record->misc & PERF_RECORD_MISC_MMAP_DATA || mode > PERF_RECORD_MISC_USER ||
	    is_repeat(history, time + 1, rs_max(process->after_fork, process->after_exec)))
		return 0;
	struct rs_region mapping = { .end = record->start + record->size,
				     .base = record->start - record->file_offset,
				     .binary = rs_catalog_add_mapping(history->catalog, record) };

	if (!mapping.binary)
		return -ENOMEM;
	/* The kernel holds what its modules do not. Old recordings get its size wrong. */
	if (mapping.binary->kind == RS_BINARY_KERNEL)
		return 0;
	if (mapping.binary->kind == RS_BINARY_JITDUMP)
		return follow_jitdump(history, mapping.binary);
	if (mapping.binary->kind == RS_BINARY_JIT && would_hide_jitdump(history, record))
		return 0;
	if (mapping.binary->kind == RS_BINARY_JIT)
		mapping.base = 0;
	else if (mapping.binary->kind != RS_BINARY_FILE)
		mapping.base = record->start;
	return map(history, pid, time, record->start, &mapping);
}

static int add_ksymbol(struct rs_history *history, const struct rs_ksymbol_record *symbol,
		       uint64_t time)
{
	if (symbol->flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)
		return 0;
	const struct rs_region mapping = { .end = symbol->address + symbol->size,
					   .base = symbol->address,
					   .binary = rs_catalog_add_ksymbol(history->catalog,
									    symbol->name) };

	return map(history, KERNEL_PID, time, symbol->address, &mapping);
}

int rs_history_add(struct rs_history *history, const struct rs_record *record)
{
	const uint64_t time = history->timed ? record->where.time : 0;
	const uint32_t type = record->header.type;
	struct rs_task_record task;
	struct rs_comm_record comm;
	struct rs_mmap_record mapping;
	struct rs_ksymbol_record symbol;
	struct rs_build_id_entry id;
	struct rs_cgroup_record cgroup;
	int result = history->jitdumps.size ? add_jit_loads(history, time) : 0;

	if (result < 0)
		return result;
	if (type == PERF_RECORD_FORK && !rs_task_parse(record->bytes, &task))
		result = add_fork(history, &task, time);
	else if (type == PERF_RECORD_COMM && !rs_comm_parse(record->bytes, &comm))
		result = add_comm(history, &comm, time);
	else if ((type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2) &&
		 !rs_mmap_parse(record->bytes, &mapping))
		result = add_mmap(history, &mapping, time);
	else if (type == PERF_RECORD_KSYMBOL && !rs_ksymbol_parse(record->bytes, &symbol))
		result = add_ksymbol(history, &symbol, time);
	else if (type == PERF_RECORD_CGROUP && !rs_cgroup_parse(record->bytes, &cgroup))
		result = add_cgroup(history, &cgroup);
	else if (type == RS_RECORD_BUILD_ID && !rs_build_id_parse(record->bytes, &id))
		result = rs_catalog_note_build_id(history->catalog, &id);
	else
		return result;
	return result ? result : 1;
}

/* Also narrows `state` to that version's time. The first version stands for earlier times too. */
static struct version version_at(const struct track *track, uint64_t time,
				 struct rs_task_state *state)
{
	size_t low = 0, high = track->count;

	if (!high)
		return (struct version){ 0 };
	while (high - low > 1) {
		const size_t middle = low + (high - low) / 2;

		if (track->versions[middle].since <= time)
			low = middle;
		else
			high = middle;
	}
	if (low)
		state->first = rs_max(state->first, track->versions[low].since);
	if (high < track->count)
		state->last = rs_min(state->last, track->versions[high].since - 1);
	return track->versions[low];
}

struct rs_task_state rs_history_at(const struct rs_history *history, int32_t pid, int32_t tid,
				   uint64_t time)
{
	struct rs_task_state state = { .last = UINT64_MAX, .pid = pid, .tid = tid };
	const uint32_t comm = version_at(track_of(&history->threads, tid), time, &state).value;

	state.comm = comm ? comm : UNNAMED | ((uint32_t)tid + 1);
	state.kernel_space =
		version_at(track_of(&history->processes, KERNEL_PID), time, &state).value;
	if (pid != KERNEL_PID) {
		const struct version process =
			version_at(track_of(&history->processes, pid), time, &state);

		state.space = process.value;
		state.space_before_exec = process.space_before_exec;
	}
	return state;
}

struct rs_comm_text rs_history_comm_text(const struct rs_history *history, uint32_t comm)
{
	struct rs_comm_text name;

	if (comm & UNNAMED)
		snprintf(name.text, sizeof(name.text), ":%d", (int)(comm & ~UNNAMED) - 1);
	else
		snprintf(name.text, sizeof(name.text), "%s",
			 (const char *)history->names.data + comm);
	return name;
}
