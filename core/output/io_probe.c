#include "core/output/io_probe.h"

#include "uring/probe.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

int rs_io_probe_at(int directory, const void *ring_block, struct rs_io_support *support)
{
	_Alignas(RS_BLOCK_SIZE) const uint8_t block[RS_BLOCK_SIZE] = { 0 };
	char name[64];

	snprintf(name, sizeof(name), "ringspool-probe-%d", gettid());
	RS_AUTO_CLOSE int fd = openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	/* Direct writes first, while no page of the file is cached. */
	support->ring_direct = ring_block ? rs_probe_write(fd, ring_block, true) : -ENODEV;
	support->direct = support->ring_direct ? rs_probe_write(fd, block, true) : 0;
	if (!support->ring_direct && rs_probe_direct_copies(fd))
		support->ring_direct = -EOPNOTSUPP;
	support->ring_buffered = ring_block ? rs_probe_write(fd, ring_block, false) : -ENODEV;
	const int result = rs_probe_write(fd, block, false);

	/* Closed first, since a network file system keeps an open file under another name. */
	rs_close(&fd);
	unlinkat(directory, name, 0);
	return result;
}

int rs_io_probe(const char *directory, struct rs_io_support *support)
{
	const struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					      .size = sizeof(attr),
					      .config = PERF_COUNT_SW_DUMMY,
					      .disabled = 1,
					      .exclude_kernel = 1,
					      .exclude_hv = 1 };
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);
	struct rs_engine *engine;

	support->io_uring = rs_uring_engine_create(&engine);
	if (!support->io_uring)
		engine->ops->destroy(engine);
	RS_AUTO_CLOSE int folder = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return -errno;
	RS_AUTO_CLOSE int event =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	uint8_t *ring =
		event < 0 ? MAP_FAILED
			  : mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

	support->ring = ring == MAP_FAILED ? -errno : 0;
	const int result = rs_io_probe_at(folder, ring == MAP_FAILED ? NULL : ring + page, support);

	if (ring != MAP_FAILED)
		munmap(ring, 2 * page);
	return result;
}
