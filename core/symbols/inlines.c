/*
 * dwarf_getscopes() walks a whole unit for each address, and needs .debug_aranges, which clang
 * leaves out. So units are indexed by address here, and a unit's functions when it is first hit.
 */
#include "core/symbols/inlines.h"

#include "core/base/buffer.h"

#include <dwarf.h>

#define MOST_DEPTH 128

struct span;

struct spans {
	struct span *items;
	size_t count;
	size_t capacity;
};

/* One range of a unit's or a function's code. */
struct span {
	uint64_t start;
	uint64_t end;
	Dwarf_Die entry;
	size_t unit; /* for a unit's range: its index in `units` */
};

struct unit {
	bool indexed;
	struct spans functions;
};

struct rs_inlines {
	Dwarf *dwarf;
	struct spans unit_spans;
	struct unit *units;
	size_t unit_count;
};

static int add_spans(struct spans *spans, Dwarf_Die *entry, size_t unit)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
		/* The linker leaves the code that it dropped at address 0. */
		if (!start || start >= end)
			continue;
		if (rs_array_reserve(&spans->items, &spans->capacity, spans->count + 1,
				     sizeof(*spans->items)))
			return -ENOMEM;
		spans->items[spans->count++] = (struct span){ start, end, *entry, unit };
	}
	return 0;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static void sort_spans(struct spans *spans)
{
	if (spans->count)
		qsort(spans->items, spans->count, sizeof(*spans->items), compare_spans);
}

static int compare_address(const void *key, const void *item)
{
	const uint64_t address = *(const uint64_t *)key;
	const struct span *span = item;

	return (address >= span->end) - (address < span->start);
}

static const struct span *find_span(const struct spans *spans, uint64_t address)
{
	if (!spans->count)
		return NULL;
	return bsearch(&address, spans->items, spans->count, sizeof(*spans->items),
		       compare_address);
}

struct rs_inlines *rs_inlines_create(Dwarf *dwarf)
{
	struct rs_inlines *inlines = calloc(1, sizeof(*inlines));
	size_t count = 0;
	Dwarf_Die entry;
	uint8_t type;
	int result = 0;

	if (!inlines)
		return NULL;
	inlines->dwarf = dwarf;
	for (Dwarf_CU *unit = NULL;
	     !result && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &entry, NULL);)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			result = add_spans(&inlines->unit_spans, &entry, count++);
	sort_spans(&inlines->unit_spans);
	inlines->units = result ? NULL : calloc(count + 1, sizeof(*inlines->units));
	if (!inlines->units) {
		rs_inlines_destroy(inlines);
		return NULL;
	}
	inlines->unit_count = count;
	return inlines;
}

void rs_inlines_destroy(struct rs_inlines *inlines)
{
	if (!inlines)
		return;
	for (size_t i = 0; inlines->units && i < inlines->unit_count; i++)
		free(inlines->units[i].functions.items);
	free(inlines->units);
	free(inlines->unit_spans.items);
	free(inlines);
}

/* Definitions sit in namespaces, in types, and in other functions, as lambdas do. */
static int index_functions(struct spans *functions, Dwarf_Die *parent, int depth)
{
	Dwarf_Die entry;
	int result = 0;

	if (depth == MOST_DEPTH || dwarf_child(parent, &entry))
		return 0;
	do {
		const int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_subprogram)
			result = add_spans(functions, &entry, 0);
		if (!result && tag != DW_TAG_inlined_subroutine)
			result = index_functions(functions, &entry, depth + 1);
	} while (!result && !dwarf_siblingof(&entry, &entry));
	return result;
}

/* Moves `scope` to its child that holds `address`. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
	if (dwarf_child(scope, scope))
		return false;
	do {
		if (dwarf_haspc(scope, address) > 0)
			return true;
	} while (!dwarf_siblingof(scope, scope));
	return false;
}

static const char *name_of(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	const char *name =
		dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));

	/* Only a mangled name says more: C libraries put their internal aliases here. */
	return name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R') ? name
									    : dwarf_diename(entry);
}

/* With -gsplit-dwarf, a unit is only a skeleton, and libdw finds the rest in a .dwo file. */
static Dwarf_Die whole_unit(Dwarf_Die unit)
{
	Dwarf_Die split = { 0 };
	uint8_t type = 0;

	dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
	return type == DW_UT_skeleton && split.addr ? split : unit;
}

static void find_call_site(Dwarf_Die *inlined, struct rs_source_frame *caller)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file = 0, line = 0;
	Dwarf_Files *files;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) ||
	    dwarf_getsrcfiles(dwarf_diecu(inlined, &unit, NULL, NULL), &files, NULL))
		return;
	caller->file = dwarf_filesrc(files, file, NULL, NULL);
	caller->line = (uint32_t)line;
}

static void find_line(Dwarf_Die unit, uint64_t address, struct rs_source_frame *frame)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit, address);
	int line;

	if (!row || dwarf_lineno(row, &line))
		return;
	frame->file = dwarf_linesrc(row, NULL, NULL);
	frame->line = (uint32_t)line;
}

int rs_inlines_at(struct rs_inlines *inlines, uint64_t address, bool lines,
		  struct rs_source_frame frames[RS_MOST_INLINES + 1])
{
	const struct span *in_unit = find_span(&inlines->unit_spans, address);
	int count = 0;

	frames[0] = (struct rs_source_frame){ 0 };
	if (!in_unit)
		return 0;
	struct unit *unit = &inlines->units[in_unit->unit];
	Dwarf_Die scope;

	if (!unit->indexed) {
		unit->indexed = true;
		scope = whole_unit(in_unit->entry);
		if (index_functions(&unit->functions, &scope, 0))
			return -ENOMEM;
		sort_spans(&unit->functions);
	}
	const struct span *in_function = find_span(&unit->functions, address);

	if (in_function)
		scope = in_function->entry;
	while (in_function && count < RS_MOST_INLINES && descend(&scope, address)) {
		const char *name =
			dwarf_tag(&scope) == DW_TAG_inlined_subroutine ? name_of(&scope) : NULL;

		if (name && lines)
			find_call_site(&scope, &frames[count]);
		if (name)
			frames[++count] = (struct rs_source_frame){ .name = name };
	}
	if (lines)
		find_line(in_unit->entry, address, &frames[count]);
	return count;
}
