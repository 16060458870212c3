/* The names of the files in a recording's directory. symbols_dir.h covers symbols/. */
#ifndef RS_FORMAT_DIRECTORY_H
#define RS_FORMAT_DIRECTORY_H

#include "core/base/common.h"

#define RS_HEADER_FILE "data"
/* Every file whose name starts with this holds bare records. */
#define RS_STREAM_PREFIX "data."
#define RS_META_FILE "data.meta"
/* Reserves disk space for the final header, in case the disk fills. */
#define RS_SPARE_FILE "spare"

/* An empty file, which says that --on-segment has succeeded for this segment. */
#define RS_SHIPPED_FILE "shipped"

/* A finished segment is called OUTPUT.STAMP, or OUTPUT.STAMP.kept once it is set aside. */
#define RS_STAMP_DIGITS 16
#define RS_KEPT_ENDING ".kept"

/* Whether `name` is that of a segment of `output`, which is a name too and not a path. */
bool rs_segment_name_parse(const char *name, const char *output, uint64_t *stamp, bool *kept);

static inline bool rs_is_data_file_name(const char *name)
{
	return !strcmp(name, RS_HEADER_FILE) || rs_starts_with(name, RS_STREAM_PREFIX);
}

/* Whether a file at `path`, existing or not, is read as part of a recording's directory. */
bool rs_is_directory_member(const char *path);

#endif
