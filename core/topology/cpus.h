/* What sysfs says about CPUs. `sysfs` is where it is mounted: RS_SYSFS, or a test's fixture. */
#ifndef RS_TOPOLOGY_CPUS_H
#define RS_TOPOLOGY_CPUS_H

#include "core/base/cpumask.h"

#define RS_SYSFS "/sys"

enum rs_cpu_domain {
	RS_DOMAIN_CPU,
	RS_DOMAIN_CORE,
	RS_DOMAIN_DIE,
	RS_DOMAIN_PACKAGE,
	RS_DOMAIN_NODE,
};

/* Reads a list below devices/system, such as "cpu/online". False, and empty, if there is none. */
bool rs_cpus_read(struct rs_cpumask *mask, const char *sysfs, const char *name_format, ...)
	RS_PRINTF(3, 4);

/* Without sysfs, it gives the CPUs that we may run on. */
void rs_cpus_online(struct rs_cpumask *online, const char *sysfs);

/* The online CPUs that share a domain with `cpu`. All, if sysfs does not say. */
void rs_cpus_sharing(struct rs_cpumask *sharing, const char *sysfs, enum rs_cpu_domain domain,
		     int cpu);

#endif
