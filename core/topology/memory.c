#include "core/topology/memory.h"

#include "core/base/files.h"

#include <limits.h>
#include <stdio.h>

/* The memory controller's file names, which differ between the two versions of cgroups. */
struct controller {
	const char *file_system;
	const char *name; /* in /proc/self/cgroup and among the mount's options; "" in version 2 */
	const char *limits[2];
	const char *usage;
	const char *cache[2]; /* keys in memory.stat */
};

static const struct controller controllers[] = {
	/* Above memory.high the kernel stalls the process, which loses samples. */
	{ "cgroup2",
	  "",
	  { "memory.max", "memory.high" },
	  "memory.current",
	  { "\ninactive_file ", "\nactive_file " } },
	{ "cgroup",
	  "memory",
	  { "memory.limit_in_bytes" },
	  "memory.usage_in_bytes",
	  { "\ntotal_inactive_file ", "\ntotal_active_file " } },
};

/* The file's text, which lives in `buffer`. NULL if it cannot be read. */
static char *read_text(struct rs_buffer *buffer, const char *folder, const char *name)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path) ||
	    rs_read_file(AT_FDCWD, path, buffer))
		return NULL;
	return (char *)buffer->data;
}

static uint64_t number_after(const char *text, const char *key, uint64_t otherwise)
{
	const char *at = text ? strstr(text, key) : NULL;

	return at ? strtoull(at + strlen(key), NULL, 10) : otherwise;
}

static bool list_has(char *list, const char *word)
{
	while (list)
		if (!strcmp(strsep(&list, ","), word))
			return true;
	return false;
}

/* Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". */
static const char *own_cgroup(char *lines, const struct controller *controller)
{
	while (lines) {
		char *line = strsep(&lines, "\n");

		strsep(&line, ":");
		if (list_has(strsep(&line, ":"), controller->name))
			return line;
	}
	return NULL;
}

/*
 * Puts the cgroup's folder in `folder`, and returns the length of its mount point, or 0. In a
 * container, the mount's root may be the container's cgroup and not the hierarchy's root.
 */
static size_t find_folder(char *mountinfo, const struct controller *controller, const char *cgroup,
			  char folder[PATH_MAX])
{
	while (mountinfo) {
		char root[1024], point[1024], type[32], options[256];
		const char *line = strsep(&mountinfo, "\n"), *tail = strstr(line, " - ");

		if (!tail || sscanf(line, "%*s %*s %*s %1023s %1023s", root, point) != 2 ||
		    sscanf(tail, " - %31s %*s %255s", type, options) != 2 ||
		    strcmp(type, controller->file_system) != 0 ||
		    (*controller->name && !list_has(options, controller->name)) ||
		    !rs_starts_with(cgroup, root))
			continue;
		snprintf(folder, PATH_MAX, "%s%s", point, cgroup + (root[1] ? strlen(root) : 0));
		return strlen(point);
	}
	return 0;
}

static uint64_t left_in_cgroup(const char *folder, const struct controller *controller)
{
	RS_AUTO_BUFFER struct rs_buffer buffer = { 0 };
	uint64_t limit = UINT64_MAX;

	/* "max" is no number, and so no limit. */
	for (size_t i = 0; i < RS_COUNT(controller->limits) && controller->limits[i]; i++)
		limit = rs_min(limit, (uint64_t)rs_read_number(-1, "%s/%s", folder,
							       controller->limits[i]));
	uint64_t used = (uint64_t)rs_read_number(0, "%s/%s", folder, controller->usage);
	const char *stat = read_text(&buffer, folder, "memory.stat");

	for (size_t i = 0; i < RS_COUNT(controller->cache); i++)
		used -= rs_min(used, number_after(stat, controller->cache[i], 0));
	return limit - rs_min(limit, used);
}

static uint64_t left_in_hierarchy(const char *proc, const struct controller *controller)
{
	RS_AUTO_BUFFER struct rs_buffer cgroups = { 0 };
	RS_AUTO_BUFFER struct rs_buffer mounts = { 0 };
	const char *cgroup = own_cgroup(read_text(&cgroups, proc, "self/cgroup"), controller);
	char folder[PATH_MAX];
	const size_t top = cgroup ? find_folder(read_text(&mounts, proc, "self/mountinfo"),
						controller, cgroup, folder)
				  : 0;
	uint64_t left = UINT64_MAX;

	/* The limit of every ancestor holds too. */
	for (char *slash; top && strlen(folder) >= top && (slash = strrchr(folder, '/'));
	     *slash = 0)
		left = rs_min(left, left_in_cgroup(folder, controller));
	return left;
}

uint64_t rs_memory_available_in(const char *proc)
{
	RS_AUTO_BUFFER struct rs_buffer meminfo = { 0 };
	const uint64_t free_bytes =
		(uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
	uint64_t left = RS_KIB * number_after(read_text(&meminfo, proc, "meminfo"),
					      "MemAvailable:", free_bytes / RS_KIB);

	for (size_t i = 0; i < RS_COUNT(controllers); i++)
		left = rs_min(left, left_in_hierarchy(proc, &controllers[i]));
	return left;
}

uint64_t rs_memory_available(void)
{
	return rs_memory_available_in("/proc");
}
