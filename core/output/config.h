/* Where a recording is written, and its limits. Zeroed means the defaults. */
#ifndef RS_OUTPUT_CONFIG_H
#define RS_OUTPUT_CONFIG_H

#include "core/base/common.h"

struct rs_output_config {
	const char *path; /* NULL for perf.data, "-" for standard output, /dev/null to discard */
	bool timestamp_filename;
	uint64_t max_size;
	uint64_t keep_size;
	bool switch_on_signal;
	uint64_t switch_size;
	uint64_t switch_time; /* nanoseconds */
	uint64_t switch_max_files;
};

#endif
