/* Recordings that name their samples elsewhere, later. */
#include "core/binfile/build_id.h"
#include "core/binfile/mapped.h"
#include "tests/support/mounts.h"
#include "tests/support/numbered.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define RECORD "ringspool record --summary summary.json -e cpu-clock:u "
/* Stays until the recorder has its copy, however busy the machine is. */
#define UNTIL_KEPT(count)                                                                          \
	"until [ $(ls perf.data/symbols/binaries/*/elf 2> /dev/null | wc -l) -ge " #count          \
	" ]; do sleep 0.01; done; "

SCRATCH_SUITE(symbols);

static void assert_both_name(const char *recording, const char *function)
{
	assert_contains(sh_ok("ringspool report -i %s --sort symbol", recording).out, function);
	assert_contains(sh_ok("perf --buildid-dir $PWD/%s/symbols report -i %s --stdio --sort sym",
			      recording, recording)
				.out,
			function);
}

Test(symbols, a_deleted_binary_is_named_after_the_recording_has_moved)
{
	sh_ok("mkdir home; cp $BUILD/workloads/spin mine; HOME=$PWD/home " RECORD
	      "-- ./mine 100; rm mine; mv perf.data moved");
	cr_assert_str_eq(sh_ok("ls -A home; find moved -perm /077 -not -type l").out, "");
	assert_both_name("moved", "spin_hot");
}

Test(symbols, a_mapping_that_comes_while_its_ring_is_being_read_still_wakes_the_worker)
{
	static const char *const paths[] = { "--io=auto", "--io=sync" };

	require(sysconf(_SC_NPROCESSORS_ONLN) > 1, "needs two CPUs");
	/* No file is opened while the disk stands still, and other tests keep the disk busy. */
	enter_own_mounts();
	cr_assert(!mkdir("memory", 0755) && !mount("none", "memory", "tmpfs", 0, NULL) &&
		  !chdir("memory"));
	sh_ok("cc -shared -Wl,--build-id=0x7878787878787878 -o library -x c /dev/null");
	for (size_t i = 0; i < RS_COUNT(paths); i++) {
		sh_ok("for n in $(seq 1001 1150); do sed s/xxxxxxxx/xxxx$n/ library > $n.so; "
		      "done; " RECORD "%s --threads=0/1 -- taskset -c 0 maps-briefly *.so",
		      paths[i]);
		cr_expect_eq(sh_number("ls perf.data/symbols/binaries | grep -c ^78787878"), 150,
			     "%s", paths[i]);
	}
	cr_assert(!umount2(".", MNT_DETACH));
}

Test(symbols, auto_leaves_packaged_files_and_all_keeps_them)
{
	const char *const libc = "ls perf.data/symbols/binaries/$(perf buildid-list | awk '/libc/ "
				 "{ print $1 }')/elf";

	sh_ok(RECORD "-- spin 30; ls perf.data/symbols/binaries/*/vdso");
	cr_assert_neq(sh("%s", libc).status, 0);
	cr_assert_neq(sh("ls perf.data/symbols/*kallsyms*").status, 0);
	sh_ok(RECORD "--symbols=all -- spin 30; %s", libc);
	sh_ok(RECORD "--symbols=none -- spin 30; test ! -e perf.data/symbols");
}

Test(symbols, the_kept_kallsyms_names_kernel_samples)
{
	require_root();
	sh_ok("ringspool record -e cpu-clock -- numbered -n 1000000; "
	      "sed -i 's/ \\(do_syscall_64\\|el0_svc.*\\)$/ kept_copy/' "
	      "perf.data/symbols/*kallsyms*/*/kallsyms");
	assert_contains(sh_ok("ringspool report --sort symbol").out, "kept_copy");
}

Test(symbols, a_small_recording_keeps_few_kernel_symbols_and_all_that_it_needs)
{
	static const char *const modes[] = {
		"", "-g -m 16K", "-g -z", "--unwind", "-g --overwrite", "-g -e faults/period=20/ -d"
	};

	require_root();
	for (size_t i = 0; i < RS_COUNT(modes); i++) {
		sh_ok("ringspool record -e cpu-clock %s -- sh -c 'for i in $(seq 40); do ls -lR "
		      "/etc; done >/dev/null 2>&1; true'",
		      modes[i]);
		cr_expect_lt(sh_number("cat perf.data/symbols/*kallsyms*/*/kallsyms | wc -l"),
			     sh_number("wc -l </proc/kallsyms") / 4, "%s", modes[i]);
		sh_ok("cp perf.data/symbols/*kallsyms*/*/kallsyms few; cat /proc/kallsyms >all; "
		      "for list in few all; do perf script --kallsyms $list -F ip,sym >$list.txt; "
		      "done; "
		      "cmp few.txt all.txt");
		assert_contains(sh_ok("cat few.txt").out, "lookup");
	}
}

#define VDSO_ROWS " --stdio --sort dso,sym | grep vdso"

static void assert_vdso_is_the_kept_one(const char *recording)
{
	/* The recording's own names cannot be told from the running kernel's until they differ. */
	sh_ok("sed -i 's/time/kept/g; s/getres/__kept/g' %s/symbols/binaries/*/vdso", recording);
	assert_contains(sh_ok("ringspool report -i %s" VDSO_ROWS, recording).out, "kept");
	assert_contains(sh_ok("perf --buildid-dir $PWD/%s/symbols report -i %s" VDSO_ROWS,
			      recording, recording)
				.out,
			"kept");
	sh_ok("perf report -i %s" VDSO_ROWS " | grep -E 'time|getres'", recording);
}

Test(symbols, the_kept_vdso_names_its_samples_and_plain_perf_still_does)
{
	sh_ok(RECORD "-- clock-reader");
	assert_vdso_is_the_kept_one("perf.data");
	/* A snapshot has no records but those of the task table. */
	sh_ok(RECORD "-o snapshot --overwrite -- clock-reader");
	assert_vdso_is_the_kept_one("snapshot");
}

Test(symbols, a_bpf_program_from_before_is_told_as_kallsyms_has_it)
{
	static const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						{ .code = BPF_JMP | BPF_EXIT } };
	static union bpf_attr request;

	require_root();
	request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	request.insns = (uintptr_t)code;
	request.insn_cnt = RS_COUNT(code);
	request.license = (uintptr_t) "";
	snprintf(request.prog_name, sizeof(request.prog_name), "early%d", getpid());
	RS_AUTO_CLOSE int program = (int)syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
	const struct run listed = sh("awk '/_%s\\t/ { printf \"addr %%s .* name %%s$\", $1, $3 }' "
				     "/proc/kallsyms > line; test -s line",
				     request.prog_name);

	require(program >= 0 && !listed.status, "needs compiled BPF programs in kallsyms");
	sh_ok("ringspool record -e cpu-clock -- spin 10; perf report -D > dump; grep -f line dump");
}

Test(symbols, a_binary_that_is_rebuilt_at_its_path_gets_its_own_names_each_time)
{
	sh_ok("for n in first second; do cc -O1 -Dspin_hot=${n}_hot -o $n "
	      "$SOURCE/tests/workloads/spin.c; done; " RECORD
	      "-- sh -c 'mv first prog; ./prog 50; " UNTIL_KEPT(
		      1) "mv second prog; ./prog 50; " UNTIL_KEPT(2) "rm prog'");
	const char *report = sh_ok("ringspool report --sort pid,symbol").out;

	assert_contains(report, "first_hot");
	assert_contains(report, "second_hot");
	cr_assert_eq(sh_number("ringspool report --sort pid,symbol | awk '/_hot/ { print $(NF-2) "
			       "}' | sort -u | wc -l"),
		     2);
}

Test(symbols, a_process_in_its_own_namespaces_is_named_after_it_has_gone)
{
	require_root();
	sh_ok("mkdir inside; " RECORD "-- unshare --mount --pid --fork --mount-proc sh -c "
	      "'mount -t tmpfs tmpfs inside; cp $BUILD/workloads/spin inside/app; inside/app 300'; "
	      "test ! -e inside/app");
	assert_both_name("perf.data", "spin_hot");
}

Test(symbols, a_containers_jit_map_is_found_by_its_own_pid)
{
	require_root();
	require(!sh("command -v node").status, "needs node");
	sh_ok(RECORD
	      "-- unshare --mount --pid --fork sh -c 'mount -t tmpfs tmpfs /tmp; node "
	      "--perf-basic-prof -e \""
	      "function jitted() { let s = 0; for (let i = 0; i < 1e6; i++) s += i %% 7; return s }"
	      "while (process.cpuUsage().user < 4e5) jitted()\"; true'");
	assert_contains(sh_ok("ringspool report --sort symbol").out, "jitted");
}

Test(symbols, attaching_copes_with_a_deleted_binary_awkward_names_and_60000_mappings)
{
	sh_ok(NUMBERED_SHELL "name=$'a (b] \\né'; cp $BUILD/workloads/awkward \"$name\"; "
			     "\"./$name\" \"$name\" 60000 & "
			     "until_true 'test -e ready'; rm \"$name\"; " RECORD
			     "-p $! --duration 0.3s; status=$?; kill $!; exit $status");
	assert_both_name("perf.data", "awkward_spin");
	assert_contains(sh_ok("perf script -F comm | head -2; true").out, "a (b] \né");
	cr_assert_gt(json_number_at(sh_json("ringspool stats --json"), "/record_types/MMAP2"),
		     60000);
}

Test(symbols, a_file_that_its_process_cannot_read_is_not_copied)
{
	require_root();
	const struct run run =
		sh_ok(NUMBERED_SHELL
		      "chmod 777 .; install $BUILD/workloads/awkward secret; "
		      "setpriv --reuid 65534 --regid 65534 --clear-groups ./secret secret 0 & "
		      "until_true 'test -e ready'; chmod 700 secret; " RECORD
		      "-p $! --duration 0.1s; status=$?; kill $!; exit $status");

	assert_contains(run.err, "secret is missing");
	cr_assert_eq(json_number_at(summary_read(), "/symbols/missing"), 1);
	cr_assert_neq(sh("ls perf.data/symbols/binaries/*/elf").status, 0);
}

Test(symbols, a_path_that_leads_anywhere_else_is_not_opened)
{
	const char *const paths[] = { "real",           "link", "through/real",
				      "folder/../real", "fifo", "other" };
	struct rs_mmap_record mapping = { .pid = getpid(), .prot = PROT_EXEC };
	struct rs_build_id id;

	sh_ok("cp $BUILD/workloads/spin real; cp $BUILD/workloads/numbered other; ln -s real link; "
	      "ln -s . through; mkdir folder; mkfifo fifo");
	RS_AUTO_CLOSE int real = open("real", O_RDONLY);

	cr_assert_eq(rs_build_id_of_file(real, &mapping.build_id), 0);
	for (size_t i = 0; i < RS_COUNT(paths); i++) {
		mapping.path = sh_ok("printf %%s $(pwd -P)/%s", paths[i]).out;
		RS_AUTO_CLOSE int fd = rs_open_mapped(&mapping, &id);

		cr_assert_eq(fd >= 0, i == 0, "%s", paths[i]);
	}
}

Test(symbols, a_jit_map_must_be_its_processs_own_regular_file)
{
	require_root();
	sh_ok("touch perf-1.map perf-2.map; chown 65534 perf-1.map; ln -s perf-1.map perf-3.map; "
	      "mkfifo perf-4.map; chown -h 65534 perf-3.map perf-4.map");
	RS_AUTO_CLOSE int tmp = open(".", O_PATH);

	for (pid_t pid = 1; pid <= 4; pid++) {
		RS_AUTO_CLOSE int fd = rs_open_jit_map(
			tmp,
			&(struct rs_credentials){ .alive = true, .uid = 65534, .own_pid = pid });

		cr_assert_eq(fd >= 0, pid == 1, "perf-%d.map", pid);
	}
}

Test(symbols, they_take_at_most_a_quarter_of_a_limit_and_say_what_was_left_out)
{
	const char *const limits[] = { "--max-size 2M", "--keep-size 2M" };

	sh_ok("cp $BUILD/workloads/spin .; cp $BUILD/workloads/numbered big; head -c 1M /dev/zero "
	      ">> big");
	for (size_t i = 0; i < RS_COUNT(limits); i++) {
		const struct run run = sh_ok("rm -rf perf.data*; " RECORD
					     "%s -- sh -c './big -n 100 -r 1000; ./spin 50'",
					     limits[i]);

		assert_contains(run.err, "big was left out");
		cr_assert_leq(sh_number("du -scB1 perf.data*/symbols | tail -1"), 512 * RS_KIB);
		assert_contains(sh_ok("md5sum perf.data*/symbols/binaries/*/elf").out,
				sh_ok("md5sum <spin | head -c 32").out);
	}
}

Test(symbols, segments_share_one_copy_and_each_stands_alone)
{
	sh_ok("cp $BUILD/workloads/spin mine; " RECORD
	      "--switch-output=0.1s -- ./mine 600; rm mine");
	cr_assert_gt(sh_number("ls perf.data.2*/symbols/binaries/*/elf | wc -l"), 1);
	cr_assert_eq(
		sh_number("stat -c %%i perf.data.2*/symbols/binaries/*/elf | sort -u | wc -l"),
		sh_number(
			"ls perf.data.2*/symbols/binaries/*/elf | cut -d/ -f4 | sort -u | wc -l"));
	sh_ok("mv $(ls -d perf.data.2* | sed -n 2p) alone; rm -r perf.data.2*");
	assert_both_name("alone", "spin_hot");
}

Test(symbols, a_snapshot_names_tasks_that_exited_long_before)
{
	sh_ok("cp $BUILD/workloads/spin early; " RECORD
	      "--overwrite -- sh -c '(./early 50); sleep 2.2; spin 50'");
	const char *report = sh_ok("perf report --stdio --sort comm,dso,sym | tr -s ' '").out;

	assert_contains(report, "early early [.] spin_hot");
	assert_contains(report, "spin spin [.] spin_hot");
}

Test(symbols, archive_adds_the_sampled_binaries_to_ours_and_to_perfs)
{
	sh_ok("cp $BUILD/workloads/spin mine; objcopy --only-keep-debug mine mine.debug; "
	      "objcopy --strip-all --add-gnu-debuglink=mine.debug mine; " RECORD
	      "--symbols=none -- ./mine 100; "
	      "perf record -N -e cpu-clock:u -o single -- ./mine 100; ringspool archive");
	cr_assert_neq(sh("ls perf.data/symbols/binaries/*/debug").status, 0);
	sh_ok("ringspool archive --debug; ringspool archive --debug -i single");
	assert_contains(sh_ok("ringspool archive --debug").err, "added 0 files");
	sh_ok("rm mine mine.debug");
	assert_both_name("perf.data", "spin_hot");
	assert_contains(sh_ok("ringspool report -i single --sort symbol").out, "spin_hot");
}

Test(symbols, archive_names_what_it_cannot_find)
{
	sh_ok("cp $BUILD/workloads/spin mine; " RECORD
	      "--symbols=none -- ./mine 50; cp $BUILD/workloads/numbered mine");
	assert_contains(sh_ok("ringspool archive").err, "was not added: build id differs");
	assert_contains(sh("ringspool archive --symfs mistyped").err, "cannot use the folder");
}
