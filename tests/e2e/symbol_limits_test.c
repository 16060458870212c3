/* What is kept of symbols when room or rights fall short. */
#include "core/binfile/build_id.h"
#include "core/binfile/mapped.h"
#include "core/store/jit.h"
#include "tests/support/mounts.h"
#include "tests/support/numbered.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

/* Above any pid_max. */
#define GONE 5000000

#define RECORD "ringspool record -e cpu-clock:u "

SCRATCH_SUITE(symbol_limits);

Test(symbol_limits, a_jit_map_too_big_for_the_limit_is_kept_up_to_a_whole_line)
{
	const struct run run =
		sh_ok(RECORD "--max-size 2M -- sh -c 'jit-map 100000 & for i in $(seq 3000); do "
			     "test -s perf.data/symbols/jit/*.map && break; sleep 0.01; done; "
			     "touch stop; wait'");

	assert_contains(run.err, "JIT map");
	cr_assert_gt(sh_number("cat perf.data/symbols/jit/*.map | wc -c"), 128 * RS_KIB);
	cr_assert_leq(sh_number("du -sk perf.data/symbols | cut -f 1"), 512);
	cr_assert_str_eq(sh_ok("tail -c 5 perf.data/symbols/jit/*.map").out, "_end\n");
}

Test(symbol_limits, a_binary_that_runs_now_and_then_counts_once_against_the_budget)
{
	sh_ok("cp $BUILD/workloads/spin big && truncate -s 8M big");
	sh_ok(RECORD "--keep-size 1G --switch-output=100ms --summary summary -o rig -- "
		     "sh -c 'for i in 1 2 3 4 5 6; do ./big 10; sleep 0.5; done'");
	cr_expect_lt(sh_number("jq .disk_bytes summary"),
		     sh_number("du -scB1 rig.* | awk 'END { print $1 }'") + 16 * RS_MIB);
	cr_expect_geq(sh_number("jq .disk_bytes summary"),
		      sh_number("du -scB1 rig.* | awk 'END { print $1 }'"));
}

Test(symbol_limits, root_without_its_capabilities_does_not_read_another_users_file)
{
	require_root();
	/* Attached later, since the kernel ends the events of a task that runs such a file. */
	const struct run run = sh_ok(SCRIPTS "attach-to-secret " RECORD);

	assert_contains(run.err, "secret is missing");
	cr_assert_neq(sh("ls perf.data/symbols/binaries/*/elf").status, 0);
}

Test(symbol_limits, archive_follows_no_link_in_place_of_a_jit_map)
{
	require(!sh("command -v node").status, "needs node");
	sh_ok(RECORD "--symbols=none -- node -p 'while (process.cpuUsage().user < 2e5) "
		     "for (let i = 0; i < 1e6; i++); process.pid' > pid; "
		     "mkdir -p root/tmp; echo '1000 10 secret' > secret");
	for (int hard = 0; hard < 2; hard++) {
		assert_contains(sh_ok("ln -f %s $PWD/secret root/tmp/perf-$(cat pid).map; "
				      "ringspool archive --symfs root",
				      hard ? "" : "-s")
					.err,
				"JIT maps that are links");
		cr_assert_neq(sh("ls perf.data/symbols/jit/*").status, 0);
	}
	sh_ok("rm secret; ringspool archive --symfs root; grep secret perf.data/symbols/jit/*");
}

static bool opens(const struct rs_mmap_record *mapping)
{
	struct rs_build_id id;
	RS_AUTO_CLOSE int fd = rs_open_mapped(mapping, &id);

	return fd >= 0;
}

Test(symbol_limits, a_gone_process_gets_a_private_file_only_by_its_device_and_inode)
{
	const char *path = sh_ok("mkdir folder; install $BUILD/workloads/spin folder/file; "
				 "printf %%s $(pwd -P)/folder/file")
				   .out;
	struct rs_mmap_record by_id = { .pid = GONE, .prot = PROT_EXEC, .path = path };
	struct rs_mmap_record by_inode = by_id;
	RS_AUTO_CLOSE int file = open(path, O_RDONLY);
	struct stat status;

	cr_assert(!rs_build_id_of_file(file, &by_id.build_id) && !fstat(file, &status));
	cr_assert(opens(&by_id));
	sh_ok("chmod 711 folder/file");
	cr_assert(!opens(&by_id));
	sh_ok("chmod 755 folder/file; chmod 700 folder");
	cr_assert(!opens(&by_id));

	by_inode.inode = status.st_ino;
	by_inode.major = major(status.st_dev);
	by_inode.minor = minor(status.st_dev);
	cr_assert(opens(&by_inode));
	by_inode.minor++;
	cr_assert(!opens(&by_inode));
}

/* Runs a command line to its end while the recorder, its parent, is stopped. */
#define UNSEEN(line) "-- sh -c 'kill -STOP $PPID; " line "; kill -CONT $PPID'"

Test(symbol_limits, a_command_that_drops_its_rights_unseen_gets_no_private_file)
{
	require_root();
	/* In its own mounts, the child runs a stand-in that has the secret's path and build id. */
	const struct run run = sh_ok(
		"mkdir -m 700 private; mkdir stand-in; install $BUILD/workloads/spin stand-in/app; "
		"cp stand-in/app private; echo open-secret >> private/app; " RECORD UNSEEN(
			"unshare --mount sh -c \"mount --bind stand-in private; "
			"exec setpriv --reuid 65534 --regid 65534 --clear-groups private/app 1\""));

	assert_contains(run.err, "private/app is missing");
	cr_assert_eq(sh("grep -r open-secret perf.data").status, 1);
}

Test(symbol_limits, a_program_that_anyone_can_read_is_kept_after_it_has_gone)
{
	sh_ok("install $BUILD/workloads/spin brief; " RECORD UNSEEN("./brief 1"));
	sh_ok("cmp brief perf.data/symbols/binaries/*/elf");
}

static bool grant(void *context, uint64_t bytes)
{
	(void)context;
	(void)bytes;
	return true;
}

/* How many files are kept for a mapping by `pid`, when GONE was our command `name`. */
static uint64_t kept_for(pid_t pid, const char *name)
{
	const struct rs_symbol_store_config config = { .command = GONE,
						       .program = name,
						       .charge = grant };
	struct rs_mmap_record mapping = { .pid = pid, .prot = PROT_EXEC, .path = "/deleted" };
	RS_AUTO_CLOSE int here = open(".", O_RDONLY), app = open("private/app", O_RDONLY);
	RS_AUTO_BUFFER struct rs_buffer record = { 0 };
	struct rs_symbol_store *store;

	cr_assert_eq(rs_build_id_of_file(app, &mapping.build_id), 0);
	rs_mmap2_put(&record, &(struct perf_event_attr){ 0 }, &(struct rs_sample_id){ 0 },
		     &mapping);
	cr_assert_eq(rs_symbol_store_create(&config, here, &store, NULL), 0);
	rs_symbol_store_note(store, record.data, record.size);
	cr_assert(rs_symbol_store_wait(store));
	const uint64_t files = rs_symbol_store_totals(store).files;

	rs_symbol_store_destroy(store);
	return files;
}

Test(symbol_limits, the_program_that_we_were_told_to_run_is_kept_even_from_a_private_folder)
{
	sh_ok("mkdir -m 700 private; install -m 700 $BUILD/workloads/spin private/app");
	setenv("PATH", "/nowhere::private", 1);
	cr_assert_eq(kept_for(GONE, "private/app"), 1);
	cr_assert_eq(kept_for(GONE, "app"), 1);
	cr_assert_eq(kept_for(GONE, "/bin/sh"), 0);
	cr_assert_eq(kept_for(GONE + 1, "app"), 0);
}

Test(symbol_limits, a_reused_pid_adds_to_the_earlier_jit_map)
{
	require_root();
	sh_ok("cp $BUILD/workloads/jit-map .; unshare --mount --pid --fork --mount-proc " RECORD
	      "-- " SCRIPTS "reuse-a-pid");
	cr_assert_eq(sh_number("grep -c _end perf.data/symbols/jit/perf-500.map"), 5);
}

/* A child that waits to be killed in another root. */
static pid_t start_idler(const char *root)
{
	const pid_t pid = fork();

	if (!pid)
		_exit(chroot(root) || raise(SIGSTOP));
	cr_assert_eq(waitpid(pid, NULL, WUNTRACED), pid);
	return pid;
}

static void end_idler(pid_t pid)
{
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}

Test(symbol_limits, root_in_a_container_gets_no_private_file_from_outside)
{
	require_root();
	struct rs_mmap_record mapping = {
		.pid = getpid(),
		.prot = PROT_EXEC,
		.path = sh_ok("mkdir root; install -m 700 $BUILD/workloads/spin secret; "
			      "printf %%s $(pwd -P)/secret")
				.out
	};
	RS_AUTO_CLOSE int secret = open("secret", O_RDONLY);

	cr_assert_eq(rs_build_id_of_file(secret, &mapping.build_id), 0);
	cr_assert(opens(&mapping));
	mapping.pid = start_idler("root");
	cr_expect(!opens(&mapping));
	end_idler(mapping.pid);
}

static void collect(void *context, enum rs_notice_level level, const char *text)
{
	(void)level;
	rs_buffer_put(context, text, strlen(text) + 1);
}

Test(symbol_limits, a_jit_past_the_limit_is_said_once)
{
	static struct rs_jits jits = { .count = RS_MOST_JITS };
	RS_AUTO_BUFFER struct rs_buffer said = { 0 };
	const struct rs_notices notices = { collect, &said };
	RS_AUTO_CLOSE int here = open(".", O_RDONLY);
	struct rs_store_index shelf;

	cr_assert_eq(rs_store_index_init(
			     &shelf, &(struct rs_symbol_store_config){ .notices = &notices }, here),
		     0);
	rs_jits_follow(&jits, &shelf, &(struct rs_mmap_record){ .pid = 77, .path = "//anon" });
	rs_jits_follow(&jits, &shelf, &(struct rs_mmap_record){ .pid = 78, .path = "//anon" });
	rs_store_index_deinit(&shelf);
	cr_assert_gt(said.size, 0);
	assert_contains((char *)said.data, "JIT maps of pid 77");
	cr_assert_eq(said.size, strlen((char *)said.data) + 1);
}

Test(symbol_limits, a_tmp_that_is_a_link_leads_inside_the_targets_root)
{
	require_root();
	sh_ok("mkdir -p root/var/tmp; ln -s /../var/tmp root/tmp; touch root/var/tmp/inside");
	const pid_t pid = start_idler("root");
	RS_AUTO_CLOSE int tmp = rs_open_target_tmp(pid);

	end_idler(pid);
	cr_assert_eq(faccessat(tmp, "inside", F_OK, 0), 0);
}

Test(symbol_limits, a_hung_mount_keeps_neither_seal_nor_destroy_waiting)
{
	enter_own_mounts();
	RS_AUTO_BUFFER struct rs_buffer said = { 0 }, record = { 0 };
	const struct rs_notices notices = { collect, &said };
	struct rs_header header = { 0 };
	struct rs_symbol_store *store;

	rs_mmap2_put(&record, &(struct perf_event_attr){ 0 }, &(struct rs_sample_id){ 0 },
		     &(struct rs_mmap_record){
			     .pid = GONE,
			     .build_id.size = 20,
			     .prot = PROT_EXEC,
			     .path = sh_ok("mkdir hung; printf %%s $(pwd -P)/hung/program").out });
	RS_AUTO_CLOSE int here = open(".", O_RDONLY);
	const int fuse = mount_hung("hung");

	cr_assert_eq(rs_symbol_store_create(&(struct rs_symbol_store_config){ .notices = &notices },
					    here, &store, NULL),
		     0);
	rs_symbol_store_note(store, record.data, record.size);
	rs_symbol_store_seal(store, true, &header);
	rs_symbol_store_destroy(store);
	close(fuse);
	umount2("hung", MNT_DETACH);
	/* It wakes to an error, and frees the symbol store. */
	sh_ok("while grep -qsx rs-symbols /proc/%d/task/*/comm; do sleep 0.01; done", getpid());
	rs_header_deinit(&header);
	cr_assert_gt(said.size, 0);
	assert_contains((char *)said.data, "hung mount");
}

Test(symbol_limits, attaching_starts_and_ends_although_a_mapped_file_is_on_a_hung_mount)
{
	enter_own_mounts();
	/* The library is on a device of its own, which the hung mount then covers. */
	sh_ok("mkdir hung; mount -t tmpfs tmpfs hung");
	const pid_t target = (pid_t)sh_number(
		NUMBERED_SHELL
		"cp $BUILD/workloads/spin hung/library; cp $BUILD/workloads/awkward .; "
		"timeout 200 sh -c 'echo $$; exec ./awkward busy 0 hung/library > /dev/null' & "
		"until_true 'test -e ready'");
	const int fuse = mount_hung("hung");
	const struct run run = sh(NUMBERED_SHELL BY_PATH RECORD
				  "--summary summary.json -p %d & "
				  "until_true 'test -e summary.json'; kill $!; wait $!",
				  target);

	kill(target, SIGKILL);
	close(fuse);
	while (!umount2("hung", MNT_DETACH))
		;
	cr_assert_eq(run.status, 0, "%s", run.err);
	assert_contains(run.err, "hung/library has not answered");
	sh_ok("cmp awkward perf.data/symbols/binaries/*/elf");
}
