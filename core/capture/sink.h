/* A sink is one write path: how a ring's records become a writer's batches. For one worker. */
#ifndef RS_CAPTURE_SINK_H
#define RS_CAPTURE_SINK_H

#include "core/capture/writer.h"
#include "core/unwind/live.h"

enum rs_take {
	RS_TAKE_SOME,     /* at least one record */
	RS_TAKE_BUSY,     /* none until a write retires */
	RS_TAKE_NO_QUOTA, /* none until the quota grows */
	RS_TAKE_WAITING,  /* none until the unwinder is ready for the next sample */
};

struct rs_sink;

/* None of these blocks or fails: errors show in the writer's spool. */
struct rs_sink_ops {
	/* Takes records from a ring that has some left in the current pass. */
	enum rs_take (*take)(struct rs_sink *sink, struct rs_ring *ring);
	/* Follows a pass's last take at once. */
	void (*end_pass)(struct rs_sink *sink);
	/* No more takes for now. */
	void (*pause)(struct rs_sink *sink);
	/* Pushes all that was taken. After the `last` flush of a file, the next may begin. */
	void (*flush)(struct rs_sink *sink, bool last);
	/* For a sink that borrows, with an idle writer: pads the file to a block boundary. */
	void (*align)(struct rs_sink *sink);
	void (*destroy)(struct rs_sink *sink);
};

struct rs_sink {
	const struct rs_sink_ops *ops;
	struct rs_writer *writer;
	bool borrows; /* its writes point into the rings */
};

#define RS_STAGED_BUFFERS 3
#define RS_LEAST_STAGED_BUFFER (512 * RS_KIB)
#define RS_MOST_STAGED_BUFFER (4 * RS_MIB)

struct rs_staging {
	size_t buffer_size;
	int compression_level;             /* 0 for none */
	bool whole_frames;                 /* each write stands alone, as a shared stream needs */
	const struct rs_header *header;    /* for trimming stack dumps */
	struct rs_live_unwinder *unwinder; /* or NULL */
};

/* Each gives NULL when out of memory. */

/* Writes point into the rings, which are released as they retire. */
struct rs_sink *rs_zero_copy_sink_create(struct rs_writer *writer);
/* The same for one ring and O_DIRECT: whole blocks go from the ring to the device. */
struct rs_sink *rs_direct_sink_create(struct rs_writer *writer);
/*
 * Records are copied or compressed into buffers of the sink's, and released at once. The buffers
 * take no memory until they are used. The caller sets the depth of the writer to RS_STAGED_BUFFERS.
 */
struct rs_sink *rs_staged_sink_create(struct rs_writer *writer, const struct rs_staging *staging);

/*
 * Makes a staged sink that was created without compression begin or cease to compress. Returns
 * false if it cannot do so yet.
 */
bool rs_staged_sink_compress(struct rs_sink *sink, bool on);

static inline struct rs_mark rs_span_mark(const struct rs_ring *ring, size_t size)
{
	return rs_mark_make(RS_MARK_SPAN, ring->number, (uint32_t)size);
}

static inline size_t rs_ring_next_size(const struct rs_ring *ring)
{
	return rs_ring_header(ring, ring->claimed)->size;
}

/*
 * The most bytes of records, up to `room`, that the quota lets the next span have beside `extra`
 * other bytes. 0 if that is less than the next record.
 */
static inline size_t rs_sink_quota(struct rs_sink *sink, const struct rs_ring *ring, size_t room,
				   size_t extra)
{
	const uint64_t wanted = rs_min(room, rs_ring_claimable(ring));
	const uint64_t allowed = rs_writer_reserve(sink->writer, wanted + extra);

	return allowed >= extra + rs_ring_next_size(ring) ? allowed - extra : 0;
}

/* The most that one write takes from a ring, so that the ring is released bit by bit. */
static inline size_t rs_write_size(size_t ring_size)
{
	return rs_min(rs_max(ring_size / 2, 64 * RS_KIB), 2 * RS_MIB);
}

#endif
