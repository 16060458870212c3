#include "core/tasks/mappings.h"

#include "core/base/files.h"
#include "core/base/map.h"

#include <stdio.h>

/* Twice what the kernel lets a process have by default. It never reports an unmapping. */
#define MOST_MAPPINGS (128 * 1024)

#define LEAST_PRUNED 256
/* /proc is read at most this long after the time that the caller gives for now. */
#define READING_TIME (2 * RS_SECOND)

static size_t size_of(const struct rs_mapping *mapping)
{
	return sizeof(*mapping) + strlen(mapping->path) + 1;
}

/* Takes one entry of a list away. */
static void release(struct rs_mapping *mapping, size_t *bytes)
{
	*bytes -= sizeof(mapping);
	if (--mapping->holders)
		return;
	*bytes -= size_of(mapping);
	free(mapping);
}

struct rs_mapping_list *rs_mapping_list_share(struct rs_mapping_list *list)
{
	if (list)
		list->holders++;
	return list;
}

void rs_mapping_list_release(struct rs_mapping_list *list, size_t *bytes)
{
	if (!list || --list->holders)
		return;
	for (size_t i = 0; i < list->count; i++)
		release(list->items[i], bytes);
	rs_buffer_deinit(&list->ranges);
	free(list->items);
	free(list);
}

static int make_own(struct rs_mapping_list **list, size_t *bytes)
{
	struct rs_mapping_list *shared = *list;

	if (shared && shared->holders == 1)
		return 0;
	struct rs_mapping_list *own = calloc(1, sizeof(*own));
	const size_t count = shared ? shared->count : 0;

	if (!own || rs_array_reserve(&own->items, &own->capacity, count, sizeof(*own->items))) {
		free(own);
		return -ENOMEM;
	}
	for (; own->count < count; own->count++) {
		own->items[own->count] = shared->items[own->count];
		own->items[own->count]->holders++;
	}
	*bytes += count * sizeof(*own->items);
	own->holders = 1;
	if (shared) {
		own->tidied_count = shared->tidied_count;
		own->pruned_count = shared->pruned_count;
		shared->holders--;
	}
	*list = own;
	return 0;
}

/*
 * Forgets what was mapped over before the low watermark. A list that is still too long loses its
 * second quarter: the first holds the program and its libraries, and the rest is more recent.
 */
static void tidy(struct rs_mapping_list *list, uint64_t low_watermark, size_t *bytes)
{
	const bool too_long =
		list->tidied_count > MOST_MAPPINGS / 2 && list->count >= MOST_MAPPINGS;
	struct rs_map covered = { 0 }; /* by start: the largest size among the newer ones */
	size_t first_kept = list->count;

	for (size_t i = list->count; i--;) {
		struct rs_mapping *mapping = list->items[i];
		struct rs_map_entry *newer = rs_map_insert(&covered, mapping->record.start);

		if ((newer && newer->number >= mapping->record.size) ||
		    (too_long && i >= list->count / 4 && i < list->count / 2)) {
			release(mapping, bytes);
			continue;
		}
		if (newer && mapping->time <= low_watermark)
			newer->number = mapping->record.size;
		list->items[--first_kept] = mapping;
	}
	list->count = list->tidied_count = list->count - first_kept;
	memmove(list->items, list->items + first_kept, list->count * sizeof(*list->items));
	rs_map_deinit(&covered);
}

struct range {
	uint64_t start, end;
};

static void read_ranges(struct rs_mapping_list *list, int32_t pid)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/maps", pid);
	if (rs_read_file(AT_FDCWD, path, &text))
		return;
	for (char *line = (char *)text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
		struct range range = { .start = strtoull(line, &line, 16) };

		range.end = strtoull(line + 1, &line, 16);
		if (!rs_starts_with(line, " ---"))
			rs_buffer_put(&list->ranges, &range, sizeof(range));
	}
}

static int compare_with_range(const void *key, const void *item)
{
	const struct rs_mmap_record *record = key;
	const struct range *range = item;

	return (record->start >= range->end) - (record->start + record->size <= range->start);
}

static void forget_unmapped(struct rs_mapping_list *list, size_t *bytes)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct rs_mapping *mapping = list->items[i];

		if (mapping->time >= list->ranges_time ||
		    bsearch(&mapping->record, list->ranges.data,
			    list->ranges.size / sizeof(struct range), sizeof(struct range),
			    compare_with_range))
			list->items[kept++] = mapping;
		else
			release(mapping, bytes);
	}
	list->count = list->tidied_count = kept;
}

void rs_mapping_list_prune(struct rs_mapping_list *list, int32_t pid, uint64_t now,
			   uint64_t low_watermark, size_t *bytes)
{
	if (!list || list->holders > 1)
		return;
	if (list->ranges.size && low_watermark >= list->ranges_time + READING_TIME) {
		if (!list->ranges.failed)
			forget_unmapped(list, bytes);
		list->pruned_count = list->count;
		rs_buffer_deinit(&list->ranges);
	}
	if (!list->ranges.size && list->count > 2 * list->pruned_count + LEAST_PRUNED) {
		list->ranges_time = now;
		list->pruned_count = list->count;
		read_ranges(list, pid);
	}
}

int rs_mapping_list_add(struct rs_mapping_list **list, const struct rs_mmap_record *record,
			uint64_t time, uint64_t low_watermark, size_t *bytes)
{
	const size_t path_size = strlen(record->path) + 1;

	if (make_own(list, bytes))
		return -ENOMEM;
	struct rs_mapping_list *own = *list;

	if (own->count >=
	    rs_min(2 * own->tidied_count + 64, rs_max(MOST_MAPPINGS, own->tidied_count + 64)))
		tidy(own, low_watermark, bytes);
	struct rs_mapping *mapping = malloc(sizeof(*mapping) + path_size);

	if (!mapping ||
	    rs_array_reserve(&own->items, &own->capacity, own->count + 1, sizeof(mapping))) {
		free(mapping);
		return -ENOMEM;
	}
	*mapping = (struct rs_mapping){ .holders = 1, .time = time, .record = *record };
	mapping->record.path = memcpy(mapping->path, record->path, path_size);
	own->items[own->count++] = mapping;
	*bytes += size_of(mapping) + sizeof(mapping);
	return 0;
}
