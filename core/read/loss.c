#include "core/read/loss.h"

#include "core/format/metadata.h"
#include "core/format/task_records.h"

/* On LOST_SAMPLES: a BPF filter dropped them, as it was asked to. */
#define MISC_FILTERED (1 << 15)

/* A LOST record names its event even when it has no trailer. */
static const struct rs_header_event *event_of_lost(const struct rs_header *header,
						   const struct rs_record *record)
{
	struct rs_cursor body = rs_record_body(record->bytes);
	const struct rs_map_entry *entry = rs_map_find(&header->event_by_id, rs_cursor_u64(&body));

	return entry ? &header->events[entry->number] : record->event;
}

struct rs_loss rs_loss_of(const struct rs_header *header, const struct rs_record *record)
{
	const bool is_total = record->header.type == PERF_RECORD_LOST_SAMPLES &&
			      !(record->header.misc & MISC_FILTERED);
	struct rs_loss loss = { 0 };

	if ((!is_total && record->header.type != PERF_RECORD_LOST) ||
	    rs_lost_parse(record->bytes, &loss.count))
		return (struct rs_loss){ 0 };
	loss.event = is_total ? record->event : event_of_lost(header, record);
	if (loss.event && rs_is_dummy(&loss.event->attr))
		loss.kind = is_total ? RS_LOSS_TASK_TOTAL : RS_LOSS_TASKS;
	else if (is_total && record->where.time &&
		 record->where.tid != -1) /* a total has no task */
		loss.kind = RS_LOSS_HARDWARE;
	else
		loss.kind = is_total ? RS_LOSS_TOTAL : RS_LOSS_SAMPLES;
	return loss;
}

/* A LOST record comes after its loss, so a segment's first may tell of the segment before. */
static bool is_settled_segment(const struct rs_header *header, struct rs_metadata *metadata)
{
	const uint32_t settled = RS_METADATA_SEGMENT | RS_METADATA_FINISHED;

	return rs_metadata_get(header, metadata) && header->has_feature[RS_FEATURE_DIR_FORMAT] &&
	       (metadata->flags &
		(settled | RS_METADATA_REPAIRED | RS_METADATA_LOSS_LOWER_BOUND)) == settled;
}

enum rs_loss_kind rs_loss_sample_kind(const struct rs_header *header,
				      const struct rs_loss_sums *sums)
{
	struct rs_metadata metadata;

	return sums->of[RS_LOSS_TOTAL] || is_settled_segment(header, &metadata) ? RS_LOSS_TOTAL
										: RS_LOSS_SAMPLES;
}

uint64_t rs_lost_task_records(const struct rs_header *header, const struct rs_loss_sums *sums)
{
	struct rs_metadata metadata;

	if (is_settled_segment(header, &metadata) ||
	    (rs_metadata_get(header, &metadata) && metadata.lost_task_records))
		return metadata.lost_task_records;
	return sums->of[sums->of[RS_LOSS_TASK_TOTAL] ? RS_LOSS_TASK_TOTAL : RS_LOSS_TASKS];
}
