/* For the same command line, we ask the kernel for what stock perf asks it for. */
#include "core/base/files.h"
#include "core/format/header.h"
#include "tests/events/pretend.h"
#include "tests/support/record_line.h"

#include <stdio.h>

SCRATCH_SUITE(attrs);

struct perf_event {
	struct opened_event opened;
	struct rs_cpumask cpus;
};

/* $PERF may name another perf than the one on the path. */
static bool perf_is_before(uint64_t major, uint64_t minor)
{
	static uint64_t version;

	version = version
			  ?: sh_number("${PERF:-perf} --version | awk -F '[ .]' '{ print $3 * 100 "
				       "+ $4 }'");
	return version < major * 100 + minor;
}

/* An array of struct perf_event. The stand-in opens nothing, so -a here records nothing. */
static void ask_perf(const char *arguments, struct rs_buffer *events)
{
	RS_AUTO_BUFFER struct rs_buffer log = { 0 };
	struct perf_event *event = NULL;

	unlink("log");
	const struct run run = sh("LD_PRELOAD=$BUILD/workloads/pretend.so PRETEND_LOG=log "
				  "${PERF:-perf} record -o /dev/null --no-bpf-event %s",
				  arguments);

	cr_assert(!rs_read_file(AT_FDCWD, "log", &log), "perf record %s: %s", arguments, run.err);
	for (size_t i = 0; i < log.size / sizeof(struct opened_event); i++) {
		const struct opened_event *opened = (const struct opened_event *)log.data + i;

		if (!event || opened->cpu <= event->opened.cpu ||
		    memcmp(&opened->attr, &event->opened.attr, PERF_ATTR_SIZE_VER7) != 0)
			event = rs_buffer_extend(events, sizeof(*event));
		event->opened = *opened;
		if (opened->cpu >= 0)
			rs_cpumask_add(&event->cpus, opened->cpu);
	}
}

#define TRACKING_BITS(X)                                                                           \
	X(task)                                                                                    \
	X(comm)                                                                                    \
	X(comm_exec)                                                                               \
	X(mmap) X(mmap2) X(mmap_data) X(namespaces) X(cgroup) X(ksymbol) X(context_switch)

/* Turns perf's attr into what ours must be. The rest are in `exceptions`, below. */
static void apply_differences(struct perf_event_attr *attr, const struct record_line *line,
			      const struct rs_event *ours)
{
	/* There is always a second event, the dummy, and the id has one place in every record. */
	attr->sample_type = (attr->sample_type & ~PERF_SAMPLE_ID) | PERF_SAMPLE_IDENTIFIER;
	/* perf 6.1 must be able to read it. */
	attr->size = PERF_ATTR_SIZE_VER7;
	/* The workers' files are put in order by time. */
	attr->sample_type |= PERF_SAMPLE_TIME;
	/* stats and report count by CPU. */
	if (!line->scope.per_thread)
		attr->sample_type |= PERF_SAMPLE_CPU;
	/* Programs can read CLOCK_MONOTONIC too. Only PEBS gains from perf's own clock. */
	if (!attr->use_clockid && line->options.events.list[0].attr.use_clockid) {
		attr->clockid = CLOCK_MONOTONIC;
		attr->use_clockid = 1;
	}
	/* The times of a group that samples its counts tell whether it was multiplexed. */
	if (attr->sample_type & PERF_SAMPLE_READ &&
	    rs_needs_counter(&line->options.events.list[0].attr))
		attr->read_format |= RS_READ_TIMES;
	/*
	 * Newer releases of perf leave these out of a stack dump. We keep them, so that segments
	 * from before and after an upgrade have one layout and can be joined.
	 */
	if (attr->sample_stack_user)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	/* Whole CPUs have nothing to inherit, which perf has heeded since 6.13. */
	attr->inherit &= !(perf_is_before(6, 13) && line->scope.cpu_wide);
	/* Before 6.13, perf left guests out unless told otherwise. */
	if (perf_is_before(6, 13) && !ours->terms.guests_named)
		attr->exclude_guest = 0;
	/* An event that samples its count is inherited where the kernel allows it, from 6.12. */
	if (attr->sample_type & PERF_SAMPLE_READ)
		attr->inherit = line->options.events.list[0].attr.inherit;
		/* Records that are no samples come from dummy events, and always with build ids. */
#define CLEAR(bit) attr->bit = 0;
	TRACKING_BITS(CLEAR)
	attr->build_id = 0;
}

/* A field in which one command line differs from perf 6.1 on purpose. */
struct exception {
	const char *arguments;
	size_t offset;
	uint64_t ours;
	uint64_t theirs;
};

#define FIELD(name) offsetof(struct perf_event_attr, name)
#define BASICS                                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |            \
	 PERF_SAMPLE_CPU)
#define READ_MEMBER (BASICS | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ)

static const struct exception exceptions[] = {
	/* perf forgets the privilege level when no kind of branch is named. */
	{ "-e cycles -j k true", FIELD(branch_sample_type),
	  PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL, PERF_SAMPLE_BRANCH_ANY },
	/* An event's own term overrides the option, as every other term does. */
	{ "-e cycles/branch_type=any_ret/ -b true", FIELD(branch_sample_type),
	  PERF_SAMPLE_BRANCH_ANY_RETURN, PERF_SAMPLE_BRANCH_ANY_RETURN | PERF_SAMPLE_BRANCH_ANY },
	/* The user's term replaces the alias's ldlat=3, where perf joins their bits. */
	{ "-e cpu/mem-loads,ldlat=30/ true", FIELD(config1), 30, 31 },
	/* An alias's period is a default, which gives way to -F as it does to -c. */
	{ "-e cpu/slow-retire/ -F 99 true", FIELD(sample_freq), 99, 200003 },
	/* With the period in its samples, the kernel would sample every occurrence. */
	{ "-e sched:sched_switch -c 10 true", FIELD(sample_type), BASICS | PERF_SAMPLE_RAW,
	  BASICS | PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD },
#ifdef __x86_64__
	/* XMM registers make samples three times as big and need PEBS, so they must be named. */
	{ "-e cycles -I true", FIELD(sample_regs_intr), 0xff0fff, 0xffffffff00ff0fff },
#endif
};

/* The exception concerns the last event of its line. */
static void apply_exception(const struct exception *exception, struct perf_event_attr *attr)
{
	__u64 *field = (__u64 *)((char *)attr + exception->offset);

	cr_expect_eq(*field, exception->theirs, "%s: perf has %#llx", exception->arguments, *field);
	*field = exception->ours;
	if (exception->offset == FIELD(sample_freq)) {
		attr->freq = 1;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	}
}

static void compare_event(const char *arguments, const struct record_line *line, size_t index,
			  const struct perf_event *theirs, const struct exception *exception)
{
	const struct rs_event *ours = &line->options.events.list[index];
	struct perf_event_attr expected = theirs->opened.attr;
	uint64_t our_words[PERF_ATTR_SIZE_VER7 / 8], their_words[RS_COUNT(our_words)];

	apply_differences(&expected, line, ours);
	if (exception)
		apply_exception(exception, &expected);
	memcpy(our_words, &ours->attr, sizeof(our_words));
	memcpy(their_words, &expected, sizeof(their_words));
	for (size_t word = 0; word < RS_COUNT(our_words); word++)
		cr_expect_eq(our_words[word], their_words[word],
			     "%s: '%s' has %#lx at byte %zu, perf %#lx", arguments, ours->name,
			     our_words[word], word * 8, their_words[word]);
	cr_expect_eq(ours->leader != index, theirs->opened.in_group, "%s: '%s' is grouped wrongly",
		     arguments, ours->name);
	if (ours->has_cpus)
		cr_expect(!memcmp(&ours->cpus, &theirs->cpus, sizeof(ours->cpus)),
			  "%s: '%s' is on other CPUs", arguments, ours->name);
}

#define TRACKING_WORD(bit) word = word << 1 | attr->bit;

static unsigned int tracking_word(const struct perf_event_attr *attr)
{
	unsigned int word = 0;

	TRACKING_BITS(TRACKING_WORD)
	return word;
}

/* Brings the first event of the same kind to the front: perf orders hybrid PMUs by chance. */
static void pull_forward(struct perf_event *events, size_t count,
			 const struct perf_event_attr *like)
{
	for (size_t i = 0; i < count; i++) {
		const struct perf_event event = events[i];

		if (event.opened.attr.type == like->type &&
		    event.opened.attr.config == like->config) {
			memmove(events + 1, events, i * sizeof(event));
			events[0] = event;
			return;
		}
	}
}

static void compare(const char *arguments, const struct exception *exception)
{
	RS_AUTO_BUFFER struct rs_buffer opened = { 0 };
	AUTO_RECORD_LINE struct record_line line;
	unsigned int our_tracking = 0, their_tracking = 0;
	size_t our_count = 0, their_count = 0;

	record_line_init(&line, arguments);
	cr_assert(!line.result, "%s: %s", arguments, line.error.message);
	ask_perf(arguments, &opened);
	struct perf_event *theirs = (struct perf_event *)opened.data;

	for (size_t i = 0; i < opened.size / sizeof(*theirs); i++) {
		their_tracking |= tracking_word(&theirs[i].opened.attr);
		their_count += !rs_is_dummy(&theirs[i].opened.attr);
	}
	for (size_t i = 0; i < line.options.events.count; i++) {
		our_tracking |= tracking_word(&line.options.events.list[i].attr);
		our_count += !rs_is_dummy(&line.options.events.list[i].attr);
	}
	cr_expect_eq(our_tracking, their_tracking, "%s: tracks %#x, perf %#x", arguments,
		     our_tracking, their_tracking);
	cr_expect(our_count && our_count == their_count, "%s: %zu events, perf %zu", arguments,
		  our_count, their_count);
	for (size_t i = 0; i < rs_min(our_count, their_count); i++) {
		pull_forward(&theirs[i], their_count - i, &line.options.events.list[i].attr);
		compare_event(arguments, &line, i, &theirs[i],
			      i + 1 == our_count ? exception : NULL);
	}
}

static void compare_all(const char *const *lines, size_t count)
{
	require_tracepoints();
	for (size_t i = 0; i < count; i++)
		compare(lines[i], NULL);
}

Test(attrs, names_modifiers_and_groups)
{
	static const char *const lines[] = {
		"true",
		"-e cycles,instructions,branches,branch-misses,cache-misses,cache-references true",
		"-e bus-cycles,ref-cycles,stalled-cycles-frontend,idle-cycles-backend true",
		"-e cpu-clock,task-clock,faults,minor-faults,major-faults,cs,migrations true",
		"-e alignment-faults -e emulation-faults -e cgroup-switches true",
		"-e L1-dcache-load-misses,L1-dcache-stores,L1-icache-loads,LLC-prefetches true",
		"-e dTLB-store-misses,iTLB-load-misses,branch-loads,node-stores,l1d-miss,LLC true",
		"-e r1a8,r5301c2:u true",
		"-e cycles:u,cycles:k,cycles:h,cycles:uk,cycles:I true",
		"-e cycles:G,cycles:H,cycles:GH,cycles:uG true",
		"-e cycles:p,cycles:pp,cycles:ppp,instructions:P,cycles:upp,cycles:kP true",
		"-e cycles:D,instructions:e true",
		"-e '{cycles,instructions}' true",
		"-e '{cycles,instructions}:u,faults,{cs,migrations}' true",
		"-e '{cycles:u,instructions}:k' true",
		"-e '{cycles,instructions}:D' true",
		"-e '{cycles:p,instructions}:pW' true",
		"-e 'label{cycles,faults}' true",
		"-e '{cycles,instructions,faults}:S' true",
		"-e '{cycles,instructions/period=5000/}:S' -g true",
		"-e '{cpu-clock,faults}:S' --running-time true",
		"-e faults:S true",
		"-e mem:0x1000 true",
		"-e mem:0x601040/8:w,mem:4096/2:rw:u true",
		"-e mem:0x401000:x -F 5 true",
		"-e sched:sched_switch,syscalls:sys_enter_lseek:u true",
		"-e 'sched:sched_process_*' true",
		"-e 'sys*:sys_e????_lseek' true",
		"-e sched:sched_switch -c 1 true",
		"-e sched:sched_switch -F 99 true",
		"-e sched:sched_wakeup/call-graph=fp,max-stack=5/ true",
		"-e cycles/period=100000/,instructions/freq=99/u -c 7 true",
		"-e cycles/call-graph=dwarf,stack-size=4096/,faults/call-graph=no/ -g true",
		"-e cycles/name=mine,no-inherit/,faults/inherit/ -i true",
		"-e cycles/overwrite/,faults true",
		"-e cycles/no-overwrite/,faults --overwrite true",
		"-e cycles/branch_type=any_ret/,instructions/branch_type=no/ true",
		"-e faults/max-stack=3/ true",
	};

	compare_all(lines, RS_COUNT(lines));
}

Test(attrs, lines_that_only_some_releases_of_perf_take)
{
	require_tracepoints();
	if (perf_is_before(6, 2))
		compare("--group -e cycles,instructions true", NULL);
	pretend_pmus("plain");
	compare("-e uncore_imc_1/event=4/ -a true", NULL);
	compare("-e imc/event=4/ -a true", NULL);
	if (!perf_is_before(6, 2))
		compare("-e 'uncore_imc_*/event=4/' -a true", NULL);
}

Test(attrs, options)
{
	static const char *const lines[] = {
		"-e cycles -F 99 true",
		"-e cycles -F max true",
		"-e cycles -F 2000000000 true",
		"-e cycles -c 100000 true",
		"-e cycles -c 100000 -P true",
		"-e cycles --no-period true",
		"-e cycles -g true",
		"-e cycles --call-graph fp,20 --user-callchains true",
		"-e cycles -g --kernel-callchains true",
		"-e cycles --call-graph dwarf true",
		"-e cycles --call-graph dwarf,1001 -g true",
		"-e cycles --call-graph lbr true",
		"-e cycles -d --phys-data --data-page-size --code-page-size true",
		"-e cycles -T -W --transaction true",
		"-e cycles -R -c 1000 true",
		"-e cycles,faults -s true",
		"-e cycles -n true",
		"-e cycles -k raw true",
		"-e cycles -k CLOCK_BOOTTIME true",
		"-e cycles -k 0 true",
		"-e cycles -b true",
		"-e cycles -j any_call,u,save_type true",
		"-e cycles -j cond,ind_call,ind_jmp,call,abort_tx,in_tx,no_tx,stack true",
		"-e cycles --user-regs true",
#ifdef __x86_64__
		"-e cycles -IAX,r15,xmm1 --user-regs=bx,bp true",
		"-e cycles --user-regs=ax --call-graph dwarf true",
#endif
		"-e cycles --switch-events true",
		"-e cycles --namespaces --all-cgroups --buildid-mmap true",
		"-e cycles,faults:k --all-user true",
		"-e cycles --all-kernel true",
		"-e cycles --sample-identifier --no-buffering true",
		"-e cycles --per-thread true",
		"-e cycles --per-thread --sample-cpu true",
		"-e cycles -i true",
		"-e cycles -D 100 true",
		"-e cycles -D -1 true",
		"-e cycles -a true",
		"-e cycles -C 0 true",
		"-e cycles -d --no-data --call-g fp --overw true",
		"-gdP -ecycles -F99 true",
	};

	compare_all(lines, RS_COUNT(lines));
}

Test(attrs, the_function_tracer)
{
	static const char *const lines[] = { "-e ftrace:function true",
					     "-e ftrace:function -g true" };

	if (access("/sys/kernel/tracing/events/ftrace/function/id", R_OK))
		cr_skip_test("this kernel has no function tracer");
	compare_all(lines, RS_COUNT(lines));
}

Test(attrs, running_tasks)
{
	static const char *const lines[] = {
		"-e cycles -t $TARGET",
		"-e cycles -t $TARGET --inherit",
		"-e cycles -t $TARGET --per-thread",
	};
	char id[16];

	snprintf(id, sizeof(id), "%d", gettid());
	setenv("TARGET", id, 1);
	compare_all(lines, RS_COUNT(lines));
}

Test(attrs, pmus_from_sysfs)
{
	static const char *const lines[] = {
		"-e cpu/event=0x3c/,cpu/event=0xc0,umask=1/upp true",
		"-e cpu/event=0x1c2,cmask=16,inv,edge=1,snoop=5/k true",
		"-e cpu/config=0x1234,config1=5,config2=6,period=1000/ true",
		"-e cpu/mem-loads/P,cpu/mem-loads,ldlat=31/,mem-stores:p -W -d true",
		"-e cpu/cpu-cycles/,cpu/r1a8/ true",
		"-e cpu/slow-retire/ true",
		"-e cpu/slow-retire/ -c 99 true",
		"-e cpu/by-mask,umask=7/ true",
		"-e \"cpu/event=0x3c,name='a,b'/\" true",
		"-e ibs_op/cnt_ctl=1/,ibs_op// true",
		"-e '{cpu/event=0x3c/,cpu/event=0xc0,umask=2/}:Su' true",
		"-e power/energy-pkg/ -a true",
	};

	pretend_pmus("plain");
	compare_all(lines, RS_COUNT(lines));
}

Test(attrs, hybrid_cpus)
{
	static const char *const lines[] = {
		"-e cycles true",
		"-e cycles:u,instructions true",
		"-e LLC-load-misses true",
		"-e cpu_core/cycles/,cpu_atom/instructions/u true",
		"-e cpu_atom/event=0x3c/,cpu_core/r1a8/ true",
		"-e '{cpu_atom/cycles/,cpu_atom/instructions/}' true",
		"-e cycles,faults -a true",
	};

	require(sysconf(_SC_NPROCESSORS_ONLN) >= 2, "needs two CPUs");
	pretend_pmus("hybrid");
	/* Later releases of perf open a raw event on the big cores only, and miss the others. */
	if (perf_is_before(6, 2))
		compare("-e r1a8 true", NULL);
	compare_all(lines, RS_COUNT(lines));
}

Test(attrs, exceptions)
{
	require_tracepoints();
	pretend_pmus("plain");
	for (size_t i = 0; i < RS_COUNT(exceptions); i++)
		compare(exceptions[i].arguments, &exceptions[i]);
	/* A tracepoint that is only read keeps its raw data. Later releases of perf split this
	 * group. */
	const struct exception raw = { "-e '{cpu-clock,sched:sched_switch}:S' true",
				       FIELD(sample_type), READ_MEMBER | PERF_SAMPLE_RAW,
				       READ_MEMBER };

	if (perf_is_before(6, 2))
		compare(raw.arguments, &raw);
}
