/* The running kernel's symbols, as they are kept. */
#ifndef RS_STORE_KALLSYMS_H
#define RS_STORE_KALLSYMS_H

#include "core/base/buffer.h"
#include "core/format/kernel_addresses.h"

/* A buffer of this size seldom has to grow for the list. */
#define RS_KALLSYMS_ROOM (24 * RS_MIB)

/*
 * Reads a little more of /proc/kallsyms from `fd` into `text`, since all of it takes 0.1 s. Gives
 * false at the end, when `text` holds the lines that can name a sample, if addresses are shown.
 */
bool rs_kallsyms_read_more(int fd, struct rs_buffer *text);

/* Appends those lines of `text`, which ends with a NUL, that name the addresses. */
bool rs_kallsyms_subset(const struct rs_buffer *text, const struct rs_kernel_addresses *addresses,
			struct rs_buffer *out);

#endif
