/* Records for the cgroups that exist. */
#include "core/base/files.h"
#include "core/synth/synth.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

struct cgroup_walk {
	const struct rs_synth *synth;
	const char *path;
};

static int put_cgroup(void *context, int directory, const char *name)
{
	const struct cgroup_walk *parent = context;
	const struct rs_sample_id where = rs_synth_where(parent->synth, -1, 0);
	char path[PATH_MAX] = "";
	struct stat status;

	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISDIR(status.st_mode))
		return 0;
	if (parent->path)
		snprintf(path, sizeof(path), "%s/%s", parent->path, name);
	/* A cgroup's id is its folder's inode number. */
	rs_cgroup_put(
		parent->synth->out, parent->synth->attr, &where,
		&(struct rs_cgroup_record){ .id = status.st_ino, .path = *path ? path : "/" });
	rs_list_directory(directory, name, put_cgroup,
			  &(struct cgroup_walk){ parent->synth, path });
	return 0;
}

int rs_synth_cgroups(const struct rs_synth *synth)
{
	char strings[2 * PATH_MAX], root[PATH_MAX] = "";
	struct mntent mount;

	if (!synth->attr->cgroup || synth->left_out & RS_SYNTH_CGROUPS)
		return 0;
	FILE *mounts = setmntent("/proc/self/mounts", "re");

	/* The controller is in the unified hierarchy unless an old one has taken it. */
	while (mounts && getmntent_r(mounts, &mount, strings, sizeof(strings)))
		if ((!*root && !strcmp(mount.mnt_type, "cgroup2")) ||
		    (!strcmp(mount.mnt_type, "cgroup") && hasmntopt(&mount, "perf_event")))
			snprintf(root, sizeof(root), "%s", mount.mnt_dir);
	if (mounts)
		endmntent(mounts);
	put_cgroup(&(struct cgroup_walk){ synth, NULL }, AT_FDCWD, root);
	return rs_buffer_status(synth->out);
}
