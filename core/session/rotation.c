#include "core/session/rotation.h"

#include "core/events/clock.h"
#include "core/format/compress.h"
#include "core/format/features.h"
#include "core/session/event_accounting.h"

static struct rs_metadata segment_metadata(const struct rs_io_thread *io, uint64_t sequence,
					   uint64_t start_time)
{
	const struct rs_output *output = io->output;

	return (struct rs_metadata){
		.flags = (output->rotates ? RS_METADATA_SEGMENT : 0) |
			 (io->capture->has_overwrite ? RS_METADATA_OVERWRITES : 0),
		.workers = (uint32_t)io->capture->pool.count,
		.series = rs_output_has_window(output->setup.config)
				  ? rs_segment_list_identity(output->list->output_path)
				  : 0,
		.run = io->run,
		.sequence = sequence,
		.start_time = start_time,
	};
}

/* Nothing keeps perf's clock in step with the wall clock, so each segment ties the two anew. */
static void follow_perf_clock(const struct rs_io_thread *io, struct rs_header *header)
{
	if (io->capture->pool.setup.clock == RS_CLOCK_PERF)
		rs_clock_describe(header, RS_CLOCK_PERF);
}

int rs_open_segment(struct rs_io_thread *io, uint64_t start_time)
{
	struct rs_output *output = io->output;
	struct rs_worker_pool *pool = &io->capture->pool;
	const struct rs_metadata metadata = segment_metadata(io, output->segments + 1, start_time);
	struct rs_header header = { 0 };
	int result = rs_header_copy(&header, &io->capture->written_header);

	rs_metadata_set(&header, &metadata);
	follow_perf_clock(io, &header);
	if (!result)
		result = output->ops->open(output, &header, pool->count,
					   rs_loss_accounting_room(&io->accounting));
	rs_header_deinit(&header);
	for (size_t i = 0; !result && i < pool->count; i++)
		pool->workers[i].next_fd = output->files ? output->files[i] : output->shared_file;
	return result;
}

static int describe_ending(struct rs_io_thread *io, struct rs_header *header)
{
	const struct rs_worker_pool *pool = &io->capture->pool;
	const struct rs_counts *counts = &io->status.counts;
	const int level = io->capture->config->compression_level;
	const int result = rs_header_copy(header, &io->capture->written_header);
	struct rs_time_bounds times = { 0 };
	bool compressed = level;

	for (size_t i = 0; i < pool->count; i++) {
		io->closed_files[i] = pool->workers[i].closed;
		rs_time_bounds_join(&times, io->closed_files[i].times);
		compressed |= io->closed_files[i].compressed;
	}
	follow_perf_clock(io, header);
	if (times.first)
		rs_feature_set_sample_times(header,
					    &(struct rs_sample_times){ times.first, times.last });
	if (compressed)
		rs_compression_set_feature(
			header, level ?: 1,
			(uint32_t)rs_max(1, counts->bytes_read / (counts->bytes_written + 1)));

	return result;
}

/* Puts the hardware events' times since the last segment into `metadata`. */
static void account_events(struct rs_io_thread *io, bool last, struct rs_metadata *metadata)
{
	const struct rs_counter_times total = rs_hardware_times(io->capture);
	const size_t count = last ? rs_list_event_status(io->capture, &io->event_status) : 0;
	struct rs_counter_times *reported = &io->status.counters;

	pthread_mutex_lock(&io->lock);
	metadata->counters.enabled = total.enabled - rs_min(total.enabled, reported->enabled);
	metadata->counters.running = total.running - rs_min(total.running, reported->running);
	rs_counter_times_add(reported, metadata->counters);
	io->status.events = io->event_status;
	io->status.event_count = count;
	pthread_mutex_unlock(&io->lock);
}

/* A thread that is preempted between two readings finds it too small, so the largest is taken. */
static uint64_t wall_clock_lead(clockid_t clock)
{
	int64_t lead = INT64_MIN;

	for (int i = 0; i < 3; i++) {
		const uint64_t wall = rs_now(CLOCK_REALTIME);
		const int64_t found = (int64_t)(wall - rs_clock_now(clock));

		lead = found > lead ? found : lead;
	}
	return (uint64_t)lead;
}

/* `start` and `end` are a segment's, on the wall clock. */
static struct rs_time_bounds enabled_times(const struct rs_capture *capture, uint64_t start,
					   uint64_t end)
{
	const uint64_t shift = wall_clock_lead(capture->pool.setup.clock);
	const uint64_t first = rs_max(start, (uint64_t)capture->source->enabled_time ?: end);
	const uint64_t last = rs_min(end, (uint64_t)capture->source->disabled_time ?: end);

	return first < last ? (struct rs_time_bounds){ first - shift, last - shift }
			    : (struct rs_time_bounds){ 0 };
}

bool rs_close_segment(struct rs_io_thread *io, bool last, uint64_t end_time)
{
	struct rs_output *output = io->output;
	struct rs_header header = { 0 };
	struct rs_ending ending = {
		.header = &header,
		.kernel_addresses = io->capture->kernel_addresses,
		.metadata = segment_metadata(io, output->segments - !last, io->segment_start),
		.files = io->closed_files,
		.last = last,
	};

	rs_privileged_execs_catch_up(&io->sideband.privileged_execs);
	io->accounting.unwritten_task_records = io->sideband.unwritten;
	rs_loss_accounting_flush(&io->accounting, &ending.records, &ending.metadata);
	account_events(io, last, &ending.metadata);
	rs_io_thread_publish(io);
	ending.metadata.privileged_execs = io->sideband.privileged_execs.count - io->reported_execs;
	io->reported_execs = io->sideband.privileged_execs.count;
	ending.metadata.enabled = enabled_times(io->capture, io->segment_start, end_time);
	for (size_t i = 0; i < io->capture->pool.count; i++)
		ending.metadata.overwritten_until =
			rs_max(ending.metadata.overwritten_until,
			       io->capture->pool.reports[i].overwritten_until);
	ending.metadata.end_time = io->segment_start = end_time;
	ending.metadata.flags |=
		RS_METADATA_FINISHED | (io->failure.code ? RS_METADATA_WRITE_FAILED : 0);
	if (describe_ending(io, &header))
		ending.header = &io->capture->written_header;
	rs_io_thread_check(io, output->ops->close(output, &ending));
	rs_buffer_deinit(&ending.records);
	rs_header_deinit(&header);
	pthread_mutex_lock(&io->lock);
	io->status.writes_lost |= ending.writes_lost;
	io->status.finished = last && ending.whole;
	pthread_mutex_unlock(&io->lock);
	return ending.whole;
}

void rs_switch_segment(struct rs_io_thread *io, enum rs_command command)
{
	struct rs_output *output = io->output;
	const uint64_t now = rs_now(CLOCK_REALTIME);
	const int result = rs_open_segment(io, now)
				   ?: rs_sideband_dump_state(&io->sideband) ?: output->ops->publish(output);

	if (result) {
		output->ops->abandon(output);
		rs_io_thread_check(io, result);
		return;
	}
	rs_sideband_keep_symbols(&io->sideband);
	rs_worker_pool_command(&io->capture->pool, command);
	/* All samples are cut, so these records name every one in the old segment. */
	rs_worker_pool_command(&io->capture->pool, RS_COMMAND_SEND_TASKS);
	output->ops->seal(output);
	io->own_jobs &= ~(unsigned int)RS_JOB_MAKE_ROOM;
	if (rs_close_segment(io, false, now))
		rs_notify(output->setup.notices, RS_NOTICE_DETAIL, "wrote %s.", output->path);
}
