/* The list of events, and their filters. */
#include "core/events/events.h"

#include <stdarg.h>
#include <stdio.h>

struct rs_event *rs_events_append(struct rs_events *events)
{
	if (rs_array_reserve(&events->list, &events->capacity, events->count + 1,
			     sizeof(*events->list)))
		return NULL;
	events->list[events->count] = (struct rs_event){
		.attr.size = PERF_ATTR_SIZE_VER7,
		.leader = events->count,
	};
	return &events->list[events->count++];
}

int rs_event_set_name(struct rs_event *event, struct ringspool_error *error, const char *format,
		      ...)
{
	va_list arguments;
	char *name;

	va_start(arguments, format);
	const int length = vasprintf(&name, format, arguments);
	va_end(arguments);
	if (length < 0)
		return rs_out_of_memory(error);
	free(event->name);
	event->name = name;
	return 0;
}

static int require_tracepoints(const struct rs_events *events, const char *option,
			       struct ringspool_error *error)
{
	if (events->latest == events->count)
		return rs_refuse(error, "%s applies to the tracepoints before it. Put it after -e.",
				 option);
	for (size_t i = events->latest; i < events->count; i++)
		if (events->list[i].attr.type != PERF_TYPE_TRACEPOINT)
			return rs_refuse(error,
					 "%s applies to tracepoints, and '%.200s' is none. Put it "
					 "after an -e that names only tracepoints.",
					 option, events->list[i].name);
	return 0;
}

int rs_events_filter(struct rs_events *events, const char *filter, struct ringspool_error *error)
{
	if (require_tracepoints(events, "--filter", error))
		return -EINVAL;
	if (!filter[strspn(filter, " \t\r\n")])
		return rs_refuse(error, "--filter is empty. Give a test such as 'prev_pid != 0'.");
	for (size_t i = events->latest; i < events->count; i++) {
		struct rs_event *event = &events->list[i];
		char *joined;

		if ((event->filter ? asprintf(&joined, "(%s) && (%s)", event->filter, filter)
				   : asprintf(&joined, "%s", filter)) < 0)
			return rs_out_of_memory(error);
		free(event->filter);
		event->filter = joined;
	}
	return 0;
}

int rs_events_exclude_self(struct rs_events *events, struct ringspool_error *error)
{
	if (require_tracepoints(events, "--exclude-perf", error))
		return -EINVAL;
	for (size_t i = events->latest; i < events->count; i++)
		events->list[i].exclude_self = true;
	return 0;
}

void rs_events_deinit(struct rs_events *events)
{
	for (size_t i = 0; i < events->count; i++) {
		free(events->list[i].name);
		free(events->list[i].filter);
		free(events->list[i].tracepoint);
	}
	free(events->list);
	*events = (struct rs_events){ 0 };
}
