/*
 * One pass through a stream, in file order. It finds where records begin and end, expands those
 * that are compressed, and stops with a warning at the first damage.
 */
#ifndef RS_READ_WALK_H
#define RS_READ_WALK_H

#include "core/read/block.h"
#include "core/read/expander.h"
#include "core/read/recording.h"

/* The least buffer: the largest record, and the header after it. */
#define RS_WALK_LEAST_BUFFER (RS_RECORD_MAX + 1 + sizeof(struct perf_event_header))

struct rs_walk_options {
	size_t buffer_size; /* no block is larger */
	bool skip_sample_spans;
};

struct rs_walk {
	struct rs_recording *recording;
	struct rs_stream *stream;
	struct rs_walk_options options;
	struct rs_stream_facts facts; /* the stream's, once the walk has ended */

	uint8_t *buffer;
	struct rs_cursor unread; /* within the buffer */
	uint64_t offset;         /* of the first unread byte */
	size_t read_size;
	bool exhausted; /* nothing follows the buffer */

	struct rs_expander *expander;
	bool expanding;
	uint64_t compressed_offset;
	uint64_t expanded_before; /* by the compressed records before that one */

	bool marked;
	bool jumped;
	bool ended;
};

/* Allocates nothing yet. A walk that has ended holds nothing either. */
void rs_walk_init(struct rs_walk *walk, struct rs_recording *recording, size_t stream,
		  struct rs_walk_options options);
void rs_walk_deinit(struct rs_walk *walk);

/* 1 with a block that is valid until the next call, 0 at the end, or a negative errno. */
int rs_walk_next(struct rs_walk *walk, struct rs_block *block, struct ringspool_error *error);
/*
 * Makes the last block outlast the next call, by moving it to `*spare`: as many bytes from malloc
 * as the buffer has. The walk may take those in exchange for its own.
 */
void rs_walk_detach(struct rs_walk *walk, struct rs_block *block, uint8_t **spare);

#endif
