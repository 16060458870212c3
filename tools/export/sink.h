/* Where an export goes: a file that appears only when it is whole, or standard output. */
#ifndef RS_TOOLS_EXPORT_SINK_H
#define RS_TOOLS_EXPORT_SINK_H

#include "core/base/buffer.h"
#include "core/base/temporary_file.h"

enum sink_packing {
	SINK_PLAIN,
	SINK_GZIP,
	SINK_ZSTD,
};

struct sink {
	struct rs_buffer pending; /* the format appends to this */
	const char *path;
	enum sink_packing packing;
	bool is_temporary;
	struct rs_temporary_file file;
	int fd;
	size_t threads; /* that compress */
};

/* `path` may be "-". Needs deinit either way. */
int sink_init(struct sink *sink, const char *path, enum sink_packing packing,
	      struct ringspool_error *error);
/* Writes what is pending, if that is enough. Gives 0 or a negative errno. */
int sink_drain(struct sink *sink);
int sink_finish(struct sink *sink, struct ringspool_error *error);
void sink_deinit(struct sink *sink);

#endif
