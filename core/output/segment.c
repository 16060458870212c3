#include "core/output/segment.h"

#include "core/base/files.h"
#include "core/format/compress.h"
#include "core/format/directory.h"
#include "uring/file.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

/* data, data.meta and spare */
#define OWN_FILES 3
#define LATE_FEATURES 256

static int create_file(const struct rs_segment *segment, const char *name, int *fd)
{
	*fd = openat(segment->directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return *fd < 0 ? -errno : 0;
}

int rs_segment_create(struct rs_segment *segment, const struct rs_output_path *output_path,
		      struct rs_budget *budget, int compression_level)
{
	const struct rs_sibling name = rs_output_path_name(output_path, RS_OUTPUT_NEW);

	*segment =
		(struct rs_segment){ .budget = budget, .directory = -1, .meta = -1, .spare = -1 };
	if (compression_level && !(segment->compressor = rs_compressor_create(compression_level)))
		return -ENOMEM;
	int result = rs_segment_charge(segment, RS_BLOCK_SIZE);

	if (!result)
		result = rs_remove_tree(output_path->parent, name.text);
	if (result)
		return result;
	if (mkdirat(output_path->parent, name.text, 0700) ||
	    (segment->directory = openat(output_path->parent, name.text,
					 O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
		return -errno;
	/* Tells `repair` that it is still being written. */
	flock(segment->directory, LOCK_EX | LOCK_NB);
	return 0;
}

int rs_segment_charge(struct rs_segment *segment, uint64_t bytes)
{
	if (!rs_budget_charge(segment->budget, bytes))
		return RS_NO_ROOM;
	segment->charged += bytes;
	return 0;
}

static int create_data_files(struct rs_segment *segment, size_t workers)
{
	int result = create_file(segment, RS_META_FILE, &segment->meta);

	segment->files = calloc(workers, sizeof(*segment->files));
	if (!segment->files)
		return -ENOMEM;
	while (!result && segment->file_count < workers) {
		char name[32];

		snprintf(name, sizeof(name), RS_STREAM_PREFIX "%zu", segment->file_count);
		result = create_file(segment, name, &segment->files[segment->file_count++]);
	}
	return result;
}

int rs_segment_fill(struct rs_segment *segment, const struct rs_header *header, size_t workers,
		    uint64_t ending_room)
{
	RS_AUTO_BUFFER struct rs_buffer encoded = { 0 };
	RS_AUTO_CLOSE int fd = -1;
	int result = rs_header_encode_directory(header, NULL, &encoded);

	segment->written = encoded.size;
	/* The last header also has the times of the samples, and perhaps the compression. */
	const uint64_t spare_size =
		rs_round_up(encoded.size + LATE_FEATURES + ending_room, RS_BLOCK_SIZE);

	segment->spare_size = spare_size;
	segment->unused = encoded.size + spare_size;
	/* A budget is disk space, so it counts each file's last block in full. */
	const uint64_t rounding = segment->budget->keep ? (workers + OWN_FILES) * RS_BLOCK_SIZE : 0;
	const uint64_t listing = rs_round_down(workers * 32, RS_BLOCK_SIZE) * 2;

	if (result ||
	    (result = rs_segment_charge(segment, encoded.size + spare_size + rounding + listing)) ||
	    (result = create_file(segment, RS_HEADER_FILE, &fd)) ||
	    (result = rs_write_all(fd, encoded.data, encoded.size)) ||
	    (result = create_file(segment, RS_SPARE_FILE, &segment->spare)) ||
	    (result = -posix_fallocate(segment->spare, 0, (off_t)spare_size)))
		return result;
	return create_data_files(segment, workers);
}

void rs_segment_close(struct rs_segment *segment)
{
	if (!segment->budget)
		return;
	rs_compressor_destroy(segment->compressor);
	segment->compressor = NULL;
	while (segment->file_count)
		rs_close(&segment->files[--segment->file_count]);
	free(segment->files);
	segment->files = NULL;
	rs_close(&segment->meta);
	rs_close(&segment->spare);
	/* The symbol store's copy of the fd would keep the lock. */
	flock(segment->directory, LOCK_UN);
	rs_close(&segment->directory);
}

static int write_meta(struct rs_segment *segment, const void *records, size_t size)
{
	const int result = rs_write_all(segment->meta, records, size);

	if (!result) {
		segment->meta_size += size;
		segment->written += size;
	} else if (ftruncate(segment->meta, (off_t)segment->meta_size) ||
		   lseek(segment->meta, 0, SEEK_END) < 0) {
		return -errno;
	}
	return result;
}

int rs_segment_append(struct rs_segment *segment, const void *records, size_t size,
		      bool may_compress)
{
	RS_AUTO_BUFFER struct rs_buffer packed = { 0 };

	if (!segment->compressor || !may_compress)
		return rs_segment_charge(segment, size) ?: write_meta(segment, records, size);
	const int result = rs_compress_records(segment->compressor, records, size, false, &packed)
				   ?: rs_segment_charge(segment, packed.size)
				   ?: write_meta(segment, packed.data, packed.size);

	/* Later records would refer back to these, so they are written uncompressed. */
	if (result) {
		rs_compressor_destroy(segment->compressor);
		segment->compressor = NULL;
	}
	return result;
}

bool rs_segment_was_removed(const struct rs_segment *segment)
{
	bool removed = rs_is_unlinked(segment->directory) || rs_is_unlinked(segment->meta);

	for (size_t i = 0; !removed && i < segment->file_count; i++)
		removed = rs_is_unlinked(segment->files[i]);
	return removed;
}

/* Charges what `needed` exceeds the room that was charged at the start by. */
static int charge_excess(struct rs_segment *segment, uint64_t needed, uint64_t room)
{
	const uint64_t excess = needed - rs_min(needed, room);

	if (!rs_budget_try_charge(segment->budget, excess))
		return RS_NO_ROOM;
	segment->charged += excess;
	segment->unused += excess;
	return 0;
}

int rs_segment_sync_header(const struct rs_segment *segment)
{
	RS_AUTO_CLOSE int fd = openat(segment->directory, RS_HEADER_FILE, O_WRONLY | O_CLOEXEC);

	return fd < 0 || fsync(fd) ? -errno : rs_sync_directory(segment->directory);
}

int rs_segment_sync_data(const struct rs_segment *segment, const struct rs_closed_file *files)
{
	int result = 0;

	for (size_t i = 0; i < segment->file_count; i++) {
		const int cut = ftruncate(segment->files[i], (off_t)files[i].size) ? -errno : 0;

		result = result ?: files[i].writeback_error ?: cut;
	}

	/* All start first, so that the disk works on them together and one commit covers them. */
	for (size_t i = 0; i <= segment->file_count; i++)
		sync_file_range(i ? segment->files[i - 1] : segment->meta, 0, 0,
				SYNC_FILE_RANGE_WRITE);
	for (size_t i = 0; i <= segment->file_count; i++) {
		const int fd = i ? segment->files[i - 1] : segment->meta;

		if (fsync(fd) && !result)
			result = -errno;
		posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	}
	return result;
}

int rs_segment_replace_header(struct rs_segment *segment, const struct rs_header *header,
			      const struct rs_buffer *records)
{
	RS_AUTO_BUFFER struct rs_buffer encoded = { 0 };
	int result = rs_header_encode_directory(header, records, &encoded);

	if (result || (result = charge_excess(segment, encoded.size, segment->spare_size)))
		return result;
	if (lseek(segment->spare, 0, SEEK_SET) < 0)
		return -errno;
	result = rs_write_all(segment->spare, encoded.data, encoded.size);
	if (result)
		return result;
	if (ftruncate(segment->spare, (off_t)encoded.size) || fsync(segment->spare) ||
	    renameat(segment->directory, RS_SPARE_FILE, segment->directory, RS_HEADER_FILE))
		return -errno;
	segment->written = encoded.size + segment->meta_size;
	segment->unused -= encoded.size;
	segment->charged -= segment->unused;
	rs_budget_refund(segment->budget, segment->unused);
	segment->unused = 0;
	return rs_sync_directory(segment->directory);
}
