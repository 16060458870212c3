/* Records for what existed before the recording began, made from /proc and /sys. */
#ifndef RS_SYNTH_SYNTH_H
#define RS_SYNTH_SYNTH_H

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/binfile/opener.h"
#include "core/format/records.h"

#include <sys/types.h>

enum rs_synth_part {
	RS_SYNTH_TASKS = 1 << 0,
	RS_SYNTH_MAPPINGS = 1 << 1,
	RS_SYNTH_CGROUPS = 1 << 2,
};

struct rs_synth {
	/* The dummy event's attr. It decides the trailer and which optional records are made. */
	const struct perf_event_attr *attr;
	uint64_t id;           /* of one dummy event */
	unsigned int left_out; /* enum rs_synth_part */
	const struct rs_notices *notices;
	struct rs_buffer *out;   /* records are appended, with a time of 0 */
	struct rs_opener opener; /* zeroed at first */
};

/* The trailer for a record about a thread. For the kernel, pass a pid of -1 and a tid of 0. */
static inline struct rs_sample_id rs_synth_where(const struct rs_synth *synth, pid_t pid, pid_t tid)
{
	return (struct rs_sample_id){
		.id = synth->id, .stream_id = synth->id, .pid = pid, .tid = tid
	};
}

/* Each gives 0 or -ENOMEM. A task that vanishes meanwhile is no error. */
int rs_synth_kernel(const struct rs_synth *synth);
int rs_synth_bpf(const struct rs_synth *synth);     /* part of the kernel's; needs CAP_SYS_ADMIN */
int rs_synth_cgroups(const struct rs_synth *synth); /* nothing unless the attr asks for them */
/* Copies records of any source, and gives the mappings of our own vdso among them its build id. */
int rs_synth_identify_vdso(const struct rs_synth *synth, const struct rs_build_id *id,
			   struct rs_bytes records);
int rs_synth_process(struct rs_synth *synth, pid_t pid);
int rs_synth_all_processes(struct rs_synth *synth);

/* Adds the threads that the records name: each one's process, by its tid. */
int rs_synth_list_threads(const struct rs_buffer *records, struct rs_map *threads);
/* A switch out at `time` for each of such a list that is asleep now. */
int rs_synth_sleepers(const struct rs_synth *synth, const struct rs_map *threads, uint64_t time);

#endif
