#include "core/profile/waits.h"

#include "core/profile/ranges.h"
#include "core/profile/wakeups.h"

/* A longer time with no sample of a running thread means that some are missing. */
#define LONGEST_SILENCE (250 * RS_MILLISECOND)
/* An NMI can sample a thread that is in the middle of a switch. */
#define LONGEST_SWITCH RS_MILLISECOND

struct wait {
	struct rs_counted counted; /* its time is 0 if it began before the recording */
	uint64_t woken;            /* 0 until then */
	const struct rs_function *stack[];
};

struct thread {
	struct rs_sample_id last; /* its latest record; the time is 0 before the first */
	uint64_t cgroup;
	uint64_t on_cpu;    /* the time that no sample has been given yet */
	uint64_t lost_time; /* that of struct rs_waits, at its latest record */
	bool exited;
	struct wait *wait; /* or NULL */
};

struct cpu {
	uint64_t last_record, last_loss;
	int64_t unreported; /* lost samples that are in a total, and in no LOST record */
};

struct rs_waits {
	struct rs_aggregator *aggregator;
	struct rs_map threads; /* by tid */
	struct rs_wakeups wakeups;
	struct rs_time_bounds times;
	uint64_t recording_start; /* of the one that is being read, or 0 */
	uint64_t complete_from;   /* no later record was overwritten */
	uint64_t sample_interval;
	uint64_t lost_time, lost_until; /* in which some CPU was losing records */
	struct cpu cpus[RS_MAX_CPUS + 1];
};

struct rs_waits *rs_waits_create(struct rs_aggregator *aggregator)
{
	struct rs_waits *waits = calloc(1, sizeof(*waits));

	if (waits)
		waits->aggregator = aggregator;
	return waits;
}

static void forget_threads(struct rs_waits *waits)
{
	rs_map_for_each (entry, &waits->threads)
		if (entry->pointer)
			free(((struct thread *)entry->pointer)->wait);
	rs_map_free_pointers(&waits->threads);
}

void rs_waits_destroy(struct rs_waits *waits)
{
	if (waits)
		forget_threads(waits);
	free(waits);
}

static void note_enabled(struct rs_waits *waits, struct rs_time_bounds enabled)
{
	waits->recording_start = enabled.first = rs_max(enabled.first, waits->complete_from);
	if (enabled.first && enabled.first <= enabled.last)
		rs_time_bounds_join(&waits->times, enabled);
}

int rs_waits_begin_recording(struct rs_waits *waits, const struct rs_header *header)
{
	struct rs_metadata metadata;
	int result = 0;

	rs_metadata_get(header, &metadata);
	/* A thread may have run unseen on any CPU whose records are gone, so all start afresh. */
	if (metadata.overwritten_until > waits->complete_from) {
		result = rs_waits_end(waits);
		waits->complete_from = metadata.overwritten_until;
	}
	waits->aggregator->profile->skips_overwritten |=
		metadata.overwritten_until > metadata.enabled.first;
	note_enabled(waits, metadata.enabled);
	waits->wakeups = rs_wakeups_find(header);
	return result;
}

void rs_waits_end_recording(struct rs_waits *waits, const struct rs_header *header)
{
	struct rs_metadata metadata;

	rs_metadata_get(header, &metadata);
	waits->aggregator->profile->counts_overwritten |=
		metadata.overwritten_until > waits->complete_from ||
		(metadata.flags & RS_METADATA_OVERWRITES &&
		 (metadata.flags & RS_METADATA_REPAIRED ||
		  !(metadata.flags & RS_METADATA_FINISHED)));
	note_enabled(waits, metadata.enabled);
}

bool rs_waits_skip(struct rs_waits *waits, uint64_t time)
{
	if (time < waits->complete_from)
		waits->aggregator->profile->skips_overwritten = true;
	return time < waits->complete_from;
}

static struct cpu *cpu_at(struct rs_waits *waits, int32_t cpu)
{
	return &waits->cpus[(uint32_t)cpu < RS_MAX_CPUS ? cpu + 1 : 0];
}

static struct thread *find_thread(const struct rs_waits *waits, int32_t tid)
{
	const struct rs_map_entry *entry = rs_map_find(&waits->threads, (uint32_t)tid);

	return entry ? entry->pointer : NULL;
}

/* NULL when out of memory. */
static struct thread *get_thread(struct rs_waits *waits, int32_t pid, int32_t tid)
{
	struct rs_map_entry *entry = rs_map_insert(&waits->threads, (uint32_t)tid);

	if (entry && !entry->pointer && (entry->pointer = calloc(1, sizeof(struct thread))))
		((struct thread *)entry->pointer)->last =
			(struct rs_sample_id){ .pid = pid, .tid = tid };
	return entry ? entry->pointer : NULL;
}

/* Counts one sample for each part of this time that lies in the slice. */
static int count_time(struct rs_waits *waits, struct rs_counted counted, enum rs_thread_state state,
		      uint64_t start, uint64_t end)
{
	struct rs_aggregator *aggregator = waits->aggregator;
	const struct rs_slice *slice = aggregator->options.slice;
	const uint64_t shift = aggregator->profile->shift;
	struct rs_time_range range = { start + shift, UINT64_MAX };
	int result = 0;

	if (slice && slice->by_cpu && !rs_cpumask_has(&slice->cpus, counted.cpu))
		return 0;
	counted.event = aggregator->options.wait_event;
	counted.state = state;
	while (!result && start < end) {
		if (slice && slice->range_count &&
		    (!rs_slice_next_range(slice, start + shift, &range) ||
		     range.first >= end + shift))
			break;
		counted.time = range.first - shift;
		start = rs_min(range.last, end + shift - 1) + 1 - shift;
		counted.period = start - counted.time;
		result = rs_aggregator_count(aggregator, &counted);
	}
	return result;
}

/* What is counted for a thread at a stack that nobody saw. */
static struct rs_counted unseen(struct rs_waits *waits, const struct thread *thread,
				enum rs_unseen_stack why)
{
	const struct rs_profile *profile = waits->aggregator->profile;

	return (struct rs_counted){ .task = *rs_resolver_task(&waits->aggregator->resolver,
							      thread->last.pid, thread->last.tid,
							      UINT64_MAX),
				    .cpu = thread->last.cpu,
				    .cgroup = thread->cgroup,
				    .leaf = &profile->unseen[why],
				    .stack = &profile->unseen_stacks[why],
				    .depth = 1 };
}

static int count_unknown(struct rs_waits *waits, const struct thread *thread, uint64_t start,
			 uint64_t end)
{
	return start && start < end ? count_time(waits, unseen(waits, thread, RS_UNSEEN_NO_RECORDS),
						 RS_THREAD_UNKNOWN, start, end)
				    : 0;
}

static void drop_wait(struct thread *thread)
{
	free(thread->wait);
	thread->wait = NULL;
}

static void move_on(struct rs_waits *waits, struct thread *thread, const struct rs_sample_id *where)
{
	thread->last.time = rs_max(thread->last.time, where->time);
	thread->last.cpu = where->cpu;
	thread->lost_time = waits->lost_time;
}

static int start_wait(struct thread *thread, const struct rs_counted *counted)
{
	drop_wait(thread);
	struct wait *wait = malloc(sizeof(*wait) + counted->depth * sizeof(*wait->stack));

	if (!(thread->wait = wait))
		return -ENOMEM;
	wait->counted = *counted;
	wait->counted.stack =
		memcpy(wait->stack, counted->stack, counted->depth * sizeof(*wait->stack));
	wait->woken = 0;
	return 0;
}

static int start_unseen_wait(struct rs_waits *waits, struct thread *thread,
			     enum rs_unseen_stack why, uint64_t time)
{
	struct rs_counted counted = unseen(waits, thread, why);

	counted.time = time;
	const int result = start_wait(thread, &counted);

	if (!result && why == RS_UNSEEN_NEW_THREAD)
		thread->wait->woken = time;
	return result;
}

static uint64_t start_of(const struct rs_waits *waits, const struct wait *wait)
{
	return wait->counted.time ?: waits->times.first;
}

/* While records were being lost, the thread may have run unseen, so that time is left unexplained.
 */
static int end_wait(struct rs_waits *waits, struct thread *thread, uint64_t end)
{
	const struct wait *wait = thread->wait;
	const uint64_t start = start_of(waits, wait);
	int result = 0;

	if (start && end > start && end - start >= waits->aggregator->options.least_wait) {
		const uint64_t known =
			end - rs_min(end - start, waits->lost_time - thread->lost_time);
		const uint64_t woken = rs_min(rs_max(wait->woken ?: known, start), known);

		result = count_time(waits, wait->counted, RS_THREAD_BLOCKED, start, woken)
			?: count_time(waits, wait->counted, RS_THREAD_RUNNABLE, woken, known)
			?: count_unknown(waits, thread, known, end);
	}
	drop_wait(thread);
	return result;
}

/* Accounts for the time since a thread's latest record, now that it is seen on a CPU. */
static int see_running(struct rs_waits *waits, struct thread *thread,
		       const struct rs_sample_id *where)
{
	const uint64_t since = thread->wait ? start_of(waits, thread->wait) : thread->last.time;
	const uint64_t elapsed = since ? where->time - rs_min(since, where->time) : 0;
	const bool missed_records =
		thread->wait || cpu_at(waits, where->cpu)->last_loss > since ||
		(waits->sample_interval && elapsed > waits->sample_interval + LONGEST_SILENCE);
	const int result = missed_records ? count_unknown(waits, thread, since, where->time) : 0;

	if (!missed_records)
		thread->on_cpu += elapsed;
	drop_wait(thread);
	move_on(waits, thread, where);
	return result;
}

static void note_time(struct rs_waits *waits, const struct rs_sample_id *where)
{
	rs_time_bounds_add(&waits->times, where->time);
	cpu_at(waits, where->cpu)->last_record = where->time;
}

int rs_waits_begin(struct rs_waits *waits, const struct rs_counted *counted)
{
	const struct rs_sample_id where = { .time = counted->time, .cpu = counted->cpu };

	note_time(waits, &where);
	/* An idle CPU is no thread that waits. */
	if (counted->task.tid <= 0)
		return 0;
	struct thread *thread = get_thread(waits, counted->task.pid, counted->task.tid);

	if (!thread || thread->exited)
		return thread ? 0 : -ENOMEM;
	thread->cgroup = counted->cgroup;
	/* What the next line counts may use the resolver's stack, so the wait copies it first. */
	struct thread next = { 0 };
	const int result = start_wait(&next, counted) ?: see_running(waits, thread, &where);

	drop_wait(thread);
	thread->wait = next.wait;
	/* Every switch is in the scheduler, so a row is named for where the program entered the
	 * kernel. */
	for (size_t i = counted->depth; !result && i-- && !next.wait->stack[i]->binary->in_kernel;)
		next.wait->counted.leaf = next.wait->stack[i];
	return result;
}

static bool is_switching(const struct thread *thread, uint64_t time)
{
	return thread->wait && thread->wait->counted.depth > 1 &&
	       time - thread->wait->counted.time < LONGEST_SWITCH;
}

int rs_waits_note_sample(struct rs_waits *waits, const struct rs_record *record,
			 const struct rs_sample *sample, uint64_t *time)
{
	const struct rs_sample_id *where = &sample->where;

	if (record->event == waits->wakeups.event) {
		const struct thread *woken =
			find_thread(waits, rs_wakeups_thread(&waits->wakeups, sample));

		if (woken && woken->wait && !woken->wait->woken)
			woken->wait->woken = where->time;
		return 0;
	}
	note_time(waits, where);
	if (time)
		waits->sample_interval = *time;
	if (where->tid <= 0)
		return 0;
	struct thread *thread = get_thread(waits, where->pid, where->tid);

	if (!thread || thread->exited || is_switching(thread, where->time))
		return thread ? 0 : -ENOMEM;
	thread->cgroup = sample->cgroup;
	const int result = see_running(waits, thread, where);

	if (time) {
		*time = thread->on_cpu ?: rs_min(*time, where->time - waits->complete_from);
		thread->on_cpu = 0;
	}
	return result;
}

/* The recorder writes a switch out for each thread that is asleep when a recording begins. */
static int note_sleeper(struct rs_waits *waits, const struct rs_sample_id *where)
{
	if (find_thread(waits, where->tid))
		return 0;
	struct thread *thread = get_thread(waits, where->pid, where->tid);

	if (!thread)
		return -ENOMEM;
	thread->last.cpu = where->cpu;
	thread->lost_time = waits->lost_time;
	return start_unseen_wait(waits, thread, RS_UNSEEN_BEFORE, waits->recording_start);
}

static int note_switch_in(struct rs_waits *waits, struct thread *thread,
			  const struct rs_sample_id *where)
{
	int result = 0;

	if (!thread->wait && !thread->last.time) {
		thread->last.cpu = where->cpu;
		result = start_unseen_wait(waits, thread, RS_UNSEEN_BEFORE, 0);
	}
	if (thread->wait)
		result = end_wait(waits, thread, where->time);
	else if (!result)
		result = count_unknown(waits, thread, thread->last.time, where->time);
	move_on(waits, thread, where);
	return result;
}

static int note_switch(struct rs_waits *waits, const struct rs_record *record)
{
	const struct rs_sample_id *where = &record->where;
	const bool is_out = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (is_out && record->event && !record->event->attr.context_switch)
		return note_sleeper(waits, where);
	note_time(waits, where);
	waits->aggregator->profile->lacks_wakeups |=
		record->header.type != PERF_RECORD_SWITCH_CPU_WIDE || !waits->wakeups.event ||
		waits->wakeups.has_other_ids;
	if (where->tid <= 0)
		return 0;
	struct thread *thread = get_thread(waits, where->pid, where->tid);

	if (!thread)
		return -ENOMEM;
	if (!is_out)
		return thread->exited ? 0 : note_switch_in(waits, thread, where);
	if (thread->wait && record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		thread->wait->woken = thread->wait->counted.time;
	else if (!thread->wait)
		move_on(waits, thread, where);
	return 0;
}

/* A total that is more than the LOST records have told means loss up to the end. */
static void note_loss(struct rs_waits *waits, const struct rs_record *record)
{
	const struct rs_header *header = waits->aggregator->profile->own_header;
	const uint64_t reported = rs_lost_from_sample_ring(header, record);
	const struct rs_loss loss = rs_loss_of(header, record);
	const uint64_t time = record->where.time;
	struct cpu *cpu = cpu_at(waits, record->where.cpu);

	if (loss.kind == RS_LOSS_HARDWARE || !time)
		return;
	cpu->unreported = (int64_t)((uint64_t)cpu->unreported - reported +
				    (loss.kind == RS_LOSS_TOTAL ? loss.count : 0));
	if (!reported && (loss.kind != RS_LOSS_TOTAL || cpu->unreported <= 0))
		return;
	if (cpu->unreported > 0)
		cpu->unreported = 0;
	waits->lost_time +=
		time - rs_min(time, rs_max(cpu->last_record ?: time, waits->lost_until));
	waits->lost_until = cpu->last_loss = time;
}

/* Counts a thread's time on the CPU since its last sample, when no more will come. */
static int end_running(struct rs_waits *waits, struct thread *thread, uint64_t end)
{
	const struct rs_sample_id where = { .time = end, .cpu = thread->last.cpu };
	const int result = thread->wait ? 0 : see_running(waits, thread, &where);
	const uint64_t last = thread->last.time, left = rs_min(thread->on_cpu, last);

	thread->on_cpu = 0;
	if (result || !left || waits->aggregator->options.weighing != RS_BY_WALL_TIME)
		return result;
	return count_time(waits, unseen(waits, thread, RS_UNSEEN_NO_SAMPLE), RS_THREAD_RUNNING,
			  last - left, last);
}

static int note_exit(struct rs_waits *waits, const struct rs_task_record *task,
		     const struct rs_sample_id *where)
{
	struct thread *thread = get_thread(waits, task->pid, task->tid);

	/* A state dump may repeat the exit of a thread whose number has been given anew. */
	if (!thread || thread->exited || where->time < thread->last.time)
		return thread ? 0 : -ENOMEM;
	thread->exited = true;
	return see_running(waits, thread, where) ?: end_running(waits, thread, where->time);
}

/* A state dump has forks too, which are dated before its recording's start. */
static int note_fork(struct rs_waits *waits, const struct rs_task_record *task,
		     const struct rs_sample_id *where)
{
	const struct thread *known = find_thread(waits, task->tid);
	const uint64_t start = waits->recording_start ?: waits->times.first;

	if (!start || where->time <= start ||
	    (known && (!known->exited || where->time < known->last.time)))
		return 0;
	struct thread *thread = get_thread(waits, task->pid, task->tid);

	if (!thread)
		return -ENOMEM;
	*thread = (struct thread){ .last = { .pid = task->pid, .tid = task->tid } };
	move_on(waits, thread, where);
	return start_unseen_wait(waits, thread, RS_UNSEEN_NEW_THREAD, where->time);
}

int rs_waits_note(struct rs_waits *waits, const struct rs_record *record)
{
	const uint32_t type = record->header.type;
	struct rs_task_record task;

	if (record->where.time < waits->complete_from)
		return 0;
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES)
		note_loss(waits, record);
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE)
		return note_switch(waits, record);
	if ((type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) ||
	    rs_task_parse(record->bytes, &task))
		return 0;
	return type == PERF_RECORD_FORK ? note_fork(waits, &task, &record->where)
					: note_exit(waits, &task, &record->where);
}

int rs_waits_end(struct rs_waits *waits)
{
	struct rs_aggregator *aggregator = waits->aggregator;
	const struct rs_function *new_thread = &aggregator->profile->unseen[RS_UNSEEN_NEW_THREAD];
	int result = 0;

	rs_map_for_each (entry, &waits->threads) {
		struct thread *thread = entry->pointer;

		/* A child that never ran may be one that does not inherit the events. */
		if (result || !thread || thread->exited ||
		    (thread->wait && thread->wait->counted.leaf == new_thread))
			continue;
		result = end_running(waits, thread, waits->times.last)
				 ?: thread->wait ? end_wait(waits, thread, waits->times.last)
						 : 0;
	}
	forget_threads(waits);
	memset(waits, 0, sizeof(*waits));
	waits->aggregator = aggregator;
	return result;
}
