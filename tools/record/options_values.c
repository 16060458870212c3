#include "tools/record/options_values.h"

#include "core/base/units.h"
#include "core/events/registers.h"
#include "core/synth/synth.h"
#include "tools/common/command.h"
#include "tools/common/terminal.h"

#include <pwd.h>

#define BLANKS " \t\r\n"

struct io_keywords record_io_keywords(void)
{
	struct io_keywords keywords = { 0 };

	for (enum rs_io_path path = RS_IO_AUTO; path <= RS_IO_SYNC; path++)
		keywords.table[path] = (struct rs_keyword){ rs_io_path_name(path), 1U << path };
	return keywords;
}

int record_parse_count(const char *option, const char *text, uint64_t *count,
		       struct ringspool_error *error)
{
	int64_t value;

	if (rs_parse_integer(option, text, 1, INT64_MAX, &value, NULL))
		return rs_refuse(error, "%s: '%.100s' is not a whole number above 0.", option,
				 text);
	*count = (uint64_t)value;
	return 0;
}

static bool is_bare_number(const char *text)
{
	return !text[strspn(text, "0123456789." BLANKS)];
}

int record_parse_ring_size(const char *text, uint64_t *bytes, struct ringspool_error *error)
{
	const uint64_t page = (uint64_t)getpagesize();
	uint64_t size;

	if (strchr(text, ','))
		return rs_refuse(error,
				 "-m: in '%.100s', what follows the comma would size an AUX area, "
				 "which is not supported. Give one size, such as 8M.",
				 text);
	const bool in_pages = is_bare_number(text);
	const int result = in_pages ? record_parse_count("-m", text, &size, error)
				    : rs_parse_size("-m", text, &size, error);

	if (result)
		return result;
	if (!size || size > RS_MOST_RING_SIZE / (in_pages ? page : 1))
		return rs_refuse(
			error,
			"-m: a ring holds from one page to %s, not '%.100s'%s. Give a size "
			"such as 8M.",
			rs_format_size(RS_MOST_RING_SIZE).text, text, in_pages ? " pages" : "");
	for (*bytes = page; *bytes < size * (in_pages ? page : 1);)
		*bytes *= 2;
	return 0;
}

int record_parse_switch(const char *text, struct rs_output_config *output,
			struct ringspool_error *error)
{
	static const struct rs_keyword signals[] = { { "signal", 0 },
						     { "SIGUSR2", 0 },
						     { NULL, 0 } };
	uint64_t size = 0, time = 0;

	if (!*text || rs_keyword_find(signals, text, strlen(text))) {
		output->switch_on_signal = true;
		return 0;
	}
	if (!is_bare_number(text)) {
		rs_parse_size("", text, &size, NULL);
		rs_parse_duration("", text, 0, &time, NULL);
	}
	/* Only m is a unit of both. As in perf, its case decides. */
	if (size && (!time || strchr(text, 'M')))
		output->switch_size = size;
	else if (time)
		output->switch_time = time;
	else
		return rs_refuse(error,
				 "--switch-output: '%.100s' is not signal, a size such as 500M or "
				 "1.5G, or a time such as 30s or 5m.",
				 text);
	return 0;
}

/* "START-END", or for the last one "START" alone. */
static bool parse_interval(char *text, bool last, struct rs_time_interval *interval)
{
	const char *start = strsep(&text, "-");

	interval->end = 0;
	if (rs_parse_duration("", start, RS_MILLISECOND, &interval->start, NULL))
		return false;
	if (!text)
		return last;
	return !rs_parse_duration("", text, RS_MILLISECOND, &interval->end, NULL) &&
	       interval->end > interval->start;
}

static bool parse_intervals(char *text, struct rs_buffer *intervals)
{
	struct rs_time_interval interval = { 0 };

	while (text) {
		const uint64_t earliest = interval.end;
		char *range = strsep(&text, ",");

		if (!parse_interval(range, !text, &interval) || interval.start < earliest)
			return false;
		rs_buffer_put(intervals, &interval, sizeof(interval));
	}
	return true;
}

int record_parse_delay(const char *text, bool *start_disabled, struct rs_buffer *intervals,
		       struct ringspool_error *error)
{
	int64_t whole;
	uint64_t delay;

	intervals->size = 0;
	*start_disabled = rs_parse_duration("-D", text, RS_MILLISECOND, &delay, NULL) || delay;
	if (!*start_disabled || !rs_parse_integer("-D", text, INT64_MIN, -1, &whole, NULL))
		return 0;
	char *copy = strdup(text);

	if (!copy)
		return rs_out_of_memory(error);
	const bool valid = parse_intervals(copy, intervals);

	free(copy);
	if (!valid)
		return rs_refuse(
			error,
			"-D: '%.100s' is not a delay such as 500 (milliseconds) or 2s, -1, "
			"or ranges in rising order such as 10-20,30-40.",
			text);
	return intervals->failed ? rs_out_of_memory(error) : 0;
}

static bool has_id(const struct rs_buffer *ids, pid_t id)
{
	for (size_t i = 0; i < ids->size / sizeof(id); i++)
		if (((const pid_t *)ids->data)[i] == id)
			return true;
	return false;
}

/* Blanks separate too, as in -p "$(pidof nginx)". */
int record_parse_task_ids(const char *option, const char *text, struct rs_buffer *ids,
			  struct ringspool_error *error)
{
	const char *at = text + strspn(text, "," BLANKS);

	do {
		const size_t length = strcspn(at, "," BLANKS);
		const long long number = strtoll(at, NULL, 10);
		const pid_t id = (pid_t)number;

		if (strspn(at, "0123456789") != length || number < 1 || number > INT32_MAX)
			return rs_refuse(
				error,
				"%s: '%.*s' is not an id. Give numbers, as in %s 1234,5678 "
				"or %s \"$(pgrep NAME)\".",
				option, (int)rs_min(length, 100), at, option, option);
		if (!has_id(ids, id))
			rs_buffer_put(ids, &id, sizeof(id));
		at += length + strspn(at + length, "," BLANKS);
	} while (*at);
	return ids->failed ? rs_out_of_memory(error) : 0;
}

int record_parse_user(const char *text, uid_t *uid, struct ringspool_error *error)
{
	const struct passwd *user = getpwnam(text);
	int64_t number;

	if (user)
		*uid = user->pw_uid;
	else if (!rs_parse_integer("-u", text, 0, UINT32_MAX - 1, &number, NULL))
		*uid = (uid_t)number;
	else
		return rs_refuse(
			error, "-u: there is no user '%.100s'. Give a login name or a uid.", text);
	return 0;
}

int record_parse_synth(const char *text, unsigned int *left_out, struct ringspool_error *error)
{
	enum {
		ALL = RS_SYNTH_TASKS | RS_SYNTH_MAPPINGS | RS_SYNTH_CGROUPS
	};
	static const struct rs_keyword parts[] = {
		{ "all", ALL },
		{ "no", 0 },
		{ "task", RS_SYNTH_TASKS },
		{ "mmap", RS_SYNTH_TASKS | RS_SYNTH_MAPPINGS },
		{ "cgroup", RS_SYNTH_CGROUPS },
		{ NULL, 0 },
	};
	uint64_t wanted;
	const int result = rs_keyword_parse_set("--synth", parts, text, &wanted, error);

	*left_out = ALL & ~(unsigned int)wanted;
	return result;
}

int record_parse_registers(const char *option, const char *text, uint64_t *mask,
			   struct ringspool_error *error)
{
	if (!rs_registers.general)
		return rs_refuse(error, "%s needs x86-64 or aarch64. Leave it out.", option);
	if (!*text) {
		*mask = rs_registers.general;
		return 0;
	}
	if (strcmp(text, "?") != 0)
		return rs_keyword_parse_set(option, rs_registers.names, text, mask, error);
	for (const struct rs_keyword *entry = rs_registers.names; entry->name; entry++)
		printf("%s%c", entry->name, entry[1].name ? ' ' : '\n');
	exit(terminal_finish(EXIT_OK));
}
