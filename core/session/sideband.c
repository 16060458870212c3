#include "core/session/sideband.h"

#include "core/base/units.h"
#include "core/binfile/vdso.h"
#include "core/events/clock.h"
#include "core/source/kernel.h"
#include "core/synth/synth.h"

/* This share of a cap is held back for the task records that come after the last samples. */
#define TASKS_SHARE 64
/* A state dump may take this share of a cap or a budget. Two segments' must fit beside samples. */
#define STATE_DUMP_SHARE 6

static uint64_t count_records(const void *records, size_t size)
{
	uint64_t count = 0;

	for (size_t at = 0; at < size; count++)
		at += ((const struct perf_event_header *)((const uint8_t *)records + at))->size;
	return count;
}

static int remember(struct rs_sideband *sideband, const void *records, size_t size)
{
	if (sideband->output->store)
		rs_symbol_store_note(sideband->output->store, records, size);
	return sideband->tasks ? rs_tasks_add(sideband->tasks, records, size) : 0;
}

static int append(struct rs_sideband *sideband, enum rs_records_kind kind, const void *records,
		  size_t size)
{
	const int result = sideband->output->ops->append(sideband->output, kind, records, size);

	if (result)
		sideband->unwritten += count_records(records, size);
	return result;
}

static struct rs_synth synth_into(const struct rs_capture *capture, struct rs_buffer *out)
{
	return (struct rs_synth){ .attr = &capture->dummy->attr,
				  .id = capture->dummy->ids[0],
				  .left_out = capture->config->synth_left_out,
				  .notices = &capture->config->notices,
				  .out = out };
}

int rs_sideband_add(struct rs_sideband *sideband, const void *given, size_t size)
{
	/* Only the dummy event writes these records. */
	rs_assert(sideband->capture->dummy);
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	const struct rs_synth synth = synth_into(sideband->capture, &records);
	const int result =
		rs_synth_identify_vdso(&synth, &sideband->vdso, (struct rs_bytes){ given, size })
			?: remember(sideband, records.data, records.size);

	if (result || sideband->capture->only_overwrite)
		return result;
	return append(sideband, RS_RECORDS_TASKS, records.data, records.size);
}

/* Under a cap, records that waited would find no room left. A binary may soon be deleted. */
static bool observe(const struct rs_task_observer *observer, const void *records, size_t size)
{
	const struct rs_sideband *sideband = RS_CONTAINER(observer, struct rs_sideband, observer);
	const struct rs_output *output = sideband->output;

	rs_privileged_execs_note(&sideband->privileged_execs, records, size);
	return output->budget.cap ||
	       (output->store && rs_symbol_store_may_want(output->store, records, size));
}

static int synthesize_process(void *context, pid_t pid)
{
	return rs_synth_process(context, pid);
}

static bool samples_kernel(const struct rs_capture *capture)
{
	for (size_t i = 0; i < capture->header.event_count; i++) {
		const struct rs_header_event *event = &capture->header.events[i];

		if (event != capture->dummy && !event->attr.exclude_kernel)
			return true;
	}
	return false;
}

/* With -t, the records also name the other threads of the processes. */
static int list_recorded_threads(const struct rs_target *target, const struct rs_buffer *records,
				 struct rs_map *threads)
{
	struct rs_map named = { 0 };
	int result = rs_synth_list_threads(records, target->tid_count ? &named : threads);

	for (size_t i = 0; !result && i < target->tid_count; i++) {
		const struct rs_map_entry *found = rs_map_find(&named, (uint32_t)target->tids[i]);
		struct rs_map_entry *entry = found ? rs_map_insert(threads, found->key) : NULL;

		if (entry)
			entry->number = found->number;
		else if (found)
			result = -ENOMEM;
	}
	rs_map_deinit(&named);
	return result;
}

/*
 * Adds to the records that open a segment. A thread counts as asleep until its next record, so this
 * is only for those whose every switch is recorded.
 */
static int add_sleepers(struct rs_sideband *sideband, struct rs_buffer *records, bool at_start)
{
	const struct rs_capture *capture = sideband->capture;
	const struct rs_record_config *config = capture->config;
	const struct rs_synth synth = synth_into(capture, records);
	const bool has_new_threads = !config->target.tid_count &&
				     (capture->scope.cpu_wide || capture->dummy->attr.inherit);
	struct rs_map listed = { 0 },
		      *threads = has_new_threads ? &listed : &sideband->first_threads;
	int result = 0;

	if (!config->sampling.off_cpu || config->target.has_cpus || config->target.cgroups ||
	    capture->has_overwrite)
		return 0;
	if (at_start || has_new_threads)
		result = list_recorded_threads(&config->target, records, threads);
	/* A command that we start is not recorded until it wakes to run. */
	if (!result && !(at_start && !capture->scope.cpu_wide && !capture->scope.attached &&
			 !config->start_disabled))
		result =
			rs_synth_sleepers(&synth, threads, rs_clock_now(capture->pool.setup.clock));
	rs_map_deinit(&listed);
	return result;
}

static int synthesize(struct rs_sideband *sideband, struct rs_buffer *out)
{
	struct rs_capture *capture = sideband->capture;
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	struct rs_synth synth = synth_into(capture, &records);
	int result = samples_kernel(capture) ? rs_synth_kernel(&synth) : 0;

	if (result || (result = rs_synth_cgroups(&synth)))
		return result;
	result = capture->scope.cpu_wide
			 ? rs_synth_all_processes(&synth)
			 : rs_kernel_source_processes(capture->source, synthesize_process, &synth);
	synth.out = out;
	return result
		       ?: rs_synth_identify_vdso(&synth, &sideband->vdso,
						 (struct rs_bytes){ records.data, records.size });
}

/* Runs on the symbol store's thread. Under a budget, room comes when a segment is dropped. */
static bool charge_symbols(void *context, uint64_t bytes)
{
	const struct rs_sideband *sideband = context;
	struct rs_budget *budget = &sideband->output->budget;

	for (int tries = budget->keep ? 20 : 0;; tries--) {
		if (rs_budget_try_charge(budget, bytes))
			return true;
		if (!tries)
			return false;
		budget->symbols_wait_for = bytes;
		rs_queue_raise(&sideband->capture->pool.queue, RS_FLAG_ALARM);
		nanosleep(&(struct timespec){ .tv_nsec = 50 * RS_MILLISECOND }, NULL);
	}
}

static bool dumps_stacks(const struct rs_capture *capture)
{
	for (size_t i = 0; i < capture->header.event_count; i++)
		if (capture->header.events[i].attr.sample_type & PERF_SAMPLE_STACK_USER)
			return !capture->config->unwind;
	return false;
}

static int start_store(struct rs_sideband *sideband, struct ringspool_error *error)
{
	const struct rs_capture *capture = sideband->capture;
	struct rs_output *output = sideband->output;
	const struct rs_symbol_store_config config = {
		.mode = output->setup.symbols,
		.kernel_sampled = samples_kernel(capture),
		.command = capture->scope.cpu_wide || capture->scope.attached
				   ? 0
				   : capture->workload->pid,
		.program = capture->workload->name,
		.keep_packaged = output->rotates || dumps_stacks(capture),
		.most_bytes = rs_budget_bound(&output->budget) / 4,
		.charge = charge_symbols,
		.context = sideband,
		.notices = &capture->config->notices
	};

	/*
	 * A flood could use up the cap before the first binary is copied, so this much is held
	 * back.
	 */
	if (output->budget.cap && config.mode != RS_SYMBOLS_NONE)
		output->budget.for_symbols =
			rs_min(config.most_bytes, capture->pool.setup.ring_size / 2);
	return rs_symbol_store_create(&config, output->symbols_directory, &output->store, error);
}

int rs_sideband_start(struct rs_sideband *sideband, struct ringspool_error *error)
{
	struct rs_capture *capture = sideband->capture;
	struct rs_output *output = sideband->output;
	const struct rs_header_event *dummy = capture->dummy;
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	int result = 0;

	if (!dummy)
		return 0;
	if (!capture->only_overwrite)
		output->budget.for_tasks = output->budget.cap / TASKS_SHARE;
	if ((output->rotates || capture->only_overwrite) &&
	    !(sideband->tasks = rs_tasks_create(&dummy->attr, dummy->ids[0])))
		return rs_out_of_memory(error);
	if (output->symbols_directory >= 0 && (result = start_store(sideband, error)))
		return result;
	if (!capture->scope.cpu_wide &&
	    (result = rs_privileged_execs_init(&sideband->privileged_execs, capture->pool.loop)))
		return rs_fail(error, result,
			       "cannot watch for set-uid programs: %m. Raise ulimit -n.");
	/* Near a cap, a small batch may fit where a large one would not. */
	capture->pool.joins_tasks = !output->budget.cap;
	sideband->observer.observe = observe;
	capture->pool.setup.task_observer = &sideband->observer;
	/*
	 * Tracking starts first, so that nothing falls between what /proc says and what the rings
	 * do.
	 */
	if (!capture->scope.enable_on_exec &&
	    (result = capture->source->ops->track(capture->source, true)))
		return rs_fail(error, result, "cannot enable the tracking of tasks: %m.");
	rs_own_vdso(&sideband->vdso);
	if (synthesize(sideband, &records) || remember(sideband, records.data, records.size))
		return rs_out_of_memory(error);
	if (capture->pool.setup.staging.unwinder)
		rs_live_unwinder_add(capture->pool.setup.staging.unwinder, records.data,
				     records.size);
	if (add_sleepers(sideband, &records, true))
		return rs_out_of_memory(error);
	if (!capture->only_overwrite &&
	    (result = append(sideband, RS_RECORDS_OPENING, records.data, records.size)))
		rs_output_explain(output, result, true, error);
	return result;
}

void rs_sideband_deinit(struct rs_sideband *sideband)
{
	if (sideband->output && sideband->output->store)
		rs_symbol_store_destroy(sideband->output->store);
	if (sideband->tasks)
		rs_tasks_destroy(sideband->tasks);
	rs_buffer_deinit(&sideband->state_dump);
	rs_map_deinit(&sideband->first_threads);
	rs_privileged_execs_deinit(&sideband->privileged_execs);
}

int rs_sideband_advance(struct rs_sideband *sideband)
{
	const struct rs_worker_pool *pool = &sideband->capture->pool;
	uint64_t complete = UINT64_MAX, low_watermark = UINT64_MAX;

	if (!sideband->tasks || sideband->keep_history)
		return 0;
	for (size_t i = 0; i < pool->count; i++) {
		complete = rs_min(complete, pool->reports[i].complete);
		low_watermark = rs_min(low_watermark, pool->reports[i].low_watermark);
	}
	return rs_tasks_advance(sideband->tasks, complete - rs_min(complete, RS_RECORD_IN_FLIGHT),
				low_watermark - rs_min(low_watermark, RS_RECORD_IN_FLIGHT));
}

/* A recording that is meant to last for ever must not end because its tasks have many mappings. */
static void cut_state_dump(struct rs_sideband *sideband, struct rs_buffer *records)
{
	const uint64_t most = rs_budget_bound(&sideband->output->budget) / STATE_DUMP_SHARE;
	size_t size = 0;

	if (!most || records->size <= most)
		return;
	while (size + rs_record_header(records->data + size).size <= most)
		size += rs_record_header(records->data + size).size;
	sideband->unwritten += count_records(records->data + size, records->size - size);
	if (!sideband->cut_state_dump)
		rs_notify(&sideband->capture->config->notices, RS_NOTICE_WARNING,
			  "describing the tasks and their mappings takes %s, so it is cut short "
			  "and some samples may have no names. Raise the size limit to %s.",
			  rs_format_size(records->size).text,
			  rs_format_size(STATE_DUMP_SHARE * records->size).text);
	sideband->cut_state_dump = true;
	records->size = size;
}

static int write_state_dump(struct rs_sideband *sideband, const struct rs_map *pids)
{
	struct rs_buffer *records = &sideband->state_dump;

	rs_buffer_deinit(records);
	const int result = rs_tasks_dump_state(sideband->tasks, pids, records)
				   ?: add_sleepers(sideband, records, false);

	cut_state_dump(sideband, records);
	return result ?: append(sideband, RS_RECORDS_OPENING, records->data, records->size);
}

void rs_sideband_keep_symbols(struct rs_sideband *sideband)
{
	if (sideband->output->store)
		rs_symbol_store_note(sideband->output->store, sideband->state_dump.data,
				     sideband->state_dump.size);
	rs_buffer_deinit(&sideband->state_dump);
}

/* Describes the processes of the last snapshot, in all workers or in those with some of it left. */
static int dump_snapshot_state(struct rs_sideband *sideband, bool all)
{
	const struct rs_worker_pool *pool = &sideband->capture->pool;
	struct rs_map pids = { 0 };
	int result = 0;

	for (size_t i = 0; i < pool->count; i++)
		if (all || pool->workers[i].left_over)
			rs_map_for_each (entry, &pool->workers[i].pids)
				result = rs_map_insert(&pids, entry->key) ? result : -ENOMEM;
	if (!result && pids.count)
		result = write_state_dump(sideband, &pids);
	rs_map_deinit(&pids);
	return result;
}

int rs_sideband_dump_state(struct rs_sideband *sideband)
{
	if (!sideband->tasks)
		return 0;
	return rs_sideband_advance(sideband)
		       ?: sideband->capture->only_overwrite ? dump_snapshot_state(sideband, false)
							    : write_state_dump(sideband, NULL);
}

/* Keeps the samples from taking the room that their names need. */
static void reserve_for_state_dump(struct rs_sideband *sideband)
{
	struct rs_budget *budget = &sideband->output->budget;
	const uint64_t bound = rs_budget_bound(budget);
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	if (!bound)
		return;
	rs_worker_pool_command(&sideband->capture->pool, RS_COMMAND_SEND_TASKS);
	rs_tasks_dump_state(sideband->tasks, NULL, &records);
	budget->for_state_dump = rs_min(records.size + records.size / 4, bound / 4);
	rs_budget_review(budget);
}

int rs_sideband_snapshot(struct rs_sideband *sideband)
{
	struct rs_worker_pool *pool = &sideband->capture->pool;
	const bool dumps = sideband->tasks && sideband->capture->only_overwrite;
	int result = 0;

	sideband->keep_history = dumps;
	if (dumps)
		reserve_for_state_dump(sideband);
	rs_worker_pool_command(pool, RS_COMMAND_SNAPSHOT);
	if (dumps) {
		/* All samples are cut, so these records name every one of them. */
		rs_worker_pool_command(pool, RS_COMMAND_SEND_TASKS);
		result = dump_snapshot_state(sideband, true);
		rs_sideband_keep_symbols(sideband);
	}
	sideband->keep_history = false;
	sideband->output->budget.for_state_dump = 0;
	return result;
}
