/* Symbols that come as text: kallsyms, and the maps that JIT compilers write. */
#ifndef RS_SYMBOLS_LISTINGS_H
#define RS_SYMBOLS_LISTINGS_H

#include "core/base/buffer.h"
#include "core/base/map.h"
#include "core/symbols/table.h"

/* Zeroed means empty. The tables' names point into `text`. */
struct rs_listing {
	struct rs_buffer text;
	struct rs_symbol_table table;
	struct rs_map modules; /* kallsyms: tables, by the hash of the module's name */
};

/*
 * These read regular files, skip the lines that make no sense, and give 0 or a negative errno. The
 * kernel's own table is left unfinished, with all its aliases.
 */
int rs_listing_read_kallsyms(struct rs_listing *listing, const char *path);
/* Adds a file's text. Where files disagree about an address, the one that was added last holds. */
int rs_listing_add_jit_map(struct rs_listing *listing, const char *path);
int rs_listing_finish_jit_maps(struct rs_listing *listing);
void rs_listing_deinit(struct rs_listing *listing);

/* `name` is in brackets. NULL if the module is not listed. */
const struct rs_symbol_table *rs_listing_module(const struct rs_listing *listing, const char *name);

#endif
