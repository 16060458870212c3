/* What a recording can map, and where to look for it. */
#ifndef RS_SYMBOLS_SEARCH_H
#define RS_SYMBOLS_SEARCH_H

#include "core/base/error.h"

enum rs_binary_kind {
	RS_BINARY_FILE, /* a program or a shared library */
	RS_BINARY_VDSO,
	RS_BINARY_JIT,     /* anonymous memory, named by a perf-PID.map */
	RS_BINARY_JITDUMP, /* the code that a jit-PID.dump describes, as if laid end to end */
	RS_BINARY_KERNEL,
	RS_BINARY_MODULE,
	RS_BINARY_KSYMBOL, /* one function that the kernel made, such as a BPF program */
	RS_BINARY_OTHER,   /* has no symbols, such as [vsyscall] */
};

/*
 * Places to look, in this order, before the recorded path and the system's debug folders. Each
 * may be NULL, and must outlive whatever it is given to.
 */
struct rs_search {
	const char *recording; /* the input's path; if it is a directory, its symbols/ is used */
	const char *symfs;     /* a copy of the recorded machine's root */
	const char *kallsyms;  /* a copy of its /proc/kallsyms */

	bool debuginfod; /* ask the servers in DEBUGINFOD_URLS for what is not here */
	bool lines;      /* RS_NAME_LINES will be asked for */
	bool no_files;   /* the caller finds the files itself */
	const struct rs_notices *notices; /* tells of downloads */
};

/* Fails on a mistyped place, which would otherwise only show as names that are missing. */
int rs_search_check(const struct rs_search *search, struct ringspool_error *error);

#endif
