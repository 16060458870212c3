/*
 * The finished segments that may be dropped, oldest first. For the main thread. Those that return
 * int give 0 or a negative errno.
 */
#ifndef RS_OUTPUT_SEGMENT_LIST_H
#define RS_OUTPUT_SEGMENT_LIST_H

#include "core/output/path.h"

struct rs_segment_list_entry {
	uint64_t stamp; /* the decimal digits of its name */
	uint64_t bytes; /* what dropping it frees */
};

/* The caller fills in the first two members and zeroes the rest. */
struct rs_segment_list {
	const struct rs_output_path *output_path;
	bool remembers; /* without a limit on their size or count, segments need no list */

	struct rs_segment_list_entry *entries;
	size_t count, capacity;
	uint64_t last_stamp;
	struct rs_sibling newest; /* the path of the segment that was named last */
};

void rs_segment_list_deinit(struct rs_segment_list *series);

/* What the segments of a budget at this place carry in their metadata. */
uint64_t rs_segment_list_identity(const struct rs_output_path *output_path);

/* Repairs and names what a killed recorder left at `suffix`, if that is a segment. */
bool rs_segment_list_recover(struct rs_segment_list *series, const char *suffix);
/* Lists the segments that earlier runs made under a budget here, and adds up their size. */
int rs_segment_list_adopt(struct rs_segment_list *series, uint64_t *bytes);

/* Gives the finished recording at `suffix` its name, OUTPUT.TIMESTAMP. */
int rs_segment_list_add(struct rs_segment_list *series, const char *suffix, uint64_t bytes);

/* Both return the bytes that no longer count. */
uint64_t rs_segment_list_drop_oldest(struct rs_segment_list *series);
/* Renames all to OUTPUT.TIMESTAMP.kept, and forgets them. */
uint64_t rs_segment_list_set_aside(struct rs_segment_list *series);

#endif
