/*
 * Task records are read first, into a history that answers for any time. Samples can then be
 * counted in any order, on several threads. Recordings that forbid this get one ordered pass.
 */
#include "core/format/features.h"
#include "core/profile/counts.h"
#include "core/profile/deferred.h"
#include "core/profile/lost_samples.h"
#include "core/profile/waits.h"
#include "core/read/scan.h"

struct reading {
	struct rs_profile *profile;
	pthread_mutex_t lock;
	void *aggregators[RS_SCAN_MOST_THREADS]; /* made when they are first needed */
	const struct rs_series_entry *last;
};

static bool needs_order(const struct rs_reader *reader, const struct rs_profile *profile)
{
	for (size_t i = 0; i < profile->header->event_count; i++)
		if (rs_event_reads_counts(&profile->header->events[i].attr) ||
		    rs_attr_defers_chains(&profile->header->events[i].attr) ||
		    profile->options.weighing)
			return true;
	/* Without times, only the order within one file tells which mapping a sample saw. */
	return !profile->history.timed && rs_reader_layout(reader) != RS_LAYOUT_DIRECTORY;
}

/* Hardly any such recording has no kernel frame, so the reading is seldom wasted. */
static bool will_name_kernel_stacks(const struct rs_profile *profile)
{
	if (profile->options.shape != RS_PROFILE_TREE &&
	    profile->options.shape != RS_PROFILE_ROWS_WITH_CHILDREN)
		return false;
	for (size_t i = 0; i < profile->header->event_count; i++) {
		const struct perf_event_attr *attr = &profile->header->events[i].attr;

		if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_kernel)
			return true;
	}
	return false;
}

static int counting_failed(struct ringspool_error *error, int code)
{
	return code ? rs_fail(error, code, "cannot count the samples: %m") : 0;
}

static int take_in_order(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	struct rs_history *history = &aggregator->profile->history;
	const int changed = rs_history_add(history, record);

	if (changed > 0) {
		aggregator->resolver.generation++;
		if (rs_usage_cover(&aggregator->counts.usage, history->catalog))
			return -ENOMEM;
	}
	/* Task records leave the spaces open, so that a run of them shares its changes. */
	if (record->header.type != PERF_RECORD_MMAP && record->header.type != PERF_RECORD_MMAP2)
		rs_spaces_freeze(&history->spaces);
	return changed < 0 ? changed : rs_aggregator_visit(aggregator, record);
}

static int count_in_order(struct rs_reader *reader, struct rs_aggregator *aggregator,
			  struct ringspool_error *error)
{
	struct rs_record record;
	int result;

	if (aggregator->waits &&
	    (result = rs_waits_begin_recording(aggregator->waits, rs_reader_header(reader))))
		return counting_failed(error, result);
	while ((result = rs_reader_next(reader, &record, error)) > 0)
		if ((result = take_in_order(aggregator, &record)))
			return counting_failed(error, result);
	if (aggregator->waits)
		rs_waits_end_recording(aggregator->waits, rs_reader_header(reader));
	return result;
}

static int count(struct rs_reader *reader, struct reading *reading, bool in_order,
		 struct ringspool_error *error)
{
	const size_t threads = in_order ? 1 : rs_scan_threads(reader);
	void **aggregators = reading->aggregators;

	for (size_t i = 0; i < threads; i++)
		if ((!aggregators[i] &&
		     !(aggregators[i] = rs_aggregator_create(reading->profile, &reading->lock))) ||
		    rs_aggregator_begin(aggregators[i], in_order))
			return rs_out_of_memory(error);
	int result = in_order ? count_in_order(reader, aggregators[0], error)
			      : rs_scan(reader, rs_aggregator_visit, aggregators, threads, error);

	for (size_t i = 0; !result && i < threads; i++)
		result = counting_failed(error, rs_deferred_end(aggregators[i])
							?: rs_aggregator_finish(aggregators[i]));
	return result;
}

static int add_to_history(void *history, const struct rs_record *record)
{
	const int result = rs_history_add(history, record);

	return result < 0 ? result : 0;
}

static int end_waits(struct reading *reading, struct ringspool_error *error)
{
	struct rs_aggregator *aggregator = reading->aggregators[0];

	if (!aggregator || !aggregator->waits)
		return 0;
	return counting_failed(error,
			       rs_waits_end(aggregator->waits) ?: rs_aggregator_finish(aggregator));
}

/* Adds what a recording says of itself, once it has been read. */
static void add_metadata(struct rs_profile *profile, const struct rs_reader *reader)
{
	const struct rs_header *header = rs_reader_header(reader);
	struct rs_metadata metadata;

	rs_metadata_get(header, &metadata);
	profile->lost_task_records += rs_lost_task_records(header, &profile->counts.losses.sums);
	profile->privileged_execs += metadata.privileged_execs;
	rs_counter_times_add(&profile->counters, metadata.counters);
	profile->finished &= rs_reader_finished(reader);
	profile->loss_is_lower_bound |=
		!rs_reader_finished(reader) ||
		metadata.flags & (RS_METADATA_LOSS_LOWER_BOUND | RS_METADATA_REPAIRED);
	rs_stack_counts_add(&profile->counts.stacks, &metadata.stacks);
}

static int add_recording(struct reading *reading, struct rs_reader *reader,
			 const struct rs_series_entry *entry, struct ringspool_error *error)
{
	struct rs_profile *profile = reading->profile;
	struct rs_history *history = &profile->history;
	const struct rs_series_entry *last = reading->last;
	const bool in_order = needs_order(reader, profile);
	struct rs_clock_data clock = { 0 };
	/* What a thread did during a gap is not known. */
	int result = last && (last->wall_time != entry->wall_time ||
			      last->sequence + 1 < entry->sequence)
			     ? end_waits(reading, error)
			     : 0;

	if (result)
		return result;
	reading->last = entry;
	profile->own_header = rs_reader_header(reader);
	rs_feature_clock_data(profile->own_header, &clock);
	profile->shift = entry->shift;
	profile->wall_shift = clock.wall_time - clock.clock_time;
	if (last)
		rs_history_restart(history);
	if (rs_catalog_move_on(history->catalog, profile->own_header, entry->path))
		return rs_out_of_memory(error);
	if (!last && will_name_kernel_stacks(profile))
		rs_catalog_expect_kernel(history->catalog);
	if (!in_order)
		result = rs_scan_tasks(reader, add_to_history, history, error)
				 ?: counting_failed(error, rs_history_finish(history));
	else if (rs_lost_samples_need_times(&profile->options))
		result = rs_reader_save_pipe(reader, error);
	if (result || (result = count(reader, reading, in_order, error)))
		return result;
	add_metadata(profile, reader);
	result = rs_lost_samples_count(profile, reader, error);
	rs_losses_deinit(&profile->counts.losses);
	profile->counts.last_time = 0;
	return result;
}

static void name_states(struct rs_profile *profile)
{
	static const char *const names[RS_THREAD_STATES] = { "[running]", "[blocked]",
							     "[waiting for a CPU]",
							     "[state unknown]" };
	static const char *const unseen[RS_UNSEEN_STACKS] = {
		"[before the recording]", "[new thread]", "[after the last sample]", "[no records]"
	};
	const struct rs_binary *none = rs_catalog_unmapped(profile->history.catalog, false);

	for (size_t i = 0; i < RS_THREAD_STATES; i++)
		profile->states[i] = (struct rs_function){ .binary = none, .name = names[i] };
	for (size_t i = 0; i < RS_UNSEEN_STACKS; i++) {
		profile->unseen[i] = (struct rs_function){ .binary = none, .name = unseen[i] };
		profile->unseen_stacks[i] = &profile->unseen[i];
	}
}

static int fill(struct rs_series *series, struct rs_profile *profile, struct ringspool_error *error)
{
	struct reading reading = { .profile = profile, .lock = PTHREAD_MUTEX_INITIALIZER };
	const struct rs_series_entry *entry;
	struct rs_reader *reader;
	int result;

	profile->options.search.lines =
		profile->options.lines || profile->options.keys & 1 << RS_KEY_SRCLINE;
	profile->finished = true;
	profile->lost_by_event = calloc(profile->header->event_count + 1, sizeof(uint64_t));
	if (!profile->lost_by_event ||
	    rs_history_init(&profile->history, profile->header, &profile->options.search) ||
	    rs_profile_counts_init(&profile->counts, profile))
		return rs_out_of_memory(error);
	name_states(profile);
	while ((result = rs_series_next_reader(series, &reader, &entry, error)) > 0 &&
	       !(result = add_recording(&reading, reader, entry, error)))
		;
	if (!result)
		result = end_waits(&reading, error);
	for (size_t i = 0; i < RS_COUNT(reading.aggregators); i++)
		rs_aggregator_destroy(reading.aggregators[i]);
	return result;
}

int rs_profile_create(struct rs_series *series, const struct rs_profile_options *options,
		      struct rs_profile **profile, struct ringspool_error *error)
{
	struct rs_profile *made = calloc(1, sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	made->header = rs_series_header(series);
	made->options = *options;
	const int result = fill(series, made, error);

	if (result)
		rs_profile_destroy(made);
	else
		*profile = made;
	return result;
}

void rs_profile_destroy(struct rs_profile *profile)
{
	if (!profile)
		return;
	rs_profile_counts_deinit(&profile->counts);
	rs_history_deinit(&profile->history);
	free(profile->lost_by_event);
	free(profile);
}

int rs_sampled_binaries_list(struct rs_series *series, const struct rs_search *search,
			     struct rs_sampled_binaries *list, struct ringspool_error *error)
{
	const struct rs_profile_options options = { .shape = RS_PROFILE_BINARIES,
						    .search = *search };
	struct rs_profile *profile = NULL;
	int result = rs_profile_create(series, &options, &profile, error);

	if (!result && rs_usage_list(&profile->counts.usage, profile->history.catalog, list))
		result = rs_out_of_memory(error);
	rs_profile_destroy(profile);
	return result;
}
