/*
 * One thread's cache of unwind rules, by binary and range of offsets, so it outlasts the processes
 * that run the code. Most ranges share their rules with many others, and those are kept once.
 */
#ifndef RS_UNWIND_RULE_CACHE_H
#define RS_UNWIND_RULE_CACHE_H

#include "core/base/map.h"
#include "core/symbols/binary.h"

/* The entries for each block of 2^8 bytes of code are in one set, which fills a cache line. */
#define RS_RULE_BLOCK_BITS 8
#define RS_RULE_SET_BITS 13
#define RS_RULE_WAYS 4
/*
 * The rules of a large function are the slowest to read, and they hold for many blocks. So long
 * ranges are also entered under wider blocks.
 */
#define RS_RULE_WIDE_BITS 12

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
	_Alignas(16) struct rs_rule_cache_entry {
		uint32_t first;           /* the offset from which the rules hold */
		unsigned int more : 12;   /* how many bytes follow that one */
		unsigned int binary : 20; /* its index plus one, or 0 in an unused entry */
		const struct rs_unwind_rules *rules;
	} entries[((1 << RS_RULE_SET_BITS) + 1) * RS_RULE_WAYS]; /* one more set, to align them */
};

static inline struct rs_rule_cache_entry *rs_rule_cache_set(struct rs_rule_cache *cache,
							    const struct rs_binary *binary,
							    uint64_t offset,
							    unsigned int block_bits)
{
	const uint64_t key = (offset >> block_bits) + ((uint64_t)binary->index << 24) +
			     ((uint64_t)block_bits << 20);
	const size_t set = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RS_RULE_SET_BITS);
	const size_t unaligned =
		-(uintptr_t)cache->entries / sizeof(*cache->entries) % RS_RULE_WAYS;

	return &cache->entries[unaligned + set * RS_RULE_WAYS];
}

/* NULL if no entry of the set covers the offset. */
static inline const struct rs_rule_cache_entry *
rs_rule_set_find(const struct rs_rule_cache_entry *set, const struct rs_binary *binary,
		 uint64_t offset)
{
	for (const struct rs_rule_cache_entry *entry = set; entry < set + RS_RULE_WAYS; entry++)
		if (offset - entry->first <= entry->more && entry->binary == binary->index + 1)
			return entry;
	return NULL;
}

/* The slow half of the call below. */
int rs_rule_cache_fill(struct rs_rule_cache *cache, struct rs_rule_cache_entry *set,
		       const struct rs_binary *binary, uint64_t offset,
		       const struct rs_unwind_rules **rules);

/* Gives what the finder does. The rules are valid until the cache is cleared or trimmed. */
static inline int rs_rule_cache_get(struct rs_rule_cache *cache, const struct rs_binary *binary,
				    uint64_t offset, const struct rs_unwind_rules **rules)
{
	struct rs_rule_cache_entry *set =
		rs_rule_cache_set(cache, binary, offset, RS_RULE_BLOCK_BITS);
	const struct rs_rule_cache_entry *entry = rs_rule_set_find(set, binary, offset);

	if (!entry)
		return rs_rule_cache_fill(cache, set, binary, offset, rules);
	*rules = entry->rules;
	return 0;
}

/* Frees all that it holds. It can be used again. */
void rs_rule_cache_clear(struct rs_rule_cache *cache);
/* Clears it if it has outgrown its bound. */
void rs_rule_cache_trim(struct rs_rule_cache *cache);

#endif
