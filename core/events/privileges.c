#include "core/events/privileges.h"

#include "core/base/files.h"

#include <sys/syscall.h>

int rs_paranoia(void)
{
	return (int)rs_read_number(2, "/proc/sys/kernel/perf_event_paranoid");
}

bool rs_paranoia_forbids(int needed)
{
	const int level = rs_paranoia();

	return level > needed && !rs_has_capability(CAP_SYS_ADMIN) &&
	       (level > 2 || !rs_has_capability(CAP_PERFMON));
}

bool rs_has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !syscall(SYS_capget, &header, sets) &&
	       sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}
