/* The unwind tables of a live recording, at their bounds and on a mount that dies. */
#include "core/binfile/build_id.h"
#include "core/unwind/loaders.h"
#include "core/unwind/table_cache.h"
#include "tests/support/harness.h"
#include "tests/support/mounts.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>

SCRATCH_SUITE(table_cache);

/* Builds a program with a build id of its own, and that much more call frame information. */
static struct rs_binary make_binary(const char *folder, int number, const char *size)
{
	struct rs_binary binary = { .mapping = { .pid = getpid(), .prot = PROT_EXEC } };

	binary.path = (char *)sh_ok("cc -Wl,--build-id=0x%1$040x -o plain "
				    "$SOURCE/tests/workloads/spin.c && truncate -s %2$s zeros && "
				    "objcopy --add-section .debug_frame=zeros plain %3$s/%1$d && "
				    "printf %%s $(pwd -P)/%3$s/%1$d",
				    number + 1, size, folder)
			      .out;
	binary.mapping.path = binary.path;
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
		binaries[i] = make_binary(".", i, "20M");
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

/* Adds files that do not exist, that many or until the cache is full. */
static void crowd(struct rs_table_cache *cache, size_t most)
{
	static uint32_t number;

	while (most-- && !rs_table_cache_is_full(cache)) {
		struct rs_mmap_record mapping = { .path = "/missing", .build_id.size = 20 };

		number++;
		memcpy(mapping.build_id.bytes, &number, sizeof(number));
		rs_table_cache_note(cache, &mapping);
	}
}

/* Has that many files opened through a FUSE server, stops the server, and gives its pid. */
static pid_t open_and_stop(struct rs_table_cache *cache, struct rs_binary *binaries, int count)
{
	enter_own_mounts();
	require(!sh("command -v bindfs && test -w /dev/fuse").status, "needs FUSE and bindfs");
	/* Only with locks forwarded does bindfs have the kernel wait for it in close(). */
	const pid_t server = (pid_t)sh_number(
		"mkdir real served; timeout -s KILL 200 sh -c 'echo $$; exec bindfs -f "
		"--multithreaded --enable-lock-forwarding real served > /dev/null' & "
		". " SCRIPTS "waiting.sh; until_true 'mountpoint -q served'");

	for (int i = 0; i < count; i++) {
		binaries[i] = make_binary("served", 100 + i, "8");
		for (int tries = 0; rs_table_cache_note(cache, &binaries[i].mapping); tries++) {
			cr_assert_lt(tries, 60000, "%s was not opened", binaries[i].path);
			usleep(1000);
		}
	}
	cr_assert_eq(kill(server, SIGSTOP), 0);
	sh_ok(". " SCRIPTS "waiting.sh; until_true '! grep -qv \") T \" /proc/%d/task/*/stat'",
	      server);
	return server;
}

static void end_server(pid_t server)
{
	kill(server, SIGKILL);
	sh_ok("umount -l served");
}

Test(table_cache, files_of_a_dead_mount_are_evicted_without_waiting_for_it)
{
	struct rs_binary hung[RS_MOST_LOADERS];
	const struct rs_binary healthy = make_binary(".", 0, "8");
	struct rs_table_cache *cache;

	cr_assert_eq(rs_table_cache_create(&cache), 0);
	const pid_t server = open_and_stop(cache, hung, RS_COUNT(hung));

	load(cache, &healthy);
	crowd(cache, SIZE_MAX);
	rs_table_cache_evict(cache);
	const struct rs_binary later = make_binary(".", 1, "8");

	load(cache, &later);
	cr_expect_eq(sh_number("find /proc/%d/fd -lname '*/served/*' | wc -l", getpid()), 0);
	rs_table_cache_destroy(cache);
	/* Had anything waited for the server, that would have lasted until its time was up. */
	cr_expect_eq(kill(server, 0), 0);
	end_server(server);
}

Test(table_cache, loaded_tables_stay_while_every_loader_hangs)
{
	struct rs_binary hung[RS_MOST_LOADERS + 1];
	const struct rs_binary healthy = make_binary(".", 0, "8");
	struct rs_cached_table *last = NULL;
	struct rs_table_cache *cache;

	cr_assert_eq(rs_table_cache_create(&cache), 0);
	load(cache, &healthy);
	crowd(cache, 350);
	const pid_t server = open_and_stop(cache, hung, RS_COUNT(hung));

	for (size_t i = 0; i < RS_COUNT(hung); i++)
		last = rs_table_cache_get(cache, &hung[i]);
	while (!rs_table_cache_is_overdue(cache, last))
		usleep(10000);
	crowd(cache, SIZE_MAX);
	rs_table_cache_evict(cache);
	cr_expect(!rs_table_cache_is_full(cache));
	cr_expect_eq(ask_for_rules(cache, rs_table_cache_get(cache, &healthy)), 0);

	cr_assert_eq(kill(server, SIGCONT), 0);
	load(cache, &hung[RS_MOST_LOADERS]);
	rs_table_cache_destroy(cache);
	end_server(server);
}
