#include "core/unwind/live.h"

#include "core/binfile/mapped.h"
#include "core/events/clock.h"
#include "core/tasks/table.h"
#include "core/unwind/resolver.h"
#include "core/unwind/table_cache.h"

#include <pthread.h>
#include <stdatomic.h>

/*
 * The history never forgets, so it is rebuilt from the task table once it has grown by this much.
 */
#define HISTORY_GROWTH (8 * RS_MIB)
/* How long a sample waits for the task records that are in other workers' rings. */
#define HISTORY_PATIENCE (5 * RS_SECOND)
/* How long it waits for all of its tables, which may be so large that they evict each other. */
#define TABLES_PATIENCE (10 * RS_SECOND)

struct rs_live_unwinder {
	struct rs_live_unwinder_setup setup;
	struct rs_table_cache *tables;
	_Atomic uint64_t complete; /* the history has every task record up to this time */
	_Atomic uint64_t *low_watermarks;

	pthread_mutex_t pending_lock;
	struct rs_buffer pending;

	pthread_mutex_t update_lock; /* guards this group */
	uint64_t heads_time;         /* when `heads` were read, or 0 */
	uint64_t *heads;             /* of the source's rings */
	struct rs_tasks *tasks;
	size_t rebuilt_size;

	pthread_rwlock_t history_lock; /* guards this group, and keeps tables from being evicted */
	struct rs_history history;
	uint32_t generation; /* grows with each change */
	uint32_t epoch;      /* grows when binaries or rules are freed */
};

struct rs_unwind_client {
	struct rs_live_unwinder *unwinder;
	uint32_t epoch;
	struct rs_map tables; /* by the binary's index */
	uint64_t awaited;     /* the time up to which it last waited for the history */
	uint64_t history_wait_began;
	uint64_t tables_wait_began; /* 0 once a sample has been written */
	uint64_t no_wait_until;     /* for tables, after it has given up on them */
	bool table_is_coming;       /* the last one that was not loaded is worth waiting for */
	struct rs_resolver resolver;
};

static int init_history(const struct rs_live_unwinder *unwinder, struct rs_history *history)
{
	return rs_history_init(history, unwinder->setup.header,
			       &(struct rs_search){ .no_files = true });
}

int rs_live_unwinder_create(const struct rs_live_unwinder_setup *setup,
			    struct rs_live_unwinder **unwinder, struct ringspool_error *error)
{
	struct rs_live_unwinder *made = malloc(sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	*made = (struct rs_live_unwinder){
		.setup = *setup,
		.low_watermarks = calloc(setup->workers, sizeof(*made->low_watermarks)),
		.pending_lock = PTHREAD_MUTEX_INITIALIZER,
		.update_lock = PTHREAD_MUTEX_INITIALIZER,
		.heads = calloc(setup->source->ring_count, sizeof(*made->heads)),
		.tasks = rs_tasks_create(&setup->dummy->attr, setup->dummy->ids[0]),
		.history_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
	};
	int result = !made->low_watermarks || !made->heads || !made->tasks
			     ? -ENOMEM
			     : init_history(made, &made->history) ?: rs_table_cache_create(&made->tables);

	if (result)
		result = rs_fail(error, result, "cannot start unwinding: %m. Check ulimit -u.");
	else if (!rs_catalog_architecture(made->history.catalog))
		result = rs_refuse(error, "--unwind needs x86-64 or aarch64. Use -g here.");
	if (result)
		rs_live_unwinder_destroy(made);
	else
		*unwinder = made;
	return result;
}

void rs_live_unwinder_destroy(struct rs_live_unwinder *unwinder)
{
	if (!unwinder)
		return;
	if (unwinder->tables)
		rs_table_cache_destroy(unwinder->tables);
	if (unwinder->tasks)
		rs_tasks_destroy(unwinder->tasks);
	rs_history_deinit(&unwinder->history);
	rs_buffer_deinit(&unwinder->pending);
	free(unwinder->heads);
	free((void *)unwinder->low_watermarks);
	free(unwinder);
}

bool rs_live_unwinder_add(struct rs_live_unwinder *unwinder, const void *records, size_t size)
{
	struct rs_mmap_record mapping;
	bool opens = false;

	for (size_t at = 0; at < size; at += rs_record_header((const uint8_t *)records + at).size) {
		const uint8_t *record = (const uint8_t *)records + at;

		if (rs_record_header(record).type == PERF_RECORD_MMAP2 &&
		    !rs_mmap_parse(record, &mapping) && mapping.pid > 0 &&
		    rs_maps_binary(&mapping) && !rs_maps_jit_code(&mapping))
			opens |= rs_table_cache_note(unwinder->tables, &mapping);
	}
	pthread_mutex_lock(&unwinder->pending_lock);
	rs_buffer_put(&unwinder->pending, records, size);
	pthread_mutex_unlock(&unwinder->pending_lock);
	return opens;
}

static struct rs_record record_at(const struct rs_live_unwinder *unwinder, const uint8_t *bytes)
{
	struct rs_record record = { .header = rs_record_header(bytes), .bytes = bytes };

	rs_sample_id_parse(&unwinder->setup.dummy->attr, bytes, &record.where);
	return record;
}

static int compare_records(const void *left, const void *right)
{
	const struct rs_record *a = left, *b = right;

	if (a->where.time != b->where.time)
		return a->where.time < b->where.time ? -1 : 1;
	return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Later records go back to wait, since one that caused them may not have arrived. */
static void apply_pending(struct rs_live_unwinder *unwinder, uint64_t until)
{
	RS_AUTO_BUFFER struct rs_buffer due = { 0 };

	pthread_mutex_lock(&unwinder->pending_lock);
	RS_AUTO_BUFFER struct rs_buffer taken = unwinder->pending;

	unwinder->pending = (struct rs_buffer){ 0 };
	for (size_t at = 0; at < taken.size; at += rs_record_header(taken.data + at).size) {
		const struct rs_record record = record_at(unwinder, taken.data + at);

		if (record.where.time <= until)
			rs_buffer_put(&due, &record, sizeof(record));
		else
			rs_buffer_put(&unwinder->pending, record.bytes, record.header.size);
	}
	pthread_mutex_unlock(&unwinder->pending_lock);
	const struct rs_record *records = (const struct rs_record *)due.data;
	const size_t count = due.size / sizeof(*records);

	if (!count)
		return;
	qsort(due.data, count, sizeof(*records), compare_records);
	/* A record that there is no memory for shows as stacks that are not whole. */
	for (size_t i = 0; i < count; i++)
		rs_tasks_add(unwinder->tasks, records[i].bytes, records[i].header.size);
	pthread_rwlock_wrlock(&unwinder->history_lock);
	for (size_t i = 0; i < count; i++)
		rs_history_add(&unwinder->history, &records[i]);
	rs_spaces_freeze(&unwinder->history.spaces);
	unwinder->generation++;
	pthread_rwlock_unlock(&unwinder->history_lock);
}

static void read_heads(struct rs_live_unwinder *unwinder)
{
	const struct rs_source *source = unwinder->setup.source;

	unwinder->heads_time = rs_clock_passed(unwinder->setup.clock);
	for (size_t i = 0; i < source->ring_count; i++)
		if (source->rings[i].kind == RS_RING_TASKS)
			unwinder->heads[i] = __atomic_load_n(&source->rings[i].page->data_head,
							     __ATOMIC_ACQUIRE);
}

static bool heads_are_passed(const struct rs_live_unwinder *unwinder)
{
	const struct rs_source *source = unwinder->setup.source;

	for (size_t i = 0; i < source->ring_count; i++)
		if (unwinder->heads[i] && __atomic_load_n(&source->rings[i].page->data_tail,
							  __ATOMIC_ACQUIRE) < unwinder->heads[i])
			return false;
	return true;
}

/* With the update lock held. Each task record wakes its worker, so nobody has to be asked. */
static void catch_up(struct rs_live_unwinder *unwinder, uint64_t time)
{
	/* The heads that were read earlier may be too old, and then one more reading is needed. */
	for (int tries = 0; tries < 2 && unwinder->complete < time; tries++) {
		if (!unwinder->heads_time)
			read_heads(unwinder);
		if (!heads_are_passed(unwinder))
			return;
		apply_pending(unwinder, unwinder->heads_time);
		unwinder->complete = unwinder->heads_time;
		unwinder->heads_time = 0;
	}
}

/* With the update lock held. */
static void rebuild_history(struct rs_live_unwinder *unwinder)
{
	RS_AUTO_BUFFER struct rs_buffer dump = { 0 };
	struct rs_history history;
	int result = init_history(unwinder, &history)
			     ?: rs_tasks_dump_state(unwinder->tasks, NULL, &dump);

	for (size_t at = 0; result >= 0 && at < dump.size;
	     at += rs_record_header(dump.data + at).size) {
		const struct rs_record record = record_at(unwinder, dump.data + at);

		result = rs_history_add(&history, &record);
	}
	rs_spaces_freeze(&history.spaces);
	if (result >= 0) {
		const struct rs_history old = unwinder->history;

		pthread_rwlock_wrlock(&unwinder->history_lock);
		unwinder->history = history;
		unwinder->generation++;
		unwinder->epoch++;
		pthread_rwlock_unlock(&unwinder->history_lock);
		history = old;
	}
	rs_history_deinit(&history);
	unwinder->rebuilt_size = rs_history_size(&unwinder->history);
}

/* With the update lock held. */
static void evict_tables(struct rs_live_unwinder *unwinder)
{
	if (!rs_table_cache_is_full(unwinder->tables))
		return;
	pthread_rwlock_wrlock(&unwinder->history_lock);
	rs_table_cache_evict(unwinder->tables);
	unwinder->epoch++;
	pthread_rwlock_unlock(&unwinder->history_lock);
}

void rs_live_unwinder_advance(struct rs_live_unwinder *unwinder, size_t worker,
			      uint64_t low_watermark)
{
	unwinder->low_watermarks[worker] = low_watermark;
	if (pthread_mutex_trylock(&unwinder->update_lock))
		return;
	for (size_t i = 0; i < unwinder->setup.workers; i++)
		low_watermark = rs_min(low_watermark, unwinder->low_watermarks[i]);
	if (!worker) {
		catch_up(unwinder, rs_clock_passed(unwinder->setup.clock));
		rs_tasks_advance(unwinder->tasks, unwinder->complete,
				 low_watermark - rs_min(low_watermark, RS_RECORD_IN_FLIGHT));
		if (rs_history_size(&unwinder->history) >
		    2 * unwinder->rebuilt_size + HISTORY_GROWTH)
			rebuild_history(unwinder);
		evict_tables(unwinder);
	}
	pthread_mutex_unlock(&unwinder->update_lock);
}

static int find_rules(void *context, const struct rs_binary *binary, uint64_t offset,
		      struct rs_unwind_rules **rules)
{
	struct rs_unwind_client *client = context;
	struct rs_table_cache *tables = client->unwinder->tables;

	if (binary->kind != RS_BINARY_FILE && binary->kind != RS_BINARY_VDSO)
		return 0;
	struct rs_map_entry *entry = rs_map_insert(&client->tables, binary->index);

	if (!entry || (!entry->pointer && !(entry->pointer = rs_table_cache_get(tables, binary))))
		return -ENOMEM;
	const int result = rs_table_cache_rules(tables, entry->pointer, offset, rules);

	if (result == -EAGAIN)
		client->table_is_coming = !rs_table_cache_is_overdue(tables, entry->pointer);
	/* A vdso that we lack still has frame pointers. */
	return result == -ENOENT && binary->kind == RS_BINARY_VDSO ? 0 : result;
}

struct rs_unwind_client *rs_unwind_client_create(struct rs_live_unwinder *unwinder)
{
	struct rs_unwind_client *client = calloc(1, sizeof(*client));

	if (!client)
		return NULL;
	client->unwinder = unwinder;
	client->resolver.history = &unwinder->history;
	client->resolver.rules.find = find_rules;
	client->resolver.rules.context = client;
	return client;
}

void rs_unwind_client_destroy(struct rs_unwind_client *client)
{
	if (!client)
		return;
	rs_map_deinit(&client->tables);
	rs_resolver_deinit(&client->resolver);
	free(client);
}

void rs_unwind_client_begin(struct rs_unwind_client *client)
{
	struct rs_live_unwinder *unwinder = client->unwinder;

	pthread_rwlock_rdlock(&unwinder->history_lock);
	client->resolver.generation = unwinder->generation;
	if (client->epoch == unwinder->epoch)
		return;
	client->epoch = unwinder->epoch;
	rs_map_deinit(&client->tables);
	rs_resolver_forget_code(&client->resolver);
}

void rs_unwind_client_end(struct rs_unwind_client *client)
{
	pthread_rwlock_unlock(&client->unwinder->history_lock);
}

static bool has_history(struct rs_unwind_client *client, uint64_t time)
{
	struct rs_live_unwinder *unwinder = client->unwinder;

	if (time <= unwinder->complete)
		return true;
	rs_unwind_client_end(client);
	if (!pthread_mutex_trylock(&unwinder->update_lock)) {
		catch_up(unwinder, time);
		evict_tables(unwinder);
		pthread_mutex_unlock(&unwinder->update_lock);
	}
	const bool complete = time <= unwinder->complete;

	rs_unwind_client_begin(client);
	return complete;
}

/* Having given up, it waits again only once the history that it gave up on has come. */
static bool waits_for_history(struct rs_unwind_client *client, uint64_t time)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (client->awaited <= client->unwinder->complete) {
		client->awaited = time;
		client->history_wait_began = now;
	}
	return now - client->history_wait_began < HISTORY_PATIENCE;
}

static bool waits_for_table(struct rs_unwind_client *client)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (!client->tables_wait_began)
		client->tables_wait_began = now;
	if (now - client->tables_wait_began >= TABLES_PATIENCE)
		client->no_wait_until = now + TABLES_PATIENCE;
	return client->table_is_coming && now >= client->no_wait_until;
}

size_t rs_unwind_client_rewrite(struct rs_unwind_client *client, const struct perf_event_attr *attr,
				const void *record, bool hurry, void *to,
				struct rs_stack_counts *stacks)
{
	struct rs_resolver *resolver = &client->resolver;
	struct rs_sample sample;

	*stacks = resolver->stacks = (struct rs_stack_counts){ 0 };
	/* Whatever such a sample holds, it must not reach the disk. */
	if (rs_sample_parse(attr, record, &sample)) {
		rs_padding_fill(to, sizeof(struct perf_event_header));
		return sizeof(struct perf_event_header);
	}
	/*
	 * A history that is not complete could give wrong frames, so that stack gets only its leaf.
	 */
	const bool known = has_history(client, sample.where.time);
	const struct rs_task_state *task =
		known ? rs_resolver_task(resolver, sample.where.pid, sample.where.tid,
					 sample.where.time)
		      : &(struct rs_task_state){ 0 };

	resolver->read_ahead = (uintptr_t)record + rs_record_header(record).size + RS_SAMPLE_START;
	const bool finished = rs_resolver_chain(resolver, task, attr, &sample) && known;

	if (!finished && !hurry &&
	    (known ? waits_for_table(client) : waits_for_history(client, sample.where.time)))
		return 0;
	client->tables_wait_began = 0;
	*stacks = known ? resolver->stacks
			: (struct rs_stack_counts){ .of[RS_STACK_NO_TIME] = rs_stack_counts_total(
							    &resolver->stacks) };
	return rs_sample_copy_unwound(
		attr, record,
		(struct rs_bytes){ (const uint8_t *)resolver->chain,
				   resolver->chain_length * sizeof(uint64_t) },
		to);
}
