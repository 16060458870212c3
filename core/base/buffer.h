/* Growing memory: bytes, and arrays of anything. */
#ifndef RS_BASE_BUFFER_H
#define RS_BASE_BUFFER_H

#include "core/base/common.h"

/*
 * Zeroed means empty. A failed allocation sets `failed` for good and drops what follows, so a
 * writer checks once, when it is done.
 */
struct rs_buffer {
	uint8_t *data;
	size_t size;
	size_t capacity;
	bool failed;
};

/* Adds `size` zero bytes and returns them, or NULL. */
void *rs_buffer_extend(struct rs_buffer *buffer, size_t size);
/* The same, but the bytes have no value yet. */
void *rs_buffer_grow(struct rs_buffer *buffer, size_t size);
void rs_buffer_put(struct rs_buffer *buffer, const void *bytes, size_t size);
void rs_buffer_put_u32(struct rs_buffer *buffer, uint32_t value);
void rs_buffer_put_u64(struct rs_buffer *buffer, uint64_t value);
/* Text is followed by a NUL that `size` does not count. */
void rs_buffer_printf(struct rs_buffer *buffer, const char *format, ...) RS_PRINTF(2, 3);
void rs_buffer_deinit(struct rs_buffer *buffer);

/* 0, or -ENOMEM if anything was dropped. */
static inline int rs_buffer_status(const struct rs_buffer *buffer)
{
	return buffer->failed ? -ENOMEM : 0;
}

#define RS_AUTO_BUFFER __attribute__((cleanup(rs_buffer_deinit)))

/*
 * Makes room for `count` items in the malloc'd array that `array_pointer` points to.
 * Returns 0 or -ENOMEM; the array stays valid either way.
 */
int rs_array_reserve(void *array_pointer, size_t *capacity, size_t count, size_t item_size);

/*
 * As calloc(), but the memory shares no cache line with any other. What a thread writes for each
 * sample belongs there, since a line that two CPUs use passes back and forth between them.
 */
void *rs_calloc_unshared(size_t count, size_t item_size);

#endif
