/*
 * The one way to parse untrusted bytes. A read past the end gives zeros or NULL and sets
 * `failed` for good, so a parser checks once, when it is done. Nothing needs to be aligned.
 */
#ifndef RS_BASE_CURSOR_H
#define RS_BASE_CURSOR_H

#include "core/base/common.h"

struct rs_cursor {
	const uint8_t *at;
	size_t left;
	bool failed;
};

static inline struct rs_cursor rs_cursor_over(const void *bytes, size_t size)
{
	return (struct rs_cursor){ .at = bytes, .left = size };
}

static inline const void *rs_cursor_fail(struct rs_cursor *cursor)
{
	cursor->failed = true;
	cursor->left = 0;
	return NULL;
}

static inline const void *rs_cursor_take(struct rs_cursor *cursor, uint64_t size)
{
	const uint8_t *taken = cursor->at;

	if (size > cursor->left)
		return rs_cursor_fail(cursor);
	if (size) {
		cursor->at += size;
		cursor->left -= size;
	}
	return taken;
}

static inline const void *rs_cursor_take_array(struct rs_cursor *cursor, uint64_t count,
					       uint64_t item_size)
{
	uint64_t size;

	if (__builtin_mul_overflow(count, item_size, &size))
		return rs_cursor_fail(cursor);
	return rs_cursor_take(cursor, size);
}

static inline void rs_cursor_copy(struct rs_cursor *cursor, void *to, size_t size)
{
	const void *from = rs_cursor_take(cursor, size);

	if (from)
		memcpy(to, from, size);
	else
		memset(to, 0, size);
}

#define RS_CURSOR_INTEGER(bits)                                                                    \
	static inline uint##bits##_t rs_cursor_u##bits(struct rs_cursor *cursor)                   \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		rs_cursor_copy(cursor, &value, sizeof(value));                                     \
		return value;                                                                      \
	}
RS_CURSOR_INTEGER(8)
RS_CURSOR_INTEGER(16)
RS_CURSOR_INTEGER(32)
RS_CURSOR_INTEGER(64)

/* For a field that is there only if it was asked for. One that is not reads as 0. */
static inline __attribute__((always_inline)) uint64_t rs_cursor_u64_if(struct rs_cursor *cursor,
								       uint64_t present)
{
	return present ? rs_cursor_u64(cursor) : 0;
}

/* The string up to and including the next NUL; "" on failure. */
static inline const char *rs_cursor_string(struct rs_cursor *cursor)
{
	const uint8_t *end = cursor->left ? memchr(cursor->at, 0, cursor->left) : NULL;

	if (!end) {
		rs_cursor_fail(cursor);
		return "";
	}
	return rs_cursor_take(cursor, (size_t)(end - cursor->at) + 1);
}

#endif
