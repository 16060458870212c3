/*
 * Something that a recording maps, and the names of its code. Its files are found and read when
 * first needed. Every call is thread-safe, and what comes out lives as long as the catalog.
 */
#ifndef RS_SYMBOLS_BINARY_H
#define RS_SYMBOLS_BINARY_H

#include "core/cfi/frame.h"
#include "core/format/task_records.h"
#include "core/symbols/jitdump.h"
#include "core/symbols/search.h"

struct rs_binary;

/* There is one of each, so pointers can be compared. */
struct rs_function {
	const struct rs_binary *binary;
	const char *name;                       /* demangled; NULL if there is none */
	uint64_t offset;                        /* only if it has no name */
	const struct rs_function *inlined_into; /* NULL for a function that has a symbol */
	const char *file;                       /* with RS_NAME_LINES, if it is known */
	uint32_t line;
};

/* The fields are fixed while samples are being named. */
struct rs_binary {
	enum rs_binary_kind kind;
	bool in_kernel;
	uint32_t index; /* in its catalog */
	char *path;
	char *name;                       /* short, as perf shows it */
	const struct rs_binary *namesake; /* the first binary that has this name */
	struct rs_function whole;         /* stands for any of its code */
	struct rs_build_id id;            /* as recorded */
	bool ambiguous;                   /* the recording gives its path several build ids */
	int32_t pid;                      /* of JIT code */
	struct rs_mmap_record mapping;    /* the first one, without its path */
	struct rs_contents *contents;
};

enum rs_naming {
	RS_NAME_SYMBOLS = 1 << 0, /* without this, no file is read */
	RS_NAME_INLINES = 1 << 1,
	RS_NAME_OFFSETS = 1 << 2, /* code without a symbol is told apart by its offset */
	RS_NAME_LINES = 1 << 3,   /* and a function's lines are told apart, likewise */
};

/* In the kernel and in JIT code, an offset is an address. NULL when out of memory. */
const struct rs_function *rs_binary_function(const struct rs_binary *binary, uint64_t offset,
					     unsigned int naming);

/* The code of an RS_BINARY_JITDUMP. NULL when out of memory. */
const struct rs_jitdump *rs_binary_jitdump(const struct rs_binary *binary);

/*
 * Gives 0, -ENOENT if the binary is missing, or -ENOMEM. If the code has rules, it sets `rules` to
 * what free() releases.
 */
int rs_binary_unwind_rules(const struct rs_binary *binary, uint64_t offset,
			   struct rs_unwind_rules **rules);

/* Each text may be NULL. */
struct rs_binary_files {
	const char *file;
	const char *debug_file;
	const char *problem; /* why it has no names */
	struct rs_build_id id;
	bool stripped;
};

/* Gives 0 or -ENOMEM. */
int rs_binary_files(const struct rs_binary *binary, struct rs_binary_files *files);

#endif
