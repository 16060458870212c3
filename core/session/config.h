/* Everything that a recording can be asked to do. Zeroed means the defaults. */
#ifndef RS_SESSION_CONFIG_H
#define RS_SESSION_CONFIG_H

#include "core/events/events.h"
#include "core/output/config.h"
#include "core/source/source.h"
#include "core/source/target.h"
#include "core/store/symbol_store.h"
#include "core/topology/plan.h"

#include <signal.h>

#define RS_MOST_RING_SIZE (64 * RS_GIB)
#define RS_MOST_COMPRESSION 22
/*
 * What --unwind implies. A larger dump costs only room in the rings; docs/recording.md has the
 * figures.
 */
#define RS_UNWIND_CALL_GRAPH "dwarf,32768"

enum rs_io_path {
	RS_IO_AUTO,
	RS_IO_ZERO_COPY,
	RS_IO_STAGED,
	RS_IO_SYNC,
};

/* "auto", "zero-copy", "staged" or "sync". */
static inline const char *rs_io_path_name(enum rs_io_path path)
{
	static const char *const names[] = { "auto", "zero-copy", "staged", "sync" };

	return names[path];
}

/* Nanoseconds from the start. An `end` of 0 is no end. */
struct rs_time_interval {
	uint64_t start;
	uint64_t end;
};

/* The recorder borrows all that this points to, and the config itself, until it is destroyed. */
struct rs_record_config {
	struct rs_events *events; /* parsed, perhaps empty; the recorder configures them */
	struct rs_sampling sampling;
	struct rs_target target;
	char *const *command;         /* the workload's argv, or NULL */
	const sigset_t *command_mask; /* its signal mask; NULL for the calling thread's */
	char *const *command_line;    /* for the header, or NULL */

	struct rs_output_config output;
	const char *threads; /* --threads, or NULL */
	enum rs_io_path io;
	uint64_t ring_size;    /* -m, in bytes */
	int compression_level; /* 0 for none */
	bool unwind;           /* turn stack dumps into call chains before they are written */
	bool no_compression;   /* not even when the backlog grows */
	bool has_backlog;      /* otherwise its size follows from the available memory */
	uint64_t backlog;
	int realtime_priority; /* -r */
	bool keep_fd_limit;    /* in another's program, where a higher one could break select() */
	enum rs_symbols_mode symbols;
	unsigned int synth_left_out; /* enum rs_synth_part */

	const char *control;                      /* "fifo:CTL[,ACK]" or "fd:CTL[,ACK]", or NULL */
	bool start_disabled;                      /* any -D but 0 */
	const struct rs_time_interval *intervals; /* when -D enables the events, in order */
	size_t interval_count;
	uint64_t duration; /* nanoseconds */

	struct rs_notices notices;
	/* Makes the rings in place of the kernel; `events` and `target` are then unused. */
	int (*make_source)(void *context, const struct rs_plan *plan, struct rs_source **source,
			   struct ringspool_error *error);
	void *source_context;
	bool no_ring_direct; /* its rings stand in for ones that O_DIRECT cannot read */
};

#endif
