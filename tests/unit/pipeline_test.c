/*
 * The write paths against a model: a kernel that fills rings and scribbles on whatever is released,
 * and an engine that completes writes in any order, in part, or not at all.
 */
#include "core/base/buffer.h"
#include "core/capture/pipeline.h"
#include "tests/support/harness.h"

#include <zstd.h>

#define RING_COUNT 3
#define MOST_IN_FLIGHT 64
#define SCRIBBLE 0xee

enum path {
	ZERO_COPY,
	RING_DIRECT,
	STAGED,
	STAGED_DIRECT,
	COMPRESSED,
	PATH_COUNT
};

struct model_ring {
	struct perf_event_mmap_page page;
	struct rs_ring ring;
	uint64_t produced, scribbled;
};

struct model {
	struct rs_quota quota;
	struct rs_engine engine;
	enum path path;
	uint64_t seed;
	struct rs_io *in_flight[MOST_IN_FLIGHT];
	size_t in_flight_count, most_in_flight;
	struct rs_buffer disk;
	uint64_t fail_at; /* no byte at or past this offset can be written */
	int failure;
	uint64_t ring_bytes; /* written from a ring's own memory */
	const char *violation;

	struct model_ring rings[RING_COUNT];
	struct rs_ring *ring_list[RING_COUNT];
	struct rs_header header;
	struct rs_data_file file;
	struct rs_writer writer;
	struct rs_pipeline pipeline;
	struct rs_staging staging;
	struct rs_backlog backlog;
	struct rs_chunk_pool chunks;
};

static uint64_t below(struct model *model, uint64_t bound)
{
	return seeded_next(&model->seed) % rs_max(bound, 1);
}

static bool is_direct(const struct model *model)
{
	return model->file.spool.caching == RS_CACHING_DIRECT;
}

static uint64_t size_of(const struct rs_io *io)
{
	uint64_t size = 0;

	for (int i = 0; i < io->part_count; i++)
		size += io->parts[i].iov_len;
	return size;
}

static void model_submit(struct rs_engine *engine, struct rs_io *io)
{
	struct model *model = RS_CONTAINER(engine, struct model, engine);

	for (int i = 0; is_direct(model) && i < io->part_count; i++)
		if (((uintptr_t)io->parts[i].iov_base | io->parts[i].iov_len | io->offset) %
		    RS_BLOCK_SIZE)
			model->violation = "a direct write is not aligned";
	for (size_t i = 0; i < model->in_flight_count; i++) {
		const struct rs_io *other = model->in_flight[i];

		if (io->offset < other->offset + size_of(other) &&
		    other->offset < io->offset + size_of(io))
			model->violation = "two writes in flight overlap";
	}
	model->in_flight[model->in_flight_count++] = io;
	model->most_in_flight = rs_max(model->most_in_flight, model->in_flight_count);
}

static void store(struct model *model, uint64_t offset, const uint8_t *bytes, size_t size)
{
	if (offset + size > model->disk.size)
		rs_buffer_extend(&model->disk, offset + size - model->disk.size);
	memcpy(model->disk.data + offset, bytes, size);
	for (size_t i = 0; i < model->pipeline.ring_count; i++)
		if (bytes >= model->rings[i].ring.data &&
		    bytes + size <= model->rings[i].ring.data + model->rings[i].ring.size)
			model->ring_bytes += size;
}

/* The bytes are read only now, so a ring that was released too early shows as scribble. */
static void complete_one(struct model *model)
{
	if (!model->in_flight_count)
		return;
	const size_t chosen = below(model, model->in_flight_count);
	struct rs_io *io = model->in_flight[chosen];
	const uint64_t unit = is_direct(model) ? RS_BLOCK_SIZE : 1;
	uint64_t size =
		below(model, 4) ? size_of(io) : rs_round_up(1 + below(model, size_of(io)), unit);

	model->in_flight[chosen] = model->in_flight[--model->in_flight_count];
	size = rs_round_down(rs_min(size, model->fail_at - rs_min(model->fail_at, io->offset)),
			     unit);
	if (!size || !below(model, 16)) {
		io->done(io, size ? -EINTR : model->failure);
		return;
	}
	for (uint64_t done = 0, i = 0; done < size; done += io->parts[i++].iov_len)
		store(model, io->offset + done, io->parts[i].iov_base,
		      rs_min(io->parts[i].iov_len, size - done));
	io->done(io, (int64_t)size);
}

static uint64_t word_of(uint64_t ring, uint64_t number, uint64_t index)
{
	return index == 1   ? ring
	       : index == 2 ? number
			    : (number + 1) * UINT64_C(0x9e3779b97f4a7c15) * index;
}

static void produce(struct model *model, struct model_ring *self)
{
	struct rs_ring *ring = &self->ring;
	const size_t longest = below(model, 50) ? 2048 : rs_min(ring->size, 65528);
	const struct perf_event_header header = {
		.type = PERF_RECORD_SAMPLE,
		.size = (uint16_t)(below(model, 20) ? 24 + below(model, (longest - 24) / 8) * 8
						    : longest),
	};

	for (; self->scribbled < self->page.data_tail; self->scribbled += 8)
		memset(ring->data + self->scribbled % ring->size, SCRIBBLE, 8);
	if (self->page.data_head + header.size - self->page.data_tail > ring->size)
		return;
	memcpy(rs_ring_at(ring, self->page.data_head), &header, sizeof(header));
	for (uint64_t i = 1; i < header.size / 8; i++)
		*(uint64_t *)rs_ring_at(ring, self->page.data_head + i * 8) =
			word_of(ring->number, self->produced, i);
	self->page.data_head += header.size;
	self->produced++;
}

static struct model *model_create(enum path path, uint64_t seed, uint64_t cap)
{
	static const struct rs_engine_ops ops = { .submit = model_submit };
	struct model *model = aligned_alloc(_Alignof(struct model), sizeof(*model));

	*model = (struct model){
		.engine.ops = &ops,
		.path = path,
		.seed = seed,
		.fail_at = UINT64_MAX,
		.quota = { .used = RS_WRITER_SLACK, .worker_limit = cap, .alarm = UINT64_MAX }
	};
	model->staging = (struct rs_staging){ .buffer_size = RS_LEAST_STAGED_BUFFER,
					      .compression_level = path == COMPRESSED,
					      .header = &model->header };
	model->backlog.limit = below(model, 3) * RS_MIB;
	model->chunks.backlog = &model->backlog;

	model->file.spool.caching =
		path == ZERO_COPY || path == STAGED ? RS_CACHING_UNMANAGED : RS_CACHING_DIRECT;
	rs_writer_init(&model->writer, &model->engine, cap ? &model->quota : NULL);
	model->writer.file = &model->file;
	model->pipeline = (struct rs_pipeline){
		.rings = model->ring_list,
		.ring_count = path == RING_DIRECT ? 1 : RING_COUNT,
		.sink = path == ZERO_COPY ? rs_zero_copy_sink_create(&model->writer)
			: path == RING_DIRECT
				? rs_direct_sink_create(&model->writer)
				: rs_staged_sink_create(&model->writer, &model->staging),
		.chunks = &model->chunks,
	};
	if (!model->pipeline.sink->borrows)
		model->writer.depth = RS_STAGED_BUFFERS;
	for (uint32_t i = 0; i < model->pipeline.ring_count; i++) {
		struct model_ring *ring = &model->rings[i];
		const size_t size = RS_BLOCK_SIZE << below(model, 8);
		/* As after a switch of files, the ring does not start at a block boundary. */
		const uint64_t start = below(model, 1 << 20) * 8;

		ring->page.data_head = ring->page.data_tail = ring->scribbled = start;
		ring->ring = (struct rs_ring){ .number = i,
					       .page = &ring->page,
					       .size = size,
					       .data = aligned_alloc(RS_BLOCK_SIZE, size),
					       .claimed = start,
					       .end = start,
					       .seen = start };
		model->ring_list[i] = &ring->ring;
	}
	return model;
}

static void model_destroy(struct model *model)
{
	model->pipeline.sink->ops->destroy(model->pipeline.sink);
	for (size_t i = 0; i < RING_COUNT; i++)
		free(model->rings[i].ring.data);
	rs_chunk_pool_deinit(&model->chunks);
	cr_assert(!model->backlog.held && model->backlog.peak <= model->backlog.limit);
	rs_buffer_deinit(&model->disk);
	free(model);
}

static void begin_pass(struct model *model)
{
	rs_pipeline_begin(&model->pipeline, 0);
}

static void model_run(struct model *model)
{
	struct rs_sink *sink = model->pipeline.sink;

	for (int step = 0; step < 300; step++) {
		for (uint64_t n = below(model, 40); n; n--)
			produce(model, &model->rings[below(model, model->pipeline.ring_count)]);
		if (!below(model, 3))
			begin_pass(model);
		if (!below(model, 4))
			rs_pipeline_spill(&model->pipeline);
		if (below(model, 4) && rs_pipeline_pump(&model->pipeline) != RS_PASS_BUSY &&
		    !below(model, 30))
			sink->ops->flush(sink, false);
		if (!below(model, 2))
			complete_one(model);
		if (model->writer.quota && model->disk.size > model->quota.worker_limit)
			model->violation = "the file is past the cap";
	}
	begin_pass(model);
	while (rs_pipeline_in_pass(&model->pipeline) &&
	       rs_pipeline_pump(&model->pipeline) != RS_PASS_NO_QUOTA)
		complete_one(model);
	rs_pipeline_discard(&model->pipeline);
	sink->ops->flush(sink, true);
	while (model->in_flight_count)
		complete_one(model);
}

static const char *check_records(const uint8_t *bytes, size_t size, uint64_t kept[RING_COUNT],
				 struct rs_buffer *compressed)
{
	for (size_t at = 0; at < size;) {
		const struct perf_event_header *header = (const void *)(bytes + at);
		const uint64_t *words = (const void *)header;

		if (header->size < 8 || header->size % 8 || header->size > size - at)
			return "a record is cut";
		at += header->size;
		if (header->type == RS_RECORD_COMPRESSED && compressed)
			rs_buffer_put(compressed, header + 1, header->size - 8U);
		else if (header->type != PERF_RECORD_SAMPLE &&
			 header->type != RS_RECORD_FINISHED_INIT)
			return "a record has no known type";
		if (header->type != PERF_RECORD_SAMPLE)
			continue;
		if (words[1] >= RING_COUNT || words[2] != kept[words[1]]++)
			return "a sample is missing, doubled or out of order";
		for (uint64_t i = 3; i < header->size / 8; i++)
			if (words[i] != word_of(words[1], words[2], i))
				return "a sample is damaged";
	}
	return NULL;
}

/* NULL if the file holds a prefix of each ring, and every other sample is counted. */
static const char *check(const struct model *model)
{
	RS_AUTO_BUFFER struct rs_buffer compressed = { 0 }, plain = { 0 };
	uint64_t kept[RING_COUNT] = { 0 }, total = 0, produced = 0,
		 dropped = model->writer.totals.dropped;
	const char *problem =
		check_records(model->disk.data, model->file.committed, kept, &compressed);
	ZSTD_inBuffer in = { compressed.data, compressed.size, 0 };

	if (!problem && compressed.size) {
		ZSTD_DCtx *context = ZSTD_createDCtx();
		ZSTD_outBuffer out = { rs_buffer_extend(&plain, 16 * RS_MIB), 16 * RS_MIB, 0 };

		while (!problem && in.pos < in.size)
			problem = ZSTD_isError(ZSTD_decompressStream(context, &out, &in))
					  ? "bad zstd"
					  : NULL;
		ZSTD_freeDCtx(context);
		problem = problem ? problem : check_records(plain.data, out.pos, kept, NULL);
	}
	for (size_t i = 0; i < RING_COUNT; i++) {
		total += kept[i];
		produced += model->rings[i].produced;
		dropped += model->rings[i].ring.dropped;
	}
	if (model->violation || problem)
		return model->violation ? model->violation : problem;
	return total != model->writer.totals.samples || total + dropped != produced
		       ? "the counts are wrong"
		       : NULL;
}

#define assert_sound(model, seed)                                                                  \
	do {                                                                                       \
		const char *problem = check(model);                                                \
		cr_assert_null(problem, "path %d, seed %d: %s", (model)->path, seed, problem);     \
	} while (0)

Test(pipeline, every_record_arrives_once_whatever_the_order_of_completions)
{
	for (int seed = 0; seed < 12 * PATH_COUNT; seed++) {
		struct model *model = model_create(seed % PATH_COUNT, (uint64_t)seed, 0);

		model_run(model);
		assert_sound(model, seed);
		cr_assert(model->writer.totals.samples > 100 && !model->writer.totals.dropped);
		for (size_t i = 0; i < model->pipeline.ring_count; i++)
			cr_assert_eq(model->rings[i].page.data_tail,
				     model->rings[i].page.data_head);
		model_destroy(model);
	}
}

Test(pipeline, a_failed_write_is_cut_back_to_a_whole_record_and_counted)
{
	for (int seed = 0; seed < 12 * PATH_COUNT; seed++) {
		struct model *model = model_create(seed % PATH_COUNT, (uint64_t)seed, 0);

		model->fail_at = below(model, 200 * RS_KIB);
		model->failure = seed % 2 ? -EIO : -ENOSPC;
		model_run(model);
		assert_sound(model, seed);
		cr_assert_eq(model->writer.spool.error, model->failure, "seed %d", seed);
		cr_assert_lt(model->fail_at - model->file.committed, 150 * RS_KIB, "seed %d", seed);
		model_destroy(model);
	}
}

Test(pipeline, the_file_stops_just_under_the_quota)
{
	for (int seed = 0; seed < 8 * PATH_COUNT; seed++) {
		const uint64_t cap = 100 * RS_KIB + (uint64_t)seed * 3001;
		struct model *model = model_create(seed % PATH_COUNT, (uint64_t)seed, cap);

		model_run(model);
		assert_sound(model, seed);
		cr_assert(model->disk.size <= cap && model->disk.size > cap - 80 * RS_KIB,
			  "seed %d", seed);
		model_destroy(model);
	}
}

Test(pipeline, zero_copy_requests_point_into_the_ring)
{
	struct model *zero_copy = model_create(ZERO_COPY, 1, 0),
		     *staged = model_create(STAGED, 1, 0);
	struct model *direct = model_create(RING_DIRECT, 1, 0);
	uint64_t produced = 0;

	for (size_t i = 0; i < RING_COUNT; i++)
		produced -= zero_copy->rings[i].page.data_head;
	model_run(zero_copy);
	model_run(staged);
	model_run(direct);
	for (size_t i = 0; i < RING_COUNT; i++)
		produced += zero_copy->rings[i].page.data_head;
	cr_assert_eq(zero_copy->ring_bytes, produced);
	cr_assert_gt(zero_copy->most_in_flight, 2);
	cr_assert_eq(staged->ring_bytes, 0);
	cr_assert(direct->ring_bytes &&
		  direct->ring_bytes == direct->writer.totals.ring_direct_bytes);
	cr_assert_eq(direct->most_in_flight, 1);
	model_destroy(zero_copy);
	model_destroy(staged);
	model_destroy(direct);
}

Test(pipeline, the_backlog_takes_what_the_sink_cannot)
{
	struct model *model = model_create(STAGED, 1, 0);

	model->backlog.limit = 64 * RS_MIB;
	for (int round = 0; round < 4000; round++) {
		produce(model, &model->rings[round % RING_COUNT]);
		begin_pass(model);
		rs_pipeline_pump(&model->pipeline);
		rs_pipeline_spill(&model->pipeline);
	}
	cr_assert_eq(model->rings[0].produced + model->rings[1].produced + model->rings[2].produced,
		     4000);
	cr_assert_gt(model->backlog.used, RS_MIB);
	model_run(model);
	assert_sound(model, 1);
	cr_assert_eq(model->backlog.used, 0);
	model_destroy(model);
}

Test(pipeline, the_model_notices_a_damaged_file)
{
	struct model *model = model_create(ZERO_COPY, 1, 0);

	model_run(model);
	memset(model->disk.data + model->disk.size / 16 * 8, SCRIBBLE, 64);
	cr_assert_not_null(check(model));
	model_destroy(model);
}
