/* A record, together with the event that it belongs to and where it was read from. */
#ifndef RS_FORMAT_RECORD_H
#define RS_FORMAT_RECORD_H

#include "core/format/header.h"
#include "core/format/sample.h"

/* Valid until the next record is asked for. */
struct rs_record {
	struct perf_event_header header;
	const void *bytes;                   /* the whole record, not necessarily aligned */
	const struct rs_header_event *event; /* NULL if it has none */
	struct rs_sample_id where;
	size_t stream;
	uint64_t offset; /* in the stream's file; of the compressed record, if it came in one */
};

#endif
