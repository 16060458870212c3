/* Gathers the recording's status from the workers, the output and the symbol store. */
#include "core/output/shipper.h"
#include "core/session/io_thread.h"

#include <stdio.h>

static void publish_worker(struct rs_io_thread *io, size_t index)
{
	const struct rs_worker *worker = &io->capture->pool.workers[index];
	const struct rs_worker_report *report = &io->capture->pool.reports[index];
	struct rs_worker_status *line = &io->worker_status[index];
	struct rs_record_status *status = &io->status;

	*line = io->capture->workers[index];
	line->counts = rs_loss_accounting_counts(&io->accounting, index);
	line->ring_direct_bytes = report->ring_direct_bytes;
	if (report->staged && line->io == RS_IO_ZERO_COPY) {
		line->io = RS_IO_STAGED;
		line->direct = worker->staged_caching == RS_CACHING_DIRECT;
		status->io = status->io == RS_IO_SYNC ? RS_IO_SYNC : RS_IO_STAGED;
	}
	status->stepped_up_to_compression |= report->compressed;
	status->rings_filled |= report->ring_filled;
	rs_counts_add(&status->counts, &line->counts);
	if (io->capture->pool.stopped)
		rs_histogram_merge(&status->write_latency, &worker->latency);
}

void rs_io_thread_publish(struct rs_io_thread *io)
{
	const struct rs_output *output = io->output;
	const struct rs_worker_pool *pool = &io->capture->pool;
	struct rs_record_status *status = &io->status;

	pthread_mutex_lock(&io->lock);
	snprintf(status->output, sizeof(status->output), "%s", output->path);
	status->io = io->capture->io;
	status->ring_size = pool->setup.ring_size;
	status->segments = output->segments;
	status->privileged_execs = io->sideband.privileged_execs.count;
	if (output->store)
		status->symbols = rs_symbol_store_totals(output->store);
	status->counts = (struct rs_counts){ .lost_task_records = io->sideband.unwritten,
					     .bytes_written = output->bytes_written +
							      status->symbols.bytes };
	memset(&status->write_latency, 0, sizeof(status->write_latency));
	for (size_t i = 0; i < pool->count; i++)
		publish_worker(io, i);
	status->worker_count = pool->count;
	status->loss_is_exact = pool->stopped && io->accounting.exact && !status->writes_lost;
	status->lossy_cpus = io->accounting.lossy_cpus;
	if (output->list) {
		status->retention = rs_segment_list_totals(output->list);
		status->shipping_failures = output->shipper->failures;
	}
	const uint64_t now = rs_now(CLOCK_REALTIME);
	const uint64_t oldest = status->retention.window_start
					?: rs_output_has_window(output->setup.config)
					   ? io->segment_start
					   : io->run;

	status->window = now - rs_min(now, oldest);
	status->bytes_on_disk = rs_budget_on_disk(&output->budget, status->counts.bytes_written);
	io->capture->source->ops->uncovered(io->capture->source, &status->uncovered_cpus);
	pthread_mutex_unlock(&io->lock);
}
