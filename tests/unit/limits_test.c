#include "core/source/limits.h"

#include "tests/support/harness.h"

static struct rs_memory_limits usual_limits(size_t cpus, uint64_t page)
{
	return (struct rs_memory_limits){
		.page = page,
		.available = 1024 * RS_GIB,
		.shared = cpus * (512 * RS_KIB + page),
		.memlock = 8 * RS_MIB,
	};
}

static struct rs_ring_demand usual_demand(size_t cpus)
{
	return (struct rs_ring_demand){ .cpus_or_tasks = cpus,
					.sample_rings = 1,
					.largest_sample = 512 };
}

Test(limits, default_rings_keep_the_stated_bound)
{
	for (size_t cpus = 1; cpus <= 8192; cpus += cpus / 8 + 1) {
		const struct rs_ring_demand demand = usual_demand(cpus);
		struct rs_memory_limits limits = usual_limits(cpus, 4096);

		limits.unlimited = true;
		const struct rs_ring_sizes sizes = rs_rings_choose(&demand, &limits);
		const uint64_t total = rs_rings_total(&demand, &limits, sizes);

		cr_assert_leq(total, 640 * RS_MIB);
		cr_assert(sizes.samples == 8 * RS_MIB || total > 300 * RS_MIB, "%zu CPUs", cpus);
	}
}

Test(limits, default_rings_leave_room_for_a_second_recorder)
{
	for (uint64_t page = 4096; page <= 65536; page *= 4) {
		for (size_t cpus = 1; cpus <= 1024; cpus += cpus / 4 + 1) {
			const struct rs_ring_demand demand = usual_demand(cpus);
			const struct rs_memory_limits limits = usual_limits(cpus, page);
			struct rs_ring_sizes sizes = rs_rings_choose(&demand, &limits);
			const uint64_t first = rs_rings_total(&demand, &limits, sizes);
			const uint64_t left = limits.shared - rs_min(first, limits.shared);

			cr_assert_leq(first, limits.shared + limits.memlock);
			cr_assert(rs_rings_shrink(&demand, &limits, left + limits.memlock, &sizes),
				  "%zu CPUs", cpus);
		}
	}
}

Test(limits, an_explicit_size_is_kept_and_its_refusal_gives_the_sums)
{
	const struct rs_memory_limits limits = usual_limits(64, 4096);
	struct rs_ring_demand demand = usual_demand(64);
	struct ringspool_error error;

	demand.asked = 8 * RS_MIB;
	const struct rs_ring_sizes sizes = rs_rings_choose(&demand, &limits);

	cr_assert_eq(sizes.samples, 8 * RS_MIB);
	cr_assert_eq(rs_rings_refused(&demand, &limits, sizes, -EPERM, &error), -EPERM);
	assert_contains(error.message, "Use -m 512K, or raise it with ulimit -l 525824.");
}

Test(limits, a_default_ring_holds_two_of_the_largest_samples)
{
	struct rs_memory_limits limits = usual_limits(4, 4096);
	struct rs_ring_demand demand = usual_demand(4);

	limits.shared = limits.memlock = 0;
	demand.largest_sample = 60000;
	cr_assert_eq(rs_rings_choose(&demand, &limits).samples, 128 * RS_KIB);
}

Test(limits, stack_dumps_get_larger_rings_within_the_same_bound)
{
	const struct {
		size_t cpus;
		uint64_t ring;
	} table[] = {
		{ 1, 32 * RS_MIB }, { 19, 32 * RS_MIB }, { 38, 16 * RS_MIB },
		{ 75, 8 * RS_MIB }, { 256, 2 * RS_MIB },
	};

	for (size_t i = 0; i < RS_COUNT(table); i++) {
		struct rs_ring_demand demand = usual_demand(table[i].cpus);
		struct rs_memory_limits limits = usual_limits(table[i].cpus, 4096);

		limits.unlimited = true;
		demand.largest_sample += 8192;
		cr_assert_eq(rs_rings_choose(&demand, &limits).samples, table[i].ring, "%zu CPUs",
			     table[i].cpus);
	}
}
