#include "core/base/loop.h"

#include "core/base/thread.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

#define EVENTS_AT_ONCE 16

struct rs_loop_entry {
	struct rs_loop_entry *next;
	int fd;
	bool is_timer;
	rs_loop_handler *handler; /* NULL once forgotten */
	void *context;
};

int rs_loop_init(struct rs_loop *loop)
{
	*loop = (struct rs_loop){ .epoll = epoll_create1(EPOLL_CLOEXEC) };
	return loop->epoll < 0 ? -errno : 0;
}

static void free_forgotten(struct rs_loop *loop)
{
	for (struct rs_loop_entry **link = &loop->entries; *link;) {
		struct rs_loop_entry *entry = *link;

		if (entry->handler) {
			link = &entry->next;
			continue;
		}
		*link = entry->next;
		if (entry->is_timer)
			close(entry->fd);
		free(entry);
	}
}

void rs_loop_deinit(struct rs_loop *loop)
{
	for (struct rs_loop_entry *entry = loop->entries; entry; entry = entry->next)
		entry->handler = NULL;
	free_forgotten(loop);
	rs_close(&loop->epoll);
}

int rs_loop_watch(struct rs_loop *loop, int fd, rs_loop_handler *handler, void *context)
{
	struct rs_loop_entry *entry = malloc(sizeof(*entry));
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = entry };

	if (!entry)
		return -ENOMEM;
	if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, fd, &event)) {
		const int result = -errno;

		free(entry);
		return result;
	}
	*entry = (struct rs_loop_entry){
		.next = loop->entries, .fd = fd, .handler = handler, .context = context
	};
	loop->entries = entry;
	return 0;
}

void rs_loop_forget(struct rs_loop *loop, int fd)
{
	epoll_ctl(loop->epoll, EPOLL_CTL_DEL, fd, NULL);
	/* Freed after the turn, which may still hold an event for it. */
	for (struct rs_loop_entry *entry = loop->entries; entry; entry = entry->next)
		if (entry->fd == fd)
			entry->handler = NULL;
}

static struct timespec timespec_of(uint64_t nanoseconds)
{
	return (struct timespec){ (time_t)(nanoseconds / RS_SECOND),
				  (long)(nanoseconds % RS_SECOND) };
}

int rs_loop_set_timer(int timer, uint64_t time, uint64_t interval)
{
	const struct itimerspec setting = { .it_interval = timespec_of(interval),
					    .it_value = timespec_of(time) };

	return timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL) ? -errno : 0;
}

int rs_loop_add_timer(struct rs_loop *loop, uint64_t time, uint64_t interval,
		      rs_loop_handler *handler, void *context)
{
	const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);

	if (timer < 0)
		return -errno;
	int result = rs_loop_set_timer(timer, time, interval);

	if (result || (result = rs_loop_watch(loop, timer, handler, context))) {
		close(timer);
		return result;
	}
	loop->entries->is_timer = true;
	return timer;
}

static void dispatch(struct rs_loop *loop, int timeout)
{
	struct epoll_event events[EVENTS_AT_ONCE];
	const int count = epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, timeout);

	for (int i = 0; i < count; i++) {
		const struct rs_loop_entry *entry = events[i].data.ptr;
		uint64_t expirations;

		if (entry->handler &&
		    (!entry->is_timer || read(entry->fd, &expirations, sizeof(expirations)) > 0))
			entry->handler(entry->context);
	}
	free_forgotten(loop);
}

void rs_loop_turn(struct rs_loop *loop)
{
	dispatch(loop, -1);
}

void rs_loop_poll(struct rs_loop *loop)
{
	dispatch(loop, 0);
}

struct side_job {
	int (*job)(void *context);
	void *context;
	int result;
	int doorbell;
	bool done;
};

static void *run_job(void *argument)
{
	struct side_job *side = argument;

	side->result = side->job(side->context);
	eventfd_write(side->doorbell, 1);
	return NULL;
}

static void job_done(void *context)
{
	((struct side_job *)context)->done = true;
}

int rs_loop_run_on_thread(struct rs_loop *loop, int (*job)(void *context), void *context)
{
	RS_AUTO_CLOSE int doorbell = eventfd(0, EFD_CLOEXEC);
	struct side_job side = { .job = job, .context = context, .doorbell = doorbell };
	pthread_t thread;

	/* The job has to happen even when fds or threads have run out. */
	if (doorbell < 0 || rs_thread_start(&thread, "rs-finish", run_job, &side))
		return job(context);
	if (!rs_loop_watch(loop, doorbell, job_done, &side))
		while (!side.done)
			rs_loop_turn(loop);
	rs_loop_forget(loop, doorbell);
	pthread_join(thread, NULL);
	return side.result;
}
