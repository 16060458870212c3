/* How a recording is going, or how it went. */
#ifndef RS_SESSION_STATUS_H
#define RS_SESSION_STATUS_H

#include "core/base/histogram.h"
#include "core/capture/counts.h"
#include "core/output/segment_list.h"
#include "core/session/config.h"

enum rs_end_reason {
	RS_END_NOT_YET,
	RS_END_WORKLOAD,  /* the command exited */
	RS_END_TARGETS,   /* the tasks that we attached to have gone */
	RS_END_REQUESTED, /* a signal, a `stop` command or a call */
	RS_END_DURATION,
	RS_END_MAX_SIZE,
	RS_END_FAILURE,
};

struct rs_worker_status {
	const struct rs_worker_plan *plan;
	size_t rings;
	struct rs_counts counts;
	enum rs_io_path io;
	bool direct;                /* its file is written with O_DIRECT */
	uint64_t ring_direct_bytes; /* went from the ring to the device with no CPU copy */
};

enum rs_event_outcome {
	RS_EVENT_FIRED,
	RS_EVENT_DID_NOT_OCCUR,
	RS_EVENT_TOO_RARE, /* it ended before its first period was over */
	RS_EVENT_HAD_NO_COUNTER,
	RS_EVENT_HAD_NO_INTERRUPT, /* it counted for many periods, and no sample came */
};

struct rs_event_status {
	const char *name;
	enum rs_event_outcome outcome;
	uint64_t count;
	struct rs_counter_times times; /* 0 unless it needs a hardware counter */
};

struct rs_backlog_status {
	uint64_t limit, used, peak; /* bytes */
};

struct rs_record_status {
	enum rs_end_reason end;
	bool finished; /* the header is final and everything is on the disk */
	bool shipping; /* only --on-segment is still at work */
	char output[sizeof(
		struct rs_sibling)]; /* the recording's path, or that of its newest segment */
	enum rs_io_path io;
	bool stepped_up_to_compression;
	struct rs_backlog_status backlog;
	uint64_t elapsed; /* nanoseconds */
	uint64_t ring_size;
	bool ever_enabled;
	struct rs_counts counts; /* bytes_written includes headers, data.meta and symbols */
	bool loss_is_exact;      /* otherwise a lower bound, as it is while the recording runs */
	bool writes_lost;        /* by the disk, so fewer samples are there than were written */
	bool rings_filled;       /* otherwise a loss has another cause */
	struct rs_cpumask lossy_cpus;
	struct rs_cpumask uncovered_cpus;
	uint64_t privileged_execs;        /* set-uid or set-cap programs, which are not sampled */
	struct rs_counter_times counters; /* up to the end of the last finished segment */
	const struct rs_event_status *events; /* filled in at the end */
	size_t event_count;
	uint64_t segments;
	uint64_t snapshots;
	uint64_t bytes_on_disk; /* of the window, if there is one */
	uint64_t window;        /* nanoseconds from the oldest sample on the disk to the newest */
	struct rs_retention_totals retention;
	uint64_t shipping_failures;
	struct rs_symbol_store_totals symbols;
	struct rs_histogram write_latency; /* nanoseconds; filled in at the end */
	int workload_status; /* as a shell gives it; 0 if there was none or we ended it */
	const struct rs_worker_status *workers;
	size_t worker_count;
};

/* Without the symbols, which do not grow with time. */
static inline uint64_t rs_bytes_per_hour(const struct rs_record_status *status)
{
	const uint64_t bytes = status->counts.bytes_written - status->symbols.bytes;

	return (uint64_t)((double)bytes * 3600 * RS_SECOND /
			  (double)rs_max(status->elapsed, RS_MILLISECOND));
}

#endif
