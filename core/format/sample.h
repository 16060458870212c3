/* The parts of records whose layout an event's attr decides: samples and sample_id trailers. */
#ifndef RS_FORMAT_SAMPLE_H
#define RS_FORMAT_SAMPLE_H

#include "core/base/buffer.h"
#include "core/format/records.h"

/* PERF_SAMPLE_BRANCH_COUNTERS, which is newer than some headers that we build with. */
#define RS_BRANCH_COUNTERS (UINT64_C(1) << 19)
/* In the ABI word of a set of registers, from Linux 7.3 on: SIMD registers follow the set. */
#define RS_REGS_ABI_SIMD (UINT64_C(1) << 2)

/* A record's task, time and CPU. An absent pid, tid or cpu is -1, and other absent fields are 0. */
struct rs_sample_id {
	uint64_t time;
	uint64_t id;
	uint64_t stream_id;
	int32_t pid;
	int32_t tid;
	int32_t cpu;
};

#define RS_NOWHERE ((struct rs_sample_id){ .pid = -1, .tid = -1, .cpu = -1 })

/* A part of the record that was parsed, not necessarily aligned. */
struct rs_bytes {
	const uint8_t *data;
	size_t size;
};

struct rs_sample {
	struct rs_sample_id where;
	uint64_t ip;
	uint64_t addr;
	uint64_t period; /* the attr's fixed period if the sample has none, else 1 */
	struct rs_bytes read;
	struct rs_bytes callchain; /* u64 addresses and PERF_CONTEXT_* */
	struct rs_bytes raw;
	struct rs_bytes branches; /* struct perf_branch_entry */
	uint64_t user_regs_abi;
	struct rs_bytes user_regs;
	struct rs_bytes user_stack; /* the valid bytes alone */
	uint64_t weight;
	uint64_t data_src;
	uint64_t transaction;
	uint64_t intr_regs_abi;
	struct rs_bytes intr_regs;
	uint64_t phys_addr;
	uint64_t cgroup;
	uint64_t data_page_size;
	uint64_t code_page_size;
};

/* `record` starts with its header and holds header.size bytes. Both give 0 or -EBADMSG. */
int rs_sample_parse(const struct perf_event_attr *attr, const void *record,
		    struct rs_sample *sample);
/* For any kernel record: a sample's leading fields, or another record's trailer. */
int rs_sample_id_parse(const struct perf_event_attr *attr, const void *record,
		       struct rs_sample_id *where);

/*
 * From Linux 6.19 on, a sample that is taken in the kernel can leave its user part to a later
 * record of this type. That has the cookie with which the sample's chain ends, a count and the
 * addresses.
 */
#define RS_RECORD_CALLCHAIN_DEFERRED 22
#define RS_CONTEXT_USER_DEFERRED ((uint64_t)-640)

static inline bool rs_attr_defers_chains(const struct perf_event_attr *attr)
{
	uint64_t flags;

	memcpy(&flags, &attr->read_format + 1, sizeof(flags));
	return flags >> 38 & 1;
}

/* `cookie` may be NULL. */
static inline bool rs_chain_is_deferred(struct rs_bytes chain, uint64_t *cookie)
{
	uint64_t last[2];

	if (chain.size < sizeof(last))
		return false;
	memcpy(last, chain.data + chain.size - sizeof(last), sizeof(last));
	if (cookie)
		*cookie = last[1];
	return last[0] == RS_CONTEXT_USER_DEFERRED;
}

struct rs_counter {
	uint64_t value;
	uint64_t id; /* 0 if the attr asks for none */
};

/* One of the counters in a sample's `read`. False past the last. */
bool rs_sample_counter(const struct perf_event_attr *attr, struct rs_bytes read, size_t index,
		       struct rs_counter *counter);

size_t rs_trailer_size(const struct perf_event_attr *attr);
void rs_trailer_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		    const struct rs_sample_id *where);

/*
 * Copies a sample to `to`, which has room for all of it, with its stack dump cut to the valid
 * bytes. Returns the new size. A sample that has no dump or does not parse is copied as it is.
 */
size_t rs_sample_trim(const struct perf_event_attr *attr, const void *record, void *to);

/*
 * Copies a sample that parses and has a stack dump to `to`, which has room for any record. The copy
 * has no user registers and no dump, and has `chain` for its call chain, cut short if it would not
 * fit. Returns the new size.
 */
size_t rs_sample_copy_unwound(const struct perf_event_attr *attr, const void *record,
			      struct rs_bytes chain, void *to);

/* Changes an attr to that of such copies. One that dumps no stack stays as it is. */
void rs_attr_make_unwound(struct perf_event_attr *attr);

/* Whether it has branch counters or SIMD registers, which perf 6.1 would misread. */
bool rs_sample_has_newer_fields(const struct perf_event_attr *attr, const struct rs_sample *sample);
/* Appends a copy of `record`, which parsed as `sample`, without those. */
void rs_sample_put_without_newer_fields(struct rs_buffer *out, const struct perf_event_attr *attr,
					const void *record, const struct rs_sample *sample);

#endif
