/* Reading a recording's header, from a file or from the records of a pipe. */
#ifndef RS_FORMAT_HEADER_DECODE_H
#define RS_FORMAT_HEADER_DECODE_H

#include "core/format/header.h"

/* These limits are far above any real recording's needs. A header that exceeds one is refused. */
#define RS_MAX_EVENTS 16384
#define RS_MAX_EVENT_IDS (4 * 1024 * 1024)
#define RS_MAX_FEATURE_BYTES (256 * RS_MIB) /* all sections together */

/* A pipe's whole header, and enough of a file's to tell the two apart. */
#define RS_HEADER_START_SIZE 16

enum rs_container {
	RS_CONTAINER_FILE,
	RS_CONTAINER_PIPE, /* records follow the first RS_HEADER_START_SIZE bytes */
};

/*
 * Tells the file format from the pipe format by the first `size` bytes of an input. It fails if
 * they are too few, are not perf.data, or have the other byte order. Here and below, `name` is only
 * used in messages.
 */
int rs_header_identify(const void *start, size_t size, const char *name,
		       enum rs_container *container, struct ringspool_error *error);

/* The part of a file that holds its records. It never reaches past the end of the file. */
struct rs_data_extent {
	uint64_t offset;
	uint64_t size;
	bool unfinished; /* the header gave no size or too large a one, so this runs to the end */
};

/*
 * Fills an empty `header` from an RS_CONTAINER_FILE, by pread alone. Features that are cut off or
 * damaged are left out, with a notice. The caller deinits `header`, also after a failure.
 */
int rs_header_read_file(int fd, const char *name, struct rs_header *header,
			struct rs_data_extent *data, const struct rs_notices *notices,
			struct ringspool_error *error);

/*
 * TRACING_DATA and AUXTRACE records are followed by a payload that header.size does not count.
 * Returns its size, or 0 for any other record.
 */
uint64_t rs_record_payload_size(const void *record);

/*
 * Applies ATTR, EVENT_TYPE, BUILD_ID, EVENT_UPDATE, FEATURE and our metadata record. Returns 1 if
 * the record was one of these, 0 if not, -EBADMSG if it was damaged, -E2BIG past a limit, or
 * -ENOMEM. An ATTR record may move `header->events`.
 */
int rs_header_apply_record(struct rs_header *header, const void *record);

/* Takes the payload of a TRACING_DATA record. Returns 0, -E2BIG or -ENOMEM. */
int rs_header_apply_tracing_data(struct rs_header *header, const void *payload, size_t size);

#endif
