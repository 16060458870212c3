/* The things that `ringspool doctor` tries. */
#ifndef RS_TOOLS_DOCTOR_CHECKS_H
#define RS_TOOLS_DOCTOR_CHECKS_H

#include "core/base/error.h"

#include <limits.h>

struct finding {
	const char *key;   /* in JSON */
	const char *title; /* in the table */
	bool essential;    /* nothing can be recorded without it */
	bool works;
	char detail[sizeof(((struct ringspool_error *)0)->message)];
	char fix[PATH_MAX + 32]; /* a command, or "" if there is none */
};

struct findings {
	struct finding list[32];
	size_t count;
};

/* Changes nothing on the machine, and leaves nothing in `directory`. */
void doctor_examine(struct findings *findings, const char *directory);

#endif
