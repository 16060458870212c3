#include "core/events/pmu.h"

#include "core/base/files.h"

#include <ctype.h>
#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

#define DEVICES "/sys/bus/event_source/devices"

static const char *const hybrid_names[] = { "cpu_core", "cpu_atom", "cpu_lowpower" };

bool rs_pmu_find(const char *name, struct rs_pmu *pmu)
{
	const int64_t type = rs_read_number(-1, DEVICES "/%s/type", name);
	if (type < 0)
		return false;
	snprintf(pmu->name, sizeof(pmu->name), "%s", name);
	pmu->type = (uint32_t)type;
	return true;
}

/* The length of a name without the number, such as the _0 or _3f, that tells like PMUs apart. */
static size_t without_number(const char *name)
{
	const char *last = strrchr(name, '_');
	size_t length = strlen(name);

	if (last && strpbrk(last, "0123456789") && !last[1 + strspn(last + 1, "0123456789abcdef")])
		return (size_t)(last - name);
	while (length && isdigit((unsigned char)name[length - 1]))
		length--;
	return length;
}

static bool name_matches(const char *name, const char *typed)
{
	return !fnmatch(typed, name, 0) ||
	       (*typed && strlen(typed) == without_number(name) && rs_starts_with(name, typed));
}

bool rs_pmu_matches(const struct rs_pmu *pmu, const char *typed)
{
	return name_matches(pmu->name, typed) ||
	       (rs_starts_with(pmu->name, "uncore_") &&
		name_matches(pmu->name + strlen("uncore_"), typed));
}

int rs_pmu_for_each(int (*visit)(void *context, const struct rs_pmu *pmu), void *context)
{
	struct dirent **entries;
	const int count = scandir(DEVICES, &entries, NULL, versionsort);
	int result = 0;

	if (count < 0)
		return 0; /* without sysfs, the generic events still work */
	for (int i = 0; i < count; i++) {
		struct rs_pmu pmu;

		if (!result && entries[i]->d_name[0] != '.' &&
		    rs_pmu_find(entries[i]->d_name, &pmu))
			result = visit(context, &pmu);
		free(entries[i]);
	}
	free(entries);
	return result;
}

bool rs_pmu_is_hybrid(const struct rs_pmu *pmu)
{
	for (size_t i = 0; i < RS_COUNT(hybrid_names); i++)
		if (!strcmp(pmu->name, hybrid_names[i]))
			return true;
	return false;
}

bool rs_pmu_hybrid(size_t index, struct rs_pmu *pmu)
{
	struct rs_cpumask cpus;

	/* A kind of core that is all offline keeps its PMU, with no CPUs. */
	for (size_t i = 0; i < RS_COUNT(hybrid_names); i++)
		if (rs_pmu_find(hybrid_names[i], pmu) && rs_pmu_cpus(pmu, &cpus) &&
		    rs_cpumask_count(&cpus) && !index--)
			return true;
	return false;
}

/* Only Intel's driver has this file. */
bool rs_pmu_has_pebs(void)
{
	return !access(DEVICES "/cpu/caps/pmu_name", F_OK) ||
	       !access(DEVICES "/cpu_core/caps/pmu_name", F_OK);
}

bool rs_pmu_cpus(const struct rs_pmu *pmu, struct rs_cpumask *cpus)
{
	char list[8192];

	if (rs_read_line(list, sizeof(list), DEVICES "/%s/cpus", pmu->name) &&
	    rs_read_line(list, sizeof(list), DEVICES "/%s/cpumask", pmu->name))
		return false;
	return !rs_cpumask_parse(cpus, list, NULL);
}

/* Files such as "energy-pkg.scale" describe an event, and are none. */
static bool is_attribute(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot && (!strcmp(dot, ".scale") || !strcmp(dot, ".unit") ||
		       !strcmp(dot, ".per-pkg") || !strcmp(dot, ".snapshot"));
}

bool rs_pmu_alias(const struct rs_pmu *pmu, const char *name, char terms[RS_PMU_ALIAS_SIZE])
{
	char lower[NAME_MAX + 1] = "";

	if (is_attribute(name) || strchr(name, '/') || strlen(name) >= sizeof(lower))
		return false;
	for (size_t i = 0; name[i]; i++)
		lower[i] = (char)tolower((unsigned char)name[i]);
	return !rs_read_line(terms, RS_PMU_ALIAS_SIZE, DEVICES "/%s/events/%s", pmu->name, name) ||
	       !rs_read_line(terms, RS_PMU_ALIAS_SIZE, DEVICES "/%s/events/%s", pmu->name, lower);
}

static __u64 *config_word(struct perf_event_attr *attr, const char *name)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

int rs_pmu_set_term(const struct rs_pmu *pmu, const char *term, uint64_t value,
		    struct perf_event_attr *attr, struct ringspool_error *error)
{
	char format[256], *ranges = format;
	struct rs_cpumask bits; /* "config:0-7,32-35" lists them as one lists CPUs */
	uint64_t left = value;

	if (strchr(term, '/') ||
	    rs_read_line(format, sizeof(format), DEVICES "/%s/format/%s", pmu->name, term))
		return -ENOENT;
	__u64 *word = config_word(attr, strsep(&ranges, ":"));

	if (!word || !ranges || rs_cpumask_parse(&bits, ranges, NULL) ||
	    rs_cpumask_next(&bits, 63) >= 0)
		return rs_refuse(error,
				 "%s's term '%s' is not supported: it sets %s, which perf 6.1 "
				 "cannot read. Leave it out.",
				 pmu->name, term, format);
	rs_for_each_cpu (bit, &bits) {
		*word = (*word & ~(UINT64_C(1) << bit)) | (left & 1) << bit;
		left >>= 1;
	}
	if (left)
		return rs_refuse(error, "%s=%#" PRIx64 " does not fit: %s gives it %zu bits.", term,
				 value, pmu->name, rs_cpumask_count(&bits));
	return 0;
}

static int offer_name(void *suggestion, int directory, const char *name)
{
	(void)directory;
	if (!is_attribute(name))
		rs_suggestion_offer(suggestion, name);
	return 0;
}

void rs_pmu_suggest(const struct rs_pmu *pmu, const char *folder, struct rs_suggestion *suggestion)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), DEVICES "/%s/%s", pmu->name, folder);
	rs_list_directory(AT_FDCWD, path, offer_name, suggestion);
}
