/* Drops optional features that the kernel refuses, each only if a test shows it to be the cause. */
#include "core/events/batching.h"
#include "core/events/rate.h"
#include "core/events/terms.h"
#include "core/events/test_open.h"

struct step {
	struct rs_events *events;
	struct rs_event *event;
	struct rs_refusal refusal;
	const struct rs_notices *notices;
};

struct newer_feature {
	struct perf_event_attr bits;
	uint64_t older_field; /* a PERF_SAMPLE_* bit that takes its place */
	const char *what;
};

static const struct newer_feature newer_features[] = {
	{ { .read_format = PERF_FORMAT_LOST }, 0, "exact counts of lost samples (Linux 6.0)" },
	{ { .build_id = 1 }, 0, "build ids in mapping records (Linux 5.12)" },
	{ { .sample_type = PERF_SAMPLE_WEIGHT_STRUCT },
	  PERF_SAMPLE_WEIGHT,
	  "weights in several parts (Linux 5.12)" },
	{ { .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX },
	  0,
	  "the hardware's index of branch records (Linux 5.7)" },
	{ { .ksymbol = 1 }, 0, "records of new kernel symbols (Linux 5.1)" },
};

static bool kernel_lacks(const struct newer_feature *feature)
{
	struct perf_event_attr extra = feature->bits;

	/* The kernel looks at the kinds of branch only if branches are sampled. */
	if (extra.branch_sample_type) {
		extra.sample_type = PERF_SAMPLE_BRANCH_STACK;
		extra.branch_sample_type |= PERF_SAMPLE_BRANCH_ANY;
	}
	return rs_test_open_plain(&extra) == -EINVAL &&
	       !rs_test_open_plain(&(struct perf_event_attr){ 0 });
}

static bool drop_newer_feature(const struct step *step)
{
	for (size_t i = 0; i < RS_COUNT(newer_features); i++) {
		const struct newer_feature *feature = &newer_features[i];

		if (!rs_attr_has_any(&step->event->attr, &feature->bits) || !kernel_lacks(feature))
			continue;
		for (size_t j = 0; j < step->events->count; j++) {
			struct perf_event_attr *attr = &step->events->list[j].attr;

			if (rs_attr_has_any(attr, &feature->bits))
				attr->sample_type |= feature->older_field;
			rs_attr_clear(attr, &feature->bits);
		}
		rs_notify(step->notices, RS_NOTICE_DETAIL, "this kernel lacks %s.", feature->what);
		return true;
	}
	return false;
}

/* Returns whether that changed the attr. Levels that the user named stay as they are. */
static bool confine_to_user(struct perf_event_attr *attr, bool levels_named)
{
	const struct perf_event_attr before = *attr;

	if (!levels_named)
		attr->exclude_kernel = attr->exclude_hv = 1;
	if (attr->exclude_kernel && (attr->sample_type & PERF_SAMPLE_CALLCHAIN))
		attr->exclude_callchain_kernel = 1;
	return attr->exclude_kernel != before.exclude_kernel ||
	       attr->exclude_callchain_kernel != before.exclude_callchain_kernel;
}

/* Adds the modifier, as perf does. Without the memory for that, the old name still serves. */
static void name_as_user_only(struct rs_event *event)
{
	const char *colon = strrchr(event->name, ':');
	const bool has_modifiers =
		strchr(event->name, '/') || (colon && rs_modifiers_valid(colon + 1));

	if (!event->terms.renamed && !event->tracepoint)
		rs_event_set_name(event, NULL, "%s%s", event->name, has_modifiers ? "u" : ":u");
}

static bool leave_out_kernel(const struct step *step)
{
	struct perf_event_attr attr = step->event->attr;
	bool narrowed = false;

	if (!confine_to_user(&attr, step->event->terms.levels_named) ||
	    !rs_is_denial(rs_test_open(&step->refusal, step->event->attr)) ||
	    rs_is_denial(rs_test_open(&step->refusal, attr)))
		return false;
	for (size_t i = 0; i < step->events->count; i++) {
		struct rs_event *event = &step->events->list[i];
		const bool had_kernel = !event->attr.exclude_kernel;

		confine_to_user(&event->attr, event->terms.levels_named);
		if (had_kernel && event->attr.exclude_kernel) {
			name_as_user_only(event);
			narrowed = true;
		}
	}
	if (narrowed)
		rs_notify(step->notices, RS_NOTICE_INFO,
			  "recording user space only. The kernel too needs CAP_PERFMON, or: sudo "
			  "sysctl kernel.perf_event_paranoid=1");
	return true;
}

static bool cannot_sample(int code)
{
	return code == -ENOENT || code == -ENODEV || code == -ENXIO || code == -EOPNOTSUPP;
}

/* Only if plain cycles cannot be sampled, so that a refused option is reported and not hidden. */
static bool use_cpu_clock(const struct step *step)
{
	struct rs_event *event = step->event;
	const struct perf_event_attr plain_cycles = {
		.size = PERF_ATTR_SIZE_VER7,
		.sample_period = 1000000,
		.exclude_kernel = event->attr.exclude_kernel,
		.exclude_hv = event->attr.exclude_hv,
	};
	struct perf_event_attr on_host = plain_cycles;

	on_host.exclude_guest = 1;

	if (event->attr.type != PERF_TYPE_HARDWARE ||
	    event->attr.config != PERF_COUNT_HW_CPU_CYCLES || event->attr.branch_sample_type ||
	    !cannot_sample(rs_test_open(&step->refusal, plain_cycles)) ||
	    !rs_test_open(&step->refusal, on_host))
		return false;
	if (!event->terms.renamed &&
	    rs_event_set_name(event, NULL, "cpu-clock%s", event->name + strcspn(event->name, ":/")))
		return false;
	rs_notify(step->notices, event->terms.most_precise ? RS_NOTICE_DETAIL : RS_NOTICE_INFO,
		  "this machine cannot sample cycles, so cpu-clock takes their place.");
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
	event->attr.precise_ip = 0;
	event->terms.most_precise = false;
	return true;
}

/* Goes straight to the best precision that works, and keeps it if none does. */
static bool lower_precision(const struct step *step)
{
	struct perf_event_attr attr = step->event->attr;

	if (!step->event->terms.most_precise || !attr.precise_ip)
		return false;
	/* If it opens alone, the objection is to its company, and only a real try can tell. */
	if (!rs_test_open(&step->refusal, attr)) {
		step->event->attr.precise_ip--;
		return true;
	}
	while (attr.precise_ip) {
		attr.precise_ip--;
		if (!rs_test_open(&step->refusal, attr) ||
		    !rs_test_open_in_group(&step->refusal, attr)) {
			step->event->attr = attr;
			return true;
		}
	}
	return false;
}

/* Some PMUs, such as Apple's, count only if guests are left out. */
static bool leave_out_guests(const struct step *step)
{
	struct perf_event_attr attr = step->event->attr;

	if (step->event->terms.guests_named || !rs_test_open(&step->refusal, attr))
		return false;
	attr.exclude_guest = 1;
	while (rs_test_open(&step->refusal, attr)) {
		if (!step->event->terms.most_precise || !attr.precise_ip)
			return false;
		attr.precise_ip--;
	}
	step->event->attr = attr;
	step->event->terms.guests_named = true;
	return true;
}

/* The same event on another kind of core of a hybrid CPU, or NULL. */
static const struct rs_event *twin_of(const struct step *step)
{
	const char *own = strchr(step->event->name, '/');

	for (size_t i = 0; own && step->event->has_cpus && i < step->events->count; i++) {
		const struct rs_event *other = &step->events->list[i];
		const char *slash = strchr(other->name, '/');

		if (other != step->event && other->has_cpus && slash && !strcmp(slash, own))
			return other;
	}
	return NULL;
}

/* The event keeps its place in the list, as a dummy that never samples. */
static bool leave_out_core_kind(const struct step *step)
{
	struct rs_event *event = step->event;
	const struct rs_event *twin = twin_of(step);
	struct rs_refusal on_twin = step->refusal;

	if (!(on_twin.event = twin) || step->refusal.leader || rs_test_open(&on_twin, twin->attr))
		return false;
	rs_notify(step->notices, RS_NOTICE_WARNING,
		  "CPUs %s lack '%s', so only the others are sampled for it.",
		  rs_cpumask_format(&event->cpus).text, event->name);
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = PERF_COUNT_SW_DUMMY;
	event->attr.precise_ip = 0;
	return !rs_event_set_name(event, NULL, "%s", "dummy");
}

static bool break_weak_group(const struct step *step)
{
	const struct rs_event *leader = step->refusal.leader;
	const size_t first = step->event->leader;

	if (!leader || !step->event->terms.weak_group || leader->terms.sample_read ||
	    rs_test_open(&step->refusal, step->event->attr))
		return false;
	for (size_t i = first; i < step->events->count && step->events->list[i].leader == first;
	     i++) {
		struct rs_event *member = &step->events->list[i];

		member->leader = i;
		member->attr.disabled = 1;
		member->attr.enable_on_exec = leader->attr.enable_on_exec;
	}
	rs_notify(step->notices, RS_NOTICE_INFO,
		  "the weak group of '%s' does not fit together, so its events run apart.",
		  leader->name);
	return true;
}

bool rs_events_step_down(struct rs_events *events, size_t index, int code,
			 const struct rs_event_scope *scope, const struct rs_notices *notices,
			 struct ringspool_error *error)
{
	struct rs_event *event = &events->list[index];
	const struct step step = {
		.events = events,
		.event = event,
		.refusal = { .event = event,
			     .leader = event->leader == index ? NULL : &events->list[event->leader],
			     .scope = scope,
			     .code = -abs(code) },
		.notices = notices,
	};

	code = step.refusal.code;
	if (code == -EINVAL) {
		/* The kernel lowers its limit by itself when samples take too long. */
		const int lowered = rs_events_limit_rate(events, notices, error);

		if (lowered)
			return lowered > 0;
		if (drop_newer_feature(&step))
			return true;
	}
	if (rs_is_denial(code) && leave_out_kernel(&step))
		return true;
	if ((code == -EINVAL || cannot_sample(code)) &&
	    (use_cpu_clock(&step) || break_weak_group(&step) || lower_precision(&step) ||
	     leave_out_guests(&step) || leave_out_core_kind(&step))) {
		rs_events_choose_clock(events);
		return true;
	}
	rs_refusal_explain(&step.refusal, error);
	return false;
}
