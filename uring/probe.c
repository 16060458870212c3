#include "uring/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is_cached(int fd)
{
	void *page = mmap(NULL, RS_BLOCK_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	unsigned char resident = 0;

	if (page == MAP_FAILED)
		return false;
	mincore(page, RS_BLOCK_SIZE, &resident);
	munmap(page, RS_BLOCK_SIZE);
	return resident & 1;
}

bool rs_probe_direct_copies(int fd)
{
	struct statfs filesystem;

	return !fstatfs(fd, &filesystem) && (uint32_t)filesystem.f_type == BTRFS_SUPER_MAGIC;
}

int rs_probe_write(int fd, const void *block, bool direct)
{
	if (fcntl(fd, F_SETFL, direct ? O_DIRECT : 0) || pwrite(fd, block, RS_BLOCK_SIZE, 0) < 0)
		return -errno;
	return direct && is_cached(fd) ? -EOPNOTSUPP : 0;
}
