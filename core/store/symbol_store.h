/*
 * Keeps binaries, JIT maps and kallsyms in a recording's symbols/ folder, on a thread of its own.
 * Segments share files by hard link. Every call but create and destroy is thread-safe.
 */
#ifndef RS_STORE_SYMBOL_STORE_H
#define RS_STORE_SYMBOL_STORE_H

#include "core/format/kernel_addresses.h"

enum rs_symbols_mode {
	RS_SYMBOLS_AUTO,
	RS_SYMBOLS_ALL,
	RS_SYMBOLS_NONE, /* keeps no file, but still finds build ids that records lack */
};

struct rs_symbol_store_config {
	enum rs_symbols_mode mode;
	bool kernel_sampled;
	pid_t command;       /* which we started, if nothing else is recorded; otherwise 0 */
	const char *program; /* its argv[0], which it has yet to run */
	bool keep_packaged;  /* in RS_SYMBOLS_AUTO too, since an upgrade would cost too much */
	uint64_t most_bytes; /* for what one segment holds; 0 for a bound by the free space */
	/*
	 * Asked, on the symbol store's thread, before `bytes` of shared files are written. May
	 * block.
	 */
	bool (*charge)(void *context, uint64_t bytes);
	void *context;
	const struct rs_notices *notices;
};

struct rs_symbol_store_totals {
	uint64_t files;
	uint64_t bytes;
	uint64_t left_out; /* for lack of room */
	uint64_t missing;  /* gone or unreadable before they could be taken */
};

struct rs_symbol_store;

/*
 * `directory` is the recording or its first segment; the symbol store takes its own copy of the fd.
 */
int rs_symbol_store_create(const struct rs_symbol_store_config *config, int directory,
			   struct rs_symbol_store **store, struct ringspool_error *error);
/*
 * A thread that is stuck in a file system is left to free the symbol store, and calls nothing more.
 */
void rs_symbol_store_destroy(struct rs_symbol_store *store);

/* False only if it is done with every file that these task records map. It takes no lock. */
bool rs_symbol_store_may_want(const struct rs_symbol_store *store, const void *records,
			      size_t size);
/* Queues what these task records map. Returns at once. */
void rs_symbol_store_note(struct rs_symbol_store *store, const void *records, size_t size);

/* From now on it says at once when a file is left out. */
void rs_symbol_store_recording_began(struct rs_symbol_store *store);

/* Makes `directory` the newest segment. It gets what is noted from now on, its state dump first. */
int rs_symbol_store_switch(struct rs_symbol_store *store, int directory);

/* Waits until what was noted so far is kept. False if the thread has been stuck for seconds. */
bool rs_symbol_store_wait(struct rs_symbol_store *store);

/*
 * Waits likewise, syncs the symbols/ of the oldest open segment, and adds to `header` the build ids
 * of the mapped files. With `last`, it also says what is missing. A file that could not be kept is
 * a notice, never a failure. Returns the charged bytes that dropping the segment frees.
 */
uint64_t rs_symbol_store_seal(struct rs_symbol_store *store, bool last, struct rs_header *header);

/*
 * Before a small recording's only seal: cuts kallsyms down to the symbols that it has samples in.
 */
void rs_symbol_store_trim_kallsyms(struct rs_symbol_store *store, int directory,
				   const struct rs_kernel_addresses *addresses);

struct rs_symbol_store_totals rs_symbol_store_totals(struct rs_symbol_store *store);

/*
 * A file of a sealed segment is charged again when a later one links it, since the first may be
 * dropped at any time. This gives such bytes once, with the number of the sealed segment; or 0.
 */
uint64_t rs_symbol_store_take_passed_on(struct rs_symbol_store *store, uint64_t *segment);

#endif
