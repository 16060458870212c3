/* Small macros and inline helpers that every file may use. */
#ifndef RS_BASE_COMMON_H
#define RS_BASE_COMMON_H

#include <ctype.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define RS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RS_PRINTF(string, first) __attribute__((format(printf, string, first)))
#define RS_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Checks an invariant, in every build. It prints nothing, since a library must not. */
#define rs_assert(condition) ((condition) ? (void)0 : __builtin_trap())

#define RS_KIB UINT64_C(1024)
#define RS_MIB (1024 * RS_KIB)
#define RS_GIB (1024 * RS_MIB)
#define RS_MILLISECOND UINT64_C(1000000)
#define RS_SECOND UINT64_C(1000000000)

static inline uint64_t rs_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t rs_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline uint64_t rs_round_down(uint64_t value, uint64_t unit)
{
	return value & ~(unit - 1);
}

static inline uint64_t rs_round_up(uint64_t value, uint64_t unit)
{
	return rs_round_down(value + unit - 1, unit);
}

static inline bool rs_starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* No-break spaces too, which come with text that was copied from a page. */
static inline const char *rs_skip_spaces(const char *at)
{
	while (isspace((unsigned char)*at) || rs_starts_with(at, "\u00a0"))
		at += isspace((unsigned char)*at) ? 1 : strlen("\u00a0");
	return at;
}

/* The earliest and the latest of some times. Zeroed means that there are none. */
struct rs_time_bounds {
	uint64_t first, last;
};

/* A time of 0 is left out. */
static inline void rs_time_bounds_add(struct rs_time_bounds *range, uint64_t time)
{
	if (time && (!range->first || time < range->first))
		range->first = time;
	range->last = rs_max(range->last, time);
}

static inline void rs_time_bounds_join(struct rs_time_bounds *range, struct rs_time_bounds other)
{
	rs_time_bounds_add(range, other.first);
	rs_time_bounds_add(range, other.last);
}

/* Nanoseconds on `clock`. */
static inline uint64_t rs_now(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * RS_SECOND + (uint64_t)now.tv_nsec;
}

/* Closes *fd unless it is negative, and leaves -1 there. Keeps errno. */
static inline void rs_close(int *fd)
{
	const int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

/* Scope cleanup for a local fd. */
#define RS_AUTO_CLOSE __attribute__((cleanup(rs_close)))

#endif
