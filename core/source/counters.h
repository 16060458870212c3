/* Reads what the kernel has counted for the events of an fd table. */
#ifndef RS_SOURCE_COUNTERS_H
#define RS_SOURCE_COUNTERS_H

#include "core/source/fd_table.h"

/* The read format that an event is opened with. It may have more than the header says. */
uint64_t rs_counter_format(const struct perf_event_attr *attr);

/* Reads one open event. Gives 0 or a negative errno. */
int rs_counter_read(const struct rs_fd_table *table, size_t row, size_t column, size_t index,
		    struct rs_event_totals *totals);

/* The totals of one event over all tasks and CPUs. */
struct rs_event_totals rs_counter_sum(const struct rs_fd_table *table, size_t index);

#endif
