/*
 * A libFuzzer target for everything that reads a recording. An input is one file, or a directory's
 * files with SEPARATOR between them. Besides surviving, the ways to read it must agree.
 */
#include "core/base/files.h"
#include "core/format/features.h"
#include "core/format/task_records.h"
#include "core/read/scan.h"
#include "tools/stats/json.h"

#include <limits.h>
#include <stdio.h>

#define SEPARATOR "=next file="
#define MOST_FILES 4
#define MOST_RECORDS 20000 /* a few compressed bytes can hold millions */
#define PIPE_CAPACITY 65536

#define CHECK(condition)                                                                           \
	((condition) ? (void)0 : (fprintf(stderr, "not so: %s\n", #condition), abort()))

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct digest {
	const struct rs_header *header; /* may be NULL */
	uint64_t count;
	uint64_t sum;      /* the same in any order */
	uint64_t sequence; /* depends on the order */
	uint64_t last_time;
	bool unordered;
};

static char folder[PATH_MAX];

static void remove_folder(void)
{
	rs_remove_tree(AT_FDCWD, folder);
}

static void write_files(const uint8_t *data, size_t size)
{
	static const char *const names[MOST_FILES] = { "data", "data.0", "data.1", "data.meta" };

	if (!*folder) {
		snprintf(folder, sizeof(folder), "%s/ringspool-fuzz-XXXXXX",
			 getenv("TMPDIR") ? getenv("TMPDIR") : P_tmpdir);
		CHECK(mkdtemp(folder));
		atexit(remove_folder);
	}
	RS_AUTO_CLOSE int directory = open(folder, O_DIRECTORY | O_CLOEXEC);

	for (size_t i = 0; i < MOST_FILES; i++) {
		unlinkat(directory, names[i], 0);
		if (!data)
			continue;
		const uint8_t *end = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
		const size_t length = end ? (size_t)(end - data) : size;
		RS_AUTO_CLOSE int fd = openat(directory, names[i], O_WRONLY | O_CREAT, 0600);

		CHECK(!rs_write_all(fd, data, length));
		data = end ? end + strlen(SEPARATOR) : NULL;
		size -= end ? length + strlen(SEPARATOR) : size;
	}
}

/* Reads every byte that the parsers point to, for the sanitizer to see. */
static uint64_t touch(const char *text)
{
	return text ? rs_hash_bytes(text, strlen(text)) : 0;
}

static uint64_t touch_sample(const struct perf_event_attr *attr, const void *record)
{
	static _Thread_local uint8_t trimmed[RS_RECORD_MAX];
	struct rs_sample sample;
	uint64_t hash = rs_sample_trim(attr, record, trimmed);

	CHECK(hash <= rs_record_header(record).size);
	if (rs_sample_parse(attr, record, &sample))
		return hash;
	const struct rs_bytes parts[] = { sample.read,     sample.callchain, sample.raw,
					  sample.branches, sample.user_regs, sample.user_stack,
					  sample.intr_regs };
	const uint8_t *start = record, *end = start + rs_record_header(record).size;

	for (size_t i = 0; i < RS_COUNT(parts); i++)
		CHECK(!parts[i].size ||
		      (parts[i].data > start && parts[i].size <= (size_t)(end - parts[i].data)));
	return hash + sample.ip;
}

static uint64_t touch_record(const struct rs_record *record)
{
	struct rs_mmap_record mapping;
	struct rs_comm_record comm;
	struct rs_task_record task;
	struct rs_namespaces_record namespaces;
	struct rs_cgroup_record cgroup;
	struct rs_ksymbol_record symbol;

	switch (record->header.type) {
	case PERF_RECORD_SAMPLE:
		return record->event ? touch_sample(&record->event->attr, record->bytes) : 0;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return rs_mmap_parse(record->bytes, &mapping) ? 0 : touch(mapping.path);
	case PERF_RECORD_COMM:
		return rs_comm_parse(record->bytes, &comm) ? 0 : touch(comm.name);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return rs_task_parse(record->bytes, &task) ? 0 : task.time;
	case PERF_RECORD_NAMESPACES:
		return rs_namespaces_parse(record->bytes, &namespaces) ? 0 : namespaces.count;
	case PERF_RECORD_CGROUP:
		return rs_cgroup_parse(record->bytes, &cgroup) ? 0 : touch(cgroup.path);
	case PERF_RECORD_KSYMBOL:
		return rs_ksymbol_parse(record->bytes, &symbol) ? 0 : touch(symbol.name);
	default:
		return 0;
	}
}

/* The reader takes a short cut for samples, which must lead where the parser does. */
static void check_identity(const struct rs_header *header, const struct rs_record *record)
{
	const struct rs_sample_id *got = &record->where;
	struct rs_sample_id where;

	CHECK(record->event == rs_header_event_of(header, record->bytes));
	if (record->event && !rs_sample_id_parse(&record->event->attr, record->bytes, &where))
		CHECK(got->time == where.time && got->id == where.id &&
		      got->stream_id == where.stream_id && got->pid == where.pid &&
		      got->tid == where.tid && got->cpu == where.cpu);
}

static int digest_record(void *context, const struct rs_record *record)
{
	struct digest *digest = context;
	const uint8_t last_byte = ((const uint8_t *)record->bytes)[record->header.size - 1];
	const uint64_t facts[] = { record->header.type, last_byte,      record->where.time,
				   record->stream,      record->offset, touch_record(record) };
	const uint64_t hash = rs_hash_bytes(facts, sizeof(facts));

	if (digest->header)
		check_identity(digest->header, record);
	digest->sum += hash;
	digest->sequence = digest->sequence * 31 + hash;
	digest->unordered |= record->where.time < digest->last_time;
	digest->last_time = record->where.time;
	return ++digest->count > MOST_RECORDS ? -E2BIG : 0;
}

static int touch_build_id(void *hash, const struct rs_build_id_entry *entry)
{
	*(uint64_t *)hash +=
		touch(entry->path) + rs_hash_bytes(entry->build_id.bytes, entry->build_id.size);
	return 0;
}

static void describe(struct rs_reader *reader, uint64_t record_count)
{
	static const char *const times[] = { "10%/2,50%-100%", "last:1s", "23:59,00:01:30.5" };
	const struct rs_header *header = rs_reader_header(reader);
	struct rs_stats *stats;
	struct rs_slice slice;
	uint64_t hash = 0;

	rs_feature_visit_build_ids(header, touch_build_id, &hash);
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		rs_feature_is_damaged(header, bit);
	rs_slice_init(&slice, reader, NULL, times[record_count % RS_COUNT(times)], NULL);
	CHECK(!rs_stats_create(reader, &stats, NULL));
	json_object_put(stats_json(folder, reader, stats));
	rs_stats_destroy(stats);
}

/* Gives 1 if the recording does not open. */
static int read_in_order(const char *path, const struct rs_reader_options *options,
			 struct digest *digest)
{
	struct rs_reader *reader;
	struct rs_record record;
	int result = rs_reader_open(path, options, &reader, NULL) ? 1 : 0;

	while (!result && (result = rs_reader_next(reader, &record, NULL)) > 0)
		result = digest_record(digest, &record);
	rs_reader_close(reader);
	return result;
}

static void read_from_pipe(const uint8_t *data, size_t size)
{
	struct digest digest = { 0 };
	int ends[2];

	CHECK(!pipe2(ends, O_NONBLOCK));
	CHECK(write(ends[1], data, rs_min(size, PIPE_CAPACITY)) >= 0);
	close(ends[1]);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	read_in_order("-", NULL, &digest);
}

static void note_lateness(void *late, enum rs_notice_level level, const char *text)
{
	(void)level;
	*(bool *)late |= strstr(text, "out of time order") != NULL;
}

static void compare_readings(const char *path, struct rs_reader *reader,
			     const struct digest *scanned)
{
	bool late = false;
	const struct rs_notices notices = { note_lateness, &late };
	struct digest roomy = { 0 }, cramped = { 0 }, tasks = { 0 };

	CHECK(!read_in_order(path, &(struct rs_reader_options){ .notices = &notices }, &roomy));
	CHECK(roomy.count == scanned->count && roomy.sum == scanned->sum);
	/* A file is indexed, unless it is in a directory and has marks, which may lie. */
	CHECK(!late || roomy.unordered);
	CHECK(!roomy.unordered || rs_reader_layout(reader) == RS_LAYOUT_DIRECTORY);
	CHECK(!read_in_order(path, &(struct rs_reader_options){ .sort_memory = 1 }, &cramped));
	CHECK(cramped.sequence == roomy.sequence);
	const int result = rs_scan_tasks(reader, digest_record, &tasks, NULL);

	CHECK((!result || result == -E2BIG) && !tasks.unordered);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct digest scanned = { 0 };
	struct rs_reader *reader;
	char path[sizeof(folder) + sizeof("/data")];

	write_files(data, size);
	snprintf(path, sizeof(path), "%s/data", folder);
	if (rs_reader_open(path, NULL, &reader, NULL))
		return 0;
	scanned.header = rs_reader_header(reader);
	if (!rs_scan(reader, digest_record, (void *[]){ &scanned }, 1, NULL)) {
		compare_readings(path, reader, &scanned);
		describe(reader, scanned.count);
	}
	if (rs_reader_layout(reader) == RS_LAYOUT_PIPE)
		read_from_pipe(data, size);
	rs_reader_close(reader);
	return 0;
}
