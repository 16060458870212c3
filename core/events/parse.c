/*
 * The grammar of -e:
 *
 *   list  = item {"," item}
 *   item  = event | [label] "{" event {"," event} "}" [":" modifiers]
 *   event = name [":" modifiers] | name "/" terms "/" [[":"] modifiers]
 */
#include "core/base/keywords.h"
#include "core/events/generic.h"
#include "core/events/lookup.h"
#include "core/events/terms.h"

#include <ctype.h>
#include <stdio.h>

#define MOST_TEXT 4096 /* for one event, which bounds every name made from it */

static bool is_breakpoint(const char *text)
{
	return rs_starts_with(text + strspn(text, " \t\r\n{"), "mem:");
}

/* False for the slash in mem:0x1000/8, which comes before a length. */
static bool opens_terms(const char *event, const char *at)
{
	return *at == '/' && !(is_breakpoint(event) && isdigit((unsigned char)at[1]));
}

/* The slash that closes the terms, or the end of the text. */
static const char *terms_end(const char *at)
{
	for (bool quoted = false; *at && (quoted || *at != '/'); at++)
		quoted ^= *at == '\'';
	return at;
}

/* Up to the first comma or brace that is outside terms. */
static size_t event_length(const char *text)
{
	const char *at = text;

	for (; *at && !strchr(",{}", *at); at++)
		if (opens_terms(text, at) && !*(at = terms_end(at + 1)))
			break;
	return (size_t)(at - text);
}

/*
 * Cuts "name:modifiers" in two. What follows a generic name can be nothing but modifiers, and what
 * follows a system is a tracepoint, even one that is spelled like them, such as probe:up.
 */
static const char *cut_modifiers(struct rs_lookup *lookup, char *name)
{
	char *colon = strrchr(name, ':');
	struct perf_event_attr attr;

	if (!colon)
		return "";
	*colon = '\0';
	if (rs_generic_event(name, &attr))
		return colon + 1;
	if (colon[1] && rs_modifiers_valid(colon + 1) &&
	    (strchr(name, ':') || !rs_lookup_is_system(lookup, name)))
		return colon + 1;
	*colon = ':';
	return "";
}

static int split_event(struct rs_lookup *lookup, char *copy, struct rs_event_text *text)
{
	char *slash = copy;

	while (*slash && !opens_terms(copy, slash))
		slash++;
	text->name = copy;
	if (!*slash) {
		text->modifiers = cut_modifiers(lookup, copy);
		return 0;
	}
	char *end = (char *)terms_end(slash + 1);

	if (!*end)
		return rs_refuse(lookup->error,
				 "its terms need a closing slash, as in cycles/period=1000/.");
	*slash = *end = '\0';
	text->terms = slash + 1;
	text->modifiers = end[1] ? end + 1 + (end[1] == ':') : cut_modifiers(lookup, copy);
	return 0;
}

/* `group` is the index that the leader of the event's group has or will have, or SIZE_MAX. */
static int parse_event(struct rs_lookup *lookup, const char *start, size_t length, size_t group)
{
	struct rs_events *events = lookup->events;
	struct ringspool_error *error = lookup->error;
	char whole[MOST_TEXT], pieces[MOST_TEXT];
	const size_t first = events->count;

	if (length >= MOST_TEXT)
		return rs_refuse(error, "an event's text is at most %d bytes.", MOST_TEXT - 1);
	memcpy(whole, start, length);
	whole[length] = '\0';
	struct rs_event_text text = { .whole = rs_trim(whole) };

	if (!*text.whole)
		return rs_refuse(error, "an event's name is missing. Give one such as cpu-clock.");
	memcpy(pieces, text.whole, strlen(text.whole) + 1);
	int result = split_event(lookup, pieces, &text) ?: rs_lookup_event(lookup, &text);

	for (size_t i = first; i < events->count && !result; i++)
		result = rs_modifiers_apply(&events->list[i], text.modifiers,
					    group == SIZE_MAX || group == i, error);
	if (result && error)
		rs_error_set(error, result, error->usage, "event '%.200s': %s", text.whole,
			     error->message);
	return result;
}

/* A member can be opened only on a CPU where its leader is, so all share the CPUs of each. */
static void share_cpus(struct rs_event *group, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		if (!group[i].has_cpus)
			continue;
		if (group->has_cpus)
			rs_cpumask_and(&group->cpus, &group[i].cpus);
		else
			group->cpus = group[i].cpus;
		group->has_cpus = true;
	}
	for (size_t i = 1; i < count; i++) {
		group[i].has_cpus = group->has_cpus;
		group[i].cpus = group->cpus;
	}
}

/* `text` is what follows the closing brace. */
static int finish_group(struct rs_lookup *lookup, size_t first, const char *text, size_t length)
{
	struct rs_events *events = lookup->events;
	char copy[32] = "";

	memcpy(copy, text, rs_min(length, sizeof(copy) - 1));
	const char *modifiers = rs_trim(copy);

	modifiers += *modifiers == ':';
	for (size_t i = first; i < events->count; i++) {
		if (rs_modifiers_apply(&events->list[i], modifiers, i == first, lookup->error))
			return -EINVAL;
		events->list[i].leader = first;
	}
	if (first == events->count)
		return 0;
	const struct rs_event *leader = &events->list[first];

	share_cpus(&events->list[first], events->count - first);
	if (leader->has_cpus && !rs_cpumask_count(&leader->cpus))
		return rs_refuse(lookup->error,
				 "the events in the group of '%.200s' have no CPU in common. Make "
				 "one group for each PMU.",
				 leader->name);
	return 0;
}

/* As in perf, a word before a group's brace is a label. An event there has lost its comma. */
static bool is_label(const char *text, size_t length)
{
	struct perf_event_attr attr;
	char copy[MOST_TEXT];

	snprintf(copy, sizeof(copy), "%.*s", (int)length, text);
	const char *word = rs_trim(copy);

	return !strpbrk(word, ":/ ") && !rs_generic_event(word, &attr);
}

/* Parses the item at `text` and sets *end to the comma or NUL after it. */
static int parse_item(struct rs_lookup *lookup, const char *text, const char **end)
{
	const size_t first = lookup->events->count;
	size_t length = event_length(text);
	const char *at = text + length;

	if (*at != '{' && *at != '}') {
		*end = at;
		return parse_event(lookup, text, length, SIZE_MAX);
	}
	if (*at == '{' && !is_label(text, length))
		return rs_refuse(lookup->error, "'%.200s': put a comma before the group.", text);
	for (bool more = *at == '{'; more; more = *at == ',') {
		length = event_length(++at);
		if (at[length] == '{')
			return rs_refuse(lookup->error, "'%.200s': groups cannot nest.", text);
		const int result = parse_event(lookup, at, length, first);

		if (result)
			return result;
		at += length;
	}
	if (*at != '}' || at == text + event_length(text))
		return rs_refuse(lookup->error,
				 "'%.200s': the braces do not pair up. Write a group in quotes: "
				 "'{cycles,instructions}'.",
				 text);
	*end = strchrnul(++at, ',');
	return finish_group(lookup, first, at, (size_t)(*end - at));
}

/* On a hybrid machine, an item that uses counters is repeated for each kind of core. */
static int parse_item_for_all_cores(struct rs_lookup *lookup, const char *text, const char **end)
{
	struct rs_pmu pmu;
	int result;

	lookup->core_kind = 0;
	lookup->used_core_kind = false;
	do
		result = parse_item(lookup, text, end);
	while (!result && lookup->used_core_kind && rs_pmu_hybrid(++lookup->core_kind, &pmu));
	return result;
}

int rs_events_parse(struct rs_events *events, const char *text, bool trigger,
		    struct ringspool_error *error)
{
	struct rs_lookup lookup = { .events = events, .tracefs = -1, .error = error };
	int result;

	events->latest = events->count;
	do
		result = parse_item_for_all_cores(&lookup, text, &text);
	while (!result && *text++);
	rs_close(&lookup.tracefs);
	for (size_t i = events->latest; i < events->count; i++)
		events->list[i].ring = trigger ? RS_RING_TRIGGER : RS_RING_SAMPLES;
	return result;
}
