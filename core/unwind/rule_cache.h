/*
 * One thread's cache of unwind rules, by binary and range of offsets, so it outlasts the processes
 * that run the code. Most ranges share their rules with many others, and those are kept once.
 */
#ifndef RS_UNWIND_RULE_CACHE_H
#define RS_UNWIND_RULE_CACHE_H

#include "core/base/map.h"
#include "core/symbols/binary.h"

/* Each block of code has its entries in one set, which fills a cache line. */
#define RS_RULE_BLOCK 256
#define RS_RULE_SET_BITS 12
#define RS_RULE_WAYS 4

/* As rs_binary_unwind_rules(), but may also give -EAGAIN: the rules are not to be had yet. */
typedef int rs_rule_finder(void *context, const struct rs_binary *binary, uint64_t offset,
			   struct rs_unwind_rules **rules);

/* Zeroed, it is empty and asks the catalog. */
struct rs_rule_cache {
	rs_rule_finder *find;
	void *context;
	bool used;              /* until then its pages are left untouched */
	struct rs_map distinct; /* owns the rules, by their hash */
	/* The newest entry of a set comes first. */
	struct rs_rule_cache_entry {
		uint32_t first;           /* the offset from which the rules hold */
		unsigned int more : 8;    /* how many bytes follow that one */
		unsigned int binary : 24; /* its index plus one, or 0 in an unused entry */
		const struct rs_unwind_rules *rules;
	} sets[1 << RS_RULE_SET_BITS][RS_RULE_WAYS];
};

/* The slow half of the call below. */
int rs_rule_cache_fill(struct rs_rule_cache *cache, struct rs_rule_cache_entry *set,
		       const struct rs_binary *binary, uint64_t offset,
		       const struct rs_unwind_rules **rules);

/* Gives what the finder does. The rules are valid until the cache is cleared or trimmed. */
static inline int rs_rule_cache_get(struct rs_rule_cache *cache, const struct rs_binary *binary,
				    uint64_t offset, const struct rs_unwind_rules **rules)
{
	const uint64_t hash = (offset / RS_RULE_BLOCK + ((uint64_t)binary->index << 24)) *
			      UINT64_C(0x9e3779b97f4a7c15);
	struct rs_rule_cache_entry *set = cache->sets[hash >> (64 - RS_RULE_SET_BITS)];

	for (const struct rs_rule_cache_entry *entry = set; entry < set + RS_RULE_WAYS; entry++) {
		if (offset - entry->first <= entry->more && entry->binary == binary->index + 1) {
			*rules = entry->rules;
			return 0;
		}
	}
	return rs_rule_cache_fill(cache, set, binary, offset, rules);
}

/* Frees all that it holds. It can be used again. */
void rs_rule_cache_clear(struct rs_rule_cache *cache);
/* Clears it if it has outgrown its bound. */
void rs_rule_cache_trim(struct rs_rule_cache *cache);

#endif
