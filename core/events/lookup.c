#include "core/events/lookup.h"

#include "core/events/generic.h"
#include "core/events/terms.h"
#include "core/events/tracefs.h"
#include "core/events/vendor.h"

#include <ctype.h>
#include <fnmatch.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

#define NO_AUX "AUX area tracing is not supported. Use perf record."
#define NO_BPF "BPF events are not supported. Use perf record."
#define NO_MARKERS "SDT markers are not supported as such. Make a uprobe of it with perf probe."

#ifdef __aarch64__
#define EXECUTE_LENGTH HW_BREAKPOINT_LEN_4
#else
#define EXECUTE_LENGTH sizeof(long)
#endif

/* The state of one lookup, while each kind of event name is tried. */
struct query {
	struct rs_lookup *lookup;
	const struct rs_event_text *text;
	struct ringspool_error *error;
	bool known;
	size_t matching_pmus;
};

/* Why an event that perf knows is missing here, or NULL. */
static const char *why_unsupported(const char *name)
{
	static const struct {
		const char *pattern, *why;
	} kinds[] = {
		{ "intel_pt", NO_AUX }, { "intel_bts", NO_AUX }, { "cs_etm", NO_AUX },
		{ "arm_spe*", NO_AUX }, { "hisi_ptt*", NO_AUX }, { "bpf-output", NO_BPF },
		{ "%*", NO_MARKERS },
	};

	for (size_t i = 0; i < RS_COUNT(kinds); i++)
		if (!fnmatch(kinds[i].pattern, name, 0))
			return kinds[i].why;
	return NULL;
}

/* Adds an event of this type and config, under the name that was typed. */
static int add(struct query *query, const struct perf_event_attr *attr, struct rs_event **added)
{
	struct rs_event *event = *added = rs_events_append(query->lookup->events);

	if (!event)
		return rs_out_of_memory(query->error);
	query->known = true;
	event->attr = *attr;
	event->attr.size = PERF_ATTR_SIZE_VER7;
	return rs_event_set_name(event, query->error, "%s", query->text->whole);
}

static int apply_terms(const struct query *query, struct rs_event *event, const struct rs_pmu *pmu)
{
	return query->text->terms ? rs_terms_apply(event, pmu, query->text->terms, query->error)
				  : 0;
}

static int name_with_pmu(const struct query *query, struct rs_event *event,
			 const struct rs_pmu *pmu)
{
	const struct rs_event_text *text = query->text;

	return rs_event_set_name(event, query->error, "%s/%s%s%s/%s", pmu->name, text->name,
				 text->terms ? "," : "", text->terms ?: "", text->modifiers);
}

static int add_generic(struct query *query, const struct perf_event_attr *attr)
{
	struct rs_lookup *lookup = query->lookup;
	struct rs_event *event;
	struct rs_pmu pmu;
	int result = add(query, attr, &event);

	if (!result && attr->type != PERF_TYPE_SOFTWARE && rs_pmu_hybrid(lookup->core_kind, &pmu)) {
		lookup->used_core_kind = true;
		rs_event_set_pmu(event, &pmu);
		result = name_with_pmu(query, event, &pmu);
	}
	return result ?: apply_terms(query, event, NULL);
}

static int add_on_pmu(struct query *query, const struct rs_pmu *pmu, struct rs_event **event)
{
	const int result = add(query, &(struct perf_event_attr){ .type = pmu->type }, event);

	if (!result)
		(*event)->has_cpus = rs_pmu_cpus(pmu, &(*event)->cpus);
	return result;
}

static int add_pmu_event(struct query *query, const struct rs_pmu *pmu)
{
	struct rs_event *event;

	if (pmu->type == PERF_TYPE_TRACEPOINT)
		return rs_refuse(query->error, "name a tracepoint as SYSTEM:NAME.");
	if (!strcmp(pmu->name, "kprobe") || !strcmp(pmu->name, "uprobe"))
		return rs_refuse(query->error,
				 "create the probe with perf probe or in tracefs, and name it as "
				 "GROUP:NAME.");
	return add_on_pmu(query, pmu, &event) ?: apply_terms(query, event, pmu);
}

static int count_if_matching(void *context, const struct rs_pmu *pmu)
{
	struct query *query = context;

	query->matching_pmus += rs_pmu_matches(pmu, query->text->name);
	return 0;
}

static int add_if_matching(void *context, const struct rs_pmu *pmu)
{
	struct query *query = context;
	const struct rs_event_text *text = query->text;
	struct rs_events *events = query->lookup->events;

	if (!rs_pmu_matches(pmu, text->name))
		return 0;
	const char *unsupported = why_unsupported(pmu->name);
	const int result = unsupported ? rs_refuse(query->error, "%s", unsupported)
				       : add_pmu_event(query, pmu);

	if (result || query->matching_pmus == 1 || events->list[events->count - 1].terms.renamed)
		return result;
	return rs_event_set_name(&events->list[events->count - 1], query->error, "%s/%s/%s",
				 pmu->name, text->terms, text->modifiers);
}

static int add_if_alias(void *context, const struct rs_pmu *pmu)
{
	struct query *query = context;
	const struct rs_event_text *text = query->text;
	RS_AUTO_BUFFER struct rs_buffer terms = { 0 };
	char alias[RS_PMU_ALIAS_SIZE];
	struct rs_event *event;
	struct rs_pmu wanted;

	if (!rs_pmu_alias(pmu, text->name, alias))
		return 0;
	const bool ambiguous = query->known || rs_pmu_is_hybrid(pmu);

	query->known = true;
	if (rs_pmu_is_hybrid(pmu)) {
		query->lookup->used_core_kind = true;
		if (!rs_pmu_hybrid(query->lookup->core_kind, &wanted) || wanted.type != pmu->type)
			return 0;
	}
	rs_buffer_printf(&terms, "%s,%s", text->name, text->terms ?: "");
	if (terms.failed)
		return rs_out_of_memory(query->error);
	int result = add_on_pmu(query, pmu, &event);

	if (!result && ambiguous)
		result = name_with_pmu(query, event, pmu);
	return result ?: rs_terms_apply(event, pmu, (const char *)terms.data, query->error);
}

static int add_tracepoint(void *context, const struct rs_tracepoint *tracepoint)
{
	struct query *query = context;
	const struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					      .config = tracepoint->id };
	struct rs_event *event;
	int result = add(query, &attr, &event);

	if (result)
		return result;
	if (asprintf(&event->tracepoint, "%s:%s", tracepoint->system, tracepoint->name) < 0) {
		event->tracepoint = NULL;
		return rs_out_of_memory(query->error);
	}
	result = rs_event_set_name(event, query->error, "%s", event->tracepoint);
	return result ?: apply_terms(query, event, NULL);
}

static int open_tracefs(struct rs_lookup *lookup, struct ringspool_error *error)
{
	if (lookup->tracefs < 0)
		lookup->tracefs = rs_tracefs_open(error);
	return lookup->tracefs < 0 ? lookup->tracefs : 0;
}

static int find_tracepoints(struct query *query, char *colon)
{
	int result = open_tracefs(query->lookup, query->error);

	if (result)
		return result;
	*colon = '\0';
	result = rs_tracefs_find(query->lookup->tracefs, query->text->name, colon + 1,
				 add_tracepoint, query, query->error);
	*colon = ':';
	return result;
}

static bool parse_access(const char *letters, struct perf_event_attr *attr)
{
	attr->bp_type = 0;
	for (; *letters; letters++) {
		if (!strchr("rwx", *letters))
			return false;
		attr->bp_type |= *letters == 'r'   ? HW_BREAKPOINT_R
				 : *letters == 'w' ? HW_BREAKPOINT_W
						   : HW_BREAKPOINT_X;
	}
	return attr->bp_type;
}

/* ADDRESS[/LENGTH][:ACCESS] */
static int add_breakpoint(struct query *query, const char *text)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_BREAKPOINT, .bp_type = HW_BREAKPOINT_RW };
	struct rs_event *event;
	char *end;

	errno = 0;
	attr.bp_addr = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (*end == '/')
		attr.bp_len = strtoull(end + 1, &end, 10);
	if (!isdigit((unsigned char)*text) || errno ||
	    (*end && (*end != ':' || !parse_access(end + 1, &attr))))
		return rs_refuse(query->error, "a breakpoint is mem:ADDRESS[/LENGTH][:rwx], such "
					       "as mem:0x601040/8:w.");
	if (!attr.bp_len)
		attr.bp_len =
			attr.bp_type == HW_BREAKPOINT_X ? EXECUTE_LENGTH : HW_BREAKPOINT_LEN_4;
	return add(query, &attr, &event) ?: apply_terms(query, event, NULL);
}

static int suggest_aliases(void *suggestion, const struct rs_pmu *pmu)
{
	rs_pmu_suggest(pmu, "events", suggestion);
	return 0;
}

static int suggest_pmu(void *suggestion, const struct rs_pmu *pmu)
{
	rs_suggestion_offer(suggestion, pmu->name);
	return 0;
}

static int refuse_unknown(struct query *query, bool has_vendor_names)
{
	const char *name = query->text->name;
	struct rs_suggestion suggestion = { .typed = name };

	if (strpbrk(name, " \t\n"))
		return rs_refuse(query->error,
				 "a name holds no blanks. Put commas between events.");
	if (query->text->terms)
		rs_pmu_for_each(suggest_pmu, &suggestion);
	rs_generic_suggest(&suggestion);
	rs_pmu_for_each(suggest_aliases, &suggestion);
	if (!suggestion.best[0] && !open_tracefs(query->lookup, NULL))
		rs_tracefs_suggest(query->lookup->tracefs, &suggestion);
	const char *what = query->text->terms ? "event or PMU" : "event";

	if (suggestion.best[0])
		return rs_refuse(query->error, "this machine has no such %s. Did you mean %s?",
				 what, suggestion.best);
	if (has_vendor_names && strchr(name, '.'))
		return rs_refuse(query->error,
				 "this machine has no such event, or its libpfm4 is too old to "
				 "know it. perf list --details gives its terms, which you can give "
				 "raw, as in cpu/event=0xc4,umask=0x2/.");
	return rs_refuse(query->error, "this machine has no such %s. See %s%s.", what,
			 strchr(name, ':') ? "/sys/kernel/tracing/available_events" : "perf list",
			 has_vendor_names || strchr(name, ':')
				 ? ""
				 : "; vendors' names need a build with libpfm4, and that library");
}

static int add_vendor_event(struct query *query, const struct rs_vendor_event *vendor)
{
	const struct perf_event_attr attr = { .type = vendor->type,
					      .config = vendor->config,
					      .config1 = vendor->config1,
					      .config2 = vendor->config2 };
	struct rs_event *event;
	struct rs_pmu pmu;
	const int result = add(query, &attr, &event);

	if (result)
		return result;
	for (size_t i = 0; rs_pmu_hybrid(i, &pmu); i++)
		if (pmu.type == attr.type)
			event->has_cpus = rs_pmu_cpus(&pmu, &event->cpus);
	return apply_terms(query, event, NULL);
}

bool rs_lookup_is_system(struct rs_lookup *lookup, const char *text)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "events/%.*s", (int)strcspn(text, ":"), text);
	return !open_tracefs(lookup, NULL) && !faccessat(lookup->tracefs, path, F_OK, 0);
}

/* `earlier` is the failure to search tracefs, if any, which stands unless libpfm4 knows better. */
static int find_vendor_event(struct query *query, int earlier)
{
	struct rs_vendor_event vendor;
	const int result = rs_vendor_event(query->text->name, &vendor);

	if (!result && vendor.type != PERF_TYPE_TRACEPOINT)
		return add_vendor_event(query, &vendor);
	if (earlier)
		return earlier;
	/* To libpfm4, a mistyped tracepoint is an event with a wrong unit mask. */
	if (result == -EINVAL && !rs_lookup_is_system(query->lookup, query->text->name))
		return rs_refuse(query->error, "libpfm4 says: %s.", vendor.problem);
	return refuse_unknown(query, result != -ENOSYS);
}

int rs_lookup_event(struct rs_lookup *lookup, const struct rs_event_text *text)
{
	struct query query = { .lookup = lookup, .text = text, .error = lookup->error };
	struct perf_event_attr attr = { 0 };
	const char *unsupported = why_unsupported(text->name);
	char *colon = strchr(text->name, ':');
	struct rs_pmu pmu;
	int result;

	if (rs_starts_with(text->name, "mem:"))
		return add_breakpoint(&query, colon + 1);
	if (rs_generic_event(text->name, &attr))
		return add_generic(&query, &attr);
	if (unsupported)
		return rs_refuse(query.error, "%s", unsupported);
	if (text->terms && rs_pmu_find(text->name, &pmu))
		return add_pmu_event(&query, &pmu);
	if (text->terms && !colon && !rs_pmu_for_each(count_if_matching, &query) &&
	    query.matching_pmus)
		return rs_pmu_for_each(add_if_matching, &query);
	result = colon ? find_tracepoints(&query, colon) : rs_pmu_for_each(add_if_alias, &query);
	return query.known ? result : find_vendor_event(&query, result);
}
