#include "core/read/series_list.h"

#include "core/base/files.h"
#include "core/base/units.h"
#include "core/format/directory.h"
#include "core/format/features.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* Within one boot the two clocks drift apart by less, unless someone sets the time. */
#define SAME_BOOT (60 * RS_SECOND)
/* perf's clock drifts from the wall clock. A series follows it in steps of this size. */
#define MOST_DRIFT (10 * RS_MILLISECOND)
#define MOST_GAPS_TOLD 5

struct listing {
	struct rs_series_list *list;
	struct rs_map seen; /* by device and inode */
	char folder[PATH_MAX];
	const char *name;
	size_t found;
};

static int add_path(struct listing *listing, const char *folder, const char *name)
{
	struct rs_series_list *list = listing->list;
	struct stat status = { 0 };
	char *path;

	if (rs_array_reserve(&list->entries, &list->capacity, list->count + 1,
			     sizeof(*list->entries)) ||
	    asprintf(&path, "%s%s", folder, name) < 0)
		return -ENOMEM;
	listing->found++;
	const bool exists = !stat(path, &status);
	struct rs_map_entry *seen =
		rs_map_insert(&listing->seen, status.st_ino ^ (uint64_t)status.st_dev << 44);

	if (!seen || (exists && seen->number++)) {
		free(path);
		return seen ? 0 : -ENOMEM;
	}
	list->entries[list->count++] =
		(struct rs_series_entry){ .path = path, .times.last = UINT64_MAX };
	return 0;
}

static int add_if_segment(void *context, int directory, const char *name)
{
	struct listing *listing = context;
	uint64_t stamp;
	bool kept;

	(void)directory;
	return rs_segment_name_parse(name, listing->name, &stamp, &kept)
		       ? add_path(listing, listing->folder, name)
		       : 0;
}

static int add_input(struct listing *listing, const char *path, bool series)
{
	const bool exists = !strcmp(path, "-") || !access(path, F_OK);
	char bare[PATH_MAX];

	listing->found = 0;
	for (size_t length =
		     rs_min((size_t)snprintf(bare, sizeof(bare), "%s", path), sizeof(bare) - 1);
	     length > 1 && bare[length - 1] == '/';)
		bare[--length] = '\0';
	listing->name = basename(bare);
	snprintf(listing->folder, sizeof(listing->folder), "%.*s", (int)(listing->name - bare),
		 bare);
	if ((series || !exists) && *listing->name &&
	    rs_list_directory(AT_FDCWD, *listing->folder ? listing->folder : ".", add_if_segment,
			      listing) == -ENOMEM)
		return -ENOMEM;
	/* If there is nothing, opening the path says so. */
	return exists || !listing->found ? add_path(listing, "", path) : 0;
}

static const char *text_of(const struct rs_header *header, enum rs_feature feature)
{
	return rs_feature_string(header, feature) ?: "";
}

/* perf's own clock can be joined to another one by way of the wall clock. */
static bool clocks_agree(const struct rs_header *first, const struct rs_header *second)
{
	const struct perf_event_attr *a = &first->events[0].attr, *b = &second->events[0].attr;

	if (a->use_clockid == b->use_clockid)
		return a->clockid == b->clockid;
	return first->has_feature[RS_FEATURE_CLOCK_DATA] &&
	       second->has_feature[RS_FEATURE_CLOCK_DATA];
}

/* Why `header` cannot be read together with `first`, or NULL. */
static const char *conflict_of(const struct rs_header *first, const struct rs_header *header)
{
	if (strcmp(text_of(first, RS_FEATURE_HOSTNAME), text_of(header, RS_FEATURE_HOSTNAME)) !=
		    0 ||
	    strcmp(text_of(first, RS_FEATURE_ARCH), text_of(header, RS_FEATURE_ARCH)) != 0)
		return "they are from different hosts. Read each alone, or use ringspool export "
		       "and query both";
	for (size_t i = 0; i < rs_max(first->event_count, header->event_count); i++) {
		if (i >= rs_min(first->event_count, header->event_count) ||
		    strcmp(rs_header_event_name(&first->events[i]).text,
			   rs_header_event_name(&header->events[i]).text) != 0)
			return "they have different events. Read each alone";
		const struct perf_event_attr *a = &first->events[i].attr,
					     *b = &header->events[i].attr;

		if (a->sample_type != b->sample_type || a->read_format != b->read_format ||
		    a->sample_regs_user != b->sample_regs_user ||
		    a->sample_regs_intr != b->sample_regs_intr ||
		    a->branch_sample_type != b->branch_sample_type ||
		    !clocks_agree(first, header) ||
		    (!(a->sample_type & PERF_SAMPLE_PERIOD) &&
		     a->sample_period != b->sample_period))
			return "their samples have different fields or clocks. Read each alone";
	}
	return NULL;
}

static int add_ids(struct rs_header *joined, const struct rs_header *header)
{
	int result = 0;

	for (size_t i = 0; i < header->event_count; i++)
		for (size_t j = 0; !result && j < header->events[i].id_count; j++)
			if (!rs_map_find(&joined->event_by_id, header->events[i].ids[j]))
				result = rs_header_add_ids(joined, i, &header->events[i].ids[j], 1);
	return result;
}

/* Leaves in `shift` what to add to its times to get those of the wall clock. */
static void describe(struct rs_series_entry *entry, const struct rs_reader *reader)
{
	const struct rs_header *header = rs_reader_header(reader);
	struct rs_clock_data clock = { 0 };
	struct rs_sample_times times;
	struct rs_metadata metadata;

	rs_metadata_get(header, &metadata);
	rs_feature_clock_data(header, &clock);
	entry->drifts = clock.clock == RS_CLOCK_PERF;
	entry->run = metadata.run;
	entry->sequence = metadata.sequence;
	entry->wall_time = metadata.run ?: clock.wall_time;
	entry->shift = clock.wall_time - clock.clock_time;
	if (rs_reader_finished(reader) && rs_feature_sample_times(header, &times) && times.first)
		entry->times = (struct rs_time_range){ times.first, times.last };
}

static int join(struct rs_series_list *list, struct rs_series_entry *entry,
		const struct rs_reader *reader, struct ringspool_error *error)
{
	const struct rs_header *header = rs_reader_header(reader);
	const char *conflict = list->header.event_count ? conflict_of(&list->header, header) : NULL;

	if (conflict)
		return rs_fail(error, -EINVAL, "cannot join %s to %s: %s.", entry->path,
			       list->entries[0].path, conflict);
	describe(entry, reader);
	if (list->header.event_count ? add_ids(&list->header, header)
				     : rs_header_copy(&list->header, header))
		return rs_out_of_memory(error);
	return 0;
}

/* The open segment has no stamp, and comes last. */
static int compare_entries(const void *left, const void *right)
{
	const struct rs_series_entry *a = left, *b = right;

	if (a->wall_time != b->wall_time)
		return a->wall_time < b->wall_time ? -1 : 1;
	if (a->sequence != b->sequence)
		return a->sequence < b->sequence ? -1 : 1;
	if (rs_starts_with(a->path, b->path) || rs_starts_with(b->path, a->path))
		return strcmp(b->path, a->path);
	return strcmp(a->path, b->path);
}

/* A copy of a segment, such as one that was shipped twice, has the same numbers. */
static void drop_copies(struct rs_series_list *list)
{
	size_t kept = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct rs_series_entry entry = list->entries[i];

		if (!entry.path ||
		    (kept && entry.sequence && entry.run == list->entries[kept - 1].run &&
		     entry.sequence == list->entries[kept - 1].sequence))
			free(entry.path);
		else
			list->entries[kept++] = entry;
	}
	list->count = kept;
}

static void set_shifts(struct rs_series_list *list)
{
	uint64_t boot = list->entries[0].shift, shift = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct rs_series_entry *entry = &list->entries[i];
		const uint64_t most =
			entry->drifts || (i && entry[-1].drifts) ? MOST_DRIFT : SAME_BOOT;
		const bool earlier_clock = i && entry->run != entry[-1].run && entry->times.first &&
					   entry->times.first + shift < entry[-1].times.first;

		if (entry->shift && (entry->shift - boot + most > 2 * most || earlier_clock)) {
			shift += entry->shift - boot;
			boot = entry->shift;
		}
		entry->shift = shift;
		if (entry->times.first)
			entry->times = (struct rs_time_range){ entry->times.first + shift,
							       entry->times.last + shift };
	}
}

static int read_headers(struct rs_series_list *list, const struct rs_notices *notices,
			struct ringspool_error *error)
{
	int result = 0;

	for (size_t i = 0; !result && i < list->count; i++) {
		struct rs_series_entry *entry = &list->entries[i];
		struct rs_reader *reader;
		struct stat status;
		const bool exists = !stat(entry->path, &status);

		if (!strcmp(entry->path, "-") ||
		    (exists && !S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)))
			return rs_refuse(error, "a pipe cannot be joined to other recordings. Save "
						"it to a file first.");
		result = rs_reader_open(entry->path, NULL, &reader, error);
		if (!result)
			result = join(list, entry, reader, error);
		rs_reader_close(reader);
		/*
		 * `sequence` marks one that was listed as a segment, and may be dropped at any
		 * time.
		 */
		if (result == -ENOENT && entry->sequence) {
			rs_notify(notices, RS_NOTICE_WARNING,
				  "%s is gone or incomplete, and is left out.", entry->path);
			free(entry->path);
			entry->path = NULL;
			result = 0;
		}
	}
	return result;
}

int rs_series_list_init(struct rs_series_list *list, const struct rs_inputs *inputs,
			const struct rs_notices *notices, struct ringspool_error *error)
{
	struct listing listing = { .list = list };
	int result = 0;

	for (size_t i = 0; !result && i < inputs->count; i++) {
		const size_t first = list->count;

		result = add_input(&listing, inputs->paths[i], inputs->series);
		for (size_t j = first; j < list->count; j++)
			list->entries[j].sequence =
				strcmp(list->entries[j].path, inputs->paths[i]) != 0;
	}
	rs_map_deinit(&listing.seen);
	if (result)
		return rs_out_of_memory(error);
	if (list->count == 1)
		return 0;
	if ((result = read_headers(list, notices, error)))
		return result;
	drop_copies(list);
	if (!list->count)
		return rs_open_failed(error, -ENOENT, inputs->paths[0]);
	qsort(list->entries, list->count, sizeof(*list->entries), compare_entries);
	drop_copies(list);
	set_shifts(list);
	return 0;
}

void rs_series_list_deinit(struct rs_series_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		free(list->entries[i].path);
	free(list->entries);
	rs_header_deinit(&list->header);
}

void rs_series_list_tell_gaps(const struct rs_series_list *list, const struct rs_slice *slice,
			      const struct rs_notices *notices)
{
	size_t gaps = 0;

	for (size_t i = 1; i < list->count; i++) {
		const struct rs_series_entry *before = &list->entries[i - 1],
					     *after = &list->entries[i];
		const struct rs_series_entry gap = {
			.times = { before->times.first ? before->times.last : 0,
				   after->times.first ?: UINT64_MAX }
		};
		const bool restarted = before->wall_time != after->wall_time;
		char length[64] = "";

		if ((!restarted && after->sequence <= before->sequence + 1) ||
		    !rs_series_entry_meets(&gap, slice) || gaps++ >= MOST_GAPS_TOLD)
			continue;
		if (gap.times.first && after->times.first > gap.times.first)
			snprintf(length, sizeof(length), " of %s",
				 rs_format_duration(gap.times.last - gap.times.first).text);
		if (restarted)
			rs_notify(notices, RS_NOTICE_INFO,
				  "there is a gap%s before %s, where the recorder was restarted.",
				  length, after->path);
		else
			rs_notify(notices, RS_NOTICE_INFO,
				  "there is a gap%s before %s, where segments are missing (%" PRIu64
				  ").",
				  length, after->path, after->sequence - before->sequence - 1);
	}
	if (gaps > MOST_GAPS_TOLD)
		rs_notify(notices, RS_NOTICE_INFO,
			  "there are %zu more gaps. ringspool stats lists the segments.",
			  gaps - MOST_GAPS_TOLD);
}
