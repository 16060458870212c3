/* The kinds of output. Each takes a `base` whose setup, path and `rotates` are filled in. */
#ifndef RS_OUTPUT_KINDS_H
#define RS_OUTPUT_KINDS_H

#include "core/output/output.h"

/* Each sets `*output` if it has to be destroyed, even after a failure. */
int rs_directory_output_create(const struct rs_output *base, struct rs_output **output,
			       struct ringspool_error *error);

int rs_file_output_create(const struct rs_output *base, struct rs_output **output,
			  struct ringspool_error *error);

enum rs_stream_kind {
	RS_STREAM_STDOUT,
	RS_STREAM_NULL,
};

int rs_stream_output_create(const struct rs_output *base, enum rs_stream_kind kind,
			    struct rs_output **output, struct ringspool_error *error);

/*
 * Zeroed memory for a kind's own struct, which starts with a copy of `base`. NULL if there is none.
 */
void *rs_output_allocate(const struct rs_output *base, const struct rs_output_ops *ops,
			 size_t size);

#endif
