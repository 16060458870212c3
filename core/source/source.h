/* Where records come from: a set of mapped rings, filled by the kernel or by a benchmark. */
#ifndef RS_SOURCE_SOURCE_H
#define RS_SOURCE_SOURCE_H

#include "core/events/events.h"
#include "core/format/metadata.h"

struct rs_source_ring {
	enum rs_ring_kind kind;
	size_t worker; /* index in the plan */
	int cpu;       /* -1 if the ring belongs to a task */
	struct perf_event_mmap_page *page;
	uint8_t *data;
	size_t size; /* a power of two */
	/*
	 * Poll any one of these for the ring's wake-ups. An fd reports POLLHUP once its task exits.
	 */
	const int *fds;
	size_t fd_count;
	bool outlives_tasks; /* there is one fd, on the recorder itself, so it never hangs up */
	uint64_t id;         /* of one event that writes here */
};

/* What one open event has lost since it was opened. */
struct rs_source_loss {
	size_t ring; /* index in the source */
	uint64_t id;
	uint64_t lost;
};

/* What the kernel has counted for an event since it was opened. */
struct rs_event_totals {
	uint64_t count;
	uint64_t lost;
	struct rs_counter_times times;
	bool failed; /* it is pinned, and the kernel has given up finding it a counter */
};

struct rs_source;

/*
 * Any thread may call `track`, `enable` and `repeat`, but the caller must serialize the three with
 * a lock. The others are for the I/O thread while it runs, and for the main thread before and
 * after. All but `destroy` may overlap with those three. Operations that return int give 0 or a
 * negative errno.
 */
struct rs_source_ops {
	/* Adds the recorded events, with their ids, and the features that follow from them. */
	int (*describe)(struct rs_source *source, struct rs_header *header,
			struct ringspool_error *error);
	/* Enables or disables the dummy event, which writes the task and mapping records. */
	int (*track)(struct rs_source *source, bool on);
	/*
	 * Enables or disables the named event (-ENOENT if unknown). NULL means all but the dummy.
	 */
	int (*enable)(struct rs_source *source, const char *name, bool on);
	/*
	 * Repeats the last `enable` of each event, for threads that were forking then. May be NULL.
	 */
	int (*repeat)(struct rs_source *source);
	/* Visits each event that lost anything. -EOPNOTSUPP if the kernel keeps no such count. */
	int (*read_loss)(struct rs_source *source,
			 void (*visit)(void *context, const struct rs_source_loss *loss),
			 void *context);
	/* Of the event with this index in the header, over all tasks and CPUs. May be NULL. */
	struct rs_event_totals (*read_totals)(struct rs_source *source, size_t event);
	/* The CPUs that hotplug has so far left unmonitored for some time. Called once a second. */
	void (*uncovered)(struct rs_source *source, struct rs_cpumask *cpus);
	void (*destroy)(struct rs_source *source);
};

struct rs_source {
	const struct rs_source_ops *ops;
	struct rs_source_ring *rings;
	size_t ring_count;
	/* On the wall clock: when events were first turned on, and when all went off, or 0. */
	_Atomic uint64_t enabled_time, disabled_time;
};

#endif
