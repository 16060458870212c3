/* The symbol store's thread, and what passes between it and the I/O thread. */
#include "core/store/symbol_store.h"

#include "core/base/files.h"
#include "core/base/thread.h"
#include "core/binfile/build_id.h"
#include "core/binfile/vdso.h"
#include "core/format/features.h"
#include "core/store/copier.h"
#include "core/store/kallsyms.h"

#include <stdio.h>
#include <sys/mman.h>

#define MOST_QUEUED (16 * RS_MIB)
#define MOST_REMEMBERED 65536
#define MOST_IN_HEADER 4096
#define DONE_SLOTS 2039 /* a prime */
/* How long the thread may get nowhere, as on a hung mount, before nobody waits for it. */
#define PATIENCE_SECONDS 5

/* The build id of a path, for the header. */
struct named_id {
	struct rs_build_id id;
	uint64_t segment; /* the newest that maps it */
	bool ambiguous;
	char path[];
};

struct rs_symbol_store {
	struct rs_store_index index;
	struct rs_copier copier;
	pthread_t thread;
	_Atomic uint64_t done[DONE_SLOTS]; /* some keys of files that need no other look */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	struct rs_buffer queue; /* of mapping records */
	struct rs_map
		statuses;  /* of the files that were looked for in the newest segment, by key */
	struct rs_map ids; /* struct named_id, by hashed path */
	uint64_t missing;
	char first_missing[128];
	uint64_t seals_asked, seals_done;
	uint64_t watched_progress;
	unsigned int idle_seconds; /* spent waiting with the progress at that */
	bool ending, ended;
	bool abandoned; /* the thread frees the symbol store */
};

static uint64_t key_of(const struct rs_mmap_record *mapping)
{
	const uint64_t parts[] = { rs_hash_bytes(mapping->path, strlen(mapping->path)),
				   rs_hash_bytes(mapping->build_id.bytes, mapping->build_id.size),
				   mapping->major,
				   mapping->minor,
				   mapping->inode,
				   mapping->inode_generation };

	return rs_hash_bytes(parts, sizeof(parts));
}

static void remember_id(struct rs_symbol_store *store, const char *path,
			const struct rs_build_id *id)
{
	const size_t size = strlen(path) + 1;
	const uint64_t key = rs_hash_bytes(path, size);
	struct rs_map_entry *entry = rs_map_find(&store->ids, key);
	struct named_id *named = entry ? entry->pointer : NULL;

	if (named) {
		named->segment = store->index.open;
		named->ambiguous |= memcmp(named->id.bytes, id->bytes, sizeof(id->bytes)) != 0;
	} else if (store->ids.count < MOST_IN_HEADER && (named = malloc(sizeof(*named) + size))) {
		*named = (struct named_id){ .id = *id, .segment = store->index.open };
		memcpy(named->path, path, size);
		if ((entry = rs_map_insert(&store->ids, key)))
			entry->pointer = named;
		else
			free(named);
	}
}

static void report(void *context, uint64_t key, enum rs_store_status status, const char *path,
		   const struct rs_build_id *id)
{
	struct rs_symbol_store *store = context;

	pthread_mutex_lock(&store->lock);
	if (store->statuses.count >= MOST_REMEMBERED)
		rs_map_deinit(&store->statuses);
	struct rs_map_entry *entry = rs_map_insert(&store->statuses, key);

	if (entry && entry->number != status && store->index.config.mode != RS_SYMBOLS_NONE) {
		store->missing += status == RS_STORE_MISSING ? 1 : -1;
		if (status == RS_STORE_MISSING && store->missing == 1)
			snprintf(store->first_missing, sizeof(store->first_missing), "%s", path);
		entry->number = status;
	}
	store->done[key % DONE_SLOTS] = status == RS_STORE_DONE ? key : 0;
	if (id->size)
		remember_id(store, path, id);
	pthread_mutex_unlock(&store->lock);
}

static bool maps_symbols(const struct rs_symbol_store *store, const void *record,
			 struct rs_mmap_record *mapping)
{
	if (rs_record_header(record).type != PERF_RECORD_MMAP2 || rs_mmap_parse(record, mapping) ||
	    mapping->pid <= 0 || !(mapping->prot & PROT_EXEC))
		return false;
	return rs_maps_binary(mapping) ||
	       (store->index.config.mode != RS_SYMBOLS_NONE &&
		(!strcmp(mapping->path, RS_VDSO_PATH) || rs_maps_jit_code(mapping)));
}

/* With the lock held. */
static bool is_worth_a_look(const struct rs_symbol_store *store, const void *record,
			    struct rs_mmap_record *mapping)
{
	if (!maps_symbols(store, record, mapping))
		return false;
	const struct rs_map_entry *known = rs_map_find(&store->statuses, key_of(mapping));

	return !known || known->number != RS_STORE_DONE;
}

bool rs_symbol_store_may_want(const struct rs_symbol_store *store, const void *records, size_t size)
{
	struct rs_mmap_record mapping;

	for (const uint8_t *at = records; at < (const uint8_t *)records + size;
	     at += rs_record_header(at).size) {
		if (!maps_symbols(store, at, &mapping) || !strcmp(mapping.path, RS_VDSO_PATH))
			continue;
		const uint64_t key = key_of(&mapping);

		if (store->done[key % DONE_SLOTS] != key)
			return true;
	}
	return false;
}

void rs_symbol_store_note(struct rs_symbol_store *store, const void *records, size_t size)
{
	struct rs_mmap_record mapping;

	pthread_mutex_lock(&store->lock);
	for (size_t at = 0, length; at < size && store->queue.size < MOST_QUEUED; at += length) {
		const uint8_t *record = (const uint8_t *)records + at;

		length = rs_record_header(record).size;
		if (is_worth_a_look(store, record, &mapping))
			rs_buffer_put(&store->queue, record, length);
	}
	if (store->queue.size)
		pthread_cond_broadcast(&store->changed);
	pthread_mutex_unlock(&store->lock);
}

/* With the lock held, which it lets go of for each file. */
static void take_queue(struct rs_symbol_store *store)
{
	RS_AUTO_BUFFER struct rs_buffer queue = store->queue;
	struct rs_mmap_record mapping;

	store->queue = (struct rs_buffer){ 0 };
	for (size_t at = 0; at < queue.size && !store->ending;
	     at += rs_record_header(queue.data + at).size) {
		if (!is_worth_a_look(store, queue.data + at, &mapping))
			continue;
		pthread_mutex_unlock(&store->lock);
		rs_copier_take(&store->copier, &mapping, key_of(&mapping));
		pthread_mutex_lock(&store->lock);
	}
}

static void keep(struct rs_symbol_store *store)
{
	struct rs_copier *copier = &store->copier;
	uint64_t sealing = 0, awaited_copies = 0, refresh_time = 0, segment = 1;

	pthread_mutex_lock(&store->lock);
	while (!store->ending) {
		const uint64_t asked = store->seals_asked;

		take_queue(store);
		if (sealing != asked)
			awaited_copies = copier->taken;
		sealing = asked;
		const bool seal_due = sealing != store->seals_done;

		pthread_mutex_unlock(&store->lock);
		if (segment != store->index.open) {
			segment = store->index.open;
			rs_store_index_carry_over(&store->index);
		}
		const bool busy = rs_copier_step(copier);
		const bool caught_up =
			!busy || (copier->done >= awaited_copies && !copier->copying &&
				  copier->kallsyms < 0 && !copier->wants_vdso);

		if (!copier->copying &&
		    ((seal_due && caught_up) || rs_now(CLOCK_MONOTONIC) >= refresh_time)) {
			rs_jits_refresh(&copier->jits, &store->index);
			refresh_time = rs_now(CLOCK_MONOTONIC) + RS_SECOND;
		}
		pthread_mutex_lock(&store->lock);
		if (seal_due && caught_up) {
			store->seals_done = sealing;
			pthread_cond_broadcast(&store->changed);
		}
		if (busy || store->queue.size || store->seals_asked != sealing || store->ending)
			continue;
		if (copier->jits.count)
			pthread_cond_clockwait(
				&store->changed, &store->lock, CLOCK_MONOTONIC,
				&(struct timespec){
					.tv_sec = (time_t)(refresh_time / RS_SECOND + 1) });
		else
			pthread_cond_wait(&store->changed, &store->lock);
	}
	pthread_mutex_unlock(&store->lock);
}

static void free_store(struct rs_symbol_store *store)
{
	rs_store_index_deinit(&store->index);
	rs_buffer_deinit(&store->queue);
	rs_map_deinit(&store->statuses);
	rs_map_free_pointers(&store->ids);
	free(store);
}

static void *run(void *argument)
{
	struct rs_symbol_store *store = argument;

	keep(store);
	/* Here, since closing a file can hang as well. */
	rs_copier_deinit(&store->copier);
	pthread_mutex_lock(&store->lock);
	const bool abandoned = store->abandoned;

	store->ended = true;
	pthread_cond_broadcast(&store->changed);
	pthread_mutex_unlock(&store->lock);
	if (abandoned)
		free_store(store);
	return NULL;
}

/* With the lock held. Waits for a change or a second, unless the thread is stuck. */
static bool wait_unless_stuck(struct rs_symbol_store *store)
{
	const uint64_t progress = store->index.progress;
	struct timespec until;

	if (progress != store->watched_progress)
		store->idle_seconds = 0;
	store->watched_progress = progress;
	if (store->idle_seconds >= PATIENCE_SECONDS)
		return false;
	clock_gettime(CLOCK_MONOTONIC, &until);
	until.tv_sec++;
	if (pthread_cond_clockwait(&store->changed, &store->lock, CLOCK_MONOTONIC, &until))
		store->idle_seconds++;
	return true;
}

int rs_symbol_store_create(const struct rs_symbol_store_config *config, int directory,
			   struct rs_symbol_store **store, struct ringspool_error *error)
{
	struct rs_symbol_store *made = calloc(1, sizeof(*made));

	if (!made)
		return rs_out_of_memory(error);
	pthread_mutex_init(&made->lock, NULL);
	pthread_cond_init(&made->changed, NULL);
	int result = rs_store_index_init(&made->index, config, directory);

	made->copier.index = &made->index;
	made->copier.report = report;
	made->copier.context = made;
	rs_copier_init(&made->copier);
	if (result || (result = rs_thread_start(&made->thread, "rs-symbols", run, made))) {
		rs_copier_deinit(&made->copier);
		free_store(made);
		return rs_fail(error, result,
			       "cannot start keeping symbols: %m. Raise ulimit -u and -n.");
	}
	*store = made;
	return 0;
}

void rs_symbol_store_destroy(struct rs_symbol_store *store)
{
	const pthread_t thread = store->thread;

	rs_store_index_close(&store->index);
	pthread_mutex_lock(&store->lock);
	store->ending = true;
	pthread_cond_broadcast(&store->changed);
	while (!store->ended && wait_unless_stuck(store))
		;
	const bool ended = store->ended;

	store->abandoned = !ended;
	pthread_mutex_unlock(&store->lock);
	if (!ended) {
		pthread_detach(thread);
		return;
	}
	pthread_join(thread, NULL);
	free_store(store);
}

void rs_symbol_store_recording_began(struct rs_symbol_store *store)
{
	rs_store_index_recording_began(&store->index);
}

int rs_symbol_store_switch(struct rs_symbol_store *store, int directory)
{
	const int result = rs_store_index_switch(&store->index, directory);

	pthread_mutex_lock(&store->lock);
	rs_map_deinit(&store->statuses);
	for (size_t i = 0; i < DONE_SLOTS; i++)
		store->done[i] = 0;
	pthread_mutex_unlock(&store->lock);
	return result;
}

uint64_t rs_symbol_store_take_passed_on(struct rs_symbol_store *store, uint64_t *segment)
{
	return rs_store_index_take_passed_on(&store->index, segment);
}

struct rs_symbol_store_totals rs_symbol_store_totals(struct rs_symbol_store *store)
{
	pthread_mutex_lock(&store->index.lock);
	struct rs_symbol_store_totals totals = store->index.totals;

	pthread_mutex_unlock(&store->index.lock);
	pthread_mutex_lock(&store->lock);
	totals.missing = store->missing;
	pthread_mutex_unlock(&store->lock);
	return totals;
}

bool rs_symbol_store_wait(struct rs_symbol_store *store)
{
	pthread_mutex_lock(&store->lock);
	const uint64_t seal = ++store->seals_asked;

	pthread_cond_broadcast(&store->changed);
	while (store->seals_done < seal && wait_unless_stuck(store))
		;
	const bool done = store->seals_done >= seal;

	pthread_mutex_unlock(&store->lock);
	return done;
}

/* The symbol store is idle by now. */
static void say_what_is_lacking(struct rs_symbol_store *store)
{
	const struct rs_symbol_store_totals totals = rs_symbol_store_totals(store);
	const struct rs_notices *notices = store->index.config.notices;

	if (totals.missing)
		rs_notify(notices, RS_NOTICE_INFO,
			  "%s%s missing from the symbols: gone too soon, or not readable by its "
			  "process. If it is still there, add it with ringspool archive.",
			  store->first_missing, totals.missing > 1 ? " and others are" : " is");
}

void rs_symbol_store_trim_kallsyms(struct rs_symbol_store *store, int directory,
				   const struct rs_kernel_addresses *addresses)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 }, subset = { 0 };
	RS_AUTO_CLOSE int folder = -1;
	struct rs_build_id id;

	if (addresses->incomplete || !rs_symbol_store_wait(store) || rs_build_id_of_kernel(&id))
		return;
	const struct rs_stored_path path = rs_stored_by_id(RS_STORED_KALLSYMS, &id);

	folder = openat(directory, RS_SYMBOLS_FOLDER, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	rs_array_reserve(&text.data, &text.capacity, RS_KALLSYMS_ROOM, 1);
	if (!rs_read_file(folder, path.text, &text) &&
	    rs_kallsyms_subset(&text, addresses, &subset))
		rs_store_index_shrink(&store->index, &path, &subset);
}

/* With the lock held. Lists the ids, and forgets those that the newest segment does not map. */
static void list_ids(struct rs_symbol_store *store, struct rs_header *header)
{
	struct rs_map remaining = { 0 };

	rs_map_for_each (entry, &store->ids) {
		struct named_id *named = entry->pointer;
		struct rs_map_entry *kept = named->segment == store->index.open
						    ? rs_map_insert(&remaining, entry->key)
						    : NULL;

		if (!named->ambiguous)
			rs_feature_add_build_id(header, &(struct rs_build_id_entry){
								named->id, PERF_RECORD_MISC_USER,
								-1, named->path });
		if (kept)
			kept->pointer = named;
		else
			free(named);
	}
	rs_map_deinit(&store->ids);
	store->ids = remaining;
}

uint64_t rs_symbol_store_seal(struct rs_symbol_store *store, bool last, struct rs_header *header)
{
	const bool complete = rs_symbol_store_wait(store);

	if (!complete)
		rs_notify(store->index.config.notices, RS_NOTICE_WARNING,
			  "a mapped file has not answered for %d s, as on a hung mount, so the "
			  "symbols are incomplete. Add them later with ringspool archive.",
			  PATIENCE_SECONDS);
	if (!complete && last)
		rs_store_index_close(&store->index);
	const uint64_t bytes = rs_store_index_seal(&store->index);

	pthread_mutex_lock(&store->lock);
	list_ids(store, header);
	pthread_mutex_unlock(&store->lock);
	if (complete && last)
		say_what_is_lacking(store);
	return bytes;
}
