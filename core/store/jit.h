/*
 * Follows the perf-PID.map and jitdump files of processes that make code. For the symbol store's
 * thread.
 */
#ifndef RS_STORE_JIT_H
#define RS_STORE_JIT_H

#include "core/binfile/mapped.h"
#include "core/store/index.h"

/* Each holds four fds. */
#define RS_MOST_JITS 128

struct rs_jit {
	pid_t pid;
	struct rs_stored_path path;
	bool is_dump;
	uint64_t segment; /* the newest that has the copy */
	int pidfd;        /* tells it from a later process with its pid; -1 before Linux 5.3 */
	struct rs_credentials owner;
	int tmp;       /* its /tmp, which this keeps in reach after it has gone */
	int map, copy; /* -1 until the map appears */
	uint64_t base; /* where this map starts in the copy, after earlier ones of its pid */
	uint64_t copied;
	bool stopped; /* by a lack of room or an error */
};

/* Zeroed means empty. */
struct rs_jits {
	struct rs_jit list[RS_MOST_JITS]; /* oldest first */
	size_t count;
	bool overflowed;
};

/* `mapping` is of JIT code, or of a jitdump file. */
void rs_jits_follow(struct rs_jits *jits, struct rs_store_index *index,
		    const struct rs_mmap_record *mapping);
/* Copies what the maps have gained, and lets go of those whose process has gone. */
void rs_jits_refresh(struct rs_jits *jits, struct rs_store_index *index);
void rs_jits_deinit(struct rs_jits *jits);

#endif
