#include "core/store/copier.h"

#include "core/binfile/build_id.h"
#include "core/binfile/vdso.h"
#include "core/store/kallsyms.h"
#include "core/symbols/elf.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#define COPY_AT_ONCE (2 * RS_MIB)
/* Less than the time after which the whole symbol store is given up. */
#define OPEN_SECONDS 3
#define MOST_IDS 16384

void rs_copier_init(struct rs_copier *copier)
{
	const struct rs_symbol_store_config *config = &copier->index->config;

	copier->program = config->command ? rs_open_program(config->program) : -1;
	copier->kallsyms = config->kernel_sampled && config->mode != RS_SYMBOLS_NONE
				   ? open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)
				   : -1;
	/* To grow it later would hold up the workers' page faults each time. */
	if (copier->kallsyms >= 0)
		rs_array_reserve(&copier->kallsyms_text.data, &copier->kallsyms_text.capacity,
				 RS_KALLSYMS_ROOM, 1);
}

/* This machine has the same file, in a folder that belongs to its package manager. */
static bool is_packaged(const char *path, const struct rs_build_id *id, uint64_t inode)
{
	static const char *const folders[] = { "/usr/",   "/lib/", "/lib32/",
					       "/lib64/", "/bin/", "/sbin/" };
	struct rs_build_id installed;
	struct stat status;
	size_t folder = 0;

	while (folder < RS_COUNT(folders) && !rs_starts_with(path, folders[folder]))
		folder++;
	if (folder == RS_COUNT(folders) || rs_starts_with(path, "/usr/local/") ||
	    stat(path, &status) || !S_ISREG(status.st_mode))
		return false;
	if (!id->size)
		return status.st_ino == inode;
	RS_AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	return fd >= 0 && !rs_build_id_of_file(fd, &installed) &&
	       !memcmp(installed.bytes, id->bytes, sizeof(id->bytes));
}

static bool is_held(const struct rs_copier *copier, const struct rs_stored_path *path)
{
	for (uint64_t i = copier->done; i < copier->taken; i++)
		if (!strcmp(copier->held[i % RS_MOST_HELD].pending.file.path.text, path->text))
			return true;
	return false;
}

static bool is_kept(struct rs_copier *copier, const struct rs_stored_path *path, const char *what)
{
	return is_held(copier, path) || rs_store_index_use(copier->index, path, what);
}

static void take_vdso(struct rs_copier *copier)
{
	struct rs_pending_file pending = { 0 };
	const struct rs_bytes image = rs_own_vdso(&pending.file.id);

	if (!image.size)
		return;
	pending.file.path = rs_stored_by_id(RS_STORED_VDSO, &pending.file.id);
	pending.size = image.size;
	copier->report(copier->context, 0, RS_STORE_DONE, RS_LISTED_VDSO, &pending.file.id);
	if (!is_kept(copier, &pending.file.path, "the vdso"))
		rs_store_index_put(copier->index, pending, image.data, "the vdso");
}

static int open_binary(struct rs_copier *copier, const struct rs_mmap_record *mapping,
		       struct rs_build_id *id)
{
	/* The kernel has just read this build id, so the mount is alive. Open the file at once. */
	const int fd = mapping->build_id.size
			       ? rs_open_mapped(mapping, id)
			       : rs_opener_open(&copier->opener, mapping, OPEN_SECONDS, id);

	if (fd < 0 && mapping->pid == copier->index->config.command &&
	    rs_is_mapped_file(copier->program, mapping, id))
		return fcntl(copier->program, F_DUPFD_CLOEXEC, 0);
	return fd;
}

/* Takes over the file's fd. */
static void hold(struct rs_copier *copier, struct rs_held_file file, const char *path)
{
	if (fstat(file.fd, &file.status) || !(file.path = strdup(path))) {
		close(file.fd);
		return;
	}
	file.pending.size = (uint64_t)file.status.st_size;
	copier->held[copier->taken++ % RS_MOST_HELD] = file;
}

static bool read_debug_link(int fd, char name[NAME_MAX + 1])
{
	elf_version(EV_CURRENT);
	struct rs_elf file;
	GElf_Shdr header;

	if (rs_elf_open_unmapped(&file, fd))
		return false;
	const struct rs_bytes link =
		rs_elf_read_section(&file, ".gnu_debuglink", NAME_MAX, &header);
	const bool found = link.size &&
			   snprintf(name, NAME_MAX + 1, "%.*s", (int)link.size, link.data) > 0 &&
			   !strchr(name, '/');

	rs_elf_close(&file);
	return found;
}

/* A debug file beside its binary goes away with it, at a redeploy or at a container's end. */
static void take_debug_file(struct rs_copier *copier, const struct rs_mmap_record *mapping,
			    const struct rs_held_file *binary)
{
	static const char *const folders[] = { "", ".debug/" };
	struct rs_held_file file = { .pending.file = { .id = binary->pending.file.id } };
	const int folder_length = (int)(strrchr(mapping->path, '/') + 1 - mapping->path);
	char link[NAME_MAX + 1], path[PATH_MAX];

	if (!file.pending.file.id.size || binary->pending.packaged ||
	    !read_debug_link(binary->fd, link))
		return;
	file.pending.file.path = rs_stored_by_id(RS_STORED_DEBUG, &file.pending.file.id);
	for (size_t i = 0; i < RS_COUNT(folders); i++) {
		const struct rs_mmap_record beside = { .pid = mapping->pid,
						       .build_id = file.pending.file.id,
						       .path = path };
		struct rs_build_id id;

		snprintf(path, sizeof(path), "%.*s%s%s", folder_length, mapping->path, folders[i],
			 link);
		if (strcmp(path, mapping->path) != 0 &&
		    (file.fd = rs_open_mapped(&beside, &id)) >= 0) {
			hold(copier, file, path);
			return;
		}
	}
}

static struct rs_stored_file stored_as(const struct rs_mmap_record *mapping,
				       const struct rs_build_id *id)
{
	return (struct rs_stored_file){
		.path = id->size ? rs_stored_by_id(RS_STORED_BINARY, id)
				 : rs_stored_unidentified(mapping),
		.id = *id,
	};
}

/* Whether a file of this id needs no copy. Otherwise `pending` is made ready for one. */
static bool needs_no_copy(struct rs_copier *copier, const struct rs_mmap_record *mapping,
			  const struct rs_build_id *id, struct rs_pending_file *pending)
{
	const struct rs_symbol_store_config *config = &copier->index->config;

	pending->file = stored_as(mapping, id);
	if (config->mode == RS_SYMBOLS_NONE)
		return true;
	if (is_kept(copier, &pending->file.path, mapping->path)) {
		const struct rs_stored_path debug =
			id->size ? rs_stored_by_id(RS_STORED_DEBUG, id) : pending->file.path;

		is_kept(copier, &debug, mapping->path);
		return true;
	}
	pending->packaged =
		config->mode == RS_SYMBOLS_AUTO && is_packaged(mapping->path, id, mapping->inode);
	return pending->packaged && !config->keep_packaged;
}

/* A later segment's state dump may name the file when no process has it open any more. */
static void remember_id(struct rs_copier *copier, uint64_t key, const struct rs_build_id *id)
{
	if (copier->ids.count >= MOST_IDS)
		rs_map_free_pointers(&copier->ids);
	struct rs_map_entry *entry = rs_map_insert(&copier->ids, key);

	if (entry && (entry->pointer || (entry->pointer = malloc(sizeof(*id)))))
		memcpy(entry->pointer, id, sizeof(*id));
}

static void take_binary(struct rs_copier *copier, const struct rs_mmap_record *mapping,
			uint64_t key)
{
	const struct rs_map_entry *known = rs_map_find(&copier->ids, key);
	const struct rs_build_id *recalled = known ? known->pointer : NULL;
	struct rs_build_id id = recalled ? *recalled : mapping->build_id;
	const bool has_id = recalled || id.size;
	struct rs_held_file file = { .key = key };

	if (has_id && needs_no_copy(copier, mapping, &id, &file.pending)) {
		copier->report(copier->context, key, RS_STORE_DONE, mapping->path, &id);
		return;
	}
	file.fd = open_binary(copier, mapping, &id);
	copier->report(copier->context, key, file.fd < 0 ? RS_STORE_MISSING : RS_STORE_DONE,
		       mapping->path, file.fd < 0 ? &mapping->build_id : &id);
	if (file.fd < 0)
		return;
	if (!has_id)
		remember_id(copier, key, &id);
	if (!has_id && needs_no_copy(copier, mapping, &id, &file.pending)) {
		close(file.fd);
		return;
	}
	const uint64_t slot = copier->taken;

	hold(copier, file, mapping->path);
	if (copier->taken > slot)
		take_debug_file(copier, mapping, &copier->held[slot % RS_MOST_HELD]);
}

void rs_copier_take(struct rs_copier *copier, const struct rs_mmap_record *mapping, uint64_t key)
{
	copier->index->progress++;
	/* A binary may bring its debug file. */
	while (copier->taken - copier->done + 2 > RS_MOST_HELD)
		rs_copier_step(copier);
	if (rs_maps_jit_code(mapping) || rs_maps_jitdump(mapping)) {
		if (copier->index->config.mode != RS_SYMBOLS_NONE)
			rs_jits_follow(&copier->jits, copier->index, mapping);
	} else if (rs_maps_binary(mapping)) {
		take_binary(copier, mapping, key);
	} else if (!strcmp(mapping->path, RS_VDSO_PATH)) {
		copier->wants_vdso = true;
		/* With no id, since the header must list none under this path. */
		copier->report(copier->context, key, RS_STORE_DONE, mapping->path,
			       &(struct rs_build_id){ 0 });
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

/* A build that overwrites a file in folder changes what an open fd reads. */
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
		rs_store_index_put(copier->index,
				   (struct rs_pending_file){
					   .file.path = rs_stored_by_id(RS_STORED_KALLSYMS, &id),
					   .size = text->size,
					   .every_segment = true },
				   text->data, "kallsyms");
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
	rs_map_free_pointers(&copier->ids);
	rs_jits_deinit(&copier->jits);
	rs_buffer_deinit(&copier->kallsyms_text);
	rs_close(&copier->kallsyms);
	rs_close(&copier->program);
}
