/* Finds the CPUs that went unrecorded because of hotplug. It sends no interrupt to any CPU. */
#ifndef RS_SOURCE_HOTPLUG_H
#define RS_SOURCE_HOTPLUG_H

#include "core/base/map.h"
#include "core/topology/plan.h"

/* Zeroed means that nothing is watched. */
struct rs_hotplug {
	struct rs_map inodes;     /* by CPU: its sysfs topology folder's, at the start */
	struct rs_cpumask absent; /* offline at the start, and so without events */
	struct rs_map activity;   /* by absent CPU: its soft interrupts, at the start */
	struct rs_cpumask uncovered;
};

/* Call it before the events are opened. Gives 0 or -ENOMEM. */
int rs_hotplug_init(struct rs_hotplug *hotplug, const struct rs_plan *plan, bool cpu_wide);
/* Adds to `uncovered` what has happened since the start. */
void rs_hotplug_check(struct rs_hotplug *hotplug);
void rs_hotplug_deinit(struct rs_hotplug *hotplug);

#endif
