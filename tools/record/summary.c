#include "tools/record/summary.h"

#include "core/format/directory.h"
#include "tools/common/stacks.h"

#include <stdio.h>

static const char *const end_names[] = {
	[RS_END_NOT_YET] = NULL,        [RS_END_WORKLOAD] = "workload",
	[RS_END_TARGETS] = "targets",   [RS_END_REQUESTED] = "requested",
	[RS_END_DURATION] = "duration", [RS_END_MAX_SIZE] = "max-size",
	[RS_END_FAILURE] = "failure",
};

static void add_cpus(struct json_object *object, const char *key, const struct rs_cpumask *cpus)
{
	struct json_object *list = json_add_array(object, key);

	rs_for_each_cpu (cpu, cpus)
		json_object_array_add(list, json_object_new_int(cpu));
}

static void add_counts(struct json_object *object, const struct rs_counts *counts)
{
	json_add_count(object, "samples", counts->samples);
	json_add_count(object, "lost_samples", counts->lost_samples);
	json_add_count(object, "dropped_samples", counts->dropped_samples);
	json_add_count(object, "lost_task_records", counts->lost_task_records);
	json_add_count(object, "bytes_read", counts->bytes_read);
	json_add_count(object, "bytes_written", counts->bytes_written);
	json_add_count(object, "writes", counts->writes);
	json_add_count(object, "wakeups", counts->wakeups);
	json_add_count(object, "throttles", counts->throttles);
	json_add_real(object, "throttled_seconds", (double)counts->throttled_time / RS_SECOND);
}

static struct json_object *describe_worker(const struct rs_worker_status *worker, size_t index)
{
	struct json_object *object = json_object_new_object();
	char file[32];

	snprintf(file, sizeof(file), RS_STREAM_PREFIX "%zu", index);
	json_add_text(object, "file", file);
	add_cpus(object, "cpus", &worker->plan->monitored);
	add_cpus(object, "affinity", &worker->plan->affinity);
	json_add_count(object, "rings", worker->rings);
	json_add_text(object, "io", rs_io_path_name(worker->io));
	json_add_bool(object, "direct", worker->direct);
	json_add_count(object, "ring_direct_bytes", worker->ring_direct_bytes);
	add_counts(object, &worker->counts);
	return object;
}

static struct json_object *describe_event(const struct rs_event_status *event)
{
	struct json_object *object = json_object_new_object();

	json_add_text(object, "name", event->name);
	json_add_count(object, "count", event->count);
	json_add_bool(object, "fired", event->outcome == RS_EVENT_FIRED);
	json_add_real(object, "multiplexed_percent", rs_multiplexed_percent(event->times));
	return object;
}

static struct json_object *describe(const struct rs_record_status *status, const char *failure)
{
	struct json_object *object = json_object_new_object();

	json_add_text(object, "output", status->output);
	json_add_count(object, "pid", (uint64_t)getpid());
	json_add_real(object, "time", (double)rs_now(CLOCK_REALTIME) / RS_SECOND);
	json_add_bool(object, "finished", status->finished);
	json_add_text(object, "end", end_names[status->end]);
	json_add_text(object, "error", failure);
	json_add_count(object, "workload_status", (uint64_t)status->workload_status);
	json_add_real(object, "seconds", (double)status->elapsed / RS_SECOND);
	json_add_text(object, "io", rs_io_path_name(status->io));
	json_add_bool(object, "stepped_up_to_compression", status->stepped_up_to_compression);
	json_add_count(object, "ring_size", status->ring_size);
	json_add_count(object, "backlog_bytes", status->backlog.used);
	json_add_count(object, "backlog_peak_bytes", status->backlog.peak);
	json_add_count(object, "backlog_limit_bytes", status->backlog.limit);
	add_counts(object, &status->counts);
	stacks_add_json(object, &status->counts.stacks);
	json_add_bool(object, "loss_is_exact", status->loss_is_exact);
	add_cpus(object, "lossy_cpus", &status->lossy_cpus);
	add_cpus(object, "uncovered_cpus", &status->uncovered_cpus);
	json_add_count(object, "privileged_execs", status->privileged_execs);
	json_add_real(object, "multiplexed_percent", rs_multiplexed_percent(status->counters));
	json_add_count(object, "segments", status->segments);
	json_add_count(object, "snapshots", status->snapshots);
	json_add_count(object, "bytes_per_hour", rs_bytes_per_hour(status));
	json_add_count(object, "disk_bytes", status->bytes_on_disk);
	json_add_real(object, "window_seconds", (double)status->window / RS_SECOND);
	json_add_count(object, "segments_waiting", status->retention.waiting);
	json_add_count(object, "shipping_failures", status->shipping_failures);
	json_add_count(object, "segments_dropped_unshipped", status->retention.dropped_unshipped);

	struct json_object *symbols = json_add_object(object, "symbols");

	json_add_count(symbols, "files", status->symbols.files);
	json_add_count(symbols, "bytes", status->symbols.bytes);
	json_add_count(symbols, "left_out", status->symbols.left_out);
	json_add_count(symbols, "missing", status->symbols.missing);

	struct json_object *events = json_add_array(object, "events");

	for (size_t i = 0; i < status->event_count; i++)
		json_object_array_add(events, describe_event(&status->events[i]));

	struct json_object *workers = json_add_array(object, "workers");

	for (size_t i = 0; i < status->worker_count; i++)
		json_object_array_add(workers, describe_worker(&status->workers[i], i));
	return object;
}

void record_summary_put(struct rs_buffer *out, const struct rs_record_status *status,
			const char *failure)
{
	struct json_object *object = describe(status, failure);

	rs_buffer_printf(out, "%s\n", json_render(object));
	json_object_put(object);
}
