/* Performance monitoring units, as sysfs describes them. Thread-safe. */
#ifndef RS_EVENTS_PMU_H
#define RS_EVENTS_PMU_H

#include "core/base/cpumask.h"
#include "core/base/suggest.h"

#include <limits.h>
#include <linux/perf_event.h>

#define RS_PMU_ALIAS_SIZE 1024

struct rs_pmu {
	char name[NAME_MAX + 1];
	uint32_t type;
};

/* False if there is no such PMU. */
bool rs_pmu_find(const char *name, struct rs_pmu *pmu);

/* As in perf, `typed` may have wildcards, and may leave out "uncore_" and the PMU's number. */
bool rs_pmu_matches(const struct rs_pmu *pmu, const char *typed);

/* Visits the PMUs in order of name, until `visit` returns nonzero, which is passed on. */
int rs_pmu_for_each(int (*visit)(void *context, const struct rs_pmu *pmu), void *context);

/* One kind of core on a hybrid machine: cpu_core, cpu_atom. */
bool rs_pmu_is_hybrid(const struct rs_pmu *pmu);
/* The hybrid PMU at `index`, the biggest cores first. False past the last. */
bool rs_pmu_hybrid(size_t index, struct rs_pmu *pmu);

/* Whether the cores' PMU is Intel's, whose precise events use PEBS. */
bool rs_pmu_has_pebs(void);

/* False if it exists on every CPU. */
bool rs_pmu_cpus(const struct rs_pmu *pmu, struct rs_cpumask *cpus);

/* The terms that a named event stands for. Case is ignored. False if there is no such event. */
bool rs_pmu_alias(const struct rs_pmu *pmu, const char *name, char terms[RS_PMU_ALIAS_SIZE]);

/* Puts `value` in the bits that the PMU gives `term`. -ENOENT, and no message, if it has none. */
int rs_pmu_set_term(const struct rs_pmu *pmu, const char *term, uint64_t value,
		    struct perf_event_attr *attr, struct ringspool_error *error);

/* Offers the names in its "events" or "format" folder. */
void rs_pmu_suggest(const struct rs_pmu *pmu, const char *folder, struct rs_suggestion *suggestion);

#endif
