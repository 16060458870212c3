#include "core/output/owner.h"

#include "core/base/files.h"
#include "core/base/units.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

int rs_owner_find(struct rs_owner *owner, const char *name, struct ringspool_error *error)
{
	const char *wanted = *name ? name : getenv("SUDO_UID");
	int64_t number = -1;

	if (!wanted)
		return rs_refuse(
			error,
			"--as-user without a name is for use under sudo. Write --as-user=USER.");
	const struct passwd *user = getpwnam(wanted);

	if (!user && !rs_parse_integer("", wanted, 0, UINT32_MAX - 1, &number, NULL))
		user = getpwuid((uid_t)number);
	if (!user && number < 0)
		return rs_refuse(
			error, "--as-user: there is no user '%.100s'. Give a login name or a uid.",
			wanted);
	*owner = (struct rs_owner){ .uid = user ? user->pw_uid : (uid_t)number,
				    .gid = user ? user->pw_gid : (gid_t)number,
				    .group_count = user ? RS_MOST_OWNER_GROUPS : 0 };
	if (user && getgrouplist(user->pw_name, owner->gid, owner->groups, &owner->group_count) < 0)
		return rs_refuse(
			error,
			"--as-user: %.100s is in more than %d groups. Use setpriv as the command.",
			wanted, RS_MOST_OWNER_GROUPS);
	if (geteuid() && owner->uid != geteuid())
		return rs_refuse(error, "--as-user needs root. Run ringspool with sudo.");
	return 0;
}

static int give_entry(void *owner, int directory, const char *name)
{
	return rs_owner_give(owner, directory, name);
}

/* A folder goes last, so that its new owner cannot change what is in it meanwhile. */
int rs_owner_give(const struct rs_owner *owner, int directory, const char *name)
{
	RS_AUTO_CLOSE int fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -errno;
	const int result = S_ISDIR(status.st_mode) ? rs_list_directory(fd, ".", give_entry,
								       (void *)(uintptr_t)owner)
						   : 0;

	return result ?: fchownat(fd, "", owner->uid, owner->gid, AT_EMPTY_PATH) ? -errno : 0;
}
