/* Writes records that are already in time order as one perf.data file or pipe. For one thread. */
#ifndef RS_CONVERT_FILE_WRITER_H
#define RS_CONVERT_FILE_WRITER_H

#include "core/format/header.h"

struct rs_file_writer;

/*
 * `path`, which is borrowed, is a file to make or replace; or "-", a FIFO or a device, which get
 * the pipe format. `level` is zstd's, or 0 for none. Sets the COMPRESSED feature of `header`. Every
 * call that fails fills in `error`.
 */
int rs_file_writer_create(const char *path, int level, struct rs_header *header,
			  struct rs_file_writer **writer, struct ringspool_error *error);

/* Removes the output file, unless rs_file_writer_finish() succeeded. */
void rs_file_writer_destroy(struct rs_file_writer *writer);

int rs_file_writer_put(struct rs_file_writer *writer, const void *record);

/* Appends part of the payload that follows the last record, such as the trace after AUXTRACE. */
int rs_file_writer_put_payload(struct rs_file_writer *writer, const void *bytes, size_t size);

/*
 * `header` has the events that it had at the start, and may have other features. Those that
 * describe the file's own bytes are set here. Gives the size of the output.
 */
int rs_file_writer_finish(struct rs_file_writer *writer, struct rs_header *header, uint64_t *size);

#endif
