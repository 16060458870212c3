/* Which functions the compiler inlined at an address, from DWARF. For one thread at a time. */
#ifndef RS_SYMBOLS_INLINES_H
#define RS_SYMBOLS_INLINES_H

#include "core/base/common.h"

#include <elfutils/libdw.h>

#define RS_MOST_INLINES 64

struct rs_inlines;

/* `dwarf` must outlive it. NULL when out of memory. */
struct rs_inlines *rs_inlines_create(Dwarf *dwarf);
void rs_inlines_destroy(struct rs_inlines *inlines);

/*
 * The texts are borrowed. The line is where this frame is: at the call of the next, or at the
 * address.
 */
struct rs_source_frame {
	const char *name; /* mangled */
	const char *file; /* NULL if it is not known */
	uint32_t line;
};

/*
 * Gives the count of inlined functions, or -ENOMEM. The first frame is that of the function which
 * they are in, and has no name. They follow it, the outermost first.
 */
int rs_inlines_at(struct rs_inlines *inlines, uint64_t address, bool lines,
		  struct rs_source_frame frames[RS_MOST_INLINES + 1]);

#endif
