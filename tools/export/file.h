/* Where an export goes: a file that appears only when it is whole, or standard output. */
#ifndef RS_TOOLS_EXPORT_FILE_H
#define RS_TOOLS_EXPORT_FILE_H

#include "core/base/buffer.h"
#include "core/base/temporary_file.h"

enum export_file_packing {
	EXPORT_PLAIN,
	EXPORT_GZIP,
	EXPORT_ZSTD,
};

struct export_file {
	struct rs_buffer pending; /* the format appends to this */
	const char *path;
	enum export_file_packing packing;
	bool is_temporary;
	struct rs_temporary_file file;
	int fd;
	size_t threads; /* that compress */
};

/* `path` may be "-". Needs deinit either way. */
int export_file_init(struct export_file *output, const char *path, enum export_file_packing packing,
		     struct ringspool_error *error);
/* Writes what is pending, if that is enough. Gives 0 or a negative errno. */
int export_file_drain(struct export_file *output);
int export_file_finish(struct export_file *output, struct ringspool_error *error);
void export_file_deinit(struct export_file *output);

#endif
