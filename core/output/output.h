/*
 * Where a recording goes: a directory or a series of them, a single file, a stream, or nowhere.
 * Nothing outside this folder asks which. One thread at a time may call an output. While samples
 * flow that is the I/O thread, since any call may wait for the disk.
 *
 * Functions that return int give 0 or a negative errno, which is RS_NO_ROOM if the cap or the
 * budget has no room.
 */
#ifndef RS_OUTPUT_OUTPUT_H
#define RS_OUTPUT_OUTPUT_H

#include "core/base/loop.h"
#include "core/format/metadata.h"
#include "core/output/budget.h"
#include "core/output/closed_file.h"
#include "core/store/symbol_store.h"
#include "uring/pipe_writer.h"

/* The error for an output that someone has deleted. No file system gives it. */
#define RS_OUTPUT_REMOVED (-EIDRM)

struct rs_output_setup {
	const struct rs_output_config *config;
	const struct rs_notices *notices;
	struct rs_loop *loop; /* turns while the output waits for a long job */
	bool has_trigger;     /* there is a --switch-output-event */
	bool has_overwrite;
	bool sync; /* do not try io_uring */
	int compression_level;
	enum rs_symbols_mode symbols;
};

enum rs_records_kind {
	RS_RECORDS_OPENING, /* what the newest segment starts with, or a snapshot's state dump */
	RS_RECORDS_TASKS,   /* from the rings; every open segment gets them */
	RS_RECORDS_ROUND,   /* a FINISHED_ROUND, which is never compressed */
};

/* What a segment ends with, once the workers have left it. */
struct rs_ending {
	const struct rs_header *header; /* without the metadata */
	struct rs_metadata metadata;
	struct rs_buffer records; /* the loss totals */
	const struct rs_closed_file *files;
	const struct rs_kernel_addresses *kernel_addresses; /* of all the samples, or NULL */
	bool last;

	bool whole;       /* set by the output: stock perf opens it, even after an error */
	bool writes_lost; /* and the disk has lost some of what it had accepted */
};

struct rs_output;

/* The operations after `close` may be NULL. */
struct rs_output_ops {
	/*
	 * Begins the first segment or the next. `ending_room` bytes of last records are sure to
	 * fit.
	 */
	int (*open)(struct rs_output *output, const struct rs_header *header, size_t workers,
		    uint64_t ending_room);
	/* Adds whole records, or none of them. */
	int (*append)(struct rs_output *output, enum rs_records_kind kind, const void *records,
		      size_t size);
	void (*destroy)(struct rs_output *output);
	/* Finishes and syncs the oldest open segment. */
	int (*close)(struct rs_output *output, struct rs_ending *ending);

	/* Makes the segment that was opened last visible under the output's name. */
	int (*publish)(struct rs_output *output);
	/* Removes it instead, after `open` or `publish` has failed. */
	void (*abandon)(struct rs_output *output);
	/* The recording has started, so earlier recordings may now be renamed or dropped. */
	void (*commit)(struct rs_output *output);
	/* The workers have left the older of two open segments, and it takes no more records. */
	void (*seal)(struct rs_output *output);
	/* Called once a second. Fails if the output cannot go on. */
	int (*tend)(struct rs_output *output);
	/* While `on`, each finished segment is set aside, those that exist included. */
	void (*set_aside)(struct rs_output *output, bool on);
};

struct rs_output {
	struct rs_budget budget; /* first, since it starts on a cache line */
	const struct rs_output_ops *ops;
	struct rs_output_setup setup;

	/* What this kind of output can do, and what it needs. */
	bool rotates;
	bool takes_stdout;
	bool needs_rounds; /* workers share one stream, which a reader sorts round by round */
	bool may_stall;    /* so a backlog is of use */
	bool may_compress; /* its readers take compressed records that nobody asked for */
	struct rs_pipe_writer *pipe_writer; /* which all workers write through, or NULL */
	int uring_error;                    /* why that has no io_uring, if it wanted one */

	/* Of the segment that was opened last. */
	int directory;    /* or -1 */
	const int *files; /* one for each worker, or NULL if they all write to `shared_file` */
	int shared_file;
	int symbols_directory;         /* where a symbol store can keep its folder, or -1 */
	struct rs_symbol_store *store; /* set by the session, and destroyed before the output */

	const char *path;       /* of the recording, or of its newest finished segment */
	uint64_t bytes_written; /* by the output itself */
	uint64_t segments;
	struct rs_segment_list *list; /* NULL for a stream, as is the next */
	struct rs_shipper *shipper;
};

/* Checks the options and takes the output's lock. Nothing else on the disk changes yet. */
int rs_output_create(const struct rs_output_setup *setup, struct rs_output **output,
		     struct ringspool_error *error);

/* Puts what went wrong with a write, and its remedy, into `error`. */
void rs_output_explain(const struct rs_output *output, int code, bool at_start,
		       struct ringspool_error *error);

#endif
