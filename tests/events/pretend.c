/*
 * Preloaded, this answers perf_event_open as another machine would. $PRETEND holds any of:
 *
 *   counters     hardware events open, with cpu-clock behind them; the next seven imply it
 *   precise-1    no precision above 1
 *   no-guests    exclude_guest is required, as on Apple's CPUs
 *   two-counters no third member in a group
 *   no-lone-miss cache-misses opens only in a group and at a precision below 3, as mem-loads does
 *                on Sapphire Rapids
 *   no-branches  no branch stacks
 *   no-interrupts they count, but no sample comes
 *   count-only   no sampling, as in some virtual machines
 *   linux-5.15   no PERF_FORMAT_LOST
 *   seccomp      EPERM for everything
 *
 * With $PRETEND_LOG, every event opens, and the first use of one ends the program: the events that
 * are open then go to that file.
 */
#include "tests/events/pretend.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_FDS 16384
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static struct opened_event opened[MOST_FDS];
static int members[MOST_FDS];

static bool pretending(const char *trait)
{
	const char *traits = getenv("PRETEND");

	return traits && strstr(traits, trait);
}

static bool has_counters(void)
{
	return pretending("count") || pretending("precise-1") || pretending("no-");
}

static int kernel_objection(const struct perf_event_attr *attr)
{
	if (pretending("seccomp"))
		return EPERM;
	if (pretending("linux-5.15") && (attr->read_format & PERF_FORMAT_LOST))
		return EINVAL;
	return 0;
}

static int counter_objection(const struct perf_event_attr *attr, int group)
{
	if (!has_counters())
		return ENOENT;
	if ((pretending("precise-1") && attr->precise_ip > 1) ||
	    (pretending("no-branches") && attr->branch_sample_type) ||
	    (pretending("no-guests") && !attr->exclude_guest) ||
	    (pretending("count-only") && attr->sample_period))
		return EOPNOTSUPP;
	if (pretending("two-counters") && group >= 0 && members[group] >= 2)
		return EINVAL;
	if (pretending("no-lone-miss") && attr->config == PERF_COUNT_HW_CACHE_MISSES)
		return group < 0 ? ENODATA : attr->precise_ip == 3 ? EINVAL : 0;
	return 0;
}

static long open_event(const struct perf_event_attr *asked, pid_t pid, int cpu, int group,
		       unsigned long flags)
{
	struct perf_event_attr attr = { 0 };
	const bool logging = getenv("PRETEND_LOG");

	memcpy(&attr, asked, PERF_ATTR_SIZE_VER7);
	const struct opened_event event = { attr, cpu, group >= 0 };
	const bool is_counter = attr.type == PERF_TYPE_HARDWARE;
	int objection = kernel_objection(&attr);

	if (!objection && is_counter && !logging)
		objection = counter_objection(&attr, group);
	if (objection) {
		errno = objection;
		return -1;
	}
	if (is_counter) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		if (pretending("no-interrupts"))
			attr.sample_period = attr.freq = 0;
	}
	const long fd = logging ? open("/dev/zero", O_RDWR | O_CLOEXEC)
				: NEXT(syscall)(SYS_perf_event_open, &attr, pid, cpu, group, flags);

	if (fd >= MOST_FDS)
		abort();
	if (fd >= 0) {
		members[fd] = 0;
		members[group < 0 ? fd : group]++;
	}
	if (fd >= 0 && logging)
		opened[fd] = event;
	return fd;
}

/* Reads six arguments whatever the call has, as the C library's does. */
long syscall(long sysno, ...)
{
	va_list list;
	long word[6];

	va_start(list, sysno);
	for (int i = 0; i < 6; i++)
		word[i] = va_arg(list, long);
	va_end(list);
	if (sysno == SYS_perf_event_open)
		return open_event((const struct perf_event_attr *)word[0], (pid_t)word[1],
				  (int)word[2], (int)word[3], (unsigned long)word[4]);
	return NEXT(syscall)(sysno, word[0], word[1], word[2], word[3], word[4], word[5]);
}

static bool is_logged(int fd)
{
	return fd >= 0 && fd < MOST_FDS && opened[fd].attr.size;
}

int close(int fd)
{
	if (is_logged(fd))
		opened[fd].attr.size = 0;
	return NEXT(close)(fd);
}

/* The order of fds is the order of opening: what perf closes in between, it opened in between. */
static void write_log_and_exit(void)
{
	const char *path = getenv("PRETEND_LOG");
	const int log = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600) : -1;

	for (int fd = 0; fd < MOST_FDS; fd++)
		if (is_logged(fd) && write(log, &opened[fd], sizeof(*opened)) != sizeof(*opened))
			_exit(1);
	_exit(0);
}

void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
{
	if (is_logged(fd))
		write_log_and_exit();
	return (void *)NEXT(syscall)(SYS_mmap, addr, len, prot, flags, fd, offset);
}
