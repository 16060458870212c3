/* What the symbol store has kept, and the segments that hold it. For the symbol store's thread. */
#ifndef RS_STORE_INDEX_H
#define RS_STORE_INDEX_H

#include "core/store/files.h"
#include "core/store/symbol_store.h"

#include <pthread.h>
#include <stdatomic.h>

/* A target can make a sparse file of any size. */
#define RS_MOST_STORED_FILE (4 * RS_GIB)

struct rs_store_index {
	struct rs_symbol_store_config config;
	_Atomic uint64_t progress; /* grows as long as the thread gets anywhere */
	pthread_mutex_t charging;  /* held while config.charge runs */
	bool shut;                 /* set under both locks */
	pthread_mutex_t lock;      /* guards the rest, for those marked "any thread" */
	int open, closing;         /* the segments' directories, or -1 */
	struct rs_stored_file *files;
	size_t count, capacity;
	uint64_t charged, folder_bytes;
	struct rs_symbol_store_totals totals;
	char first_left_out[128];
	bool complained;
};

/* A file on its way in. */
struct rs_pending_file {
	struct rs_stored_file file;
	int folder; /* where it is partial */
	int fd;
	uint64_t size;
};

int rs_store_index_init(struct rs_store_index *index, const struct rs_symbol_store_config *config,
			int directory);
void rs_store_index_deinit(struct rs_store_index *index);

/* Whether there is room for a file to grow from one size to another. If not, `what` is left out. */
bool rs_store_index_afford(struct rs_store_index *index, uint64_t from, uint64_t to,
			   const char *what);

/* One pending file at a time. A false start needs no end, and `result` is how the writing went. */
bool rs_store_index_begin(struct rs_store_index *index, struct rs_pending_file *pending,
			  const char *what);
bool rs_store_index_end(struct rs_store_index *index, struct rs_pending_file *pending, int result);

/* An fd for writing to a file that has been kept, or -1. */
int rs_store_index_reopen(struct rs_store_index *index, const struct rs_stored_path *path);

/* A whole pending file from memory. */
void rs_store_index_put(struct rs_store_index *index, struct rs_stored_file file, const void *bytes,
			size_t size, const char *what);

void rs_store_index_warn(struct rs_store_index *index, const char *text);

/* Any thread. */
int rs_store_index_switch(struct rs_store_index *index, int directory);
void rs_store_index_forget_closing(struct rs_store_index *index);
/* From now on no file is added, and nothing in the config is called. */
void rs_store_index_shut(struct rs_store_index *index);

#endif
