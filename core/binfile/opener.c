#include "core/binfile/opener.h"

#include "core/base/thread.h"
#include "core/binfile/mapped.h"

#include <stdatomic.h>

#define SILENCE (60 * RS_SECOND)

/* Whichever of its two threads lets go last frees it. */
struct attempt {
	atomic_int holders;
	int fd;
	struct rs_build_id id;
	struct rs_mmap_record mapping;
	char path[];
};

static void let_go(struct attempt *attempt)
{
	if (--attempt->holders)
		return;
	rs_close(&attempt->fd);
	free(attempt);
}

static void *run(void *argument)
{
	struct attempt *attempt = argument;

	attempt->fd = rs_open_mapped(&attempt->mapping, &attempt->id);
	let_go(attempt);
	return NULL;
}

static int open_aside(const struct rs_mmap_record *mapping, int seconds, struct rs_build_id *id)
{
	const size_t path_size = strlen(mapping->path) + 1;
	struct attempt *attempt = malloc(sizeof(*attempt) + path_size);
	pthread_t thread;

	if (!attempt)
		return -ENOMEM;
	*attempt = (struct attempt){ .holders = 2, .mapping = *mapping };
	attempt->mapping.path = memcpy(attempt->path, mapping->path, path_size);
	int result = rs_thread_start(&thread, "rs-opener", run, attempt);

	if (result) {
		free(attempt);
		return result;
	}
	if (!rs_threads_join_within(&thread, 1, seconds)) {
		let_go(attempt);
		return -ETIMEDOUT;
	}
	*id = attempt->id;
	result = attempt->fd;
	free(attempt);
	return result;
}

int rs_opener_open(struct rs_opener *opener, const struct rs_mmap_record *mapping, int seconds,
		   struct rs_build_id *id)
{
	const uint64_t now = rs_now(CLOCK_MONOTONIC);
	struct rs_silent_device *unused = NULL;

	for (size_t i = 0; i < RS_COUNT(opener->silent); i++) {
		struct rs_silent_device *device = &opener->silent[i];

		if (device->until <= now)
			unused = device;
		else if (device->major == mapping->major && device->minor == mapping->minor)
			return -EBUSY;
	}
	const int result = unused ? open_aside(mapping, seconds, id) : -EBUSY;

	if (result == -ETIMEDOUT)
		*unused =
			(struct rs_silent_device){ mapping->major, mapping->minor, now + SILENCE };
	return result;
}
