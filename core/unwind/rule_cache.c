#include "core/unwind/rule_cache.h"

/* This bounds the memory of the cache, whatever a binary holds. */
#define MOST_DISTINCT 8192
/* What an entry has bits for. */
#define MOST_BINARIES 0xfffff
#define WIDE_BLOCK (1 << RS_RULE_WIDE_BITS)

static uint64_t hash_of(const struct rs_unwind_rules *rules)
{
	uint64_t hash = (uint64_t)rules->cfa.offset << 8 | rules->cfa.source;

	for (size_t i = 0; i < rules->count; i++)
		hash = hash * UINT64_C(0x9e3779b97f4a7c15) +
		       ((uint64_t)rules->registers[i].offset << 8 | rules->registers[i].target) +
		       (uintptr_t)rules->registers[i].expression;
	return hash + (uintptr_t)rules->cfa.expression;
}

/* Takes over `rules`, and gives the equal set that the cache has. NULL when out of memory. */
static const struct rs_unwind_rules *intern(struct rs_rule_cache *cache,
					    struct rs_unwind_rules *rules)
{
	const size_t size = sizeof(*rules) + rules->count * sizeof(struct rs_rule);
	struct rs_map_entry *entry;

	for (uint64_t key = hash_of(rules); (entry = rs_map_insert(&cache->distinct, key)); key++) {
		const struct rs_unwind_rules *known = entry->pointer;

		if (!known)
			return entry->pointer = rules;
		if (known->count == rules->count && !memcmp(known, rules, size))
			break;
	}
	free(rules);
	return entry ? entry->pointer : NULL;
}

static void add_entry(struct rs_rule_cache_entry *set, struct rs_rule_cache_entry entry)
{
	memmove(set + 1, set, (RS_RULE_WAYS - 1) * sizeof(*set));
	*set = entry;
}

int rs_rule_cache_fill(struct rs_rule_cache *cache, struct rs_rule_cache_entry *set,
		       const struct rs_binary *binary, uint64_t offset,
		       const struct rs_unwind_rules **rules)
{
	struct rs_rule_cache_entry *wide_set =
		rs_rule_cache_set(cache, binary, offset, RS_RULE_WIDE_BITS);
	const struct rs_rule_cache_entry *wide = rs_rule_set_find(wide_set, binary, offset);
	struct rs_unwind_rules *read = NULL;

	if (wide) {
		*rules = wide->rules;
		add_entry(set, *wide);
		return 0;
	}
	const int result = cache->find ? cache->find(cache->context, binary, offset, &read)
				       : rs_binary_unwind_rules(binary, offset, &read);
	const size_t within = offset % WIDE_BLOCK;
	const size_t before = read ? rs_min(read->before, within) : 0;
	const size_t after = read ? rs_min(read->after, WIDE_BLOCK - 1 - within) : 0;

	cache->used = true;
	if (read)
		read->before = read->after = 0;
	*rules = read ? intern(cache, read) : NULL;
	if (read && !*rules)
		return -ENOMEM;
	if (result || offset > UINT32_MAX || binary->index >= MOST_BINARIES)
		return result;
	const struct rs_rule_cache_entry entry = { .first = (uint32_t)(offset - before),
						   .more = (before + after) % WIDE_BLOCK,
						   .binary = (binary->index + 1) & MOST_BINARIES,
						   .rules = *rules };

	add_entry(set, entry);
	if (entry.more >> RS_RULE_BLOCK_BITS)
		add_entry(wide_set, entry);
	return 0;
}

void rs_rule_cache_clear(struct rs_rule_cache *cache)
{
	rs_map_free_pointers(&cache->distinct);
	if (cache->used)
		memset(cache->entries, 0, sizeof(cache->entries));
	cache->used = false;
}

void rs_rule_cache_trim(struct rs_rule_cache *cache)
{
	if (cache->distinct.count > MOST_DISTINCT)
		rs_rule_cache_clear(cache);
}
