#include "core/base/files.h"
#include "core/format/features.h"
#include "core/format/header_decode.h"
#include "core/format/layout.h"
#include "core/format/metadata.h"
#include "core/format/tracing_data.h"
#include "tests/support/harness.h"

#include <byteswap.h>
#include <sys/mman.h>

#define AUTO_HEADER __attribute__((cleanup(rs_header_deinit)))
#define METADATA_SIZE (sizeof(struct perf_event_header) + sizeof(struct rs_metadata))
#define DATA_SIZE 16

SCRATCH_SUITE(header);

static void add_topology(struct rs_header *header)
{
	const char *const packages[] = { "0-1" }, *const cores[] = { "0", "1" };
	const struct rs_cpu_location locations[] = { { .core = 0 }, { .core = 7 } };

	rs_feature_set_cpu_counts(header, &(struct rs_cpu_counts){ 2, 2 });
	rs_feature_set_cpu_topology(header, &(struct rs_cpu_topology){ .packages = { packages, 1 },
								       .cores = { cores, 2 },
								       .locations = locations,
								       .location_count = 2 });
	rs_feature_add_numa_node(header, &(struct rs_numa_entry){ 0, 4096, 1024, "0-1" });
}

static void make_header(struct rs_header *header, size_t id_count)
{
	const char *const words[] = { "ringspool", "record", "" };
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.sample_type = PERF_SAMPLE_IDENTIFIER };
	RS_AUTO_BUFFER struct rs_buffer ids = { 0 };

	for (uint64_t id = 2; id < 2 + id_count; id++)
		rs_buffer_put_u64(&ids, id);
	rs_header_add_event(header, &attr, "first", (const uint64_t *)ids.data, id_count);
	attr.config = PERF_COUNT_SW_TASK_CLOCK;
	rs_header_add_event(header, &attr, "second", &(uint64_t){ 1 }, 1);
	rs_feature_set_string(header, RS_FEATURE_HOSTNAME, "rig");
	rs_feature_set_string(header, RS_FEATURE_ARCH, "x86_64");
	rs_feature_set_u64(header, RS_FEATURE_TOTAL_MEM, 4096);
	rs_feature_set_cmdline(header, RS_COUNT(words), words);
	add_topology(header);
	rs_feature_add_pmu(header, 1, "software");
	rs_feature_add_pmu(header, 2, "tracepoint");
	rs_feature_add_group(header, &(struct rs_group_entry){ "pair", 0, 2 });
	rs_feature_set_sample_times(header, &(struct rs_sample_times){ RS_SECOND, 3 * RS_SECOND });
	rs_feature_set_clock_data(header, &(struct rs_clock_data){ .clock = CLOCK_MONOTONIC,
								   .wall_time = 7 * RS_SECOND });
	rs_feature_add_build_id(header, &(struct rs_build_id_entry){ { { 0xab, 0xcd }, 16 },
								     PERF_RECORD_MISC_USER,
								     -1,
								     "/no/such/program" });
	rs_metadata_set(header, &(struct rs_metadata){ .workers = 3 });
}

static void make_file(struct rs_buffer *file)
{
	AUTO_HEADER struct rs_header header = { 0 };
	RS_AUTO_BUFFER struct rs_buffer after = { 0 };

	make_header(&header, 2);
	cr_assert_eq(rs_header_encode_file(&header, DATA_SIZE, file, &after), 0);
	rs_padding_fill(rs_buffer_extend(file, DATA_SIZE), DATA_SIZE);
	rs_buffer_put(file, after.data, after.size);
}

static void save(const char *path, const struct rs_buffer *bytes)
{
	RS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	cr_assert_eq(rs_write_all(fd, bytes->data, bytes->size), 0);
}

static int decode(const void *bytes, size_t size, struct rs_header *header,
		  struct rs_data_extent *data, struct ringspool_error *error)
{
	RS_AUTO_CLOSE int fd = memfd_create("header", 0);

	rs_write_all(fd, bytes, size);
	return rs_header_read_file(fd, "x", header, data, NULL, error);
}

static void assert_is_the_header(const struct rs_header *header, size_t id_count)
{
	struct rs_clock_data clock;
	struct rs_metadata metadata;

	cr_assert_eq(header->event_count, 2);
	cr_assert_eq(header->events[0].id_count, id_count);
	cr_assert_str_eq(header->events[0].name, "first");
	cr_assert_str_eq(header->events[1].name, "second");
	cr_assert_str_eq(rs_feature_string(header, RS_FEATURE_HOSTNAME), "rig");
	cr_assert(rs_feature_clock_data(header, &clock) && clock.wall_time == 7 * RS_SECOND);
	cr_assert(rs_metadata_get(header, &metadata) && metadata.workers == 3);
	cr_assert(header->has_feature[RS_FEATURE_BUILD_ID]);
	for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
		cr_assert_not(rs_feature_is_damaged(header, bit));
}

static void assert_perf_shows_the_header(const char *path)
{
	const struct run run = sh_ok("perf report --header-only -I -i %s", path);
	const char *const facts[] = {
		"hostname : rig",   "nrcpus avail : 2",       "total memory : 4096 kB",
		"ringspool record", "CPU 1: Core ID 7",       "node0 cpu list : 0-1",
		"tracepoint = 2",   "last sample : 3.000000", "clockid: monotonic",
	};

	for (size_t i = 0; i < RS_COUNT(facts); i++)
		assert_contains(run.out, facts[i]);
	cr_assert_str_empty(run.err);
}

Test(header, a_file_reads_back_here_and_in_perf)
{
	AUTO_HEADER struct rs_header header = { 0 };
	RS_AUTO_BUFFER struct rs_buffer file = { 0 };
	struct rs_data_extent data;

	make_file(&file);
	cr_assert_eq(decode(file.data, file.size, &header, &data, NULL), 0);
	cr_assert(data.size == METADATA_SIZE + DATA_SIZE && !data.unfinished);
	assert_is_the_header(&header, 2);
	save("file", &file);
	assert_perf_shows_the_header("file");
	assert_contains(sh_ok("perf evlist -g -i file").out, "pair{first,second}");
	assert_contains(sh_ok("perf buildid-list -i file").out,
			"abcd0000000000000000000000000000 ");
}

static void check_pipe(size_t id_count)
{
	AUTO_HEADER struct rs_header made = { 0 }, read = { 0 };
	RS_AUTO_BUFFER struct rs_buffer pipe = { 0 };

	make_header(&made, id_count);
	cr_assert_eq(rs_header_encode_pipe(&made, &pipe), 0);
	for (size_t at = RS_HEADER_START_SIZE; at < pipe.size;
	     at += rs_record_header(pipe.data + at).size)
		cr_assert_eq(rs_header_apply_record(&read, pipe.data + at), 1);
	assert_is_the_header(&read, id_count);
	save("pipe", &pipe);
	assert_perf_shows_the_header("pipe");
}

Test(header, a_pipe_reads_back_here_and_in_perf)
{
	check_pipe(2);
}

Test(header, a_pipe_takes_more_ids_than_fit_a_record)
{
	check_pipe(20000);
}

Test(header, a_cut_file_gives_its_events_once_they_are_whole)
{
	RS_AUTO_BUFFER struct rs_buffer file = { 0 };

	make_file(&file);
	const struct rs_section whole = ((const struct rs_file_header *)file.data)->data;

	for (size_t size = 0; size < file.size; size++) {
		AUTO_HEADER struct rs_header header = { 0 };
		struct rs_data_extent data;
		const int result = decode(file.data, size, &header, &data, NULL);

		if (size < whole.offset ? result != -EBADMSG
					: result || header.event_count != 2 ||
						  data.size != rs_min(size - whole.offset,
								      METADATA_SIZE + DATA_SIZE))
			cr_assert_fail("cut at %zu: %d", size, result);
	}
}

Test(header, a_data_size_of_zero_runs_to_the_end)
{
	AUTO_HEADER struct rs_header header = { 0 };
	RS_AUTO_BUFFER struct rs_buffer file = { 0 };
	struct rs_data_extent data;

	make_file(&file);
	((struct rs_file_header *)file.data)->data.size = 0;
	cr_assert_eq(decode(file.data, file.size, &header, &data, NULL), 0);
	cr_assert(data.unfinished && data.offset + data.size == file.size);
}

Test(header, the_other_byte_order_is_refused_by_name)
{
	const struct rs_pipe_header swapped = { bswap_64(RS_MAGIC), bswap_64(104) };
	struct rs_pipe_header old = swapped;
	struct ringspool_error error;
	enum rs_container container;

	cr_assert_eq(rs_header_identify(&swapped, sizeof(swapped), "x", &container, &error),
		     -ENOTSUP);
	assert_contains(error.message, "byte order");
	memcpy(&old.magic, RS_OLD_MAGIC, sizeof(old.magic));
	cr_assert_eq(rs_header_identify(&old, sizeof(old), "x", &container, &error), -ENOTSUP);
}

Test(header, too_many_events_are_refused)
{
	AUTO_HEADER struct rs_header header = { 0 };
	RS_AUTO_BUFFER struct rs_buffer file = { 0 };
	struct ringspool_error error;
	struct rs_data_extent data;

	make_file(&file);
	struct rs_file_header *fixed = (struct rs_file_header *)file.data;

	fixed->attrs.size = (RS_MAX_EVENTS + 1) * fixed->attr_entry_size;
	rs_buffer_extend(&file, fixed->attrs.size);
	cr_assert_eq(decode(file.data, file.size, &header, &data, &error), -E2BIG);
	assert_contains(error.message, "the limit is 16384");
}

Test(header, damage_never_takes_more_memory_than_the_file_has_bytes)
{
	RS_AUTO_BUFFER struct rs_buffer file = { 0 };
	uint64_t seed = 3;

	make_file(&file);
	for (int i = 0; i < 4000; i++) {
		AUTO_HEADER struct rs_header header = { 0 };
		uint8_t *byte = file.data + seeded_next(&seed) % file.size;
		const uint8_t was = *byte;
		struct rs_data_extent data;
		size_t held = 0;

		*byte = (uint8_t)seeded_next(&seed);
		const int result = decode(file.data, file.size, &header, &data, NULL);

		for (size_t bit = 0; bit < RS_FEATURE_BITS; bit++)
			held += rs_feature_is_damaged(&header, bit) ? 0 : header.features[bit].size;
		if (result == -ENOMEM || held > file.size ||
		    (!result && data.offset + data.size > file.size))
			cr_assert_fail("byte %td as %d", byte - file.data, *byte);
		*byte = was;
	}
}

Test(header, tracing_data_gives_the_formats_before_a_cut)
{
	static const char text[] = "name: tick\nID: 42\nformat:\n";
	const struct rs_bytes bytes = { (const uint8_t *)text, strlen(text) };
	struct rs_tracepoint_format formats[] = { { "timer", bytes }, { "other", bytes } };
	struct rs_tracing_data data = { .long_size = 8, .formats = formats, .format_count = 2 };
	AUTO_HEADER struct rs_header header = { 0 };

	rs_feature_set_tracing_data(&header, &data);
	cr_assert_eq(rs_feature_tracing_data(&header, &data), 0);
	cr_assert(data.format_count == 2 && rs_tracepoint_id(&data.formats[1]) == 42);
	free(data.formats);

	header.features[RS_FEATURE_TRACING_DATA].size -= 20;
	cr_assert_eq(rs_feature_tracing_data(&header, &data), -EBADMSG);
	cr_assert_eq(data.format_count, 1);
	cr_assert_str_eq(data.formats[0].system, "timer");
	free(data.formats);
}
