/* Prometheus's text format, for node_exporter's textfile collector. */
#include "tools/record/summary.h"

struct metric {
	const char *name; /* a counter's ends in _total */
	const char *help;
	double value;
};

static double seconds(uint64_t nanoseconds)
{
	return (double)nanoseconds / RS_SECOND;
}

void record_metrics_put(struct rs_buffer *out, const struct rs_record_status *status)
{
	const struct rs_counts *counts = &status->counts;
	const struct metric metrics[] = {
		{ "samples_total", "Samples written.", (double)counts->samples },
		{ "lost_samples_total", "Samples lost.", (double)counts->lost_samples },
		{ "lost_task_records_total", "Task and mapping records lost.",
		  (double)counts->lost_task_records },
		{ "throttled_seconds_total", "Time for which the kernel throttled the events.",
		  seconds(counts->throttled_time) },
		{ "written_bytes_total", "Bytes written.", (double)counts->bytes_written },
		{ "segments_total", "Segments begun.", (double)status->segments },
		{ "snapshots_total", "Snapshots taken.", (double)status->snapshots },
		{ "backlog_bytes", "Records in memory that wait for the disk.",
		  (double)status->backlog.used },
		{ "backlog_peak_bytes", "The largest backlog so far.",
		  (double)status->backlog.peak },
		{ "backlog_limit_bytes", "The backlog at which samples are lost.",
		  (double)status->backlog.limit },
		{ "disk_bytes", "Bytes on the disk, without those set aside.",
		  (double)status->bytes_on_disk },
		{ "window_seconds", "How far back the segments on the disk reach.",
		  seconds(status->window) },
		{ "segments_waiting", "Segments that --on-segment has yet to ship.",
		  (double)status->retention.waiting },
		{ "shipping_failures_total", "Failed runs of --on-segment.",
		  (double)status->shipping_failures },
		{ "segments_dropped_unshipped_total",
		  "Segments that were gone before they were shipped.",
		  (double)status->retention.dropped_unshipped },
		{ "symbols_left_out_total", "Binaries that there was no room to keep.",
		  (double)status->symbols.left_out },
		{ "recording", "1 while the events are being recorded.",
		  status->end == RS_END_NOT_YET },
		{ "heartbeat_timestamp_seconds", "When this file was written.",
		  seconds(rs_now(CLOCK_REALTIME)) },
	};

	for (size_t i = 0; i < RS_COUNT(metrics); i++) {
		const char *name = metrics[i].name;

		rs_buffer_printf(
			out, "# HELP ringspool_%s %s\n# TYPE ringspool_%s %s\nringspool_%s %.15g\n",
			name, metrics[i].help, name, strstr(name, "_total") ? "counter" : "gauge",
			name, metrics[i].value);
	}
}
