/* Fetches files by build id. The library brings in curl, so it is loaded only when it is needed. */
#include "core/symbols/contents.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#define FUNCTION(library, name) ((__typeof__(name) *)(uintptr_t)dlsym(library, #name))

char *rs_debuginfod_fetch(const struct rs_binary *binary, const struct rs_build_id *id, bool debug)
{
	const struct rs_search *search = &binary->contents->origin->search;
	const char *servers = getenv("DEBUGINFOD_URLS");
	char *path = NULL;

	if (!search->debuginfod || !servers || !*rs_skip_spaces(servers) || !id->size)
		return NULL;
	void *library = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_NODELETE);

	if (!library) {
		rs_notify(search->notices, RS_NOTICE_WARNING,
			  "cannot ask debuginfod for %s. Install libdebuginfod1, or use "
			  "--no-debuginfod.",
			  binary->name);
		return NULL;
	}
	debuginfod_client *client = FUNCTION(library, debuginfod_begin)();

	if (client) {
		rs_notify(search->notices, RS_NOTICE_INFO, "asking debuginfod for %s%s.",
			  debug ? "the symbols of " : "", binary->name);
		int fd = (debug ? FUNCTION(library, debuginfod_find_debuginfo)
				: FUNCTION(library, debuginfod_find_executable))(
			client, id->bytes, (int)id->size, &path);

		if (fd < 0)
			path = NULL;
		rs_close(&fd);
		FUNCTION(library, debuginfod_end)(client);
	}
	dlclose(library);
	return path;
}
