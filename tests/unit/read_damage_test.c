/* Cut, holed and scrambled files give every whole record before the damage, and no other. */
#include "core/read/scan.h"
#include "tests/support/forge.h"
#include "tests/support/harness.h"

#include <inttypes.h>
#include <stdio.h>

SCRATCH_SUITE(read_damage);

#define HEALTHY_SAMPLES 5 /* in data.1, which is never damaged */

struct outcome {
	uint64_t samples; /* of data.0 */
	uint64_t others;
	struct rs_stream_facts facts;
	size_t warnings;
	char warning[1024];
};

static void keep_warning(void *context, enum rs_notice_level level, const char *text)
{
	struct outcome *outcome = context;

	outcome->warnings += level == RS_NOTICE_WARNING;
	snprintf(outcome->warning, sizeof(outcome->warning), "%s", text);
}

static int count(void *context, const struct rs_record *record)
{
	struct outcome *outcome = context;

	outcome->samples += record->stream == 1 && record->header.type == PERF_RECORD_SAMPLE;
	outcome->others += record->stream == 2;
	return 0;
}

static void make_directory(void)
{
	struct rs_header header = forge_header();
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	for (uint64_t i = 0; i < HEALTHY_SAMPLES; i++)
		forge_sample(&records, 1 + 100 * i, i, 0);
	forge_directory("d", &header);
	forge_save("d/data.1", &records);
	rs_header_deinit(&header);
}

/* Reads the first `size` bytes as data.0, in order and by a scan, which must agree. */
static struct outcome read_back(struct rs_buffer bytes, size_t size)
{
	struct outcome ordered = { 0 }, scanned = { 0 };
	const struct rs_notices notices = { keep_warning, &ordered };
	struct rs_reader *reader;
	struct rs_record record;

	bytes.size = size;
	forge_save("d/data.0", &bytes);
	if (rs_reader_open("d", &(struct rs_reader_options){ .notices = &notices }, &reader, NULL))
		cr_assert_fail("it does not open");
	while (rs_reader_next(reader, &record, NULL) > 0)
		count(&ordered, &record);
	const int result = rs_scan(reader, count, (void *[]){ &scanned }, 1, NULL);

	ordered.facts = *rs_reader_stream_facts(reader, 1);
	if (result || scanned.samples != ordered.samples || ordered.others != HEALTHY_SAMPLES ||
	    scanned.others != HEALTHY_SAMPLES || ordered.warnings != ordered.facts.damaged ||
	    rs_reader_finished(reader) == ordered.facts.damaged)
		cr_assert_fail("at %zu bytes: %" PRIu64 " samples in order, %" PRIu64
			       " scanned, %zu warnings",
			       size, ordered.samples, scanned.samples, ordered.warnings);
	rs_reader_close(reader);
	return ordered;
}

static void put_samples(struct rs_buffer *out, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		forge_sample(out, 1 + out->size, 1, 0);
}

static void assert_damage(struct outcome outcome, uint64_t samples, uint64_t offset)
{
	char place[64];

	snprintf(place, sizeof(place), "at offset %" PRIu64 " ", offset);
	cr_assert_eq(outcome.samples, samples, "%" PRIu64 ": %s", outcome.samples, outcome.warning);
	cr_assert_eq(outcome.facts.whole_end, offset);
	assert_contains(outcome.warning, "d/data.0 ");
	assert_contains(outcome.warning, place);
}

Test(read_damage, a_cut_at_any_byte)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	const size_t start = sizeof(struct rs_mark);

	make_directory();
	forge_mark(&bytes, RS_MARK_SPAN, 6 * FORGED_SAMPLE_SIZE);
	put_samples(&bytes, 6);
	for (size_t size = start; size <= bytes.size; size++) {
		const struct outcome outcome = read_back(bytes, size);
		const uint64_t whole = (size - start) / FORGED_SAMPLE_SIZE;

		if (outcome.samples != whole ||
		    outcome.facts.whole_end != start + whole * FORGED_SAMPLE_SIZE ||
		    outcome.facts.damaged != (outcome.facts.whole_end != size))
			cr_assert_fail("at %zu bytes: %s", size, outcome.warning);
	}
	assert_damage(read_back(bytes, start + 100), 2, start + 2 * FORGED_SAMPLE_SIZE);
}

Test(read_damage, a_compressed_file_is_whole_only_where_no_record_is_split)
{
	const size_t piece = FORGED_SAMPLE_SIZE * 3 / 2;
	RS_AUTO_BUFFER struct rs_buffer plain = { 0 };
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	size_t pieces = 0, next_end, whole_end = 0;

	make_directory();
	put_samples(&plain, 9);
	forge_compressed(&bytes, &plain, RS_RECORD_COMPRESSED, piece);
	next_end = rs_record_header(bytes.data).size;
	for (size_t size = 0; size < bytes.size; size++) {
		if (size == next_end) {
			whole_end = ++pieces % 2 ? whole_end : size;
			next_end += rs_record_header(bytes.data + size).size;
		}
		const struct outcome outcome = read_back(bytes, size);

		if (outcome.samples != pieces * piece / FORGED_SAMPLE_SIZE ||
		    outcome.facts.whole_end != whole_end ||
		    outcome.facts.damaged != (size != whole_end))
			cr_assert_fail("at %zu bytes: %s", size, outcome.warning);
	}
	const struct outcome outcome = read_back(bytes, bytes.size);

	cr_assert(outcome.samples == 9 && !outcome.facts.damaged);
	cr_assert_eq(outcome.facts.expanded_bytes, plain.size);
	cr_assert_eq(outcome.facts.compressed_bytes, bytes.size);
}

/* Far enough into the file that the record before it falls at the end of each kind of buffer. */
Test(read_damage, a_record_before_a_hole_may_be_torn)
{
	const size_t start = sizeof(struct rs_mark);
	const size_t buffers[] = { 4 * RS_KIB, 96 * RS_KIB, 256 * RS_KIB };

	make_directory();
	for (size_t i = 0; i < RS_COUNT(buffers) * 4; i++) {
		const uint64_t torn = buffers[i / 4] / FORGED_SAMPLE_SIZE - 2 + i % 4;
		const size_t offset = start + torn * FORGED_SAMPLE_SIZE;
		RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

		forge_mark(&bytes, RS_MARK_SPAN, 0);
		put_samples(&bytes, torn + 200);
		memset(bytes.data + offset + 40, 0, 4096);
		assert_damage(read_back(bytes, bytes.size), torn, offset);
	}
}

Test(read_damage, a_mark_before_a_hole_vouches_for_its_write)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	make_directory();
	forge_mark(&bytes, RS_MARK_SPAN, 0);
	put_samples(&bytes, 7);
	forge_mark(&bytes, RS_MARK_PASS, 0);
	const size_t hole = bytes.size;

	rs_buffer_extend(&bytes, 4096);
	put_samples(&bytes, 7);
	assert_damage(read_back(bytes, bytes.size), 7, hole);
}

Test(read_damage, without_marks_a_record_is_torn_only_if_the_zeros_start_at_a_sector_in_it)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	make_directory();
	put_samples(&bytes, 11);
	rs_buffer_extend(&bytes, 4096);
	assert_damage(read_back(bytes, bytes.size), 11, 11 * FORGED_SAMPLE_SIZE);
	memset(bytes.data + 512, 0, 512);
	assert_damage(read_back(bytes, bytes.size), 10, 10 * FORGED_SAMPLE_SIZE);
}

Test(read_damage, headers_that_no_record_has)
{
	static const struct perf_event_header headers[] = {
		{ PERF_RECORD_SAMPLE, 0, 4 },           { 0, 0, 48 },
		{ UINT32_MAX, UINT16_MAX, UINT16_MAX }, { 0x74786574, 0x2020, 48 },
		{ RS_RECORD_COMPRESSED, 0, 48 },        { RS_RECORD_COMPRESSED2, 0, 8 },
	};
	const size_t offset = 3 * FORGED_SAMPLE_SIZE;
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	make_directory();
	put_samples(&bytes, 2000);
	for (size_t i = 0; i < RS_COUNT(headers); i++) {
		memcpy(bytes.data + offset, &headers[i], sizeof(headers[i]));
		assert_damage(read_back(bytes, bytes.size), 3, offset);
	}
}

Test(read_damage, unknown_types_are_skipped)
{
	static const uint32_t types[] = { 40, 63, 127, 32769, 0xdeadbeef };
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	make_directory();
	for (size_t i = 0; i < RS_COUNT(types); i++) {
		forge_record(&bytes, types[i], 16);
		put_samples(&bytes, 1);
	}
	const struct outcome outcome = read_back(bytes, bytes.size);

	cr_assert(outcome.samples == RS_COUNT(types) && !outcome.facts.damaged);
	cr_assert_eq(outcome.facts.unknown_records, RS_COUNT(types));
}

Test(read_damage, a_trace_is_jumped_over_unless_it_is_cut)
{
	const uint64_t sizes[] = { 300000, 300000 + 3 * FORGED_SAMPLE_SIZE, UINT64_MAX };
	const size_t offset = FORGED_SAMPLE_SIZE, record_size = 48;
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	make_directory();
	put_samples(&bytes, 1);
	forge_record(&bytes, RS_RECORD_AUXTRACE, record_size - sizeof(struct perf_event_header));
	rs_buffer_extend(&bytes, sizes[0]);
	put_samples(&bytes, 2);
	for (size_t i = 0; i < RS_COUNT(sizes); i++) {
		memcpy(bytes.data + offset + sizeof(struct perf_event_header), &sizes[i], 8);
		const struct outcome outcome = read_back(bytes, bytes.size);

		if (i)
			assert_damage(outcome, 1, offset);
		else
			cr_assert(outcome.samples == 3 && !outcome.facts.damaged);
	}
}

Test(read_damage, a_record_later_than_its_marks_allow_is_kept_and_told_of)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	struct outcome outcome = { 0 };
	const struct rs_notices notices = { keep_warning, &outcome };
	struct rs_reader *reader;
	struct rs_record record;

	make_directory();
	for (uint64_t i = 1; i <= 5000; i++) {
		forge_mark(&bytes, RS_MARK_PASS, 0);
		/* One is 50 passes late, as after a stall, and that is still put in its place. */
		forge_sample(&bytes, (i == 5000 ? 1 : i % 100 ? i : i - 50) * RS_MILLISECOND, 1, 0);
	}
	forge_save("d/data.0", &bytes);
	cr_assert(!rs_reader_open("d", &(struct rs_reader_options){ .notices = &notices }, &reader,
				  NULL));
	while (rs_reader_next(reader, &record, NULL) > 0)
		count(&outcome, &record);
	cr_assert_eq(outcome.samples, 5000);
	assert_contains(outcome.warning, "out of time order: 1,");
	rs_reader_close(reader);
}
