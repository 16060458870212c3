#include "tests/support/mounts.h"

#include "tests/support/harness.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>

void enter_own_mounts(void)
{
	require_root();
	require(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL),
		"needs a mount namespace");
}

int mount_hung(const char *folder)
{
	const int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	char options[96];

	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", fuse);
	require(fuse >= 0 && !mount("hung", folder, "fuse", 0, options), "needs FUSE");
	return fuse;
}
