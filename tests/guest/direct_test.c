/* Zero-copy with O_DIRECT straight from the ring, which kernels before 6.14 allow. */
#include "tests/guest/guest.h"

GUEST_SUITE(direct);

/* Samples of about 2 KiB from CPUs 0 and 1, slowly enough for an emulated disk. */
#define RECORD RECORD_NUMBERED " --io=zero-copy --threads=0/2:1/3 -m 4M --call-graph dwarf,2048 "
#define WORKLOAD(events) " -- taskset -c 0,1 numbered -t 2 -p -r 2000 -n " #events
#define SCRIPT "perf script -G -F trace -i "

/* All but the edges of each write went from the ring to the disk. */
static struct json_object *assert_went_direct(void)
{
	struct json_object *summary = guest_summary();

	cr_assert_str_eq(json_string_at(summary, "/io"), "zero-copy");
	for (size_t i = 0; i < 2; i++) {
		struct json_object *worker =
			json_object_array_get_idx(json_at(summary, "/workers"), i);

		cr_assert_gt(json_number_at(worker, "/ring_direct_bytes"),
			     json_number_at(worker, "/samples") * 2048 * 9 / 10, "%s",
			     json_object_to_json_string(worker));
	}
	return summary;
}

Test(direct, whole_blocks_go_from_the_ring_to_the_disk)
{
	sh_ok(RECORD WORKLOAD(5000));
	assert_went_direct();
	cr_assert_eq(sh_number("fincore -nbo RES perf.data/data.0"), 0);
	sh_ok(SCRIPT "perf.data | check-numbered all 2 5000");
	cr_assert_eq(json_number_at(sh_json("ringspool stats --json"), "/samples"), 10000);
}

Test(direct, segments_join_without_a_gap)
{
	sh_ok(RECORD "--switch-output=4M" WORKLOAD(3000));
	cr_assert_gt(json_number_at(assert_went_direct(), "/segments"), 1);
	sh_ok("for segment in perf.data.2*; do " SCRIPT "$segment; done | "
	      "check-numbered all 2 3000");
}

Test(direct, the_size_cap_holds)
{
	sh_ok(RECORD "--max-size=5M" WORKLOAD(0));
	const uint64_t samples = json_number_at(assert_went_direct(), "/samples");

	cr_assert_leq(sh_number("cat perf.data/data* | wc -c"), 5 * RS_MIB);
	cr_assert_eq(sh_number(SCRIPT "perf.data | check-numbered prefix 2"), samples);
}

Test(direct, a_full_disk_leaves_a_recording_that_opens)
{
	sh_ok("mkdir small && mkfs.ext4 -qF -b 4096 -O ^has_journal $SPARE_DISK 8M && "
	      "mount $SPARE_DISK small");
	const struct run run = sh(RECORD "-o small/full" WORKLOAD(0));
	const struct run count = sh(SCRIPT "small/full | check-numbered prefix 2");

	sh_ok("umount small");
	cr_assert_eq(run.status, 1, "%s", run.err);
	assert_contains(run.err, "No space left");
	cr_assert_eq(count.status, 0, "%s", count.err);
	cr_assert_eq(strtoull(count.out, NULL, 10),
		     json_number_at(assert_went_direct(), "/samples"));
}

Test(direct, repair_recovers_a_killed_recording)
{
	sh_ok(RECORD
	      "-- sh -c 'echo $$ >workload; exec taskset -c 0,1 numbered -t 2 -p -r 2000 -n 0' "
	      "& until [ $(stat -c %%s perf.data/data.1 2>/dev/null || echo 0) -gt 3000000 ]; "
	      "do kill -0 $! || exit; sleep 0.1; done; kill -9 $! $(<workload); wait; "
	      "ringspool repair -i perf.data -o repaired");
	cr_assert_gt(sh_number(SCRIPT "repaired | check-numbered prefix 2"), 1000);
}

/* On this path the main thread writes them, and they must fill a segment all the same. */
Test(direct, task_records_alone_make_a_switch)
{
	sh_ok(RECORD "--switch-output=4K -- sh -c 'for i in $(seq 20); do /bin/true; done'");
	cr_assert_gt(json_number_at(sh_json("cat summary.json"), "/segments"), 1);
}
