/* ringspool stats: what a recording holds, and what it lost. */
#include "core/base/units.h"
#include "tools/common/inputs.h"
#include "tools/common/stacks.h"
#include "tools/common/terminal.h"
#include "tools/stats/json.h"

#include <inttypes.h>

enum {
	OPTION_JSON
};

struct request {
	struct inputs inputs;
	bool json;
};

#define json_for_each(item, array)                                                                 \
	for (size_t index_ = 0; ((item) = json_object_array_get_idx(array, index_)); index_++)

static struct json_object *member(const struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static uint64_t number(const struct json_object *object, const char *key)
{
	return json_object_get_uint64(member(object, key));
}

static bool is_set(const struct json_object *object, const char *key)
{
	return json_object_get_boolean(member(object, key));
}

static struct rs_unit_text count(const struct json_object *object, const char *key)
{
	return rs_format_count(number(object, key));
}

static struct rs_unit_text size(const struct json_object *object, const char *key)
{
	return rs_format_size(number(object, key));
}

static void put_text(struct json_object *text)
{
	terminal_put_text(stdout, json_object_get_string(text));
}

static void put_label(const char *label)
{
	printf("%-13s", label);
}

static void print_state(const struct json_object *stats)
{
	put_label("Recording");
	put_text(member(stats, "path"));
	printf(" (%s format, %s)\n", json_object_get_string(member(stats, "format")),
	       size(stats, "bytes").text);
	put_label("State");
	if (is_set(stats, "finished"))
		fputs("finished", stdout);
	else if (is_set(stats, "repaired"))
		fputs("not finished", stdout);
	else
		printf("not finished: %s (see ringspool repair)",
		       is_set(stats, "damaged") ? "cut or damaged"
						: "still running, cut off or incomplete");
	printf("%s%s%s\n", is_set(stats, "repaired") ? ", repaired" : "",
	       is_set(stats, "write_failed") ? ", stopped by a failed write" : "",
	       is_set(stats, "segment") && !member(stats, "segments") ? ", one segment of a series"
								      : "");
}

/* Too small a share would be printed with an exponent. */
static void print_percentage(double percent)
{
	if (percent < 0.001)
		fputs(" (under 0.001%)", stdout);
	else
		printf(" (%.3g%%)", percent);
}

static void print_loss(const struct json_object *stats)
{
	const double lost = (double)number(stats, "lost_samples");

	put_label("Lost");
	printf("%s%s", is_set(stats, "loss_is_exact") ? "" : "at least ",
	       count(stats, "lost_samples").text);
	if (lost > 0)
		print_percentage(100 * lost / (lost + (double)number(stats, "samples")));
	if (number(stats, "dropped_samples"))
		printf(", of which %s could not be written", count(stats, "dropped_samples").text);
	if (number(stats, "lost_task_records"))
		printf(", and %s task records", count(stats, "lost_task_records").text);
	putchar('\n');
}

/* In the form that --time takes. */
static void print_range(const struct json_object *range)
{
	const uint64_t first = number(range, "first_ns"), last = number(range, "last_ns");

	printf("%" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64, first / RS_SECOND,
	       first % RS_SECOND, last / RS_SECOND, last % RS_SECOND);
	if (member(range, "started"))
		printf(" from %s", json_object_get_string(member(range, "started")));
}

static void print_shortfalls(const struct json_object *stats)
{
	const struct rs_stack_counts stacks = stacks_from_json(stats);
	const double multiplexed = json_object_get_double(member(stats, "multiplexed_percent"));
	struct json_object *event;
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };

	if (number(stats, "throttles")) {
		put_label("Throttled");
		printf("%s times, for %s (see the sysctl kernel.perf_event_max_sample_rate)\n",
		       count(stats, "throttles").text,
		       rs_format_duration(number(stats, "throttled_ns")).text);
	}
	if (number(stats, "privileged_execs")) {
		put_label("Not sampled");
		printf("%s runs of set-uid or set-cap programs\n",
		       count(stats, "privileged_execs").text);
	}
	if (multiplexed > 0) {
		put_label("Multiplexed");
		printf("hardware events had no counter for %.3g%% of their time\n", multiplexed);
	}
	json_for_each (event, member(stats, "events")) {
		if (!json_object_get_boolean(member(event, "never_fired")))
			continue;
		put_label("Never fired");
		put_text(member(event, "name"));
		putchar('\n');
	}
	stacks_describe(&text, &stacks);
	if (rs_stack_counts_total(&stacks) && !text.failed) {
		put_label("Stacks");
		puts((const char *)text.data);
	}
}

static void print_amounts(const struct json_object *stats)
{
	const struct json_object *time = member(stats, "time");
	const struct json_object *compression = member(stats, "compression");

	put_label("Samples");
	puts(count(stats, "samples").text);
	print_loss(stats);
	print_shortfalls(stats);
	if (member(stats, "bytes_per_hour")) {
		put_label("Rate");
		printf("%s an hour\n", size(stats, "bytes_per_hour").text);
	}
	if (time) {
		put_label("Time");
		printf("%s: ", rs_format_duration(number(time, "duration_ns")).text);
		print_range(time);
		putchar('\n');
	}
	if (compression) {
		put_label("Compression");
		printf("ratio %.2f (%s in %s)\n",
		       json_object_get_double(member(compression, "ratio")),
		       size(compression, "expanded_bytes").text,
		       size(compression, "compressed_bytes").text);
	}
}

static void print_header(const struct json_object *header)
{
	static const char *const lines[][2] = {
		{ "Host", "hostname" },
		{ "Kernel", "kernel" },
		{ "Arch", "arch" },
		{ "CPU", "cpu_model" },
		{ "CPUs online", "cpus_online" },
		{ "Version", "version" },
		{ "Workers", "workers" },
	};
	struct json_object *word;

	for (size_t i = 0; i < RS_COUNT(lines); i++) {
		if (!member(header, lines[i][1]))
			continue;
		put_label(lines[i][0]);
		put_text(member(header, lines[i][1]));
		putchar('\n');
	}
	if (member(header, "memory_bytes")) {
		put_label("Memory");
		puts(size(header, "memory_bytes").text);
	}
	if (!member(header, "command"))
		return;
	const char *separator = "";

	put_label("Command");
	json_for_each (word, member(header, "command")) {
		fputs(separator, stdout);
		put_text(word);
		separator = " ";
	}
	putchar('\n');
}

/* Names come last in each table, where their width does not matter. */
static void print_shares(const struct json_object *rows, const char *title, const char *key)
{
	struct json_object *row;

	if (json_object_array_length(rows))
		printf("\n%15s %15s  %s\n", "Samples", "Lost", title);
	json_for_each (row, rows) {
		printf("%15s %15s  ", count(row, "samples").text, count(row, "lost_samples").text);
		put_text(member(row, key));
		putchar('\n');
	}
}

static void print_periods(const struct json_object *periods)
{
	struct json_object *period;

	if (json_object_array_length(periods))
		printf("\n%15s  %s\n", "Lost", "When");
	json_for_each (period, periods) {
		printf("%15s  ", count(period, "lost_samples").text);
		print_range(period);
		putchar('\n');
	}
}

static void print_types(struct json_object *types)
{
	printf("\n%15s  %s\n", "Records", "Type");
	json_object_object_foreach (types, name, records)
		printf("%15s  %s\n", rs_format_count(json_object_get_uint64(records)).text, name);
}

static void print_files(const struct json_object *files)
{
	struct json_object *file;

	printf("\n%15s %15s %11s  %s\n", "Samples", "Records", "Size", "File");
	json_for_each (file, files) {
		printf("%15s %15s %11s  ", count(file, "samples").text, count(file, "records").text,
		       size(file, "bytes").text);
		put_text(member(file, "name"));
		if (member(file, "damaged_at"))
			printf(" (whole up to offset %" PRIu64 ")", number(file, "damaged_at"));
		putchar('\n');
	}
}

static void print_segments(const struct json_object *segments)
{
	struct json_object *segment;

	printf("\n%15s %15s %11s  %s\n", "Samples", "Lost", "Size", "Segment");
	json_for_each (segment, segments) {
		printf("%15s %15s %11s  ", count(segment, "samples").text,
		       count(segment, "lost_samples").text, size(segment, "bytes").text);
		put_text(member(segment, "path"));
		if (member(segment, "time")) {
			fputs("  ", stdout);
			print_range(member(segment, "time"));
		}
		putchar('\n');
	}
}

static void print_text(const struct json_object *stats)
{
	print_state(stats);
	print_amounts(stats);
	print_header(member(stats, "header"));
	print_shares(member(stats, "events"), "Event", "name");
	print_shares(member(stats, "cpus"), "CPU", "cpu");
	print_periods(member(stats, "loss_periods"));
	print_types(member(stats, "record_types"));
	print_files(member(stats, "files"));
	if (member(stats, "segments"))
		print_segments(member(stats, "segments"));
}

static void shift_range(struct rs_time_range *range, uint64_t shift)
{
	if (range->first <= range->last)
		*range = (struct rs_time_range){ range->first + shift, range->last + shift };
}

/* Times are given on the clock of the first recording, as --time takes them. */
static int count_series(struct rs_series *series, struct json_object **sum,
			struct ringspool_error *error)
{
	const struct rs_series_entry *entry;
	struct rs_reader *reader;
	struct rs_stats *stats;
	int result;

	while ((result = rs_series_next_reader(series, &reader, &entry, error)) > 0 &&
	       !(result = rs_stats_create(reader, &stats, error))) {
		shift_range(&stats->span, entry->shift);
		for (size_t i = 0; i < stats->period_count; i++)
			shift_range(&stats->periods[i].time, entry->shift);
		stats->shift = entry->shift;
		if (rs_series_only_reader(series))
			*sum = stats_json(entry->path, reader, stats);
		else
			stats_json_add(sum, stats_json(entry->path, reader, stats));
		rs_stats_destroy(stats);
	}
	return result;
}

/* The gaps between the recordings of a series do not count. */
static void add_rate(struct json_object *stats)
{
	uint64_t duration =
		member(stats, "segments") ? 0 : number(member(stats, "time"), "duration_ns");
	struct json_object *segment;

	if (member(stats, "segments"))
		json_for_each (segment, member(stats, "segments"))
			duration += number(member(segment, "time"), "duration_ns");
	if (duration)
		json_add_count(stats, "bytes_per_hour",
			       (uint64_t)((double)number(stats, "bytes") * 3600 * RS_SECOND /
					  (double)rs_max(duration, RS_MILLISECOND)));
	else
		json_add_null(stats, "bytes_per_hour");
}

static int show_stats(const struct request *request, struct ringspool_error *error)
{
	const char *path = request->inputs.given.paths[0];
	struct json_object *stats = NULL;
	struct rs_series *series;
	int result = inputs_open(&request->inputs.given, "Counting", &series, error)
			     ?: count_series(series, &stats, error);

	terminal_live_line("%s", "");
	if (!result && !stats)
		result = rs_open_failed(error, -ENOENT, path);
	if (!result) {
		json_add_text(stats, "path", path);
		add_rate(stats);
		if (request->json)
			puts(json_render(stats));
		else
			print_text(stats);
	}
	json_object_put(stats);
	rs_series_close(series);
	return result;
}

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct request *request = context;

	(void)error;
	(void)value;
	request->json |= option->id == OPTION_JSON;
	return 0;
}

extern const struct command stats_command;

static int run_stats(int argc, char **argv)
{
	struct request request = { 0 };
	struct ringspool_error error;
	const int result = inputs_parse(&request.inputs, &stats_command, argc, argv, take_option,
					&request, &error)
				   ?: show_stats(&request, &error);

	inputs_deinit(&request.inputs);
	return result ? command_fail(&error) : EXIT_OK;
}

static const struct command_option options[] = {
	INPUTS_OPTIONS,
	{ OPTION_JSON, "json", 0, NULL, "print one JSON object", OPTION_COMMON },
};

const struct command stats_command = {
	.name = "stats",
	.summary = "Count what a recording holds and what it lost",
	.example = "ringspool stats -i perf.data\nringspool stats --json | jq .lost_samples",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_stats,
};
