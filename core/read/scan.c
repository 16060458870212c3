/*
 * Threads take whole streams while there are any, and then join those still being read. Reading
 * and framing a stream stay serial, so damage ends it at the same record for any number of threads.
 */
#include "core/read/scan.h"

#include "core/base/cpumask.h"
#include "core/base/thread.h"
#include "core/read/sorter.h"
#include "core/read/walk.h"

#include <stdatomic.h>

/* Small enough to still be in the CPU's cache when its records are visited. */
#define BUFFER_SIZE (256 * RS_KIB)
#define BYTES_WORTH_A_THREAD (2 * RS_MIB)
/* More than this on one stream only wait for each other. */
#define THREADS_PER_STREAM 3

struct shared_walk {
	pthread_mutex_t lock;
	struct rs_walk walk;
	atomic_uint threads;
	atomic_bool ended;
};

typedef int block_visitor(void *context, struct rs_block *block, struct ringspool_error *error);

struct scan {
	struct rs_recording *recording;
	block_visitor *visit;
	void *contexts; /* one for each thread */
	size_t context_size;
	bool skip_sample_spans;

	struct shared_walk *walks; /* the longest stream first */
	atomic_size_t unclaimed;
	pthread_t caller;
	_Atomic uint64_t done;
	uint64_t total;
	atomic_int failure;
	struct ringspool_error error; /* of the first failure */
};

size_t rs_scan_threads(const struct rs_reader *reader)
{
	const uint64_t size = rs_recording_size(&reader->recording);
	struct rs_cpumask allowed;

	if (rs_affinity_get(&allowed))
		return 1;
	const size_t useful = rs_min(size / BYTES_WORTH_A_THREAD + 1,
				     reader->recording.stream_count * THREADS_PER_STREAM);

	return rs_min(rs_min(useful, rs_cpumask_count(&allowed)), RS_SCAN_MOST_THREADS);
}

/* A stream for one more thread, or NULL. */
static struct shared_walk *claim(struct scan *scan)
{
	const size_t count = scan->recording->stream_count;
	const size_t next = scan->unclaimed++;
	struct shared_walk *best = next < count ? &scan->walks[next] : NULL;
	unsigned int fewest = THREADS_PER_STREAM;

	for (size_t i = 0; next >= count && i < count; i++) {
		const unsigned int threads = scan->walks[i].threads;

		if (!scan->walks[i].ended && threads < fewest) {
			best = &scan->walks[i];
			fewest = threads;
		}
	}
	if (best)
		best->threads++;
	return best;
}

/* 1 after visiting a block, 0 at the stream's end, or a negative errno. */
static int scan_block(struct scan *scan, struct shared_walk *shared, void *context, uint8_t **spare,
		      struct ringspool_error *error)
{
	struct rs_block block;

	pthread_mutex_lock(&shared->lock);
	const uint64_t offset = shared->walk.offset;
	const int found = rs_walk_next(&shared->walk, &block, error);
	const bool alone = shared->threads == 1;

	scan->done += shared->walk.offset - offset;
	shared->ended = found <= 0;
	/* The block is in the walk's buffer, which the next thread to get the lock refills. */
	if (found > 0 && !alone)
		rs_walk_detach(&shared->walk, &block, spare);
	if (!alone)
		pthread_mutex_unlock(&shared->lock);
	const int result = found > 0 ? scan->visit(context, &block, error) : 0;

	if (alone)
		pthread_mutex_unlock(&shared->lock);
	return result ? result : found;
}

static int scan_on_thread(void *argument, size_t thread)
{
	struct scan *scan = argument;
	void *context = (char *)scan->contexts + thread * scan->context_size;
	uint8_t *spare = malloc(BUFFER_SIZE);
	struct ringspool_error error;
	int result = spare ? 0 : rs_out_of_memory(&error);
	int none = 0;

	for (struct shared_walk *shared; !result && !scan->failure && (shared = claim(scan));) {
		do {
			result = scan_block(scan, shared, context, &spare, &error);
			if (pthread_equal(pthread_self(), scan->caller))
				rs_recording_progress(scan->recording, scan->done, scan->total);
		} while (result > 0 && !scan->failure);
	}
	if (result < 0 && atomic_compare_exchange_strong(&scan->failure, &none, result))
		scan->error = error;
	free(spare);
	return 0;
}

static int longest_first(const void *left, const void *right)
{
	const uint64_t a = ((const struct shared_walk *)left)->walk.stream->facts.size;
	const uint64_t b = ((const struct shared_walk *)right)->walk.stream->facts.size;

	return (a < b) - (a > b);
}

static int run_scan(struct scan *scan, size_t threads, struct ringspool_error *error)
{
	const size_t count = scan->recording->stream_count;
	const struct rs_walk_options options = { .buffer_size = BUFFER_SIZE,
						 .skip_sample_spans = scan->skip_sample_spans };

	scan->walks = calloc(count, sizeof(*scan->walks));
	if (!scan->walks)
		return rs_out_of_memory(error);
	for (size_t i = 0; i < count; i++)
		rs_walk_init(&scan->walks[i].walk, scan->recording, i, options);
	qsort(scan->walks, count, sizeof(*scan->walks), longest_first);
	for (size_t i = 0; i < count; i++)
		pthread_mutex_init(&scan->walks[i].lock, NULL);
	scan->caller = pthread_self();
	scan->total = rs_recording_size(scan->recording);
	rs_parallel_for(threads, threads, scan_on_thread, scan);
	for (size_t i = 0; i < count; i++) {
		rs_walk_deinit(&scan->walks[i].walk);
		pthread_mutex_destroy(&scan->walks[i].lock);
	}
	free(scan->walks);
	if (scan->failure && error)
		*error = scan->error;
	return scan->failure;
}

static int visitor_failed(struct ringspool_error *error, int code)
{
	return rs_fail(error, code, "cannot process the recording: %m");
}

struct record_visit {
	const struct rs_header *header;
	rs_record_visitor *visit;
	void *context;
};

static int visit_records(void *context, struct rs_block *shared, struct ringspool_error *error)
{
	/* Local copies can stay in registers across the calls. */
	const struct record_visit visit = *(const struct record_visit *)context;
	struct rs_identifier identifier = { .header = visit.header };
	struct rs_block block = *shared;
	struct rs_record record;

	while (rs_block_take(&block, &record)) {
		if (!rs_type_is_given(record.header.type))
			continue;
		rs_identify(&identifier, &record);
		const int result = visit.visit(visit.context, &record);

		if (result)
			return visitor_failed(error, result);
	}
	return 0;
}

int rs_scan(struct rs_reader *reader, rs_record_visitor *visit, void *const *contexts,
	    size_t threads, struct ringspool_error *error)
{
	struct record_visit visits[RS_SCAN_MOST_THREADS];
	struct scan scan = { .recording = &reader->recording,
			     .visit = visit_records,
			     .contexts = visits,
			     .context_size = sizeof(visits[0]) };

	threads = rs_min(threads, RS_COUNT(visits));
	for (size_t i = 0; i < threads; i++)
		visits[i] = (struct record_visit){ &reader->recording.header, visit, contexts[i] };
	return run_scan(&scan, threads, error);
}

struct task_gathering {
	struct rs_identifier identifier;
	struct rs_sorter *sorter;
	pthread_mutex_t *sorter_lock;
	struct rs_batch_builder builder;
};

static int hand_over(struct task_gathering *gathering, struct ringspool_error *error)
{
	pthread_mutex_lock(gathering->sorter_lock);
	const int result = rs_sorter_add(gathering->sorter, &gathering->builder, error);

	pthread_mutex_unlock(gathering->sorter_lock);
	return result;
}

static int gather_tasks(void *context, struct rs_block *shared, struct ringspool_error *error)
{
	struct task_gathering *gathering = context;
	struct rs_block block = *shared;
	struct rs_record record;

	while (rs_block_take(&block, &record)) {
		if (record.header.type == PERF_RECORD_SAMPLE ||
		    !rs_type_is_given(record.header.type))
			continue;
		if (!rs_batch_builder_has_room(&gathering->builder, record.header.size)) {
			const int result = hand_over(gathering, error);

			if (result)
				return result;
		}
		rs_identify(&gathering->identifier, &record);
		rs_batch_builder_add(&gathering->builder, &record,
				     rs_block_position_of(&block, &record));
	}
	return 0;
}

static int sort_tasks(struct rs_reader *reader, struct rs_sorter *sorter,
		      struct ringspool_error *error)
{
	const size_t threads = rs_scan_threads(reader);
	struct task_gathering *gatherings = calloc(threads, sizeof(*gatherings));
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct scan scan = { .recording = &reader->recording,
			     .visit = gather_tasks,
			     .contexts = gatherings,
			     .context_size = sizeof(*gatherings),
			     .skip_sample_spans = true };

	if (!gatherings)
		return rs_out_of_memory(error);
	for (size_t i = 0; i < threads; i++) {
		gatherings[i].identifier.header = &reader->recording.header;
		gatherings[i].sorter = sorter;
		gatherings[i].sorter_lock = &lock;
	}
	int result = run_scan(&scan, threads, error);

	for (size_t i = 0; !result && i < threads; i++)
		result = hand_over(&gatherings[i], error);
	free(gatherings);
	return result;
}

int rs_scan_tasks(struct rs_reader *reader, rs_record_visitor *visit, void *context,
		  struct ringspool_error *error)
{
	int result = rs_reader_save_pipe(reader, error);

	if (result)
		return result;
	struct rs_sorter *sorter = rs_sorter_create(&reader->recording);
	struct rs_record record;

	result = sorter ? sort_tasks(reader, sorter, error) : rs_out_of_memory(error);
	while (!result && (result = rs_sorter_take(sorter, NULL, &record, error)) > 0) {
		result = visit(context, &record);
		if (result)
			result = visitor_failed(error, result);
	}
	rs_sorter_destroy(sorter);
	return result;
}
