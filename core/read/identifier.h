/* Finds each record's event and `where`. Quick for a run of samples from one ring. */
#ifndef RS_READ_IDENTIFIER_H
#define RS_READ_IDENTIFIER_H

#include "core/read/reader.h"

/* Offsets within a sample; 0 for a field that it lacks. */
struct rs_sample_offsets {
	uint8_t time;
	uint8_t id;
	uint8_t stream_id;
	uint8_t task;
	uint8_t cpu;
	uint8_t end; /* of the last of them */
};

/* For one thread. Set `header`, and zero the rest. */
struct rs_identifier {
	const struct rs_header *header;
	/* Of the last sample, if that had an event. */
	const struct rs_header_event *event;
	uint64_t id;
	struct rs_sample_offsets places;
	bool reusable; /* every sample with that id has that event */
};

/* The general case of rs_identify(). */
void rs_identify_anew(struct rs_identifier *identifier, struct rs_record *record);

/* The value at `place`, which the caller has checked, or `otherwise` if there is none. */
#define RS_FIELD_AT(type, record, place, shift, otherwise)                                         \
	({                                                                                         \
		type value_ = (otherwise);                                                         \
		if (place)                                                                         \
			memcpy(&value_, (const uint8_t *)(record)->bytes + (place) + (shift),      \
			       sizeof(value_));                                                    \
		value_;                                                                            \
	})

/* Fills the record's event and `where`. */
static inline void rs_identify(struct rs_identifier *identifier, struct rs_record *record)
{
	const struct rs_sample_offsets *places = &identifier->places;

	if (record->header.type != PERF_RECORD_SAMPLE || !identifier->reusable ||
	    record->header.size < places->end ||
	    RS_FIELD_AT(uint64_t, record, places->id, 0, 0) != identifier->id) {
		rs_identify_anew(identifier, record);
		return;
	}
	record->event = identifier->event;
	record->where.id = identifier->id;
	record->where.time = RS_FIELD_AT(uint64_t, record, places->time, 0, 0);
	record->where.stream_id = RS_FIELD_AT(uint64_t, record, places->stream_id, 0, 0);
	record->where.pid = RS_FIELD_AT(int32_t, record, places->task, 0, -1);
	record->where.tid = RS_FIELD_AT(int32_t, record, places->task, sizeof(int32_t), -1);
	record->where.cpu = RS_FIELD_AT(int32_t, record, places->cpu, 0, -1);
}

#endif
