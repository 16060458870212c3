/* What has been read of a binary. Private to core/symbols. */
#ifndef RS_SYMBOLS_CONTENTS_H
#define RS_SYMBOLS_CONTENTS_H

#include "core/symbols/binary.h"
#include "core/symbols/demangle.h"
#include "core/symbols/early_listing.h"
#include "core/symbols/elf.h"
#include "core/symbols/inlines.h"
#include "core/symbols/listings.h"
#include "core/symbols/unwind_table.h"

#include <pthread.h>

/* Where a recording was made, and where its binaries may be now. */
struct rs_origin {
	struct rs_search search;
	char *kept;                  /* its symbols folder, or NULL */
	char *perf_cache;            /* ~/.debug, or NULL */
	uint32_t format_version;     /* 0 if the recording is not ours */
	struct rs_time_bounds times; /* when it was made, on the wall clock, if that is known */
	bool other_host;
	bool same_release; /* as the running kernel */
	const struct rs_architecture *architecture;
	struct rs_binary *kernel;
	struct rs_early_listing *early_kallsyms; /* may be NULL */
	char kernel_anchor[64]; /* the symbol whose address is the kernel mapping's offset */
};

struct rs_contents {
	const struct rs_origin *origin;
	pthread_mutex_t lock; /* for all below. A module's is taken before the kernel's. */
	bool loaded;
	int failure;
	char problem[160]; /* empty if there is none */

	struct rs_elf code;
	struct rs_elf debug;
	struct rs_elf mini_debug;
	bool stripped;
	struct rs_overloads overloads;
	struct rs_bytes jitdump_file; /* mapped */
	struct rs_jitdump jitdump;
	char *listing_path;
	struct rs_listing listing; /* its table also holds the ELF files' symbols */
	const struct rs_symbol_table *table;
	uint64_t shift; /* from an offset to an address in the table, unless `code` is open */

	bool dwarf_tried;
	Dwarf *dwarf;
	struct rs_elf shared_debug; /* what dwz moved out of several debug files */
	Dwarf *shared_dwarf;
	struct rs_inlines *inlines;
	struct rs_unwind_table *unwind_table; /* NULL until it is needed */

	struct rs_map functions; /* owns them, by a hash of what tells them apart */
	struct rs_map innermost; /* functions with their inlines, by address */
};

/* NULL when out of memory. */
struct rs_contents *rs_contents_create(const struct rs_origin *origin);
void rs_contents_destroy(struct rs_contents *contents);

/* Loads the binary unless that is done, and gives 0 or -ENOMEM. It is locked either way. */
int rs_contents_lock(const struct rs_binary *binary);
void rs_contents_unlock(const struct rs_binary *binary);

/* Notes why the binary has no names. A wrong file says more than an absent one. */
void rs_contents_blame(struct rs_contents *contents, int result);
void rs_contents_set_problem(struct rs_contents *contents, const char *problem);

/* Starts to read the list that rs_load_kernel() is likely to want. */
void rs_load_kernel_ahead(struct rs_origin *origin);

/* Each gives 0, with or without a problem noted, or -ENOMEM. */
int rs_load_elf(const struct rs_binary *binary);
int rs_load_jit_map(const struct rs_binary *binary);
int rs_load_jitdump(const struct rs_binary *binary);
int rs_load_kernel(const struct rs_binary *binary);
int rs_load_module(const struct rs_binary *binary);

/* Leaves `dwarf` NULL if there is none. */
void rs_load_dwarf(struct rs_contents *contents);
/* The path of a download, from malloc; or NULL. */
char *rs_debuginfod_fetch(const struct rs_binary *binary, const struct rs_build_id *id, bool debug);

/* Opens the file if it has the build id, or for an empty id the checksum. */
bool rs_open_debug_file(struct rs_elf *file, const char *path, const struct rs_build_id *id,
			uint32_t checksum);
/* Looks in the recording, in --symfs, in the system's debug folder and in perf's cache. */
bool rs_find_debug_file(const struct rs_origin *origin, const struct rs_build_id *id,
			struct rs_elf *file);

/* Old recordings pad a short id with zeros. */
static inline bool rs_build_ids_match(const struct rs_build_id *a, const struct rs_build_id *b)
{
	for (size_t i = 0; i < sizeof(a->bytes); i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return true;
}

/* The build id says so, or, if none was recorded, the release does. */
bool rs_origin_is_running_kernel(const struct rs_origin *origin);

#endif
