#include "core/format/metadata.h"

static void put_metadata(struct rs_buffer *out, const struct rs_metadata *metadata)
{
	struct rs_metadata stored = *metadata;

	stored.magic = RS_METADATA_MAGIC;
	stored.version = stored.version ?: RS_FORMAT_VERSION;
	rs_buffer_put(out, &stored, sizeof(stored));
}

void rs_metadata_set(struct rs_header *header, const struct rs_metadata *metadata)
{
	put_metadata(rs_header_set_feature(header, RS_FEATURE_RINGSPOOL), metadata);
}

void rs_metadata_put_record(struct rs_buffer *out, const struct rs_metadata *metadata)
{
	const size_t start = rs_record_begin(out, RS_RECORD_FINISHED_INIT, 0);

	put_metadata(out, metadata);
	rs_record_end(out, start);
}

bool rs_metadata_get(const struct rs_header *header, struct rs_metadata *metadata)
{
	const struct rs_buffer *section = &header->features[RS_FEATURE_RINGSPOOL];

	*metadata = (struct rs_metadata){ 0 };
	if (header->has_feature[RS_FEATURE_RINGSPOOL] && section->size)
		memcpy(metadata, section->data, rs_min(section->size, sizeof(*metadata)));
	if (metadata->magic == RS_METADATA_MAGIC)
		return true;
	*metadata = (struct rs_metadata){ 0 };
	return false;
}

void rs_metadata_add_counts(struct rs_metadata *sum, const struct rs_metadata *part)
{
	/* After a gap between segments, no one time stands for when the events were on. */
	if (!sum->enabled.last)
		sum->enabled.first = part->enabled.first;
	else if (part->enabled.first - sum->enabled.last + RS_MILLISECOND > 2 * RS_MILLISECOND)
		sum->enabled.first = 0;
	sum->enabled.last = rs_max(sum->enabled.last, part->enabled.last);
	sum->overwritten_until = rs_max(sum->overwritten_until, part->overwritten_until);
	sum->dropped_samples += part->dropped_samples;
	sum->lost_task_records += part->lost_task_records;
	rs_stack_counts_add(&sum->stacks, &part->stacks);
	sum->privileged_execs += part->privileged_execs;
	rs_counter_times_add(&sum->counters, part->counters);
}
