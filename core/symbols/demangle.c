#include "core/symbols/demangle.h"

#include <libiberty/demangle.h>

static void put_piece(const char *text, size_t size, void *out)
{
	rs_buffer_put(out, text, size);
}

/* libiberty's simpler calls exit when memory runs out, which a library must not. */
static bool put_plain(struct rs_buffer *out, const char *mangled, int options)
{
	const size_t start = out->size;

	if (rust_demangle_callback(mangled, options, put_piece, out))
		return true;
	out->size = start;
	if (cplus_demangle_v3_callback(mangled, options, put_piece, out))
		return true;
	out->size = start;
	return false;
}

void rs_demangle(struct rs_buffer *out, const char *mangled, bool with_parameters)
{
	const char *version = strchrnul(mangled, '@');
	char *bare = mangled[0] == '_' ? strndup(mangled, (size_t)(version - mangled)) : NULL;
	const int options = with_parameters ? DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP : 0;

	rs_buffer_printf(out, "%s", bare && put_plain(out, bare, options) ? version : mangled);
	free(bare);
}

/* A method's qualifiers come before its name, and would part it from its overloads. */
static const char *sort_key(const char *mangled)
{
	return rs_starts_with(mangled, "_ZN") ? mangled + 3 + strspn(mangled + 3, "KVRO") : mangled;
}

static int compare_names(const void *left, const void *right)
{
	const char *a = *(const char *const *)left, *b = *(const char *const *)right;

	return strcmp(sort_key(a), sort_key(b)) ?: strcmp(a, b);
}

static void list_names(struct rs_overloads *overloads, const struct rs_symbol_table *table)
{
	overloads->names = calloc(table->count + 1, sizeof(*overloads->names));
	for (size_t i = 0; overloads->names && i < table->count; i++)
		if (rs_starts_with(table->symbols[i].name, "_Z"))
			overloads->names[overloads->count++] = table->symbols[i].name;
	if (overloads->names)
		qsort(overloads->names, overloads->count, sizeof(*overloads->names), compare_names);
}

/* A compiler's clones, such as f.cold, count as the function itself. */
static bool read_alike(const char *a, const char *b, bool with_parameters)
{
	RS_AUTO_BUFFER struct rs_buffer left = { 0 }, right = { 0 };
	char *bare_a = strndup(a, strcspn(a, ".@")), *bare_b = strndup(b, strcspn(b, ".@"));

	rs_demangle(&left, bare_a ?: a, with_parameters);
	rs_demangle(&right, bare_b ?: b, with_parameters);
	free(bare_a);
	free(bare_b);
	return left.size && left.size == right.size && !memcmp(left.data, right.data, left.size);
}

bool rs_is_overloaded(struct rs_overloads *overloads, const struct rs_symbol_table *table,
		      const char *mangled)
{
	/* Rust's generic functions share a name by the hundred, and have no parameters in it. */
	const size_t most_neighbours = 8;

	if (!rs_starts_with(mangled, "_Z"))
		return false;
	if (!overloads->names)
		list_names(overloads, table);
	const char **found = overloads->count
				     ? bsearch(&mangled, overloads->names, overloads->count,
					       sizeof(mangled), compare_names)
				     : NULL;

	for (int step = -1; found && step <= 1; step += 2) {
		size_t at = (size_t)(found - overloads->names);

		for (size_t n = 0; n < most_neighbours && (at += (size_t)step) < overloads->count &&
				   read_alike(mangled, overloads->names[at], false);
		     n++)
			if (!read_alike(mangled, overloads->names[at], true))
				return true;
	}
	return false;
}
