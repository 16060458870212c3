/* Where a recording is written, and its limits. Zeroed means the defaults. */
#ifndef RS_OUTPUT_CONFIG_H
#define RS_OUTPUT_CONFIG_H

#include "core/output/owner.h"

struct rs_output_config {
	const char *path; /* NULL for perf.data, "-" for standard output, /dev/null to discard */
	const struct rs_owner *owner; /* or NULL */
	bool single_file;
	bool timestamp_filename;
	uint64_t max_size;
	uint64_t keep_size;
	bool switch_on_signal;
	uint64_t switch_size;
	uint64_t switch_time; /* nanoseconds */
	uint64_t switch_max_files;
	uint64_t keep_time;     /* nanoseconds */
	uint64_t max_set_aside; /* bytes */
	const char *on_segment; /* a shell command, or NULL */
};

/* Whether old segments are dropped, to keep a window of the newest. */
static inline bool rs_output_has_window(const struct rs_output_config *config)
{
	return config->keep_size || config->keep_time;
}

/*
 * The time between switches, or 0. --keep-time keeps at most one segment more than it was asked
 * for.
 */
static inline uint64_t rs_output_switch_period(const struct rs_output_config *config)
{
	const uint64_t for_window =
		config->keep_time ? rs_max(config->keep_time / 16, 250 * RS_MILLISECOND) : 0;

	return config->switch_time && (!for_window || config->switch_time < 4 * for_window)
		       ? config->switch_time
		       : for_window;
}

#endif
