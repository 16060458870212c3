/* Records perf events, on threads of the library's, into a recording that perf opens. */
#ifndef RINGSPOOL_RECORDER_H
#define RINGSPOOL_RECORDER_H

#include <ringspool/common.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ringspool_target {
	/* The thread `id`, or the calling one, and the threads and processes that it starts. */
	RINGSPOOL_TARGET_THREAD = 0,
	/* The process `id`, or the calling one with the library's own threads, and its children. */
	RINGSPOOL_TARGET_PROCESS = 1,
	/* Whatever runs on `cpus`, or on all CPUs. */
	RINGSPOOL_TARGET_CPUS = 2
};

enum ringspool_recorder_flag {
	/* No samples are taken until ringspool_recorder_enable. */
	RINGSPOOL_START_DISABLED = 1 << 0,
	/* A flight recorder: the rings keep the newest samples until a snapshot, or the end. */
	RINGSPOOL_OVERWRITE = 1 << 1,
	/* Nothing is compressed, not even when the disk is too slow. */
	RINGSPOOL_NO_COMPRESSION = 1 << 2,
	/* Stack dumps are unwound at once, and only the call chains are written. */
	RINGSPOOL_UNWIND = 1 << 3
};

/* Each field is spelled as, and defaults as, the option of `ringspool record` beside it. */
struct ringspool_recorder_options {
	size_t size;
	const char *output;     /* -o */
	const char *events;     /* -e, with commas between events */
	const char *call_graph; /* --call-graph */
	const char *cpus;       /* -C */
	const char *threads;    /* --threads */
	ringspool_notice_fn *notice;
	void *notice_context;
	uint64_t frequency;        /* -F */
	uint64_t period;           /* -c */
	uint64_t ring_size;        /* -m, in bytes */
	uint64_t max_size;         /* --max-size, in bytes */
	uint32_t target;           /* enum ringspool_target */
	int32_t id;                /* of the thread or process */
	int32_t compression_level; /* -z */
	uint32_t flags;            /* enum ringspool_recorder_flag */
	uint64_t backlog;          /* --backlog, in bytes */
};

/* The caller sets `size`, and the library the rest. */
struct ringspool_summary {
	size_t size;
	uint64_t samples;
	uint64_t lost_samples;
	uint64_t bytes_written;
	uint32_t finished;      /* nonzero if all of the recording is on the disk */
	uint32_t loss_is_exact; /* zero if the kernel gave only a lower bound */
	uint64_t backlog_peak;  /* bytes */
};

struct ringspool_recorder;

/*
 * Returns 0 once the recording runs. `options` may be NULL, and need not outlive the call. An
 * earlier recording at the same path is renamed to PATH.old. Every recorder that starts must be
 * stopped, in the process that started it, even if it has ended by itself.
 */
RINGSPOOL_API int ringspool_recorder_start(const struct ringspool_recorder_options *options,
					   struct ringspool_recorder **recorder,
					   struct ringspool_error *error);

/* For any thread. Both have taken effect on return, and do nothing once the recording has ended. */
RINGSPOOL_API void ringspool_recorder_enable(struct ringspool_recorder *recorder);
RINGSPOOL_API void ringspool_recorder_disable(struct ringspool_recorder *recorder);

/* For any thread. With RINGSPOOL_OVERWRITE, has the rings saved, and does not wait for that. */
RINGSPOOL_API void ringspool_recorder_snapshot(struct ringspool_recorder *recorder);

/*
 * Finishes the recording and frees the recorder, on which no other call may be under way. Returns
 * 0, or what made the recording fail at any time, such as -ENOSPC. `summary`, which may be NULL, is
 * filled in either way.
 */
RINGSPOOL_API int ringspool_recorder_stop(struct ringspool_recorder *recorder,
					  struct ringspool_summary *summary,
					  struct ringspool_error *error);

#ifdef __cplusplus
}
#endif

#endif
