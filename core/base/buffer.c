#include "core/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

int rs_array_reserve(void *array_pointer, size_t *capacity, size_t count, size_t item_size)
{
	void *array;

	if (count <= *capacity)
		return 0;
	const size_t grown = rs_max(count, *capacity + *capacity / 2 + 4);

	memcpy(&array, array_pointer, sizeof(array));
	array = reallocarray(array, grown, item_size);
	if (!array)
		return -ENOMEM;
	memcpy(array_pointer, &array, sizeof(array));
	*capacity = grown;
	return 0;
}

void *rs_calloc_unshared(size_t count, size_t item_size)
{
	/* Intel's CPUs fetch lines in pairs, and some of Arm's have lines of this size. */
	const size_t line = 128;
	size_t size;

	if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX - line)
		return NULL;
	size = rs_round_up(rs_max(size, 1), line);
	void *memory = aligned_alloc(line, size);

	return memory ? memset(memory, 0, size) : NULL;
}

/* Keeps one spare byte past the end, for the NUL after text. */
void *rs_buffer_grow(struct rs_buffer *buffer, size_t size)
{
	if (buffer->failed || size >= SIZE_MAX - buffer->size ||
	    rs_array_reserve(&buffer->data, &buffer->capacity, buffer->size + size + 1, 1)) {
		buffer->failed = true;
		return NULL;
	}
	buffer->size += size;
	buffer->data[buffer->size] = 0;
	return buffer->data + buffer->size - size;
}

void *rs_buffer_extend(struct rs_buffer *buffer, size_t size)
{
	uint8_t *added = rs_buffer_grow(buffer, size);

	return added ? memset(added, 0, size) : NULL;
}

void rs_buffer_put(struct rs_buffer *buffer, const void *bytes, size_t size)
{
	uint8_t *added = rs_buffer_grow(buffer, size);

	if (added && size)
		memcpy(added, bytes, size);
}

void rs_buffer_put_u32(struct rs_buffer *buffer, uint32_t value)
{
	rs_buffer_put(buffer, &value, sizeof(value));
}

void rs_buffer_put_u64(struct rs_buffer *buffer, uint64_t value)
{
	rs_buffer_put(buffer, &value, sizeof(value));
}

void rs_buffer_printf(struct rs_buffer *buffer, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	const int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (length < 0) {
		buffer->failed = true;
		return;
	}
	rs_buffer_put(buffer, text, (size_t)length);
	free(text);
}

void rs_buffer_deinit(struct rs_buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct rs_buffer){ 0 };
}
