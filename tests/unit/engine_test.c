/* The engines' watches, on a real ring that another thread writes to. */
#include "core/base/common.h"
#include "tests/support/harness.h"
#include "uring/engine.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define RECORD_SIZE 24
#define PATIENCE (20 * RS_SECOND)
/* In nanoseconds. A record and its wake-up take about this long. */
#define LONGEST_DELAY 8000

static struct rs_engine *engine;
static struct rs_watch watch;
static const struct perf_event_mmap_page *page;
static bool watched, stays_watched;
static int calls, hang_ups;

static pthread_t writer;
static atomic_int writer_id, written_records;
static atomic_int wanted_records; /* negative at the end */

static void *write_records(void *unused)
{
	writer_id = gettid();
	while (wanted_records >= 0)
		for (; written_records < wanted_records; written_records++)
			prctl(PR_SET_NAME, "writer");
	return unused;
}

static bool ring_has_all(void)
{
	return __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) ==
	       (uint64_t)wanted_records * RECORD_SIZE;
}

static void write_record(void)
{
	wanted_records++;
	while (written_records < wanted_records)
		usleep(100);
}

static void note_ready(struct rs_watch *ready, bool hung_up)
{
	calls += !hung_up;
	hang_ups += hung_up;
	watched = stays_watched && !hung_up;
	if (!watched && !hung_up)
		engine->ops->unwatch(engine, ready);
}

static void start_watching(void)
{
	if (!watched && engine->ops->watch(engine, &watch))
		cr_assert_fail("cannot watch the ring");
	watched = true;
}

static void wait_for_news(void)
{
	const uint64_t began = rs_now(CLOCK_MONOTONIC);

	if (engine->ops->wait(engine, PATIENCE) || rs_now(CLOCK_MONOTONIC) - began >= PATIENCE)
		cr_assert_fail("nobody was woken after record %d", wanted_records);
}

static void set_up(int (*create)(struct rs_engine **))
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.exclude_kernel = 1,
					.comm = 1,
					.watermark = 1,
					.wakeup_watermark = 1 };

	require(!create(&engine), "needs io_uring");
	cr_assert(!pthread_create(&writer, NULL, write_records, NULL));
	while (!writer_id)
		usleep(100);
	watch = (struct rs_watch){ .fd = (int)syscall(SYS_perf_event_open, &attr, writer_id, -1, -1,
						      0),
				   .ready = note_ready };
	require(watch.fd >= 0, "needs perf events");
	page = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, watch.fd, 0);
	cr_assert_neq(page, MAP_FAILED);
}

static void end_writer(void)
{
	wanted_records = -1;
	pthread_join(writer, NULL);
}

static void watch_stop_and_hang_up(int (*create)(struct rs_engine **))
{
	set_up(create);
	stays_watched = true;
	start_watching();
	for (int i = 1; i <= 3; i++) {
		stays_watched = i < 3;
		write_record();
		while (calls < i)
			wait_for_news();
	}
	write_record();
	for (int i = 0; i < 3; i++)
		cr_assert(!engine->ops->wait(engine, 10 * RS_MILLISECOND));
	cr_assert_eq(calls, 3);
	stays_watched = true;
	start_watching();
	end_writer();
	while (!hang_ups)
		wait_for_news();
	for (int i = 0; i < 3; i++)
		cr_assert(!engine->ops->wait(engine, 10 * RS_MILLISECOND));
	cr_assert_eq(hang_ups, 1);
	engine->ops->destroy(engine);
}

Test(engine, io_uring_reports_each_record_while_it_watches_and_one_hang_up)
{
	watch_stop_and_hang_up(rs_uring_engine_create);
}

Test(engine, epoll_reports_each_record_while_it_watches_and_one_hang_up)
{
	watch_stop_and_hang_up(rs_sync_engine_create);
}

Test(engine, io_uring_starts_its_poll_before_the_caller_reads_the_ring)
{
	set_up(rs_uring_engine_create);
	write_record();
	start_watching();
	cr_assert_eq(poll(&(struct pollfd){ .fd = watch.fd, .events = POLLIN }, 1, 0), 0);
	end_writer();
	engine->ops->destroy(engine);
}

static void race_with_records(int (*create)(struct rs_engine **))
{
	set_up(create);
	for (uint64_t seed = 1, end = rs_now(CLOCK_MONOTONIC) + RS_SECOND;
	     rs_now(CLOCK_MONOTONIC) < end;) {
		wanted_records += 1 + (int)(seeded_next(&seed) % 3);
		for (;; wait_for_news()) {
			const uint64_t due =
				rs_now(CLOCK_MONOTONIC) + seeded_next(&seed) % LONGEST_DELAY;

			while (rs_now(CLOCK_MONOTONIC) < due)
				;
			start_watching();
			if (ring_has_all())
				break;
		}
	}
	end_writer();
	engine->ops->destroy(engine);
}

Test(engine, io_uring_misses_no_record_that_comes_as_a_watch_starts)
{
	race_with_records(rs_uring_engine_create);
}

Test(engine, epoll_misses_no_record_that_comes_as_a_watch_starts)
{
	race_with_records(rs_sync_engine_create);
}

#define MANY 300

static struct rs_watch many[MANY];
static int calls_of[MANY];

static void count_call(struct rs_watch *ready, bool hung_up)
{
	cr_assert(!hung_up && ++calls < 100 * MANY, "the reports have no end");
	calls_of[ready - many]++;
}

/* As in the benchmark, nobody reads these fds, so a poll that starts again completes at once. */
Test(engine, io_uring_comes_to_rest_after_more_reports_than_its_queue_holds)
{
	require(!rs_uring_engine_create(&engine), "needs io_uring");
	for (size_t i = 0; i < MANY; i++) {
		many[i] = (struct rs_watch){ .fd = eventfd(1, EFD_CLOEXEC), .ready = count_call };
		cr_assert(!engine->ops->watch(engine, &many[i]));
	}
	for (int round = 0; round < 2; round++) {
		for (int quiet = 0; quiet < 10;) {
			const int before = calls;

			cr_assert(!engine->ops->wait(engine, RS_MILLISECOND));
			quiet = calls == before ? quiet + 1 : 0;
		}
		for (size_t i = 0; i < MANY; i++) {
			cr_assert_gt(calls_of[i], 0, "fd %zu in round %d", i, round);
			calls_of[i] = 0;
			cr_assert(!eventfd_write(many[i].fd, 1));
		}
	}
	engine->ops->destroy(engine);
}
