/* The bound on the unwind tables of a live recording. */
#include "core/binfile/build_id.h"
#include "core/unwind/table_cache.h"
#include "tests/support/harness.h"

#include <fcntl.h>
#include <sys/mman.h>

SCRATCH_SUITE(table_cache);

/* A program of its own build id, with 20 MiB of call frame information. */
static struct rs_binary make_large_binary(int number)
{
	struct rs_binary binary = { .mapping = { .pid = getpid(), .prot = PROT_EXEC } };

	binary.path = (char *)sh_ok("cc -Wl,--build-id=0x%040x -o small "
				    "$SOURCE/tests/workloads/spin.c && truncate -s 20M zeros && "
				    "objcopy --add-section .debug_frame=zeros small large%d && "
				    "printf %%s $(pwd -P)/large%d",
				    number + 1, number, number)
			      .out;
	RS_AUTO_CLOSE int fd = open(binary.path, O_RDONLY);

	cr_assert_eq(rs_build_id_of_file(fd, &binary.mapping.build_id), 0);
	return binary;
}

static int ask_for_rules(struct rs_table_cache *cache, struct rs_cached_table *table)
{
	struct rs_unwind_rules *rules = NULL;
	const int result = rs_table_cache_rules(cache, table, 0, &rules);

	free(rules);
	return result;
}

static struct rs_cached_table *load(struct rs_table_cache *cache, const struct rs_binary *binary)
{
	struct rs_cached_table *table = rs_table_cache_get(cache, binary);

	cr_assert(table);
	while (ask_for_rules(cache, table) == -EAGAIN)
		usleep(1000);
	cr_assert_eq(ask_for_rules(cache, table), 0);
	return table;
}

Test(table_cache, the_oldest_tables_are_evicted_and_load_again_although_they_were_deleted)
{
	struct rs_binary binaries[4];
	struct rs_cached_table *tables[RS_COUNT(binaries)];
	struct rs_table_cache *cache;

	cr_assert_eq(rs_table_cache_create(&cache), 0);
	for (int i = 0; i < (int)RS_COUNT(binaries); i++) {
		cr_assert(!rs_table_cache_is_full(cache));
		binaries[i] = make_large_binary(i);
		tables[i] = load(cache, &binaries[i]);
		cr_assert_eq(unlink(binaries[i].path), 0);
	}
	cr_assert(rs_table_cache_is_full(cache));
	rs_table_cache_evict(cache);
	cr_assert(!rs_table_cache_is_full(cache));
	for (size_t i = 0; i < RS_COUNT(tables); i++)
		cr_expect_eq(ask_for_rules(cache, tables[i]), i < 2 ? -EAGAIN : 0, "table %zu", i);
	load(cache, &binaries[0]);
	rs_table_cache_destroy(cache);
}
