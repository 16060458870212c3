/* DWARF's numbers of variable length. */
#ifndef RS_CFI_LEB128_H
#define RS_CFI_LEB128_H

#include "core/base/cursor.h"

static inline uint64_t rs_cursor_leb128(struct rs_cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 70; shift += 7) {
		const uint8_t byte = rs_cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		return is_signed && byte & 0x40 && shift < 57 ? value | UINT64_MAX << (shift + 7)
							      : value;
	}
	rs_cursor_fail(cursor);
	return 0;
}

static inline uint64_t rs_cursor_uleb(struct rs_cursor *cursor)
{
	return rs_cursor_leb128(cursor, false);
}

/* In two's complement, so that arithmetic on it wraps. */
static inline uint64_t rs_cursor_sleb(struct rs_cursor *cursor)
{
	return rs_cursor_leb128(cursor, true);
}

#endif
