/* Turns stack dumps into call chains while a recording is read in time order. For one thread. */
#ifndef RS_UNWIND_UNWINDER_H
#define RS_UNWIND_UNWINDER_H

#include "core/read/reader.h"
#include "core/unwind/binaries.h"

struct rs_unwinder;

/* `header` must outlive it. Stack dumps from anything but x86-64 and aarch64 are refused. */
int rs_unwinder_create(const struct rs_header *header, const struct rs_search *search,
		       struct rs_unwinder **unwinder, struct ringspool_error *error);
void rs_unwinder_destroy(struct rs_unwinder *unwinder);

/* From now on, binaries are looked for in the symbols of this recording. Gives 0 or -ENOMEM. */
int rs_unwinder_look_in(struct rs_unwinder *unwinder, const char *recording);

/* Takes any record, and learns from those about tasks and mappings. Gives 0 or -ENOMEM. */
int rs_unwinder_note(struct rs_unwinder *unwinder, const struct rs_record *record);

/*
 * Gives the sample's whole chain as PERF_SAMPLE_CALLCHAIN holds it, PERF_CONTEXT_* included: its
 * kernel part, then the user part. Only addresses of mapped code are taken from the dump, so no
 * other stack content gets out. `chain` is valid until the next call. Gives 0 or -ENOMEM.
 */
int rs_unwinder_chain(struct rs_unwinder *unwinder, const struct perf_event_attr *attr,
		      const struct rs_sample *sample, struct rs_bytes *chain);

/* The binaries in the user parts so far. Stacks end early in those that have a `problem`. */
int rs_unwinder_binaries(struct rs_unwinder *unwinder, struct rs_sampled_binaries *list);

#endif
