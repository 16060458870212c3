/* Attaching to tasks, limits, and kernels that lack things. */
#include "tests/support/harness.h"

static void enter(void)
{
	scratch_enter();
	require_tracepoints();
}

TestSuite(targets, .init = enter, .fini = scratch_leave);

#define RECORD "ringspool record --summary summary.json -e syscalls:sys_enter_lseek "
#define CHECK "perf script -F trace | check-numbered "
#define CROWD(arguments) "crowd " arguments " & until [ -e ready ]; do sleep 0.01; done; "
/* The command starts once recording has. It is ended when the targets have gone. */
#define RELEASE " -- sh -c \"kill -USR1 $!; exec sleep 200\""
#define CLEAN_UP "; status=$?; kill $! 2>/dev/null; exit $status"

static struct json_object *summary(void)
{
	return sh_json("cat summary.json");
}

Test(targets, threads_that_start_and_exit_while_we_attach_count_once)
{
	const char *const groups[] = {
		"", "", "-e '{syscalls:sys_enter_mkdirat,syscalls:sys_enter_mknodat}'"
	};

	for (size_t i = 0; i < RS_COUNT(groups); i++) {
		sh_ok("rm -f ready; " CROWD("300 1000 3") RECORD "%s -p $!" RELEASE CLEAN_UP,
		      groups[i]);
		cr_assert_eq(sh_number(CHECK "all 1000 3"), 3000);
	}
	cr_assert_str_eq(json_string_at(summary(), "/end"), "targets");
}

Test(targets, a_thread_that_starts_while_events_are_enabled_is_recorded)
{
	/* The change is last repeated within a second. */
	sh_ok("mkfifo ctl ack; " RECORD "-D -1 --control fifo:ctl,ack -- sh -c '" CROWD(
		"4 1000 3") "echo enable >ctl; head -c 5 ack; sleep 1.2; kill -USR1 $!; wait'");
	cr_assert_eq(sh_number(CHECK "all 1000 3"), 3000);
}

Test(targets, thousands_of_threads_need_more_than_the_soft_fd_limit)
{
	require(sh_number("echo $(($(ulimit -Hn) > 4100 * $(getconf _NPROCESSORS_ONLN)))"),
		"needs a higher limit of open files");
	sh_ok("ulimit -Sn 256; " CROWD("2000 2000 2") RECORD "-p $!" RELEASE CLEAN_UP);
	cr_assert_eq(sh_number(CHECK "all 2000 2"), 4000);
	cr_assert_str_eq(sh_ok("perf script -F comm | sort -u | xargs").out, "crowd\n");
}

Test(targets, the_fd_limit_that_a_refusal_names_is_enough)
{
	const struct run run =
		sh_ok(CROWD("100 100 1") "(ulimit -n 200; ! " RECORD "-p $! true 2>refusal) && "
					 "cat refusal >&2 && eval $(grep -o 'ulimit -n [0-9]*' "
					 "refusal) && " RECORD "-p $!" RELEASE CLEAN_UP);

	assert_contains(run.err, "open files, and the limit is 200");
	sh_ok(CHECK "all 100 1");
}

Test(targets, one_thread_is_recorded_alone)
{
	sh_ok(CROWD("4 4 10") "ls /proc/$!/task | grep -vx $! | head -1 >tid; " RECORD
			      "-t $(<tid)" RELEASE CLEAN_UP);
	cr_assert_eq(json_number_at(summary(), "/samples"), 10);
	sh_ok("[ $(perf script -F tid | sort -u) = $(<tid) ]");
}

Test(targets, per_thread_rings_are_dealt_to_the_workers)
{
	sh_ok(CROWD("15 15 10") RECORD "--per-thread -m 64K -p $!" RELEASE CLEAN_UP);
	sh_ok(CHECK "all 15 10");
	sh_ok("jq -e '[.workers[].rings] | add == 16 and max - min <= 1' summary.json");
}

Test(targets, children_are_left_out_on_request)
{
	sh_ok(RECORD "--filter 'fd == 0x100000' -- numbered -n 10");
	cr_assert_eq(json_number_at(summary(), "/samples"), 10);
	sh_ok(RECORD "--filter 'fd == 0x100000' --no-inherit -- numbered -n 10");
	cr_assert_eq(json_number_at(summary(), "/samples"), 0);
}

Test(targets, one_cpu_is_recorded_alone)
{
	require_root();
	require(sh_number("nproc") >= 2 && !sh("taskset -c 0 true && taskset -c 1 true").status,
		"needs CPUs 0 and 1");
	sh_ok(RECORD "-C 1 --filter 'COMM == \"on-one-cpu\" && fd == 0x100000' -- sh -c '"
		     "cp $(command -v numbered) on-one-cpu; "
		     "taskset -c 0 ./on-one-cpu -n 7; taskset -c 1 ./on-one-cpu -n 10'");
	cr_assert_eq(json_number_at(summary(), "/samples"), 10);
}

Test(targets, a_bad_target_gets_its_cause_and_remedy)
{
	static const struct {
		const char *options;
		int status;
		const char *words;
	} cases[] = {
		{ "-p 4194304", 1, "there is no process 4194304" },
		{ "-t 4194304", 1, "there is no thread 4194304" },
		{ "-u 54321", 1, "no running process" },
		{ "-p $$ -G x", 2, "does not go with -p" },
		{ "-G no-such-cgroup", 1, "cgroup" },
		{ "-C 8000", 2, "CPU 8000, which is offline" },
		{ "--threads=0/0:0/1", 2, "overlaps" },
		{ "--filter 'no_field == 1'", 1, "rejects the filter 'no_field == 1'" },
	};

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		const struct run run = sh(RECORD "%s -- touch ran", cases[i].options);

		cr_assert_eq(run.status, cases[i].status, "%s: %s", cases[i].options, run.err);
		assert_contains(run.err, cases[i].words);
	}
	sh_ok("[ ! -e ran ] && [ ! -e perf.data ]");
}

/* Overflows the ring while the recorder is stopped, and writes to it again once it is drained. */
#define OVERFLOW                                                                                   \
	"-m 16K --filter 'fd == 0x100000' -- taskset -c $(awk '{ print $39 }' /proc/self/stat) "   \
	"sh -c 'kill -STOP $PPID; "                                                                \
	"while grep -L \"^State:.T\" /proc/$PPID/task/*/status | grep -q .; do :; done; "          \
	"numbered -n 5000; kill -CONT $PPID; "                                                     \
	"until [ $(cat perf.data/data.[0-9]* | wc -c) -gt 40000 ]; do numbered -n 10; "            \
	"echo 10 >>made; done; echo 5000 >>made'"

Test(targets, without_the_kernels_count_loss_is_a_lower_bound)
{
	const struct run run = sh_ok("older-kernel lost " RECORD OVERFLOW);
	struct json_object *counts = summary();
	const uint64_t lost = json_number_at(counts, "/lost_samples");

	assert_contains(run.err, "at least");
	cr_assert_not(json_bool_at(counts, "/loss_is_exact"));
	cr_assert_gt(lost, 4500);
	cr_assert_leq(json_number_at(counts, "/samples") + lost, sh_number("jq -s add made"));
}

Test(targets, loss_is_exact_for_a_group_that_is_read_together)
{
	sh_ok("ringspool record --summary summary.json -m 16K -e "
	      "'{syscalls:sys_enter_lseek,syscalls:sys_exit_lseek}:S' -- "
	      "perl -e 'kill STOP => getppid; sysseek STDIN, 0, 0 for 1 .. 5000; kill CONT => "
	      "getppid'"
	      " && perf stat -x, -o counted -e syscalls:sys_enter_lseek -- "
	      "perl -e 'kill 0 => getppid; sysseek STDIN, 0, 0 for 1 .. 5000; kill 0 => getppid'");
	struct json_object *counts = summary();

	cr_assert_eq(json_number_at(counts, "/samples") + json_number_at(counts, "/lost_samples"),
		     sh_number("tail -1 counted"));
}

Test(targets, perf_reads_the_machine_from_the_header)
{
	sh_ok(RECORD "-- numbered -n 3 && perf data convert --to-json out.json");
	sh_ok("jq -e --arg host $(uname -n) '.headers.hostname == $host and "
	      "(.samples | length) >= 3' out.json");
	sh_ok("perf record -q -o stock -e dummy -N -B --no-bpf-event true && "
	      "facts() { perf report --header-only -I -i $1 | grep -E "
	      "'^# (os release|arch|nrcpus|cpudesc|cpuid|total memory|sibling (sock|thre)|node.* "
	      "cpu)'"
	      "; } && diff <(facts stock) <(facts perf.data) >&2");
}
