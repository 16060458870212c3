#include "core/symbols/search.h"

#include "core/binfile/path.h"

#include <fcntl.h>

int rs_search_check(const struct rs_search *search, struct ringspool_error *error)
{
	RS_AUTO_CLOSE int root =
		search->symfs ? open(search->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (search->symfs && root < 0)
		return rs_fail(error, -errno, "--symfs: cannot use the folder %s: %m",
			       search->symfs);
	RS_AUTO_CLOSE int list = search->kallsyms ? rs_open_regular(search->kallsyms) : -1;

	if (list == RS_NOT_REGULAR)
		return rs_fail(error, list, "--kallsyms: %s is not a regular file.",
			       search->kallsyms);
	if (search->kallsyms && list < 0)
		return rs_fail(error, list, "--kallsyms: cannot read %s: %m", search->kallsyms);
	return 0;
}
