/* What may follow an event's name: /terms/ and :modifiers. */
#ifndef RS_EVENTS_TERMS_H
#define RS_EVENTS_TERMS_H

#include "core/events/events.h"
#include "core/events/pmu.h"

/* Applies a comma-separated list. `pmu`, if not NULL, adds its own terms and event names. */
int rs_terms_apply(struct rs_event *event, const struct rs_pmu *pmu, const char *terms,
		   struct ringspool_error *error);

/* True if `text` is nothing but modifier letters. */
bool rs_modifiers_valid(const char *text);

/* A group's modifiers add to those that its members have. */
int rs_modifiers_apply(struct rs_event *event, const char *modifiers, bool is_leader,
		       struct ringspool_error *error);

/* Makes a hardware, cache or raw event use this PMU, where the machine has several. */
void rs_event_set_pmu(struct rs_event *event, const struct rs_pmu *pmu);

#endif
