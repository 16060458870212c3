#include "core/convert/merge.h"

#include "core/base/files.h"
#include "core/base/units.h"
#include "core/convert/file_writer.h"
#include "core/format/directory.h"
#include "core/format/features.h"
#include "core/format/header_decode.h"
#include "core/format/metadata.h"
#include "core/read/loss.h"
#include "core/repair/portable.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#define PAYLOAD_PART (256 * RS_KIB)

struct merger {
	const struct rs_merge *merge;
	struct rs_series *series;
	const char *source; /* the path of the recording that the unwinder has the symbols of */
	struct rs_map listed_ids;   /* hashes of the entries of `build_ids` */
	struct rs_buffer build_ids; /* of a series' recordings */
	struct rs_file_writer *writer;
	struct ringspool_error *error;
	bool is_sliced;
	uint64_t slice_end;
	bool has_traces;
	bool reached_end;
	uint64_t samples;
	struct rs_sample_times times;
	uint64_t unreadable;
	uint64_t too_new;
	struct rs_buffer scratch[2]; /* a rewritten record, and the one that it was made from */
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static int stat_operand(const char *path, int dash_fd, struct stat *status)
{
	return strcmp(path, "-") ? stat(path, status) : fstat(dash_fd, status);
}

static int protect_recording(const struct rs_merge *merge, const char *path,
			     struct ringspool_error *error)
{
	struct stat input, output, folder;
	char whole[PATH_MAX];
	const bool has_input = !stat_operand(path, STDIN_FILENO, &input);

	if (has_input && S_ISREG(input.st_mode) &&
	    !stat_operand(merge->output, STDOUT_FILENO, &output) && is_same_file(&input, &output))
		return rs_refuse(error,
				 "writing %s would destroy the input, %s. Give -o another name.",
				 merge->output, path);
	if (!realpath(merge->output, whole))
		snprintf(whole, sizeof(whole), "%s", merge->output);
	/* The reader takes any directory that it is given, whatever its header says. */
	if (rs_is_directory_member(whole) ||
	    (has_input && rs_is_data_file_name(basename(whole)) && !stat(dirname(whole), &folder) &&
	     is_same_file(&folder, &input)))
		return rs_refuse(error,
				 "writing %s would destroy the recording in that directory. Give "
				 "-o another name.",
				 merge->output);
	return 0;
}

static void describe_origin(const struct merger *merger, struct rs_header *header, bool at_end)
{
	struct rs_metadata metadata;

	if (!rs_metadata_get(header, &metadata))
		return;
	const struct rs_series_totals totals = rs_series_totals(merger->series);

	if (at_end && !rs_series_only_reader(merger->series)) {
		const struct rs_metadata first = metadata;

		metadata = totals.metadata;
		metadata.workers = first.workers;
		metadata.start_time = first.start_time;
	}
	metadata.sequence = 0;
	/* A recorder must not take the result for one of its segments, and drop it. */
	metadata.flags &= ~(RS_METADATA_SEGMENT | RS_METADATA_FINISHED);
	metadata.series = 0;
	metadata.version = RS_FORMAT_VERSION;
	if (at_end)
		metadata.flags |= RS_METADATA_FINISHED;
	if (merger->reached_end && !totals.finished)
		metadata.flags |= RS_METADATA_REPAIRED | RS_METADATA_LOSS_LOWER_BOUND;
	if (merger->is_sliced) {
		metadata.flags |= RS_METADATA_LOSS_LOWER_BOUND;
		metadata.dropped_samples = 0;
		metadata.enabled = (struct rs_time_bounds){ 0 };
	}
	rs_metadata_set(header, &metadata);
}

/* Made at the start and again at the end, since a pipe's features may come at any point. */
static int make_header(const struct merger *merger, struct rs_header *header, bool at_end)
{
	if (rs_header_copy(header, rs_series_header(merger->series)) ||
	    rs_portable_features(header, at_end ? merger->merge->notices : NULL))
		return rs_out_of_memory(merger->error);
	for (size_t i = 0; i < header->event_count; i++) {
		struct perf_event_attr *attr = &header->events[i].attr;

		rs_portable_attr(attr);
		if (merger->merge->unwinder)
			rs_attr_make_unwound(attr);
	}
	if (merger->build_ids.size)
		rs_buffer_put(rs_header_set_feature(header, RS_FEATURE_BUILD_ID),
			      merger->build_ids.data, merger->build_ids.size);
	header->has_feature[RS_FEATURE_SAMPLE_TIME] &= !merger->is_sliced;
	if (merger->times.last)
		rs_feature_set_sample_times(header, &merger->times);
	describe_origin(merger, header, at_end);
	return 0;
}

/* An empty buffer that does not hold `source`. */
static struct rs_buffer *scratch_beside(struct merger *merger, const void *source)
{
	struct rs_buffer *scratch = &merger->scratch[source == merger->scratch[0].data];

	scratch->size = 0;
	return scratch;
}

/* The sample as the output's attr describes it, or NULL when out of memory. */
static const void *rewrite_sample(struct merger *merger, const void *record,
				  const struct perf_event_attr *given,
				  const struct rs_sample *sample)
{
	const struct perf_event_attr *attr = given;
	struct perf_event_attr plain;
	struct rs_bytes chain;

	if (rs_sample_has_newer_fields(attr, sample)) {
		struct rs_buffer *out = scratch_beside(merger, record);

		rs_sample_put_without_newer_fields(out, attr, record, sample);
		if (out->failed)
			return NULL;
		record = out->data;
		plain = *attr;
		rs_portable_attr(&plain);
		attr = &plain;
	}
	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return record;
	struct rs_buffer *out = scratch_beside(merger, record);

	if (merger->merge->unwinder) {
		if (rs_unwinder_chain(merger->merge->unwinder, given, sample, &chain))
			return NULL;
		if (rs_buffer_grow(out, RS_RECORD_MAX))
			rs_sample_copy_unwound(attr, record, chain, out->data);
	} else if (rs_buffer_extend(out, rs_record_header(record).size)) {
		/* Past its valid bytes a dump holds stale data from the ring. */
		rs_sample_trim(attr, record, out->data);
	}
	return out->failed ? NULL : out->data;
}

static int put_aligned(struct merger *merger, const struct rs_record *record)
{
	if (record->header.size % 8 == 0)
		return rs_file_writer_put(merger->writer, record->bytes);
	struct rs_buffer *out = scratch_beside(merger, record->bytes);

	rs_portable_put_aligned(out, record);
	return out->failed ? rs_out_of_memory(merger->error)
			   : rs_file_writer_put(merger->writer, out->data);
}

static int put_sample(struct merger *merger, const struct rs_record *record)
{
	struct rs_record rewritten = *record;
	struct rs_sample sample;

	if (rs_sample_parse(&record->event->attr, record->bytes, &sample)) {
		merger->unreadable++;
		return 0;
	}
	rewritten.bytes = rewrite_sample(merger, record->bytes, &record->event->attr, &sample);
	if (!rewritten.bytes)
		return rs_out_of_memory(merger->error);
	rewritten.header = rs_record_header(rewritten.bytes);
	if (!merger->samples++)
		merger->times.first = record->where.time;
	merger->times.last = record->where.time;
	return put_aligned(merger, &rewritten);
}

static int put_trace(struct merger *merger, const struct rs_record *record)
{
	const uint64_t size = rs_record_payload_size(record->bytes);
	int result = put_aligned(merger, record);
	void *part = rs_buffer_extend(scratch_beside(merger, NULL), PAYLOAD_PART);

	if (!result && !part)
		return rs_out_of_memory(merger->error);
	for (uint64_t done = 0; done < size && !result; done += PAYLOAD_PART) {
		const size_t count = rs_min(size - done, PAYLOAD_PART);

		result = rs_reader_read_payload(rs_series_source(merger->series), record, done,
						part, count, merger->error);
		if (!result)
			result = rs_file_writer_put_payload(merger->writer, part, count);
	}
	return result;
}

static bool is_in_slice(const struct merger *merger, const struct rs_record *record)
{
	switch (record->header.type) {
	case PERF_RECORD_LOST_SAMPLES:
		/* A total for the whole recording says nothing about the slice. */
		return rs_loss_of(rs_series_header(merger->series), record).kind ==
			       RS_LOSS_HARDWARE &&
		       rs_slice_has(merger->merge->slice, &record->where);
	case PERF_RECORD_SAMPLE:
	case PERF_RECORD_LOST:
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
	case PERF_RECORD_READ:
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		return rs_slice_has(merger->merge->slice, &record->where);
	default:
		/* What happened earlier, on any CPU, names the tasks and the code in the slice. */
		return record->where.time <= merger->slice_end;
	}
}

static int put_record(struct merger *merger, const struct rs_record *record)
{
	const uint32_t type = record->header.type;

	if (merger->merge->unwinder && rs_unwinder_note(merger->merge->unwinder, record))
		return rs_out_of_memory(merger->error);
	merger->has_traces |= type == RS_RECORD_AUXTRACE_INFO;
	if (merger->is_sliced && !is_in_slice(merger, record))
		return 0;
	if (!rs_portable_type(type))
		merger->too_new++;
	else if (type < RS_RECORD_ATTR && !record->event)
		merger->unreadable++;
	else if (type == PERF_RECORD_SAMPLE)
		return put_sample(merger, record);
	else if (type == RS_RECORD_AUXTRACE)
		return put_trace(merger, record);
	else
		return put_aligned(merger, record);
	return 0;
}

static int add_build_id(void *context, const struct rs_build_id_entry *entry)
{
	struct merger *merger = context;
	struct rs_map_entry *seen =
		rs_map_insert(&merger->listed_ids, rs_hash_bytes(entry->path, strlen(entry->path)));

	/* perf would take one id for all mappings of a path. The records have the later ones. */
	if (seen && !seen->number++)
		rs_build_id_put(&merger->build_ids, entry);
	return 0;
}

static int note_source(struct merger *merger)
{
	const char *path = rs_series_source_path(merger->series);

	if (path == merger->source || rs_series_only_reader(merger->series))
		return 0;
	merger->source = path;
	rs_feature_visit_build_ids(rs_reader_header(rs_series_source(merger->series)), add_build_id,
				   merger);
	if (merger->merge->unwinder && rs_unwinder_look_in(merger->merge->unwinder, path))
		return rs_out_of_memory(merger->error);
	return 0;
}

static int put_records(struct merger *merger)
{
	struct rs_record record;
	int result;

	while ((result = rs_series_next(merger->series, &record, merger->error)) > 0) {
		/* AUXTRACE records have no timestamp, so more may follow the end of the slice. */
		if (record.header.type == PERF_RECORD_SAMPLE &&
		    record.where.time > merger->slice_end && !merger->has_traces)
			return 0;
		result = note_source(merger) ?: put_record(merger, &record);
		if (result)
			return result;
	}
	merger->reached_end = true;
	return result;
}

/* Hardware traces cannot be copied straight from a pipe. Only a dynamic PMU type makes them. */
static bool may_have_traces(const struct rs_header *header)
{
	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].attr.type >= PERF_TYPE_MAX)
			return true;
	return false;
}

static int write_output(struct merger *merger, uint64_t *size)
{
	struct rs_header header;
	int result = make_header(merger, &header, false);

	if (!result)
		result = rs_file_writer_create(merger->merge->output,
					       merger->merge->compression_level, &header,
					       &merger->writer, merger->error);
	rs_header_deinit(&header);
	if (!result)
		result = put_records(merger);
	if (!result)
		result = make_header(merger, &header, true);
	if (!result)
		result = rs_file_writer_finish(merger->writer, &header, size);
	rs_header_deinit(&header);
	return result;
}

static void warn_of_omissions(const struct merger *merger)
{
	if (merger->unreadable)
		rs_notify(merger->merge->notices, RS_NOTICE_WARNING,
			  "left out %s damaged records, which match no event of the recording.",
			  rs_format_count(merger->unreadable).text);
	if (merger->too_new)
		rs_notify(merger->merge->notices, RS_NOTICE_WARNING,
			  "left out %s records of types that perf 6.1 refuses.",
			  rs_format_count(merger->too_new).text);
}

static int check_inputs(const struct rs_series *series, const struct rs_merge *merge,
			struct ringspool_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < rs_series_count(series); i++) {
		const struct rs_series_entry *entry = rs_series_entry(series, i);

		if (entry->shift)
			return rs_fail(error, -EINVAL,
				       "%s is from another boot than the recordings before it, and "
				       "one file has one clock. Merge those of each boot apart.",
				       entry->path);
		result = protect_recording(merge, entry->path, error);
	}
	return result;
}

int rs_merge_run(struct rs_series *series, const struct rs_merge *merge,
		 struct rs_merge_totals *totals, struct ringspool_error *error)
{
	struct merger merger = {
		.merge = merge,
		.series = series,
		.error = error,
		.is_sliced = !rs_slice_is_everything(merge->slice),
		.slice_end = rs_slice_end(merge->slice),
	};
	struct rs_reader *reader = rs_series_only_reader(series);
	int result = check_inputs(series, merge, error);

	*totals = (struct rs_merge_totals){ 0 };
	if (!result && reader && may_have_traces(rs_reader_header(reader)))
		result = rs_reader_save_pipe(reader, error);
	if (!result)
		result = write_output(&merger, &totals->bytes);
	if (!result)
		warn_of_omissions(&merger);
	totals->samples = merger.samples;
	rs_file_writer_destroy(merger.writer);
	rs_map_deinit(&merger.listed_ids);
	rs_buffer_deinit(&merger.build_ids);
	for (size_t i = 0; i < RS_COUNT(merger.scratch); i++)
		rs_buffer_deinit(&merger.scratch[i]);
	return result;
}
