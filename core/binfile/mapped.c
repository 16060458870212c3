#include "core/binfile/mapped.h"

#include "core/base/files.h"
#include "core/binfile/build_id.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define LOOK (O_PATH | O_CLOEXEC)

bool rs_maps_binary(const struct rs_mmap_record *mapping)
{
	/* The kernel calls anonymous memory //anon. */
	return mapping->prot & PROT_EXEC && mapping->pid > 0 && mapping->path[0] == '/' &&
	       mapping->path[1] != '/';
}

/* Opens for reading what an O_PATH fd refers to, if that is a regular file. */
static int reopen(int handle, const struct stat *status)
{
	return S_ISREG(status->st_mode) ? rs_reopen(handle, O_RDONLY | O_NONBLOCK) : -1;
}

static int open_link(const char *link, const struct rs_credentials *who)
{
	RS_AUTO_CLOSE int handle = open(link, LOOK);
	struct stat status;

	return handle >= 0 && !fstat(handle, &status) && rs_credentials_may(who, &status, S_IROTH)
		       ? reopen(handle, &status)
		       : -1;
}

/* A target can give a file of its own any path and build id, but not this. */
static bool has_reported_inode(const struct stat *file, const struct rs_mmap_record *mapping)
{
	return !mapping->build_id.size && file->st_ino == mapping->inode &&
	       file->st_dev == makedev(mapping->major, mapping->minor);
}

/* Where a path leads, and who may go that way and read it. */
struct destination {
	int handle; /* O_PATH, or -1 */
	struct stat status;
	bool for_target, for_anyone;
};

/* The kernel reports paths with no link and no "..", so a step through either is a trick. */
static struct destination follow(const char *root, const char *path,
				 const struct rs_credentials *who)
{
	static const struct rs_credentials anyone;
	struct destination at = { .handle = open(root, LOOK),
				  .for_target = true,
				  .for_anyone = true };
	char steps[PATH_MAX], *rest;

	snprintf(steps, sizeof(steps), "%s", path);
	for (const char *step = strtok_r(steps, "/", &rest);; step = strtok_r(NULL, "/", &rest)) {
		if (at.handle < 0 || fstat(at.handle, &at.status) ||
		    (step && !strcmp(step, ".."))) {
			rs_close(&at.handle);
			return (struct destination){ .handle = -1 };
		}
		at.for_target &= rs_credentials_may(who, &at.status, step ? S_IXOTH : S_IROTH);
		at.for_anyone &= rs_credentials_may(&anyone, &at.status, step ? S_IXOTH : S_IROTH);
		if (!step)
			return at;
		const int next = openat(at.handle, step, LOOK | O_NOFOLLOW);

		close(at.handle);
		at.handle = next;
	}
}

static int open_in_its_root(const struct rs_mmap_record *mapping, const struct rs_credentials *who)
{
	char root[64];

	snprintf(root, sizeof(root), "/proc/%d/root", mapping->pid);
	const struct destination file = follow(root, mapping->path, who);
	RS_AUTO_CLOSE int handle = file.handle;

	return file.for_target ? reopen(handle, &file.status) : -1;
}

/* The target may never have seen our root, so its rights alone give it nothing here. */
static int open_in_our_root(const struct rs_mmap_record *mapping, const struct rs_credentials *who)
{
	const struct destination file = follow("/", mapping->path, who);
	RS_AUTO_CLOSE int handle = file.handle;

	if (who->alive && !file.for_target)
		return -1;
	return file.for_anyone || has_reported_inode(&file.status, mapping)
		       ? reopen(handle, &file.status)
		       : -1;
}

bool rs_is_mapped_file(int fd, const struct rs_mmap_record *mapping, struct rs_build_id *id)
{
	const int result = rs_build_id_of_file(fd, id);
	struct stat status;

	if (mapping->build_id.size)
		return !result && !memcmp(id->bytes, mapping->build_id.bytes, sizeof(id->bytes));
	/* A jitdump file is no ELF file. Overlay file systems report other device numbers. */
	return (!result || result == -ENODATA ||
		(result == -ENOEXEC && rs_maps_jitdump(mapping))) &&
	       !fstat(fd, &status) && status.st_ino == mapping->inode;
}

/* Gives `fd` if it is the mapped file. Otherwise it is closed. */
static int if_mapped(int fd, const struct rs_mmap_record *mapping, struct rs_build_id *id)
{
	if (fd >= 0 && !rs_is_mapped_file(fd, mapping, id))
		rs_close(&fd);
	return fd;
}

int rs_open_mapped(const struct rs_mmap_record *mapping, struct rs_build_id *id)
{
	const struct rs_credentials who = rs_credentials_of(mapping->pid);
	char link[96];

	snprintf(link, sizeof(link), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mapping->pid,
		 mapping->start, mapping->start + mapping->size);
	int fd = if_mapped(open_link(link, &who), mapping, id);

	if (fd < 0)
		fd = if_mapped(open_in_its_root(mapping, &who), mapping, id);
	/* An ordinary user may not look at map_files, but can reach a deleted program this way. */
	snprintf(link, sizeof(link), "/proc/%d/exe", mapping->pid);
	if (fd < 0)
		fd = if_mapped(open_link(link, &who), mapping, id);
	if (fd < 0)
		fd = if_mapped(open_in_our_root(mapping, &who), mapping, id);
	return fd < 0 ? -ENOENT : fd;
}

static int open_executable(const char *path)
{
	RS_AUTO_CLOSE int handle = access(path, X_OK) ? -1 : open(path, LOOK);
	struct stat status;

	return handle >= 0 && !fstat(handle, &status) ? reopen(handle, &status) : -1;
}

int rs_open_program(const char *name)
{
	int fd = -1;

	if (strchr(name, '/'))
		return open_executable(name);
	for (const char *folder = getenv("PATH"); fd < 0 && folder;) {
		const int length = (int)strcspn(folder, ":");
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "", name);
		fd = open_executable(path);
		folder = folder[length] ? folder + length + 1 : NULL;
	}
	return fd;
}

int rs_open_target_tmp(pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/root", pid);
	RS_AUTO_CLOSE int root = open(path, LOOK);
	const int plain = openat(root, "tmp", LOOK | O_DIRECTORY | O_NOFOLLOW);
	/* A link must lead where it does for the target, and never out of its root. */
	const struct open_how how = { .flags = LOOK | O_DIRECTORY,
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };

	return plain >= 0 ? plain : (int)syscall(SYS_openat2, root, "tmp", &how, sizeof(how));
}

int rs_open_jit_map(int tmp, const struct rs_credentials *owner)
{
	char name[32];
	struct stat status;

	snprintf(name, sizeof(name), "perf-%d.map", owner->own_pid);
	RS_AUTO_CLOSE int handle = openat(tmp, name, LOOK | O_NOFOLLOW);

	return handle >= 0 && !fstat(handle, &status) && status.st_uid == owner->uid &&
			       rs_credentials_may(owner, &status, S_IROTH)
		       ? reopen(handle, &status)
		       : -1;
}
