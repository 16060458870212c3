/* How many samples each binary is in. For one thread. */
#ifndef RS_UNWIND_USAGE_H
#define RS_UNWIND_USAGE_H

#include "core/symbols/catalog.h"
#include "core/unwind/binaries.h"

struct rs_binary_usage {
	uint64_t samples;
	uint64_t unnamed;
	uint64_t last_sample;
};

/* Zeroed means empty. Add one to `samples` before noting each sample's binaries. */
struct rs_usage {
	uint64_t samples;
	struct rs_binary_usage *binaries; /* by index */
	size_t count;
	size_t capacity;
};

/* Makes room for every binary of the catalog. Gives 0 or -ENOMEM. */
int rs_usage_cover(struct rs_usage *usage, const struct rs_catalog *catalog);
void rs_usage_deinit(struct rs_usage *usage);

static inline void rs_usage_note(struct rs_usage *usage, const struct rs_binary *binary)
{
	struct rs_binary_usage *entry = &usage->binaries[binary->index];

	entry->samples += entry->last_sample != usage->samples;
	entry->last_sample = usage->samples;
}

/* `into` covers all that `from` does. */
void rs_usage_merge(struct rs_usage *into, const struct rs_usage *from);

/* Looks for each binary that has samples, unless that is done. Gives 0 or -ENOMEM. */
int rs_usage_list(const struct rs_usage *usage, const struct rs_catalog *catalog,
		  struct rs_sampled_binaries *list);

#endif
