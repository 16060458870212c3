#include "core/format/compress.h"
#include "core/format/task_records.h"
#include "tests/support/harness.h"

#include <sys/mman.h>
#include <zstd.h>

#define DUMP_SIZE 64
#define STALE 0xee

static const uint64_t chain[] = { PERF_CONTEXT_USER, 0x401000, 0x402000 };
static const struct rs_sample_id somewhere = {
	.time = 5, .id = 6, .stream_id = 7, .pid = 3, .tid = 4, .cpu = 8
};

static struct perf_event_attr random_attr(uint64_t *seed)
{
	struct perf_event_attr attr = { .sample_period = 99, .sample_id_all = 1 };

	attr.sample_type = seeded_next(seed) & (PERF_SAMPLE_WEIGHT_STRUCT - 1) & ~PERF_SAMPLE_AUX;
	attr.read_format = seeded_next(seed) % 32;
	attr.branch_sample_type =
		seeded_next(seed) & (PERF_SAMPLE_BRANCH_HW_INDEX | RS_BRANCH_COUNTERS);
	attr.sample_regs_user = 0x15;
	attr.sample_regs_intr = 0x3;
	return attr;
}

static void put_words(struct rs_buffer *out, uint64_t present, size_t count, uint64_t value)
{
	for (size_t i = 0; present && i < count; i++)
		rs_buffer_put_u64(out, value);
}

static void put_read(struct rs_buffer *out, uint64_t format)
{
	const bool group = format & PERF_FORMAT_GROUP;

	rs_buffer_put_u64(out, group ? 2 : 100);
	put_words(out, format & PERF_FORMAT_TOTAL_TIME_ENABLED, 1, 0);
	put_words(out, format & PERF_FORMAT_TOTAL_TIME_RUNNING, 1, 0);
	for (uint64_t i = 0; i < (group ? 2 : 1); i++) {
		put_words(out, group, 1, 100 + i);
		put_words(out, format & PERF_FORMAT_ID, 1, 200 + i);
		put_words(out, format & PERF_FORMAT_LOST, 1, 0);
	}
}

/* The SIMD block has two vectors of four words, and three predicates of one. */
static void put_registers(struct rs_buffer *out, size_t count, bool with_simd)
{
	static const uint64_t simd_header[] = { 2, 4, 3, 1 };

	rs_buffer_put_u64(out, PERF_SAMPLE_REGS_ABI_64 | (with_simd ? RS_REGS_ABI_SIMD : 0));
	put_words(out, true, count, PERF_SAMPLE_REGS_ABI_64);
	rs_buffer_put(out, simd_header, with_simd ? sizeof(simd_header) : 0);
	put_words(out, with_simd, 11, 77);
}

static void put_variable_fields(struct rs_buffer *out, const struct perf_event_attr *attr,
				size_t valid)
{
	const uint64_t type = attr->sample_type;

	if (type & PERF_SAMPLE_READ)
		put_read(out, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN) {
		rs_buffer_put_u64(out, 1);
		rs_buffer_put_u64(out, 10);
	}
	if (type & PERF_SAMPLE_RAW) {
		rs_buffer_put_u32(out, 4);
		rs_buffer_put(out, "raw", 4);
	}
	if (type & PERF_SAMPLE_BRANCH_STACK) {
		rs_buffer_put_u64(out, 2);
		put_words(out, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX, 1, 0);
		put_words(out, true, 6, 11);
		put_words(out, attr->branch_sample_type & RS_BRANCH_COUNTERS, 2, 0);
	}
	if (type & PERF_SAMPLE_REGS_USER)
		put_registers(out, 3, type & PERF_SAMPLE_ADDR);
	if (type & PERF_SAMPLE_STACK_USER) {
		rs_buffer_put_u64(out, DUMP_SIZE);
		for (size_t i = 0; i < DUMP_SIZE; i++)
			rs_buffer_put(out, &(uint8_t){ i < valid ? 's' : STALE }, 1);
		rs_buffer_put_u64(out, valid);
	}
}

/* Follows perf_event_open(2), field by field. */
static void put_sample(struct rs_buffer *out, const struct perf_event_attr *attr, size_t valid)
{
	const uint64_t type = attr->sample_type;
	const size_t start = rs_record_begin(out, PERF_RECORD_SAMPLE, 0);
	const uint32_t task[] = { 3, 4 }, cpu[] = { 8, 0 };

	put_words(out, type & PERF_SAMPLE_IDENTIFIER, 1, 6);
	put_words(out, type & PERF_SAMPLE_IP, 1, 1);
	rs_buffer_put(out, task, type & PERF_SAMPLE_TID ? sizeof(task) : 0);
	put_words(out, type & PERF_SAMPLE_TIME, 1, 5);
	put_words(out, type & PERF_SAMPLE_ADDR, 1, 2);
	put_words(out, type & PERF_SAMPLE_ID, 1, 6);
	put_words(out, type & PERF_SAMPLE_STREAM_ID, 1, 7);
	rs_buffer_put(out, cpu, type & PERF_SAMPLE_CPU ? sizeof(cpu) : 0);
	put_words(out, type & PERF_SAMPLE_PERIOD, 1, 9);
	put_variable_fields(out, attr, valid);
	put_words(out, type & PERF_SAMPLE_WEIGHT, 1, 12);
	put_words(out, type & PERF_SAMPLE_DATA_SRC, 1, 13);
	put_words(out, type & PERF_SAMPLE_TRANSACTION, 1, 14);
	if (type & PERF_SAMPLE_REGS_INTR)
		put_registers(out, 2, type & PERF_SAMPLE_TID);
	put_words(out, type & PERF_SAMPLE_PHYS_ADDR, 1, 15);
	put_words(out, type & PERF_SAMPLE_CGROUP, 1, 16);
	put_words(out, type & PERF_SAMPLE_DATA_PAGE_SIZE, 1, 17);
	put_words(out, type & PERF_SAMPLE_CODE_PAGE_SIZE, 1, 18);
	rs_record_end(out, start);
}

static uint64_t if_asked(const struct perf_event_attr *attr, uint64_t fields, uint64_t value)
{
	return attr->sample_type & fields ? value : 0;
}

static bool is_somewhere(const struct perf_event_attr *attr, const struct rs_sample_id *where)
{
	return where->time == if_asked(attr, PERF_SAMPLE_TIME, 5) &&
	       where->id == if_asked(attr, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, 6) &&
	       where->stream_id == if_asked(attr, PERF_SAMPLE_STREAM_ID, 7) &&
	       where->pid == (attr->sample_type & PERF_SAMPLE_TID ? 3 : -1) &&
	       where->tid == (attr->sample_type & PERF_SAMPLE_TID ? 4 : -1) &&
	       where->cpu == (attr->sample_type & PERF_SAMPLE_CPU ? 8 : -1);
}

static bool has_counters(const struct perf_event_attr *attr, struct rs_bytes read)
{
	const size_t count =
		if_asked(attr, PERF_SAMPLE_READ, attr->read_format & PERF_FORMAT_GROUP ? 2 : 1);
	struct rs_counter counter;
	size_t i = 0;

	for (; rs_sample_counter(attr, read, i, &counter); i++)
		if (counter.value != 100 + i ||
		    counter.id != (attr->read_format & PERF_FORMAT_ID ? 200 + i : 0))
			return false;
	return i == count;
}

static bool parses_as_made(const struct perf_event_attr *attr, const void *record, size_t valid,
			   size_t chain_size)
{
	struct rs_sample s;

	return !rs_sample_parse(attr, record, &s) && is_somewhere(attr, &s.where) &&
	       s.ip == if_asked(attr, PERF_SAMPLE_IP, 1) &&
	       s.addr == if_asked(attr, PERF_SAMPLE_ADDR, 2) &&
	       s.period == (attr->sample_type & PERF_SAMPLE_PERIOD ? 9 : 99) &&
	       has_counters(attr, s.read) &&
	       s.callchain.size == if_asked(attr, PERF_SAMPLE_CALLCHAIN, chain_size) &&
	       s.raw.size == if_asked(attr, PERF_SAMPLE_RAW, 4) &&
	       s.branches.size == if_asked(attr, PERF_SAMPLE_BRANCH_STACK, 48) &&
	       s.user_regs.size == if_asked(attr, PERF_SAMPLE_REGS_USER, 24) &&
	       s.user_stack.size == if_asked(attr, PERF_SAMPLE_STACK_USER, valid) &&
	       (!s.user_stack.size || s.user_stack.data[valid - 1] == 's') &&
	       s.weight == if_asked(attr, PERF_SAMPLE_WEIGHT, 12) &&
	       s.data_src == if_asked(attr, PERF_SAMPLE_DATA_SRC, 13) &&
	       s.transaction == if_asked(attr, PERF_SAMPLE_TRANSACTION, 14) &&
	       s.intr_regs.size == if_asked(attr, PERF_SAMPLE_REGS_INTR, 16) &&
	       s.phys_addr == if_asked(attr, PERF_SAMPLE_PHYS_ADDR, 15) &&
	       s.cgroup == if_asked(attr, PERF_SAMPLE_CGROUP, 16) &&
	       s.data_page_size == if_asked(attr, PERF_SAMPLE_DATA_PAGE_SIZE, 17) &&
	       s.code_page_size == if_asked(attr, PERF_SAMPLE_CODE_PAGE_SIZE, 18);
}

typedef bool sample_property(const struct perf_event_attr *attr, struct rs_buffer *record,
			     size_t valid);

static void check_samples(sample_property *holds)
{
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		const struct perf_event_attr attr = random_attr(&seed);
		const size_t valid = seeded_next(&seed) % (DUMP_SIZE + 1);
		RS_AUTO_BUFFER struct rs_buffer record = { 0 };

		put_sample(&record, &attr, valid);
		if (!holds(&attr, &record, valid))
			cr_assert_fail("sample type %#llx, %zu valid bytes", attr.sample_type,
				       valid);
	}
}

static bool parses_only_whole(const struct perf_event_attr *attr, struct rs_buffer *record,
			      size_t valid)
{
	struct perf_event_header *header = (struct perf_event_header *)record->data;
	struct rs_sample sample;

	if (rs_sample_id_parse(attr, header, &sample.where) || !is_somewhere(attr, &sample.where) ||
	    !parses_as_made(attr, header, valid, 8))
		return false;
	while (header->size--)
		if (rs_sample_parse(attr, header, &sample) != -EBADMSG)
			return false;
	return true;
}

Test(format, a_sample_of_any_type_parses_and_no_part_of_one_does)
{
	check_samples(parses_only_whole);
}

static bool trims(const struct perf_event_attr *attr, struct rs_buffer *record, size_t valid)
{
	RS_AUTO_BUFFER struct rs_buffer out = { 0 };
	const size_t size =
		rs_sample_trim(attr, record->data, rs_buffer_extend(&out, record->size));
	const size_t saved = valid ? DUMP_SIZE - rs_round_up(valid, 8) : DUMP_SIZE + 8;

	return size == record->size - if_asked(attr, PERF_SAMPLE_STACK_USER, saved) &&
	       size == rs_record_header(out.data).size && !memchr(out.data, STALE, size) &&
	       parses_as_made(attr, out.data, valid, 8);
}

Test(format, trimming_drops_the_stale_bytes_alone)
{
	check_samples(trims);
}

static bool takes_a_chain(const struct perf_event_attr *attr, struct rs_buffer *record,
			  size_t valid)
{
	RS_AUTO_BUFFER struct rs_buffer out = { 0 };
	struct perf_event_attr unwound = *attr;

	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return true;
	unwound.sample_type &= ~(uint64_t)(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER);
	unwound.sample_type |= PERF_SAMPLE_CALLCHAIN;
	out.size = rs_sample_copy_unwound(
		attr, record->data, (struct rs_bytes){ (const uint8_t *)chain, sizeof(chain) },
		rs_buffer_grow(&out, RS_RECORD_MAX));
	return parses_as_made(&unwound, out.data, valid, sizeof(chain)) &&
	       memmem(out.data, out.size, chain, sizeof(chain)) &&
	       !memmem(out.data, out.size, "ss", 2);
}

Test(format, a_chain_takes_the_place_of_a_dump)
{
	check_samples(takes_a_chain);
}

static bool sheds_counters(const struct perf_event_attr *attr, struct rs_buffer *record,
			   size_t valid)
{
	RS_AUTO_BUFFER struct rs_buffer out = { 0 };
	struct perf_event_attr plain = *attr;

	struct rs_sample sample;

	plain.branch_sample_type &= ~RS_BRANCH_COUNTERS;
	rs_sample_parse(attr, record->data, &sample);
	rs_sample_put_without_newer_fields(&out, attr, record->data, &sample);
	return (out.size < record->size) == rs_sample_has_newer_fields(attr, &sample) &&
	       parses_as_made(&plain, out.data, valid, 8) &&
	       !rs_sample_parse(&plain, out.data, &sample) &&
	       !rs_sample_has_newer_fields(&plain, &sample);
}

Test(format, branch_counters_and_simd_registers_can_be_left_out)
{
	check_samples(sheds_counters);
}

static bool finds_its_event(const struct perf_event_attr *attr, struct rs_buffer *record,
			    size_t valid)
{
	const size_t index = if_asked(attr, PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER, 1);
	RS_AUTO_BUFFER struct rs_buffer lost = { 0 };
	struct rs_header header = { 0 };
	struct rs_sample_id where;
	uint64_t count;

	rs_header_add_event(&header, attr, NULL, &(uint64_t){ 60 }, 1);
	rs_header_add_event(&header, attr, NULL, &somewhere.id, 1);
	rs_lost_samples_put(&lost, attr, &somewhere, valid);
	const bool found = rs_header_event_of(&header, record->data) == &header.events[index] &&
			   rs_header_event_of(&header, lost.data) == &header.events[index];

	rs_header_deinit(&header);
	return found && !rs_sample_id_parse(attr, lost.data, &where) &&
	       is_somewhere(attr, &where) && !rs_lost_parse(lost.data, &count) && count == valid;
}

Test(format, samples_and_trailers_name_their_event)
{
	check_samples(finds_its_event);
}

Test(format, a_mapping_has_a_build_id_or_an_inode)
{
	const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TIME, .sample_id_all = 1 };
	struct rs_mmap_record made = { .pid = 1,
				       .tid = 2,
				       .start = 3,
				       .size = 4,
				       .file_offset = 5,
				       .inode = 6,
				       .prot = PROT_EXEC,
				       .path = "/8 bytes" };
	RS_AUTO_BUFFER struct rs_buffer out = { 0 };
	struct rs_mmap_record parsed;

	rs_mmap2_put(&out, &attr, &somewhere, &made);
	cr_assert_eq(out.size, 72 + 16 + 8);
	cr_assert_eq(rs_mmap_parse(out.data, &parsed), 0);
	cr_assert(parsed.inode == 6 && parsed.file_offset == 5 && !parsed.build_id.size);
	cr_assert_str_eq(parsed.path, made.path);

	out.size = 0;
	made.build_id = (struct rs_build_id){ { 1, 2, 3 }, 3 };
	rs_mmap2_put(&out, &attr, &somewhere, &made);
	cr_assert_eq(rs_mmap_parse(out.data, &parsed), 0);
	cr_assert_arr_eq(&parsed.build_id, &made.build_id, sizeof(made.build_id));
	cr_assert(parsed.prot == PROT_EXEC && !parsed.inode);

	((struct perf_event_header *)out.data)->size = 72 + 8;
	cr_assert_eq(rs_mmap_parse(out.data, &parsed), -EBADMSG, "the path has no end");
}

/* As perf does it: one call for each record, which must give all that the record holds. */
static bool expands_to(ZSTD_DCtx *zstd, const uint8_t *record, const uint8_t *expected, size_t size)
{
	static uint8_t expanded[RS_RECORD_MAX];
	const struct rs_cursor body = rs_record_body(record);
	ZSTD_inBuffer in = { body.at, body.left, 0 };
	ZSTD_outBuffer out = { expanded, sizeof(expanded), 0 };

	return !ZSTD_isError(ZSTD_decompressStream(zstd, &out, &in)) && in.pos == in.size &&
	       out.pos == size && !memcmp(expanded, expected, size);
}

Test(format, compressed_records_are_aligned_and_whole_even_for_noise)
{
	static uint8_t input[RS_COMPRESS_INPUT_MAX], record[RS_RECORD_MAX];
	const int levels[] = { 1, 9, 22 };
	ZSTD_DCtx *zstd = ZSTD_createDCtx();
	uint64_t seed = 2;

	for (size_t l = 0; l < RS_COUNT(levels); l++) {
		struct rs_compressor *compressor = rs_compressor_create(levels[l]);

		for (int i = 1; i <= 30; i++) {
			const size_t size = i % 3 ? 1 + seeded_next(&seed) % 3000 : sizeof(input);

			for (size_t at = 0; at < size; at++)
				input[at] = (uint8_t)(seeded_next(&seed) % (i % 2 ? 256 : 4));
			const ssize_t made =
				rs_compress_record(compressor, input, size, i % 5 == 0, record);

			cr_assert(made > 0 && made % 8 == 0 &&
				  made == rs_record_header(record).size);
			cr_assert(expands_to(zstd, record, input, size));
		}
		rs_compressor_destroy(compressor);
	}
	ZSTD_freeDCtx(zstd);
}
