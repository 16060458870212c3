/* What the outputs share that put all workers' records into one stream. Private to core/output. */
#ifndef RS_OUTPUT_STREAM_H
#define RS_OUTPUT_STREAM_H

#include "core/output/kinds.h"

#include <semaphore.h>

struct rs_stream_output {
	struct rs_output base;
	struct rs_compressor *compressor; /* or NULL */
	pthread_t thread;
	bool has_thread;
	sem_t started;
	int start_error;
};

/* Starts the thread that writes to `fd`, unless that is -1. Needs deinit either way. */
int rs_stream_output_init(struct rs_stream_output *self, int fd, struct ringspool_error *error);
void rs_stream_output_deinit(struct rs_stream_output *self);

/* Sends bytes that the cap already has room for. */
int rs_stream_output_send(struct rs_output *output, const void *bytes, size_t size);
/* As `append` of rs_output_ops. */
int rs_stream_output_append(struct rs_output *output, enum rs_records_kind kind,
			    const void *records, size_t size);
/* Returns once all that was sent is written, with the first failure. */
int rs_stream_output_stop(struct rs_stream_output *self);

#endif
