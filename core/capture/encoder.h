/*
 * Gathers records into an input buffer, with their stack dumps trimmed or unwound, and perhaps
 * compresses it. An input buffer holds whole records, so that a file can be cut wherever one ends.
 * For one worker.
 */
#ifndef RS_CAPTURE_ENCODER_H
#define RS_CAPTURE_ENCODER_H

#include "core/capture/ring.h"
#include "core/unwind/live.h"

/* The most that an input buffer becomes: one compressed record, or two for the very largest sample.
 */
#define RS_ENCODED_MAX (2 * 64 * RS_KIB)
/* The most that it grows by when it does not compress. */
#define RS_ENCODED_GROWTH 1024

struct rs_encoder;

struct rs_encoded {
	size_t size;
	uint64_t samples;
	int error; /* if set, the samples are lost */
};

/* `level` may be 0, and `unwinder` NULL. Gives NULL when out of memory. */
struct rs_encoder *rs_encoder_create(int level, const struct rs_header *header,
				     struct rs_live_unwinder *unwinder);
void rs_encoder_destroy(struct rs_encoder *encoder);

/*
 * Claims and releases up to `most` bytes of the ring's records. Returns false if the input buffer
 * has to be emitted first, or if the next sample is waiting for the unwinder.
 */
bool rs_encoder_take(struct rs_encoder *encoder, struct rs_ring *ring, size_t most);
bool rs_encoder_is_waiting(const struct rs_encoder *encoder);
void rs_encoder_end_pass(struct rs_encoder *encoder);

/* Bytes in the input buffer. */
size_t rs_encoder_pending(const struct rs_encoder *encoder);
bool rs_encoder_frame_open(const struct rs_encoder *encoder);
/* Abandons the open frame, so that the next input buffer can begin another file. */
void rs_encoder_restart(struct rs_encoder *encoder);

/* Puts the input buffer, even an empty one, into the RS_ENCODED_MAX bytes at `to`. */
struct rs_encoded rs_encoder_emit(struct rs_encoder *encoder, bool end_frame, uint8_t *to);

#endif
