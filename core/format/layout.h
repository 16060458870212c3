/* The fixed parts of the file and pipe headers, for the code that encodes and decodes them. */
#ifndef RS_FORMAT_LAYOUT_H
#define RS_FORMAT_LAYOUT_H

#include "core/format/header.h"

#define RS_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" when little-endian */
#define RS_OLD_MAGIC "PERFFILE"
#define RS_DIRECTORY_VERSION 1

struct rs_section {
	uint64_t offset;
	uint64_t size;
};

struct rs_pipe_header {
	uint64_t magic;
	uint64_t size;
};

/* One rs_section for each feature bit that is set follows the data. */
struct rs_file_header {
	uint64_t magic;
	uint64_t size;
	uint64_t attr_entry_size; /* an attr, and the rs_section of its ids */
	struct rs_section attrs;
	struct rs_section data;
	struct rs_section event_types; /* names, before there was EVENT_DESC */
	uint64_t features[RS_FEATURE_BITS / 64];
};

static inline bool rs_file_has_feature(const struct rs_file_header *file, size_t bit)
{
	return file->features[bit / 64] >> bit % 64 & 1;
}

/*
 * Appends what follows the data section that `file` gives, and sets its feature bits to match. Our
 * metadata is a feature only if `file` already has it as one.
 */
int rs_header_encode_features(const struct rs_header *header, bool is_directory,
			      struct rs_file_header *file, struct rs_buffer *out);

/* An entry of the event_types section, and, cut short, the body of an EVENT_TYPE record. */
struct rs_event_type {
	uint64_t config;
	char name[64];
};

/* As many ids as fit an ATTR record. An event that has more repeats the record. */
#define RS_ATTR_RECORD_IDS                                                                         \
	((RS_RECORD_MAX - sizeof(struct perf_event_header) - RS_ATTR_SIZE) / sizeof(uint64_t))

/* An EVENT_UPDATE record holds a u64 kind, a u64 id and the value. */
#define RS_EVENT_UPDATE_NAME 2

#endif
