/* What `stats` has to say, as one JSON object. Its text is printed from the same object. */
#ifndef RS_TOOLS_STATS_JSON_H
#define RS_TOOLS_STATS_JSON_H

#include "core/read/stats.h"
#include "tools/common/json.h"

/* The caller releases it with json_object_put(). */
struct json_object *stats_json(const char *path, const struct rs_reader *reader,
			       const struct rs_stats *stats);

/* Takes over `part`, and makes `*sum` that of it and the earlier ones. `*sum` is NULL at first. */
void stats_json_add(struct json_object **sum, struct json_object *part);

#endif
