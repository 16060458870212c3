/*
 * Task records are read first, into a history that answers for any time. Samples can then be
 * counted in any order, on several threads. Recordings that forbid this get one ordered pass.
 */
#include "core/profile/aggregator.h"
#include "core/read/scan.h"

static bool needs_order(const struct rs_reader *reader, const struct rs_profile *profile)
{
	for (size_t i = 0; i < profile->header->event_count; i++)
		if (rs_event_reads_counts(&profile->header->events[i].attr))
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
		return rs_usage_cover(&aggregator->counts.usage, history->catalog);
	}
	rs_spaces_freeze(&history->spaces);
	return changed ? changed : rs_aggregator_visit(aggregator, record);
}

static int count_in_order(struct rs_reader *reader, struct rs_aggregator *aggregator,
			  struct ringspool_error *error)
{
	struct rs_record record;
	int result;

	aggregator->in_order = true;
	while ((result = rs_reader_next(reader, &record, error)) > 0)
		if ((result = take_in_order(aggregator, &record)))
			return counting_failed(error, result);
	return result;
}

static int count(struct rs_reader *reader, struct rs_profile *profile, bool in_order,
		 struct ringspool_error *error)
{
	const size_t threads = in_order ? 1 : rs_scan_threads(reader);
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	void *aggregators[RS_SCAN_MOST_THREADS] = { 0 };
	int result = 0;

	for (size_t i = 0; !result && i < threads; i++)
		if (!(aggregators[i] = rs_aggregator_create(profile, &lock)))
			result = rs_out_of_memory(error);
	if (!result)
		result = in_order ? count_in_order(reader, aggregators[0], error)
				  : rs_scan(reader, rs_aggregator_visit, aggregators, threads,
					    error);
	for (size_t i = 0; i < threads; i++) {
		if (!result)
			result = counting_failed(error, rs_aggregator_finish(aggregators[i]));
		rs_aggregator_destroy(aggregators[i]);
	}
	return result;
}

static int add_to_history(void *history, const struct rs_record *record)
{
	const int result = rs_history_add(history, record);

	return result < 0 ? result : 0;
}

static int fill(struct rs_reader *reader, struct rs_profile *profile, struct ringspool_error *error)
{
	if (rs_history_init(&profile->history, profile->header, &profile->options.search) ||
	    rs_profile_counts_init(&profile->counts, profile))
		return rs_out_of_memory(error);
	if (will_name_kernel_stacks(profile))
		rs_catalog_expect_kernel(profile->history.catalog);
	const bool in_order = needs_order(reader, profile);
	const int result =
		in_order ? 0 : rs_scan_tasks(reader, add_to_history, &profile->history, error);

	return result ?: counting_failed(error, rs_history_finish(&profile->history)) ?: count(reader, profile, in_order, error);
}

int rs_profile_create(struct rs_reader *reader, const struct rs_profile_options *options,
		      struct rs_profile **profile, struct ringspool_error *error)
{
	struct rs_profile *made = calloc(1, sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	made->header = rs_reader_header(reader);
	made->options = *options;
	const int result = fill(reader, made, error);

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
	free(profile);
}

int rs_sampled_binaries_list(struct rs_reader *reader, const struct rs_search *search,
			     struct rs_sampled_binaries *list, struct ringspool_error *error)
{
	const struct rs_profile_options options = { .shape = RS_PROFILE_BINARIES,
						    .search = *search };
	struct rs_profile *profile = NULL;
	int result = rs_profile_create(reader, &options, &profile, error);

	if (!result && rs_usage_list(&profile->counts.usage, profile->history.catalog, list))
		result = rs_out_of_memory(error);
	rs_profile_destroy(profile);
	return result;
}
