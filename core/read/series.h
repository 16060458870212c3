/*
 * One or more recordings, read as one: usually the segments of a rotating recorder. Only a few are
 * open at a time. For one thread.
 */
#ifndef RS_READ_SERIES_H
#define RS_READ_SERIES_H

#include "core/format/metadata.h"
#include "core/read/slice.h"

/* A path at which there is nothing stands for its segments, PATH.TIMESTAMP. */
struct rs_inputs {
	const char *const *paths;
	size_t count;
	bool series; /* a path stands for its segments and for itself, if it is there */
};

struct rs_series_entry {
	char *path;
	uint64_t run, sequence; /* 0 if it does not say */
	uint64_t wall_time;     /* by which the entries are ordered */
	uint64_t shift;         /* from its clock to the first entry's, which a reboot changes */
	struct rs_time_range times; /* of its samples, shifted; all of time if it does not say */
	bool drifts;                /* from the wall clock, since it is on the clock of perf */
};

struct rs_series;

/* Refuses recordings that cannot be joined, and tells of gaps. */
int rs_series_open(const struct rs_inputs *inputs, const struct rs_reader_options *options,
		   struct rs_series **series, struct ringspool_error *error);
void rs_series_close(struct rs_series *series);

/* That of a single recording. For several, that of the first with the event ids of all. */
const struct rs_header *rs_series_header(const struct rs_series *series);
size_t rs_series_count(const struct rs_series *series);
const struct rs_series_entry *rs_series_entry(const struct rs_series *series, size_t index);
/* The reader of a series that is one recording, or NULL. */
struct rs_reader *rs_series_only_reader(const struct rs_series *series);

/* As rs_slice_init(). Recordings that have no sample in the slice will not be opened. */
int rs_series_slice(struct rs_series *series, struct rs_slice *slice, const char *cpus,
		    const char *times, struct ringspool_error *error);

/* There are two ways to read, and a series allows one pass. */

/*
 * Gives 1 and the next recording, which is valid until the next call, or 0 at the end. Sets the
 * slice's shift for it. One that has been dropped since the series was opened is a notice.
 */
int rs_series_next_reader(struct rs_series *series, struct rs_reader **reader,
			  const struct rs_series_entry **entry, struct ringspool_error *error);

/* As rs_reader_next(). Times are shifted in `where`, and events are those of the series' header. */
int rs_series_next(struct rs_series *series, struct rs_record *record,
		   struct ringspool_error *error);
/* The recording that the last record came from. */
struct rs_reader *rs_series_source(const struct rs_series *series);
const char *rs_series_source_path(const struct rs_series *series);

/* Of the recordings that rs_series_next() has reached. */
struct rs_series_totals {
	uint64_t lost_samples;
	bool finished;
	struct rs_metadata metadata; /* the sum of the counts, and the union of the flags */
};

struct rs_series_totals rs_series_totals(const struct rs_series *series);

#endif
