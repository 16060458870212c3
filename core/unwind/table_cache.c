#include "core/unwind/table_cache.h"

#include "core/base/map.h"
#include "core/base/thread.h"
#include "core/binfile/mapped.h"
#include "core/binfile/opener.h"
#include "core/binfile/vdso.h"
#include "core/symbols/unwind_table.h"

#include <stdatomic.h>

#define MOST_BYTES (64 * RS_MIB)
#define LARGEST_SECTION (32 * RS_MIB)
#define MOST_FILES 384 /* each holds an fd */
#define OPEN_SECONDS 3
#define END_SECONDS 2
/* One file is read at a time, but after this long another loader goes on with the next. */
#define TURN (100 * RS_MILLISECOND)
#define MOST_LOADERS 16
/* After this long in the queue, as on a hung mount, a table is not waited for. */
#define PATIENCE (5 * RS_SECOND)

enum table_state {
	TABLE_UNOPENED,
	TABLE_OPEN,
	TABLE_LOADED,
	TABLE_MISSING, /* until another process maps it */
};

struct rs_cached_table {
	uint64_t key;
	_Atomic enum table_state state;
	_Atomic uint64_t last_used;
	_Atomic uint64_t deadline;

	/* Under the cache's lock, and a loader's own while `queued`. */
	struct rs_mmap_record mapping;
	bool wanted, queued;
	struct rs_cached_table *next;
	int fd;
	struct rs_elf elf;
	struct rs_unwind_table table; /* constant while it is loaded */
	size_t bytes;
	char path[];
};

struct rs_table_cache {
	atomic_size_t holders; /* the owner and the loaders; whichever lets go last frees it */
	atomic_size_t bytes, count;
	_Atomic uint64_t clock; /* counts uses */

	pthread_mutex_t opener_lock;
	struct rs_opener opener;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct rs_map tables;
	struct rs_cached_table *first, *last; /* the loaders' queue */
	pthread_t loaders[MOST_LOADERS];
	size_t loader_count, idle_count;
	const struct rs_cached_table
		*turn; /* the last one taken from the queue, until it is done */
	uint64_t turn_began;
	bool ending;
};

static void unload(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	rs_unwind_table_deinit(&table->table);
	rs_elf_close(&table->elf);
	cache->bytes -= table->bytes;
	table->bytes = 0;
	table->wanted = false;
}

static void free_table(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	unload(cache, table);
	rs_close(&table->fd);
	free(table);
	cache->count--;
}

static void let_go(struct rs_table_cache *cache)
{
	if (--cache->holders)
		return;
	rs_map_for_each (entry, &cache->tables)
		free_table(cache, entry->pointer);
	rs_map_deinit(&cache->tables);
	free(cache);
}

static bool is_vdso(const struct rs_cached_table *table)
{
	return !strcmp(table->path, RS_VDSO_PATH);
}

static enum table_state open_file(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	struct rs_build_id id;

	/* A 32-bit task has another vdso than ours. */
	if (is_vdso(table))
		return table->mapping.start > UINT32_MAX ? TABLE_OPEN : TABLE_MISSING;
	/* Only a mapping without a build id names its device, which can then be left alone. */
	if (table->mapping.build_id.size) {
		table->fd = rs_open_mapped(&table->mapping, &id);
	} else {
		pthread_mutex_lock(&cache->opener_lock);
		table->fd = rs_opener_open(&cache->opener, &table->mapping, OPEN_SECONDS, &id);
		pthread_mutex_unlock(&cache->opener_lock);
	}
	return table->fd >= 0 ? TABLE_OPEN : TABLE_MISSING;
}

/* A file that is no ELF file has an empty table. */
static enum table_state load(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	if (is_vdso(table) ? rs_elf_open_own_vdso(&table->elf)
			   : rs_elf_open_unmapped(&table->elf, table->fd))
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
	return table->state == TABLE_UNOPENED || (table->state == TABLE_OPEN && table->wanted);
}

/* With the lock held. */
static void enqueue(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	if (table->queued || !needs_loader(table))
		return;
	table->queued = true;
	/* If every loader is stuck, that wait counts too. */
	table->deadline =
		(cache->idle_count ? rs_now(CLOCK_MONOTONIC) : cache->turn_began) + PATIENCE;
	table->next = NULL;
	*(cache->first ? &cache->last->next : &cache->first) = table;
	cache->last = table;
	pthread_cond_broadcast(&cache->changed);
}

/* With the lock held. Waits for a table and for its turn. Gives NULL when the cache ends. */
static struct rs_cached_table *dequeue(struct rs_table_cache *cache)
{
	while (!cache->ending) {
		struct rs_cached_table *table = cache->first;
		const uint64_t now = rs_now(CLOCK_MONOTONIC), turn_ends = cache->turn_began + TURN;

		if (!table) {
			pthread_cond_wait(&cache->changed, &cache->lock);
		} else if (cache->turn && now < turn_ends) {
			const struct timespec until = { (time_t)(turn_ends / RS_SECOND),
							(long)(turn_ends % RS_SECOND) };

			pthread_cond_clockwait(&cache->changed, &cache->lock, CLOCK_MONOTONIC,
					       &until);
		} else {
			cache->first = table->next;
			cache->turn = table;
			cache->turn_began = now;
			return table;
		}
	}
	return NULL;
}

static void *run_loader(void *argument);

/* With the lock held. */
static int add_loader(struct rs_table_cache *cache)
{
	const int result = rs_thread_start(&cache->loaders[cache->loader_count], "rs-unwind",
					   run_loader, cache);

	if (result)
		return result;
	cache->holders++;
	cache->loader_count++;
	cache->idle_count++;
	return 0;
}

static void *run_loader(void *argument)
{
	struct rs_table_cache *cache = argument;

	pthread_mutex_lock(&cache->lock);
	for (struct rs_cached_table *table; (table = dequeue(cache));) {
		/*
		 * Any file may hang, so one loader stands by. It is started here, since it would
		 * inherit a worker's CPU and priority. If threads are refused, we do without.
		 */
		if (!--cache->idle_count && cache->loader_count < MOST_LOADERS)
			add_loader(cache);
		pthread_mutex_unlock(&cache->lock);
		const enum table_state state = table->state == TABLE_UNOPENED
						       ? open_file(cache, table)
						       : load(cache, table);

		pthread_mutex_lock(&cache->lock);
		cache->idle_count++;
		if (cache->turn == table)
			cache->turn = NULL;
		table->state = state;
		table->queued = false;
		enqueue(cache, table);
	}
	pthread_mutex_unlock(&cache->lock);
	let_go(cache);
	return NULL;
}

int rs_table_cache_create(struct rs_table_cache **cache)
{
	struct rs_table_cache *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct rs_table_cache){ .holders = 1,
					 .opener_lock = PTHREAD_MUTEX_INITIALIZER,
					 .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER };
	elf_version(EV_CURRENT);
	pthread_mutex_lock(&made->lock);
	const int result = add_loader(made);

	pthread_mutex_unlock(&made->lock);
	if (result)
		free(made);
	else
		*cache = made;
	return result;
}

void rs_table_cache_destroy(struct rs_table_cache *cache)
{
	struct timespec until;

	pthread_mutex_lock(&cache->lock);
	cache->ending = true;
	pthread_cond_broadcast(&cache->changed);
	pthread_mutex_unlock(&cache->lock);
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec += END_SECONDS;
	for (size_t i = 0; i < cache->loader_count; i++)
		if (pthread_timedjoin_np(cache->loaders[i], NULL, &until))
			pthread_detach(cache->loaders[i]);
	let_go(cache);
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
		.key = key, .last_used = cache->clock, .mapping = *mapping, .fd = -1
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

bool rs_table_cache_is_overdue(const struct rs_cached_table *table)
{
	return rs_now(CLOCK_MONOTONIC) >= table->deadline;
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

void rs_table_cache_evict(struct rs_table_cache *cache)
{
	struct rs_cached_table *table;

	pthread_mutex_lock(&cache->lock);
	while (cache->count > MOST_FILES * 3 / 4 && (table = least_used(cache, false))) {
		rs_map_remove(&cache->tables, table->key);
		free_table(cache, table);
	}
	/* The file stays open, since it may have been deleted. */
	while (cache->bytes > MOST_BYTES * 3 / 4 && (table = least_used(cache, true))) {
		unload(cache, table);
		table->state = TABLE_OPEN;
	}
	pthread_mutex_unlock(&cache->lock);
}
