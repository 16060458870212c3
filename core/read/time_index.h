/*
 * For any position in a stream, a time that no later record is older than. Its size is fixed:
 * the longer the stream, the coarser the answer.
 */
#ifndef RS_READ_TIME_INDEX_H
#define RS_READ_TIME_INDEX_H

#include "core/base/common.h"

#define RS_TIME_INDEX_SIZE 1024

struct rs_time_index {
	unsigned int shift; /* each time stands for 2^shift positions */
	uint64_t times[RS_TIME_INDEX_SIZE];
};

/* NULL when out of memory. Release it with free(). */
struct rs_time_index *rs_time_index_create(void);
void rs_time_index_note(struct rs_time_index *index, uint64_t position, uint64_t time);
/* Call it once, after the last record has been noted. */
void rs_time_index_complete(struct rs_time_index *index);
/* UINT64_MAX if no record is left. */
uint64_t rs_time_index_at(const struct rs_time_index *index, uint64_t position);

#endif
