/* The binaries that a recording's samples fell in, and where each can be found. */
#ifndef RS_UNWIND_BINARIES_H
#define RS_UNWIND_BINARIES_H

#include "core/format/task_records.h"
#include "core/read/series.h"
#include "core/symbols/search.h"

struct rs_sampled_binary {
	enum rs_binary_kind kind;
	char *path;            /* as recorded; for JIT code, /tmp/perf-PID.map */
	int32_t pid;           /* JIT code: the process that the map belongs to */
	struct rs_build_id id; /* as recorded, or else that of `file`; may be empty */
	char *file;            /* what names its samples; NULL if missing, or our own vdso */
	char *debug_file;      /* a separate one, or NULL */
	char *problem;         /* why it is missing, such as "not found"; NULL if it is not */
	struct rs_mmap_record mapping; /* the first one, without its path */
	bool stripped;                 /* it was found, but has no full list of symbols */
	uint64_t samples;              /* that have it anywhere in their stack */
	uint64_t unnamed;              /* that fell in it, where it has no symbol */
};

/* Zeroed means empty. Owns all that it points to. */
struct rs_sampled_binaries {
	struct rs_sampled_binary *items; /* the most sampled first */
	size_t count;
	uint64_t samples; /* in the whole recording */
};

/* Reads all of a series that has just been opened. Call chains and stack dumps count too. */
int rs_sampled_binaries_list(struct rs_series *series, const struct rs_search *search,
			     struct rs_sampled_binaries *list, struct ringspool_error *error);
void rs_sampled_binaries_deinit(struct rs_sampled_binaries *list);

#endif
