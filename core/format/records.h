/* Record types and layouts beyond <linux/perf_event.h>, for both the writer and the reader. */
#ifndef RS_FORMAT_RECORDS_H
#define RS_FORMAT_RECORDS_H

#include "core/base/buffer.h"
#include "core/base/cursor.h"

#include <linux/perf_event.h>

#define RS_RECORD_MAX 65535
#define RS_RECORD_ALIGNED_MAX 65528

/* The types that tools, not the kernel, make. */
enum rs_record_type {
	RS_RECORD_ATTR = 64,
	RS_RECORD_EVENT_TYPE = 65,
	RS_RECORD_TRACING_DATA = 66,
	RS_RECORD_BUILD_ID = 67,
	RS_RECORD_FINISHED_ROUND = 68,
	RS_RECORD_ID_INDEX = 69,
	RS_RECORD_AUXTRACE_INFO = 70,
	RS_RECORD_AUXTRACE = 71,
	RS_RECORD_EVENT_UPDATE = 78,
	RS_RECORD_FEATURE = 80,
	RS_RECORD_COMPRESSED = 81,
	RS_RECORD_FINISHED_INIT = 82,
	RS_RECORD_COMPRESSED2 = 83,
};

/* `record` need not be aligned. */
static inline struct perf_event_header rs_record_header(const void *record)
{
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	return header;
}

/* What follows the header of a whole record. */
static inline struct rs_cursor rs_record_body(const void *record)
{
	struct rs_cursor cursor = rs_cursor_over(record, rs_record_header(record).size);

	rs_cursor_take(&cursor, sizeof(struct perf_event_header));
	return cursor;
}

/* "SAMPLE", "MMAP2" and so on, as perf calls them. NULL for a type that we do not know. */
const char *rs_record_type_name(uint32_t type);

/* Begins a record in `out`. Give the result to rs_record_end, which pads it and sets its size. */
size_t rs_record_begin(struct rs_buffer *out, uint32_t type, uint16_t misc);
void rs_record_end(struct rs_buffer *out, size_t start);

#define RS_BUILD_ID_MAX 20

/* A size of 0 means none. Old files do not give the size: they pad a short id with zeros. */
struct rs_build_id {
	uint8_t bytes[RS_BUILD_ID_MAX];
	uint8_t size;
};

struct rs_build_id_text {
	char text[2 * RS_BUILD_ID_MAX + 1];
};

/* In hexadecimal. */
struct rs_build_id_text rs_build_id_format(const struct rs_build_id *id);

/* The kernel's PERF_RECORD_LOST, up to its sample_id trailer. */
struct rs_lost_record {
	struct perf_event_header header;
	uint64_t id;
	uint64_t lost;
};

/*
 * Marks are FINISHED_INIT records, whose payload perf ignores. One with no payload, or without
 * the magic, is padding. In a compressed file, marks are inside the compressed stream and padding
 * is outside it.
 *
 * A worker's file is a series of passes over its rings. A pass has a few spans from each ring at
 * most, and ends with a pass mark. A span is a span mark followed by consecutive records of one
 * ring. These are in time order, except where an interrupt wrote a record in the middle of another.
 *
 * Every write ends with a mark or padding, so after a crash a record of any other type that is
 * followed by zeros may be torn. A file written straight from one ring has no marks and no holes.
 */
#define RS_MARK_MAGIC UINT32_C(0x4b4d5352) /* "RSMK" */

enum rs_mark_kind {
	RS_MARK_SPAN = 1,      /* from a ring of samples */
	RS_MARK_TASK_SPAN = 2, /* from a ring of task and mapping records */
	RS_MARK_PASS = 3,      /* each ring was read up to where it stood when the pass began */
};

struct rs_mark {
	struct perf_event_header header;
	uint32_t magic;
	uint32_t kind; /* enum rs_mark_kind */
	uint32_t ring; /* spans: the ring's number within its worker */
	uint32_t size; /* spans: bytes of records that follow; 0 (not known) when compressed */
};

static inline struct rs_mark rs_mark_make(enum rs_mark_kind kind, uint32_t ring, uint32_t size)
{
	return (struct rs_mark){
		.header = { .type = RS_RECORD_FINISHED_INIT, .size = sizeof(struct rs_mark) },
		.magic = RS_MARK_MAGIC,
		.kind = kind,
		.ring = ring,
		.size = size,
	};
}

/* Fills `size` bytes, a multiple of 8 from 8 to 65,528, with one padding record. */
static inline void rs_padding_fill(void *at, size_t size)
{
	const struct perf_event_header header = { .type = RS_RECORD_FINISHED_INIT,
						  .size = (uint16_t)size };

	memset(at, 0, size);
	memcpy(at, &header, sizeof(header));
}

#endif
