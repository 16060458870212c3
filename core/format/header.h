/* A recording's header in memory, and its encoders for the file format and the pipe format. */
#ifndef RS_FORMAT_HEADER_H
#define RS_FORMAT_HEADER_H

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/format/records.h"

#define RS_FEATURE_BITS 256

enum rs_feature {
	RS_FEATURE_TRACING_DATA = 1,
	RS_FEATURE_BUILD_ID = 2,
	RS_FEATURE_HOSTNAME = 3,
	RS_FEATURE_OSRELEASE = 4,
	RS_FEATURE_VERSION = 5,
	RS_FEATURE_ARCH = 6,
	RS_FEATURE_NRCPUS = 7,
	RS_FEATURE_CPUDESC = 8,
	RS_FEATURE_CPUID = 9,
	RS_FEATURE_TOTAL_MEM = 10,
	RS_FEATURE_CMDLINE = 11,
	RS_FEATURE_EVENT_DESC = 12,
	RS_FEATURE_CPU_TOPOLOGY = 13,
	RS_FEATURE_NUMA_TOPOLOGY = 14,
	RS_FEATURE_BRANCH_STACK = 15,
	RS_FEATURE_PMU_MAPPINGS = 16,
	RS_FEATURE_GROUP_DESC = 17,
	RS_FEATURE_AUXTRACE = 18,
	RS_FEATURE_STAT = 19,
	RS_FEATURE_CACHE = 20,
	RS_FEATURE_SAMPLE_TIME = 21,
	RS_FEATURE_MEM_TOPOLOGY = 22,
	RS_FEATURE_CLOCKID = 23,
	RS_FEATURE_DIR_FORMAT = 24,
	RS_FEATURE_COMPRESSED = 27,
	RS_FEATURE_CPU_PMU_CAPS = 28,
	RS_FEATURE_CLOCK_DATA = 29,
	RS_FEATURE_HYBRID_TOPOLOGY = 30,
	RS_FEATURE_PMU_CAPS = 31,
	RS_FEATURE_RINGSPOOL = 200, /* struct rs_metadata; only format version 1 stores it here */
};

struct rs_header_event {
	struct perf_event_attr attr;
	char *name; /* may be NULL */
	uint64_t *ids;
	size_t id_count;
};

/* Zeroed means empty. Owns all that it points to. Const access is thread-safe. */
struct rs_header {
	struct rs_header_event *events;
	size_t event_count;
	struct rs_map event_by_id; /* id to index in `events` */
	bool has_feature[RS_FEATURE_BITS];
	struct rs_buffer features[RS_FEATURE_BITS]; /* as in the file; EVENT_DESC is derived */
};

/* These return 0 or a negative errno. */
int rs_header_add_event(struct rs_header *header, const struct perf_event_attr *attr,
			const char *name, const uint64_t *ids, size_t id_count);
int rs_header_copy(struct rs_header *to, const struct rs_header *from);
void rs_header_deinit(struct rs_header *header);

/* Replaces the event's name with a copy of `name`. */
int rs_header_name_event(struct rs_header *header, size_t index, const char *name);
int rs_header_add_ids(struct rs_header *header, size_t index, const void *ids, size_t id_count);

struct rs_event_name {
	char text[256];
};

/* The name of the event by which --off-cpu samples context switches. */
#define RS_OFF_CPU_EVENT "off-cpu"
#define RS_WAKEUP_EVENT "off-cpu-wakeup"

/* The event's name, or one made from its attr, as for files too old to hold names. */
struct rs_event_name rs_header_event_name(const struct rs_header_event *event);

#define RS_READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* A dummy event never samples. It carries the records that are no samples. */
static inline bool rs_is_dummy(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
}

/* A member of a group whose leader samples its count has no period, and takes none itself. */
static inline bool rs_takes_samples(const struct perf_event_attr *attr)
{
	return attr->sample_period && !rs_is_dummy(attr);
}

/* Whether it competes for a PMU's counters. */
static inline bool rs_needs_counter(const struct perf_event_attr *attr)
{
	return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT &&
	       attr->type != PERF_TYPE_BREAKPOINT;
}

/* The longest attr that perf 6.1 takes, and so the size of each one that we write. */
#define RS_ATTR_SIZE 128

void rs_attr_put(struct rs_buffer *out, const struct perf_event_attr *attr);

/* Marks the feature present and returns its section, emptied, to be filled. */
struct rs_buffer *rs_header_set_feature(struct rs_header *header, enum rs_feature feature);

/* The event that a kernel record belongs to, or NULL. An id of 0 means the first event. */
const struct rs_header_event *rs_header_event_of(const struct rs_header *header,
						 const void *record);

/* A directory's whole `data` file. Its data section has our metadata and `records`, if not NULL. */
int rs_header_encode_directory(const struct rs_header *header, const struct rs_buffer *records,
			       struct rs_buffer *out);
/*
 * What goes before and after a file's records. The size of `before` does not depend on `data_size`
 * or on perf's features, so it can be written first and replaced at the end. A `data_size` of 0
 * marks the file as unfinished.
 */
int rs_header_encode_file(const struct rs_header *header, uint64_t data_size,
			  struct rs_buffer *before, struct rs_buffer *after);
/* The start of a pipe-format stream: magic, attrs, features and tracing data. */
int rs_header_encode_pipe(const struct rs_header *header, struct rs_buffer *out);

#endif
