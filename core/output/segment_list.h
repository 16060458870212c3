/*
 * The finished segments, oldest first, for as long as there is something to do about them: to drop
 * them, or to ship them. Functions that return int give 0 or a negative errno.
 */
#ifndef RS_OUTPUT_SEGMENT_LIST_H
#define RS_OUTPUT_SEGMENT_LIST_H

#include "core/format/metadata.h"
#include "core/output/config.h"
#include "core/output/path.h"

struct rs_segment_list_entry;

/* The caller fills in the first two members and zeroes the rest. */
struct rs_segment_list {
	const struct rs_output_path *output_path;
	const struct rs_output_config *config;

	struct rs_segment_list_entry *entries;
	size_t count, capacity;
	uint64_t last_stamp;
	struct rs_sibling newest;        /* the path of the segment that was named last */
	struct rs_sibling shipping_path; /* that of the one which --on-segment has now */
	uint64_t dropped_unshipped;
};

struct rs_retention_totals {
	uint64_t window_segments, window_bytes;
	uint64_t window_start;    /* on the wall clock; 0 if the window has no finished segment */
	uint64_t set_aside_bytes; /* counted only under --max-set-aside */
	uint64_t waiting;         /* segments that are still to be shipped */
	uint64_t dropped_unshipped;
};

/* What one snapshot has set aside. The times are on the wall clock. */
struct rs_set_aside {
	size_t count;
	struct rs_time_bounds times;
};

void rs_segment_list_deinit(struct rs_segment_list *list);
struct rs_retention_totals rs_segment_list_totals(const struct rs_segment_list *list);

/* What the segments of a window at this path carry in their metadata. */
uint64_t rs_segment_list_identity(const struct rs_output_path *output_path);

/* Repairs and names what a killed recorder left at `suffix`, if that is a segment. */
bool rs_segment_list_recover(struct rs_segment_list *list, const char *suffix);
/* Lists the segments that earlier runs made here, and adds up the size of the window's. */
int rs_segment_list_adopt(struct rs_segment_list *list, uint64_t *bytes);

/* Gives the finished recording at `suffix` its name, OUTPUT.TIMESTAMP. */
int rs_segment_list_add(struct rs_segment_list *list, const char *suffix, uint64_t bytes,
			const struct rs_metadata *metadata);
/* Lists OUTPUT itself, which keeps its name, so that it gets shipped. */
int rs_segment_list_add_unnamed(struct rs_segment_list *list);

bool rs_segment_list_can_drop(const struct rs_segment_list *list);

/* The next three return the bytes that no longer count against the budget. */

/* Drops the window's oldest segment, even from under the --on-segment command. */
uint64_t rs_segment_list_drop_oldest(struct rs_segment_list *list);
/* Drops what --keep-time, --switch-max-files and --max-set-aside no longer allow. */
uint64_t rs_segment_list_expire(struct rs_segment_list *list);
/* Takes all segments out of the window, and renames them to OUTPUT.TIMESTAMP.kept. */
uint64_t rs_segment_list_set_aside(struct rs_segment_list *list, struct rs_set_aside *done);

/* Chooses the oldest segment that is not shipped, and sets `shipping_path`. False if none is. */
bool rs_segment_list_begin_shipping(struct rs_segment_list *list);
void rs_segment_list_end_shipping(struct rs_segment_list *list, bool shipped);

/* Notes that dropping this run's segment frees fewer bytes. False if it has left the window. */
bool rs_segment_list_discount(struct rs_segment_list *list, uint64_t sequence, uint64_t bytes);

#endif
