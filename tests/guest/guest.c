#include "tests/guest/guest.h"

#include "core/base/files.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>

uint64_t guest_cpus(void)
{
	return (uint64_t)sysconf(_SC_NPROCESSORS_CONF);
}

bool linux_is_at_least(const char *version)
{
	struct utsname system;

	cr_assert(!uname(&system));
	return strverscmp(system.release, version) >= 0;
}

static void set_number(const char *name, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%ju", (uintmax_t)value);
	setenv(name, text, 1);
}

void guest_enter(void)
{
	char boot_options[1024];

	rs_read_line(boot_options, sizeof(boot_options), "/proc/cmdline");
	cr_assert(strstr(boot_options, "ringspool.guest"), "run these with make test-guest");
	scratch_enter();
	cr_assert(!chmod(".", 0777));
	set_number("CPUS", guest_cpus());
	set_number("LAST", guest_cpus() - 1);
	setenv("NOBODY",
	       "prlimit --memlock=8388608 setpriv --reuid 65534 --regid 65534 --clear-groups", 1);
	/* The tree may be in root's home. Only the guest sees this change. */
	sh_ok("echo 2 >/proc/sys/kernel/perf_event_paranoid; echo 0 "
	      ">/proc/sys/kernel/kptr_restrict; "
	      "for cpu in /sys/devices/system/cpu/cpu*/online; do echo 1 >$cpu; done; "
	      "[ -e /run/opened ] || { up=$BUILD; while [ $up ]; do chmod o+x $up; up=${up%%/*}; "
	      "done; : >/run/opened; }");
}

struct json_object *guest_summary(void)
{
	return sh_json("echo \"$(<summary.json)\"");
}

void record_patiently(const char *line)
{
	for (int tries = 3; tries--;) {
		sh_ok("%s", line);
		struct json_object *stacks = json_object_object_get(guest_summary(), "stacks");

		if (!stacks || !(json_number_at(stacks, "/no_time") ||
				 json_number_at(stacks, "/binary_missing")))
			return;
	}
}

void assert_whole_spin_stacks(const char *stacks)
{
	int end = 0;

	sscanf(stacks, "main;spin_outer;spin_hot %*u\nmain;spin_outer;spin_warm %*u\n%n", &end);
	cr_assert(end && !stacks[end], "the stacks are:\n%s", stacks);
}

uint64_t numbered_in(const char *recording, const char *arguments)
{
	return sh_number("perf script -f -F trace -i %s | check-numbered %s", recording, arguments);
}
