/* Joins the options for all events with each event's own terms. */
#include "core/events/batching.h"
#include "core/events/privileges.h"
#include "core/events/rate.h"
#include "core/events/registers.h"
#include "core/events/terms.h"
#include "core/events/test_open.h"
#include "core/format/header.h"

#define DEFAULT_FREQUENCY 4000
#define DEFAULT_STACK_SIZE 8192

#define LBR_CALL_STACK                                                                             \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS |   \
	 PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_HW_INDEX)

static bool chosen(enum rs_choice choice, bool otherwise)
{
	return choice == RS_CHOICE_DEFAULT ? otherwise : choice == RS_CHOICE_YES;
}

/* What every event has, so that any of them can share a ring or a file with any other. */
static void set_basics(struct perf_event_attr *attr, const struct rs_sampling *sampling,
		       const struct rs_event_scope *scope)
{
	attr->sample_type |=
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	if (!scope->per_thread)
		attr->sample_type |= PERF_SAMPLE_CPU;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->use_clockid = sampling->has_clock && !sampling->no_clock;
	attr->clockid = attr->use_clockid ? sampling->clock : 0;
	attr->inherit = !sampling->no_inherit && !scope->per_thread && !scope->cpu_wide;
	attr->disabled = 1;
	attr->enable_on_exec = scope->enable_on_exec && !scope->start_disabled;
}

static void set_rate(struct rs_event *event, const struct rs_sampling *sampling)
{
	const struct rs_event_terms *terms = &event->terms;
	struct perf_event_attr *attr = &event->attr;
	const bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
	const bool has_option = sampling->frequency || sampling->period;
	const bool own =
		(terms->frequency || terms->period) && !(terms->rate_is_default && has_option);
	uint64_t frequency = own ? terms->frequency : sampling->frequency;
	const uint64_t period = own ? terms->period : sampling->period;

	if (!frequency && !period && !is_tracepoint && attr->type != PERF_TYPE_BREAKPOINT)
		frequency = DEFAULT_FREQUENCY;
	attr->freq = frequency != 0;
	attr->sample_period = sampling->no_samples ? 0 : frequency ?: period ?: 1;
	/* A tracepoint that records its period samples every occurrence, whatever -c says. */
	if (chosen(sampling->sample_period, frequency || (is_tracepoint && !own && period <= 1)))
		attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static void set_fields(struct rs_event *event, const struct rs_sampling *sampling)
{
	struct perf_event_attr *attr = &event->attr;

	attr->sample_type |= sampling->fields;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW;
	if (attr->sample_type & PERF_SAMPLE_RAW)
		attr->sample_type |= PERF_SAMPLE_CPU;
	if (sampling->addresses)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	if (sampling->cgroups)
		attr->sample_type |= PERF_SAMPLE_CGROUP;
	attr->wakeup_events = sampling->no_buffering;
	attr->sample_regs_user = sampling->user_registers;
	attr->sample_regs_intr = sampling->interrupt_registers;
	attr->branch_sample_type = event->terms.branches == RS_CHOICE_DEFAULT
					   ? sampling->branch_filter
					   : event->terms.branch_filter;
}

/* Sets the sample_type bits for the registers, stack dump and branches that the attr asks for. */
static void set_dump_bits(struct perf_event_attr *attr)
{
	attr->sample_type |= (attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0) |
			     (attr->sample_regs_intr ? PERF_SAMPLE_REGS_INTR : 0) |
			     (attr->sample_stack_user ? PERF_SAMPLE_STACK_USER : 0) |
			     (attr->branch_sample_type ? PERF_SAMPLE_BRANCH_STACK : 0);
}

static struct rs_call_graph call_graph_of(const struct rs_event *event,
					  const struct rs_sampling *sampling)
{
	struct rs_call_graph graph = event->terms.call_graph;

	graph.mode = graph.mode ?: sampling->call_graph.mode;
	if (!graph.mode)
		graph.mode = graph.max_stack ? RS_CALL_GRAPH_FP : RS_CALL_GRAPH_NONE;
	graph.stack_size = graph.stack_size ?: sampling->call_graph.stack_size ?: DEFAULT_STACK_SIZE;
	graph.max_stack = graph.max_stack ?: sampling->call_graph.max_stack;
	return graph;
}

static int set_call_graph(struct rs_event *event, const struct rs_sampling *sampling,
			  struct ringspool_error *error)
{
	const struct rs_call_graph graph = call_graph_of(event, sampling);
	const bool traces_functions =
		event->tracepoint && !strcmp(event->tracepoint, "ftrace:function");
	struct perf_event_attr *attr = &event->attr;

	/*
	 * ftrace:function fires inside page faults, so the kernel refuses it with user call chains.
	 */
	attr->exclude_callchain_user = traces_functions;
	if (graph.mode == RS_CALL_GRAPH_NONE)
		return 0;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = graph.max_stack;
	attr->exclude_callchain_user |= sampling->kernel_callchains;
	attr->exclude_callchain_kernel = sampling->user_callchains;
	if (graph.mode == RS_CALL_GRAPH_FP) {
		attr->sample_regs_user |= rs_registers.return_address;
	} else if (graph.mode == RS_CALL_GRAPH_LBR) {
		if (attr->branch_sample_type)
			return rs_refuse(error, "--call-graph lbr needs the branch records for "
						"itself. Leave out -b and -j, or use fp or dwarf.");
		attr->branch_sample_type = LBR_CALL_STACK;
	} else if (!traces_functions) {
		if (!rs_registers.general)
			return rs_fail(error, -EOPNOTSUPP,
				       "DWARF stacks need x86-64 or aarch64. Use --call-graph fp.");
		/* perf's unwinder needs the mappings of data, which come with these. Ours does not.
		 */
		if (!sampling->unwound)
			attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
		attr->sample_regs_user |=
			attr->sample_regs_user ? rs_registers.unwinding : rs_registers.general;
		attr->sample_stack_user = graph.stack_size;
		attr->exclude_callchain_user = 1;
	}
	return 0;
}

static void set_levels(struct rs_event *event, const struct rs_sampling *sampling)
{
	if (sampling->all_user || sampling->all_kernel) {
		event->attr.exclude_kernel = sampling->all_user;
		event->attr.exclude_user = sampling->all_kernel;
		event->terms.levels_named = true;
	}
}

static void set_reading(struct rs_event *event, const struct rs_sampling *sampling, bool in_group,
			bool has_counter)
{
	struct perf_event_attr *attr = &event->attr;

	if (sampling->thread_counts) {
		attr->inherit_stat = 1;
		attr->read_format |= RS_READ_TIMES;
	}
	if (!event->terms.sample_read)
		return;
	attr->sample_type |= PERF_SAMPLE_READ;
	attr->read_format |= in_group ? PERF_FORMAT_GROUP : 0;
	/* The times tell whether the counters were multiplexed. */
	if (sampling->running_time || has_counter)
		attr->read_format |= RS_READ_TIMES;
	/* Kernels before 6.12 refuse it. */
	if (attr->inherit &&
	    rs_test_open_plain(&(struct perf_event_attr){
		    .inherit = 1, .sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID }))
		attr->inherit = 0;
}

static void join_leader(struct rs_event *member, const struct rs_event *leader)
{
	struct perf_event_attr *attr = &member->attr;

	attr->disabled = attr->enable_on_exec = attr->pinned = attr->exclusive = 0;
	if (!leader->terms.sample_read)
		return;
	attr->inherit = leader->attr.inherit;
	/* Readers present its counts as samples, in the leader's layout. */
	attr->sample_type |= leader->attr.sample_type;
	attr->sample_regs_user |= leader->attr.sample_regs_user;
	attr->sample_stack_user = attr->sample_stack_user ?: leader->attr.sample_stack_user;
	attr->branch_sample_type = attr->branch_sample_type ?: leader->attr.branch_sample_type;
	/* It only counts, unless the user gave it a rate of its own. */
	if (member->terms.rate_is_default || !(member->terms.frequency || member->terms.period)) {
		attr->freq = 0;
		attr->sample_period = 0;
	}
}

static void set_ring(struct rs_event *event, bool overwrite)
{
	event->ring = overwrite ? RS_RING_OVERWRITE : RS_RING_SAMPLES;
	event->attr.write_backward = overwrite;
}

static bool group_needs_counter(const struct rs_events *events, size_t leader)
{
	for (size_t i = leader; i < events->count && events->list[i].leader == leader; i++)
		if (rs_needs_counter(&events->list[i].attr))
			return true;
	return false;
}

static int configure_named(struct rs_events *events, size_t index,
			   const struct rs_sampling *options, const struct rs_event_scope *scope,
			   struct ringspool_error *error)
{
	struct rs_event *event = &events->list[index];
	const bool is_trigger = event->ring == RS_RING_TRIGGER;
	const bool in_group =
		event->leader != index || (index + 1 < events->count && event[1].leader == index);
	/* A trigger fires at each occurrence, and nothing of it is kept. */
	const struct rs_sampling *sampling =
		is_trigger ? &(struct rs_sampling){ .period = 1 } : options;

	set_basics(&event->attr, options, scope);
	event->attr.inherit =
		chosen(event->terms.inherit, event->attr.inherit) && !scope->per_thread;
	event->attr.wakeup_events = sampling->no_buffering;
	if (event->terms.most_precise)
		event->attr.precise_ip = 3;
	if (!is_trigger)
		set_ring(event, chosen(event->terms.overwrite, sampling->overwrite));
	set_rate(event, sampling);
	set_fields(event, sampling);
	set_levels(event, sampling);
	set_reading(event, sampling, in_group, group_needs_counter(events, event->leader));
	const int result = set_call_graph(event, sampling, error);

	if (event->leader != index)
		join_leader(event, &events->list[event->leader]);
	set_dump_bits(&event->attr);
	return result;
}

static bool is_top_down(const struct rs_event *event)
{
	return strstr(event->name, "slots") || strstr(event->name, "topdown-");
}

/* The slots event must lead a top-down group, and cannot sample. The next other event does. */
static void move_top_down_rates(struct rs_events *events)
{
	for (size_t i = 0; i < events->count; i++) {
		struct rs_event *member = &events->list[i], *leader = &events->list[member->leader];

		if (!leader->terms.sample_read || !leader->attr.sample_period ||
		    !is_top_down(leader) || is_top_down(member))
			continue;
		if (!member->attr.sample_period) {
			member->attr.freq = leader->attr.freq;
			member->attr.sample_period = leader->attr.sample_period;
		}
		leader->attr.freq = 0;
		leader->attr.sample_period = 0;
	}
}

/*
 * A wake-up occurs in whatever task is running then, so only a recording of whole CPUs sees them
 * all. Without them, the wait for a CPU after a wake-up counts as blocked, which the report then
 * says.
 */
static int add_wakeups(struct rs_events *events)
{
	struct ringspool_error ignored;

	if ((rs_paranoia() >= 0 && !rs_has_perfmon()) || !rs_in_host_pid_namespace())
		return 0;
	const int result = rs_events_parse(
		events, "sched:sched_wakeup/period=1,call-graph=no,name=" RS_WAKEUP_EVENT "/",
		false, &ignored);

	return result == -ENOMEM ? result : 0;
}

/* Waits are measured in time, so the time on the CPU that goes with them comes from a clock. */
static int add_off_cpu(struct rs_events *events, bool with_clock, struct ringspool_error *error)
{
	/*
	 * A context switch occurs in the kernel, so there would be no samples without that level.
	 */
	return (with_clock ? rs_events_parse(events, "cpu-clock", false, error) : 0)
		       ?: rs_events_parse(events,
					  "context-switches/period=1,name=" RS_OFF_CPU_EVENT "/ku",
					  false, error);
}

static int add_default(struct rs_events *events, struct ringspool_error *error)
{
	const int result = rs_events_parse(events, "cycles", false, error);

	for (size_t i = events->latest; i < events->count && !result; i++)
		rs_modifiers_apply(&events->list[i], "P", true, NULL);
	return result;
}

/* An event that never samples, and that any user who may record at all may open. */
static struct rs_event *add_dummy(struct rs_events *events, const char *name,
				  const struct rs_sampling *sampling,
				  const struct rs_event_scope *scope)
{
	struct rs_event *event = rs_events_append(events);

	if (!event || rs_event_set_name(event, NULL, "%s", name))
		return NULL;
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_DUMMY;
	event->attr.sample_period = 1;
	event->attr.exclude_kernel = event->attr.exclude_hv = 1;
	event->terms.levels_named = true;
	set_basics(&event->attr, sampling, scope);
	return event;
}

/* Switch records are as frequent as samples, so they share their ring and are enabled with them. */
static int add_switch_tracker(struct rs_events *events, const struct rs_sampling *sampling,
			      const struct rs_event_scope *scope)
{
	struct rs_event *event = add_dummy(events, "dummy/switch-events/u", sampling, scope);

	if (!event)
		return -ENOMEM;
	event->attr.context_switch = 1;
	set_ring(event, sampling->overwrite);
	return 0;
}

static int add_task_tracker(struct rs_events *events, const struct rs_sampling *sampling,
			    const struct rs_event_scope *scope)
{
	struct rs_event *event = add_dummy(events, "dummy:u", sampling, scope);

	if (!event)
		return -ENOMEM;
	struct perf_event_attr *attr = &event->attr;

	event->ring = RS_RING_TASKS;
	attr->enable_on_exec = scope->enable_on_exec;
	attr->task = attr->comm = attr->comm_exec = attr->mmap = attr->mmap2 = attr->ksymbol = 1;
	attr->build_id = !sampling->no_build_ids;
	attr->namespaces = sampling->namespaces;
	attr->cgroup = sampling->cgroups;
	attr->mmap_data = sampling->data_mappings;
	for (const struct rs_event *other = events->list; other < event; other++) {
		attr->mmap_data |= !!(other->attr.sample_type & PERF_SAMPLE_ADDR);
		attr->inherit |= other->attr.inherit;
	}
	return 0;
}

static size_t count_recorded(const struct rs_events *events)
{
	size_t count = 0;

	for (size_t i = 0; i < events->count; i++)
		count += events->list[i].ring != RS_RING_TRIGGER;
	return count;
}

/* Keeps the order otherwise, and with it each member's distance from its leader. */
static int move_triggers_last(struct rs_events *events)
{
	struct rs_event *sorted = calloc(events->count, sizeof(*sorted));
	size_t recorded = 0, triggers = count_recorded(events);

	if (!sorted)
		return -ENOMEM;
	for (size_t i = 0; i < events->count; i++) {
		const struct rs_event *event = &events->list[i];
		const size_t place = event->ring == RS_RING_TRIGGER ? triggers++ : recorded++;

		sorted[place] = *event;
		sorted[place].leader = place - (i - event->leader);
	}
	free(events->list);
	events->list = sorted;
	events->capacity = events->count;
	return 0;
}

static int make_one_group(struct rs_events *events, struct ringspool_error *error)
{
	for (size_t i = count_recorded(events); i--;) {
		if (events->list[i].has_cpus && i)
			return rs_refuse(error,
					 "--group cannot join '%.200s', which exists on some CPUs "
					 "only. Use braces: -e '{cycles,instructions}'.",
					 events->list[i].name);
		events->list[i].leader = 0;
		events->list[i].has_cpus = events->list[0].has_cpus;
		events->list[i].cpus = events->list[0].cpus;
	}
	return 0;
}

/* Readers parse a synthesized record's trailer with any event's attr. */
static void agree_on_trailer(struct rs_events *events)
{
	uint64_t cpu = 0;

	for (size_t i = 0; i < events->count; i++)
		cpu |= events->list[i].attr.sample_type & PERF_SAMPLE_CPU;
	for (size_t i = 0; i < events->count; i++)
		events->list[i].attr.sample_type |= cpu;
}

static void note_inherited_reads(const struct rs_events *events, const struct rs_notices *notices)
{
	for (size_t i = 0; i < events->count; i++) {
		if (events->list[i].terms.sample_read && events->list[i].attr.inherit) {
			rs_notify(
				notices, RS_NOTICE_INFO,
				"events with :S follow new threads here, and perf before 6.12 "
				"mixes up their counts. Use ringspool report, or record with -i.");
			return;
		}
		if (events->list[i].terms.sample_read) {
			rs_notify(notices, RS_NOTICE_INFO,
				  "events with :S do not follow new threads and child processes. "
				  "Use -a to include them, or -i to say that this is meant.");
			return;
		}
	}
}

int rs_events_configure(struct rs_events *events, const struct rs_sampling *sampling,
			const struct rs_event_scope *scope, const struct rs_notices *notices,
			struct ringspool_error *error)
{
	int result = sampling->off_cpu        ? add_off_cpu(events, !count_recorded(events), error)
		     : count_recorded(events) ? 0
					      : add_default(events, error);

	if (!result && ((sampling->off_cpu && scope->cpu_wide && add_wakeups(events)) ||
			move_triggers_last(events)))
		return rs_out_of_memory(error);
	if (!result && sampling->one_group)
		result = make_one_group(events, error);
	for (size_t i = 0; i < events->count && !result; i++)
		result = configure_named(events, i, sampling, scope, error);
	if (result)
		return result;
	move_top_down_rates(events);
	if (((sampling->switch_events || sampling->off_cpu) &&
	     add_switch_tracker(events, sampling, scope)) ||
	    add_task_tracker(events, sampling, scope) || move_triggers_last(events))
		return rs_out_of_memory(error);
	agree_on_trailer(events);
	events->clock_named = sampling->has_clock || sampling->no_clock;
	rs_events_choose_clock(events);
	if (!scope->cpu_wide && !scope->per_thread && !sampling->no_inherit)
		note_inherited_reads(events, notices);
	events->strict_frequency = sampling->strict_frequency;
	result = rs_events_limit_rate(events, notices, error);
	return result < 0 ? result : 0;
}
