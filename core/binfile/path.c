#include "core/binfile/path.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

struct rs_path rs_path_under(const char *root, const char *format, ...)
{
	struct rs_path path;
	size_t length = root ? (size_t)snprintf(path.text, PATH_MAX, "%s", root) : PATH_MAX;
	va_list arguments;

	va_start(arguments, format);
	if (length < PATH_MAX)
		length +=
			(size_t)vsnprintf(path.text + length, PATH_MAX - length, format, arguments);
	va_end(arguments);
	if (length >= PATH_MAX)
		path.text[0] = 0;
	return path;
}

int rs_open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return RS_NOT_REGULAR;
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0)
		return -errno;
	if (!fstat(fd, &status) && S_ISREG(status.st_mode))
		return fd;
	rs_close(&fd);
	return RS_NOT_REGULAR;
}
