#include "tools/report/query.h"

#include "core/base/units.h"
#include "tools/common/terminal.h"
#include "tools/record/options_values.h"

/* A comma inside brackets belongs to the name, as in std::map<int, int>::find. */
static int add_words(struct rs_buffer *words, const struct command_option *option, const char *text,
		     struct ringspool_error *error)
{
	const size_t before = words->size;

	rs_assert(text);
	for (const char *end; *(text = rs_skip_spaces(text)); text = end + (*end == ',')) {
		int depth = 0;

		for (end = text; *end && (*end != ',' || depth > 0); end++)
			depth += (*end == '<' || *end == '(') - (*end == '>' || *end == ')');
		size_t length = (size_t)(end - text);

		while (length && isspace((unsigned char)text[length - 1]))
			length--;
		rs_buffer_put(words, text, length);
		rs_buffer_extend(words, length > 0);
	}
	if (words->failed)
		return rs_out_of_memory(error);
	return words->size > before
		       ? 0
		       : rs_refuse(error, "--%s is empty. Give names, with commas between them.",
				   option->name);
}

int query_take_option(struct query *query, const struct command_option *option, const char *value,
		      struct ringspool_error *error)
{
	if (option->id <= QUERY_LEAST_WAIT)
		rs_buffer_printf(&query->description, "%s--%s%s%s",
				 query->description.size ? " " : "", option->name, value ? " " : "",
				 value ?: "");
	switch ((enum query_option)option->id) {
	case QUERY_EVENT:
		query->event = value;
		break;
	case QUERY_CPU:
		query->cpus = value;
		break;
	case QUERY_TIME:
		query->times = value;
		break;
	case QUERY_PID:
		return record_parse_task_ids("--pid", value, &query->filters.pids, error);
	case QUERY_TID:
		return record_parse_task_ids("--tid", value, &query->filters.tids, error);
	case QUERY_COMM:
		return add_words(&query->filters.comms, option, value, error);
	case QUERY_DSOS:
		return add_words(&query->filters.dsos, option, value, error);
	case QUERY_SYMBOLS:
		return add_words(&query->filters.symbols, option, value, error);
	case QUERY_OFF_CPU:
		query->weighing = query->weighing ?: RS_BY_TIME_OFF_CPU;
		break;
	case QUERY_WALL:
		query->weighing = RS_BY_WALL_TIME;
		break;
	case QUERY_LEAST_WAIT:
		query->weighing = query->weighing ?: RS_BY_TIME_OFF_CPU;
		return rs_parse_duration("--off-cpu-thresh", value, RS_MILLISECOND,
					 &query->least_wait, error);
	case QUERY_SYMFS:
		query->symfs = value;
		break;
	case QUERY_KALLSYMS:
		query->kallsyms = value;
		break;
	case QUERY_NO_DEBUGINFOD:
		query->no_debuginfod = true;
		break;
	case QUERY_INLINE:
	case QUERY_NO_INLINE:
		query->no_inlines = option->id == QUERY_NO_INLINE;
		break;
	case QUERY_QUIET:
		terminal_set_verbosity(-1);
		break;
	}
	return 0;
}

void query_deinit(struct query *query)
{
	struct rs_buffer *const buffers[] = { &query->filters.comms,   &query->filters.dsos,
					      &query->filters.symbols, &query->filters.pids,
					      &query->filters.tids,    &query->description };

	for (size_t i = 0; i < RS_COUNT(buffers); i++)
		rs_buffer_deinit(buffers[i]);
}

static bool is_software(const struct rs_header_event *event, uint64_t config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

/* On a hybrid CPU, "cpu_core/cycles/" and "cpu_atom/cycles/" are one event to the user. */
static const char *without_core_kind(const char *name)
{
	const char *slash = strchr(name, '/');

	return slash && (rs_starts_with(name, "cpu_") || rs_starts_with(name, "armv")) ? slash + 1
										       : name;
}

/* With `loosely`, "cycles" also stands for "cycles:u" and "cycles/period=9/". */
static bool is_named(const char *name, const char *wanted, bool loosely)
{
	if (!wanted || !strcmp(name, wanted))
		return true;
	if (!rs_starts_with(name, wanted))
		name = without_core_kind(name);
	return loosely && rs_starts_with(name, wanted) && strchr(":/,", name[strlen(wanted)]);
}

/* The first event that is the same as this one but for its kind of core, or else this one. */
static uint32_t first_alike(const struct rs_header *header, const uint32_t *events, uint32_t index)
{
	const struct rs_event_name name = rs_header_event_name(&header->events[index]);

	for (uint32_t i = 0; i < index && without_core_kind(name.text) != name.text; i++) {
		const struct rs_event_name other = rs_header_event_name(&header->events[i]);

		if (events[i] == i && strcmp(name.text, other.text) != 0 &&
		    !strcmp(without_core_kind(name.text), without_core_kind(other.text)))
			return i;
	}
	return index;
}

static void mark_events(const char *wanted, bool loosely, struct query_result *result)
{
	const struct rs_header *header = rs_series_header(result->series);

	result->event_count = 0;
	for (uint32_t i = 0; i < header->event_count; i++) {
		const struct rs_event_name name = rs_header_event_name(&header->events[i]);
		/*
		 * Counted, these switches would mislead: a long wait and a short one look the same.
		 */
		const bool is_for_waits = !wanted && (!strcmp(name.text, RS_OFF_CPU_EVENT) ||
						      !strcmp(name.text, RS_WAKEUP_EVENT));

		result->events[i] = is_named(name.text, wanted, loosely) && !is_for_waits
					    ? first_alike(header, result->events, i)
					    : RS_NO_EVENT;
		result->event_count +=
			result->events[i] == i &&
			(wanted || !is_software(&header->events[i], PERF_COUNT_SW_DUMMY));
	}
}

static int choose_events(const char *wanted, struct query_result *result,
			 struct ringspool_error *error)
{
	const struct rs_header *header = rs_series_header(result->series);
	RS_AUTO_BUFFER struct rs_buffer names = { 0 };

	mark_events(wanted, false, result);
	if (!result->event_count)
		mark_events(wanted, true, result);
	if (result->event_count || !wanted)
		return 0;
	for (size_t i = 0; i < header->event_count; i++)
		if (!is_software(&header->events[i], PERF_COUNT_SW_DUMMY))
			rs_buffer_printf(&names, "%s%s", names.size ? ", " : "",
					 rs_header_event_name(&header->events[i]).text);
	return rs_refuse(error, "--event: the recording has no '%.100s'. It has %.300s.", wanted,
			 names.size ? (char *)names.data : "no events");
}

static bool is_wait_event(const struct rs_header_event *event)
{
	return !event->attr.freq && event->attr.sample_period == 1 &&
	       (is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES) ||
		rs_starts_with(rs_header_event_name(event).text, "sched:sched_switch"));
}

/* Everything counts as the event of the switches. Time on the CPU comes from the first clock. */
static int choose_wait_events(enum rs_weighing weighing, struct query_result *result,
			      struct ringspool_error *error)
{
	const struct rs_header *header = rs_series_header(result->series);
	uint32_t clock = RS_NO_EVENT;
	bool has_switches = false;

	result->wait_event = RS_NO_EVENT;
	for (uint32_t i = (uint32_t)header->event_count; i--;) {
		const struct rs_header_event *event = &header->events[i];

		has_switches |= event->attr.context_switch;
		if (is_wait_event(event))
			result->wait_event = i;
		else if (result->events[i] == i &&
			 (is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
			  is_software(event, PERF_COUNT_SW_TASK_CLOCK) ||
			  (event->attr.freq && event->attr.type == PERF_TYPE_HARDWARE)))
			clock = i;
	}
	if (!has_switches || result->wait_event == RS_NO_EVENT)
		return rs_fail(error, -ENODATA,
			       "%s does not say when threads waited. Record with --off-cpu.",
			       result->name);
	if (weighing == RS_BY_WALL_TIME && clock == RS_NO_EVENT)
		return rs_fail(error, -ENODATA,
			       "--wall needs samples of the time on the CPU. Record with -e "
			       "cpu-clock too.");
	for (uint32_t i = 0; i < header->event_count; i++)
		result->events[i] = i == result->wait_event || (weighing == RS_BY_WALL_TIME &&
								result->events[i] == clock)
					    ? result->wait_event
					    : RS_NO_EVENT;
	result->event_count = 1;
	return 0;
}

static struct rs_search search_of(const struct query *query, const char *recording)
{
	return (struct rs_search){ .recording = recording,
				   .symfs = query->symfs,
				   .kallsyms = query->kallsyms,
				   .debuginfod = !query->no_debuginfod,
				   .notices = &terminal_notices };
}

int query_open(const struct query *query, const struct rs_inputs *inputs,
	       struct query_result *result, struct ringspool_error *error)
{
	const struct rs_search search = search_of(query, result->name = inputs->paths[0]);
	const int code = rs_search_check(&search, error)
				 ?: inputs_open(inputs, "Reading", &result->series, error);

	if (code)
		return code;
	if (!(result->events = calloc(rs_series_header(result->series)->event_count + 1,
				      sizeof(*result->events))))
		return rs_out_of_memory(error);
	return choose_events(query->event, result, error)
		?: (query->weighing ? choose_wait_events(query->weighing, result, error) : 0)
		?: rs_series_slice(result->series, &result->slice, query->cpus, query->times, error);
}

int query_run(const struct query *query, struct rs_profile_options wanted,
	      struct query_result *result, struct ringspool_error *error)
{
	const struct rs_filters *filters = &query->filters;

	wanted.inlines = !query->no_inlines;
	wanted.events = result->events;
	wanted.slice = query->cpus || query->times ? &result->slice : NULL;
	if (filters->comms.size || filters->dsos.size || filters->symbols.size ||
	    filters->pids.size || filters->tids.size)
		wanted.filters = filters;
	wanted.weighing = query->weighing;
	wanted.wait_event = result->wait_event;
	wanted.least_wait = query->least_wait;
	wanted.search = search_of(query, rs_series_entry(result->series, 0)->path);
	result->is_part = query->description.size || query->times;
	result->times = query->times;
	const int code = rs_profile_create(result->series, &wanted, &result->profile, error);

	terminal_live_line("%s", "");
	if (code || (wanted.shape == RS_PROFILE_ROWS &&
		     !(wanted.keys & (1 << RS_KEY_SYMBOL | 1 << RS_KEY_SRCLINE))))
		return code;
	if (rs_usage_list(&result->profile->counts.usage, result->profile->history.catalog,
			  &result->binaries))
		return rs_out_of_memory(error);
	return 0;
}

void query_result_deinit(struct query_result *result)
{
	rs_sampled_binaries_deinit(&result->binaries);
	rs_profile_destroy(result->profile);
	rs_series_close(result->series);
	free(result->events);
}
