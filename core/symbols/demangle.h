/* Symbols as people read them. For one thread at a time. */
#ifndef RS_SYMBOLS_DEMANGLE_H
#define RS_SYMBOLS_DEMANGLE_H

#include "core/base/buffer.h"
#include "core/symbols/table.h"

/* Appends the name. perf shows none with its parameters. A symbol's version stays. */
void rs_demangle(struct rs_buffer *out, const char *mangled, bool with_parameters);

/* A table's C++ names, sorted when they are first needed. Zeroed means empty. */
struct rs_overloads {
	const char **names;
	size_t count;
};

/* Whether another function in the table has the same name, but for its parameters. */
bool rs_is_overloaded(struct rs_overloads *overloads, const struct rs_symbol_table *table,
		      const char *mangled);

#endif
