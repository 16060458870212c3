/* Recording as an ordinary user, within the locked-memory limit; and what the doctor tells one. */
#include "core/base/files.h"
#include "tests/support/harness.h"

#include <stdio.h>

/* Locked memory is counted for each user, so each test is a user of its own. */
static void enter(void)
{
	const int64_t paranoid = rs_read_number(3, "/proc/sys/kernel/perf_event_paranoid");
	char command[128];

	scratch_enter();
	require_root();
	require(paranoid >= 0 && paranoid <= 2, "needs a perf_event_paranoid from 0 to 2");
	snprintf(command, sizeof(command), "setpriv --reuid %1$d --regid %1$d --clear-groups",
		 5000000 + getpid());
	setenv("AS_USER", command, 1);
	sh_ok("chmod 777 . && cp $BUILD/ringspool $BUILD/workloads/{spin,older-kernel} .");
}

TestSuite(user, .init = enter, .fini = scratch_leave);

static void assert_recorded_by_io_uring(const char *path)
{
	struct json_object *summary = sh_json("cat %s", path);

	cr_assert_gt(json_number_at(summary, "/samples"), 0);
	cr_assert_str_eq(json_string_at(summary, "/io"), "zero-copy");
}

Test(user, two_recorders_share_the_locked_memory)
{
	static const char line[] =
		"$AS_USER ./ringspool record -g --summary first.json -- "
		"./ringspool record -o second --summary second.json -- ./spin 50";

	sh_ok("ulimit -l 8192; %s", line);
	assert_recorded_by_io_uring("first.json");
	assert_recorded_by_io_uring("second.json");
	/* Some kernels count the first one's rings against the second one's io_urings. */
	if (strstr(sh_ok("ulimit -l 64; %s", line).err, "Raise the locked memory limit"))
		cr_assert_gt(sh_number("jq .samples second.json"), 0);
	else
		assert_recorded_by_io_uring("second.json");
	assert_recorded_by_io_uring("first.json");
}

Test(user, rings_leave_room_for_io_urings_where_the_kernel_counts_both)
{
	/* Otherwise the shared 516 KiB for each CPU would allow rings of 512 KiB. */
	sh_ok("ulimit -l $((400 * $(getconf _NPROCESSORS_ONLN))); $AS_USER ./older-kernel "
	      "uring-room ./ringspool record --summary summary.json true");
	cr_assert_eq(json_number_at(sh_json("cat summary.json"), "/ring_size"), 256 * RS_KIB);
}

Test(user, a_ring_that_does_not_fit_says_what_would)
{
	const struct run run = sh("ulimit -l 2048; $AS_USER ./ringspool record -m 4M true");

	cr_assert_eq(run.status, 1);
	assert_contains(run.err, "cannot map 4 MiB rings");
	assert_contains(run.err, "raise it with ulimit -l");
	const char *smaller = strstr(run.err, "Use -m ");

	cr_assert(smaller, "%s", run.err);
	sh_ok("ulimit -l 2048; $AS_USER ./ringspool record -m %ldK true",
	      strtol(smaller + strlen("Use -m "), NULL, 10));
}

Test(user, another_users_process_is_refused)
{
	const struct run run = sh("$AS_USER ./ringspool record -p $$ true; exit");

	cr_assert_eq(run.status, 1);
	assert_contains(run.err, "no permission to record process");
}

Test(user, the_doctor_agrees_with_the_recorder)
{
	sh_ok("ulimit -l 2048; $AS_USER ./ringspool doctor --json >found && "
	      "$AS_USER ./ringspool record --summary summary.json true");
	struct json_object *found = sh_json("cat found");

	cr_assert(json_bool_at(found, "/can_record"));
	cr_assert_eq(json_bool_at(found, "/checks/kernel_samples/works"),
		     !sh("$AS_USER ./ringspool record -e cpu-clock:k true").status);
	cr_assert_not(json_bool_at(found, "/checks/locked_memory/works"));
	assert_contains(json_string_at(found, "/checks/locked_memory/fix"), "--memlock=");
}

Test(user, the_doctor_finds_a_sandbox_and_a_bad_folder)
{
	const struct run run = sh("older-kernel io-uring,lost ringspool doctor missing");

	cr_assert_eq(run.status, 1);
	assert_contains(run.out, "no   io_uring");
	assert_contains(run.out, "no   Exact loss counts");
	assert_contains(run.out, "cannot write in missing: No such file");
	assert_contains(run.out, "fix: mkdir -p -- 'missing'\n");
	assert_contains(run.out, "ringspool cannot record here.");
	cr_assert_str_empty(sh_ok("mkdir empty && ringspool doctor empty >&2 && ls -A empty").out);
	cr_assert_eq(sh("ringspool doctor a b").status, 2);
}

Test(user, the_doctor_promises_no_write_path_that_the_recorder_refuses)
{
	struct json_object *found = sh_json("older-kernel io-uring ringspool doctor --json");

	cr_assert(json_bool_at(found, "/can_record"));
	cr_assert_not(json_bool_at(found, "/checks/zero_copy/works"));
	cr_assert_eq(sh("older-kernel io-uring ringspool record --io=zero-copy true").status, 1);
	cr_assert_not(json_bool_at(found, "/checks/direct/works"));
	cr_assert(json_bool_at(sh_json("ringspool doctor --json"), "/checks/zero_copy/works"));
}

Test(user, the_doctors_keys_are_the_same_whatever_it_finds)
{
	sh_ok("keys() { ringspool doctor --json \"$1\" | jq -c '.checks | keys_unsorted'; }; "
	      "diff <(keys .) <(keys missing)");
}

Test(user, the_summary_is_as_readable_as_the_umask_allows)
{
	sh_ok("umask 022; ringspool record --symbols=none --summary summary.json true");
	cr_assert(json_bool_at(sh_json("$AS_USER cat summary.json"), "/finished"));
	cr_assert(json_bool_at(sh_json("ringspool record --symbols=none --summary - true"),
			       "/finished"));
	sh_ok("umask 077; ringspool record --symbols=none --summary summary.json true");
	cr_assert_neq(sh("$AS_USER cat summary.json").status, 0);
}
