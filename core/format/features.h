/*
 * Typed access to the header's feature sections.
 *
 * A set function replaces its section, and an add function appends to it. If one runs out of
 * memory, the error is reported when the header is encoded or copied. A getter returns NULL or
 * false for a section that is absent or damaged. A visit function stops at the first nonzero result
 * of `visit` and returns it. In a damaged section it visits the whole entries and then returns
 * -EBADMSG. Returned strings point into the header.
 */
#ifndef RS_FORMAT_FEATURES_H
#define RS_FORMAT_FEATURES_H

#include "core/format/header.h"

/* Appends a string as sections hold it: with its length, and padded. */
void rs_feature_put_string(struct rs_buffer *out, const char *text);

/* HOSTNAME, OSRELEASE, VERSION, ARCH, CPUDESC and CPUID. */
void rs_feature_set_string(struct rs_header *header, enum rs_feature feature, const char *text);
const char *rs_feature_string(const struct rs_header *header, enum rs_feature feature);

/* TOTAL_MEM (in KiB), CLOCKID (the clock's resolution in nanoseconds) and DIR_FORMAT. */
void rs_feature_set_u64(struct rs_header *header, enum rs_feature feature, uint64_t value);
bool rs_feature_u64(const struct rs_header *header, enum rs_feature feature, uint64_t *value);

struct rs_cpu_counts {
	uint32_t available; /* the highest CPU number plus one */
	uint32_t online;
};

void rs_feature_set_cpu_counts(struct rs_header *header, const struct rs_cpu_counts *counts);
bool rs_feature_cpu_counts(const struct rs_header *header, struct rs_cpu_counts *counts);

void rs_feature_set_cmdline(struct rs_header *header, size_t count, const char *const *words);
int rs_feature_visit_cmdline(const struct rs_header *header,
			     int (*visit)(void *context, const char *word), void *context);

/* Stands for perf's own clock, which has no clockid_t. */
#define RS_CLOCK_PERF (-1)

/* The same instant on the wall clock and on the samples' clock, to convert between the two. */
struct rs_clock_data {
	uint32_t version; /* the setter fills this in */
	int32_t clock;    /* a clockid_t, or RS_CLOCK_PERF */
	uint64_t wall_time;
	uint64_t clock_time;
};

void rs_feature_set_clock_data(struct rs_header *header, const struct rs_clock_data *clock);
bool rs_feature_clock_data(const struct rs_header *header, struct rs_clock_data *clock);

struct rs_sample_times {
	uint64_t first;
	uint64_t last;
};

void rs_feature_set_sample_times(struct rs_header *header, const struct rs_sample_times *times);
bool rs_feature_sample_times(const struct rs_header *header, struct rs_sample_times *times);

#define RS_COMPRESSION_ZSTD 1

struct rs_compression {
	uint32_t version;
	uint32_t type;
	int32_t level;
	uint32_t ratio;
	uint32_t expanded_max; /* no record expands to more */
};

void rs_feature_set_compression(struct rs_header *header, const struct rs_compression *compression);
bool rs_feature_compression(const struct rs_header *header, struct rs_compression *compression);

struct rs_build_id_entry {
	struct rs_build_id build_id;
	uint16_t cpumode; /* PERF_RECORD_MISC_USER, PERF_RECORD_MISC_KERNEL, ... */
	int32_t pid;      /* -1 for the host */
	const char *path;
};

void rs_feature_add_build_id(struct rs_header *header, const struct rs_build_id_entry *entry);
int rs_feature_visit_build_ids(const struct rs_header *header,
			       int (*visit)(void *context, const struct rs_build_id_entry *entry),
			       void *context);
/* These encode and decode a BUILD_ID record. Pipes and the feature section both use that form. */
void rs_build_id_put(struct rs_buffer *out, const struct rs_build_id_entry *entry);
int rs_build_id_parse(const void *record, struct rs_build_id_entry *entry);

struct rs_group_entry {
	const char *name; /* perf's is "{anon_group}" when none was given */
	uint32_t leader;  /* an index into the header's events */
	uint32_t members; /* the leader included */
};

void rs_feature_add_group(struct rs_header *header, const struct rs_group_entry *group);

void rs_feature_add_pmu(struct rs_header *header, uint32_t type, const char *name);

struct rs_numa_entry {
	uint32_t node;
	uint64_t total_kib;
	uint64_t free_kib;
	const char *cpus; /* a list such as "0-3,8" */
};

void rs_feature_add_numa_node(struct rs_header *header, const struct rs_numa_entry *node);

/* Each is -1 for a CPU that is offline. */
struct rs_cpu_location {
	int32_t core;
	int32_t package;
	int32_t die;
};

/* The distinct CPU lists of one level of the topology. */
struct rs_cpu_lists {
	const char *const *lists;
	size_t count;
};

struct rs_cpu_topology {
	struct rs_cpu_lists packages;
	struct rs_cpu_lists cores;
	struct rs_cpu_lists dies;                /* may be empty */
	const struct rs_cpu_location *locations; /* by CPU number */
	size_t location_count;                   /* must equal rs_cpu_counts.available */
};

void rs_feature_set_cpu_topology(struct rs_header *header, const struct rs_cpu_topology *topology);

/* Whether a section of one of the kinds above is present, but does not decode. */
bool rs_feature_is_damaged(const struct rs_header *header, enum rs_feature feature);

/*
 * EVENT_DESC is not stored in memory. It is encoded from the events, and decoded into their names.
 */
void rs_event_descriptions_put(struct rs_buffer *out, const struct rs_header *header);
int rs_event_descriptions_apply(struct rs_header *header, const void *section, size_t size);

#endif
