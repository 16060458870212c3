#include "core/store/index.h"

#include "core/base/files.h"
#include "uring/file.h"

#include <stdio.h>

/* A file has a folder of its own and one for its link. symbols/ has up to five more. */
#define FOLDERS_PER_FILE (2 * RS_BLOCK_SIZE)
#define TOP_FOLDERS (6 * RS_BLOCK_SIZE)

int rs_store_index_init(struct rs_store_index *index, const struct rs_symbol_store_config *config,
			int directory)
{
	*index = (struct rs_store_index){ .config = *config,
					  .charging = PTHREAD_MUTEX_INITIALIZER,
					  .lock = PTHREAD_MUTEX_INITIALIZER,
					  .open = fcntl(directory, F_DUPFD_CLOEXEC, 0),
					  .closing = -1 };
	return index->open < 0 ? -errno : 0;
}

void rs_store_index_deinit(struct rs_store_index *index)
{
	rs_close(&index->open);
	rs_close(&index->closing);
	free(index->files);
}

/* With the lock held. */
static void complain(struct rs_store_index *index, int code)
{
	errno = -code;
	if (code && !index->complained && !index->shut)
		rs_notify(index->config.notices, RS_NOTICE_WARNING,
			  "cannot keep all symbols in the recording: %m. Add them later with "
			  "ringspool archive.");
	index->complained |= code != 0;
}

static bool charge(struct rs_store_index *index, uint64_t bytes, const char *what)
{
	const struct rs_symbol_store_config *config = &index->config;

	index->progress++;
	pthread_mutex_lock(&index->charging);
	const bool granted =
		!index->shut && bytes <= RS_MOST_STORED_FILE &&
		(!config->most_bytes || index->charged + bytes <= config->most_bytes) &&
		config->charge(config->context, bytes);

	pthread_mutex_unlock(&index->charging);
	if (granted) {
		index->charged += bytes;
		return true;
	}
	pthread_mutex_lock(&index->lock);
	if (!index->totals.left_out++)
		snprintf(index->first_left_out, sizeof(index->first_left_out), "%s", what);
	pthread_mutex_unlock(&index->lock);
	return false;
}

bool rs_store_index_afford(struct rs_store_index *index, uint64_t from, uint64_t to,
			   const char *what)
{
	if (!charge(index, rs_round_up(to, RS_BLOCK_SIZE) - rs_round_up(from, RS_BLOCK_SIZE), what))
		return false;
	pthread_mutex_lock(&index->lock);
	index->totals.bytes += to - from;
	pthread_mutex_unlock(&index->lock);
	return true;
}

bool rs_store_index_begin(struct rs_store_index *index, struct rs_pending_file *pending,
			  const char *what)
{
	const uint64_t folders = FOLDERS_PER_FILE + (index->charged ? 0 : TOP_FOLDERS);

	/* Twice the folders, since a file that arrives during a switch goes into two segments. */
	if (!charge(index, rs_round_up(pending->size, RS_BLOCK_SIZE) + 2 * folders, what))
		return false;
	pthread_mutex_lock(&index->lock);
	index->folder_bytes += folders;
	pending->folder = rs_store_open(index->open, RS_SYMBOLS_FOLDER);
	pending->fd = pending->folder < 0 ? pending->folder : rs_store_begin(pending->folder);
	if (pending->fd < 0) {
		complain(index, pending->fd);
		rs_close(&pending->folder);
	}
	pthread_mutex_unlock(&index->lock);
	return pending->fd >= 0;
}

static int link_into(int directory, const struct rs_stored_file *file, int source_folder)
{
	RS_AUTO_CLOSE int folder = rs_store_open(directory, RS_SYMBOLS_FOLDER);

	return folder < 0 ? folder : rs_store_link(folder, file, source_folder, file->path.text);
}

bool rs_store_index_end(struct rs_store_index *index, struct rs_pending_file *pending, int result)
{
	pthread_mutex_lock(&index->lock);
	if (index->shut)
		result = -ECANCELED;
	if (!result)
		result = rs_array_reserve(&index->files, &index->capacity, index->count + 1,
					  sizeof(*index->files));
	if (!result)
		result = rs_store_finish(pending->folder, &pending->file);
	if (result) {
		unlinkat(pending->folder, RS_PARTIAL_FILE, 0);
	} else {
		index->files[index->count++] = pending->file;
		index->totals.files++;
		index->totals.bytes += pending->size;
	}
	/* It is in one of the two already. */
	if (!result && index->closing >= 0) {
		complain(index, link_into(index->open, &pending->file, pending->folder));
		complain(index, link_into(index->closing, &pending->file, pending->folder));
	}
	/* A file that changed under us is reported as missing. */
	complain(index, result == -ESTALE ? 0 : result);
	pthread_mutex_unlock(&index->lock);
	rs_close(&pending->folder);
	return !result;
}

int rs_store_index_reopen(struct rs_store_index *index, const struct rs_stored_path *path)
{
	pthread_mutex_lock(&index->lock);
	RS_AUTO_CLOSE int folder = openat(index->open, RS_SYMBOLS_FOLDER, O_PATH | O_CLOEXEC);

	pthread_mutex_unlock(&index->lock);
	return openat(folder, path->text, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
}

void rs_store_index_warn(struct rs_store_index *index, const char *text)
{
	pthread_mutex_lock(&index->lock);
	if (!index->shut)
		rs_notify(index->config.notices, RS_NOTICE_WARNING, "%s", text);
	pthread_mutex_unlock(&index->lock);
}

void rs_store_index_put(struct rs_store_index *index, struct rs_stored_file file, const void *bytes,
			size_t size, const char *what)
{
	struct rs_pending_file pending = { .file = file, .size = size };

	if (!rs_store_index_begin(index, &pending, what))
		return;
	rs_store_index_end(index, &pending, rs_write_all(pending.fd, bytes, size));
	close(pending.fd);
}

int rs_store_index_switch(struct rs_store_index *index, int directory)
{
	const int next = fcntl(directory, F_DUPFD_CLOEXEC, 0);

	if (next < 0)
		return -errno;
	pthread_mutex_lock(&index->lock);
	rs_close(&index->closing);
	index->closing = index->open;
	index->open = next;
	RS_AUTO_CLOSE int old = openat(index->closing, RS_SYMBOLS_FOLDER, O_PATH | O_CLOEXEC);

	for (size_t i = 0; i < index->count; i++)
		complain(index, link_into(next, &index->files[i], old));
	pthread_mutex_unlock(&index->lock);
	return 0;
}

void rs_store_index_forget_closing(struct rs_store_index *index)
{
	pthread_mutex_lock(&index->lock);
	rs_close(&index->closing);
	pthread_mutex_unlock(&index->lock);
}

void rs_store_index_shut(struct rs_store_index *index)
{
	pthread_mutex_lock(&index->charging);
	pthread_mutex_lock(&index->lock);
	index->shut = true;
	unlinkat(index->open, RS_SYMBOLS_FOLDER "/" RS_PARTIAL_FILE, 0);
	pthread_mutex_unlock(&index->lock);
	pthread_mutex_unlock(&index->charging);
}
