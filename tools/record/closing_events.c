#include "tools/record/closing_events.h"

#include "tools/common/terminal.h"
#include "tools/record/process_tree.h"

#define SHORT_RUN (50 * RS_MILLISECOND)
#define MOST_NAMES 5

static bool has_fault(const struct rs_event_status *event)
{
	return event->outcome == RS_EVENT_HAD_NO_COUNTER ||
	       event->outcome == RS_EVENT_HAD_NO_INTERRUPT;
}

bool record_events_fell_short(const struct rs_record_status *status)
{
	bool fault = rs_multiplexed_percent(status->counters) > 0;

	for (size_t i = 0; i < status->event_count; i++)
		fault |= has_fault(&status->events[i]);
	return fault;
}

static void say_multiplexing(const struct rs_record_status *status)
{
	const struct rs_event_status *worst = NULL;

	for (size_t i = 0; i < status->event_count; i++)
		if (status->events[i].times.running &&
		    rs_multiplexed_percent(status->events[i].times) >
			    (worst ? rs_multiplexed_percent(worst->times) : 0))
			worst = &status->events[i];
	if (worst)
		rs_notify(&terminal_notices, RS_NOTICE_WARNING,
			  "the counters were multiplexed: '%s' had none for %.3g%% of its time, "
			  "and took no samples meanwhile. Record fewer hardware events at once, or "
			  "stop what else uses counters, such as the NMI watchdog.",
			  worst->name, rs_multiplexed_percent(worst->times));
}

static void say_outcome(const struct rs_record_status *status, enum rs_event_outcome outcome,
			const char *cause)
{
	RS_AUTO_BUFFER struct rs_buffer names = { 0 };
	const struct rs_event_status *last = NULL;
	size_t count = 0;

	for (size_t i = 0; i < status->event_count; i++) {
		if (status->events[i].outcome != outcome)
			continue;
		last = &status->events[i];
		if (count++ < MOST_NAMES)
			rs_buffer_printf(&names, "%s'%s'", count > 1 ? ", " : "", last->name);
	}
	if (count > MOST_NAMES)
		rs_buffer_printf(&names, " and %zu more that ringspool stats lists",
				 count - MOST_NAMES);
	if (last && !names.failed)
		rs_notify(&terminal_notices, has_fault(last) ? RS_NOTICE_WARNING : RS_NOTICE_INFO,
			  "%s never fired, %s.", (const char *)names.data, cause);
}

static bool occurs_in_kernel_only(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
		attr->config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

static const char *cause_of_no_samples(const struct rs_record_config *config,
				       const struct rs_record_status *status)
{
	if (!status->ever_enabled)
		return "the events were never enabled. Shorten -D, or send 'enable' through "
		       "--control";
	if (config->sampling.off_cpu && status->elapsed >= SHORT_RUN && !config->target.has_cpus &&
	    (config->target.pid_count || config->target.tid_count))
		return "the target never ran, so its waits have no stacks. Record for longer, or "
		       "add --tree for its children";
	if (config->target.has_cpus || (config->threads && strchr(config->threads, '/')))
		return "the target may not have run on the monitored CPUs. Check -C and --threads";
	for (size_t i = 0; i < config->events->count; i++) {
		const struct rs_event *event = &config->events->list[i];

		if (event->tracepoint)
			return "the events did not occur in the target. Check their names and "
			       "--filter";
		if (occurs_in_kernel_only(&event->attr) && event->attr.exclude_kernel)
			return "the events occur in the kernel, which was not sampled. Run as "
			       "root, or set the sysctl kernel.perf_event_paranoid=1";
	}
	for (size_t i = 0; i < config->target.pid_count; i++)
		if (record_has_other_children(&config->target, config->target.pids[i]))
			return "the process was idle, and -p leaves out the children that it "
			       "already had. Add --tree";
	if (status->elapsed < SHORT_RUN)
		return "it ended before the first one was due. Record for longer, or raise -F";
	return "the target was idle, or the events did not occur. Raise -F, or lower -c";
}

void record_closing_say_events(const struct rs_record_config *config,
			       const struct rs_record_status *status)
{
	if (status->end == RS_END_FAILURE || config->sampling.no_samples)
		return;
	say_multiplexing(status);
	say_outcome(status, RS_EVENT_HAD_NO_COUNTER,
		    "for want of a counter. Make groups smaller, pin fewer events, or stop what "
		    "else uses counters, such as the NMI watchdog");
	say_outcome(status, RS_EVENT_HAD_NO_INTERRUPT,
		    "though the count went on. Some virtual machines deliver no counter's "
		    "interrupt: use -e cpu-clock there. With many short tasks, lower -c");
	if (status->counts.samples || status->counts.lost_samples) {
		say_outcome(status, RS_EVENT_DID_NOT_OCCUR,
			    "since the kernel counted no occurrence");
		say_outcome(status, RS_EVENT_TOO_RARE,
			    "since no whole period went by. Lower -c, or raise -F");
	} else if (!record_events_fell_short(status)) {
		rs_notify(&terminal_notices, RS_NOTICE_WARNING, "there are no samples: %s.",
			  cause_of_no_samples(config, status));
	}
}
