#include "core/output/segment_list.h"

#include "core/base/files.h"
#include "core/format/directory.h"
#include "core/format/header_decode.h"
#include "core/format/metadata.h"
#include "core/repair/repair.h"
#include "uring/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

struct rs_segment_list_entry {
	uint64_t stamp;              /* the decimal digits of its name, or 0 for OUTPUT itself */
	uint64_t bytes;              /* what dropping it frees */
	struct rs_time_bounds times; /* on the wall clock */
	bool in_window;              /* otherwise it is set aside, or not ours to drop */
	bool set_aside;
	bool has_kept_name; /* a segment that is being shipped gets that name afterwards */
	bool shipping, shipped;
	uint64_t sequence; /* within this run, or 0 if it is from an earlier one */
};

struct suffix {
	char text[32];
};

static struct suffix suffix_of(uint64_t stamp, const char *ending)
{
	struct suffix suffix;

	snprintf(suffix.text, sizeof(suffix.text), ".%0*" PRIu64 "%s", RS_STAMP_DIGITS, stamp,
		 ending);
	return suffix;
}

static struct suffix suffix_of_entry(const struct rs_segment_list_entry *entry)
{
	return entry->stamp ? suffix_of(entry->stamp, entry->has_kept_name ? RS_KEPT_ENDING : "")
			    : (struct suffix){ RS_OUTPUT };
}

static int open_folder(const struct rs_output_path *output_path, const char *suffix)
{
	return openat(output_path->parent, rs_output_path_name(output_path, suffix).text,
		      O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Local time to a hundredth of a second, as perf writes it. */
static uint64_t stamp_now(void)
{
	const uint64_t now = rs_now(CLOCK_REALTIME);
	const time_t seconds = (time_t)(now / RS_SECOND);
	char digits[32];
	struct tm local;

	strftime(digits, sizeof(digits), "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
	return strtoull(digits, NULL, 10) * 100 + now % RS_SECOND / (10 * RS_MILLISECOND);
}

void rs_segment_list_deinit(struct rs_segment_list *list)
{
	free(list->entries);
}

uint64_t rs_segment_list_identity(const struct rs_output_path *output_path)
{
	return rs_hash_bytes(output_path->name, strlen(output_path->name));
}

static bool is_of_interest(const struct rs_segment_list *list,
			   const struct rs_segment_list_entry *entry)
{
	return entry->in_window || (entry->set_aside && list->config->max_set_aside) ||
	       (!entry->shipped && list->config->on_segment);
}

static int remember(struct rs_segment_list *list, struct rs_segment_list_entry entry)
{
	if (!is_of_interest(list, &entry))
		return 0;
	if (rs_array_reserve(&list->entries, &list->capacity, list->count + 1, sizeof(entry)))
		return -ENOMEM;
	list->entries[list->count++] = entry;
	return 0;
}

static void forget(struct rs_segment_list *list, struct rs_segment_list_entry *entry)
{
	list->count--;
	memmove(entry, entry + 1, (size_t)(list->entries + list->count - entry) * sizeof(*entry));
}

struct rs_retention_totals rs_segment_list_totals(const struct rs_segment_list *list)
{
	struct rs_retention_totals totals = { .dropped_unshipped = list->dropped_unshipped };

	for (size_t i = 0; i < list->count; i++) {
		const struct rs_segment_list_entry *entry = &list->entries[i];

		if (entry->in_window && !totals.window_segments++)
			totals.window_start = entry->times.first;
		totals.window_bytes += entry->in_window ? entry->bytes : 0;
		totals.set_aside_bytes += entry->set_aside ? entry->bytes : 0;
		totals.waiting += !entry->shipped && list->config->on_segment;
	}
	return totals;
}

static int give_name(struct rs_segment_list *list, const char *suffix)
{
	/* Names stay in order when segments come fast, or the clock is set back. */
	uint64_t stamp = rs_max(stamp_now(), list->last_stamp + 1);
	int result;

	while ((result = rs_output_path_rename(list->output_path, suffix,
					       suffix_of(stamp, "").text)) == -EEXIST)
		stamp++;
	if (result)
		return result;
	list->last_stamp = stamp;
	list->newest = rs_output_path_sibling(list->output_path, suffix_of(stamp, "").text);
	return 0;
}

int rs_segment_list_add(struct rs_segment_list *list, const char *suffix, uint64_t bytes,
			const struct rs_metadata *metadata)
{
	const int result = give_name(list, suffix);
	const struct rs_segment_list_entry entry = {
		.stamp = list->last_stamp,
		.bytes = bytes,
		.sequence = metadata->sequence,
		.times = { metadata->start_time, metadata->end_time },
		.in_window = rs_output_has_window(list->config) || list->config->switch_max_files,
	};

	return result ?: remember(list, entry);
}

int rs_segment_list_add_unnamed(struct rs_segment_list *list)
{
	return remember(list, (struct rs_segment_list_entry){ 0 });
}

/* False unless it is a folder, not a link, that we own and that holds one of our segments. */
static bool read_segment(const struct rs_output_path *output_path, const char *suffix,
			 struct rs_metadata *metadata)
{
	RS_AUTO_CLOSE int folder = open_folder(output_path, suffix);
	RS_AUTO_CLOSE int fd =
		openat(folder, RS_HEADER_FILE, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
	struct rs_header header = { 0 };
	struct rs_data_extent extent;
	struct stat status, lock;

	/* The lock file shows who we are to this file system, which may map users. */
	const bool found = fd >= 0 && !fstat(folder, &status) && !fstat(output_path->lock, &lock) &&
			   status.st_uid == lock.st_uid &&
			   !rs_header_read_file(fd, RS_HEADER_FILE, &header, &extent, NULL, NULL) &&
			   rs_metadata_get(&header, metadata);

	rs_header_deinit(&header);
	/* Format version 1 has no times, and a segment that was cut off has no end. */
	if (found && !metadata->end_time && !fstat(fd, &status))
		metadata->end_time = (uint64_t)status.st_mtim.tv_sec * RS_SECOND;
	return found && metadata->flags & RS_METADATA_SEGMENT;
}

bool rs_segment_list_recover(struct rs_segment_list *list, const char *suffix)
{
	const struct rs_output_path *output_path = list->output_path;
	struct rs_metadata metadata;
	struct ringspool_error error;

	if (!read_segment(output_path, suffix, &metadata))
		return false;
	if (!(metadata.flags & RS_METADATA_FINISHED) &&
	    rs_repair_at(output_path->parent, rs_output_path_name(output_path, suffix).text, false,
			 &error))
		rs_notify(output_path->notices, RS_NOTICE_WARNING, "%s", error.message);
	if (give_name(list, suffix))
		return false;
	rs_notify(output_path->notices, RS_NOTICE_INFO,
		  "recovered the segment of a run that was cut off, as %s.", list->newest.text);
	return true;
}

static int consider(void *context, int directory, const char *name)
{
	struct rs_segment_list *list = context;
	struct rs_segment_list_entry entry = { 0 };
	struct rs_metadata metadata;

	(void)directory;
	if (!rs_segment_name_parse(name, list->output_path->name, &entry.stamp,
				   &entry.has_kept_name) ||
	    !read_segment(list->output_path, suffix_of_entry(&entry).text, &metadata))
		return 0;
	RS_AUTO_CLOSE int folder = open_folder(list->output_path, suffix_of_entry(&entry).text);
	const bool ours = rs_output_has_window(list->config) &&
			  metadata.series == rs_segment_list_identity(list->output_path);

	entry.times = (struct rs_time_bounds){ metadata.start_time ?: metadata.end_time,
					       metadata.end_time };
	entry.in_window = ours && !entry.has_kept_name;
	entry.set_aside = ours && entry.has_kept_name;
	entry.shipped = !faccessat(folder, RS_SHIPPED_FILE, F_OK, 0);
	list->last_stamp = rs_max(list->last_stamp, entry.stamp);
	return remember(list, entry);
}

struct measure {
	struct rs_map seen; /* the inodes of files that segments share */
	uint64_t bytes;
};

static int measure_entry(void *context, int directory, const char *name)
{
	struct measure *measure = context;
	struct stat status;

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    rs_map_find(&measure->seen, status.st_ino))
		return 0;
	measure->bytes += rs_round_up((uint64_t)status.st_size, RS_BLOCK_SIZE);
	if (S_ISDIR(status.st_mode))
		return rs_list_directory(directory, name, measure_entry, measure);
	return status.st_nlink > 1 && !rs_map_insert(&measure->seen, status.st_ino) ? -ENOMEM : 0;
}

static int compare_stamps(const void *a, const void *b)
{
	const struct rs_segment_list_entry *left = a, *right = b;

	return (left->stamp > right->stamp) - (left->stamp < right->stamp);
}

int rs_segment_list_adopt(struct rs_segment_list *list, uint64_t *bytes)
{
	const struct rs_output_path *output_path = list->output_path;
	struct measure window = { 0 }, others = { 0 };

	list->count = 0;
	int result = rs_list_directory(output_path->parent, ".", consider, list);

	if (list->count)
		qsort(list->entries, list->count, sizeof(*list->entries), compare_stamps);
	/* The newest go first, since a shared file is freed with the last segment that has it. */
	for (size_t i = list->count; !result && i--;) {
		struct rs_segment_list_entry *entry = &list->entries[i];
		struct measure *measure = entry->in_window ? &window : &others;
		const uint64_t before = measure->bytes;

		result = measure_entry(
			measure, output_path->parent,
			rs_output_path_name(output_path, suffix_of_entry(entry).text).text);
		entry->bytes = measure->bytes - before;
	}
	rs_map_deinit(&window.seen);
	rs_map_deinit(&others.seen);
	*bytes = window.bytes;
	return result;
}

static struct rs_segment_list_entry *oldest(const struct rs_segment_list *list, bool set_aside)
{
	for (size_t i = 0; i < list->count; i++)
		if (set_aside ? list->entries[i].set_aside : list->entries[i].in_window)
			return &list->entries[i];
	return NULL;
}

bool rs_segment_list_can_drop(const struct rs_segment_list *list)
{
	return oldest(list, false) != NULL;
}

static uint64_t drop(struct rs_segment_list *list, struct rs_segment_list_entry *entry)
{
	const struct suffix suffix = suffix_of_entry(entry);
	const struct rs_sibling path = rs_output_path_sibling(list->output_path, suffix.text);
	const struct rs_notices *notices = list->output_path->notices;
	const uint64_t bytes = entry->bytes;

	if (!entry->shipped && list->config->on_segment && !list->dropped_unshipped++)
		rs_notify(notices, RS_NOTICE_WARNING,
			  "dropping %s before --on-segment has shipped it. The summary counts such "
			  "segments. Ship faster, or keep more.",
			  path.text);
	forget(list, entry);
	const int result = rs_output_path_remove(list->output_path, suffix.text);

	/* What someone else put in the folder stays, and is not ours to count. */
	if (!result || result == -ENOTEMPTY)
		return bytes;
	errno = -result;
	rs_notify(notices, RS_NOTICE_WARNING, "cannot drop %s: %m.", path.text);
	return 0;
}

uint64_t rs_segment_list_drop_oldest(struct rs_segment_list *list)
{
	return drop(list, oldest(list, false));
}

bool rs_segment_list_discount(struct rs_segment_list *list, uint64_t sequence, uint64_t bytes)
{
	for (size_t i = list->count; i--;) {
		struct rs_segment_list_entry *entry = &list->entries[i];

		if (entry->sequence == sequence && entry->in_window && entry->bytes >= bytes) {
			entry->bytes -= bytes;
			return true;
		}
	}
	return false;
}

static bool has_expired(const struct rs_segment_list *list,
			const struct rs_segment_list_entry *entry)
{
	const struct rs_output_config *config = list->config;

	return (config->keep_time &&
		entry->times.last + config->keep_time < rs_now(CLOCK_REALTIME)) ||
	       (config->switch_max_files &&
		rs_segment_list_totals(list).window_segments > config->switch_max_files);
}

uint64_t rs_segment_list_expire(struct rs_segment_list *list)
{
	const uint64_t most_set_aside = list->config->max_set_aside ?: UINT64_MAX;
	struct rs_segment_list_entry *entry;
	uint64_t freed = 0;

	while ((entry = oldest(list, false)) && !entry->shipping && has_expired(list, entry))
		freed += drop(list, entry);
	while ((entry = oldest(list, true)) && !entry->shipping &&
	       rs_segment_list_totals(list).set_aside_bytes > most_set_aside) {
		rs_notify(list->output_path->notices, RS_NOTICE_INFO,
			  "dropping %s, to stay within --max-set-aside.",
			  rs_output_path_sibling(list->output_path, suffix_of_entry(entry).text)
				  .text);
		drop(list, entry);
	}
	return freed;
}

/* One that keeps its old name is still never dropped from the window by this run. */
static void give_kept_name(struct rs_segment_list *list, struct rs_segment_list_entry *entry)
{
	entry->has_kept_name =
		!rs_output_path_rename(list->output_path, suffix_of(entry->stamp, "").text,
				       suffix_of(entry->stamp, RS_KEPT_ENDING).text);
	if (entry->stamp == list->last_stamp)
		list->newest =
			rs_output_path_sibling(list->output_path, suffix_of_entry(entry).text);
}

uint64_t rs_segment_list_set_aside(struct rs_segment_list *list, struct rs_set_aside *done)
{
	uint64_t bytes = 0;

	for (struct rs_segment_list_entry *entry; (entry = oldest(list, false));) {
		entry->in_window = false;
		entry->set_aside = true;
		if (!entry->shipping)
			give_kept_name(list, entry);
		bytes += entry->bytes;
		done->count++;
		rs_time_bounds_join(&done->times, entry->times);
		if (!is_of_interest(list, entry))
			forget(list, entry);
	}
	return bytes;
}

bool rs_segment_list_begin_shipping(struct rs_segment_list *list)
{
	for (size_t i = 0; i < list->count;) {
		struct rs_segment_list_entry *entry = &list->entries[i];
		const struct suffix suffix = suffix_of_entry(entry);

		if (entry->shipped) {
			i++;
		} else if (rs_output_path_has(list->output_path, suffix.text)) {
			list->shipping_path =
				rs_output_path_sibling(list->output_path, suffix.text);
			return entry->shipping = true;
		} else {
			/* Someone has deleted it, and the command would fail on it for ever. */
			list->dropped_unshipped++;
			entry->shipped = true;
		}
	}
	return false;
}

/* The command may have moved or deleted the segment, and then there is nothing to mark. */
static void mark_as_shipped(const struct rs_segment_list *list, struct rs_segment_list_entry *entry)
{
	RS_AUTO_CLOSE int folder = open_folder(list->output_path, suffix_of_entry(entry).text);
	int fd = openat(folder, RS_SHIPPED_FILE, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	rs_close(&fd);
	entry->shipped = true;
}

void rs_segment_list_end_shipping(struct rs_segment_list *list, bool shipped)
{
	for (size_t i = 0; i < list->count; i++) {
		struct rs_segment_list_entry *entry = &list->entries[i];

		if (!entry->shipping)
			continue;
		entry->shipping = false;
		if (shipped)
			mark_as_shipped(list, entry);
		if (entry->set_aside && !entry->has_kept_name)
			give_kept_name(list, entry);
		if (!is_of_interest(list, entry))
			forget(list, entry);
		return;
	}
}
