/* Our own header feature. Later versions only append fields, so any version reads any other. */
#ifndef RS_FORMAT_METADATA_H
#define RS_FORMAT_METADATA_H

#include "core/format/header.h"

#define RS_METADATA_MAGIC UINT32_C(0x4c505352) /* "RSPL" */
#define RS_FORMAT_VERSION 1

enum rs_metadata_flag {
	RS_METADATA_FINISHED = 1 << 0,         /* every file ends on a whole record */
	RS_METADATA_REPAIRED = 1 << 1,         /* cut off, and repaired later */
	RS_METADATA_LOSS_LOWER_BOUND = 1 << 2, /* the kernel gave no exact loss totals */
	RS_METADATA_SEGMENT = 1 << 3,          /* one of a rotating series */
	RS_METADATA_WRITE_FAILED = 1 << 4,     /* ended by a full disk or an I/O error */
};

struct rs_metadata {
	uint32_t magic;
	uint32_t version;
	uint32_t flags; /* enum rs_metadata_flag */
	uint32_t workers;
	uint64_t series;            /* segments: rs_hash_bytes of the output's base name */
	uint64_t dropped_samples;   /* the part of LOST_SAMPLES that we read but could not write */
	uint64_t lost_task_records; /* not part of LOST_SAMPLES */
};

/* Sets the magic and the version itself. */
void rs_metadata_set(struct rs_header *header, const struct rs_metadata *metadata);
/*
 * The form for a pipe, where perf refuses features that it does not know: a FINISHED_INIT record.
 * rs_header_encode_pipe writes one. A later one replaces it, so a stream can end by saying that it
 * is finished.
 */
void rs_metadata_put_record(struct rs_buffer *out, const struct rs_metadata *metadata);
/* False if the recording is not ours. */
bool rs_metadata_get(const struct rs_header *header, struct rs_metadata *metadata);

#endif
