#include "tools/record/closing.h"

#include "core/base/units.h"
#include "tools/common/stacks.h"
#include "tools/common/terminal.h"
#include "tools/record/closing_events.h"

#include <inttypes.h>

/* A shorter run says too little about its rate. */
#define LONG_RUN (2 * RS_SECOND)

static bool is_pipe(const struct rs_record_status *status)
{
	return !strcmp(status->output, "-");
}

static void say_result(const struct rs_record_config *config, const struct rs_record_status *status)
{
	const struct rs_counts *counts = &status->counts;
	RS_AUTO_BUFFER struct rs_buffer line = { 0 };

	rs_buffer_printf(&line, "wrote %s sample%s (%s", rs_format_count(counts->samples).text,
			 counts->samples == 1 ? "" : "s",
			 rs_format_size(counts->bytes_written - status->symbols.bytes).text);
	if (status->symbols.bytes)
		rs_buffer_printf(&line, ", and %s of symbols",
				 rs_format_size(status->symbols.bytes).text);
	rs_buffer_printf(&line, ") in %s to ", rs_format_duration(status->elapsed).text);
	if (status->segments > 1)
		rs_buffer_printf(&line, "%s segments, the last ",
				 rs_format_count(status->segments).text);
	rs_buffer_printf(&line, "%s", is_pipe(status) ? "standard output" : status->output);
	if (!counts->lost_samples && status->loss_is_exact && !counts->throttles &&
	    !status->privileged_execs && !record_events_fell_short(status))
		rs_buffer_printf(&line, ", and lost none");
	if (!line.failed)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "%s.", (const char *)line.data);
	if (status->end == RS_END_MAX_SIZE)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "stopped at --max-size %s.",
			  rs_format_size(config->output.max_size).text);
	if (status->writes_lost)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "the disk lost some writes that it had accepted. ringspool stats counts "
			  "the samples that are there.");
	if (!status->finished && !is_pipe(status))
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "the recording could not be finished. ringspool merge saves what can be "
			  "read of it.");
}

static void say_rate(const struct rs_record_config *config, const struct rs_record_status *status)
{
	const uint64_t rate = rs_bytes_per_hour(status), keep = config->output.keep_size;

	if (status->elapsed < LONG_RUN || !status->counts.samples || config->sampling.overwrite)
		return;
	if (!keep) {
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "that is %s an hour.",
			  rs_format_size(rate).text);
		return;
	}
	/* Segments are dropped whole, and a little ahead of need. */
	const double window = 0.8 * (double)(keep - rs_min(status->symbols.bytes, keep / 4));
	const double seconds = window * 3600 / (double)rate;

	rs_notify(
		&terminal_notices, RS_NOTICE_INFO,
		"that is %s an hour, so --keep-size %s holds about %s.", rs_format_size(rate).text,
		rs_format_size(keep).text,
		rs_format_duration(rs_min((uint64_t)(seconds * 10), UINT32_MAX) * (RS_SECOND / 10))
			.text);
}

static void say_stacks(const struct rs_stack_counts *stacks)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };

	stacks_describe(&text, stacks);
	if (rs_stack_counts_total(stacks) && !text.failed)
		rs_notify(&terminal_notices,
			  stacks_are_poor(stacks) ? RS_NOTICE_WARNING : RS_NOTICE_INFO, "%s",
			  (const char *)text.data);
}

static void say_backlog(const struct rs_record_status *status)
{
	if (status->backlog.peak >= 8 * RS_MIB)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "the backlog peaked at %s of %s.",
			  rs_format_size(status->backlog.peak).text,
			  rs_format_size(status->backlog.limit).text);
	if (status->stepped_up_to_compression)
		rs_notify(&terminal_notices, RS_NOTICE_INFO,
			  "the output was too slow, so part of the recording is compressed. "
			  "--no-compression forbids that.");
	if (status->retention.waiting)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "--on-segment has yet to ship %s segment%s. The next run with rotation "
			  "here tries again.",
			  rs_format_count(status->retention.waiting).text,
			  status->retention.waiting == 1 ? "" : "s");
}

static const char *other_remedy(const struct rs_record_config *config,
				const struct rs_record_status *status)
{
	if (status->io == RS_IO_STAGED && status->backlog.peak + RS_MIB > status->backlog.limit)
		return is_pipe(status) ? "a larger --backlog, a faster reader"
				       : "a larger --backlog";
	if (is_pipe(status))
		return config->compression_level ? "a faster reader" : "-z, a faster reader";
	if (config->compression_level > 1)
		return "a lower -z level";
	if (status->worker_count && status->workers[0].rings > 1)
		return "more workers (--threads=cpu)";
	if (status->io == RS_IO_ZERO_COPY)
		return "--io=staged, which has a backlog, -z";
	return config->compression_level ? "workers on idle CPUs (--threads=CPUS/IDLE)" : "-z";
}

static bool has_kernel_chains(const struct rs_record_config *config)
{
	for (size_t i = 0; i < config->events->count; i++) {
		const struct perf_event_attr *attr = &config->events->list[i].attr;

		if (attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_kernel)
			return true;
	}
	return false;
}

static void say_kernel_loss(const struct rs_record_config *config,
			    const struct rs_record_status *status)
{
	const struct rs_counts *counts = &status->counts;
	const uint64_t lost = counts->lost_samples - counts->dropped_samples;
	const size_t cpus = rs_cpumask_count(&status->lossy_cpus);
	char cause[256];

	if (status->rings_filled)
		snprintf(cause, sizeof(cause),
			 "because rings were full. Try larger rings (-m %" PRIu64
			 "M), %s or a lower rate (-F, -c)",
			 rs_max(4 * status->ring_size / RS_MIB, 1), other_remedy(config, status));
	else if (status->snapshots)
		snprintf(cause, sizeof(cause),
			 "which came while a snapshot was being saved. A worker on each CPU "
			 "(--threads=cpu) and smaller rings (-m) shorten that");
	else
		snprintf(cause, sizeof(cause),
			 "which the kernel discarded though the rings had room. A lower rate (-F, "
			 "-c) may help%s",
			 has_kernel_chains(config) ? ", or --all-user" : "");
	rs_notify(&terminal_notices, RS_NOTICE_WARNING, "lost %s%s sample%s (%.3g%%)%s%s, %s.",
		  status->loss_is_exact ? "" : "at least ", rs_format_count(lost).text,
		  lost == 1 ? "" : "s",
		  100.0 * (double)lost / (double)(counts->samples + counts->lost_samples),
		  cpus > 1 ? " on CPUs "
		  : cpus   ? " on CPU "
			   : "",
		  rs_cpumask_format(&status->lossy_cpus).text, cause);
}

static void say_loss(const struct rs_record_config *config, const struct rs_record_status *status)
{
	const struct rs_counts *counts = &status->counts;

	if (counts->lost_samples > counts->dropped_samples)
		say_kernel_loss(config, status);
	if (counts->dropped_samples)
		rs_notify(&terminal_notices,
			  status->end == RS_END_MAX_SIZE ? RS_NOTICE_INFO : RS_NOTICE_WARNING,
			  "dropped the last %s samples, which %s.",
			  rs_format_count(counts->dropped_samples).text,
			  status->end == RS_END_FAILURE ? "could not be written" : "had no room");
	if (status->privileged_execs)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "the kernel stopped sampling %s set-uid or set-cap program%s. Record "
			  "whole CPUs with -a to include such programs.",
			  rs_format_count(status->privileged_execs).text,
			  status->privileged_execs == 1 ? "" : "s");
	if (counts->throttles)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "the kernel throttled sampling %s times, for %s in all, and took no "
			  "samples meanwhile. Lower the rate (-F, -c), or raise the sysctl "
			  "kernel.perf_event_max_sample_rate.",
			  rs_format_count(counts->throttles).text,
			  rs_format_duration(counts->throttled_time).text);
	if (counts->lost_task_records)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "lost %s task and mapping records, so some samples may have no names.",
			  rs_format_count(counts->lost_task_records).text);
	if (rs_cpumask_count(&status->uncovered_cpus))
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "hotplug left CPUs %s uncovered for part of the recording.",
			  rs_cpumask_format(&status->uncovered_cpus).text);
}

void record_closing_say(const struct rs_record_config *config,
			const struct rs_record_status *status)
{
	say_result(config, status);
	say_rate(config, status);
	say_stacks(&status->counts.stacks);
	say_backlog(status);
	say_loss(config, status);
	record_closing_say_events(config, status);
}
