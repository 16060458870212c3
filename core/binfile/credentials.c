#include "core/binfile/credentials.h"

#include "core/base/files.h"

#include <linux/capability.h>
#include <stdio.h>

/* The numbers on one line of /proc/PID/status, where a name's newlines are escaped. */
static size_t numbers_of(const char *status, const char *label, unsigned long *numbers, size_t most)
{
	const char *at = strstr(status, label);
	size_t count = 0;

	for (at = at ? at + strlen(label) : ""; count < most; count++) {
		char *end;

		at += strspn(at, " \t");
		if (*at < '0' || *at > '9')
			break;
		numbers[count] = strtoul(at, &end, 10);
		at = end;
	}
	return count;
}

static bool is_confined(const char *status)
{
	static const char label[] = "\nCapEff:";
	const char *line = strstr(status, label);

	return !line || !(strtoull(line + strlen(label), NULL, 16) &
			  (CAP_TO_MASK(CAP_DAC_OVERRIDE) | CAP_TO_MASK(CAP_DAC_READ_SEARCH)));
}

/* Capabilities in another user namespace do not reach all of our files. */
static bool shares_our_users(pid_t pid)
{
	struct stat ours, theirs;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/user", pid);
	return stat("/proc/self/ns/user", &ours) ||
	       (!stat(path, &theirs) && ours.st_ino == theirs.st_ino);
}

struct rs_credentials rs_credentials_of(pid_t pid)
{
	RS_AUTO_BUFFER struct rs_buffer file = { 0 };
	struct rs_credentials identity = { .own_pid = pid };
	unsigned long numbers[RS_MOST_GROUPS];
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/status", pid);
	/* Asked first: if it is reaped in between, it has gone rather than lost its rights. */
	const bool same_users = shares_our_users(pid);

	if (rs_read_file(AT_FDCWD, path, &file))
		return identity;
	const char *status = (const char *)file.data;

	/* The fourth id is the one that file systems look at. */
	if (numbers_of(status, "\nUid:", numbers, 4) != 4)
		return identity;
	identity.alive = true;
	identity.confined = is_confined(status) || !same_users;
	identity.uid = (uid_t)numbers[3];
	if (numbers_of(status, "\nGid:", numbers, 4) == 4)
		identity.groups[identity.group_count++] = (gid_t)numbers[3];
	for (size_t n = numbers_of(status, "\nGroups:", numbers, RS_MOST_GROUPS - 1); n;)
		identity.groups[identity.group_count++] = (gid_t)numbers[--n];
	if (numbers_of(status, "\nPPid:", numbers, 1))
		identity.parent = (pid_t)numbers[0];
	const size_t levels = numbers_of(status, "\nNSpid:", numbers, RS_MOST_GROUPS);

	if (levels)
		identity.own_pid = (pid_t)numbers[levels - 1];
	return identity;
}

bool rs_credentials_may(const struct rs_credentials *who, const struct stat *file, mode_t access)
{
	if (who->alive && who->uid == 0 && !who->confined)
		return true;
	if (who->alive && who->uid == file->st_uid)
		return file->st_mode & access << 6;
	for (size_t i = 0; i < who->group_count; i++)
		if (who->groups[i] == file->st_gid)
			return file->st_mode & access << 3;
	return file->st_mode & access;
}
