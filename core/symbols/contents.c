#include "core/symbols/contents.h"

#include "core/binfile/path.h"

#include <stdio.h>
#include <sys/mman.h>

#define NOT_FOUND "not found"

struct rs_contents *rs_contents_create(const struct rs_origin *origin)
{
	struct rs_contents *contents = calloc(1, sizeof(*contents));

	if (!contents)
		return NULL;
	contents->origin = origin;
	contents->table = &contents->listing.table;
	pthread_mutex_init(&contents->lock, NULL);
	return contents;
}

void rs_contents_destroy(struct rs_contents *contents)
{
	if (!contents)
		return;
	rs_map_free_pointers(&contents->functions);
	rs_map_deinit(&contents->innermost);
	rs_inlines_destroy(contents->inlines);
	if (contents->unwind_table)
		rs_unwind_table_deinit(contents->unwind_table);
	free(contents->unwind_table);
	free(contents->overloads.names);
	rs_jitdump_deinit(&contents->jitdump);
	if (contents->jitdump_file.size)
		munmap((void *)(uintptr_t)contents->jitdump_file.data, contents->jitdump_file.size);
	rs_elf_close(&contents->mini_debug);
	dwarf_end(contents->dwarf);
	dwarf_end(contents->shared_dwarf);
	rs_elf_close(&contents->shared_debug);
	rs_elf_close(&contents->debug);
	rs_elf_close(&contents->code);
	rs_listing_deinit(&contents->listing);
	free(contents->listing_path);
	pthread_mutex_destroy(&contents->lock);
	free(contents);
}

static int load(const struct rs_binary *binary)
{
	switch (binary->kind) {
	case RS_BINARY_FILE:
	case RS_BINARY_VDSO:
		return rs_load_elf(binary);
	case RS_BINARY_JIT:
		return rs_load_jit_map(binary);
	case RS_BINARY_JITDUMP:
		return rs_load_jitdump(binary);
	case RS_BINARY_KERNEL:
		return rs_load_kernel(binary);
	case RS_BINARY_MODULE:
		return rs_load_module(binary);
	case RS_BINARY_KSYMBOL:
		return rs_symbol_table_add(
			&binary->contents->listing.table,
			(struct rs_symbol){ .name = binary->path, .size = UINT32_MAX });
	default:
		return 0;
	}
}

int rs_contents_lock(const struct rs_binary *binary)
{
	struct rs_contents *contents = binary->contents;

	pthread_mutex_lock(&contents->lock);
	if (!contents->loaded) {
		contents->loaded = true;
		contents->failure = load(binary);
	}
	return contents->failure;
}

void rs_contents_unlock(const struct rs_binary *binary)
{
	pthread_mutex_unlock(&binary->contents->lock);
}

void rs_contents_set_problem(struct rs_contents *contents, const char *problem)
{
	snprintf(contents->problem, sizeof(contents->problem), "%s", problem);
}

void rs_contents_blame(struct rs_contents *contents, int result)
{
	if (contents->problem[0] && strcmp(contents->problem, NOT_FOUND) != 0)
		return;
	if (result == -ENOENT || result == -ENOTDIR || result == -ENAMETOOLONG) {
		rs_contents_set_problem(contents, NOT_FOUND);
	} else if (result == RS_NOT_REGULAR) {
		rs_contents_set_problem(contents, "not a regular file");
	} else if (result == -ENOEXEC) {
		rs_contents_set_problem(contents, "not an ELF file");
	} else {
		errno = -result;
		snprintf(contents->problem, sizeof(contents->problem), "cannot be read: %m");
	}
}
