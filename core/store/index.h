/*
 * What the symbol store has kept, and which segments hold it. A segment holds only the files that
 * its own records map, as hard links, so a file's space comes back when the last of those segments
 * is dropped. For the symbol store's thread, except where it says otherwise.
 */
#ifndef RS_STORE_INDEX_H
#define RS_STORE_INDEX_H

#include "core/store/files.h"
#include "core/store/symbol_store.h"

#include <pthread.h>
#include <stdatomic.h>

/* A target can make a sparse file of any size. */
#define RS_MOST_STORED_FILE (4 * RS_GIB)
/* Each holds an fd. A file that none of these segments has is copied again if it is needed. */
#define RS_RECENT_SEGMENTS 16

struct rs_recent_segment {
	int directory;         /* or -1 */
	uint64_t folder_bytes; /* charged for its symbols/, beyond the files */
	uint64_t
		passed_on; /* bytes of its files for which a later segment has been charged again */
};

struct rs_store_index {
	struct rs_symbol_store_config config;
	_Atomic uint64_t progress; /* grows as long as the thread gets anywhere */
	pthread_mutex_t charging;  /* held while config.charge runs */
	bool closed;               /* set under both locks */

	pthread_mutex_t lock;  /* guards the rest */
	_Atomic uint64_t open; /* the number of the newest segment, from 1 */
	uint64_t first_open;   /* one less while the segment before is still being closed */
	struct rs_recent_segment recent[RS_RECENT_SEGMENTS];
	struct rs_map files; /* struct rs_kept_file, by the hash of its path */
	uint64_t open_bytes; /* of all that the newest segment holds */
	struct rs_symbol_store_totals totals;
	char first_left_out[2][256]; /* by whether the file was a packaged one */
	bool recording;              /* before that, a start that fails has the only message */
	bool complained;
};

/* A file on its way in. */
struct rs_pending_file {
	struct rs_stored_file file;
	uint64_t size;
	bool packaged;      /* so it may use only half of the room */
	bool every_segment; /* it is linked into every segment, since no mapping record names it */
	bool grows;

	uint64_t segment;
	int folder; /* where it is partial */
	int fd;
};

int rs_store_index_init(struct rs_store_index *index, const struct rs_symbol_store_config *config,
			int directory);
void rs_store_index_deinit(struct rs_store_index *index);
void rs_store_index_recording_began(struct rs_store_index *index);

/* Gives the open segments a file that was kept earlier. False if it has to be copied. */
bool rs_store_index_use(struct rs_store_index *index, const struct rs_stored_path *path,
			const char *what);
/* The same for each file that every segment needs. */
void rs_store_index_carry_over(struct rs_store_index *index);

/* Whether there is room for a kept file to grow by `bytes`. If not, the rest is left out. */
bool rs_store_index_grow(struct rs_store_index *index, const struct rs_stored_path *path,
			 uint64_t bytes, const char *what);

/* One pending file at a time. If begin fails, no end follows. `result` is how the writing went. */
bool rs_store_index_begin(struct rs_store_index *index, struct rs_pending_file *pending,
			  const char *what);
bool rs_store_index_end(struct rs_store_index *index, struct rs_pending_file *pending, int result);
/* A whole pending file from memory. */
void rs_store_index_put(struct rs_store_index *index, struct rs_pending_file pending,
			const void *bytes, const char *what);
/* An fd for writing to a file that has been kept, or -1. */
int rs_store_index_reopen(struct rs_store_index *index, const struct rs_stored_path *path);
void rs_store_index_warn(struct rs_store_index *index, const char *text);

/* The rest is for any thread. */
int rs_store_index_switch(struct rs_store_index *index, int directory);
/* Syncs what is new in the oldest open segment, and returns the bytes that dropping it frees. */
uint64_t rs_store_index_seal(struct rs_store_index *index);
/* As rs_symbol_store_take_passed_on(). */
uint64_t rs_store_index_take_passed_on(struct rs_store_index *index, uint64_t *segment);
/* Replaces a file of the only segment by a smaller one. */
void rs_store_index_shrink(struct rs_store_index *index, const struct rs_stored_path *path,
			   const struct rs_buffer *bytes);
/* From now on no file is added, and nothing in the config is called. */
void rs_store_index_close(struct rs_store_index *index);

#endif
