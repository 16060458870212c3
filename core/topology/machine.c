#include "core/topology/machine.h"

#include "core/base/files.h"
#include "core/format/features.h"
#include "core/topology/cpus.h"

#include <stdio.h>
#include <sys/utsname.h>

#define CPU_DIRECTORY RS_SYSFS "/devices/system/cpu"

struct text {
	char text[128];
};

/* The value on the first "name : value" line, or "". */
static struct text field_of(const char *lines, const char *name)
{
	struct text value = { "" };

	for (const char *at = lines; (at = strstr(at, name)); at++) {
		const char *after = at + strlen(name);

		after += strspn(after, " \t");
		if ((at != lines && at[-1] != '\n') || *after != ':')
			continue;
		after += 1 + strspn(after + 1, " \t");
		snprintf(value.text, sizeof(value.text), "%.*s", (int)strcspn(after, "\n"), after);
		break;
	}
	return value;
}

static void describe_processor(struct rs_header *header, const char *architecture, int cpu)
{
	RS_AUTO_CLOSE int fd = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
	char first_cpu[1024] = ""; /* the whole file takes long to make on a big machine */
	char id[4 * sizeof(struct text)];

	if (fd >= 0 && read(fd, first_cpu, sizeof(first_cpu) - 1) < 0)
		first_cpu[0] = '\0';
	const struct text model = field_of(first_cpu, "model name");
	const struct text vendor = field_of(first_cpu, "vendor_id");

	if (vendor.text[0])
		snprintf(id, sizeof(id), "%s,%s,%s,%s", vendor.text,
			 field_of(first_cpu, "cpu family").text, field_of(first_cpu, "model").text,
			 field_of(first_cpu, "stepping").text);
	else
		rs_read_line(id, sizeof(id), CPU_DIRECTORY "/cpu%d/regs/identification/midr_el1",
			     cpu);
	rs_feature_set_string(header, RS_FEATURE_CPUDESC,
			      model.text[0] ? model.text : architecture);
	rs_feature_set_string(header, RS_FEATURE_CPUID, id[0] ? id : architecture);
}

static void describe_host(struct rs_header *header, const struct rs_cpumask *online)
{
	const uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	struct utsname system = { 0 };

	uname(&system);
	rs_feature_set_string(header, RS_FEATURE_HOSTNAME, system.nodename);
	rs_feature_set_string(header, RS_FEATURE_OSRELEASE, system.release);
	rs_feature_set_string(header, RS_FEATURE_ARCH, system.machine);
	rs_feature_set_string(header, RS_FEATURE_VERSION, "ringspool " RS_VERSION);
	rs_feature_set_u64(header, RS_FEATURE_TOTAL_MEM, memory / RS_KIB);
	describe_processor(header, system.machine, rs_cpumask_next(online, -1));
}

/* One level of the topology. */
struct level {
	char **lists;
	size_t count;
};

static void level_deinit(struct level *level)
{
	while (level->count)
		free(level->lists[--level->count]);
	free(level->lists);
}

static struct rs_cpu_lists lists_of(const struct level *level)
{
	return (struct rs_cpu_lists){ (const char *const *)level->lists, level->count };
}

/* A malloc'd list, or NULL. Unlike rs_cpumask_format(), it is never shortened. */
static char *whole_list(const struct rs_cpumask *mask)
{
	struct rs_buffer list = { 0 };

	rs_for_each_cpu (cpu, mask) {
		const int first = cpu;

		while (rs_cpumask_has(mask, cpu + 1))
			cpu++;
		rs_buffer_printf(&list, "%s%d", list.size ? "," : "", first);
		if (cpu > first)
			rs_buffer_printf(&list, "-%d", cpu);
	}
	rs_buffer_put(&list, "", 1);
	if (list.failed)
		rs_buffer_deinit(&list);
	return (char *)list.data;
}

/* Reads each domain once, and puts its id at `id_offset` in the location of each of its CPUs. */
static int read_level(struct level *level, const struct rs_cpumask *online,
		      enum rs_cpu_domain domain, const char *id_name,
		      struct rs_cpu_location *locations, size_t id_offset)
{
	struct rs_cpumask left = *online, sharing;

	level->lists = calloc(rs_cpumask_count(online), sizeof(*level->lists));
	if (!level->lists)
		return -ENOMEM;
	rs_for_each_cpu (cpu, &left) {
		const int32_t id = (int32_t)rs_read_number(0, CPU_DIRECTORY "/cpu%d/topology/%s",
							   cpu, id_name);

		rs_cpus_sharing(&sharing, RS_SYSFS, domain, cpu);
		rs_cpumask_and(&sharing, &left);
		rs_cpumask_subtract(&left, &sharing);
		rs_for_each_cpu (member, &sharing)
			memcpy((char *)&locations[member] + id_offset, &id, sizeof(id));
		level->lists[level->count] = whole_list(&sharing);
		if (!level->lists[level->count++])
			return -ENOMEM;
	}
	return 0;
}

static int describe_topology(struct rs_header *header, const struct rs_cpumask *online,
			     size_t available)
{
	struct level packages = { 0 }, dies = { 0 }, cores = { 0 };
	struct rs_cpu_location *locations = calloc(available, sizeof(*locations));

	if (!locations)
		return -ENOMEM;
	for (size_t cpu = 0; cpu < available; cpu++)
		locations[cpu] = (struct rs_cpu_location){ .core = -1, .package = -1, .die = -1 };
	const bool failed = read_level(&packages, online, RS_DOMAIN_PACKAGE, "physical_package_id",
				       locations, offsetof(struct rs_cpu_location, package)) ||
			    read_level(&dies, online, RS_DOMAIN_DIE, "die_id", locations,
				       offsetof(struct rs_cpu_location, die)) ||
			    read_level(&cores, online, RS_DOMAIN_CORE, "core_id", locations,
				       offsetof(struct rs_cpu_location, core));
	struct rs_cpu_topology topology = {
		.packages = lists_of(&packages),
		.cores = lists_of(&cores),
		.locations = locations,
		.location_count = available,
	};

	/* Where sysfs tells of no dies, one would seem to span all packages. */
	if (dies.count >= packages.count)
		topology.dies = lists_of(&dies);
	if (!failed)
		rs_feature_set_cpu_topology(header, &topology);
	level_deinit(&packages);
	level_deinit(&dies);
	level_deinit(&cores);
	free(locations);
	return failed ? -ENOMEM : 0;
}

static uint64_t kib_after(const struct rs_buffer *text, const char *label)
{
	const char *at = text->size ? strstr((const char *)text->data, label) : NULL;

	return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static int describe_node(struct rs_header *header, int node)
{
	RS_AUTO_BUFFER struct rs_buffer memory = { 0 };
	struct rs_cpumask cpus;
	char path[64];

	snprintf(path, sizeof(path), RS_SYSFS "/devices/system/node/node%d/meminfo", node);
	rs_read_file(AT_FDCWD, path, &memory);
	rs_cpus_read(&cpus, RS_SYSFS, "node/node%d/cpulist", node);
	char *list = whole_list(&cpus);

	if (!list)
		return -ENOMEM;
	rs_feature_add_numa_node(header, &(struct rs_numa_entry){
						 .node = (uint32_t)node,
						 .total_kib = kib_after(&memory, "MemTotal:"),
						 .free_kib = kib_after(&memory, "MemFree:"),
						 .cpus = list,
					 });
	free(list);
	return 0;
}

static void describe_command_line(struct rs_header *header, char *const *command_line)
{
	static const char *const unknown[] = { "ringspool" };
	size_t count = 0;

	while (command_line && command_line[count])
		count++;
	if (count)
		rs_feature_set_cmdline(header, count, (const char *const *)command_line);
	else
		rs_feature_set_cmdline(header, 1, unknown);
}

int rs_machine_describe(struct rs_header *header, char *const *command_line)
{
	struct rs_cpumask online, present, nodes;

	rs_cpus_online(&online, RS_SYSFS);
	rs_cpus_read(&present, RS_SYSFS, "cpu/present");
	rs_cpumask_or(&present, &online);
	struct rs_cpu_counts counts = { .available = 1,
					.online = (uint32_t)rs_cpumask_count(&online) };

	rs_for_each_cpu (cpu, &present)
		counts.available = (uint32_t)cpu + 1;
	rs_feature_set_cpu_counts(header, &counts);
	describe_host(header, &online);
	rs_hardware_describe(header, &online);
	describe_command_line(header, command_line);
	rs_cpus_read(&nodes, RS_SYSFS, "node/online");
	rs_for_each_cpu (node, &nodes)
		if (describe_node(header, node))
			return -ENOMEM;
	return describe_topology(header, &online, counts.available);
}
