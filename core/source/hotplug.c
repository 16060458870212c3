#include "core/source/hotplug.h"

#include "core/base/files.h"
#include "core/topology/cpus.h"

#include <stdio.h>
#include <sys/stat.h>

/* sysfs gives this folder a new inode each time the CPU comes online. 0 while it is offline. */
static uint64_t topology_inode(int cpu)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof(path), RS_SYSFS "/devices/system/cpu/cpu%d/topology", cpu);
	return stat(path, &status) ? 0 : status.st_ino;
}

/* Sums the soft interrupts of each absent CPU. The file has a column for each possible CPU. */
static int read_activity(const struct rs_cpumask *absent, struct rs_map *activity)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	struct rs_cpumask possible;

	if (!rs_cpumask_count(absent) || !rs_cpus_read(&possible, RS_SYSFS, "cpu/possible") ||
	    rs_read_file(AT_FDCWD, "/proc/softirqs", &text) || !text.size)
		return 0;
	for (char *at = (char *)text.data; (at = strchr(at, ':'));) {
		at++;
		rs_for_each_cpu (cpu, &possible) {
			const uint64_t count = strtoull(at, &at, 10);

			if (!rs_cpumask_has(absent, cpu))
				continue;
			struct rs_map_entry *sum = rs_map_insert(activity, (uint64_t)cpu);

			if (!sum)
				return -ENOMEM;
			sum->number += count;
		}
	}
	return 0;
}

int rs_hotplug_init(struct rs_hotplug *hotplug, const struct rs_plan *plan, bool cpu_wide)
{
	*hotplug = (struct rs_hotplug){ 0 };
	if (plan->every_cpu) {
		rs_cpus_read(&hotplug->absent, RS_SYSFS, "cpu/possible");
		rs_cpumask_subtract(&hotplug->absent, &plan->monitored);
	}
	/* Only CPU-wide events end when their CPU goes offline. A task's events resume. */
	for (int cpu = -1; cpu_wide && (cpu = rs_cpumask_next(&plan->monitored, cpu)) >= 0;) {
		struct rs_map_entry *entry = rs_map_insert(&hotplug->inodes, (uint64_t)cpu);

		if (!entry)
			return -ENOMEM;
		entry->number = topology_inode(cpu);
	}
	return read_activity(&hotplug->absent, &hotplug->activity);
}

void rs_hotplug_check(struct rs_hotplug *hotplug)
{
	struct rs_map activity = { 0 };

	rs_map_for_each (first, &hotplug->inodes)
		if (topology_inode((int)first->key) != first->number)
			rs_cpumask_add(&hotplug->uncovered, (int)first->key);
	if (!read_activity(&hotplug->absent, &activity)) {
		rs_map_for_each (now, &activity) {
			const struct rs_map_entry *first =
				rs_map_find(&hotplug->activity, now->key);

			if (first && first->number != now->number)
				rs_cpumask_add(&hotplug->uncovered, (int)now->key);
		}
	}
	rs_map_deinit(&activity);
}

void rs_hotplug_deinit(struct rs_hotplug *hotplug)
{
	rs_map_deinit(&hotplug->inodes);
	rs_map_deinit(&hotplug->activity);
}
