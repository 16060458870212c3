#include "core/store/index.h"

#include "core/base/files.h"
#include "core/base/units.h"
#include "uring/file.h"

#include <stdio.h>
#include <sys/statvfs.h>

/* A file has a folder of its own and one for its link. symbols/ has up to five more. */
#define FOLDERS_PER_FILE (2 * RS_BLOCK_SIZE)
#define TOP_FOLDERS (6 * RS_BLOCK_SIZE)
/* Without a size limit, a segment's symbols stay within this, and a share of the free space. */
#define MOST_BYTES (4 * RS_GIB)
#define FREE_SHARE 4

struct rs_kept_file {
	struct rs_stored_file file;
	uint64_t size;
	uint64_t segment; /* the newest that holds it */
	bool every_segment, grows, synced;
};

static struct rs_recent_segment *recent(struct rs_store_index *index, uint64_t segment)
{
	return &index->recent[segment % RS_RECENT_SEGMENTS];
}

static uint64_t key_of(const struct rs_stored_path *path)
{
	return rs_hash_bytes(path->text, strlen(path->text));
}

static struct rs_kept_file *find(const struct rs_store_index *index,
				 const struct rs_stored_path *path)
{
	const struct rs_map_entry *entry = rs_map_find(&index->files, key_of(path));

	return entry ? entry->pointer : NULL;
}

static uint64_t on_disk(uint64_t size)
{
	return rs_round_up(size, RS_BLOCK_SIZE);
}

int rs_store_index_init(struct rs_store_index *index, const struct rs_symbol_store_config *config,
			int directory)
{
	struct statvfs disk;

	*index = (struct rs_store_index){ .config = *config,
					  .charging = PTHREAD_MUTEX_INITIALIZER,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .open = 1,
					  .first_open = 1 };
	for (size_t i = 0; i < RS_RECENT_SEGMENTS; i++)
		index->recent[i].directory = -1;
	if (!config->most_bytes)
		index->config.most_bytes =
			fstatvfs(directory, &disk) || !disk.f_blocks
				? MOST_BYTES
				: rs_min(MOST_BYTES, disk.f_bavail * disk.f_frsize / FREE_SHARE);
	return (recent(index, 1)->directory = fcntl(directory, F_DUPFD_CLOEXEC, 0)) < 0 ? -errno
											: 0;
}

void rs_store_index_deinit(struct rs_store_index *index)
{
	for (size_t i = 0; i < RS_RECENT_SEGMENTS; i++)
		rs_close(&index->recent[i].directory);
	rs_map_free_pointers(&index->files);
}

/* With the lock held. */
static void complain(struct rs_store_index *index, int code)
{
	errno = -code;
	if (code && !index->complained && !index->closed)
		rs_notify(index->config.notices, RS_NOTICE_WARNING,
			  "cannot keep all symbols in the recording: %m. Add them later with "
			  "ringspool archive.");
	index->complained |= code != 0;
}

static void tell_of_left_out(const struct rs_store_index *index, bool packaged)
{
	if (index->recording && *index->first_left_out[packaged])
		rs_notify(index->config.notices, RS_NOTICE_INFO,
			  "symbols may take %s here, a quarter of the size limit or of the free "
			  "space, so %s was left out, as others may be. Add them later with "
			  "ringspool archive.",
			  rs_format_size(index->config.most_bytes).text,
			  index->first_left_out[packaged]);
}

void rs_store_index_recording_began(struct rs_store_index *index)
{
	pthread_mutex_lock(&index->lock);
	index->recording = true;
	tell_of_left_out(index, false);
	tell_of_left_out(index, true);
	pthread_mutex_unlock(&index->lock);
}

/* `held` bytes join the newest segment, and `charged` bytes count against the cap or the budget. */
static bool charge(struct rs_store_index *index, uint64_t held, uint64_t charged, bool packaged,
		   const char *what)
{
	const struct rs_symbol_store_config *config = &index->config;

	index->progress++;
	pthread_mutex_lock(&index->lock);
	const bool fits = held <= RS_MOST_STORED_FILE &&
			  index->open_bytes + held <= config->most_bytes / (packaged ? 2 : 1);

	pthread_mutex_unlock(&index->lock);
	pthread_mutex_lock(&index->charging);
	const bool granted = !index->closed && fits && config->charge(config->context, charged);

	pthread_mutex_unlock(&index->charging);
	pthread_mutex_lock(&index->lock);
	if (granted)
		index->open_bytes += held;
	index->totals.left_out += !granted;
	if (!granted && !index->closed && !*index->first_left_out[packaged]) {
		snprintf(index->first_left_out[packaged], sizeof(index->first_left_out[packaged]),
			 "%s", what);
		tell_of_left_out(index, packaged);
	}
	pthread_mutex_unlock(&index->lock);
	return granted;
}

/* With the lock held. Counts the folders for one more file in each open segment after `last`. */
static uint64_t add_folders(struct rs_store_index *index, uint64_t last, bool for_real)
{
	uint64_t total = 0;

	for (uint64_t segment = rs_max(last + 1, index->first_open); segment <= index->open;
	     segment++) {
		uint64_t *bytes = &recent(index, segment)->folder_bytes;
		const uint64_t more = FOLDERS_PER_FILE + (*bytes ? 0 : TOP_FOLDERS);

		total += more;
		*bytes += for_real ? more : 0;
	}
	return total;
}

/* With the lock held. */
static int link_into_open(struct rs_store_index *index, struct rs_kept_file *kept, int source)
{
	for (uint64_t segment = index->first_open; segment <= index->open; segment++) {
		if (segment == kept->segment)
			continue;
		RS_AUTO_CLOSE int folder =
			rs_store_open(recent(index, segment)->directory, RS_SYMBOLS_FOLDER);
		const int result = folder < 0 ? folder
					      : rs_store_link(folder, &kept->file, source,
							      kept->file.path.text);

		if (result)
			return result;
	}
	kept->segment = index->open;
	return 0;
}

static int open_symbols(struct rs_store_index *index, uint64_t segment)
{
	return openat(recent(index, segment)->directory, RS_SYMBOLS_FOLDER,
		      O_PATH | O_NOFOLLOW | O_CLOEXEC);
}

/* With the lock held. False if the segment that held it is gone. */
static bool is_there(struct rs_store_index *index, const struct rs_kept_file *kept)
{
	RS_AUTO_CLOSE int folder = kept ? open_symbols(index, kept->segment) : -1;

	return folder >= 0 && !faccessat(folder, kept->file.path.text, F_OK, 0);
}

bool rs_store_index_use(struct rs_store_index *index, const struct rs_stored_path *path,
			const char *what)
{
	pthread_mutex_lock(&index->lock);
	struct rs_kept_file *kept = find(index, path);
	const bool linked = kept && kept->segment == index->open;
	const bool there = !linked && is_there(index, kept);
	const uint64_t size = there ? on_disk(kept->size) : 0;
	/* A sealed segment has taken the file's bytes with it, so they are charged again. */
	const uint64_t sealed = there && kept->segment < index->first_open ? kept->segment : 0;
	const uint64_t charged =
		there ? add_folders(index, kept->segment, false) + (sealed ? size : 0) : 0;

	pthread_mutex_unlock(&index->lock);
	if (!there || !charge(index, size + FOLDERS_PER_FILE, charged, false, what))
		return linked || there;
	pthread_mutex_lock(&index->lock);
	kept = find(index, path);
	RS_AUTO_CLOSE int source = kept ? open_symbols(index, kept->segment) : -1;

	if (kept)
		add_folders(index, kept->segment, true);
	const bool used = source >= 0 && !link_into_open(index, kept, source);

	if (used && sealed)
		recent(index, sealed)->passed_on += size;

	pthread_mutex_unlock(&index->lock);
	return used;
}

void rs_store_index_carry_over(struct rs_store_index *index)
{
	RS_AUTO_BUFFER struct rs_buffer paths = { 0 };

	pthread_mutex_lock(&index->lock);
	rs_map_for_each (entry, &index->files) {
		const struct rs_kept_file *kept = entry->pointer;

		if (kept->every_segment)
			rs_buffer_put(&paths, &kept->file.path, sizeof(kept->file.path));
	}
	pthread_mutex_unlock(&index->lock);
	for (size_t at = 0; at < paths.size; at += sizeof(struct rs_stored_path)) {
		const struct rs_stored_path *path = (const void *)(paths.data + at);

		rs_store_index_use(index, path, path->text);
	}
}

bool rs_store_index_grow(struct rs_store_index *index, const struct rs_stored_path *path,
			 uint64_t bytes, const char *what)
{
	pthread_mutex_lock(&index->lock);
	struct rs_kept_file *kept = find(index, path);
	const uint64_t size = kept ? kept->size : 0, more = on_disk(size + bytes) - on_disk(size);

	pthread_mutex_unlock(&index->lock);
	if (!kept || !charge(index, more, more, false, what))
		return false;
	pthread_mutex_lock(&index->lock);
	if ((kept = find(index, path)))
		kept->size += bytes;
	index->totals.bytes += bytes;
	pthread_mutex_unlock(&index->lock);
	return true;
}

bool rs_store_index_begin(struct rs_store_index *index, struct rs_pending_file *pending,
			  const char *what)
{
	pthread_mutex_lock(&index->lock);
	const uint64_t bytes = on_disk(pending->size) + add_folders(index, 0, false);

	pthread_mutex_unlock(&index->lock);
	if (!charge(index, bytes, bytes, pending->packaged, what))
		return false;
	pthread_mutex_lock(&index->lock);
	add_folders(index, 0, true);
	pending->segment = index->open;
	pending->folder = rs_store_open(recent(index, index->open)->directory, RS_SYMBOLS_FOLDER);
	pending->fd = pending->folder < 0 ? pending->folder : rs_store_begin(pending->folder);
	if (pending->fd < 0) {
		complain(index, pending->fd);
		rs_close(&pending->folder);
	}
	pthread_mutex_unlock(&index->lock);
	return pending->fd >= 0;
}

/* With the lock held. */
static int add_file(struct rs_store_index *index, const struct rs_pending_file *pending)
{
	struct rs_kept_file *kept = malloc(sizeof(*kept));
	struct rs_map_entry *entry =
		kept ? rs_map_insert(&index->files, key_of(&pending->file.path)) : NULL;

	if (!entry) {
		free(kept);
		return -ENOMEM;
	}
	free(entry->pointer);
	entry->pointer = kept;
	*kept = (struct rs_kept_file){ .file = pending->file,
				       .size = pending->size,
				       .segment = pending->segment,
				       .every_segment = pending->every_segment,
				       .grows = pending->grows };
	index->totals.files++;
	index->totals.bytes += pending->size;
	complain(index, link_into_open(index, kept, pending->folder));
	return 0;
}

bool rs_store_index_end(struct rs_store_index *index, struct rs_pending_file *pending, int result)
{
	pthread_mutex_lock(&index->lock);
	result = index->closed ? -ECANCELED
			       : result ?: rs_store_finish(pending->folder, &pending->file)
					    ?: add_file(index, pending);
	if (result) {
		unlinkat(pending->folder, RS_PARTIAL_FILE, 0);
		recent(index, index->open)->folder_bytes += on_disk(pending->size);
	}
	/* A file that changed under us is reported as missing. */
	complain(index, result == -ESTALE ? 0 : result);
	pthread_mutex_unlock(&index->lock);
	rs_close(&pending->folder);
	return !result;
}

void rs_store_index_put(struct rs_store_index *index, struct rs_pending_file pending,
			const void *bytes, const char *what)
{
	if (!rs_store_index_begin(index, &pending, what))
		return;
	rs_store_index_end(index, &pending, rs_write_all(pending.fd, bytes, pending.size));
	close(pending.fd);
}

int rs_store_index_reopen(struct rs_store_index *index, const struct rs_stored_path *path)
{
	pthread_mutex_lock(&index->lock);
	RS_AUTO_CLOSE int folder = open_symbols(index, index->open);

	pthread_mutex_unlock(&index->lock);
	return openat(folder, path->text, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
}

void rs_store_index_warn(struct rs_store_index *index, const char *text)
{
	pthread_mutex_lock(&index->lock);
	if (!index->closed)
		rs_notify(index->config.notices, RS_NOTICE_WARNING, "%s", text);
	pthread_mutex_unlock(&index->lock);
}

/* With the lock held. */
static void forget_files_of(struct rs_store_index *index, uint64_t segment)
{
	RS_AUTO_BUFFER struct rs_buffer keys = { 0 };

	rs_map_for_each (entry, &index->files)
		if (((struct rs_kept_file *)entry->pointer)->segment <= segment)
			rs_buffer_put_u64(&keys, entry->key);
	for (size_t i = 0; i < keys.size / sizeof(uint64_t); i++) {
		const uint64_t key = ((const uint64_t *)keys.data)[i];

		free(rs_map_find(&index->files, key)->pointer);
		rs_map_remove(&index->files, key);
	}
}

int rs_store_index_switch(struct rs_store_index *index, int directory)
{
	const int next = fcntl(directory, F_DUPFD_CLOEXEC, 0);

	if (next < 0)
		return -errno;
	pthread_mutex_lock(&index->lock);
	index->first_open = index->open++;
	index->open_bytes = 0;
	if (index->open > RS_RECENT_SEGMENTS)
		forget_files_of(index, index->open - RS_RECENT_SEGMENTS);
	rs_close(&recent(index, index->open)->directory);
	*recent(index, index->open) = (struct rs_recent_segment){ .directory = next };
	pthread_mutex_unlock(&index->lock);
	return 0;
}

/*
 * Only the contents of files are synced. The header is synced after this, and a journal commits
 * the folders and the links together with it.
 */
uint64_t rs_store_index_seal(struct rs_store_index *index)
{
	RS_AUTO_BUFFER struct rs_buffer unsynced = { 0 };

	pthread_mutex_lock(&index->lock);
	const uint64_t segment = index->first_open;
	RS_AUTO_CLOSE int folder = open_symbols(index, segment);
	uint64_t bytes = recent(index, segment)->folder_bytes;
	int result = 0;

	index->first_open = index->open;
	rs_map_for_each (entry, &index->files) {
		struct rs_kept_file *kept = entry->pointer;

		bytes += kept->segment == segment ? on_disk(kept->size) : 0;
		if (kept->segment >= segment && (!kept->synced || kept->grows))
			rs_buffer_put(&unsynced, &kept->file.path, sizeof(kept->file.path));
		kept->synced = true;
	}
	pthread_mutex_unlock(&index->lock);
	for (size_t at = 0; !result && folder >= 0 && at < unsynced.size;
	     at += sizeof(struct rs_stored_path))
		result = rs_store_sync(folder, (const char *)unsynced.data + at);
	pthread_mutex_lock(&index->lock);
	complain(index, result);
	pthread_mutex_unlock(&index->lock);
	return bytes;
}

uint64_t rs_store_index_take_passed_on(struct rs_store_index *index, uint64_t *segment)
{
	uint64_t bytes = 0;

	pthread_mutex_lock(&index->lock);
	for (uint64_t age = 1; !bytes && age < rs_min(index->open, RS_RECENT_SEGMENTS); age++) {
		*segment = index->open - age;
		bytes = recent(index, *segment)->passed_on;
		recent(index, *segment)->passed_on = 0;
	}
	pthread_mutex_unlock(&index->lock);
	return bytes;
}

void rs_store_index_shrink(struct rs_store_index *index, const struct rs_stored_path *path,
			   const struct rs_buffer *bytes)
{
	pthread_mutex_lock(&index->lock);
	struct rs_kept_file *kept = find(index, path);
	RS_AUTO_CLOSE int folder = open_symbols(index, index->open);
	RS_AUTO_CLOSE int fd = kept && bytes->size < kept->size ? rs_store_begin(folder) : -1;

	if (fd >= 0 && !rs_write_all(fd, bytes->data, bytes->size) &&
	    !rs_store_finish(folder, &kept->file)) {
		index->totals.bytes -= kept->size - bytes->size;
		kept->size = bytes->size;
	}
	unlinkat(folder, RS_PARTIAL_FILE, 0);
	pthread_mutex_unlock(&index->lock);
}

void rs_store_index_close(struct rs_store_index *index)
{
	pthread_mutex_lock(&index->charging);
	pthread_mutex_lock(&index->lock);
	index->closed = true;
	if (index->config.mode != RS_SYMBOLS_NONE)
		unlinkat(recent(index, index->open)->directory,
			 RS_SYMBOLS_FOLDER "/" RS_PARTIAL_FILE, 0);
	pthread_mutex_unlock(&index->lock);
	pthread_mutex_unlock(&index->charging);
}
