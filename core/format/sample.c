#include "core/format/sample.h"

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define LATE_FIELDS                                                                                \
	(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |                \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_CGROUP |                      \
	 PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE)

#define NO_BYTES ((struct rs_bytes){ 0 })

/* Inlined so that the cursor stays in registers. */
#define HOT static inline __attribute__((always_inline))

HOT struct rs_bytes take_items(struct rs_cursor *cursor, uint64_t count, size_t item_size)
{
	const uint8_t *data = rs_cursor_take_array(cursor, count, item_size);

	return (struct rs_bytes){ data, data ? count * item_size : 0 };
}

HOT void take_task_and_time(struct rs_cursor *cursor, uint64_t type, struct rs_sample_id *where)
{
	where->pid = where->tid = -1;
	if (type & PERF_SAMPLE_TID) {
		where->pid = (int32_t)rs_cursor_u32(cursor);
		where->tid = (int32_t)rs_cursor_u32(cursor);
	}
	where->time = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_TIME);
}

HOT void take_ids_and_cpu(struct rs_cursor *cursor, uint64_t type, struct rs_sample_id *where)
{
	if (type & PERF_SAMPLE_ID)
		where->id = rs_cursor_u64(cursor);
	where->stream_id = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_STREAM_ID);
	where->cpu = -1;
	if (type & PERF_SAMPLE_CPU) {
		where->cpu = (int32_t)rs_cursor_u32(cursor);
		rs_cursor_u32(cursor);
	}
}

HOT void take_leading(struct rs_cursor *cursor, uint64_t type, struct rs_sample_id *where,
		      uint64_t *ip, uint64_t *addr)
{
	where->id = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_IDENTIFIER);
	*ip = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_IP);
	take_task_and_time(cursor, type, where);
	*addr = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_ADDR);
	take_ids_and_cpu(cursor, type, where);
}

HOT size_t counter_size(uint64_t format)
{
	return sizeof(uint64_t) * (1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST));
}

HOT void skip_read_times(struct rs_cursor *cursor, uint64_t format)
{
	rs_cursor_u64_if(cursor, format & PERF_FORMAT_TOTAL_TIME_ENABLED);
	rs_cursor_u64_if(cursor, format & PERF_FORMAT_TOTAL_TIME_RUNNING);
}

HOT struct rs_bytes take_read(struct rs_cursor *cursor, uint64_t format)
{
	const struct rs_cursor start = *cursor;
	const uint64_t values = format & PERF_FORMAT_GROUP ? rs_cursor_u64(cursor) : 1;

	skip_read_times(cursor, format);
	rs_cursor_take_array(cursor, values, counter_size(format));
	return (struct rs_bytes){ start.at, start.left - cursor->left };
}

HOT struct rs_bytes take_branches(struct rs_cursor *cursor, uint64_t branch_type)
{
	const uint64_t count = rs_cursor_u64(cursor);

	rs_cursor_u64_if(cursor, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	const struct rs_bytes entries = take_items(cursor, count, sizeof(struct perf_branch_entry));

	if (branch_type & RS_BRANCH_COUNTERS)
		rs_cursor_take_array(cursor, count, sizeof(uint64_t));
	return entries;
}

/* The number and the width in words of the vectors, the same of the predicates, and the values. */
HOT void skip_simd_registers(struct rs_cursor *cursor)
{
	uint64_t words = 0;

	for (int kind = 0; kind < 2; kind++) {
		const uint64_t count = rs_cursor_u64(cursor), width = rs_cursor_u64(cursor);

		if ((count | width) > UINT16_MAX)
			rs_cursor_fail(cursor);
		words += count * width;
	}
	rs_cursor_take_array(cursor, words, sizeof(uint64_t));
}

HOT struct rs_bytes take_registers(struct rs_cursor *cursor, uint64_t mask, uint64_t *abi)
{
	const uint64_t flags = rs_cursor_u64(cursor);
	const struct rs_bytes registers = take_items(
		cursor, flags ? (uint64_t)__builtin_popcountll(mask) : 0, sizeof(uint64_t));

	*abi = flags & ~RS_REGS_ABI_SIMD;
	if (flags & RS_REGS_ABI_SIMD)
		skip_simd_registers(cursor);
	return registers;
}

HOT void take_before_chain(struct rs_cursor *cursor, const struct perf_event_attr *attr,
			   struct rs_sample *sample)
{
	const uint64_t type = attr->sample_type;

	take_leading(cursor, type, &sample->where, &sample->ip, &sample->addr);
	if (type & PERF_SAMPLE_PERIOD)
		sample->period = rs_cursor_u64(cursor);
	else
		sample->period = attr->freq || !attr->sample_period ? 1 : attr->sample_period;
	sample->read = type & PERF_SAMPLE_READ ? take_read(cursor, attr->read_format) : NO_BYTES;
}

HOT struct rs_bytes take_chain(struct rs_cursor *cursor, uint64_t type)
{
	return type & PERF_SAMPLE_CALLCHAIN
		       ? take_items(cursor, rs_cursor_u64(cursor), sizeof(uint64_t))
		       : NO_BYTES;
}

HOT void take_raw_and_branches(struct rs_cursor *cursor, const struct perf_event_attr *attr,
			       struct rs_sample *sample)
{
	sample->raw = sample->branches = NO_BYTES;
	if (attr->sample_type & PERF_SAMPLE_RAW)
		sample->raw = take_items(cursor, rs_cursor_u32(cursor), 1);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = take_branches(cursor, attr->branch_sample_type);
}

HOT void take_user_registers(struct rs_cursor *cursor, const struct perf_event_attr *attr,
			     struct rs_sample *sample)
{
	sample->user_regs = NO_BYTES;
	sample->user_regs_abi = 0;
	if (attr->sample_type & PERF_SAMPLE_REGS_USER)
		sample->user_regs =
			take_registers(cursor, attr->sample_regs_user, &sample->user_regs_abi);
}

HOT void take_up_to_stack(struct rs_cursor *cursor, const struct perf_event_attr *attr,
			  struct rs_sample *sample)
{
	take_before_chain(cursor, attr, sample);
	sample->callchain = take_chain(cursor, attr->sample_type);
	take_raw_and_branches(cursor, attr, sample);
	take_user_registers(cursor, attr, sample);
}

/* A size, that many bytes, and, unless the size is 0, how many of them are valid. */
HOT struct rs_bytes take_stack(struct rs_cursor *cursor)
{
	const struct rs_bytes dump = take_items(cursor, rs_cursor_u64(cursor), 1);
	const uint64_t valid = rs_cursor_u64_if(cursor, dump.size);

	if (valid > dump.size)
		rs_cursor_fail(cursor);
	return (struct rs_bytes){ dump.data, rs_min(valid, dump.size) };
}

HOT void take_after_stack(struct rs_cursor *cursor, const struct perf_event_attr *attr,
			  uint64_t type, struct rs_sample *sample)
{
	sample->weight = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_WEIGHT_TYPE);
	sample->data_src = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_DATA_SRC);
	sample->transaction = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_TRANSACTION);
	sample->intr_regs_abi = 0;
	sample->intr_regs = NO_BYTES;
	if (type & PERF_SAMPLE_REGS_INTR)
		sample->intr_regs =
			take_registers(cursor, attr->sample_regs_intr, &sample->intr_regs_abi);
	sample->phys_addr = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_PHYS_ADDR);
	sample->cgroup = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_CGROUP);
	sample->data_page_size = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_DATA_PAGE_SIZE);
	sample->code_page_size = rs_cursor_u64_if(cursor, type & PERF_SAMPLE_CODE_PAGE_SIZE);
}

int rs_sample_parse(const struct perf_event_attr *attr, const void *record,
		    struct rs_sample *sample)
{
	const uint64_t type = attr->sample_type;
	struct rs_cursor cursor = rs_record_body(record);

	take_up_to_stack(&cursor, attr, sample);
	sample->user_stack = type & PERF_SAMPLE_STACK_USER ? take_stack(&cursor) : NO_BYTES;
	/* Most samples have none of the rest, and with a constant type this is only stores. */
	if (type & LATE_FIELDS)
		take_after_stack(&cursor, attr, type, sample);
	else
		take_after_stack(&cursor, attr, 0, sample);
	return cursor.failed ? -EBADMSG : 0;
}

int rs_sample_id_parse(const struct perf_event_attr *attr, const void *record,
		       struct rs_sample_id *where)
{
	const uint64_t type = attr->sample_type;
	struct rs_cursor cursor = rs_record_body(record);

	*where = RS_NOWHERE;
	if (rs_record_header(record).type == PERF_RECORD_SAMPLE) {
		uint64_t ip, addr;

		take_leading(&cursor, type, where, &ip, &addr);
	} else if (attr->sample_id_all) {
		rs_cursor_take(&cursor, cursor.left - rs_trailer_size(attr));
		take_task_and_time(&cursor, type, where);
		take_ids_and_cpu(&cursor, type, where);
		if (type & PERF_SAMPLE_IDENTIFIER)
			where->id = rs_cursor_u64(&cursor);
	}
	if (!cursor.failed)
		return 0;
	*where = RS_NOWHERE;
	return -EBADMSG;
}

bool rs_sample_counter(const struct perf_event_attr *attr, struct rs_bytes read, size_t index,
		       struct rs_counter *counter)
{
	const uint64_t format = attr->read_format;
	struct rs_cursor cursor = rs_cursor_over(read.data, read.size);

	/* The times follow a group's size, but a lone counter's value. */
	counter->value = rs_cursor_u64(&cursor);
	skip_read_times(&cursor, format);
	rs_cursor_take_array(&cursor, index, counter_size(format));
	if (format & PERF_FORMAT_GROUP)
		counter->value = rs_cursor_u64(&cursor);
	counter->id = rs_cursor_u64_if(&cursor, format & PERF_FORMAT_ID);
	return !cursor.failed;
}

size_t rs_trailer_size(const struct perf_event_attr *attr)
{
	if (!attr->sample_id_all)
		return 0;
	return (size_t)__builtin_popcountll(attr->sample_type & TRAILER_FIELDS) * sizeof(uint64_t);
}

void rs_trailer_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		    const struct rs_sample_id *where)
{
	const uint64_t type = attr->sample_id_all ? attr->sample_type : 0;

	if (type & PERF_SAMPLE_TID) {
		rs_buffer_put_u32(out, (uint32_t)where->pid);
		rs_buffer_put_u32(out, (uint32_t)where->tid);
	}
	if (type & PERF_SAMPLE_TIME)
		rs_buffer_put_u64(out, where->time);
	if (type & PERF_SAMPLE_ID)
		rs_buffer_put_u64(out, where->id);
	if (type & PERF_SAMPLE_STREAM_ID)
		rs_buffer_put_u64(out, where->stream_id);
	if (type & PERF_SAMPLE_CPU) {
		rs_buffer_put_u32(out, (uint32_t)where->cpu);
		rs_buffer_put_u32(out, 0);
	}
	if (type & PERF_SAMPLE_IDENTIFIER)
		rs_buffer_put_u64(out, where->id);
}

static uint8_t *put_word(uint8_t *at, uint64_t word)
{
	return mempcpy(at, &word, sizeof(word));
}

static uint8_t *put_stack(uint8_t *at, struct rs_bytes stack)
{
	const size_t padded = rs_round_up(stack.size, sizeof(uint64_t));

	at = put_word(at, padded);
	if (!padded)
		return at;
	put_word(at + padded - sizeof(uint64_t), 0);
	memcpy(at, stack.data, stack.size);
	return put_word(at + padded, stack.size);
}

static size_t copy_whole(const void *record, void *to)
{
	const size_t size = rs_record_header(record).size;

	memcpy(to, record, size);
	return size;
}

size_t rs_sample_trim(const struct perf_event_attr *attr, const void *record, void *to)
{
	struct perf_event_header header = rs_record_header(record);
	struct rs_cursor cursor = rs_record_body(record);
	struct rs_sample sample;

	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return copy_whole(record, to);
	take_up_to_stack(&cursor, attr, &sample);
	const size_t before = header.size - cursor.left;
	const struct rs_bytes stack = take_stack(&cursor);

	/* The kernel aligns a dump's size. One that is not aligned could grow here. */
	if (cursor.failed || (header.size - before - cursor.left) % sizeof(uint64_t))
		return copy_whole(record, to);
	uint8_t *end = put_stack(mempcpy(to, record, before), stack);

	end = mempcpy(end, cursor.at, cursor.left);
	header.size = (uint16_t)(end - (uint8_t *)to);
	memcpy(to, &header, sizeof(header));
	return header.size;
}

size_t rs_sample_copy_unwound(const struct perf_event_attr *attr, const void *record,
			      struct rs_bytes chain, void *to)
{
	struct perf_event_header header = rs_record_header(record);
	struct rs_cursor cursor = rs_record_body(record);
	struct rs_sample sample;

	take_before_chain(&cursor, attr, &sample);
	const size_t before = header.size - cursor.left;

	take_chain(&cursor, attr->sample_type);
	const struct rs_cursor middle = cursor;

	take_raw_and_branches(&cursor, attr, &sample);
	const size_t between = middle.left - cursor.left;

	take_user_registers(&cursor, attr, &sample);
	take_stack(&cursor);
	/* The chain's count takes the place of the dump's size, so there is always room for it. */
	const size_t kept = before + sizeof(uint64_t) + between + cursor.left;
	const size_t room = RS_RECORD_ALIGNED_MAX - rs_min(kept, RS_RECORD_ALIGNED_MAX);
	const size_t entries = rs_min(chain.size, room) / sizeof(uint64_t);
	uint8_t *end = put_word(mempcpy(to, record, before), entries);

	if (entries)
		end = mempcpy(end, chain.data, entries * sizeof(uint64_t));
	end = mempcpy(mempcpy(end, middle.at, between), cursor.at, cursor.left);
	const size_t size = (size_t)(end - (uint8_t *)to);
	const size_t padding = size <= RS_RECORD_ALIGNED_MAX ? -size % sizeof(uint64_t) : 0;

	memset(end, 0, padding);
	header.size = (uint16_t)(size + padding);
	memcpy(to, &header, sizeof(header));
	return header.size;
}

void rs_attr_make_unwound(struct perf_event_attr *attr)
{
	if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
		return;
	attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_USER);
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_regs_user = 0;
	attr->sample_stack_user = 0;
	attr->exclude_callchain_user = 0;
}

/* The ABI word comes just before the registers. */
static bool has_simd_block(struct rs_bytes registers)
{
	return registers.data &&
	       rs_cursor_u64(&(struct rs_cursor){ .at = registers.data - sizeof(uint64_t),
						  .left = sizeof(uint64_t) }) &
		       RS_REGS_ABI_SIMD;
}

static bool has_branch_counters(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & RS_BRANCH_COUNTERS;
}

bool rs_sample_has_newer_fields(const struct perf_event_attr *attr, const struct rs_sample *sample)
{
	return has_branch_counters(attr) || has_simd_block(sample->user_regs) ||
	       has_simd_block(sample->intr_regs);
}

static void copy_up_to(struct rs_buffer *out, struct rs_cursor *rest, const uint8_t *end)
{
	const size_t size = (size_t)(end - rest->at);

	rs_buffer_put(out, rs_cursor_take(rest, size), size);
}

static void copy_without_simd(struct rs_buffer *out, struct rs_cursor *rest,
			      struct rs_bytes registers)
{
	if (!has_simd_block(registers))
		return;
	copy_up_to(out, rest, registers.data - sizeof(uint64_t));
	rs_buffer_put_u64(out, rs_cursor_u64(rest) & ~RS_REGS_ABI_SIMD);
	copy_up_to(out, rest, registers.data + registers.size);
	skip_simd_registers(rest);
}

void rs_sample_put_without_newer_fields(struct rs_buffer *out, const struct perf_event_attr *attr,
					const void *record, const struct rs_sample *sample)
{
	struct rs_cursor rest = rs_cursor_over(record, rs_record_header(record).size);
	const size_t start = out->size;

	if (has_branch_counters(attr)) {
		copy_up_to(out, &rest, sample->branches.data + sample->branches.size);
		rs_cursor_take_array(&rest,
				     sample->branches.size / sizeof(struct perf_branch_entry),
				     sizeof(uint64_t));
	}
	copy_without_simd(out, &rest, sample->user_regs);
	copy_without_simd(out, &rest, sample->intr_regs);
	rs_buffer_put(out, rest.at, rest.left);
	rs_record_end(out, start);
}
