/* The code that the running kernel maps into every process. Thread-safe. */
#ifndef RS_BINFILE_VDSO_H
#define RS_BINFILE_VDSO_H

#include "core/format/task_records.h"

#define RS_VDSO_PATH "[vdso]"

/* Ours, where it is mapped, and its build id. Empty if either is lacking. */
struct rs_bytes rs_own_vdso(struct rs_build_id *id);

#endif
