#include "core/events/privileges.h"

#include "core/base/files.h"
#include "core/events/test_open.h"

#include <sys/stat.h>
#include <sys/syscall.h>

/* The kernel gives the first namespaces these inode numbers on every machine. */
#define INITIAL_USER_NAMESPACE 0xeffffffd
#define INITIAL_PID_NAMESPACE 0xeffffffc

int rs_paranoia(void)
{
	return (int)rs_read_number(2, "/proc/sys/kernel/perf_event_paranoid");
}

static bool in_user_namespace(void)
{
	struct stat status;

	return !stat("/proc/self/ns/user", &status) && status.st_ino != INITIAL_USER_NAMESPACE;
}

bool rs_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !in_user_namespace() && !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool rs_has_perfmon(void)
{
	return rs_has_capability(CAP_PERFMON) || rs_has_capability(CAP_SYS_ADMIN);
}

/* Debian's level 3 is lifted only by CAP_SYS_ADMIN, and the others by CAP_PERFMON too. */
static bool paranoia_forbids(int needed)
{
	const int level = rs_paranoia();

	return level > needed && !(level > 2 ? rs_has_capability(CAP_SYS_ADMIN) : rs_has_perfmon());
}

const char *rs_capability_over_paranoia(void)
{
	return rs_paranoia() > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";
}

enum rs_denial rs_diagnose_denial(int needed)
{
	const int plainest = rs_test_open_plain(&(struct perf_event_attr){ 0 });

	/* The sysctl refuses the plainest event with EACCES, and only above level 2. */
	if (plainest == -EPERM || (plainest == -EACCES && !paranoia_forbids(2)))
		return RS_DENIED_BY_SANDBOX;
	return paranoia_forbids(needed) ? RS_DENIED_BY_PARANOIA : RS_DENIED_OTHERWISE;
}

const char *rs_kernel_addresses_remedy(void)
{
	if (rs_has_capability(CAP_SYSLOG))
		return "sudo sysctl kernel.kptr_restrict=1";
	return rs_paranoia() > 1 ? "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
				 : "sudo sysctl kernel.kptr_restrict=0";
}

bool rs_in_host_pid_namespace(void)
{
	struct stat namespace;

	return stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == INITIAL_PID_NAMESPACE;
}
