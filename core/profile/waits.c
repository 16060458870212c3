#include "core/profile/waits.h"

/* A longer time with no record of a running thread means that the events were disabled. */
#define LONGEST_SILENCE (250 * RS_MILLISECOND)

/* Every thread that has been seen has an entry in `threads`, and one of these while it waits. */
struct wait {
	struct rs_counted counted;
	const struct rs_function *stack[];
};

/* Counts the part of the wait that lies in the slice. A wait is one sample, however long it is. */
static int count_wait(struct rs_aggregator *aggregator, struct rs_counted counted, uint64_t end)
{
	const struct rs_slice *slice = aggregator->options.slice;
	const uint64_t start = counted.time;

	if (end <= start || end - start < aggregator->options.least_wait ||
	    (slice && slice->by_cpu && !rs_cpumask_has(&slice->cpus, counted.cpu)))
		return 0;
	counted.event = aggregator->options.wait_event;
	counted.period = slice && slice->range_count ? 0 : end - start;
	for (size_t i = 0; slice && i < slice->range_count; i++) {
		const uint64_t first = rs_max(start + slice->shift, slice->ranges[i].first);
		const uint64_t last = rs_min(end + slice->shift, slice->ranges[i].last);

		counted.period += last - rs_min(first, last);
	}
	return counted.period ? rs_aggregator_count(aggregator, &counted) : 0;
}

static int end_wait(struct rs_aggregator *aggregator, struct rs_map_entry *thread, uint64_t time)
{
	struct wait *wait = thread->pointer;
	const int result = wait ? count_wait(aggregator, wait->counted, time) : 0;

	struct rs_map_entry *sampled = rs_map_find(&aggregator->last_sampled, thread->key);

	if (sampled && wait && time > wait->counted.time)
		sampled->number += time - wait->counted.time;
	free(wait);
	thread->pointer = NULL;
	return result;
}

uint64_t rs_waits_time_on_cpu(struct rs_aggregator *aggregator, const struct rs_sample_id *where,
			      uint64_t nominal)
{
	struct rs_map_entry *sampled =
		where->tid > 0 ? rs_map_insert(&aggregator->last_sampled, (uint32_t)where->tid)
			       : NULL;

	if (!sampled)
		return nominal;
	const uint64_t elapsed = where->time - sampled->number;
	const bool known = sampled->number && elapsed <= nominal + LONGEST_SILENCE;

	sampled->number = where->time;
	return known ? elapsed : nominal;
}

int rs_waits_begin(struct rs_aggregator *aggregator, const struct rs_counted *counted)
{
	rs_time_bounds_add(&aggregator->times, counted->time);
	/* An idle CPU is no thread that waits. */
	if (!counted->task.tid)
		return 0;
	struct rs_map_entry *thread =
		rs_map_insert(&aggregator->threads, (uint32_t)counted->task.tid);
	struct wait *wait =
		thread ? malloc(sizeof(*wait) + counted->depth * sizeof(*wait->stack)) : NULL;

	if (!wait)
		return -ENOMEM;
	/* If a wait is still open, the record of its end was lost, and its length is not known. */
	free(thread->pointer);
	thread->pointer = wait;
	wait->counted = *counted;
	wait->counted.state = RS_THREAD_BLOCKED;
	wait->counted.stack =
		memcpy(wait->stack, counted->stack, counted->depth * sizeof(*wait->stack));
	/*
	 * Every switch is in the scheduler, so a row is named for where the program entered the
	 * kernel.
	 */
	for (size_t i = counted->depth; i-- && !counted->stack[i]->binary->in_kernel;)
		wait->counted.leaf = counted->stack[i];
	return 0;
}

/* The thread was already waiting when the recording began, at a stack that nobody saw. */
static int count_first_wait(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const struct rs_function *unknown = &aggregator->profile->before_recording;
	const struct rs_counted counted = {
		.state = RS_THREAD_BLOCKED,
		.task = *rs_resolver_task(&aggregator->resolver, record->where.pid,
					  record->where.tid, UINT64_MAX),
		.time = aggregator->times.first,
		.cpu = record->where.cpu,
		.leaf = unknown,
		.stack = &unknown,
		.depth = 1,
	};

	return count_wait(aggregator, counted, record->where.time);
}

static int note_switch(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const bool is_new = !rs_map_find(&aggregator->threads, (uint32_t)record->where.tid);
	struct rs_map_entry *thread =
		rs_map_insert(&aggregator->threads, (uint32_t)record->where.tid);

	if (!thread)
		return -ENOMEM;
	if (!(record->header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		return is_new ? count_first_wait(aggregator, record)
			      : end_wait(aggregator, thread, record->where.time);
	if (thread->pointer && record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)
		((struct wait *)thread->pointer)->counted.state = RS_THREAD_RUNNABLE;
	return 0;
}

int rs_waits_note(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const uint32_t type = record->header.type;
	struct rs_task_record task;

	if (type == PERF_RECORD_LOST)
		rs_map_deinit(&aggregator->last_sampled);
	if (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE) {
		rs_time_bounds_add(&aggregator->times, record->where.time);
		return record->where.tid > 0 ? note_switch(aggregator, record) : 0;
	}
	if ((type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) ||
	    rs_task_parse(record->bytes, &task) || record->where.time <= aggregator->times.first ||
	    !record->where.time)
		return 0;
	/*
	 * A new thread has not waited since the recording began, and one that has exited waits no
	 * more.
	 */
	struct rs_map_entry *thread = rs_map_insert(&aggregator->threads, (uint32_t)task.tid);

	struct rs_map_entry *sampled = rs_map_find(&aggregator->last_sampled, (uint32_t)task.tid);

	if (sampled)
		sampled->number = 0;
	if (thread && type == PERF_RECORD_EXIT)
		return end_wait(aggregator, thread, 0);
	return thread ? 0 : -ENOMEM;
}

int rs_waits_end(struct rs_aggregator *aggregator)
{
	int result = 0;

	rs_map_for_each (thread, &aggregator->threads)
		result = end_wait(aggregator, thread, aggregator->times.last) ?: result;
	rs_map_deinit(&aggregator->threads);
	rs_map_deinit(&aggregator->last_sampled);
	aggregator->times = (struct rs_time_bounds){ 0 };
	return result;
}
