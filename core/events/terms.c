#include "core/events/terms.h"

#include "core/base/keywords.h"
#include "core/events/generic.h"

#include <ctype.h>

#define MODIFIERS "ukhIGHpPSDWe"

enum term {
	TERM_NAME,
	TERM_CALL_GRAPH,
	TERM_STACK_SIZE,
	TERM_BRANCH_TYPE,
	TERM_REFUSED,
	/* The rest take numbers. */
	TERM_CONFIG,
	TERM_CONFIG1,
	TERM_CONFIG2,
	TERM_PERIOD,
	TERM_FREQUENCY,
	TERM_MAX_STACK,
	TERM_TIME,
	TERM_INHERIT,
	TERM_NO_INHERIT,
	TERM_OVERWRITE,
	TERM_NO_OVERWRITE,
};

static const struct rs_keyword common_terms[] = {
	{ "name", TERM_NAME },
	{ "call-graph", TERM_CALL_GRAPH },
	{ "stack-size", TERM_STACK_SIZE },
	{ "branch_type", TERM_BRANCH_TYPE },
	{ "config", TERM_CONFIG },
	{ "config1", TERM_CONFIG1 },
	{ "config2", TERM_CONFIG2 },
	{ "period", TERM_PERIOD },
	{ "freq", TERM_FREQUENCY },
	{ "max-stack", TERM_MAX_STACK },
	{ "time", TERM_TIME },
	{ "inherit", TERM_INHERIT },
	{ "no-inherit", TERM_NO_INHERIT },
	{ "overwrite", TERM_OVERWRITE },
	{ "no-overwrite", TERM_NO_OVERWRITE },
	{ "config3", TERM_REFUSED },
	{ "config4", TERM_REFUSED },
	{ "cpu", TERM_REFUSED },
	{ "ratio-to-prev", TERM_REFUSED },
	{ "nr", TERM_REFUSED },
	{ "percore", TERM_REFUSED },
	{ "metric-id", TERM_REFUSED },
	{ "aux-output", TERM_REFUSED },
	{ "aux-action", TERM_REFUSED },
	{ "aux-sample-size", TERM_REFUSED },
	{ NULL, 0 },
};

struct term_list {
	struct rs_event *event;
	const struct rs_pmu *pmu;
	bool in_alias;
	struct ringspool_error *error;
};

void rs_event_set_pmu(struct rs_event *event, const struct rs_pmu *pmu)
{
	if (event->attr.type == PERF_TYPE_RAW)
		event->attr.type = pmu->type;
	else if (rs_pmu_is_hybrid(pmu))
		event->attr.config |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	event->has_cpus = rs_pmu_cpus(pmu, &event->cpus);
}

/* Decimal or hexadecimal. A term with no value is 1. */
static int parse_number(const char *term, const char *text, uint64_t *value,
			struct ringspool_error *error)
{
	char *end;

	*value = 1;
	if (!text)
		return 0;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	if (!isdigit((unsigned char)*text) || *end || errno)
		return rs_refuse(error, "%s=%.100s: give a number such as 1000 or 0x3c.", term,
				 text);
	return 0;
}

static enum rs_choice choose(bool yes)
{
	return yes ? RS_CHOICE_YES : RS_CHOICE_NO;
}

static int set_rate(const struct term_list *list, enum term term, uint64_t value)
{
	struct rs_event_terms *terms = &list->event->terms;

	if (!value || value > INT64_MAX)
		return rs_refuse(list->error, "period and freq must be from 1 to 2^63 - 1.");
	if (list->in_alias && !terms->rate_is_default && (terms->period || terms->frequency))
		return 0;
	terms->period = term == TERM_PERIOD ? value : 0;
	terms->frequency = term == TERM_FREQUENCY ? value : 0;
	terms->rate_is_default = list->in_alias;
	return 0;
}

static int set_number(const struct term_list *list, enum term term, uint64_t value)
{
	struct rs_event *event = list->event;

	switch (term) {
	case TERM_CONFIG:
		event->attr.config = value;
		return 0;
	case TERM_CONFIG1:
		event->attr.config1 = value;
		return 0;
	case TERM_CONFIG2:
		event->attr.config2 = value;
		return 0;
	case TERM_MAX_STACK:
		event->terms.call_graph.max_stack = (uint16_t)value;
		return value > UINT16_MAX ? rs_refuse(list->error, "max-stack is at most 65535.")
					  : 0;
	case TERM_TIME:
		return value ? 0
			     : rs_refuse(list->error, "time=0 is not supported: the workers' files "
						      "are put in order by time. Leave it out.");
	case TERM_INHERIT:
	case TERM_NO_INHERIT:
		event->terms.inherit = choose(!!value == (term == TERM_INHERIT));
		return 0;
	case TERM_OVERWRITE:
	case TERM_NO_OVERWRITE:
		event->terms.overwrite = choose(!!value == (term == TERM_OVERWRITE));
		return 0;
	default:
		return set_rate(list, term, value);
	}
}

static int set_common_term(const struct term_list *list, const struct rs_keyword *term,
			   const char *value)
{
	struct rs_event_terms *terms = &list->event->terms;
	struct ringspool_error *error = list->error;
	uint64_t number;

	if (term->value == TERM_REFUSED)
		return rs_refuse(error, "the term '%s' is not supported. Leave it out.",
				 term->name);
	if (term->value > TERM_REFUSED)
		return parse_number(term->name, value, &number, error)
			       ?: set_number(list, (enum term)term->value, number);
	if (!value || !*value)
		return rs_refuse(error, "the term '%s' needs a value: %s=VALUE.", term->name,
				 term->name);
	switch (term->value) {
	case TERM_NAME:
		terms->renamed = true;
		return rs_event_set_name(list->event, error, "%s", value);
	case TERM_CALL_GRAPH:
		return rs_parse_call_graph(value, &terms->call_graph, error);
	case TERM_STACK_SIZE:
		return rs_parse_stack_size(term->name, value, &terms->call_graph.stack_size, error);
	default:
		terms->branches = choose(strcmp(value, "no") != 0);
		if (terms->branches == RS_CHOICE_NO)
			return 0;
		return rs_parse_branch_filter(term->name, value, &terms->branch_filter, error);
	}
}

static int refuse_term(const struct term_list *list, const char *name)
{
	struct rs_suggestion suggestion = { .typed = name };

	if (list->pmu) {
		rs_pmu_suggest(list->pmu, "format", &suggestion);
		rs_pmu_suggest(list->pmu, "events", &suggestion);
	}
	for (const struct rs_keyword *term = common_terms; term->value != TERM_REFUSED; term++)
		rs_suggestion_offer(&suggestion, term->name);
	if (suggestion.best[0] && strcmp(suggestion.best, name) != 0)
		return rs_refuse(list->error, "there is no term '%.100s'. Did you mean %s?", name,
				 suggestion.best);
	if (list->pmu)
		return rs_refuse(list->error,
				 "there is no term '%.100s'. See the folders format and events in "
				 "/sys/bus/event_source/devices/%s.",
				 name, list->pmu->name);
	return rs_refuse(list->error,
			 "there is no term '%.100s'. Use period, freq, call-graph, stack-size, "
			 "max-stack, name, inherit or overwrite.",
			 name);
}

/* Cuts the next "name[=value]" off *rest. A value in single quotes may hold commas. */
static char *take_term(char **rest, char **value)
{
	char *name = *rest, *end = name;

	for (bool quoted = false; *end && (quoted || *end != ','); end++)
		quoted ^= *end == '\'';
	*rest = *end ? end + 1 : NULL;
	*end = '\0';
	*value = name;
	strsep(value, "=");
	if (*value) {
		char *text = *value = rs_trim(*value);
		const size_t length = strlen(text);

		if (length >= 2 && text[0] == '\'' && text[length - 1] == '\'') {
			text[length - 1] = '\0';
			++*value;
		}
	}
	return rs_trim(name);
}

/* -ENOENT, and no message, if there is no such term. */
static int set_term(const struct term_list *list, const char *name, const char *value)
{
	const struct rs_keyword *common = rs_keyword_find(common_terms, name, strlen(name));
	uint64_t number;

	if (common)
		return set_common_term(list, common, value);
	if (!list->pmu)
		return -ENOENT;
	return parse_number(name, value, &number, list->error)
		       ?: rs_pmu_set_term(list->pmu, name, number, &list->event->attr, list->error);
}

/* `typed` is the user's whole list, which must fill each "term=?" of the alias. */
static int expand_alias(struct term_list list, char *terms, const char *typed)
{
	int result = 0;

	list.in_alias = true;
	while (terms && !result) {
		char *value, *name = take_term(&terms, &value);

		if (!value || strcmp(value, "?") != 0)
			result = set_term(&list, name, value);
		else if (!strstr(typed, name))
			result = rs_refuse(list.error, "this event needs the term %s=VALUE.", name);
		if (result == -ENOENT)
			result = refuse_term(&list, name);
	}
	return result;
}

/* A word that names an event of the PMU. -ENOENT, and no message, if it does not. */
static int set_event(const struct term_list *list, const char *name, const char *typed)
{
	char alias[RS_PMU_ALIAS_SIZE];
	struct perf_event_attr generic;
	const struct rs_pmu *pmu = list->pmu;
	const bool is_generic = rs_generic_event(name, &generic);

	if (rs_pmu_alias(pmu, name, alias))
		return expand_alias(*list, alias, typed);
	if (!is_generic || generic.type == PERF_TYPE_SOFTWARE)
		return -ENOENT;
	if (generic.type != PERF_TYPE_RAW && pmu->type != PERF_TYPE_RAW && !rs_pmu_is_hybrid(pmu) &&
	    !rs_starts_with(pmu->name, "armv"))
		return -ENOENT;
	list->event->attr.type = generic.type;
	list->event->attr.config = generic.config;
	rs_event_set_pmu(list->event, pmu);
	return 0;
}

/* Applies either the words that name events, or the other terms. */
static int apply_some(const struct term_list *list, const char *terms, bool events)
{
	char *copy = strdup(terms), *rest = copy;
	int result = copy ? 0 : rs_out_of_memory(list->error);

	while (rest && !result) {
		char *value, *name = take_term(&rest, &value);
		struct rs_event scratch = { 0 };
		const struct term_list on_scratch = { .event = &scratch, .pmu = list->pmu };

		if (!*name && !value)
			continue;
		const bool is_event =
			list->pmu && !value && set_event(&on_scratch, name, terms) != -ENOENT;

		free(scratch.name);
		if (is_event == events)
			result =
				events ? set_event(list, name, terms) : set_term(list, name, value);
		if (result == -ENOENT)
			result = refuse_term(list, name);
	}
	free(copy);
	return result;
}

int rs_terms_apply(struct rs_event *event, const struct rs_pmu *pmu, const char *terms,
		   struct ringspool_error *error)
{
	const struct term_list list = { .event = event, .pmu = pmu, .error = error };

	/* The user's terms override an alias's, wherever they stand. */
	return apply_some(&list, terms, true) ?: apply_some(&list, terms, false);
}

bool rs_modifiers_valid(const char *text)
{
	return !text[strspn(text, MODIFIERS)];
}

static void apply_levels(struct rs_event *event, const char *modifiers)
{
	struct perf_event_attr *attr = &event->attr;

	if (!strpbrk(modifiers, "ukh"))
		return;
	if (!event->terms.levels_named)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	event->terms.levels_named = true;
	attr->exclude_user &= !strchr(modifiers, 'u');
	attr->exclude_kernel &= !strchr(modifiers, 'k');
	attr->exclude_hv &= !strchr(modifiers, 'h');
}

/* As in perf from 6.13 on, an event counts in the host and in guests unless it names one. */
static void apply_guests(struct perf_event_attr *attr, const char *modifiers)
{
	if (!strpbrk(modifiers, "GH"))
		return;
	attr->exclude_guest = !strchr(modifiers, 'G');
	attr->exclude_host = !strchr(modifiers, 'H');
}

int rs_modifiers_apply(struct rs_event *event, const char *modifiers, bool is_leader,
		       struct ringspool_error *error)
{
	struct perf_event_attr *attr = &event->attr;
	unsigned int precision = attr->precise_ip;

	if (!*modifiers)
		return 0;
	if (!rs_modifiers_valid(modifiers))
		return rs_refuse(error, "':%.100s' is not made of the modifiers " MODIFIERS ".",
				 modifiers);
	for (const char *letter = modifiers; *letter; letter++)
		precision += *letter == 'p';
	if (precision > 3)
		return rs_refuse(error, "the most precise is :ppp. Use :P for the best there is.");
	attr->precise_ip = precision;
	apply_levels(event, modifiers);
	apply_guests(attr, modifiers);
	attr->exclude_idle |= !!strchr(modifiers, 'I');
	attr->pinned |= is_leader && strchr(modifiers, 'D');
	attr->exclusive |= is_leader && strchr(modifiers, 'e');
	event->terms.guests_named |= !!strpbrk(modifiers, "GH");
	event->terms.most_precise |= !!strchr(modifiers, 'P');
	event->terms.sample_read |= !!strchr(modifiers, 'S');
	event->terms.weak_group |= !!strchr(modifiers, 'W');
	return 0;
}
