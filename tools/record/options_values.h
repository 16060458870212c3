/* The values of `ringspool record` that have a grammar of their own. Each gives 0 or -errno. */
#ifndef RS_TOOLS_RECORD_OPTIONS_VALUES_H
#define RS_TOOLS_RECORD_OPTIONS_VALUES_H

#include "core/base/keywords.h"
#include "core/session/config.h"

struct io_keywords {
	struct rs_keyword table[RS_IO_SYNC + 2];
};

/* The keywords of --io. The value of each is 1 << its enum rs_io_path. */
struct io_keywords record_io_keywords(void);

/* A whole number from 1 up. */
int record_parse_count(const char *option, const char *text, uint64_t *count,
		       struct ringspool_error *error);
int record_parse_ring_size(const char *text, uint64_t *bytes, struct ringspool_error *error);
/* Adds one reason to switch. "" means the signal. */
int record_parse_switch(const char *text, struct rs_output_config *output,
			struct ringspool_error *error);
/* Replaces `intervals` with an array of struct rs_time_interval. */
int record_parse_delay(const char *text, bool *start_disabled, struct rs_buffer *intervals,
		       struct ringspool_error *error);
/* Appends a pid_t for each id that is not there yet. */
int record_parse_task_ids(const char *option, const char *text, struct rs_buffer *ids,
			  struct ringspool_error *error);
int record_parse_user(const char *text, uid_t *uid, struct ringspool_error *error);
int record_parse_synth(const char *text, unsigned int *left_out, struct ringspool_error *error);
/* "" means the general registers. "?" prints their names, and exits. */
int record_parse_registers(const char *option, const char *text, uint64_t *mask,
			   struct ringspool_error *error);

#endif
