/* The step from a frame to its caller, by the real unwind tables of this program. */
#include "core/cfi/frame.h"
#include "core/symbols/unwind_table.h"
#include "core/unwind/rule_cache.h"
#include "tests/support/harness.h"

#define STACK_ADDRESS 0x7000000
#define STACK_WORDS 64

/* Every register points into the stack or just around it, as the stack's own words do. */
static uint64_t near_the_stack(uint64_t *seed)
{
	return STACK_ADDRESS - 32 + seeded_next(seed) % (STACK_WORDS + 8) * sizeof(uint64_t);
}

static bool same_frames(const struct rs_frame *a, const struct rs_frame *b)
{
	for (size_t i = 0; i < RS_FRAME_REGISTERS; i++)
		if (a->known >> i & 1 && a->registers[i] != b->registers[i])
			return false;
	return a->pc == b->pc && a->known == b->known;
}

Test(cfi, the_short_way_for_plain_rules_agrees_with_the_general_one)
{
	struct rs_elf file = { 0 };
	struct rs_unwind_table table;
	uint64_t seed = 1, stack[STACK_WORDS], steps = 0;

	elf_version(EV_CURRENT);
	cr_assert(!rs_elf_open(&file, "/proc/self/exe"));
	cr_assert(!rs_unwind_table_init(&table, &file, &(struct rs_elf){ 0 }, UINT32_MAX));
	for (size_t i = 0; i < STACK_WORDS; i++)
		stack[i] = near_the_stack(&seed);
	for (int round = 0; round < 50000; round++) {
		const GElf_Phdr *code = &table.segments[0];
		struct rs_frame plain = { .architecture = rs_architecture_named("x86_64"),
					  .word_size = sizeof(uint64_t),
					  .known = UINT32_MAX,
					  .stack = { (const uint8_t *)stack, sizeof(stack) },
					  .stack_address = STACK_ADDRESS };
		struct rs_unwind_rules *rules;

		if (rs_unwind_table_read_rules(
			    &table, code->p_offset + seeded_next(&seed) % code->p_filesz, &rules))
			continue;
		for (size_t i = 0; i < RS_FRAME_REGISTERS; i++)
			plain.registers[i] = near_the_stack(&seed);
		struct rs_frame general = plain;
		const enum rs_step step = rs_frame_step(&plain, rules);

		steps += rules->plain_registers && step == RS_STEP_DONE;
		rules->plain_registers = 0;
		if (step != rs_frame_step(&general, rules) || !same_frames(&plain, &general))
			cr_assert_fail("they differ in round %d", round);
		free(rules);
	}
	cr_expect_gt(steps, 1000);
	rs_unwind_table_deinit(&table);
	rs_elf_close(&file);
}

static int misses;

static int find_in_table(void *table, const struct rs_binary *binary, uint64_t offset,
			 struct rs_unwind_rules **rules)
{
	(void)binary;
	misses++;
	return rs_unwind_table_read_rules(table, offset, rules) == -ENOMEM ? -ENOMEM : 0;
}

Test(cfi, the_cache_gives_each_address_its_own_rules_and_reads_few)
{
	struct rs_rule_cache *cache = calloc(1, sizeof(*cache));
	const struct rs_binary binary = { .index = 7 };
	struct rs_elf file = { 0 };
	struct rs_unwind_table table;
	uint64_t seed = 2, start = 0;
	int covered = 0;

	elf_version(EV_CURRENT);
	cr_assert(!rs_elf_open(&file, "/proc/self/exe"));
	cr_assert(!rs_unwind_table_init(&table, &file, &(struct rs_elf){ 0 }, UINT32_MAX));
	cache->find = find_in_table;
	cache->context = &table;
	for (int round = 0; round < 100000; round++) {
		if (round % 500 == 0)
			start = table.segments[0].p_offset +
				seeded_next(&seed) % table.segments[0].p_filesz;
		const uint64_t offset = start + seeded_next(&seed) % 500;
		const struct rs_unwind_rules *cached = NULL;
		struct rs_unwind_rules *read = NULL;

		rs_rule_cache_get(cache, &binary, offset, &cached);
		if (!rs_unwind_table_read_rules(&table, offset, &read))
			read->before = read->after = 0;
		if (!cached != !read ||
		    (read && memcmp(cached, read,
				    sizeof(*read) + read->count * sizeof(struct rs_rule)) != 0))
			cr_assert_fail("they differ in round %d", round);
		covered += read != NULL;
		free(read);
	}
	cr_expect_gt(covered, 50000);
	cr_expect_lt(misses, 50000);
	rs_rule_cache_clear(cache);
	free(cache);
	rs_unwind_table_deinit(&table);
	rs_elf_close(&file);
}
