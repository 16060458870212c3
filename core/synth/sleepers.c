/* A thread that sleeps through a recording leaves no record, so one is made for it. */
#include "core/base/files.h"
#include "core/format/task_records.h"
#include "core/synth/synth.h"

#include <stdio.h>

/* In /proc/PID/stat, counted from the state. */
#define FIELDS_BEFORE_CPU 36

/* Gives the CPU that the thread last ran on, or -1 unless it is asleep or stopped. */
static int cpu_of_sleeper(pid_t pid, pid_t tid)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
	/* The name may hold brackets of its own. */
	const char *at = rs_read_file(AT_FDCWD, path, &text) || !text.size
				 ? NULL
				 : strrchr((char *)text.data, ')');

	if (!at || !at[1] || strchr("RZX", at[2]))
		return -1;
	for (int field = 0; at && field <= FIELDS_BEFORE_CPU; field++)
		at = strchr(at + 1, ' ');
	return at ? (int)strtol(at, NULL, 10) : -1;
}

static void put_if_asleep(const struct rs_synth *synth, pid_t pid, pid_t tid, uint64_t time)
{
	const struct perf_event_header header = {
		.type = PERF_RECORD_SWITCH,
		.misc = PERF_RECORD_MISC_SWITCH_OUT,
		.size = (uint16_t)(sizeof(header) + rs_trailer_size(synth->attr)),
	};
	struct rs_sample_id where = rs_synth_where(synth, pid, tid);

	where.time = time;
	if ((where.cpu = cpu_of_sleeper(pid, tid)) < 0)
		return;
	rs_buffer_put(synth->out, &header, sizeof(header));
	rs_trailer_put(synth->out, synth->attr, &where);
}

int rs_synth_list_threads(const struct rs_buffer *records, struct rs_map *threads)
{
	for (size_t at = 0; at < records->size; at += rs_record_header(records->data + at).size) {
		const uint32_t type = rs_record_header(records->data + at).type;
		struct rs_comm_record comm = { 0 };
		struct rs_task_record task = { 0 };

		if (type == PERF_RECORD_COMM
			    ? rs_comm_parse(records->data + at, &comm)
			    : type != PERF_RECORD_FORK || rs_task_parse(records->data + at, &task))
			continue;
		struct rs_map_entry *entry =
			rs_map_insert(threads, (uint32_t)(comm.tid ?: task.tid));

		if (!entry)
			return -ENOMEM;
		entry->number = (uint32_t)(comm.pid ?: task.pid);
	}
	return 0;
}

int rs_synth_sleepers(const struct rs_synth *synth, const struct rs_map *threads, uint64_t time)
{
	rs_map_for_each (entry, threads)
		put_if_asleep(synth, (pid_t)entry->number, (pid_t)entry->key, time);
	return rs_buffer_status(synth->out);
}
