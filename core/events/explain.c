/* Why the kernel refused an event, in words that say what to change. */
#include "core/base/buffer.h"
#include "core/events/test_open.h"

#define ALL UINT64_MAX

/* A part of an attr that the user asked for, and that an event or a kernel may lack. */
struct suspect {
	struct perf_event_attr bits;
	const char *cause;
};

static const struct suspect suspects[] = {
	{ { .precise_ip = 3 }, "it cannot be that precise here. Use :P for the best there is" },
	{ { .sample_type = PERF_SAMPLE_BRANCH_STACK, .branch_sample_type = ALL },
	  "it cannot record these branches here. Leave out -b and -j, and use --call-graph fp or "
	  "dwarf, not lbr" },
	{ { .sample_type = PERF_SAMPLE_REGS_INTR, .sample_regs_intr = ALL },
	  "it cannot sample these registers. Name fewer with -I" },
	{ { .sample_type = PERF_SAMPLE_REGS_USER, .sample_regs_user = ALL },
	  "it cannot sample these registers. Name fewer with --user-regs" },
	{ { .sample_type = PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE },
	  "--data-page-size and --code-page-size need Linux 5.11. Leave them out" },
	{ { .sample_type = PERF_SAMPLE_CGROUP, .cgroup = 1 },
	  "--all-cgroups needs Linux 5.7 with CONFIG_CGROUP_PERF. Leave it out" },
	{ { .use_clockid = 1, .clockid = -1 },
	  "its interrupts cannot read that clock. Use -k monotonic or -k monotonic_raw" },
	{ { .exclude_user = 1,
	    .exclude_kernel = 1,
	    .exclude_hv = 1,
	    .exclude_idle = 1,
	    .exclude_host = 1,
	    .exclude_guest = 1 },
	  "it cannot tell user space, the kernel and guests apart. Leave out its modifiers, and "
	  "run as root" },
	{ { .sample_period = ALL, .freq = 1, .exclude_guest = 1 },
	  "it can count, but not sample at this rate or at all. Let another event read it: "
	  "-e '{cpu-clock,EVENT}:S'" },
};

struct privilege {
	int paranoid; /* the highest kernel.perf_event_paranoid that allows it */
	const char *what;
};

/* The highest privilege that any part of the event needs. */
static struct privilege privilege_needed(const struct rs_refusal *refusal)
{
	const struct perf_event_attr *attr = &refusal->event->attr;
	struct perf_event_attr plain = {
		.type = attr->type, .size = attr->size, .config = attr->config, .exclude_kernel = 1
	};
	struct rs_refusal on_ourselves = *refusal;

	/* System calls and uprobes are open to a task's owner. Other tracepoints are not. */
	plain.sample_type = attr->sample_type & PERF_SAMPLE_RAW;
	on_ourselves.scope = &(struct rs_event_scope){ 0 };
	if (attr->type == PERF_TYPE_TRACEPOINT &&
	    (refusal->scope->cpu_wide || rs_test_open(&on_ourselves, plain) == -EPERM))
		return (struct privilege){ -1, "this tracepoint" };
	if (refusal->scope->cpu_wide)
		return (struct privilege){ 0, "recording whole CPUs" };
	if (attr->sample_type & PERF_SAMPLE_PHYS_ADDR)
		return (struct privilege){ 1, "--phys-data" };
	if (attr->branch_sample_type & (PERF_SAMPLE_BRANCH_KERNEL | PERF_SAMPLE_BRANCH_HV))
		return (struct privilege){ 1, "recording the kernel's branches" };
	if (!attr->exclude_kernel && refusal->event->terms.levels_named)
		return (struct privilege){ 1, "recording the kernel" };
	return (struct privilege){ 2, "recording" };
}

static void explain_denial(const struct rs_refusal *refusal, struct rs_buffer *out)
{
	const bool privileged = rs_has_perfmon();
	const struct privilege needed = privilege_needed(refusal);
	const enum rs_denial denial = rs_diagnose_denial(needed.paranoid);

	if (denial == RS_DENIED_BY_SANDBOX)
		rs_buffer_printf(
			out, "a seccomp filter or a security module forbids perf_event_open. %s",
			privileged ? "Allow that system call in its profile"
				   : "In a container, add CAP_PERFMON (docker run --cap-add "
				     "PERFMON) or allow that system call");
	else if (!privileged && refusal->event->attr.namespaces)
		rs_buffer_printf(out,
				 "--namespaces needs CAP_PERFMON. Run as root, or leave it out");
	else if (denial == RS_DENIED_BY_PARANOIA)
		rs_buffer_printf(out,
				 "%s needs %s while kernel.perf_event_paranoid is %d. "
				 "Run as root, or: sudo sysctl kernel.perf_event_paranoid=%d",
				 needed.what, rs_capability_over_paranoia(), rs_paranoia(),
				 needed.paranoid);
	else if (refusal->scope->attached && !privileged)
		rs_buffer_printf(out, "the task is another user's, or is not dumpable. That needs "
				      "CAP_PERFMON: run as root, or as its owner");
	else
		rs_buffer_printf(out, "permission is denied. It needs CAP_PERFMON or CAP_SYS_ADMIN "
				      "outside any user namespace, and a kernel that is not locked "
				      "down: run as root on the host");
}

static const char *find_suspect(const struct rs_refusal *refusal)
{
	struct perf_event_attr attr = refusal->event->attr;

	/* They are taken away one after another, since several may stand in the way. */
	for (size_t i = 0; i < RS_COUNT(suspects); i++) {
		if (!rs_attr_has_any(&attr, &suspects[i].bits))
			continue;
		struct perf_event_attr without = attr;

		rs_attr_clear(&without, &suspects[i].bits);
		const int code = rs_test_open(refusal, without);

		if (!code)
			return suspects[i].cause;
		/* Taking away :u asks for more, which we may not be allowed. */
		if (!rs_is_denial(code))
			attr = without;
	}
	return NULL;
}

static bool is_counter(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE ||
	       attr->type == PERF_TYPE_RAW;
}

static const char *explain_invalid(const struct rs_refusal *refusal)
{
	const struct perf_event_attr *attr = &refusal->event->attr;
	const struct perf_event_attr cycles = { .size = attr->size, .exclude_kernel = 1 };
	struct rs_refusal cpu_wide = *refusal;

	if (!rs_test_open(refusal, *attr))
		return refusal->leader ? "it does not fit in its group. Make the group smaller, "
					 "keep it to one PMU, or make it weak with :W"
				       : NULL;
	if (is_counter(attr) && rs_test_open(refusal, cycles) == -ENOENT)
		return "this machine has no hardware counters, as is usual in a virtual machine. "
		       "Use -e cpu-clock, without -b, -j and lbr";
	const char *cause = find_suspect(refusal);

	if (cause)
		return cause;
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return "the CPU cannot watch that. Align the address to a length of 1, 2, 4 or 8, "
		       "and use w, rw or x";
	cpu_wide.scope = &(struct rs_event_scope){ .cpu_wide = true };
	if (!refusal->scope->cpu_wide &&
	    (!rs_test_open(&cpu_wide, *attr) || find_suspect(&cpu_wide)))
		return "it belongs to CPUs, not to tasks. Add -a";
	return "this machine does not support it. See perf list for the events that it has";
}

static const char *explain_code(const struct rs_refusal *refusal)
{
	switch (refusal->code) {
	case -ENOSYS:
		return "this kernel or sandbox has no perf_event_open. Use a kernel with "
		       "CONFIG_PERF_EVENTS, and allow that system call";
	case -ESRCH:
		return "the task has gone. Check the id";
	case -EMFILE:
	case -ENFILE:
		return "too many files are open. Raise the limit with ulimit -n, or name fewer "
		       "events";
	case -EBUSY:
		return "another program has this PMU to itself. Stop it, or use -e cpu-clock";
	case -ENOSPC:
		return "the CPU has no debug register left. Use fewer breakpoints";
	case -E2BIG:
		return refusal->leader ? "its group is too large. Split it" : NULL;
	case -EINVAL:
	case -ENOENT:
	case -ENODEV:
	case -ENXIO:
	case -EOPNOTSUPP:
		return explain_invalid(refusal);
	default:
		return NULL;
	}
}

void rs_refusal_explain(const struct rs_refusal *refusal, struct ringspool_error *error)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	const bool is_ours = refusal->event->ring == RS_RING_TASKS;
	const char *cause;

	if (rs_is_denial(refusal->code)) {
		explain_denial(refusal, &text);
		cause = (const char *)text.data;
	} else if (refusal->code == -EOVERFLOW) {
		rs_buffer_printf(&text,
				 "that is more frames than the kernel allows. Ask for fewer, or: "
				 "sudo sysctl kernel.perf_event_max_stack=%u",
				 refusal->event->attr.sample_max_stack);
		cause = (const char *)text.data;
	} else {
		cause = explain_code(refusal);
	}
	/* A command to copy ends the line, with no full stop to trip over. */
	rs_error_set(error, refusal->code, false, "cannot record '%.200s': %s%s",
		     is_ours ? "tasks and mappings" : refusal->event->name,
		     cause ?: strerror(-refusal->code), cause && strstr(cause, "sudo") ? "" : ".");
}
