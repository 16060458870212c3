/*
 * maps-briefly FILE...: maps each file as code, a few microseconds after another task record, and
 * deletes it once somebody has opened it, or after half a second. Every fourth file follows a long
 * run of task records, as in a build.
 */
#include <fcntl.h>
#include <poll.h>
#include <stdint.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static uint64_t microseconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
	struct pollfd opened = { .fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .events = POLLIN };
	char events[4096];

	for (int i = 1; i < argc; i++) {
		const int fd = open(argv[i], O_RDONLY | O_CLOEXEC);

		for (int run = i % 4 ? 0 : 100; run > 0; run--)
			if (prctl(PR_SET_NAME, "routine") || usleep(100))
				return 1;
		while (read(opened.fd, events, sizeof(events)) > 0)
			;
		const int watch = inotify_add_watch(opened.fd, argv[i], IN_OPEN);

		if (fd < 0 || watch < 0 || prctl(PR_SET_NAME, argv[i]))
			return 1;
		for (const uint64_t end = microseconds() + (uint64_t)i % 75; microseconds() < end;)
			;
		void *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

		/* A watch that ended by itself, later, would pass for the next file's opening. */
		if (code == MAP_FAILED || poll(&opened, 1, 500) < 0 ||
		    inotify_rm_watch(opened.fd, watch) || usleep(10000) || munmap(code, 1) ||
		    close(fd) || unlink(argv[i]))
			return 1;
	}
	return 0;
}
