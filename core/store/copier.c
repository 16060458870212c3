#include "core/store/copier.h"

#include "core/binfile/build_id.h"
#include "core/binfile/vdso.h"
#include "core/store/kallsyms.h"

#include <fcntl.h>

#define COPY_AT_ONCE (2 * RS_MIB)
/* Less than the time after which the whole symbol store is given up. */
#define OPEN_SECONDS 3

void rs_copier_init(struct rs_copier *copier)
{
	const struct rs_symbol_store_config *config = &copier->index->config;

	copier->program = config->command ? rs_open_program(config->program) : -1;
	copier->kallsyms = config->kernel_sampled && config->mode != RS_SYMBOLS_NONE
				   ? open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)
				   : -1;
}

/* This machine has the same file, in a place that belongs to its package manager. */
static bool is_packaged(const char *path, const struct rs_build_id *id, uint64_t inode)
{
	static const char *const places[] = { "/usr/",   "/lib/", "/lib32/",
					      "/lib64/", "/bin/", "/sbin/" };
	struct rs_build_id installed;
	struct stat status;
	size_t place = 0;

	while (place < RS_COUNT(places) && !rs_starts_with(path, places[place]))
		place++;
	if (place == RS_COUNT(places) || rs_starts_with(path, "/usr/local/") ||
	    stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	if (!id->size)
		return status.st_ino == inode;
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && !rs_build_id_of_file(fd, &installed) &&
	       !memcmp(installed.bytes, id->bytes, sizeof(id->bytes));
}

static bool is_wanted(const struct rs_copier *copier, const struct rs_mmap_record *mapping,
		      const struct rs_build_id *id)
{
	const enum rs_symbols_mode mode = copier->index->config.mode;

	return mode == RS_SYMBOLS_ALL ||
	       (mode == RS_SYMBOLS_AUTO && !is_packaged(mapping->path, id, mapping->inode));
}

static uint64_t hash_of(const struct rs_stored_file *file)
{
	return rs_hash_bytes(file->path.text, strlen(file->path.text));
}

static bool is_new(struct rs_copier *copier, const struct rs_stored_file *file)
{
	return !rs_map_find(&copier->kept, hash_of(file)) &&
	       rs_map_insert(&copier->kept, hash_of(file));
}

static void take_vdso(struct rs_copier *copier)
{
	struct rs_stored_file file;
	const struct rs_bytes image = rs_own_vdso(&file.id);

	if (!image.size)
		return;
	file.path = rs_stored_by_id(RS_STORED_VDSO, &file.id);
	copier->report(copier->context, hash_of(&file), RS_STORE_DONE, RS_LISTED_VDSO, &file.id);
	if (is_new(copier, &file))
		rs_store_index_put(copier->index, file, image.data, image.size, "the vdso");
}

static int open_binary(struct rs_copier *copier, const struct rs_mmap_record *mapping,
		       struct rs_build_id *id)
{
	/* A build id shows that the file has just answered, so spare a short life the delay. */
	const int fd = mapping->build_id.size
			       ? rs_open_mapped(mapping, id)
			       : rs_opener_open(&copier->opener, mapping, OPEN_SECONDS, id);

	if (fd < 0 && mapping->pid == copier->index->config.command &&
	    rs_is_mapped_file(copier->program, mapping, id))
		return fcntl(copier->program, F_DUPFD_CLOEXEC, 0);
	return fd;
}

static void take_binary(struct rs_copier *copier, const struct rs_mmap_record *mapping,
			uint64_t key)
{
	struct rs_build_id id = mapping->build_id;

	if (id.size && !is_wanted(copier, mapping, &id)) {
		copier->report(copier->context, key, RS_STORE_DONE, mapping->path, &id);
		return;
	}
	struct rs_held_file file = { .fd = open_binary(copier, mapping, &id), .key = key };

	copier->report(copier->context, key, file.fd < 0 ? RS_STORE_MISSING : RS_STORE_DONE,
		       mapping->path, file.fd < 0 ? &mapping->build_id : &id);
	if (file.fd < 0)
		return;
	file.pending.file = (struct rs_stored_file){
		.path = id.size ? rs_stored_by_id(RS_STORED_BINARY, &id)
				: rs_stored_unidentified(mapping->major, mapping->minor,
							 mapping->inode),
		.id = id,
	};
	if (!is_wanted(copier, mapping, &id) || fstat(file.fd, &file.status) ||
	    !is_new(copier, &file.pending.file) || !(file.path = strdup(mapping->path))) {
		close(file.fd);
		return;
	}
	file.pending.size = (uint64_t)file.status.st_size;
	copier->held[copier->taken++ % RS_MOST_HELD] = file;
}

void rs_copier_take(struct rs_copier *copier, const struct rs_mmap_record *mapping, uint64_t key)
{
	copier->index->progress++;
	while (copier->taken - copier->done == RS_MOST_HELD)
		rs_copier_step(copier);
	if (rs_maps_binary(mapping)) {
		take_binary(copier, mapping, key);
	} else if (!strcmp(mapping->path, RS_VDSO_PATH)) {
		copier->wants_vdso = true;
		/* With no id, since the header must list none under this path. */
		copier->report(copier->context, key, RS_STORE_DONE, mapping->path,
			       &(struct rs_build_id){ 0 });
	} else {
		rs_jits_follow(&copier->jits, copier->index, mapping->pid);
	}
}

static void drop_oldest(struct rs_copier *copier)
{
	struct rs_held_file *file = &copier->held[copier->done++ % RS_MOST_HELD];

	if (copier->copying)
		close(file->pending.fd);
	copier->copying = false;
	close(file->fd);
	free(file->path);
}

/* A build that overwrites a file in place changes what an open fd reads. */
static bool has_changed(const struct rs_held_file *file)
{
	struct stat now;

	return fstat(file->fd, &now) || now.st_size != file->status.st_size ||
	       now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
	       now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

static void copy_some(struct rs_copier *copier)
{
	struct rs_held_file *file = &copier->held[copier->done % RS_MOST_HELD];
	struct rs_pending_file *pending = &file->pending;

	if (!copier->copying) {
		copier->copied = 0;
		copier->copying = rs_store_index_begin(copier->index, pending, file->path);
	}
	if (copier->copying) {
		const int64_t copied =
			rs_store_copy(pending->fd, file->fd, &copier->copied,
				      rs_min(pending->size - copier->copied, COPY_AT_ONCE));

		if (copied > 0)
			return;
		if (!rs_store_index_end(copier->index, pending,
					has_changed(file) ? -ESTALE : (int)copied) &&
		    has_changed(file)) {
			rs_map_remove(&copier->kept, hash_of(&pending->file));
			copier->report(copier->context, file->key, RS_STORE_MISSING, file->path,
				       &pending->file.id);
		}
	}
	drop_oldest(copier);
}

static void read_kallsyms(struct rs_copier *copier)
{
	struct rs_buffer *text = &copier->kallsyms_text;
	struct rs_build_id id;

	if (rs_kallsyms_read_more(copier->kallsyms, text))
		return;
	if (text->size && !rs_build_id_of_kernel(&id))
		rs_store_index_put(
			copier->index,
			(struct rs_stored_file){ .path = rs_stored_by_id(RS_STORED_KALLSYMS, &id) },
			text->data, text->size, "kallsyms");
	rs_buffer_deinit(text);
	rs_close(&copier->kallsyms);
}

bool rs_copier_step(struct rs_copier *copier)
{
	copier->index->progress++;
	if (copier->wants_vdso && !copier->copying) {
		copier->wants_vdso = false;
		take_vdso(copier);
	} else if (copier->done < copier->taken) {
		copy_some(copier);
	} else if (copier->kallsyms >= 0) {
		read_kallsyms(copier);
	} else {
		return false;
	}
	return true;
}

void rs_copier_deinit(struct rs_copier *copier)
{
	if (copier->copying)
		rs_store_index_end(copier->index,
				   &copier->held[copier->done % RS_MOST_HELD].pending, -ESTALE);
	while (copier->done < copier->taken)
		drop_oldest(copier);
	rs_map_deinit(&copier->kept);
	rs_jits_deinit(&copier->jits);
	rs_buffer_deinit(&copier->kallsyms_text);
	rs_close(&copier->kallsyms);
	rs_close(&copier->program);
}
