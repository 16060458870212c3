#include "core/read/spill_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static const char *temporary_folder(void)
{
	const char *folder = secure_getenv("TMPDIR");

	return folder && *folder ? folder : P_tmpdir;
}

int rs_spill_file_open(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/ringspool-XXXXXX", temporary_folder());
	const int fd = mkostemp(path, O_CLOEXEC);

	if (fd < 0)
		return -errno;
	unlink(path);
	return fd;
}

int rs_spill_file_fail(struct ringspool_error *error, int code)
{
	return rs_fail(error, code,
		       "cannot use a temporary file in %s: %m. Set TMPDIR to a folder with room.",
		       temporary_folder());
}
