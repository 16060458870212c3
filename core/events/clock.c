/*
 * perf's clock is read by taking a sample of one of our own page faults, between two readings of
 * CLOCK_MONOTONIC_RAW. The two clocks drift apart, so their distance is measured every second.
 */
#include "core/events/clock.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* The thread may be preempted between its readings, so the closest pair of several is taken. */
#define TRIES 3

static _Atomic uint64_t distance; /* from CLOCK_MONOTONIC_RAW */
static _Atomic uint64_t measured; /* when, on that clock */

static int sample_faults(const struct perf_event_mmap_page *ring, uint8_t *fresh, size_t page_size)
{
	const volatile uint64_t *words = (const uint64_t *)((const uint8_t *)ring + page_size);
	uint64_t closest = UINT64_MAX, found = 0;

	for (size_t i = 0; i < TRIES; i++) {
		const uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
		const uint64_t before = rs_now(CLOCK_MONOTONIC_RAW);

		*(volatile uint8_t *)(fresh + i * page_size) = 1;
		const uint64_t width = rs_now(CLOCK_MONOTONIC_RAW) - before;
		const uint64_t end = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);

		/* A sample ends with its time. */
		if (end > head && end <= page_size && width < closest) {
			closest = width;
			found = words[end / sizeof(*words) - 1] - (before + width / 2);
		}
	}
	if (closest == UINT64_MAX)
		return -ENODATA;
	distance = found;
	return 0;
}

int rs_perf_clock_measure(void)
{
	const size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	struct perf_event_attr attr = { .size = PERF_ATTR_SIZE_VER7,
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_PAGE_FAULTS,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_TIME,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	RS_AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	void *ring = mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return -errno;
	void *fresh = mmap(NULL, TRIES * page_size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int result = fresh == MAP_FAILED ? -errno : sample_faults(ring, fresh, page_size);

	if (fresh != MAP_FAILED)
		munmap(fresh, TRIES * page_size);
	munmap(ring, 2 * page_size);
	return result;
}

uint64_t rs_clock_now(clockid_t clock)
{
	if (clock != RS_CLOCK_PERF)
		return rs_now(clock);
	const uint64_t now = rs_now(CLOCK_MONOTONIC_RAW);
	uint64_t last = measured;

	/* After a failure the last distance serves for another second. */
	if (now > last + RS_SECOND && atomic_compare_exchange_strong(&measured, &last, now))
		rs_perf_clock_measure();
	return rs_now(CLOCK_MONOTONIC_RAW) + distance;
}

void rs_clock_describe(struct rs_header *header, clockid_t clock)
{
	struct rs_clock_data data = { .clock = clock, .clock_time = rs_clock_now(clock) };
	struct timespec resolution;

	data.wall_time = rs_now(CLOCK_REALTIME);
	rs_feature_set_clock_data(header, &data);
	if (clock != RS_CLOCK_PERF && !clock_getres(clock, &resolution))
		rs_feature_set_u64(header, RS_FEATURE_CLOCKID,
				   (uint64_t)resolution.tv_sec * RS_SECOND +
					   (uint64_t)resolution.tv_nsec);
}
