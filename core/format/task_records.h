/*
 * The kernel's records about tasks, mappings and loss.
 *
 * A parser takes a whole record of its type and gives 0 or -EBADMSG; what comes out points into the
 * record. A builder appends a record with the trailer that `attr` asks for, filled from `where`.
 */
#ifndef RS_FORMAT_TASK_RECORDS_H
#define RS_FORMAT_TASK_RECORDS_H

#include "core/format/sample.h"

/* MMAP and MMAP2. An MMAP has nothing from `major` to `flags`; its prot is made from its misc. */
struct rs_mmap_record {
	uint16_t misc; /* the CPU mode and PERF_RECORD_MISC_MMAP_DATA */
	int32_t pid;
	int32_t tid;
	uint64_t start;
	uint64_t size;
	uint64_t file_offset;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t inode_generation;
	struct rs_build_id build_id; /* if there is one, it takes the place of the four above */
	uint32_t prot;
	uint32_t flags;
	const char *path;
};

int rs_mmap_parse(const void *record, struct rs_mmap_record *mapping);
void rs_mmap_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		 const struct rs_sample_id *where, const struct rs_mmap_record *mapping);
void rs_mmap2_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		  const struct rs_sample_id *where, const struct rs_mmap_record *mapping);

/* Whether it maps memory that no binary backs, where a JIT compiler may put code. */
bool rs_maps_jit_code(const struct rs_mmap_record *mapping);
/* Whether it maps a jit-PID.dump, which a runtime does only to tell the profiler of the file. */
bool rs_maps_jitdump(const struct rs_mmap_record *mapping);

struct rs_comm_record {
	int32_t pid;
	int32_t tid;
	bool exec;
	const char *name;
};

int rs_comm_parse(const void *record, struct rs_comm_record *comm);
void rs_comm_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		 const struct rs_sample_id *where, const struct rs_comm_record *comm);

/* FORK and EXIT. */
struct rs_task_record {
	uint16_t misc; /* PERF_RECORD_MISC_FORK_EXEC: the child does not inherit the mappings */
	int32_t pid;
	int32_t parent_pid;
	int32_t tid;
	int32_t parent_tid;
	uint64_t time;
};

int rs_task_parse(const void *record, struct rs_task_record *task);
void rs_fork_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		 const struct rs_sample_id *where, const struct rs_task_record *task);

/* LOST and LOST_SAMPLES. */
int rs_lost_parse(const void *record, uint64_t *lost);
void rs_lost_samples_put(struct rs_buffer *out, const struct perf_event_attr *attr,
			 const struct rs_sample_id *where, uint64_t lost);

/* SWITCH_CPU_WIDE: the task that is switched to, or from. */
struct rs_switch_record {
	int32_t pid;
	int32_t tid;
};

int rs_switch_parse(const void *record, struct rs_switch_record *other);

#define RS_NAMESPACES_MAX 16

struct rs_namespaces_record {
	int32_t pid;
	int32_t tid;
	size_t count; /* the parser keeps the first RS_NAMESPACES_MAX */
	struct perf_ns_link_info links[RS_NAMESPACES_MAX];
};

int rs_namespaces_parse(const void *record, struct rs_namespaces_record *namespaces);
void rs_namespaces_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		       const struct rs_sample_id *where,
		       const struct rs_namespaces_record *namespaces);

struct rs_cgroup_record {
	uint64_t id;
	const char *path;
};

int rs_cgroup_parse(const void *record, struct rs_cgroup_record *cgroup);
void rs_cgroup_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		   const struct rs_sample_id *where, const struct rs_cgroup_record *cgroup);

struct rs_ksymbol_record {
	uint64_t address;
	uint32_t size;
	uint16_t type;  /* enum perf_record_ksymbol_type */
	uint16_t flags; /* PERF_RECORD_KSYMBOL_FLAGS_* */
	const char *name;
};

int rs_ksymbol_parse(const void *record, struct rs_ksymbol_record *symbol);
void rs_ksymbol_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		    const struct rs_sample_id *where, const struct rs_ksymbol_record *symbol);

#endif
