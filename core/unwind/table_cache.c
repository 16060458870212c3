#include "core/unwind/table_cache.h"

#include "core/base/files.h"
#include "core/base/map.h"
#include "core/binfile/mapped.h"
#include "core/binfile/opener.h"
#include "core/binfile/vdso.h"
#include "core/symbols/unwind_table.h"
#include "core/unwind/loaders.h"

#include <pthread.h>
#include <stdatomic.h>

#define MOST_BYTES (64 * RS_MIB)
#define LARGEST_SECTION (32 * RS_MIB)
#define MOST_FILES 384 /* each holds an fd */
#define OPEN_SECONDS 3
/*
 * How long samples wait for a table. A dead mount may hold many, so just after one has not come,
 * every table gets less time.
 */
#define PATIENCE (5 * RS_SECOND)
#define SHORT_PATIENCE (500 * RS_MILLISECOND)

enum table_state {
	TABLE_UNOPENED,
	TABLE_OPEN,
	TABLE_LOADED,
	TABLE_MISSING, /* until another process maps it */
	TABLE_EVICTED, /* for a loader to free, since closing a deleted file waits for the disk */
};

struct rs_cached_table {
	uint64_t key;
	_Atomic enum table_state state;
	_Atomic uint64_t last_used;
	_Atomic uint64_t waited_since;
	atomic_bool overdue;

	/* Under the cache's lock, and a loader's own while `queued`. */
	struct rs_mmap_record mapping;
	bool wanted, queued;
	struct rs_loader_job job;
	int handle; /* O_PATH, since closing a readable file waits for a FUSE server */
	struct rs_elf elf;
	struct rs_unwind_table table; /* constant while it is loaded */
	size_t bytes;
	char path[];
};

struct rs_table_cache {
	struct rs_loaders *loaders;
	atomic_size_t bytes, count;
	_Atomic uint64_t clock; /* counts uses */
	_Atomic uint64_t short_patience_until;

	pthread_mutex_t opener_lock;
	struct rs_opener opener;

	pthread_mutex_t lock; /* guards the rest */
	struct rs_map tables;
};

static struct rs_cached_table *table_of(struct rs_loader_job *job)
{
	return RS_CONTAINER(job, struct rs_cached_table, job);
}

static void unload(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	rs_unwind_table_deinit(&table->table);
	rs_elf_close(&table->elf);
	cache->bytes -= table->bytes;
	table->bytes = 0;
	table->wanted = false;
}

static void free_table(struct rs_cached_table *table)
{
	rs_close(&table->handle);
	free(table);
}

static void free_cache(void *context, struct rs_loader_job *left)
{
	struct rs_table_cache *cache = context;

	while (left) {
		struct rs_cached_table *table = table_of(left);

		left = left->next;
		if (table->state == TABLE_EVICTED)
			free_table(table);
	}
	rs_map_for_each (entry, &cache->tables) {
		unload(cache, entry->pointer);
		free_table(entry->pointer);
	}
	rs_map_deinit(&cache->tables);
	free(cache);
}

static bool is_vdso(const struct rs_cached_table *table)
{
	return !strcmp(table->path, RS_VDSO_PATH);
}

static enum table_state open_file(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	RS_AUTO_CLOSE int fd = -1;
	struct rs_build_id id;

	/* A 32-bit task has another vdso than ours. */
	if (is_vdso(table))
		return table->mapping.start > UINT32_MAX ? TABLE_OPEN : TABLE_MISSING;
	/* The opener skips devices that hang, but a mapping with a build id names no device. */
	if (table->mapping.build_id.size) {
		fd = rs_open_mapped(&table->mapping, &id);
	} else {
		pthread_mutex_lock(&cache->opener_lock);
		fd = rs_opener_open(&cache->opener, &table->mapping, OPEN_SECONDS, &id);
		pthread_mutex_unlock(&cache->opener_lock);
	}
	if (fd >= 0) {
		rs_close(&table->handle);
		table->handle = rs_reopen(fd, O_PATH);
	}
	return table->handle >= 0 ? TABLE_OPEN : TABLE_MISSING;
}

/* A file that is no ELF file has an empty table. */
static enum table_state load(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	RS_AUTO_CLOSE int fd =
		is_vdso(table) ? -1 : rs_reopen(table->handle, O_RDONLY | O_NONBLOCK);

	if (!is_vdso(table) && fd < 0)
		return TABLE_MISSING;
	if (is_vdso(table) ? rs_elf_open_own_vdso(&table->elf)
			   : rs_elf_open_unmapped(&table->elf, fd))
		return TABLE_LOADED;
	if (rs_unwind_table_init(&table->table, &table->elf, &(struct rs_elf){ 0 },
				 LARGEST_SECTION))
		rs_unwind_table_deinit(&table->table);
	rs_elf_end_reading(&table->elf);
	table->bytes = rs_cfi_size(&table->table.eh_frame) + rs_cfi_size(&table->table.debug_frame);
	cache->bytes += table->bytes;
	return TABLE_LOADED;
}

static bool needs_loader(const struct rs_cached_table *table)
{
	return table->state == TABLE_UNOPENED || table->state == TABLE_EVICTED ||
	       (table->state == TABLE_OPEN && table->wanted);
}

/* With the lock held. */
static void enqueue(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	if (table->queued || !needs_loader(table))
		return;
	table->queued = true;
	table->waited_since = rs_now(CLOCK_MONOTONIC) - rs_loaders_time_stuck(cache->loaders);
	table->overdue = false;
	rs_loaders_add(cache->loaders, &table->job);
}

static void run_job(void *context, struct rs_loader_job *job)
{
	struct rs_table_cache *cache = context;
	struct rs_cached_table *table = table_of(job);

	if (table->state == TABLE_EVICTED) {
		free_table(table);
		return;
	}
	const enum table_state state =
		table->state == TABLE_UNOPENED ? open_file(cache, table) : load(cache, table);

	pthread_mutex_lock(&cache->lock);
	table->queued = false;
	table->state = state;
	enqueue(cache, table);
	pthread_mutex_unlock(&cache->lock);
}

int rs_table_cache_create(struct rs_table_cache **cache)
{
	struct rs_table_cache *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct rs_table_cache){ .opener_lock = PTHREAD_MUTEX_INITIALIZER,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	elf_version(EV_CURRENT);
	const int result = rs_loaders_create(
		&(struct rs_loaders_setup){ run_job, free_cache, made }, &made->loaders);

	if (result)
		free(made);
	else
		*cache = made;
	return result;
}

void rs_table_cache_destroy(struct rs_table_cache *cache)
{
	rs_loaders_destroy(cache->loaders);
}

static uint64_t key_of(const struct rs_mmap_record *mapping)
{
	const uint64_t parts[] = { mapping->major, mapping->minor, mapping->inode,
				   mapping->inode_generation };

	if (!strcmp(mapping->path, RS_VDSO_PATH))
		return mapping->start > UINT32_MAX;
	return mapping->build_id.size
		       ? rs_hash_bytes(mapping->build_id.bytes, mapping->build_id.size)
		       : rs_hash_bytes(parts, sizeof(parts));
}

/* With the lock held. */
static struct rs_cached_table *find_or_add(struct rs_table_cache *cache,
					   const struct rs_mmap_record *mapping)
{
	const uint64_t key = key_of(mapping);
	const size_t path_size = strlen(mapping->path) + 1;
	struct rs_map_entry *entry = rs_map_find(&cache->tables, key);

	if (entry)
		return entry->pointer;
	struct rs_cached_table *table = malloc(sizeof(*table) + path_size);

	if (!table || !(entry = rs_map_insert(&cache->tables, key))) {
		free(table);
		return NULL;
	}
	*table = (struct rs_cached_table){
		.key = key, .last_used = cache->clock, .mapping = *mapping, .handle = -1
	};
	table->mapping.path = memcpy(table->path, mapping->path, path_size);
	cache->count++;
	enqueue(cache, table);
	return entry->pointer = table;
}

bool rs_table_cache_note(struct rs_table_cache *cache, const struct rs_mmap_record *mapping)
{
	pthread_mutex_lock(&cache->lock);
	struct rs_cached_table *table = find_or_add(cache, mapping);

	if (table && table->state == TABLE_MISSING && !table->queued) {
		table->mapping = *mapping;
		table->mapping.path = table->path;
		table->state = TABLE_UNOPENED;
		enqueue(cache, table);
	}
	const bool opens = table && table->state == TABLE_UNOPENED;

	pthread_mutex_unlock(&cache->lock);
	return opens;
}

struct rs_cached_table *rs_table_cache_get(struct rs_table_cache *cache,
					   const struct rs_binary *binary)
{
	struct rs_mmap_record mapping = binary->mapping;

	mapping.path = binary->path;
	pthread_mutex_lock(&cache->lock);
	struct rs_cached_table *table = find_or_add(cache, &mapping);

	if (table) {
		table->last_used = ++cache->clock;
		table->wanted = true;
		enqueue(cache, table);
	}
	pthread_mutex_unlock(&cache->lock);
	return table;
}

int rs_table_cache_rules(struct rs_table_cache *cache, struct rs_cached_table *table,
			 uint64_t offset, struct rs_unwind_rules **rules)
{
	const enum table_state state = table->state;

	if (state != TABLE_LOADED)
		return state == TABLE_MISSING ? -ENOENT : -EAGAIN;
	if (table->last_used != cache->clock)
		table->last_used = cache->clock;
	return rs_unwind_table_read_rules(&table->table, offset, rules) == -ENOMEM ? -ENOMEM : 0;
}

bool rs_table_cache_is_overdue(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);
	const uint64_t patience = now < cache->short_patience_until ? SHORT_PATIENCE : PATIENCE;

	if (!table->overdue && now >= table->waited_since + patience) {
		table->overdue = true;
		cache->short_patience_until = now + PATIENCE;
	}
	return table->overdue;
}

bool rs_table_cache_is_full(const struct rs_table_cache *cache)
{
	return cache->bytes > MOST_BYTES || cache->count > MOST_FILES;
}

/* With the lock held. */
static struct rs_cached_table *least_used(const struct rs_table_cache *cache, bool loaded)
{
	struct rs_cached_table *found = NULL;

	rs_map_for_each (entry, &cache->tables) {
		struct rs_cached_table *table = entry->pointer;

		if (table->queued || (loaded && table->state != TABLE_LOADED))
			continue;
		if (!found || table->last_used < found->last_used)
			found = table;
	}
	return found;
}

/* With the lock held. */
static void forget(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	rs_map_remove(&cache->tables, table->key);
	cache->count--;
	unload(cache, table);
	if (table->handle < 0) {
		free_table(table);
		return;
	}
	table->state = TABLE_EVICTED;
	table->queued = false;
	enqueue(cache, table);
}

/* With the lock held. */
static void forget_unopened(struct rs_table_cache *cache)
{
	for (struct rs_loader_job *job = rs_loaders_take_back(cache->loaders); job;) {
		struct rs_cached_table *table = table_of(job);

		job = job->next;
		if (table->state == TABLE_UNOPENED)
			forget(cache, table);
		else
			rs_loaders_add(cache->loaders, &table->job);
	}
}

void rs_table_cache_evict(struct rs_table_cache *cache)
{
	struct rs_cached_table *table;

	pthread_mutex_lock(&cache->lock);
	/* Files that no loader comes for must not push out tables that could never load again. */
	const bool stuck = rs_loaders_time_stuck(cache->loaders) >= SHORT_PATIENCE;
	const size_t files = stuck ? MOST_FILES : MOST_FILES * 3 / 4;
	const size_t bytes = stuck ? MOST_BYTES : MOST_BYTES * 3 / 4;

	if (stuck)
		forget_unopened(cache);
	while (cache->count > files && (table = least_used(cache, false)))
		forget(cache, table);
	/* The handle is kept, since the file may have been deleted. */
	while (cache->bytes > bytes && (table = least_used(cache, true))) {
		unload(cache, table);
		table->state = TABLE_OPEN;
	}
	pthread_mutex_unlock(&cache->lock);
}
