#include "tests/support/forge.h"

#include "core/base/files.h"
#include "core/format/task_records.h"
#include "tests/support/harness.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <zstd.h>

#define FILLER 0x5a

static const struct perf_event_attr clock_attr = {
	.type = PERF_TYPE_SOFTWARE,
	.size = sizeof(clock_attr),
	.config = PERF_COUNT_SW_CPU_CLOCK,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
		       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
	.sample_id_all = 1,
};

struct rs_header forge_header(void)
{
	struct rs_header header = { 0 };
	struct perf_event_attr dummy_attr = clock_attr;

	dummy_attr.config = PERF_COUNT_SW_DUMMY;
	cr_assert(!rs_header_add_event(&header, &clock_attr, "cpu-clock",
				       &(uint64_t){ FORGED_CLOCK_ID }, 1));
	cr_assert(!rs_header_add_event(&header, &dummy_attr, "dummy",
				       &(uint64_t){ FORGED_DUMMY_ID }, 1));
	return header;
}

static void put_header(struct rs_buffer *out, uint32_t type, size_t body_size)
{
	const struct perf_event_header header = { type, 0, (uint16_t)(sizeof(header) + body_size) };

	rs_buffer_put(out, &header, sizeof(header));
}

static void put_filler(struct rs_buffer *out, size_t size)
{
	memset(rs_buffer_extend(out, size), FILLER, size);
}

void forge_sample(struct rs_buffer *out, uint64_t time, uint64_t tag, size_t extra)
{
	const uint64_t body[] = { FORGED_CLOCK_ID, tag, UINT64_C(0x100000001), time, tag % 2 };

	put_header(out, PERF_RECORD_SAMPLE, sizeof(body) + extra);
	rs_buffer_put(out, body, sizeof(body));
	put_filler(out, extra);
}

void forge_comm(struct rs_buffer *out, uint64_t time, uint32_t tag)
{
	const struct rs_sample_id where = { .time = time, .id = FORGED_DUMMY_ID };

	rs_comm_put(out, &clock_attr, &where,
		    &(struct rs_comm_record){ .pid = (int32_t)tag, .name = "forged" });
}

void forge_loss(struct rs_buffer *out, uint32_t type, uint64_t id, uint64_t time, int cpu,
		uint64_t lost)
{
	const struct rs_sample_id where = { .time = time, .id = id, .cpu = cpu };
	const size_t start = rs_record_begin(out, type, 0);

	if (type == PERF_RECORD_LOST)
		rs_buffer_put_u64(out, id);
	rs_buffer_put_u64(out, lost);
	rs_trailer_put(out, &clock_attr, &where);
	rs_record_end(out, start);
}

void forge_mark(struct rs_buffer *out, enum rs_mark_kind kind, size_t span_size)
{
	const struct rs_mark mark = rs_mark_make(kind, 0, (uint32_t)span_size);

	rs_buffer_put(out, &mark, sizeof(mark));
}

void forge_record(struct rs_buffer *out, uint32_t type, size_t size)
{
	put_header(out, type, size);
	put_filler(out, size);
}

void forge_compressed(struct rs_buffer *out, const struct rs_buffer *plain, uint32_t type,
		      size_t piece)
{
	ZSTD_CCtx *zstd = ZSTD_createCCtx();
	uint8_t payload[RS_RECORD_MAX - 32];

	for (size_t at = 0; at < plain->size; at += piece) {
		ZSTD_inBuffer input = { plain->data + at, rs_min(piece, plain->size - at), 0 };
		ZSTD_outBuffer output = { payload, sizeof(payload), 0 };

		if (ZSTD_compressStream2(zstd, &output, &input, ZSTD_e_flush))
			cr_assert_fail("a piece of %zu bytes does not fit a record", piece);
		const bool padded = type == RS_RECORD_COMPRESSED2;
		const size_t padding = padded ? rs_round_up(output.pos, 8) - output.pos : 0;

		put_header(out, type, (padded ? sizeof(uint64_t) : 0) + output.pos + padding);
		if (padded)
			rs_buffer_put_u64(out, output.pos);
		rs_buffer_put(out, payload, output.pos);
		rs_buffer_extend(out, padding);
	}
	ZSTD_freeCCtx(zstd);
}

void forge_save(const char *path, const struct rs_buffer *bytes)
{
	unlink(path);
	RS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || bytes->failed || rs_write_all(fd, bytes->data, bytes->size))
		cr_assert_fail("cannot write %s", path);
}

void forge_directory(const char *path, const struct rs_header *header)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	char inner[PATH_MAX];

	snprintf(inner, sizeof(inner), "%s/data", path);
	cr_assert(!rs_remove_tree(AT_FDCWD, path) && !mkdir(path, 0755) &&
		  !rs_header_encode_directory(header, NULL, &bytes));
	forge_save(inner, &bytes);
}

void forge_file(const char *path, const struct rs_header *header, const struct rs_buffer *records)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };
	RS_AUTO_BUFFER struct rs_buffer after = { 0 };

	cr_assert(!rs_header_encode_file(header, records->size, &bytes, &after));
	rs_buffer_put(&bytes, records->data, records->size);
	rs_buffer_put(&bytes, after.data, after.size);
	forge_save(path, &bytes);
}

void forge_pipe(const char *path, const struct rs_header *header, const struct rs_buffer *records)
{
	RS_AUTO_BUFFER struct rs_buffer bytes = { 0 };

	cr_assert(!rs_header_encode_pipe(header, &bytes));
	rs_buffer_put(&bytes, records->data, records->size);
	forge_save(path, &bytes);
}
