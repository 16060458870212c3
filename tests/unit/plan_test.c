#include "core/topology/plan.h"

#include "core/base/buffer.h"
#include "tests/support/harness.h"

/* Two packages, each a node of two cores with two threads. CPU 2049 is offline. */
static void make_sysfs(void)
{
	scratch_enter();
	sh_ok(SCRIPTS "make-sparse-topology");
}

TestSuite(plan, .init = make_sysfs, .fini = scratch_leave);

static struct rs_buffer said;

static void remember(void *context, enum rs_notice_level level, const char *text)
{
	(void)context;
	(void)level;
	rs_buffer_printf(&said, " (%s)", text);
}

/* The plan in the syntax of --threads, then any notices; or the error. */
static const char *planned(const char *spec, const char *cpu_list, const char *allowed)
{
	static struct rs_buffer text;
	struct rs_plan_machine machine = { .sysfs = "." };
	struct ringspool_error error;
	struct rs_cpumask cpus;
	struct rs_plan plan;

	text.size = said.size = 0;
	cr_assert(!rs_cpumask_parse(&machine.allowed, allowed ? allowed : "0-4095", NULL));
	cr_assert(!rs_cpumask_parse(&cpus, cpu_list ? cpu_list : "", NULL));
	if (rs_plan_init_on(&plan, &machine, spec, cpu_list ? &cpus : NULL,
			    &(struct rs_notices){ .say = remember }, &error)) {
		cr_assert(error.usage);
		rs_buffer_printf(&text, "%s", error.message);
		return (const char *)text.data;
	}
	for (size_t i = 0; i < plan.worker_count; i++)
		rs_buffer_printf(&text, "%s%s/%s", i ? ":" : "",
				 rs_cpumask_format(&plan.workers[i].monitored).text,
				 rs_cpumask_format(&plan.workers[i].affinity).text);
	rs_buffer_put(&text, said.data, said.size);
	rs_plan_deinit(&plan);
	return (const char *)text.data;
}

static void expect_plan(const char *spec, const char *cpus, const char *allowed, const char *wanted)
{
	const char *got = planned(spec, cpus, allowed);

	cr_assert_str_eq(got, wanted, "--threads=%s gave %s", spec, got);
}

static void expect_words(const char *spec, const char *cpus, const char *allowed, const char *part)
{
	const char *got = planned(spec, cpus, allowed);

	assert_contains(got, part);
}

Test(plan, named_specs_follow_the_topology)
{
	const char *each = "0/0:1/1:8/8:9/9:1100/1100:1101/1101:2048/2048";
	const char *halves = "0-1,1100-1101/0-1,1100-1101:8-9,2048/8-9,2048";

	expect_plan(NULL, NULL, NULL, each);
	expect_plan("cpu", NULL, NULL, each);
	expect_plan("core", NULL, NULL, "0,1100/0,1100:1,1101/1,1101:8,2048/8,2048:9/9");
	expect_plan("package", NULL, NULL, halves);
	expect_plan("NUMA", NULL, NULL, halves);
	expect_plan("core", "9,1100", NULL, "9/9:1100/0,1100");
}

Test(plan, a_machine_without_nodes_is_one_node)
{
	sh_ok("rm -r devices/system/node");
	expect_plan("numa", NULL, NULL, "0-1,8-9,1100-1101,2048/0-1,8-9,1100-1101,2048");
}

Test(plan, explicit_masks_monitor_only_what_they_name)
{
	expect_plan("0-1, 8-9/2048:1100-1101,2048/0", NULL, NULL, "0-1,8-9/2048:1100-1101,2048/0");
	expect_plan("0-1/8:9/9", "1,9", NULL, "1/8:9/9");
	expect_words("0-1/2048", NULL, NULL, "0-1/2048 (no --threads mask names CPU 8-9,1100-");
}

Test(plan, confinement_moves_workers_and_keeps_every_cpu)
{
	expect_plan("package", NULL, "1,9", "0-1,1100-1101/1:8-9,2048/9");
	expect_plan("cpu", "0,8", "1,9,2048", "0/1:8/9,2048");
	expect_plan("cpu", "0,8", "1", "0/1:8/1");
	expect_words("0/8", "0", "1", "0/1 (worker 0 cannot run on CPU 8");
}

Test(plan, a_bad_mask_says_which_and_why)
{
	expect_words("0-1/0:1,8/8", NULL, NULL, "CPU mask '1,8' of worker 1 overlaps");
	expect_words("0/8-9:1/9", NULL, NULL, "affinity mask '9' of worker 1 overlaps");
	expect_words("0/0:/1", NULL, NULL, "CPU mask of worker 1 is empty");
	expect_words("0/", NULL, NULL, "affinity mask of worker 0 is empty");
	expect_words("2048-2049/0", NULL, NULL, "CPU 2049, which is offline");
	expect_words("0/5", NULL, NULL, "CPU 5, which is offline");
	expect_words("0/0:1/1", "0", NULL, "leaves the mask '1' empty");
	expect_words("cores", NULL, NULL, "cannot read 'cores'. Use cpu, core");
	expect_words("1-0/0", NULL, NULL, "'1-0' is no list of CPUs");
	expect_words("99999/0", NULL, NULL, "there is no CPU 99999");
	expect_words("cpu", "1-2", NULL, "-C names CPU 2, which is offline");
	expect_words("cpu", "", NULL, "-C names no CPU");
}
