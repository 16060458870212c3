#include "core/unwind/usage.h"

int rs_usage_cover(struct rs_usage *usage, const struct rs_catalog *catalog)
{
	const size_t count = rs_catalog_count(catalog);

	if (count > usage->capacity) {
		const size_t capacity = count + count / 2;
		struct rs_binary_usage *binaries = rs_calloc_unshared(capacity, sizeof(*binaries));

		if (!binaries)
			return -ENOMEM;
		if (usage->count)
			memcpy(binaries, usage->binaries, usage->count * sizeof(*binaries));
		free(usage->binaries);
		usage->binaries = binaries;
		usage->capacity = capacity;
	}
	usage->count = rs_max(usage->count, count);
	return 0;
}

void rs_usage_deinit(struct rs_usage *usage)
{
	free(usage->binaries);
	*usage = (struct rs_usage){ 0 };
}

void rs_usage_merge(struct rs_usage *into, const struct rs_usage *from)
{
	into->samples += from->samples;
	for (size_t i = 0; i < from->count; i++) {
		into->binaries[i].samples += from->binaries[i].samples;
		into->binaries[i].unnamed += from->binaries[i].unnamed;
	}
}

static bool copy_text(char **to, const char *text)
{
	return !text || (*to = strdup(text));
}

static int describe(struct rs_sampled_binary *item, const struct rs_binary *binary,
		    const struct rs_binary_usage *usage)
{
	struct rs_binary_files files;

	if (rs_binary_files(binary, &files))
		return -ENOMEM;
	*item = (struct rs_sampled_binary){
		.kind = binary->kind,
		.pid = binary->pid,
		.id = files.id,
		.mapping = binary->mapping,
		.stripped = files.stripped,
		.samples = usage->samples,
		.unnamed = usage->unnamed,
	};
	const bool copied = copy_text(&item->path, binary->path) &&
			    copy_text(&item->file, files.file) &&
			    copy_text(&item->debug_file, files.debug_file) &&
			    copy_text(&item->problem, files.problem);

	return copied ? 0 : -ENOMEM;
}

static int compare_shares(const void *left, const void *right)
{
	const struct rs_sampled_binary *a = left, *b = right;

	if (a->samples != b->samples)
		return a->samples > b->samples ? -1 : 1;
	return strcmp(a->path, b->path);
}

int rs_usage_list(const struct rs_usage *usage, const struct rs_catalog *catalog,
		  struct rs_sampled_binaries *list)
{
	*list = (struct rs_sampled_binaries){
		.items = calloc(usage->count + 1, sizeof(*list->items)), .samples = usage->samples
	};
	if (!list->items)
		return -ENOMEM;
	for (size_t i = 0; i < usage->count; i++) {
		if (usage->binaries[i].samples &&
		    describe(&list->items[list->count++], rs_catalog_binary(catalog, i),
			     &usage->binaries[i])) {
			rs_sampled_binaries_deinit(list);
			return -ENOMEM;
		}
	}
	qsort(list->items, list->count, sizeof(*list->items), compare_shares);
	return 0;
}

void rs_sampled_binaries_deinit(struct rs_sampled_binaries *list)
{
	for (size_t i = 0; i < list->count; i++) {
		free(list->items[i].path);
		free(list->items[i].file);
		free(list->items[i].debug_file);
		free(list->items[i].problem);
	}
	free(list->items);
	*list = (struct rs_sampled_binaries){ 0 };
}
