#include "core/source/limits.h"

#include "core/base/files.h"
#include "core/base/units.h"
#include "core/events/privileges.h"
#include "core/source/kernel.h"
#include "core/topology/memory.h"

#include <inttypes.h>
#include <linux/io_uring.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define TASK_RING_MOST (512 * RS_KIB)
#define RING_LEAST (16 * RS_KIB) /* a few mapping records with the longest path */
#define IO_URING_ENTRY_BYTES 100 /* one request, two completions and an index */
#define IO_URING_MOST_ENTRIES 32768
#define EARLY_FDS_PER_CPU 16

static uint64_t pinned_bytes(void)
{
	RS_AUTO_BUFFER struct rs_buffer status = { 0 };
	const char *line = rs_read_file(AT_FDCWD, "/proc/self/status", &status)
				   ? NULL
				   : strstr((const char *)status.data, "\nVmPin:");

	return line ? strtoull(line + strlen("\nVmPin:"), NULL, 10) * RS_KIB : 0;
}

void rs_memory_limits_read(struct rs_memory_limits *limits)
{
	const uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	const uint64_t each = (uint64_t)rs_read_number(516, "/proc/sys/kernel/perf_event_mlock_kb");
	struct rlimit memlock = { 0 };

	getrlimit(RLIMIT_MEMLOCK, &memlock);
	*limits = (struct rs_memory_limits){
		.page = page,
		.available = rs_memory_available(),
		.unlimited = memlock.rlim_cur == RLIM_INFINITY || rs_has_capability(CAP_IPC_LOCK) ||
			     rs_paranoia() < 0,
		.shared = rs_round_down(each * RS_KIB, page) *
			  (uint64_t)sysconf(_SC_NPROCESSORS_ONLN),
		.memlock = memlock.rlim_cur,
		.pinned = pinned_bytes(),
	};
}

static uint64_t power_of_two_from(uint64_t least)
{
	uint64_t power = 1;

	while (power < least && power >> 62 == 0)
		power *= 2;
	return power;
}

static struct rs_ring_sizes smallest(const struct rs_ring_demand *demand, uint64_t page)
{
	const uint64_t least = demand->any_size ? 2 * page : rs_max(RING_LEAST, page);
	const uint64_t samples = demand->asked ? rs_max(demand->asked, page)
					       : rs_max(least, 2 * demand->largest_sample);

	return (struct rs_ring_sizes){ .samples = power_of_two_from(samples), .tasks = least };
}

/* Each wake-up has a fixed cost, and each byte costs more once it has left the core's cache. */
uint64_t rs_ring_watermark(uint64_t size)
{
	return rs_min(size / 4, RS_MIB);
}

uint64_t rs_rings_total(const struct rs_ring_demand *demand, const struct rs_memory_limits *limits,
			struct rs_ring_sizes sizes)
{
	const uint64_t page = limits->page;

	return demand->cpus_or_tasks * (demand->sample_rings * (sizes.samples + page) +
					sizes.tasks + page + demand->trigger_rings * 2 * page);
}

static uint64_t task_ring_beside(uint64_t samples)
{
	return rs_min(samples / 8, TASK_RING_MOST);
}

/* Halves the task ring first, so that missing a limit narrowly does not halve the sample ring. */
static bool step_down(const struct rs_ring_demand *demand, uint64_t page,
		      struct rs_ring_sizes *sizes)
{
	const struct rs_ring_sizes least = smallest(demand, page);
	const bool samples_can = sizes->samples > least.samples;

	if (sizes->tasks > least.tasks &&
	    (!samples_can || sizes->tasks >= task_ring_beside(sizes->samples))) {
		sizes->tasks /= 2;
		return true;
	}
	if (samples_can) {
		sizes->samples /= 2;
		sizes->tasks = rs_max(task_ring_beside(sizes->samples), least.tasks);
	}
	return samples_can;
}

bool rs_rings_shrink(const struct rs_ring_demand *demand, const struct rs_memory_limits *limits,
		     uint64_t total, struct rs_ring_sizes *sizes)
{
	struct rs_ring_sizes smaller = *sizes;

	while (rs_rings_total(demand, limits, smaller) > total)
		if (!step_down(demand, limits->page, &smaller))
			return false;
	*sizes = smaller;
	return true;
}

static uint64_t minus(uint64_t a, uint64_t b)
{
	return a - rs_min(a, b);
}

static uint64_t lockable(const struct rs_memory_limits *limits)
{
	return limits->shared + minus(limits->memlock, limits->pinned);
}

/*
 * What we may lock and still let a second recorder start. The kernel charges the user's shared
 * allowance first. The second recorder has its own RLIMIT_MEMLOCK, so we leave it only the part of
 * the smallest rings that does not fit there.
 */
static uint64_t lockable_beside_another(const struct rs_ring_demand *demand,
					const struct rs_memory_limits *limits)
{
	const uint64_t needed = rs_rings_total(demand, limits, smallest(demand, limits->page));
	const uint64_t lacking = minus(needed, minus(limits->memlock, limits->pinned));

	return lacking ? minus(limits->shared, lacking) : lockable(limits);
}

struct rs_ring_sizes rs_rings_choose(const struct rs_ring_demand *demand,
				     const struct rs_memory_limits *limits)
{
	const struct rs_ring_sizes least = smallest(demand, limits->page);
	const uint64_t wanted = power_of_two_from(RS_DEFAULT_RING_SAMPLES * demand->largest_sample);
	struct rs_ring_sizes sizes = {
		.samples = rs_min(rs_max(wanted, RS_DEFAULT_RING_SIZE), RS_DEFAULT_RING_MOST),
		.tasks = task_ring_beside(RS_DEFAULT_RING_SIZE),
	};
	struct rs_ring_demand unasked = *demand;
	uint64_t total =
		rs_min(RS_DEFAULT_RINGS_TOTAL, limits->available / (demand->overwrite ? 8 : 4));

	unasked.asked = 0;
	if (!limits->unlimited)
		total = rs_min(total, lockable_beside_another(&unasked, limits));
	if (!rs_rings_shrink(&unasked, limits, total, &sizes))
		return least;
	if (!demand->asked)
		return sizes;
	sizes.samples = least.samples;
	if (!limits->unlimited && !rs_rings_shrink(demand, limits, lockable(limits), &sizes))
		return least;
	return sizes;
}

/* "Use -m 512K, or r" or "R": the start of the advice to raise the limit. */
static void advise_smaller(struct rs_buffer *advice, const struct rs_ring_demand *demand,
			   const struct rs_memory_limits *limits, struct rs_ring_sizes sizes)
{
	struct rs_ring_demand unasked = *demand;

	unasked.asked = 0;
	if (rs_rings_total(demand, limits, sizes) <= lockable(limits))
		rs_buffer_printf(advice,
				 "Other programs of this user hold part of it. End them, or r");
	else if (demand->asked && rs_rings_shrink(&unasked, limits, lockable(limits), &sizes))
		rs_buffer_printf(advice, "Use -m %" PRIu64 "K, or r", sizes.samples / RS_KIB);
	else
		rs_buffer_printf(advice, "R");
}

int rs_rings_refused(const struct rs_ring_demand *demand, const struct rs_memory_limits *limits,
		     struct rs_ring_sizes sizes, int code, struct ringspool_error *error)
{
	const uint64_t total = rs_rings_total(demand, limits, sizes);
	RS_AUTO_BUFFER struct rs_buffer advice = { 0 };

	if (code != -EPERM)
		return rs_fail(error, code,
			       "cannot map %s rings, which need %s in all: %m. Use a smaller -m.",
			       rs_format_size(sizes.samples).text, rs_format_size(total).text);
	advise_smaller(&advice, demand, limits, sizes);
	if (advice.failed)
		return rs_out_of_memory(error);
	return rs_fail(
		error, code,
		"cannot map %s rings: they need %s of locked memory in all, and the limit is "
		"%s. %saise it with ulimit -l %" PRIu64 ".",
		rs_format_size(sizes.samples).text, rs_format_size(total).text,
		rs_format_size(lockable(limits)).text, (const char *)advice.data,
		(total + limits->pinned) / RS_KIB);
}

/* Only some kernels charge io_urings to the count that perf rings fill, so try one. */
bool rs_io_urings_fit(uint64_t bytes)
{
	const uint64_t entries = rs_min(bytes / IO_URING_ENTRY_BYTES + 1, IO_URING_MOST_ENTRIES);
	struct io_uring_params parameters = { 0 };
	RS_AUTO_CLOSE int fd = (int)syscall(SYS_io_uring_setup, entries, &parameters);

	return fd >= 0 || errno != ENOMEM;
}

/* The kernel waits for an RCU grace period each time it doubles a shared fd table. Grow it once. */
static void grow_fd_table(uint64_t size)
{
	RS_AUTO_CLOSE int any = open("/", O_PATH | O_CLOEXEC);
	int last = fcntl(any, F_DUPFD_CLOEXEC, (int)size - 1);

	rs_close(&last);
}

void rs_raise_fd_limit(void)
{
	const uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	grow_fd_table(rs_min(limit.rlim_cur, 256 + cpus * EARLY_FDS_PER_CPU));
}

static int count_entry(void *count, int directory, const char *name)
{
	(void)directory;
	(void)name;
	++*(size_t *)count;
	return 0;
}

int rs_fds_reserve(size_t count, struct ringspool_error *error)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (rs_list_directory(AT_FDCWD, "/proc/self/fd", count_entry, &count) == -EMFILE)
		count += limit.rlim_cur;
	if (count > limit.rlim_cur)
		return rs_fail(
			error, -EMFILE,
			"this recording needs %zu open files, and the limit is %ju. Raise it "
			"with ulimit -n %zu, or record fewer events, threads or CPUs.",
			count, (uintmax_t)limit.rlim_cur, count);
	grow_fd_table(count);
	return 0;
}
