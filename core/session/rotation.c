/* Opening, switching and finishing what a recording is written to. */
#include "core/base/units.h"
#include "core/format/compress.h"
#include "core/repair/repair.h"
#include "core/session/session.h"

#include <fcntl.h>

/* Below this much room for samples, a budget would go on headers alone. */
#define LEAST_WINDOW (256 * RS_KIB)

static const char *write_remedy(int code)
{
	switch (code) {
	case -ENOSPC:
	case -EDQUOT:
		return "Free some space, or bound the recording with --max-size or --keep-size.";
	case -EFBIG:
		return "Raise ulimit -f, or keep files small with --switch-output=SIZE.";
	case -EMFILE:
		return "Raise ulimit -n, or use fewer workers with --threads=package.";
	default:
		return "Check the disk, or name another output with -o.";
	}
}

void rs_session_explain_write(const struct rs_recorder *recorder, int code,
			      struct ringspool_error *error)
{
	const struct rs_budget *budget = &recorder->budget;
	const uint64_t bound = rs_budget_bound(budget);

	if (code == RS_NO_ROOM)
		rs_error_set(
			error, -ENOSPC, !recorder->start_time,
			"%s %s has no room for samples beside the header and the task records. "
			"Give it at least %s.",
			bound == budget->cap ? "--max-size" : "--keep-size",
			rs_format_size(bound).text, rs_format_size(rs_max(2 * bound, RS_MIB)).text);
	else if (code == -EPIPE || code == -ECONNRESET)
		rs_error_set(
			error, code, false,
			"the reader closed the pipe, so the recording ends here. Check the command "
			"that reads it.");
	else if (code == -ENOMEM)
		rs_error_set(error, code, false, "out of memory. Use smaller rings with -m.");
	else
		rs_error_set(error, code, false, "cannot write %s: %m. %s", recorder->status.output,
			     write_remedy(code));
}

void rs_session_write_failed(struct rs_recorder *recorder, int code)
{
	const bool capped = code == RS_NO_ROOM && recorder->budget.cap_reached;

	if (code && !capped && !recorder->failure.code)
		rs_session_explain_write(recorder, code, &recorder->failure);
	if (code)
		rs_session_end(recorder, capped ? RS_END_MAX_SIZE : RS_END_FAILURE);
}

static int send_records(struct rs_recorder *recorder, const void *records, size_t size)
{
	recorder->own_bytes += size;
	return size && recorder->destination == RS_TO_PIPE
		       ? rs_pipe_writer_send(recorder->pool.setup.pipe_writer, records, size)
		       : 0;
}

int rs_session_append(struct rs_recorder *recorder, struct rs_segment *segment, const void *records,
		      size_t size)
{
	if (segment)
		return rs_segment_append(segment, records, size);
	return rs_budget_charge(&recorder->budget, size) ? send_records(recorder, records, size)
							 : RS_NO_ROOM;
}

static struct rs_metadata open_metadata(const struct rs_recorder *recorder)
{
	return (struct rs_metadata){
		.flags = recorder->rotates ? RS_METADATA_SEGMENT : 0,
		.workers = (uint32_t)recorder->pool.count,
		.series = recorder->budget.keep ? rs_segment_list_identity(&recorder->output_path)
						: 0,
	};
}

static int open_stream(struct rs_recorder *recorder)
{
	RS_AUTO_BUFFER struct rs_buffer start = { 0 };

	if (recorder->destination == RS_TO_NOWHERE &&
	    (recorder->nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC)) < 0)
		return -errno;
	for (size_t i = 0; i < recorder->pool.count; i++)
		recorder->pool.workers[i].next_fd = recorder->nowhere;
	const int result = rs_header_encode_pipe(&recorder->header, &start);
	/* The last records: the loss, the metadata and a round. */
	const uint64_t ending = rs_loss_accounting_room(&recorder->accounting) + 256;

	if (result || !rs_budget_charge(&recorder->budget, ending))
		return result ? result : RS_NO_ROOM;
	return rs_session_append(recorder, NULL, start.data, start.size);
}

static int fill_segment(struct rs_recorder *recorder, struct rs_segment *segment)
{
	const int result = rs_segment_fill(segment, &recorder->header, recorder->pool.count,
					   rs_loss_accounting_room(&recorder->accounting));

	for (size_t i = 0; !result && i < recorder->pool.count; i++)
		recorder->pool.workers[i].next_fd = segment->files[i];
	return result;
}

/* Takes over from a recorder that was killed here, and from earlier runs under a budget. */
static int take_over(struct rs_recorder *recorder)
{
	struct rs_segment_list *series = &recorder->series;
	struct rs_budget *budget = &recorder->budget;
	/* First, so that what is recovered is named after these even if the clock has gone back. */
	const int result = budget->keep ? rs_segment_list_adopt(series, &budget->adopted) : 0;
	bool recovered = rs_segment_list_recover(series, RS_OUTPUT_CLOSING);

	rs_output_path_retire_earlier(&recorder->output_path);
	recovered |= recorder->rotates && rs_segment_list_recover(series, RS_OUTPUT);
	return budget->keep && recovered ? rs_segment_list_adopt(series, &budget->adopted) : result;
}

static int create_output(struct rs_recorder *recorder)
{
	const struct rs_metadata metadata = open_metadata(recorder);
	const uint64_t slack = recorder->pool.count * RS_WRITER_SLACK;
	int result;

	rs_metadata_set(&recorder->header, &metadata);
	if (recorder->destination == RS_TO_DIRECTORY && (result = take_over(recorder)))
		return result;
	if (!rs_budget_charge(&recorder->budget, slack))
		return RS_NO_ROOM;
	if (recorder->destination != RS_TO_DIRECTORY)
		return open_stream(recorder);
	recorder->open = &recorder->segments[0];
	return rs_segment_create(recorder->open, &recorder->output_path, &recorder->budget, 1);
}

int rs_session_open_output(struct rs_recorder *recorder, struct ringspool_error *error)
{
	int result = create_output(recorder);

	if (!result && (result = rs_session_choose_paths(recorder, error)))
		return result;
	if (!result && recorder->open)
		result = fill_segment(recorder, recorder->open);
	if (result)
		rs_session_explain_write(recorder, result, error);
	return result;
}

int rs_session_segment_ready(struct rs_recorder *recorder)
{
	struct rs_budget *budget = &recorder->budget;
	const uint64_t opening = recorder->open ? recorder->open->charged : 0;

	recorder->status.segments++;
	rs_budget_segment_opened(budget, opening);
	const uint64_t symbols =
		recorder->config->symbols == RS_SYMBOLS_NONE ? 0 : budget->keep / 4;
	const uint64_t needed =
		3 * opening + symbols + recorder->pool.count * RS_WRITER_SLACK + LEAST_WINDOW;

	return budget->keep && budget->keep < needed ? RS_NO_ROOM : 0;
}

void rs_session_set_aside(struct rs_recorder *recorder)
{
	recorder->set_aside += recorder->series.count;
	recorder->budget.freed += rs_segment_list_set_aside(&recorder->series);
}

struct finishing {
	struct rs_recorder *recorder;
	struct rs_segment *segment;
	const struct rs_segment *next; /* or NULL */
	const char *suffix;
	struct rs_buffer ending;
	struct rs_metadata metadata;
	uint32_t ratio;
	int writeback_error;
	bool unsynced; /* the disk lost some of what it had accepted */
	bool whole;    /* stock perf opens it, even if there was an error */
};

static int write_final_header(const struct finishing *job, bool with_symbols)
{
	const struct rs_recorder *recorder = job->recorder;
	struct rs_header header = { 0 };
	int result = rs_header_copy(&header, &recorder->header);

	if (with_symbols)
		rs_symbol_store_seal(recorder->store, job->segment->directory, !job->next, &header);
	if (recorder->config->compression_level)
		rs_compression_set_feature(&header, recorder->config->compression_level,
					   job->ratio);
	rs_metadata_set(&header, &job->metadata);
	if (!result)
		result = rs_segment_replace_header(job->segment, &header);
	rs_header_deinit(&header);
	return result;
}

/* Beside the main thread, which meanwhile leaves the segment alone. */
static int finish_segment(void *context)
{
	struct finishing *job = context;
	const struct rs_recorder *recorder = job->recorder;

	if (job->next)
		rs_segment_sync_header(job->next);
	if (job->ending.failed || rs_segment_append_ending(job->segment, &job->ending))
		job->metadata.flags |= RS_METADATA_LOSS_LOWER_BOUND;
	int result = rs_segment_sync_data(job->segment);

	if (result || (result = job->writeback_error)) {
		/* Writes that seemed to succeed did not, so only reading finds the data's end. */
		rs_segment_close(job->segment);
		job->whole = !rs_repair_at(
			recorder->output_path.parent,
			rs_output_path_name(&recorder->output_path, job->suffix).text, true, NULL);
		job->unsynced = true;
		return result;
	}
	/* The build ids that the symbol store adds may be more than there is room for. */
	if (!recorder->store || write_final_header(job, true))
		result = write_final_header(job, false);
	job->whole = !result;
	return result;
}

static int sync_output_path(void *context)
{
	return rs_output_path_sync(context);
}

static struct rs_metadata settle(struct rs_recorder *recorder, struct rs_buffer *ending)
{
	struct rs_metadata metadata = open_metadata(recorder);

	rs_loss_accounting_flush(&recorder->accounting, ending, &metadata);
	metadata.flags |=
		RS_METADATA_FINISHED | (recorder->failure.code ? RS_METADATA_WRITE_FAILED : 0);
	return metadata;
}

/* The workers have closed their files in it. Returns whether it is whole and synced. */
static bool close_segment(struct rs_recorder *recorder, struct rs_segment *segment,
			  const char *suffix)
{
	const struct rs_output_config *config = &recorder->config->output;
	const struct rs_counts *counts = &rs_recorder_status(recorder)->counts;
	struct finishing job = {
		.recorder = recorder,
		.segment = segment,
		.next = recorder->open,
		.suffix = suffix,
		.ratio = (uint32_t)rs_max(1, counts->bytes_read / (counts->bytes_written + 1)),
	};
	uint64_t data_bytes = 0;

	job.metadata = settle(recorder, &job.ending);
	for (size_t i = 0; i < recorder->pool.count; i++) {
		const struct rs_worker *worker = &recorder->pool.workers[i];

		data_bytes += worker->closed_size;
		if (worker->writeback_error)
			job.writeback_error = worker->writeback_error;
	}
	rs_budget_segment_closed(&recorder->budget, data_bytes + segment->content);
	recorder->own_bytes += segment->written;
	const uint64_t counted = segment->written;
	int result = rs_loop_run_on_thread(&recorder->loop, finish_segment, &job);

	recorder->own_bytes += segment->written - counted;
	recorder->status.writes_lost |= job.unsynced;
	rs_buffer_deinit(&job.ending);
	rs_segment_close(segment);
	rs_session_write_failed(recorder, result);
	if (!job.whole)
		return false;
	result = 0;
	if ((recorder->rotates || config->timestamp_filename) &&
	    !(result = rs_segment_list_add(&recorder->series, suffix,
					   segment->charged + data_bytes)))
		recorder->status.output = recorder->series.newest.text;
	if (recorder->setting_aside)
		rs_session_set_aside(recorder);
	while (config->switch_max_files && recorder->series.count > config->switch_max_files)
		recorder->budget.freed += rs_segment_list_drop_oldest(&recorder->series);
	rs_session_review_budget(recorder);
	if (!result)
		result = rs_loop_run_on_thread(&recorder->loop, sync_output_path,
					       &recorder->output_path);
	rs_session_write_failed(recorder, result);
	return !result;
}

static int open_next(struct rs_recorder *recorder, struct rs_segment *next)
{
	int result = rs_segment_create(next, &recorder->output_path, &recorder->budget,
				       recorder->open->number + 1);

	if (result || (result = fill_segment(recorder, next)) ||
	    (result = rs_session_dump_state(recorder, next)) ||
	    (recorder->store &&
	     (result = rs_segment_charge(next, rs_symbol_store_overhead(recorder->store)))))
		return result;
	return rs_output_path_install(&recorder->output_path, RS_OUTPUT_CLOSING);
}

void rs_session_switch(struct rs_recorder *recorder)
{
	struct rs_segment *old = recorder->open;
	struct rs_segment *next = &recorder->segments[old == &recorder->segments[0]];
	const int result = open_next(recorder, next);

	if (result) {
		rs_segment_close(next);
		rs_output_path_remove(&recorder->output_path, RS_OUTPUT_NEW);
		rs_session_write_failed(recorder, result);
		return;
	}
	if (recorder->store)
		rs_symbol_store_switch(recorder->store, next->directory);
	recorder->open = next;
	recorder->closing = old;
	rs_session_write_failed(recorder, rs_session_segment_ready(recorder));
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_SWITCH);
	/* All samples are cut, so these records name every one in the old segment. */
	rs_worker_pool_command(&recorder->pool, RS_COMMAND_SEND_TASKS);
	recorder->closing = NULL;
	/* What was wanted of the old segment has been done. */
	recorder->wants &= ~(unsigned int)RS_WANT_ROOM;
	if (close_segment(recorder, old, RS_OUTPUT_CLOSING))
		rs_notify(&recorder->config->notices, RS_NOTICE_DETAIL, "wrote %s.",
			  recorder->status.output);
}

void rs_session_finish_output(struct rs_recorder *recorder)
{
	struct rs_segment *last = recorder->open;
	RS_AUTO_BUFFER struct rs_buffer ending = { 0 };

	recorder->open = NULL;
	if (last) {
		recorder->status.finished = close_segment(recorder, last, RS_OUTPUT);
		return;
	}
	const struct rs_metadata metadata = settle(recorder, &ending);

	rs_metadata_put_record(&ending, &metadata);
	int result = rs_buffer_status(&ending);

	if (!result)
		result = send_records(recorder, ending.data, ending.size);
	rs_worker_pool_close_pipe(&recorder->pool);
	if (!result)
		result = rs_worker_pool_error(&recorder->pool);
	/* Standard output may be a file. */
	if (!result && recorder->destination == RS_TO_PIPE && fsync(STDOUT_FILENO) &&
	    errno != EINVAL && errno != EROFS)
		result = -errno;
	rs_session_write_failed(recorder, result);
	recorder->status.finished = !result;
}
