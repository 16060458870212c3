/*
 * Where things are inside a recording's symbols/ folder. Paths are relative to that folder.
 *
 *   binaries/ID/elf, debug, vdso     by build id, in hexadecimal
 *   .build-id/XX/REST                a link to binaries/ID: this is how perf finds them
 *   [kernel.kallsyms]/ID/kallsyms    by the kernel's build id
 *   jit/perf-PID.map                 by the pid in the records, not the process's own
 *   jit/jit-PID-INODE.dump           a jitdump file, likewise
 *   unidentified/MAJOR-MINOR-INODE-GENERATION
 *                                    a binary that has no build id; perf cannot use it. A
 * generation of 0 is left out, as is any in format version 1
 *
 * perf annotate ignores .build-id/XX/REST unless it is a symbolic link.
 */
#ifndef RS_FORMAT_SYMBOLS_DIR_H
#define RS_FORMAT_SYMBOLS_DIR_H

#include "core/format/task_records.h"

#define RS_SYMBOLS_FOLDER "symbols"
/* A single file's symbols are in a folder beside it, whose name has this added. */
#define RS_SYMBOLS_SUFFIX ".symbols"

/*
 * The path under which the header lists the build id of the 64-bit vdso. If it were "[vdso]", perf
 * would look only in its build-id cache, and would find no names even on the recording machine.
 */
#define RS_LISTED_VDSO "linux-vdso.so.1"

enum rs_stored_kind {
	RS_STORED_BINARY,
	RS_STORED_DEBUG,
	RS_STORED_VDSO,
	RS_STORED_KALLSYMS,
};

struct rs_stored_path {
	char text[96];
};

/* `id` is not empty. */
struct rs_stored_path rs_stored_by_id(enum rs_stored_kind kind, const struct rs_build_id *id);
struct rs_stored_path rs_stored_jit_map(int32_t pid);
struct rs_stored_path rs_stored_jitdump(const struct rs_mmap_record *mapping);
struct rs_stored_path rs_stored_unidentified(const struct rs_mmap_record *mapping);

/* The link by which perf finds the files of `id`, and what it points to. */
struct rs_stored_path rs_stored_link(const struct rs_build_id *id);
struct rs_stored_path rs_stored_link_target(const struct rs_build_id *id);

/*
 * The symbols folder, existing or not, of a recording's directory, the header in it, or a single
 * file. malloc'd; NULL when out of memory.
 */
char *rs_symbols_folder_of(const char *recording);

#endif
