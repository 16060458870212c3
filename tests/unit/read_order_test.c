/* Seeded recordings of every shape, read in every way and compared with a sorted list. */
#include "core/base/files.h"
#include "core/read/scan.h"
#include "tests/support/forge.h"
#include "tests/support/harness.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

SCRATCH_SUITE(read_order);

#define MOST_RINGS 6

/* Tags count up through the streams in order, so they break ties as the reader must. */
struct item {
	uint64_t time;
	uint32_t tag;
	uint32_t type;
};

enum shape {
	MARKED,    /* our worker's file */
	UNMARKED,  /* perf --threads */
	ROUNDS,    /* a single file or a pipe */
	SCATTERED, /* data.meta */
};

struct model {
	uint64_t seed;
	uint64_t random;
	struct rs_buffer items;
};

static uint64_t below(struct model *model, uint64_t limit)
{
	return seeded_next(&model->random) % limit;
}

static size_t item_count(const struct rs_buffer *items)
{
	return items->size / sizeof(struct item);
}

static void add_record(struct model *model, struct rs_buffer *out, uint64_t time, bool task)
{
	const struct item item = { time, (uint32_t)item_count(&model->items),
				   task ? PERF_RECORD_COMM : PERF_RECORD_SAMPLE };
	const size_t odd_size = below(model, 20) ? 0 : below(model, 300);

	rs_buffer_put(&model->items, &item, sizeof(item));
	if (task)
		forge_comm(out, time, item.tag);
	else
		forge_sample(out, time, item.tag,
			     below(model, 2000) ? odd_size : RS_RECORD_MAX - FORGED_SAMPLE_SIZE);
}

/* Times are coarse so that many are equal, and some are a little behind their ring. */
static void add_span(struct model *model, struct rs_buffer *out, enum shape shape,
		     struct item first, uint64_t length)
{
	RS_AUTO_BUFFER struct rs_buffer span = { 0 };
	const bool task = first.type == PERF_RECORD_COMM;
	const uint64_t count = below(model, below(model, 8) ? 30 : 1500);

	for (uint64_t i = 0; i < count; i++) {
		uint64_t time = first.time + length * i / count;

		time -= below(model, 10) ? 0 : below(model, 5 * RS_MILLISECOND);
		if (shape == SCATTERED)
			time = below(model, 4) ? below(model, 20 * RS_SECOND) : 0;
		add_record(model, &span, time - time % RS_MILLISECOND, task);
	}
	if (shape == MARKED)
		forge_mark(out, task ? RS_MARK_TASK_SPAN : RS_MARK_SPAN, span.size);
	rs_buffer_put(out, span.data, span.size);
	if (!below(model, 5))
		forge_record(out, below(model, 2) ? RS_RECORD_FINISHED_INIT : 200,
			     below(model, 64));
}

static void add_passes(struct model *model, struct rs_buffer *out, enum shape shape)
{
	const uint64_t rings = 1 + below(model, MOST_RINGS);
	uint64_t read_until[MOST_RINGS];
	uint64_t now = RS_SECOND;

	for (size_t ring = 0; ring < MOST_RINGS; ring++)
		read_until[ring] = now;
	for (uint64_t passes = below(model, 14); passes--;) {
		for (size_t ring = 0; ring < rings; ring++) {
			now += below(model, 400 * RS_MILLISECOND);
			/* With no rounds, a ring may go unread for any time. */
			if (shape == UNMARKED && below(model, 2))
				continue;
			const uint32_t type = ring % 3 == 1 ? PERF_RECORD_COMM : PERF_RECORD_SAMPLE;

			add_span(model, out, shape, (struct item){ read_until[ring], 0, type },
				 now - read_until[ring]);
			read_until[ring] = now;
		}
		if (shape == MARKED && passes)
			forge_mark(out, RS_MARK_PASS, 0);
		if (shape == ROUNDS)
			forge_record(out, RS_RECORD_FINISHED_ROUND, 0);
	}
}

static void add_stream(struct model *model, struct rs_buffer *out, enum shape shape)
{
	RS_AUTO_BUFFER struct rs_buffer plain = { 0 };
	const uint64_t form = below(model, 4);

	add_passes(model, form < 2 ? out : &plain, shape);
	forge_compressed(out, &plain, form == 2 ? RS_RECORD_COMPRESSED : RS_RECORD_COMPRESSED2,
			 500 + below(model, below(model, 2) ? 2000 : 200000));
}

static struct item item_of(const struct rs_record *record)
{
	struct rs_cursor body = rs_record_body(record->bytes);

	if (record->header.type == PERF_RECORD_SAMPLE)
		rs_cursor_u64(&body);
	return (struct item){ record->where.time, rs_cursor_u32(&body), record->header.type };
}

static int collect(void *items, const struct rs_record *record)
{
	const struct item item = item_of(record);

	/* A pipe's header comes with records of its own. */
	if (record->header.type < RS_RECORD_ATTR)
		rs_buffer_put(items, &item, sizeof(item));
	return 0;
}

static int compare_items(const void *left, const void *right)
{
	const struct item *a = left, *b = right;

	if (a->time != b->time)
		return a->time < b->time ? -1 : 1;
	return (a->tag > b->tag) - (a->tag < b->tag);
}

static void sort_items(struct rs_buffer *items)
{
	if (items->size)
		qsort(items->data, item_count(items), sizeof(struct item), compare_items);
}

static void assert_same(const struct model *model, const struct rs_buffer *wanted,
			const struct rs_buffer *got, const char *how)
{
	cr_assert(got->size == wanted->size &&
			  (!got->size || !memcmp(got->data, wanted->data, got->size)),
		  "seed %" PRIu64 ", %s: %zu records differ from the %zu that were written",
		  model->seed, how, item_count(got), item_count(wanted));
}

static void refuse_notice(void *context, enum rs_notice_level level, const char *text)
{
	(void)context;
	cr_assert_fail("notice of level %d: %s", level, text);
}

static struct rs_reader *open_quietly(const char *path, size_t sort_memory)
{
	static const struct rs_notices notices = { .say = refuse_notice };
	const struct rs_reader_options options = { .notices = &notices,
						   .sort_memory = sort_memory };
	struct ringspool_error error;
	struct rs_reader *reader;

	cr_assert(!rs_reader_open(path, &options, &reader, &error), "%s", error.message);
	return reader;
}

static void check_order(const struct model *model, struct rs_reader *reader)
{
	RS_AUTO_BUFFER struct rs_buffer got = { 0 };
	struct ringspool_error error;
	struct rs_record record;
	int result;

	while ((result = rs_reader_next(reader, &record, &error)) > 0)
		collect(&got, &record);
	cr_assert(!result, "%s", error.message);
	assert_same(model, &model->items, &got, "in order");
}

static void check_scan(const struct model *model, struct rs_reader *reader)
{
	struct rs_buffer parts[4] = { 0 };
	void *const contexts[] = { &parts[0], &parts[1], &parts[2], &parts[3] };

	cr_assert(!rs_scan(reader, collect, contexts, 1 + model->seed % RS_COUNT(parts), NULL));
	for (size_t i = 1; i < RS_COUNT(parts); i++) {
		rs_buffer_put(&parts[0], parts[i].data, parts[i].size);
		rs_buffer_deinit(&parts[i]);
	}
	sort_items(&parts[0]);
	assert_same(model, &model->items, &parts[0], "scanned");
	rs_buffer_deinit(&parts[0]);
}

static void check_tasks(const struct model *model, struct rs_reader *reader)
{
	const struct item *items = (const struct item *)model->items.data;
	RS_AUTO_BUFFER struct rs_buffer wanted = { 0 };
	RS_AUTO_BUFFER struct rs_buffer got = { 0 };

	for (size_t i = 0; i < item_count(&model->items); i++)
		if (items[i].type != PERF_RECORD_SAMPLE)
			rs_buffer_put(&wanted, &items[i], sizeof(items[i]));
	cr_assert(!rs_scan_tasks(reader, collect, &got, NULL));
	assert_same(model, &wanted, &got, "tasks");
}

/* From never parking a batch to parking each one. */
static size_t sort_memory_for(uint64_t seed)
{
	static const size_t sizes[] = { 0, 1, 150 * RS_KIB };

	return sizes[seed % RS_COUNT(sizes)];
}

static void check_every_way(struct model *model, const char *path)
{
	struct rs_reader *reader = open_quietly(path, sort_memory_for(model->seed));

	sort_items(&model->items);
	check_tasks(model, reader);
	check_scan(model, reader);
	check_order(model, reader);
	cr_assert(rs_reader_finished(reader));
	rs_reader_close(reader);
}

static void save_stream(struct model *model, const char *path, enum shape shape)
{
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	add_stream(model, &records, shape);
	forge_save(path, &records);
}

Test(read_order, directories)
{
	struct rs_header header = forge_header();

	for (uint64_t seed = 1; seed <= 48; seed++) {
		struct model model = { .seed = seed, .random = seed };

		forge_directory("d", &header);
		save_stream(&model, "d/data.meta", SCATTERED);
		/* From 8, since data.10 must follow data.9. */
		for (uint64_t i = 8, end = 9 + below(&model, 4); i < end; i++) {
			char path[32];

			snprintf(path, sizeof(path), "d/data.%" PRIu64, i);
			save_stream(&model, path, below(&model, 3) ? MARKED : UNMARKED);
		}
		check_every_way(&model, seed % 2 ? "d" : "d/data");
		rs_buffer_deinit(&model.items);
	}
	rs_header_deinit(&header);
}

Test(read_order, single_files)
{
	struct rs_header header = forge_header();

	for (uint64_t seed = 1; seed <= 36; seed++) {
		struct model model = { .seed = seed, .random = seed };
		RS_AUTO_BUFFER struct rs_buffer records = { 0 };

		forge_record(&records, RS_RECORD_FINISHED_INIT, 0);
		add_stream(&model, &records, below(&model, SCATTERED + 1));
		(seed % 2 ? forge_file : forge_pipe)("f", &header, &records);
		check_every_way(&model, "f");
		rs_buffer_deinit(&model.items);
	}
	rs_header_deinit(&header);
}

/* Opens what the command prints, as a pipe that the caller closes after the reader. */
static struct rs_reader *open_output(const char *command, size_t sort_memory, FILE **pipe)
{
	*pipe = popen(command, "r");
	cr_assert(*pipe && dup2(fileno(*pipe), STDIN_FILENO) == STDIN_FILENO);
	return open_quietly("-", sort_memory);
}

Test(read_order, pipes)
{
	struct rs_header header = forge_header();

	for (uint64_t seed = 1; seed <= 24; seed++) {
		struct model model = { .seed = seed, .random = seed };
		RS_AUTO_BUFFER struct rs_buffer records = { 0 };
		FILE *pipe;

		forge_record(&records, RS_RECORD_FINISHED_INIT, 0);
		/* Marks mean nothing in a pipe, so this pair must not let anything go. */
		add_record(&model, &records, 30 * RS_SECOND, false);
		forge_mark(&records, RS_MARK_PASS, 0);
		forge_mark(&records, RS_MARK_PASS, 0);
		add_stream(&model, &records, seed % 2 ? MARKED : UNMARKED);
		if (seed % 4 == 0) {
			model.items.size = records.size = 0;
			add_stream(&model, &records, ROUNDS);
		}
		(seed % 5 || !records.size ? forge_pipe : forge_file)("f", &header, &records);
		sort_items(&model.items);
		struct rs_reader *reader = open_output("cat f", sort_memory_for(seed), &pipe);

		if (seed % 7 == 0)
			check_tasks(&model, reader);
		check_order(&model, reader);
		rs_reader_close(reader);
		cr_assert(!pclose(pipe));
		rs_buffer_deinit(&model.items);
	}
	rs_header_deinit(&header);
}

Test(read_order, a_pipe_gives_records_before_it_ends)
{
	struct rs_header header = forge_header();
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	struct rs_record record;
	int ends[2];

	for (uint64_t second = 1; second <= 3; second++) {
		forge_sample(&records, second * RS_SECOND, second, 0);
		forge_record(&records, RS_RECORD_FINISHED_ROUND, 0);
	}
	forge_pipe("f", &header, &records);
	records.size = 0;
	cr_assert(!rs_read_file(AT_FDCWD, "f", &records) && !pipe(ends));
	cr_assert(!rs_write_all(ends[1], records.data, records.size));
	dup2(ends[0], STDIN_FILENO);
	struct rs_reader *reader = open_quietly("-", 0);

	while (rs_reader_next(reader, &record, NULL) > 0 && !record.where.time)
		;
	cr_assert_eq(record.where.time, RS_SECOND);
	close(ends[1]);
	while (rs_reader_next(reader, &record, NULL) > 0)
		;
	cr_assert_eq(record.where.time, 3 * RS_SECOND);
	rs_reader_close(reader);
	rs_header_deinit(&header);
}

/* With no temporary folder, only a reader that lets go of records as it reads can get through. */
Test(read_order, long_compressed_streams_are_not_held)
{
	struct rs_header header = forge_header();

	for (enum shape shape = MARKED; shape <= UNMARKED; shape++) {
		RS_AUTO_BUFFER struct rs_buffer plain = { 0 };
		RS_AUTO_BUFFER struct rs_buffer records = { 0 };
		struct model model = { .random = 1 };

		for (uint64_t i = 0; i < 100000; i++) {
			if (shape == MARKED && i % 100 == 0)
				forge_mark(&plain, RS_MARK_PASS, 0);
			add_record(&model, &plain, RS_SECOND + (i ^ 3) * RS_MILLISECOND, false);
		}
		/* As perf ends a file: with totals of time 0. */
		if (shape == UNMARKED)
			add_record(&model, &plain, 0, true);
		forge_compressed(&records, &plain, RS_RECORD_COMPRESSED, 60000);
		forge_directory("d", &header);
		forge_save("d/data.0", &records);
		sort_items(&model.items);
		setenv("TMPDIR", "missing", 1);
		struct rs_reader *reader = open_quietly("d", RS_MIB);

		check_order(&model, reader);
		rs_reader_close(reader);
		rs_buffer_deinit(&model.items);
	}
	rs_header_deinit(&header);
}

Test(read_order, more_streams_than_fds)
{
	struct rs_header header = forge_header();
	struct model model = { .random = 1 };
	struct rlimit before;

	forge_directory("d", &header);
	for (int i = 0; i < 512; i++) {
		RS_AUTO_BUFFER struct rs_buffer records = { 0 };
		char path[32];

		for (int j = 0; j < 10; j++)
			add_record(&model, &records, 1 + below(&model, 1000), j == 0);
		snprintf(path, sizeof(path), "d/data.%d", i);
		forge_save(path, &records);
	}
	cr_assert(!getrlimit(RLIMIT_NOFILE, &before));
	cr_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 64, before.rlim_max }));
	check_every_way(&model, "d");
	setrlimit(RLIMIT_NOFILE, &before);
	rs_buffer_deinit(&model.items);
	rs_header_deinit(&header);
}
