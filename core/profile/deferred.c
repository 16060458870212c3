#include "core/profile/deferred.h"

/* The buffer has a struct rs_record before the bytes of each sample. */
int rs_deferred_hold(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	struct rs_map_entry *entry =
		rs_map_insert(&aggregator->deferred, (uint32_t)record->where.tid);

	if (!entry || (!entry->pointer && !(entry->pointer = calloc(1, sizeof(struct rs_buffer)))))
		return -ENOMEM;
	rs_buffer_put(entry->pointer, record, sizeof(*record));
	rs_buffer_put(entry->pointer, record->bytes, record->header.size);
	return rs_buffer_status(entry->pointer);
}

/* A sample that has another cookie has lost its user part, and is counted without one. */
static int count_deferred(struct rs_aggregator *aggregator, struct rs_buffer *samples,
			  uint64_t cookie, struct rs_bytes chain)
{
	struct rs_record record;
	struct rs_sample sample;
	int result = 0;

	for (size_t at = 0; !result && samples && at < samples->size;
	     at += sizeof(record) + record.header.size) {
		uint64_t own_cookie = 0;

		memcpy(&record, samples->data + at, sizeof(record));
		record.bytes = samples->data + at + sizeof(record);
		rs_sample_parse(&record.event->attr, record.bytes, &sample);
		rs_chain_is_deferred(sample.callchain, &own_cookie);
		aggregator->resolver.deferred =
			own_cookie == cookie ? chain : (struct rs_bytes){ 0 };
		result = rs_aggregator_count_sample(aggregator, &record, &sample);
	}
	aggregator->resolver.deferred = (struct rs_bytes){ 0 };
	if (samples)
		rs_buffer_deinit(samples);
	return result;
}

int rs_deferred_join(struct rs_aggregator *aggregator, const struct rs_record *record)
{
	const struct rs_map_entry *entry =
		rs_map_find(&aggregator->deferred, (uint32_t)record->where.tid);
	struct rs_cursor body = rs_record_body(record->bytes);
	const uint64_t cookie = rs_cursor_u64(&body), count = rs_cursor_u64(&body);
	const uint8_t *addresses = rs_cursor_take_array(&body, count, sizeof(uint64_t));

	return entry ? count_deferred(aggregator, entry->pointer, cookie,
				      (struct rs_bytes){ addresses,
							 addresses ? count * sizeof(uint64_t) : 0 })
		     : 0;
}

int rs_deferred_end(struct rs_aggregator *aggregator)
{
	int result = 0;

	rs_map_for_each (entry, &aggregator->deferred)
		result = count_deferred(aggregator, entry->pointer, 0, (struct rs_bytes){ 0 })
				 ?: result;
	rs_map_free_pointers(&aggregator->deferred);
	return result;
}

void rs_deferred_deinit(struct rs_map *deferred)
{
	rs_map_for_each (entry, deferred)
		if (entry->pointer)
			rs_buffer_deinit(entry->pointer);
	rs_map_free_pointers(deferred);
}
