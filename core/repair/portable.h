/* What it takes for perf 6.1, and the consumers that are stricter still, to read a recording. */
#ifndef RS_REPAIR_PORTABLE_H
#define RS_REPAIR_PORTABLE_H

#include "core/read/reader.h"

/* Clears the bits that perf 6.1 refuses. */
void rs_portable_attr(struct perf_event_attr *attr);

/* perf stops at a record of a type that it does not know. */
bool rs_portable_type(uint32_t type);

/* Appends a copy of a record, with its size made a multiple of 8 if that can be done. */
void rs_portable_put_aligned(struct rs_buffer *out, const struct rs_record *record);

/*
 * Leaves out the features that do not decode, since perf reads none after such a one. perf also
 * opens no recording of tracepoints without their formats, which it writes last, so that a killed
 * one lacks them: those get formats with no fields, and a notice. Gives 0 or -ENOMEM.
 */
int rs_portable_features(struct rs_header *header, const struct rs_notices *notices);

#endif
