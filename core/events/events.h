/*
 * From what the user typed to the attrs that the kernel is asked for. Keeps nothing open.
 * Functions that return int give 0 or a negative errno. One thread at a time may use an rs_events.
 */
#ifndef RS_EVENTS_EVENTS_H
#define RS_EVENTS_EVENTS_H

#include "core/base/cpumask.h"
#include "core/events/sampling.h"
#include "core/format/header.h"

/* The ring that an event writes to. */
enum rs_ring_kind {
	RS_RING_SAMPLES,
	RS_RING_OVERWRITE, /* samples, written backward, the oldest overwritten */
	RS_RING_TASKS,     /* the dummy event's task and mapping records */
	RS_RING_TRIGGER,   /* --switch-output-event: wakes a worker, and is not recorded */
	RS_RING_KINDS,
};

/* An event's own terms and modifiers, which are applied once every option is known. */
struct rs_event_terms {
	uint64_t frequency;
	uint64_t period;
	bool rate_is_default; /* from a sysfs alias, so -F and -c win */
	struct rs_call_graph call_graph;
	enum rs_choice branches;
	uint64_t branch_filter;
	enum rs_choice inherit;
	enum rs_choice overwrite;
	bool levels_named; /* :u, :k or :h */
	bool guests_named; /* :G or :H */
	bool most_precise; /* :P */
	bool sample_read;  /* :S */
	bool weak_group;   /* :W */
	bool renamed;      /* name= */
};

struct rs_event {
	char *name;
	struct perf_event_attr attr;
	enum rs_ring_kind ring;
	size_t leader; /* index of its group's leader; its own if it stands alone */
	char *filter;  /* or NULL */
	bool exclude_self;
	bool has_cpus; /* its PMU exists on `cpus` alone */
	struct rs_cpumask cpus;
	char *tracepoint; /* "system:name", whatever the event is called; or NULL */
	struct rs_event_terms terms;
};

/* The facts about the target that the attrs depend on. */
struct rs_event_scope {
	bool cpu_wide;       /* -a, -C or -G */
	bool per_thread;     /* rings belong to tasks */
	bool attached;       /* -p, -t or -u */
	bool enable_on_exec; /* a command that we start */
	bool start_disabled; /* -D: exec enables the dummy event alone */
};

/* Zeroed means empty. */
struct rs_events {
	struct rs_event *list;
	size_t count;
	size_t capacity;
	size_t latest;         /* index of the first event that the latest parse added */
	bool strict_frequency; /* as configured */
	bool clock_named;      /* by -k or --no-clockid */
};

/* Appends an event that is zeroed but for its size and leader. NULL when out of memory. */
struct rs_event *rs_events_append(struct rs_events *events);

/* Replaces the name, which the arguments may refer to. */
int rs_event_set_name(struct rs_event *event, struct ringspool_error *error, const char *format,
		      ...) RS_PRINTF(3, 4);

/* Adds what one -e (or, with `trigger`, one --switch-output-event) names. */
int rs_events_parse(struct rs_events *events, const char *text, bool trigger,
		    struct ringspool_error *error);

/* --filter and --exclude-perf, for the events of the latest parse, which must be tracepoints. */
int rs_events_filter(struct rs_events *events, const char *filter, struct ringspool_error *error);
int rs_events_exclude_self(struct rs_events *events, struct ringspool_error *error);

/*
 * Completes every attr but for its watermark: adds the default event if none was named, and
 * the dummy event after the recorded ones. Triggers come last, and a group's members follow their
 * leader. Every leader starts disabled, and all events have the same sample_id trailer. Call once.
 */
int rs_events_configure(struct rs_events *events, const struct rs_sampling *sampling,
			const struct rs_event_scope *scope, const struct rs_notices *notices,
			struct ringspool_error *error);

/*
 * Call it after the kernel refused events->list[index] with `code`. If an optional feature is the
 * cause, it drops that from every event concerned and returns true: the caller opens all again.
 * Otherwise fills `error` with the cause and the remedy. It finds the cause by opening variants
 * of the event, disabled and for a moment.
 */
bool rs_events_step_down(struct rs_events *events, size_t index, int code,
			 const struct rs_event_scope *scope, const struct rs_notices *notices,
			 struct ringspool_error *error);

/* Sets the features that follow from the events: tracing data, groups, PMUs, branch stacks. */
int rs_events_describe(const struct rs_events *events, struct rs_header *header,
		       struct ringspool_error *error);

void rs_events_deinit(struct rs_events *events);

#endif
