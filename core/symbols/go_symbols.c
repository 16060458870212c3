/*
 * A Go program keeps the names of its functions for its own stack traces, even when it is stripped.
 */
#include "core/base/cursor.h"
#include "core/symbols/elf.h"

/* The first word of the table, by the release that brought its layout. */
#define GO_1_16 UINT32_C(0xfffffffa)
#define GO_1_18 UINT32_C(0xfffffff0)
#define GO_1_20 UINT32_C(0xfffffff1)

static struct rs_cursor cursor_at(struct rs_bytes table, uint64_t offset)
{
	struct rs_cursor cursor = rs_cursor_over(table.data, table.size);

	rs_cursor_take(&cursor, offset);
	return cursor;
}

static uint64_t take_word(struct rs_cursor *cursor, size_t size)
{
	return size == 4 ? rs_cursor_u32(cursor) : rs_cursor_u64(cursor);
}

int rs_go_symbols_add(struct rs_bytes bytes, uint64_t text_address, struct rs_symbol_table *table)
{
	struct rs_cursor header = cursor_at(bytes, 0);
	const uint32_t magic = rs_cursor_u32(&header);

	rs_cursor_take(&header, 3);
	const size_t word = rs_cursor_u8(&header);
	const bool relative = magic == GO_1_18 || magic == GO_1_20;
	const size_t field = relative ? 4 : word;
	const uint64_t count = take_word(&header, word);

	take_word(&header, word);
	/* Where the loader is to fill the start of the code in, it is that of .text. */
	const uint64_t base = relative ? take_word(&header, word) ?: text_address : 0;
	const uint64_t names = take_word(&header, word);

	rs_cursor_take(&header, 3 * word);
	const uint64_t functions = take_word(&header, word);
	struct rs_cursor list = cursor_at(bytes, functions);
	uint64_t start = take_word(&list, field);
	int result = 0;

	if (header.failed || (!relative && magic != GO_1_16))
		return 0;
	for (uint64_t i = 0; !result && !list.failed && i < count; i++) {
		struct rs_cursor function =
			cursor_at(bytes, functions + take_word(&list, field) + field);
		struct rs_cursor name = cursor_at(bytes, names + rs_cursor_u32(&function));
		const uint64_t end = take_word(&list, field);
		const struct rs_symbol symbol = { .start = base + start,
						  .name = rs_cursor_string(&name),
						  .size = (uint32_t)(end - start),
						  .binding = RS_BINDING_GLOBAL };

		if (!list.failed && !function.failed && symbol.name && *symbol.name && end > start)
			result = rs_symbol_table_add(table, symbol);
		start = end;
	}
	return result;
}
