/* Copies public structs and errors between a program and another version of the library. */
#ifndef RS_API_BOUNDARY_H
#define RS_API_BOUNDARY_H

#include "core/base/error.h"

#include <ringspool/common.h>

/* Fills all `our_size` bytes of `ours` from a struct that starts with its size, or from NULL. */
int rs_api_import(void *ours, size_t our_size, const void *theirs, struct ringspool_error *error);

/* Fills what follows the size in `theirs`, which may be NULL, with `ours` and then zeros. */
int rs_api_export(void *theirs, const void *ours, size_t our_size, struct ringspool_error *error);

/* A program's notice function, which may be NULL. It must outlive the notices made from it. */
struct rs_api_listener {
	ringspool_notice_fn *notice;
	void *context;
};

struct rs_notices rs_api_notices(struct rs_api_listener *listener);

#endif
