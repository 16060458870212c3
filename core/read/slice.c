#include "core/read/slice.h"

#include "core/base/units.h"
#include "core/format/features.h"
#include "core/read/scan.h"

#include <ctype.h>

#define LAST_PREFIX "last:"
#define WHOLE (100 * RS_SECOND) /* percentages are read like seconds, to nine places */

static const struct rs_time_range no_time = { UINT64_MAX, 0 };

static int refuse_times(const char *text, struct ringspool_error *error)
{
	return rs_refuse(error,
			 "--time cannot be '%.100s'. Give seconds (12.5,13), shares (10%%/2 or "
			 "0%%-10%%), a time of day (14:03:00,14:03:10) or last:10s.",
			 text);
}

static int add_range(struct rs_slice *slice, struct rs_time_range range,
		     struct ringspool_error *error)
{
	if (slice->range_count == RS_SLICE_MOST_RANGES)
		return rs_refuse(error, "--time takes at most %d ranges.", RS_SLICE_MOST_RANGES);
	slice->ranges[slice->range_count++] = range;
	return 0;
}

static bool starts_with_space(const char *at)
{
	return rs_skip_spaces(at) != at;
}

static bool take_sign(const char **at, char sign)
{
	const char *next = rs_skip_spaces(*at);

	if (*next != sign)
		return false;
	*at = next + 1;
	return true;
}

/* A decimal point and its digits, if they are there, in billionths. */
static uint64_t take_fraction(const char **at)
{
	uint64_t fraction = 0;

	if (**at != '.')
		return 0;
	++*at;
	for (uint64_t unit = RS_SECOND / 10; isdigit((unsigned char)**at); ++*at, unit /= 10)
		fraction += (uint64_t)(**at - '0') * unit;
	return fraction;
}

/* Exact, where a double would lose the last digits of a long uptime. */
static bool take_billionths(const char **at, uint64_t *value)
{
	const char *start = rs_skip_spaces(*at);
	char *end;

	if (!isdigit((unsigned char)start[*start == '.']))
		return false;
	const uint64_t whole = strtoull(start, &end, 10);

	if (whole >= UINT64_MAX / RS_SECOND)
		return false;
	*at = end;
	*value = whole * RS_SECOND + take_fraction(at);
	return true;
}

static int parse_seconds(struct rs_slice *slice, const char *text, struct ringspool_error *error)
{
	const bool several = strchr(text, ',') != strrchr(text, ',');
	int result = 0;

	for (const char *at = text; !result && *at; at = rs_skip_spaces(at)) {
		struct rs_time_range range = { 0 };
		const bool has_first = take_billionths(&at, &range.first);
		const bool has_comma = take_sign(&at, ',');

		if (has_comma && !(several && starts_with_space(at)))
			take_billionths(&at, &range.last);
		if (has_comma ? *at && !starts_with_space(at)
			      : !has_first || slice->range_count || *rs_skip_spaces(at))
			return refuse_times(text, error);
		if (!range.last)
			range.last = UINT64_MAX;
		if (range.first > range.last)
			return rs_refuse(error, "--time %.100s ends before it starts.", text);
		result = add_range(slice, range, error);
	}
	return result;
}

struct span_finder {
	_Alignas(64) struct rs_time_range span;
};

static int widen_span(void *context, const struct rs_record *record)
{
	struct rs_time_range *span = context;

	if (record->header.type == PERF_RECORD_SAMPLE && record->where.time) {
		span->first = rs_min(span->first, record->where.time);
		span->last = rs_max(span->last, record->where.time);
	}
	return 0;
}

int rs_reader_find_time_range(struct rs_reader *reader, struct rs_time_range *span,
			      struct ringspool_error *error)
{
	struct span_finder finders[RS_SCAN_MOST_THREADS];
	void *contexts[RS_SCAN_MOST_THREADS];
	struct rs_sample_times stated;

	if (rs_reader_finished(reader) &&
	    rs_feature_sample_times(rs_reader_header(reader), &stated) && stated.first &&
	    stated.first <= stated.last) {
		*span = (struct rs_time_range){ stated.first, stated.last };
		return 0;
	}
	for (size_t i = 0; i < RS_COUNT(finders); i++) {
		finders[i].span = no_time;
		contexts[i] = &finders[i].span;
	}
	int result = rs_reader_save_pipe(reader, error);

	if (!result)
		result = rs_scan(reader, widen_span, contexts, rs_scan_threads(reader), error);
	*span = no_time;
	for (size_t i = 0; i < RS_COUNT(finders); i++) {
		span->first = rs_min(span->first, finders[i].span.first);
		span->last = rs_max(span->last, finders[i].span.last);
	}
	span->first = rs_min(span->first, span->last);
	return result;
}

static bool take_percentage(const char **at, uint64_t *value)
{
	return take_billionths(at, value) && take_sign(at, '%') && *value <= WHOLE;
}

/* One of 10%, 10%/2 and 10%-20%. */
static bool take_share(const char **at, struct rs_time_range *share)
{
	uint64_t size, number = RS_SECOND;

	if (!take_percentage(at, &size))
		return false;
	if (take_sign(at, '-')) {
		share->first = size;
		return take_percentage(at, &share->last) && share->first < share->last;
	}
	if (take_sign(at, '/') && !take_billionths(at, &number))
		return false;
	if (!size || !number || number % RS_SECOND || number / RS_SECOND > WHOLE / size)
		return false;
	share->last = size * (number / RS_SECOND);
	share->first = share->last - size;
	return true;
}

static uint64_t time_at(struct rs_time_range span, uint64_t share)
{
	return span.first +
	       (uint64_t)((long double)(span.last - span.first) * share / WHOLE + 0.5L);
}

static int parse_shares(struct rs_slice *slice, const struct rs_slice_source *source,
			const char *text, struct ringspool_error *error)
{
	struct rs_time_range share, span;
	const char *at = text;
	int result;

	do {
		result = take_share(&at, &share) ? add_range(slice, share, error)
						 : refuse_times(text, error);
	} while (!result && take_sign(&at, ','));
	if (!result)
		result = *rs_skip_spaces(at) ? refuse_times(text, error)
					     : source->find_span(source->context, &span, error);
	for (size_t i = 0; !result && i < slice->range_count; i++) {
		share = slice->ranges[i];
		const uint64_t first = time_at(span, share.first);
		/* Neighbouring shares have no sample in common. */
		const uint64_t last = time_at(span, share.last);

		slice->ranges[i] =
			(struct rs_time_range){ first, last - (last && share.last < WHOLE) };
	}
	return result;
}

static int parse_last(struct rs_slice *slice, const struct rs_slice_source *source,
		      const char *text, struct ringspool_error *error)
{
	struct rs_time_range span;
	uint64_t length;
	int result = rs_parse_duration("--time last", text + strlen(LAST_PREFIX), RS_SECOND,
				       &length, error);

	if (!result)
		result = source->find_span(source->context, &span, error);
	if (result)
		return result;
	return add_range(
		slice, (struct rs_time_range){ span.last - rs_min(length, span.last), UINT64_MAX },
		error);
}

/* One end of a range on the wall clock. */
struct moment {
	bool given;
	bool dated;
	bool zoned; /* calendar.tm_gmtoff holds its zone */
	struct tm calendar;
	uint64_t nanoseconds;
};

static void take_moment(const char **at, struct moment *moment)
{
	struct tm *calendar = &moment->calendar;
	const char *start = *at;
	const char *next = strptime(start, "%Y-%m-%d", calendar);

	moment->dated = next;
	if (next)
		start = next + (*next == 'T');
	next = strptime(start, "%H:%M", calendar);
	moment->given = next;
	if (!next)
		return;
	*at = next;
	next = strptime(next, ":%S", calendar);
	if (!next)
		return;
	*at = next;
	moment->nanoseconds = take_fraction(at);
	/* Only in the full form, as stats prints it: 14:03-14:05 is not a time in a far zone. */
	next = moment->dated ? strptime(*at, "%z", calendar) : NULL;
	moment->zoned = next;
	if (next)
		*at = next;
}

/* strptime takes 31 days in any month. */
static bool is_on_calendar(const struct moment *moment)
{
	struct tm date = { .tm_year = moment->calendar.tm_year,
			   .tm_mon = moment->calendar.tm_mon,
			   .tm_mday = moment->calendar.tm_mday };

	timegm(&date);
	return !moment->dated || date.tm_mon == moment->calendar.tm_mon;
}

/* The moment on the recording's clock. One without a date falls `days` after the date of `near`. */
static uint64_t time_of(const struct moment *moment, const struct rs_clock_data *clock,
			uint64_t near, int days)
{
	const uint64_t shift = clock->wall_time - clock->clock_time;
	const time_t seconds = (time_t)((near + shift) / RS_SECOND);
	struct tm calendar = moment->calendar;

	if (!moment->dated && localtime_r(&seconds, &calendar)) {
		calendar.tm_mday += days;
		calendar.tm_hour = moment->calendar.tm_hour;
		calendar.tm_min = moment->calendar.tm_min;
		calendar.tm_sec = moment->calendar.tm_sec;
	}
	calendar.tm_isdst = -1;
	const time_t wall =
		moment->zoned ? timegm(&calendar) - moment->calendar.tm_gmtoff : mktime(&calendar);
	const long double time = (long double)wall * RS_SECOND + moment->nanoseconds -
				 clock->wall_time + clock->clock_time;

	return time <= 0 ? 0 : time >= UINT64_MAX ? UINT64_MAX : (uint64_t)time;
}

static struct rs_time_range range_on_day(const struct moment *from, const struct moment *to,
					 const struct rs_clock_data *clock, uint64_t near, int days)
{
	struct rs_time_range range = { 0, UINT64_MAX };

	if (from->given)
		range.first = time_of(from, clock, near, days);
	if (from->dated) {
		near = range.first;
		days = 0;
	}
	if (to->given)
		range.last = time_of(to, clock, near, days);
	if (range.last < range.first) /* it runs past midnight */
		range.last = time_of(to, clock, near, days + 1);
	return range;
}

/* How far apart they are; 0 if they overlap. */
static uint64_t gap_between(struct rs_time_range a, struct rs_time_range b)
{
	const uint64_t first = rs_max(a.first, b.first), last = rs_min(a.last, b.last);

	return first > last ? first - last : 0;
}

/* The range on the first day when it meets the recording, or else comes nearest to it. */
static struct rs_time_range nearest_range(const struct moment *from, const struct moment *to,
					  const struct rs_clock_data *clock,
					  struct rs_time_range span)
{
	struct rs_time_range best = no_time;
	uint64_t least_gap = UINT64_MAX;

	for (int days = -1; days <= 1; days++) {
		const struct rs_time_range range = range_on_day(from, to, clock, span.first, days);
		const struct rs_time_range given = { from->given ? range.first : range.last,
						     to->given ? range.last : range.first };
		/* An end of 0 was before the clock began, by an unknown time. */
		const uint64_t gap = given.last ? gap_between(given, span) : UINT64_MAX - 1;

		if (gap < least_gap) {
			least_gap = gap;
			best = range;
		}
	}
	return best;
}

static int parse_time_of_day(struct rs_slice *slice, const struct rs_slice_source *source,
			     const char *text, struct ringspool_error *error)
{
	struct moment from = { 0 }, to = { 0 };
	struct rs_clock_data clock;
	struct rs_time_range span;
	const char *at = text;

	take_moment(&at, &from);
	if (take_sign(&at, ','))
		take_moment(&at, &to);
	if (*rs_skip_spaces(at))
		return refuse_times(text, error);
	if (!is_on_calendar(&from) || !is_on_calendar(&to))
		return rs_refuse(error, "--time %.100s has a date that does not exist.", text);
	if (from.given && to.given && from.zoned != to.zoned)
		return rs_refuse(
			error,
			"--time %.100s gives a zone for only one end. Write both ends alike.",
			text);
	if (!rs_feature_clock_data(source->header, &clock))
		return rs_fail(
			error, -ENODATA,
			"this recording does not tie its clock to the time of day. Record "
			"with -k monotonic, or give --time in seconds, shares or as last:10s.");
	const int result = source->find_span(source->context, &span, error);

	if (result)
		return result;
	const struct rs_time_range range = nearest_range(&from, &to, &clock, span);

	if (range.first > range.last)
		return rs_refuse(error, "--time %.100s ends before it starts.", text);
	return add_range(slice, range, error);
}

static int parse_times(struct rs_slice *slice, const struct rs_slice_source *source,
		       const char *text, struct ringspool_error *error)
{
	text = rs_skip_spaces(text);
	if (!*text)
		return refuse_times(text, error);
	if (!strncasecmp(text, LAST_PREFIX, strlen(LAST_PREFIX)))
		return parse_last(slice, source, text, error);
	if (strchr(text, ':'))
		return parse_time_of_day(slice, source, text, error);
	if (strchr(text, '%'))
		return parse_shares(slice, source, text, error);
	return parse_seconds(slice, text, error);
}

static int parse_cpus(struct rs_slice *slice, const struct rs_header *header, const char *text,
		      struct ringspool_error *error)
{
	const int result = rs_cpumask_parse(&slice->cpus, text, error);

	if (result)
		return result;
	if (!rs_cpumask_count(&slice->cpus))
		return rs_refuse(error, "--cpu needs a list of CPUs, such as 0-3,8.");
	slice->by_cpu = true;
	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].attr.sample_type & PERF_SAMPLE_CPU)
			return 0;
	return rs_fail(error, -ENODATA,
		       "--cpu cannot be used: these samples do not say which CPU they are from. "
		       "Record with --sample-cpu.");
}

int rs_slice_init_from(struct rs_slice *slice, const struct rs_slice_source *source,
		       const char *cpus, const char *times, struct ringspool_error *error)
{
	*slice = (struct rs_slice){ 0 };
	const int result = cpus ? parse_cpus(slice, source->header, cpus, error) : 0;

	return result || !times ? result : parse_times(slice, source, times, error);
}

static int find_readers_span(void *reader, struct rs_time_range *span,
			     struct ringspool_error *error)
{
	return rs_reader_find_time_range(reader, span, error);
}

int rs_slice_init(struct rs_slice *slice, struct rs_reader *reader, const char *cpus,
		  const char *times, struct ringspool_error *error)
{
	const struct rs_slice_source source = { rs_reader_header(reader), find_readers_span,
						reader };

	return rs_slice_init_from(slice, &source, cpus, times, error);
}

void rs_slice_warn_of_no_samples(const struct rs_slice *slice, const struct rs_notices *notices)
{
	if (!rs_slice_is_everything(slice))
		rs_notify(notices, RS_NOTICE_WARNING,
			  "no sample is in that slice. ringspool stats shows the recording's "
			  "times and CPUs.");
}
