/* The output that is a recording directory, or a rotating series of them. */
#include "core/base/units.h"
#include "core/output/kinds.h"
#include "core/output/segment.h"
#include "core/output/shipper.h"
#include "core/repair/repair.h"

/* Below this much room for samples, a budget would go on headers alone. */
#define LEAST_WINDOW (256 * RS_KIB)

struct directory_output {
	struct rs_output base;
	struct rs_output_path path;
	struct rs_segment_list list;
	struct rs_shipper shipper;
	struct rs_segment segments[2];
	struct rs_segment *newest;  /* opened last; NULL before the first and after the last */
	struct rs_segment *older;   /* the one before, until it is sealed */
	struct rs_segment *closing; /* and then until it is closed */
	bool installed, committed;
	bool setting_aside;
	struct rs_set_aside set_aside; /* by the current snapshot */
};

/* Takes over from a recorder that was killed here, and from earlier runs. */
static int take_over(struct directory_output *self)
{
	const struct rs_output_config *config = self->base.setup.config;
	const bool adopts =
		rs_output_has_window(config) || (config->on_segment && self->base.rotates);
	uint64_t *adopted = &self->base.budget.adopted;
	/* First, so that what is recovered is named after these even if the clock has gone back. */
	const int result = adopts ? rs_segment_list_adopt(&self->list, adopted) : 0;
	bool recovered = rs_segment_list_recover(&self->list, RS_OUTPUT_CLOSING);

	rs_output_path_retire_earlier(&self->path);
	recovered |= self->base.rotates && rs_segment_list_recover(&self->list, RS_OUTPUT);
	return adopts && recovered ? rs_segment_list_adopt(&self->list, adopted) : result;
}

static void set_newest(struct directory_output *self, struct rs_segment *segment)
{
	self->newest = segment;
	self->base.directory = self->base.symbols_directory = segment ? segment->directory : -1;
	self->base.files = segment ? segment->files : NULL;
}

static int directory_open(struct rs_output *output, const struct rs_header *header, size_t workers,
			  uint64_t ending_room)
{
	struct directory_output *self = (struct directory_output *)output;
	struct rs_segment *next = &self->segments[self->newest == &self->segments[0]];
	int result = self->newest ? 0 : take_over(self);

	if (result)
		return result;
	self->older = self->newest;
	result = rs_segment_create(next, &self->path, &output->budget,
				   output->setup.compression_level)
			 ?: rs_segment_fill(next, header, workers, ending_room);
	output->bytes_written += next->written;
	set_newest(self, next);
	return result;
}

static int append_to(struct rs_output *output, struct rs_segment *segment, bool is_content,
		     const void *records, size_t size)
{
	const uint64_t before = segment->written;
	const int result = rs_segment_append(segment, records, size, is_content);
	const uint64_t written = segment->written - before;

	output->bytes_written += written;
	/* Otherwise a workload that only forks would fill one segment for ever. */
	if (is_content) {
		segment->content += written;
		rs_budget_count_as_content(&output->budget, written);
	}
	return result;
}

/* Workers switch one by one, so for a moment both segments need every task record. */
static int directory_append(struct rs_output *output, enum rs_records_kind kind,
			    const void *records, size_t size)
{
	struct directory_output *self = (struct directory_output *)output;
	const bool tasks = kind == RS_RECORDS_TASKS;
	const int older =
		tasks && self->older ? append_to(output, self->older, true, records, size) : 0;

	return append_to(output, self->newest, tasks, records, size) ?: older;
}

static bool budget_has_window(const struct rs_output *output, const struct rs_segment *segment)
{
	const uint64_t keep = output->budget.keep;
	const uint64_t symbols = output->setup.symbols == RS_SYMBOLS_NONE ? 0 : keep / 4;

	return !keep || keep >= 3 * segment->charged + symbols +
					segment->file_count * RS_WRITER_SLACK + LEAST_WINDOW;
}

static int install_first(struct directory_output *self)
{
	const int result = !budget_has_window(&self->base, self->newest)
				   ? RS_NO_ROOM
				   : rs_segment_sync_header(self->newest)
					     ?: rs_output_path_install(&self->path, RS_OUTPUT_EARLIER);

	self->installed = !result;
	return result;
}

/* A file that two segments share is on the disk once, and goes with the later of them. */
static void refund_shared_symbols(struct directory_output *self)
{
	struct rs_budget *budget = &self->base.budget;
	uint64_t bytes, sequence;

	while (self->base.store &&
	       (bytes = rs_symbol_store_take_passed_on(self->base.store, &sequence)))
		if (rs_segment_list_discount(&self->list, sequence, bytes) || !budget->keep)
			rs_budget_refund(budget, bytes);
}

static int install_next(struct directory_output *self)
{
	struct rs_symbol_store *store = self->base.store;
	const int result = rs_output_path_install(&self->path, RS_OUTPUT_CLOSING);

	if (result)
		return result;
	/* The switch makes the store forget its oldest segment. */
	refund_shared_symbols(self);
	if (store)
		rs_symbol_store_switch(store, self->newest->directory);
	return 0;
}

static int directory_publish(struct rs_output *output)
{
	struct directory_output *self = (struct directory_output *)output;
	const int result = self->older ? install_next(self) : install_first(self);

	if (result)
		return result;
	output->segments++;
	rs_budget_segment_opened(&output->budget, self->newest->charged);
	return 0;
}

static void directory_abandon(struct rs_output *output)
{
	struct directory_output *self = (struct directory_output *)output;

	if (!self->newest)
		return;
	output->bytes_written -= self->newest->written;
	rs_budget_refund(&output->budget, self->newest->charged);
	rs_segment_close(self->newest);
	rs_output_path_remove(&self->path, RS_OUTPUT_NEW);
	set_newest(self, self->older);
	self->older = NULL;
}

static int retire_earlier(void *path)
{
	rs_output_path_retire_earlier(path);
	return 0;
}

static void directory_commit(struct rs_output *output)
{
	struct directory_output *self = (struct directory_output *)output;

	self->committed = output->budget.may_drop = true;
	rs_budget_review(&output->budget);
	if (rs_output_path_has(&self->path, RS_OUTPUT_EARLIER))
		rs_loop_run_on_thread(output->setup.loop, retire_earlier, &self->path);
	rs_shipper_poke(&self->shipper);
}

static void directory_seal(struct rs_output *output)
{
	struct directory_output *self = (struct directory_output *)output;

	self->closing = self->older;
	self->older = NULL;
}

static int directory_tend(struct rs_output *output)
{
	struct directory_output *self = (struct directory_output *)output;

	output->budget.freed += rs_segment_list_expire(&self->list);
	rs_shipper_poke(&self->shipper);
	return self->newest && rs_segment_was_removed(self->newest) ? RS_OUTPUT_REMOVED : 0;
}

static void set_finished_aside(struct directory_output *self)
{
	self->base.budget.freed += rs_segment_list_set_aside(&self->list, &self->set_aside);
}

static void directory_set_aside(struct rs_output *output, bool on)
{
	struct directory_output *self = (struct directory_output *)output;
	const struct rs_set_aside *done = &self->set_aside;

	self->setting_aside = on && rs_output_has_window(output->setup.config);
	if (self->setting_aside) {
		set_finished_aside(self);
		return;
	}
	if (done->count)
		rs_notify(output->setup.notices, RS_NOTICE_INFO,
			  "set %zu segment%s aside, up to %s. They reach back %s, and no longer "
			  "count against %s.",
			  done->count, done->count == 1 ? "" : "s", self->list.newest.text,
			  rs_format_duration(done->times.last - done->times.first).text,
			  output->budget.keep ? "--keep-size" : "--keep-time");
	self->set_aside = (struct rs_set_aside){ 0 };
}

struct closing {
	struct directory_output *self;
	struct rs_segment *segment;
	const char *suffix;
	struct rs_ending *ending;
	uint64_t data_bytes, symbols_bytes;
};

static int write_final_header(struct closing *job, bool with_symbols, bool with_loss)
{
	struct rs_ending *ending = job->ending;
	struct rs_metadata metadata = ending->metadata;
	struct rs_header header = { 0 };
	int result = rs_header_copy(&header, ending->header);

	if (with_symbols)
		job->symbols_bytes =
			rs_symbol_store_seal(job->self->base.store, ending->last, &header);
	if (!with_loss || ending->records.failed)
		metadata.flags |= RS_METADATA_LOSS_LOWER_BOUND;
	rs_metadata_set(&header, &metadata);
	if (!result)
		result = rs_segment_replace_header(job->segment, &header,
						   with_loss ? &ending->records : NULL);
	rs_header_deinit(&header);
	return result;
}

/* Runs on a thread of its own, while the I/O thread leaves this segment alone. */
static int finish_segment(void *context)
{
	struct closing *job = context;
	const struct directory_output *self = job->self;
	struct rs_ending *ending = job->ending;

	if (!ending->last)
		rs_segment_sync_header(self->newest);
	int result = rs_segment_sync_data(job->segment, ending->files);

	if (result) {
		/* Writes that seemed to succeed did not, so only reading finds the data's end. */
		rs_segment_close(job->segment);
		ending->whole = !rs_repair_at(self->path.parent,
					      rs_output_path_name(&self->path, job->suffix).text,
					      true, NULL);
		ending->writes_lost = true;
		return result;
	}
	const bool removed = rs_segment_was_removed(job->segment);

	if (removed)
		ending->metadata.flags |= RS_METADATA_WRITE_FAILED | RS_METADATA_LOSS_LOWER_BOUND;
	if (self->base.store && ending->kernel_addresses && job->data_bytes < RS_SMALL_RECORDING)
		rs_symbol_store_trim_kallsyms(self->base.store, job->segment->directory,
					      ending->kernel_addresses);
	/*
	 * The symbol store's build ids, and even the loss totals, may need more room than there is.
	 */
	if (!self->base.store || write_final_header(job, true, true))
		result = write_final_header(job, false, true)
				 ? write_final_header(job, false, false)
				 : 0;
	if (!result && self->base.setup.config->owner)
		result =
			rs_owner_give(self->base.setup.config->owner, job->segment->directory, ".");
	ending->whole = !result && !removed;
	ending->writes_lost = removed;
	return removed ? RS_OUTPUT_REMOVED : result;
}

static int sync_parent(void *path)
{
	return rs_output_path_sync(path);
}

static int add_to_list(struct directory_output *self, const char *suffix, uint64_t bytes,
		       const struct rs_metadata *metadata)
{
	struct rs_output *output = &self->base;
	int result = 0;

	if (output->rotates || output->setup.config->timestamp_filename) {
		if (!(result = rs_segment_list_add(&self->list, suffix, bytes, metadata)))
			output->path = self->list.newest.text;
	} else if (output->setup.config->on_segment) {
		result = rs_segment_list_add_unnamed(&self->list);
	}
	refund_shared_symbols(self);
	if (self->setting_aside)
		set_finished_aside(self);
	output->budget.freed += rs_segment_list_expire(&self->list);
	rs_budget_review(&output->budget);
	return result;
}

static int directory_close(struct rs_output *output, struct rs_ending *ending)
{
	struct directory_output *self = (struct directory_output *)output;
	struct rs_segment *segment = ending->last ? self->newest : self->closing;
	struct closing job = { .self = self,
			       .segment = segment,
			       .suffix = ending->last ? RS_OUTPUT : RS_OUTPUT_CLOSING,
			       .ending = ending };
	const uint64_t written_before = segment->written;

	for (size_t i = 0; i < segment->file_count; i++)
		job.data_bytes += ending->files[i].size;
	if (ending->last)
		set_newest(self, NULL);
	rs_budget_segment_closed(&output->budget, job.data_bytes + segment->content);
	const int finished = rs_loop_run_on_thread(output->setup.loop, finish_segment, &job);

	output->bytes_written += segment->written - written_before;
	rs_segment_close(segment);
	if (!ending->whole)
		return finished;
	const int listed =
		add_to_list(self, job.suffix, segment->charged + job.data_bytes + job.symbols_bytes,
			    &ending->metadata)
			?: rs_loop_run_on_thread(output->setup.loop, sync_parent, &self->path);

	ending->whole = !listed;
	rs_shipper_poke(&self->shipper);
	return finished ?: listed;
}

static void directory_destroy(struct rs_output *output)
{
	struct directory_output *self = (struct directory_output *)output;

	rs_shipper_deinit(&self->shipper);
	if (!self->installed)
		directory_abandon(output);
	for (size_t i = 0; i < RS_COUNT(self->segments); i++)
		rs_segment_close(&self->segments[i]);
	if (self->installed && !self->committed)
		rs_output_path_restore_earlier(&self->path);
	rs_output_path_deinit(&self->path);
	rs_segment_list_deinit(&self->list);
	free(self);
}

int rs_directory_output_create(const struct rs_output *base, struct rs_output **output,
			       struct ringspool_error *error)
{
	static const struct rs_output_ops ops = {
		.open = directory_open,
		.append = directory_append,
		.close = directory_close,
		.publish = directory_publish,
		.abandon = directory_abandon,
		.commit = directory_commit,
		.seal = directory_seal,
		.tend = directory_tend,
		.set_aside = directory_set_aside,
		.destroy = directory_destroy,
	};
	struct directory_output *self = rs_output_allocate(base, &ops, sizeof(*self));
	const struct rs_output_config *config = base->setup.config;

	if (!self)
		return rs_out_of_memory(error);
	*output = &self->base;
	self->base.may_stall = self->base.may_compress = true;
	self->list = (struct rs_segment_list){ .output_path = &self->path, .config = config };
	self->base.list = self->base.budget.list = &self->list;
	self->shipper = (struct rs_shipper){ .list = &self->list, .loop = base->setup.loop };
	self->base.shipper = &self->shipper;
	const int result = rs_output_path_init(&self->path, base->path, base->setup.notices, error);

	self->path.never_delete = rs_output_has_window(config);
	return result;
}
