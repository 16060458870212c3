/* Compresses records into COMPRESSED records (type 81) that stock perf reads. */
#ifndef RS_FORMAT_COMPRESS_H
#define RS_FORMAT_COMPRESS_H

#include "core/format/header.h"

/* This many bytes of input always fit one record, even if they do not compress. */
#define RS_COMPRESS_INPUT_MAX 64000

/* One zstd stream, for one thread at a time. */
struct rs_compressor;

/* NULL when out of memory. */
struct rs_compressor *rs_compressor_create(int level);
void rs_compressor_destroy(struct rs_compressor *compressor);

/*
 * Makes one record at `to`, which has room for RS_RECORD_MAX bytes, from 1 to
 * RS_COMPRESS_INPUT_MAX bytes of input. A reader can expand all of that input as soon as it has
 * this record and the earlier ones of the same zstd frame. Two streams that share a file may take
 * turns only where a frame ends. Returns the record's size, which is a multiple of 8, or a negative
 * errno. Only the first call allocates.
 */
ssize_t rs_compress_record(struct rs_compressor *compressor, const void *input, size_t size,
			   bool end_frame, void *to);

/*
 * Appends any number of whole `records` to `out`, as compressed ones. Gives 0 or a negative errno.
 */
int rs_compress_records(struct rs_compressor *compressor, const void *records, size_t size,
			bool end_frame, struct rs_buffer *out);

/* Abandons the open frame, so that the next record can be the first of a new file. */
void rs_compressor_reset(struct rs_compressor *compressor);

/* Sets the COMPRESSED feature, which a reader needs for the records made here. */
void rs_compression_set_feature(struct rs_header *header, int level, uint32_t ratio);
/* Appends the same feature as a record, for a stream whose header has already been sent. */
void rs_compression_put_feature_record(struct rs_buffer *out, int level);

#endif
