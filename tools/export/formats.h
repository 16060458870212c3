/*
 * The formats of `ringspool export`. A profile's tree is handed over whenever it has outgrown its
 * memory, so each format is written in parts. Functions give 0 or a negative errno.
 */
#ifndef RS_TOOLS_EXPORT_FORMATS_H
#define RS_TOOLS_EXPORT_FORMATS_H

#include "core/unwind/resolver.h"
#include "tools/export/file.h"
#include "tools/report/views.h"

struct exporter {
	struct export_file output;
	const struct query_result *result;
	struct rs_map texts;     /* names as the format spells them, from malloc */
	struct rs_map numbers;   /* that the format has given to what it has written */
	uint64_t count, strings; /* the highest of those numbers, of either kind */
};

struct export_format {
	const char *name;
	bool lines;
	bool always_gzip;
	bool has_times;
	/* The first two are as `spill` and `lost` of rs_profile_options, on a struct exporter. */
	int (*put_tree)(void *exporter, const struct rs_profile *profile);
	int (*put_loss)(void *exporter, uint64_t samples, uint64_t time); /* may be NULL */
	int (*finish)(struct exporter *exporter,
		      const struct rs_profile *profile); /* may be NULL */
};

extern const struct export_format export_jsonl, export_pprof;

/* A stack of the tree, from the node at which it ends. */
struct export_stack {
	uint64_t labels[RS_LABELS];
	size_t depth;
	const struct rs_node *frames[RS_LABELS + RS_STACK_MOST]; /* innermost first */
};

typedef void export_stack_writer(struct exporter *exporter, const struct rs_profile *profile,
				 const struct rs_node *leaf, const struct export_stack *stack);

/* Has `write` put each stack of the tree into the exporter's output, and drains that as it fills.
 */
int export_write_stacks(struct exporter *exporter, const struct rs_profile *profile,
			export_stack_writer *write);

#endif
