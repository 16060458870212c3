#include "core/synth/synth.h"
#include "tests/support/record_line.h"

#include <stdio.h>

SCRATCH_SUITE(record_options);

#define PAGE ((uint64_t)getpagesize())

/* Parses the arguments, which must be fine, and gives one expression over `config`. */
#define parsed(arguments, expression)                                                              \
	({                                                                                         \
		AUTO_RECORD_LINE struct record_line line;                                          \
		const struct rs_record_config *config = &line.options.config;                      \
		record_line_init(&line, arguments);                                                \
		cr_assert(!line.result, "%s: %s", arguments, line.error.message);                  \
		(void)config;                                                                      \
		(uint64_t)(expression);                                                            \
	})
#define expect_value(arguments, expression, value)                                                 \
	cr_expect(parsed(arguments, expression) == (uint64_t)(value), "%s: wrong %s", arguments,   \
		  #expression)

struct refusal {
	const char *arguments;
	const char *words;
};

static void expect_refusals(const struct refusal *refusals, size_t count)
{
	for (const struct refusal *refusal = refusals; refusal < refusals + count; refusal++) {
		AUTO_RECORD_LINE struct record_line line;

		record_line_init(&line, refusal->arguments);
		cr_expect(line.result && line.error.usage &&
				  strstr(line.error.message, refusal->words),
			  "%s: got %d, '%s'", refusal->arguments, line.result, line.error.message);
	}
}

Test(record_options, sizes_and_times_as_people_type_them)
{
	static const struct {
		const char *arguments;
		uint64_t size, time;
	} cases[] = {
		{ "--switch-output=5M", 5 * RS_MIB, 0 },
		{ "--switch-output=5m", 0, 300 * RS_SECOND },
		{ "--switch-output=500MB", 500 * RS_MIB, 0 },
		{ "--switch-output=500mb", 500 * RS_MIB, 0 },
		{ "--switch-output='1.5 GiB'", 1536 * RS_MIB, 0 },
		{ "--switch-output=2g", 2 * RS_GIB, 0 },
		{ "--switch-output=100B", 100, 0 },
		{ "--switch-output=90s", 0, 90 * RS_SECOND },
		{ "--switch-output=5Min", 0, 300 * RS_SECOND },
		{ "--switch-output=250ms", 0, 250 * RS_MILLISECOND },
		{ "--switch-output=1h30m", 0, 5400 * RS_SECOND },
		{ "--switch-output=1d --switch-output=1G", RS_GIB, 86400 * RS_SECOND },
		{ "--switch-output=1G --no-switch-output", 0, 0 },
	};

	for (size_t i = 0; i < RS_COUNT(cases); i++)
		expect_value(cases[i].arguments,
			     config->output.switch_size == cases[i].size &&
				     config->output.switch_time == cases[i].time &&
				     !config->output.switch_on_signal,
			     true);
	expect_value("--switch-output true", config->output.switch_on_signal, true);
	expect_value("--switch-output=signal", config->output.switch_on_signal, true);
	expect_value("--max-size 1.5GiB", config->output.max_size, 1536 * RS_MIB);
	expect_value("--keep-size=2g", config->output.keep_size, 2 * RS_GIB);
	expect_value("--duration 90", config->duration, 90 * RS_SECOND);
	expect_value("--duration 0.5", config->duration, 500 * RS_MILLISECOND);
	expect_value("-c 100,000", config->sampling.period, 100000);
}

Test(record_options, rings_round_up_to_a_power_of_two)
{
	expect_value("-m 1", config->ring_size, PAGE);
	expect_value("-m 100", config->ring_size, 128 * PAGE);
	expect_value("-m 1B", config->ring_size, PAGE);
	expect_value("-m 8M", config->ring_size, 8 * RS_MIB);
	expect_value("--mmap-pages=5mb", config->ring_size, 8 * RS_MIB);
}

static bool has_windows(const struct rs_record_config *config, size_t count, const uint64_t *edges)
{
	bool same = config->start_disabled && config->interval_count == count;

	for (size_t i = 0; same && i < count; i++)
		same = config->intervals[i].start == edges[2 * i] * RS_MILLISECOND &&
		       config->intervals[i].end == edges[2 * i + 1] * RS_MILLISECOND;
	return same;
}

Test(record_options, delays)
{
	static const uint64_t late[] = { 1500, 0 }, ranges[] = { 0, 20, 30, 1000 };

	expect_value("-D 0", config->start_disabled, false);
	expect_value("-D -1", has_windows(config, 0, NULL), true);
	expect_value("-D 1500", has_windows(config, 1, late), true);
	expect_value("-D 5 --delay=1.5s", has_windows(config, 1, late), true);
	expect_value("-D '0-20, 30-1s'", has_windows(config, 2, ranges), true);
}

Test(record_options, targets)
{
	expect_value("-g", config->target.all_cpus, true);
	expect_value("true", config->target.all_cpus, false);
	expect_value("-p 7", config->target.all_cpus, false);
	expect_value("-p '7 8\n9' -p 8,10", config->target.pid_count, 4);
	expect_value("-p 7,8 -t 9", config->target.pids[1] * 10 + config->target.tids[0], 89);
	expect_value("-u root", config->target.has_uid && !config->target.uid, true);
	expect_value("-u 54321", config->target.uid, 54321);
	expect_value("-C 0-2,9", rs_cpumask_count(&config->target.cpus), 4);
	expect_value("-e cs,faults -G ab -e cs -G c", strcmp(config->target.cgroups, "ab,ab,c"), 0);
}

Test(record_options, the_first_operand_begins_the_workload)
{
	expect_value("-g ls -a -o x", !config->target.all_cpus && !config->output.path, true);
	expect_value("-g ls -a", strcmp(config->command[1], "-a") != 0 || config->command[2],
		     false);
	expect_value("-z -- 3", strcmp(config->command[0], "3"), 0);
	expect_value("-g 7", strcmp(config->command[0], "7"), 0);
	expect_value("-aio x ls -output", strcmp(config->output.path, "x"), 0);
	expect_value("-z 7z", strcmp(config->command[0], "7z"), 0);
}

Test(record_options, the_recorders_own)
{
	expect_value("-z", config->compression_level, 1);
	expect_value("-z9", config->compression_level, 9);
	expect_value("--compression-level=22 --no-compression-level", config->compression_level, 0);
	expect_value("--io=zero-copy", config->io, RS_IO_ZERO_COPY);
	expect_value("--symbols none", config->symbols, RS_SYMBOLS_NONE);
	expect_value("-r 5", config->realtime_priority, 5);
	expect_value("--threads", strcmp(config->threads, "cpu"), 0);
	expect_value("--affinity=node", strcmp(config->threads, "numa"), 0);
	expect_value("--threads=core --affinity=node", strcmp(config->threads, "core"), 0);
	expect_value("--synth=mmap", config->synth_left_out, RS_SYNTH_CGROUPS);
	expect_value("--synth=no", config->synth_left_out, 7);
	expect_value("--switch-max-files 3", config->output.switch_max_files, 3);
	expect_value("--timestamp-f", config->output.timestamp_filename, true);
	expect_value("-q", line.options.verbosity, -1);
	expect_value("-vv --dry-run", line.options.verbosity > 0 && line.options.dry_run, true);
	expect_value("-N -B --no-bpf-event --no-off-cpu --no-no-buildid --aio=4 --mmap-flush 1K",
		     line.options.events.count, 2);
}

Test(record_options, the_dummy_comes_after_the_recorded_events_and_triggers_last)
{
	AUTO_RECORD_LINE struct record_line line;

	record_line_init(&line, "--switch-output-event '{cs,migrations}' -e '{cycles,faults}' "
				"--overwrite --switch-events -D 5 -g true");
	const struct rs_event *list = line.options.events.list;
	const enum rs_ring_kind rings[] = { RS_RING_OVERWRITE, RS_RING_OVERWRITE, RS_RING_OVERWRITE,
					    RS_RING_TASKS,     RS_RING_TRIGGER,   RS_RING_TRIGGER };
	const size_t leaders[] = { 0, 0, 2, 3, 4, 4 };

	cr_assert_eq(line.options.events.count, RS_COUNT(rings));
	for (size_t i = 0; i < RS_COUNT(rings); i++) {
		cr_expect(list[i].ring == rings[i] && list[i].leader == leaders[i], "event %zu", i);
		cr_expect(list[i].attr.write_backward == (i < 3), "event %zu", i);
		cr_expect(list[i].attr.enable_on_exec == (i == 3), "event %zu", i);
		cr_expect(list[i].attr.mmap2 == (i == 3), "event %zu", i);
		cr_expect(list[i].attr.context_switch == (i == 2), "event %zu", i);
	}
	cr_expect(list[3].attr.build_id);
	cr_expect(!list[4].attr.freq && list[4].attr.sample_period == 1);
	cr_expect(!(list[4].attr.sample_type & PERF_SAMPLE_CALLCHAIN));
}

Test(record_options, bad_values_get_the_cause_and_the_remedy)
{
	static const struct refusal refusals[] = {
		{ "-m 0", "above 0" },
		{ "-m 8X", "Write it like" },
		{ "-m 8,16", "AUX" },
		{ "-m 99999999999", "one page to 64 GiB" },
		{ "-F 0", "above 0" },
		{ "-F 99 -c 5", "-F and -c" },
		{ "-z23", "0 to 22" },
		{ "-z 3 true", "attached: -z3" },
		{ "--threads numa true", "attached: --threads=numa" },
		{ "--switch-output 1G true", "attached: --switch-output=1G" },
		{ "--switch-output=500", "such as 500M" },
		{ "--switch-output=0s", "such as 30s" },
		{ "--keep-size 0", "above 0" },
		{ "--duration soon", "Write it like" },
		{ "-D 20-10", "rising order" },
		{ "-D 10-30,20-40", "rising order" },
		{ "-D 10,20-40", "rising order" },
		{ "--io=fast", "auto, zero-copy, staged, sync" },
		{ "-p nginx", "pgrep" },
		{ "-p ''", "not an id" },
		{ "-p 4294967297", "not an id" },
		{ "-u no-such-user", "no user 'no-such-user'" },
		{ "-C ''", "0-3,8" },
		{ "-o ''", "Give a path" },
		{ "-k sundial", "monotonic_raw" },
		{ "-j sideways", "any_call" },
		{ "--user-regs=zz", "'zz' is not one of" },
		{ "--call-graph dwarf,64K", "65528" },
		{ "--call-graph frame", "dwarf[,BYTES]" },
		{ "--call-graph lbr -b", "Leave out -b" },
		{ "--all-user --all-kernel", "exclude each other" },
		{ "--no-timestamp", "in order by time" },
		{ "--kcore", "--kcore is not supported" },
		{ "--call-graph fp,defer", "deferred" },
		{ "-S", "-S is not supported" },
		{ "--filter x", "after -e" },
		{ "-e faults --exclude-perf", "'faults' is none" },
		{ "-output x true", "Did you mean --output?" },
		{ "-event=cs true", "Did you mean --event?" },
		{ "--sw true", "short for --switch-events, --switch-output, " },
		{ "--no true", "and others. Spell it out" },
		{ "-g dwarf true", "Use --call-graph dwarf" },
		{ "--mmap-flush ./my-program", "not a number" },
		{ "--aio=many", "not a number" },
		{ "--overwrit3", "Did you mean --overwrite?" },
	};

	expect_refusals(refusals, RS_COUNT(refusals));
}

Test(record_options, bad_events_get_the_cause_and_the_remedy)
{
	static const struct refusal refusals[] = {
		{ "-e cylces:u", "Did you mean cycles?" },
		{ "-e L1-dcache-load-mises", "Did you mean L1-dcache-load-misses?" },
		{ "-e mem-load", "Did you mean mem-loads?" },
		{ "-e cpi/event=1/", "Did you mean cpu?" },
		{ "-e sched:sched_swich", "Did you mean sched:sched_switch?" },
		{ "-e sched_switch", "Did you mean sched:sched_switch?" },
		{ "-e 'sched:nothing*'", "available_events" },
		{ "-e energy-pkg.unit", "no such event" },
		{ "-e ''", "name is missing" },
		{ "-e cycles,", "name is missing" },
		{ "-e '{}'", "name is missing" },
		{ "-e '{cycles,faults'", "do not pair up" },
		{ "-e 'cycles}'", "do not pair up" },
		{ "-e '{cycles,{faults}}'", "cannot nest" },
		{ "-e '{cycles}:z'", "modifiers" },
		{ "-e cycles:z", "modifiers" },
		{ "-e cycles:pppp", "Use :P" },
		{ "-e cycles/period=1", "closing slash" },
		{ "-e cycles/perod=1/", "Did you mean period?" },
		{ "-e cycles/period=-1/", "give a number" },
		{ "-e cycles/period=0/", "from 1" },
		{ "-e cycles/name/", "needs a value" },
		{ "-e cycles/time=0/", "in order by time" },
		{ "-e cycles/aux-output/", "'aux-output' is not supported" },
		{ "-e cycles/cpu=0/", "'cpu' is not supported" },
		{ "-e cpu/umsk=1/", "Did you mean umask?" },
		{ "-e cpu/umask=0x100/", "8 bits" },
		{ "-e cpu/future=1/", "config3" },
		{ "-e cpu/by-mask/", "needs the term umask" },
		{ "-e intel_pt//u", "AUX area tracing" },
		{ "-e bpf-output", "BPF events are not supported" },
		{ "-e %sdt_libc:setjmp", "perf probe" },
		{ "-e 'faults {cs,cycles}'", "comma before the group" },
		{ "-e 'sched:sched_switch{cs}'", "comma before the group" },
		{ "-e 'cycles faults'", "commas between events" },
		{ "-e tracepoint/config=1/", "SYSTEM:NAME" },
		{ "-e mem:main", "mem:ADDRESS" },
		{ "-e mem:0x1000:q", "mem:ADDRESS" },
	};

	require_tracepoints();
	pretend_pmus("plain");
	expect_refusals(refusals, RS_COUNT(refusals));
}

static const char *names_of(const struct rs_events *events, struct rs_buffer *out)
{
	for (size_t i = 0; i < events->count && events->list[i].ring != RS_RING_TASKS; i++)
		rs_buffer_printf(out, "%s%s@%zu", i ? " " : "", events->list[i].name,
				 events->list[i].leader);
	return (const char *)out->data;
}

/* Each name is followed by @ and its leader's index. */
static void expect_names(const char *arguments, const char *names)
{
	RS_AUTO_BUFFER struct rs_buffer text = { 0 };
	AUTO_RECORD_LINE struct record_line line;

	record_line_init(&line, arguments);
	cr_assert(!line.result, "%s: %s", arguments, line.error.message);
	cr_expect_str_eq(names_of(&line.options.events, &text), names);
}

Test(record_options, blanks_and_case_in_events_do_not_matter)
{
	expect_names("-e ' { Cycles:u , faults } :S ,\n cs '", "Cycles:u@0 faults@0 cs@2");
	expect_names("-e 'label {faults,cs}'", "faults@0 cs@0");
	expect_names("-e 'mem:0x1000/8:w/name = watched/,faults/ period=2 /u'",
		     "watched@0 faults/ period=2 /u@1");
}

Test(record_options, hybrid_groups_are_repeated_for_each_kind_of_core)
{
	static const struct refusal mixed = { "-e '{cpu_core/cycles/,cpu_atom/cycles/}'",
					      "one group for each PMU" };

	pretend_pmus("hybrid");
	expect_names("-e '{cycles:u,faults},cs'",
		     "cpu_core/cycles/u@0 faults@0 cpu_atom/cycles/u@2 faults@2 cs@4");
	expect_names("-e mem-stores,small-only",
		     "cpu_core/mem-stores/@0 cpu_atom/mem-stores/@1 cpu_atom/small-only/@2");
	expect_names("true", "cpu_core/cycles/@0 cpu_atom/cycles/@1");
	expect_value("-e '{faults,cycles}'", rs_cpumask_next(&config->events->list[2].cpus, -1), 1);
	expect_refusals(&mixed, 1);
}

Test(record_options, a_pmu_on_arm_is_found_with_or_without_its_number)
{
	static const char *const spellings[] = { "-e armv8_pmuv3_0/cpu_cycles/",
						 "-e armv8_pmuv3/event=0x11/",
						 "-e 'armv8_*/CPU_CYCLES/'", "-e cpu_cycles" };

	pretend_pmus("arm");
	for (size_t i = 0; i < RS_COUNT(spellings); i++) {
		expect_value(spellings[i], config->events->list[0].attr.type, 9);
		expect_value(spellings[i], config->events->list[0].attr.config, 0x11);
	}
	expect_value("-e armv8_pmuv3_0/cycles/", config->events->list[0].attr.type,
		     PERF_TYPE_HARDWARE);
	expect_value("-e armv8_pmuv3_0/cycles/", rs_cpumask_count(&config->events->list[0].cpus),
		     1);
}

Test(record_options, the_leader_of_a_top_down_group_does_not_sample)
{
	const char *const group = "-c 5000 -e '{cpu/umask=4,name=slots/,cycles,"
				  "cpu/umask=0x80,name=topdown-retiring/}:S'";

	pretend_pmus("plain");
	expect_value(group, config->events->list[0].attr.sample_period, 0);
	expect_value(group, config->events->list[1].attr.sample_period, 5000);
	expect_value(group, config->events->list[2].attr.sample_period, 0);
}

Test(record_options, vendor_names_come_from_libpfm4)
{
#if defined(RS_HAVE_PFM) && defined(__x86_64__)
	static const struct refusal wrong_mask = { "-e br_inst_retired:sideways", "libpfm4 says" };
	static const struct refusal too_new = { "-e too_new.event", "raw, as in cpu/event=" };

	require_tracepoints();
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	expect_value("-e br_inst_retired.near_call", config->events->list[0].attr.config, 0x02c4);
	expect_value("--pfm-events BR_INST_RETIRED:NEAR_CALL:u",
		     config->events->list[0].attr.exclude_kernel, true);
	expect_refusals(&wrong_mask, 1);
	pretend_pmus("plain");
	expect_refusals(&too_new, 1);
#else
	cr_skip_test("needs libpfm4 on x86-64");
#endif
}

Test(record_options, random_event_text_is_parsed_or_refused)
{
	static const char *const pieces[] = { "cycles", "faults", "mem:", "0x10", "software", ",",
					      "{",      "}",      "/",    ":",    "u",        "S",
					      "name=",  "period", "'",    " ",    "=",        "8" };
	size_t accepted = 0, mute = 0;
	uint64_t seed = 1;

	for (int round = 0; round < 300; round++) {
		RS_AUTO_BUFFER struct rs_buffer text = { 0 };
		struct ringspool_error error = { 0 };
		struct rs_events events = { 0 };

		rs_buffer_printf(&text, "%s", round % 2 ? "{cs" : "cs/");
		for (uint64_t left = seeded_next(&seed) % 6; left; left--)
			rs_buffer_printf(&text, "%s",
					 pieces[seeded_next(&seed) % RS_COUNT(pieces)]);
		rs_buffer_printf(&text, "%s", round % 2 ? "}" : "/");
		if (rs_events_parse(&events, (const char *)text.data, false, &error))
			mute += !error.message[0];
		else
			accepted += events.count > 0;
		rs_events_deinit(&events);
	}
	cr_expect(accepted > 0 && !mute, "%zu accepted, %zu refused in silence", accepted, mute);
}

/* Whether we have the option, and whether it takes a value as perf's help says. */
static bool is_known(const char *help_line)
{
	const char *name = strstr(help_line, "--");
	const int letter = help_line[1] == '-' ? 0 : help_line[1];
	const size_t length = name ? strcspn(name + 2, " [") : 0;

	for (size_t i = 0; i < record_command.option_count; i++) {
		const struct command_option *option = &record_command.options[i];

		if (option->letter != letter || !name != !option->name)
			continue;
		if (!name)
			return !option->value;
		if (strlen(option->name) != length || strncmp(option->name, name + 2, length) != 0)
			continue;
		const char *rest = name + 2 + length;

		if (!option->value)
			return *rest != '[' && strncmp(rest, " <", 2) != 0;
		return option->value[0] == '[' ? *rest == '[' : !strncmp(rest, " <", 2);
	}
	return false;
}

Test(record_options, every_option_of_perf_is_known)
{
	char *lines = strdup(sh("perf record -h 2>&1 | sed -nE 's/^ {4,8}(-[-a-zA-Z])/\\1/p'").out);
	size_t count = 0;

	for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && *line; count++)
		cr_expect(is_known(line), "we lack: %s", line);
	cr_expect_gt(count, 70);
	cr_expect(!is_known("--no-such-option") && !is_known("-e, --event   takes no value"));
	free(lines);
}

Test(record_options, the_manual_names_every_option)
{
	const char *manual = sh_ok("cat \"$SOURCE/docs/from-perf.md\"").out;

	for (size_t i = 0; i < record_command.option_count; i++) {
		const struct command_option *option = &record_command.options[i];
		char name[64], letter[8];

		snprintf(name, sizeof(name), "`--%s`", option->name ?: "");
		snprintf(letter, sizeof(letter), "`-%c`", option->letter ?: '-');
		cr_expect(strstr(manual, name) || strstr(manual, letter), "%s is missing", name);
	}
}
