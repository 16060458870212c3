#include "uring/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <time.h>

#define MIB (UINT64_C(1) << 20)
/* A multiple of any folio, so that the one being filled is left alone. */
#define EVICT_UNIT (4 * MIB)
#define EVICT_MOST (8 * MIB)
#define ALLOCATE_LEAST (4 * MIB)
#define ALLOCATE_MOST (64 * MIB)

#define FILE_OF(io, member)                                                                        \
	((struct rs_spool_file *)((char *)(io)-offsetof(struct rs_spool_file, member)))

static uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static void start(struct rs_spool_file *file, struct rs_io *io, enum rs_io_kind kind,
		  uint64_t offset, uint64_t length)
{
	io->kind = kind;
	io->offset = offset;
	io->length = (uint32_t)length;
	file->busy++;
	file->engine->ops->submit(file->engine, io);
}

static void evict_behind(struct rs_spool_file *file)
{
	const uint64_t from = file->behind.offset + file->behind.length;
	const uint64_t length = smaller((file->aged - from) / EVICT_UNIT * EVICT_UNIT, EVICT_MOST);

	if (file->evicting || !length)
		return;
	file->evicting = true;
	start(file, &file->behind, RS_IO_WRITE_BACK, from, length);
}

static void allocated(struct rs_io *io, int64_t result)
{
	struct rs_spool_file *file = FILE_OF(io, ahead);

	/* After a failure we stop allocating ahead. The writes report a full disk themselves. */
	file->allocating = result < 0;
	file->busy--;
}

static void evicted(struct rs_io *io, int64_t result)
{
	struct rs_spool_file *file = FILE_OF(io, behind);

	if (io->kind == RS_IO_DROP_CACHE) {
		file->evicting = false;
		file->busy--;
		evict_behind(file);
		return;
	}
	if (result == -EIO || result == -ENOSPC || result == -EDQUOT)
		file->writeback_error = (int)result;
	io->kind = RS_IO_DROP_CACHE;
	file->engine->ops->submit(file->engine, io);
}

int rs_spool_file_init(struct rs_spool_file *file, int fd, enum rs_caching caching)
{
	*file = (struct rs_spool_file){ .fd = fd,

					.ahead = { .fd = fd, .done = allocated },
					.behind = { .fd = fd, .done = evicted } };
	return rs_spool_file_set_caching(file, caching);
}

int rs_spool_file_set_caching(struct rs_spool_file *file, enum rs_caching caching)
{
	file->caching = caching;
	return caching == RS_CACHING_DIRECT && fcntl(file->fd, F_SETFL, O_DIRECT) ? -errno : 0;
}

/* Spares each write the file system's bookkeeping for every block: a sixth of its cost on ext4. */
static void allocate_ahead(struct rs_spool_file *file, uint64_t size)
{
	const uint64_t end = file->ahead.offset + file->ahead.length;
	struct statvfs disk;

	if (file->allocating || size < ALLOCATE_LEAST / 2 || size + file->ahead.length / 2 < end)
		return;
	file->allocating = true;
	if (fstatvfs(file->fd, &disk))
		return;
	/* Hundreds of files may do this at once, and none must take the room that another needs. */
	const uint64_t length =
		smaller(smaller(4 * size, ALLOCATE_MOST), disk.f_bavail * disk.f_frsize / 1024);

	if (length >= ALLOCATE_LEAST)
		start(file, &file->ahead, RS_IO_ALLOCATE, end > size ? end : size, length);
}

/* How large the file was RS_LAG_STEPS eighths of a second ago. */
static uint64_t size_a_while_ago(struct rs_spool_file *file, uint64_t size)
{
	struct timespec now = { 0 };

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	const uint64_t step = (uint64_t)now.tv_sec * 8 + (uint64_t)now.tv_nsec / 125000000;
	const uint64_t before = file->sizes[file->step % RS_LAG_STEPS];

	for (uint64_t i = smaller(step - file->step, RS_LAG_STEPS); i; i--)
		file->sizes[(step - i + 1) % RS_LAG_STEPS] = before;
	file->step = step;
	file->sizes[step % RS_LAG_STEPS] = size;
	return file->sizes[(step + 1) % RS_LAG_STEPS];
}

void rs_spool_file_tend(struct rs_spool_file *file, struct rs_engine *engine, uint64_t size)
{
	file->engine = engine;
	if (file->caching == RS_CACHING_PREALLOCATED)
		allocate_ahead(file, size);
	if (file->caching == RS_CACHING_PREALLOCATED || file->caching == RS_CACHING_WRITE_BEHIND) {
		file->aged = size_a_while_ago(file, size);
		evict_behind(file);
	}
}
