/* Tracepoint filters that leave out our own threads. */
#ifndef RS_SOURCE_FILTER_H
#define RS_SOURCE_FILTER_H

#include "core/source/kernel.h"

/* Appends `filter`, which may be NULL, extended to reject the recorder's threads on `cpu`. */
void rs_filter_without_us(struct rs_buffer *out, const char *filter,
			  const struct rs_kernel_source_config *config, int cpu);

#endif
