/* Changes that let perf 6.1, and stricter readers, open a newer or damaged recording. */
#ifndef RS_REPAIR_PORTABLE_H
#define RS_REPAIR_PORTABLE_H

#include "core/read/reader.h"

/* Clears the bits that perf 6.1 refuses. */
void rs_portable_attr(struct perf_event_attr *attr);

/* Whether perf 6.1 knows this record type. It stops reading at one that it does not know. */
bool rs_portable_type(uint32_t type);

/* Appends a copy of a record, with its size made a multiple of 8 if that can be done. */
void rs_portable_put_aligned(struct rs_buffer *out, const struct rs_record *record);

/*
 * Removes the features that do not decode, because perf ignores all features after a bad one.
 * Also gives tracepoints that have no format an empty one, with a notice: perf refuses a recording
 * without the formats, and a killed `perf record` has not written them. Returns 0 or -ENOMEM.
 */
int rs_portable_features(struct rs_header *header, const struct rs_notices *notices);

#endif
