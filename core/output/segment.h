/*
 * One recording directory, while it is written. Those that return int give 0 or a negative errno,
 * and RS_NO_ROOM if the cap or the budget has no room.
 */
#ifndef RS_OUTPUT_SEGMENT_H
#define RS_OUTPUT_SEGMENT_H

#include "core/format/header.h"
#include "core/output/budget.h"
#include "core/output/closed_file.h"

struct rs_segment {
	struct rs_budget *budget;
	struct rs_compressor *compressor; /* for the task records; NULL without -z */
	uint64_t charged; /* to the budget, for all but the workers' files and shared symbols */
	uint64_t written; /* of that, the header and data.meta */

	uint64_t content; /* and of that, task records since it opened */
	uint64_t unused;  /* charged for the first header and the spare file, and not used */

	int directory; /* locked; -1 if the segment is not open */
	int meta;
	uint64_t meta_size;
	/* Holds the disk space that finishing needs: it becomes the final header. */
	int spare;
	uint64_t spare_size;
	int *files; /* one for each worker */
	size_t file_count;
};

/* Makes an empty directory at RS_OUTPUT_NEW. Needs close either way. */
int rs_segment_create(struct rs_segment *segment, const struct rs_output_path *output_path,
		      struct rs_budget *budget, int compression_level);
/* Makes it a valid recording. `ending_room` bytes of last records are sure to fit later. */
int rs_segment_fill(struct rs_segment *segment, const struct rs_header *header, size_t workers,
		    uint64_t ending_room);
void rs_segment_close(struct rs_segment *segment);

int rs_segment_charge(struct rs_segment *segment, uint64_t bytes);
/* Adds whole records to data.meta, or none of them. */
int rs_segment_append(struct rs_segment *segment, const void *records, size_t size,
		      bool may_compress);
/* Whether someone has deleted the directory or one of its files. */
bool rs_segment_was_removed(const struct rs_segment *segment);

/* The rest may run on another thread. */
int rs_segment_sync_header(const struct rs_segment *segment);
/* Cuts each worker's file to its size, and syncs all but the header. */
int rs_segment_sync_data(const struct rs_segment *segment, const struct rs_closed_file *files);
/*
 * Replaces the header by one that has `records`, unless that is NULL, and syncs it and the
 * directory. May be tried again with less.
 */
int rs_segment_replace_header(struct rs_segment *segment, const struct rs_header *header,
			      const struct rs_buffer *records);

#endif
