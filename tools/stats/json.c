#include "tools/stats/json.h"

#include "core/format/features.h"
#include "tools/common/stacks.h"

static struct json_object *add_row(struct json_object *array)
{
	struct json_object *row = json_object_new_object();

	json_object_array_add(array, row);
	return row;
}

/* The sums of all streams' facts. */
static struct rs_stream_facts sum_facts(const struct rs_reader *reader)
{
	struct rs_stream_facts sum = { 0 };

	for (size_t i = 0; i < rs_reader_stream_count(reader); i++) {
		const struct rs_stream_facts *facts = rs_reader_stream_facts(reader, i);

		sum.size += facts->size;
		sum.damaged |= facts->damaged;
		sum.rounds += facts->rounds;
		sum.unknown_records += facts->unknown_records;
		sum.compressed_records += facts->compressed_records;
		sum.compressed_bytes += facts->compressed_bytes;
		sum.expanded_bytes += facts->expanded_bytes;
	}
	return sum;
}

static void add_state(struct json_object *root, const struct rs_reader *reader,
		      const struct rs_stats *stats)
{
	struct rs_metadata metadata = { 0 };

	rs_metadata_get(stats->header, &metadata);
	const bool finished = rs_reader_finished(reader);

	json_add_count(root, "samples", stats->types[PERF_RECORD_SAMPLE]);
	json_add_count(root, "lost_samples", rs_lost_samples(stats->header, &stats->loss));
	json_add_count(root, "dropped_samples", metadata.dropped_samples);
	json_add_count(root, "lost_task_records",
		       rs_lost_task_records(stats->header, &stats->loss));
	json_add_count(root, "throttles", stats->types[PERF_RECORD_THROTTLE]);
	json_add_count(root, "throttled_ns", stats->throttled_time);
	json_add_count(root, "privileged_execs", metadata.privileged_execs);
	json_add_count(root, "counters_enabled_ns", metadata.counters.enabled);
	json_add_count(root, "counters_running_ns", metadata.counters.running);
	json_add_real(root, "multiplexed_percent", rs_multiplexed_percent(metadata.counters));
	stacks_add_json(root, &metadata.stacks);
	json_add_bool(root, "loss_is_exact",
		      finished && !(metadata.flags &
				    (RS_METADATA_LOSS_LOWER_BOUND | RS_METADATA_REPAIRED)));
	json_add_bool(root, "finished", finished);
	json_add_bool(root, "repaired", metadata.flags & RS_METADATA_REPAIRED);
	json_add_bool(root, "write_failed", metadata.flags & RS_METADATA_WRITE_FAILED);
	json_add_bool(root, "segment", metadata.flags & RS_METADATA_SEGMENT);
}

/* `key` gets the time in ISO 8601, in the local zone; or null. */
static void add_time_of_day(struct json_object *object, const char *key,
			    const struct rs_stats *stats, uint64_t time)
{
	struct rs_clock_data clock = { 0 };
	const bool known = rs_feature_clock_data(stats->header, &clock);
	const time_t seconds =
		(time_t)((time - stats->shift - clock.clock_time + clock.wall_time) / RS_SECOND);
	struct tm calendar;
	char text[64];

	if (known && localtime_r(&seconds, &calendar) &&
	    strftime(text, sizeof(text), "%FT%T%z", &calendar))
		json_add_text(object, key, text);
	else
		json_add_null(object, key);
}

static void add_range(struct json_object *object, const struct rs_stats *stats,
		      struct rs_time_range range)
{
	json_add_count(object, "first_ns", range.first);
	json_add_count(object, "last_ns", range.last);
	json_add_count(object, "duration_ns", range.last - range.first);
	add_time_of_day(object, "started", stats, range.first);
}

static void add_times(struct json_object *root, const struct rs_stats *stats)
{
	if (stats->span.first <= stats->span.last)
		add_range(json_add_object(root, "time"), stats, stats->span);
	else
		json_add_null(root, "time");
	struct json_object *periods = json_add_array(root, "loss_periods");

	for (size_t i = 0; i < stats->period_count; i++) {
		struct json_object *row = add_row(periods);

		add_range(row, stats, stats->periods[i].time);
		json_add_count(row, "lost_samples", stats->periods[i].lost);
	}
}

static void add_compression(struct json_object *root, const struct rs_header *header,
			    const struct rs_stream_facts *sum)
{
	struct rs_compression stated;

	if (!sum->compressed_bytes) {
		json_add_null(root, "compression");
		return;
	}
	struct json_object *object = json_add_object(root, "compression");

	json_add_count(object, "compressed_bytes", sum->compressed_bytes);
	json_add_count(object, "expanded_bytes", sum->expanded_bytes);
	json_add_real(object, "ratio", (double)sum->expanded_bytes / (double)sum->compressed_bytes);
	json_object_object_add(
		object, "level",
		rs_feature_compression(header, &stated) ? json_object_new_int(stated.level) : NULL);
}

static void add_types(struct json_object *root, const struct rs_stats *stats,
		      const struct rs_stream_facts *sum)
{
	struct json_object *types = json_add_object(root, "record_types");

	for (uint32_t type = 0; type < RS_STATS_TYPES; type++)
		if (stats->types[type])
			json_add_count(types, rs_record_type_name(type), stats->types[type]);
	if (sum->rounds)
		json_add_count(types, rs_record_type_name(RS_RECORD_FINISHED_ROUND), sum->rounds);
	if (sum->compressed_records)
		json_add_count(types, rs_record_type_name(RS_RECORD_COMPRESSED),
			       sum->compressed_records);
	if (sum->unknown_records)
		json_add_count(types, "UNKNOWN", sum->unknown_records);
}

static void add_share(struct json_object *row, uint64_t samples, uint64_t lost)
{
	json_add_count(row, "samples", samples);
	json_add_count(row, "lost_samples", lost);
}

static void add_events(struct json_object *root, const struct rs_stats *stats)
{
	struct json_object *events = json_add_array(root, "events");
	const size_t count = stats->header->event_count;

	for (size_t i = 0; i <= count; i++) {
		const uint64_t lost = rs_stats_event_loss(stats, i);

		if (i == count && !stats->events[i].samples && !lost)
			break;
		struct json_object *row = add_row(events);

		if (i < count)
			json_add_text(row, "name",
				      rs_header_event_name(&stats->header->events[i]).text);
		else
			json_add_text(row, "name", "[unknown]");
		add_share(row, stats->events[i].samples, lost);
		json_add_bool(row, "never_fired",
			      i < count && !stats->events[i].samples && !lost &&
				      rs_takes_samples(&stats->header->events[i].attr));
	}
}

static void add_cpus(struct json_object *root, const struct rs_stats *stats)
{
	struct json_object *cpus = json_add_array(root, "cpus");

	for (size_t cpu = 0; cpu < RS_MAX_CPUS; cpu++) {
		const uint64_t lost = rs_stats_cpu_loss(stats, cpu);

		if (!stats->cpus[cpu].samples && !lost)
			continue;
		struct json_object *row = add_row(cpus);

		json_add_count(row, "cpu", cpu);
		add_share(row, stats->cpus[cpu].samples, lost);
	}
}

static void add_files(struct json_object *root, const struct rs_reader *reader,
		      const struct rs_stats *stats)
{
	struct json_object *files = json_add_array(root, "files");

	for (size_t i = 0; i < rs_reader_stream_count(reader); i++) {
		const struct rs_stream_facts *facts = rs_reader_stream_facts(reader, i);
		struct json_object *row = add_row(files);

		json_add_text(row, "name", facts->name);
		json_add_count(row, "bytes", facts->size);
		json_add_count(row, "records", stats->streams[i].records);
		json_add_count(row, "samples", stats->streams[i].samples);
		if (facts->damaged)
			json_add_count(row, "damaged_at", facts->whole_end);
		else
			json_add_null(row, "damaged_at");
	}
}

static int add_word(void *array, const char *word)
{
	return json_object_array_add(array, json_text(word));
}

static void add_header(struct json_object *root, const struct rs_header *header)
{
	static const struct {
		const char *key;
		enum rs_feature feature;
	} strings[] = {
		{ "hostname", RS_FEATURE_HOSTNAME }, { "kernel", RS_FEATURE_OSRELEASE },
		{ "arch", RS_FEATURE_ARCH },         { "cpu_model", RS_FEATURE_CPUDESC },
		{ "cpu_id", RS_FEATURE_CPUID },      { "version", RS_FEATURE_VERSION },
	};
	struct json_object *object = json_add_object(root, "header");
	struct rs_cpu_counts counts;
	struct rs_metadata metadata;
	uint64_t memory_kib;

	for (size_t i = 0; i < RS_COUNT(strings); i++) {
		const char *text = rs_feature_string(header, strings[i].feature);

		if (text && *text)
			json_add_text(object, strings[i].key, text);
	}
	if (rs_feature_cpu_counts(header, &counts)) {
		json_add_count(object, "cpus_online", counts.online);
		json_add_count(object, "cpus_available", counts.available);
	}
	if (rs_feature_u64(header, RS_FEATURE_TOTAL_MEM, &memory_kib))
		json_add_count(object, "memory_bytes", memory_kib * RS_KIB);
	if (header->has_feature[RS_FEATURE_CMDLINE])
		rs_feature_visit_cmdline(header, add_word, json_add_array(object, "command"));
	if (rs_metadata_get(header, &metadata))
		json_add_count(object, "workers", metadata.workers);
}

struct json_object *stats_json(const char *path, const struct rs_reader *reader,
			       const struct rs_stats *stats)
{
	static const char *const layouts[] = {
		[RS_LAYOUT_FILE] = "file",
		[RS_LAYOUT_DIRECTORY] = "directory",
		[RS_LAYOUT_PIPE] = "pipe",
	};
	const struct rs_stream_facts sum = sum_facts(reader);
	struct json_object *root = json_object_new_object();

	json_add_text(root, "path", path);
	json_add_text(root, "format", layouts[rs_reader_layout(reader)]);
	json_add_count(root, "bytes", sum.size);
	add_state(root, reader, stats);
	json_add_bool(root, "damaged", sum.damaged);
	add_times(root, stats);
	add_compression(root, stats->header, &sum);
	add_types(root, stats, &sum);
	add_events(root, stats);
	add_cpus(root, stats);
	add_files(root, reader, stats);
	add_header(root, stats->header);
	return root;
}
