/* Task and mapping records on the main thread: into the table, the symbol store and data.meta. */
#include "core/session/session.h"
#include "core/source/kernel.h"
#include "core/synth/synth.h"

/* A record gets its time a little before it appears in its ring. */
#define IN_FLIGHT (100 * RS_MILLISECOND)

static uint64_t count_records(const void *records, size_t size)
{
	uint64_t count = 0;

	for (size_t at = 0; at < size; count++)
		at += ((const struct perf_event_header *)((const uint8_t *)records + at))->size;
	return count;
}

static int remember(struct rs_recorder *recorder, const void *records, size_t size)
{
	if (recorder->store)
		rs_symbol_store_note(recorder->store, records, size);
	return recorder->tasks ? rs_tasks_add(recorder->tasks, records, size) : 0;
}

static void append(struct rs_recorder *recorder, struct rs_segment *segment, const void *records,
		   size_t size)
{
	const int result = rs_session_append(recorder, segment, records, size);

	if (result) {
		recorder->accounting.unwritten_task_records += count_records(records, size);
		rs_session_write_failed(recorder, result);
		return;
	}
	/* Otherwise a workload that only forks would fill one segment for ever. */
	segment->content += size;
	rs_budget_count_as_content(&recorder->budget, size);
	rs_session_review_budget(recorder);
}

void rs_session_on_tasks(void *context, const struct rs_message *message)
{
	struct rs_recorder *recorder = context;
	struct rs_segment *const segments[] = { recorder->open, recorder->closing };

	rs_session_write_failed(recorder, remember(recorder, message->records, message->size));
	/* Workers switch one by one, so for a moment both segments need every task record. */
	for (size_t i = 0; !recorder->pool.setup.withhold_tasks && i < RS_COUNT(segments); i++)
		if (segments[i] && segments[i]->number != message->file_number)
			append(recorder, segments[i], message->records, message->size);
}

static int synthesize_process(void *context, pid_t pid)
{
	return rs_synth_process(context, pid);
}

static bool samples_kernel(const struct rs_recorder *recorder)
{
	for (size_t i = 0; i < recorder->header.event_count; i++) {
		const struct rs_header_event *event = &recorder->header.events[i];

		if (event != recorder->dummy && !event->attr.exclude_kernel)
			return true;
	}
	return false;
}

static int synthesize(struct rs_recorder *recorder, struct rs_buffer *out)
{
	struct rs_synth synth = { .attr = &recorder->dummy->attr,
				  .id = recorder->dummy->ids[0],
				  .left_out = recorder->config->synth_left_out,
				  .notices = &recorder->config->notices,
				  .out = out };
	int result = samples_kernel(recorder) ? rs_synth_kernel(&synth) : 0;

	if (result || (result = rs_synth_vdso(&synth)) || (result = rs_synth_cgroups(&synth)))
		return result;
	if (recorder->scope.cpu_wide)
		return rs_synth_all_processes(&synth);
	return rs_kernel_source_processes(recorder->source, synthesize_process, &synth);
}

/* On the symbol store's thread. Under a budget, room comes when the main thread drops a segment. */
static bool charge_symbols(void *context, uint64_t bytes)
{
	struct rs_recorder *recorder = context;

	for (int tries = recorder->budget.keep ? 20 : 0;; tries--) {
		if (rs_budget_try_charge(&recorder->budget, bytes))
			return true;
		if (!tries)
			return false;
		recorder->budget.symbols_wait_for = bytes;
		rs_queue_raise(&recorder->pool.queue, RS_FLAG_ALARM);
		nanosleep(&(struct timespec){ .tv_nsec = 50 * RS_MILLISECOND }, NULL);
	}
}

static int start_store(struct rs_recorder *recorder, struct ringspool_error *error)
{
	struct rs_budget *budget = &recorder->budget;
	const struct rs_symbol_store_config config = {
		.mode = recorder->config->symbols,
		.kernel_sampled = samples_kernel(recorder),
		.command = recorder->scope.cpu_wide || recorder->scope.attached
				   ? 0
				   : recorder->workload.pid,
		.program = recorder->workload.name,
		.most_bytes = rs_budget_bound(budget) / 4,
		.charge = charge_symbols,
		.context = recorder,
		.notices = &recorder->config->notices
	};

	/*
	 * A flood could use up the cap before the first binary is copied. Workers that reach this
	 * reserve wait for the symbol store; a ring that overflows meanwhile holds enough to fill
	 * it.
	 */
	if (budget->cap && config.mode != RS_SYMBOLS_NONE)
		budget->for_symbols = rs_min(config.most_bytes, recorder->status.ring_size / 2);
	return rs_symbol_store_create(&config, recorder->open->directory, &recorder->store, error);
}

int rs_session_start_tracking(struct rs_recorder *recorder, struct ringspool_error *error)
{
	const struct rs_header_event *dummy = recorder->dummy;
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	int result = 0;

	if (!dummy)
		return 0;
	if ((recorder->rotates || recorder->pool.setup.withhold_tasks) &&
	    !(recorder->tasks = rs_tasks_create(&dummy->attr, dummy->ids[0])))
		return rs_out_of_memory(error);
	if (recorder->open && (result = start_store(recorder, error)))
		return result;
	/* Tracking first, so that nothing falls between what /proc says and what the rings do. */
	if (!recorder->scope.enable_on_exec &&
	    (result = recorder->source->ops->track(recorder->source, true)))
		return rs_fail(error, result, "cannot enable the tracking of tasks: %m.");
	if (synthesize(recorder, &records) || remember(recorder, records.data, records.size))
		return rs_out_of_memory(error);
	if (!recorder->pool.setup.withhold_tasks)
		result = rs_session_append(recorder, recorder->open, records.data, records.size);
	if (result)
		rs_session_explain_write(recorder, result, error);
	return result;
}

void rs_session_advance_tasks(struct rs_recorder *recorder)
{
	uint64_t complete = UINT64_MAX, low_watermark = UINT64_MAX;

	if (!recorder->tasks || recorder->state_dump_owed)
		return;
	for (size_t i = 0; i < recorder->pool.count; i++) {
		complete = rs_min(complete, recorder->pool.reports[i].complete);
		low_watermark = rs_min(low_watermark, recorder->pool.reports[i].low_watermark);
	}
	rs_session_write_failed(
		recorder, rs_tasks_advance(recorder->tasks, complete - rs_min(complete, IN_FLIGHT),
					   low_watermark - rs_min(low_watermark, IN_FLIGHT)));
}

static int write_state_dump(struct rs_recorder *recorder, struct rs_segment *segment,
			    const struct rs_map *pids)
{
	RS_AUTO_BUFFER struct rs_buffer state_dump = { 0 };
	const int result = rs_tasks_dump_state(recorder->tasks, pids, &state_dump);

	return result ? result
		      : rs_session_append(recorder, segment, state_dump.data, state_dump.size);
}

/* Seeds the processes of the last snapshot, in all workers or in those with some of it left. */
static int state_dump_snapshot(struct rs_recorder *recorder, struct rs_segment *segment, bool all)
{
	struct rs_map pids = { 0 };
	int result = 0;

	for (size_t i = 0; i < recorder->pool.count; i++)
		if (all || recorder->pool.workers[i].left_over)
			rs_map_for_each (entry, &recorder->pool.workers[i].pids)
				result = rs_map_insert(&pids, entry->key) ? result : -ENOMEM;
	if (!result && pids.count)
		result = write_state_dump(recorder, segment, &pids);
	rs_map_deinit(&pids);
	return result;
}

int rs_session_dump_state(struct rs_recorder *recorder, struct rs_segment *segment)
{
	if (!recorder->tasks)
		return 0;
	rs_session_advance_tasks(recorder);
	return recorder->pool.setup.withhold_tasks ? state_dump_snapshot(recorder, segment, false)
						   : write_state_dump(recorder, segment, NULL);
}

/* Keeps the samples from taking the room that their names need. */
static void reserve_for_state_dump(struct rs_recorder *recorder)
{
	const uint64_t bound = rs_budget_bound(&recorder->budget);
	RS_AUTO_BUFFER struct rs_buffer state_dump = { 0 };

	if (!bound)
		return;
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_SEND_TASKS);
	rs_tasks_dump_state(recorder->tasks, NULL, &state_dump);
	recorder->budget.for_state_dump = rs_min(state_dump.size + state_dump.size / 4, bound / 4);
	rs_session_review_budget(recorder);
}

void rs_session_snapshot(struct rs_recorder *recorder)
{
	recorder->state_dump_owed = recorder->tasks && recorder->pool.setup.withhold_tasks;
	if (recorder->state_dump_owed)
		reserve_for_state_dump(recorder);
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_SNAPSHOT);
	if (recorder->state_dump_owed) {
		/* All samples are cut, so these records name every one of them. */
		rs_worker_pool_command(&recorder->pool, RS_COMMAND_SEND_TASKS);
		rs_session_write_failed(recorder,
					state_dump_snapshot(recorder, recorder->open, true));
	}
	recorder->state_dump_owed = false;
	recorder->budget.for_state_dump = 0;
	recorder->status.snapshots++;
}
