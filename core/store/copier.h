/* Takes hold of mapped files at once, and copies them bit by bit. For the symbol store's thread. */
#ifndef RS_STORE_COPIER_H
#define RS_STORE_COPIER_H

#include "core/binfile/opener.h"
#include "core/store/jit.h"

/* Each holds an fd. */
#define RS_MOST_HELD 256

enum rs_store_status {
	RS_STORE_DONE,    /* kept, left out, or not worth keeping */
	RS_STORE_MISSING, /* another process that maps it is worth a try */
};

struct rs_held_file {
	int fd;
	struct stat status; /* when it was opened */
	struct rs_pending_file pending;
	uint64_t key;
	char *path;
};

struct rs_copier {
	struct rs_store_index *index;
	/* Called with the file's id if it has one, and again if a copy fails. */
	void (*report)(void *context, uint64_t key, enum rs_store_status status, const char *path,
		       const struct rs_build_id *id);
	void *context;

	struct rs_held_file held[RS_MOST_HELD];
	uint64_t taken, done; /* counts of held files */
	uint64_t copied;      /* of the oldest */
	struct rs_opener opener;
	int program; /* the command's, opened before it runs; or -1 */
	bool copying;
	bool wants_vdso;
	struct rs_map ids; /* by key: the struct rs_build_id of files whose records have none */
	struct rs_jits jits;
	int kallsyms; /* -1 once it is read */
	struct rs_buffer kallsyms_text;
};

/* The caller has filled in the first three members and zeroed the rest. */
void rs_copier_init(struct rs_copier *copier);
void rs_copier_deinit(struct rs_copier *copier);

/* `key` stands for the mapped file in reports. */
void rs_copier_take(struct rs_copier *copier, const struct rs_mmap_record *mapping, uint64_t key);
/* Does a few milliseconds of copying. Returns false if there is none to do. */
bool rs_copier_step(struct rs_copier *copier);

#endif
