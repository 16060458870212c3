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

#define STAMP_DIGITS 16

struct suffix {
	char text[32];
};

static struct suffix suffix_of(uint64_t stamp, const char *ending)
{
	struct suffix suffix;

	snprintf(suffix.text, sizeof(suffix.text), ".%0*" PRIu64 "%s", STAMP_DIGITS, stamp, ending);
	return suffix;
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

void rs_segment_list_deinit(struct rs_segment_list *series)
{
	free(series->entries);
}

uint64_t rs_segment_list_identity(const struct rs_output_path *output_path)
{
	return rs_hash_bytes(output_path->name, strlen(output_path->name));
}

static int remember(struct rs_segment_list *series, uint64_t stamp, uint64_t bytes)
{
	if (rs_array_reserve(&series->entries, &series->capacity, series->count + 1,
			     sizeof(*series->entries)))
		return -ENOMEM;
	series->entries[series->count++] = (struct rs_segment_list_entry){ stamp, bytes };
	return 0;
}

static int give_name(struct rs_segment_list *series, const char *suffix)
{
	/* Names stay in order when segments come fast, or the clock is set back. */
	uint64_t stamp = rs_max(stamp_now(), series->last_stamp + 1);
	int result;

	while ((result = rs_output_path_rename(series->output_path, suffix,
					       suffix_of(stamp, "").text)) == -EEXIST)
		stamp++;
	if (result)
		return result;
	series->last_stamp = stamp;
	series->newest = rs_output_path_sibling(series->output_path, suffix_of(stamp, "").text);
	return 0;
}

int rs_segment_list_add(struct rs_segment_list *series, const char *suffix, uint64_t bytes)
{
	const int result = give_name(series, suffix);

	return result || !series->remembers ? result : remember(series, series->last_stamp, bytes);
}

/* False unless it is a folder, not a link, that we own and that holds one of our segments. */
static bool read_segment(const struct rs_output_path *output_path, const char *suffix,
			 struct rs_metadata *metadata)
{
	RS_AUTO_CLOSE int folder =
		openat(output_path->parent, rs_output_path_name(output_path, suffix).text,
		       O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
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
	return found && metadata->flags & RS_METADATA_SEGMENT;
}

bool rs_segment_list_recover(struct rs_segment_list *series, const char *suffix)
{
	const struct rs_output_path *output_path = series->output_path;
	struct rs_metadata metadata;
	struct ringspool_error error;

	if (!read_segment(output_path, suffix, &metadata))
		return false;
	if (!(metadata.flags & RS_METADATA_FINISHED) &&
	    rs_repair_at(output_path->parent, rs_output_path_name(output_path, suffix).text, false,
			 &error))
		rs_notify(output_path->notices, RS_NOTICE_WARNING, "%s", error.message);
	if (give_name(series, suffix))
		return false;
	rs_notify(output_path->notices, RS_NOTICE_INFO,
		  "recovered the segment of a run that was cut off, as %s.", series->newest.text);
	return true;
}

static int consider(void *context, int directory, const char *name)
{
	struct rs_segment_list *series = context;
	const size_t length = strlen(series->output_path->name);
	struct rs_metadata metadata;

	(void)directory;
	if (strncmp(name, series->output_path->name, length) != 0)
		return 0;
	const char *suffix = name + length;

	if (suffix[0] != '.' || strspn(suffix + 1, "0123456789") != STAMP_DIGITS ||
	    suffix[1 + STAMP_DIGITS] || !read_segment(series->output_path, suffix, &metadata) ||
	    metadata.series != rs_segment_list_identity(series->output_path))
		return 0;
	return remember(series, strtoull(suffix + 1, NULL, 10), 0);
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

int rs_segment_list_adopt(struct rs_segment_list *series, uint64_t *bytes)
{
	const struct rs_output_path *output_path = series->output_path;
	struct measure measure = { 0 };
	series->count = 0;
	int result = rs_list_directory(output_path->parent, ".", consider, series);

	if (series->count)
		qsort(series->entries, series->count, sizeof(*series->entries), compare_stamps);
	/* Newest first: a shared file is freed with the last segment that has it. */
	for (size_t i = series->count; !result && i--;) {
		struct rs_segment_list_entry *entry = &series->entries[i];
		const uint64_t before = measure.bytes;

		result = measure_entry(
			&measure, output_path->parent,
			rs_output_path_name(output_path, suffix_of(entry->stamp, "").text).text);
		entry->bytes = measure.bytes - before;
		series->last_stamp = rs_max(series->last_stamp, entry->stamp);
	}
	rs_map_deinit(&measure.seen);
	*bytes = measure.bytes;
	return result;
}

uint64_t rs_segment_list_drop_oldest(struct rs_segment_list *series)
{
	const struct rs_segment_list_entry oldest = series->entries[0];
	const struct suffix suffix = suffix_of(oldest.stamp, "");
	const int result = rs_output_path_remove(series->output_path, suffix.text);

	memmove(series->entries, series->entries + 1, --series->count * sizeof(oldest));
	/* What someone else put in the folder stays, and is not ours to count. */
	if (!result || result == -ENOTEMPTY)
		return oldest.bytes;
	errno = -result;
	rs_notify(series->output_path->notices, RS_NOTICE_WARNING, "cannot drop %s: %m.",
		  rs_output_path_sibling(series->output_path, suffix.text).text);
	return 0;
}

uint64_t rs_segment_list_set_aside(struct rs_segment_list *series)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < series->count; i++) {
		const uint64_t stamp = series->entries[i].stamp;
		const struct suffix kept = suffix_of(stamp, ".kept");

		/* One that keeps its name is still never dropped by this run. */
		if (!rs_output_path_rename(series->output_path, suffix_of(stamp, "").text,
					   kept.text))
			series->newest = rs_output_path_sibling(series->output_path, kept.text);
		bytes += series->entries[i].bytes;
	}
	series->count = 0;
	return bytes;
}
