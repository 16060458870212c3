#include "tools/record/options.h"

#include "core/base/keywords.h"
#include "core/base/units.h"
#include "tools/record/options_table.h"
#include "tools/record/options_values.h"
#include "tools/record/process_tree.h"

#include <stdio.h>

#define MOST_PRIORITY 99

struct parser {
	struct record_options *options;
	bool has_call_graph;
	const char *affinity; /* as a value of --threads */
	enum rs_choice inherit;
	size_t cgroup_events; /* how many events came before the first -G */
	int bare_id; /* the latest option, if the user may think that it takes the next word */
};

/* One option as it was given. */
struct given {
	int id;
	bool on;           /* false for --no-OPTION */
	const char *value; /* "" if there is none */
	struct ringspool_error *error;
};

static int set_frequency(const struct given *given, uint64_t *frequency)
{
	static const struct rs_keyword most[] = { { "max", 0 }, { NULL, 0 } };

	*frequency = RS_FREQUENCY_MAX;
	if (rs_keyword_find(most, given->value, strlen(given->value)))
		return 0;
	return record_parse_count("-F", given->value, frequency, given->error);
}

/* Joins each -G into one list. A lone first name stands for all the events before it. */
static int add_cgroups(struct parser *parser, const struct given *given)
{
	struct rs_buffer *list = &parser->options->cgroups;
	const size_t length = list->size;

	if (!*given->value)
		return rs_refuse(given->error, "-G is empty. Name a cgroup, such as system.slice.");
	if (!length) {
		parser->cgroup_events = parser->options->events.count;
	} else if (!memchr(list->data, ',', length)) {
		for (size_t i = 1; i < parser->cgroup_events; i++) {
			char *copy = rs_buffer_extend(list, length + 1);

			if (!copy)
				break;
			copy[0] = ',';
			memcpy(copy + 1, list->data, length);
		}
	}
	rs_buffer_printf(list, "%s%s", length ? "," : "", given->value);
	return list->failed ? rs_out_of_memory(given->error) : 0;
}

static int set_cpus(struct rs_target *target, const struct given *given)
{
	struct ringspool_error why;

	target->has_cpus = true;
	if (rs_cpumask_parse(&target->cpus, given->value, &why))
		return rs_refuse(given->error, "-C: %s", why.message);
	if (!rs_cpumask_count(&target->cpus))
		return rs_refuse(given->error, "-C is empty. Give CPUs, such as 0-3,8.");
	return 0;
}

static int set_path(const char *option, const struct given *given, const char **path)
{
	*path = given->value;
	return **path ? 0 : rs_refuse(given->error, "%s is empty. Give a path.", option);
}

static int set_output(const struct given *given, const char **path)
{
	const int result = set_path("-o", given, path);

	if (!strcmp(*path, "/dev/stdout"))
		*path = "-";
	return result;
}

static int set_status_file(const char *option, const struct given *given, const char **path)
{
	const int result = set_path(option, given, path);

	if (!strcmp(*path, "-"))
		*path = "/dev/stdout";
	return result;
}

static int set_bounded(const char *option, const struct given *given, int most, int *value)
{
	int64_t number = 0;
	const int result = rs_parse_integer(option, given->value, 0, most, &number, given->error);

	*value = (int)number;
	return result;
}

static int set_compression(const struct given *given, int *level)
{
	*level = 0;
	if (*given->value && set_bounded("-z", given, RS_MOST_COMPRESSION, level))
		return -EINVAL;
	*level = *level ?: given->on;
	return 0;
}

static int set_symbols(const struct given *given, enum rs_symbols_mode *mode)
{
	static const struct rs_keyword modes[] = {
		{ "auto", RS_SYMBOLS_AUTO },
		{ "all", RS_SYMBOLS_ALL },
		{ "none", RS_SYMBOLS_NONE },
		{ NULL, 0 },
	};
	uint64_t value;
	const int result = rs_keyword_parse("--symbols", modes, given->value, &value, given->error);

	*mode = (enum rs_symbols_mode)value;
	return result;
}

static int refuse_zero(const char *option, uint64_t value, struct ringspool_error *error)
{
	return value ? 0
		     : rs_refuse(error, "%s must be above 0. Leave it out for no limit.", option);
}

static int set_size_limit(const char *option, const struct given *given, uint64_t *bytes)
{
	return rs_parse_size(option, given->value, bytes, given->error)
		       ?: refuse_zero(option, *bytes, given->error);
}

static int set_time_limit(const char *option, const struct given *given, uint64_t *time)
{
	return rs_parse_duration(option, given->value, RS_SECOND, time, given->error)
		       ?: refuse_zero(option, *time, given->error);
}

static int set_switch_output(const struct given *given, struct rs_output_config *output)
{
	if (given->on)
		return record_parse_switch(given->value, output, given->error);
	output->switch_on_signal = false;
	output->switch_size = output->switch_time = 0;
	return 0;
}

static int set_io(const struct given *given, enum rs_io_path *io)
{
	uint64_t bit;
	const int result = rs_keyword_parse("--io", record_io_keywords().table, given->value, &bit,
					    given->error);

	if (!result)
		*io = (enum rs_io_path)__builtin_ctzll(bit);
	return result;
}

static int set_affinity(struct parser *parser, const struct given *given)
{
	static const struct rs_keyword kinds[] = { { "cpu", 0 }, { "node", 1 }, { NULL, 0 } };
	uint64_t by_node;
	const int result =
		rs_keyword_parse("--affinity", kinds, given->value, &by_node, given->error);

	parser->affinity = by_node ? "numa" : "cpu";
	return result;
}

/* Sets or clears a bool in `options`, or a bit of the sample type. */
static void set_flag(struct record_options *options, const struct given *given)
{
	uint64_t *fields = &options->config.sampling.fields;

	if (given->id >= RECORD_FIRST_SWITCH) {
		*(bool *)((char *)options + (given->id - RECORD_FIRST_SWITCH)) = given->on;
	} else {
		const uint64_t bit = UINT64_C(1) << (given->id - RECORD_FIRST_FIELD);

		*fields = given->on ? *fields | bit : *fields & ~bit;
	}
}

/* An ignored value is still checked, so that the command is not taken for one by mistake. */
static int check_unused(const struct command_option *option, const struct given *given)
{
	uint64_t number;

	if (*given->value && rs_parse_size("", given->value, &number, NULL))
		return rs_refuse(given->error,
				 "--%s: '%.100s' is not a number. Leave the option out: it has no "
				 "effect here.",
				 option->name, given->value);
	return 0;
}

/* An id that has no case below fails to compile, whatever the warning flags. */
#pragma GCC diagnostic error "-Wswitch-enum"

static int set_option(struct parser *parser, const struct command_option *option,
		      const struct given *given)
{
	struct record_options *options = parser->options;
	struct rs_record_config *config = &options->config;
	struct rs_sampling *sampling = &config->sampling;
	struct rs_output_config *output = &config->output;
	struct ringspool_error *error = given->error;
	const char *value = given->value;

	switch ((enum record_option_id)given->id) {
	case RECORD_REFUSED: /* command_parse() has refused it */
		break;
	case RECORD_NO_EFFECT:
		return check_unused(option, given);

	case RECORD_EVENT:
		return rs_events_parse(&options->events, value, false, error);
	case RECORD_TRIGGER:
		output->switch_on_signal = true;
		return rs_events_parse(&options->events, value, true, error);
	case RECORD_FILTER:
		return rs_events_filter(&options->events, value, error);
	case RECORD_EXCLUDE_SELF:
		return rs_events_exclude_self(&options->events, error);
	case RECORD_FREQUENCY:
		return set_frequency(given, &sampling->frequency);
	case RECORD_COUNT:
		return record_parse_count("-c", value, &sampling->period, error);
	case RECORD_CLOCK:
		sampling->has_clock = true;
		sampling->no_clock = false;
		return rs_parse_clock(value, &sampling->clock, error);
	case RECORD_NO_CLOCK:
		sampling->no_clock = true;
		break;

	case RECORD_STACKS:
		if (sampling->call_graph.mode <= RS_CALL_GRAPH_NONE)
			sampling->call_graph.mode = RS_CALL_GRAPH_FP;
		break;
	case RECORD_CALL_GRAPH:
		parser->has_call_graph = true;
		return rs_parse_call_graph(given->on ? value : "no", &sampling->call_graph, error);
	case RECORD_PERIOD:
		sampling->sample_period = given->on ? RS_CHOICE_YES : RS_CHOICE_NO;
		break;
	case RECORD_TIMESTAMP:
		if (given->on)
			break;
		return rs_refuse(error,
				 "--no-timestamp is not supported: the workers' files are put "
				 "in order by time. Leave it out.");
	case RECORD_BUILD_IDS:
		sampling->no_build_ids = !given->on;
		break;
	case RECORD_ANY_BRANCH:
		sampling->branch_filter =
			given->on ? sampling->branch_filter | PERF_SAMPLE_BRANCH_ANY : 0;
		break;
	case RECORD_BRANCH_FILTER:
		return rs_parse_branch_filter("-j", value, &sampling->branch_filter, error);
	case RECORD_USER_REGISTERS:
		return record_parse_registers("--user-regs", value, &sampling->user_registers,
					      error);
	case RECORD_INTERRUPT_REGISTERS:
		return record_parse_registers("-I", value, &sampling->interrupt_registers, error);

	case RECORD_CPUS:
		return set_cpus(&config->target, given);
	case RECORD_PIDS:
		return record_parse_task_ids("-p", value, &options->pids, error);
	case RECORD_TIDS:
		return record_parse_task_ids("-t", value, &options->tids, error);
	case RECORD_USER:
		config->target.has_uid = true;
		return record_parse_user(value, &config->target.uid, error);
	case RECORD_AS_USER:
		output->owner = &options->owner;
		return rs_owner_find(&options->owner, value, error);
	case RECORD_CGROUPS:
		return add_cgroups(parser, given);
	case RECORD_NO_INHERIT:
		parser->inherit = given->on ? RS_CHOICE_NO : RS_CHOICE_YES;
		break;

	case RECORD_OUTPUT:
		return set_output(given, &output->path);
	case RECORD_SUMMARY:
		return set_status_file("--summary", given, &options->summary_path);
	case RECORD_METRICS:
		return set_status_file("--metrics", given, &options->metrics_path);
	case RECORD_COMPRESSION:
		config->no_compression = !given->on;
		return set_compression(given, &config->compression_level);
	case RECORD_SYMBOLS:
		return set_symbols(given, &config->symbols);
	case RECORD_MAX_SIZE:
		return rs_parse_size("--max-size", value, &output->max_size, error);
	case RECORD_KEEP_SIZE:
		return set_size_limit("--keep-size", given, &output->keep_size);
	case RECORD_KEEP_TIME:
		return set_time_limit("--keep-time", given, &output->keep_time);
	case RECORD_MAX_SET_ASIDE:
		return set_size_limit("--max-set-aside", given, &output->max_set_aside);
	case RECORD_ON_SEGMENT:
		output->on_segment = value;
		return *rs_skip_spaces(value)
			       ? 0
			       : rs_refuse(error, "--on-segment is empty. Give a shell command, "
						  "such as 'rsync -a \"$1\" HOST:DIR/'.");
	case RECORD_SWITCH_OUTPUT:
		return set_switch_output(given, output);
	case RECORD_SWITCH_MAX_FILES:
		return record_parse_count("--switch-max-files", value, &output->switch_max_files,
					  error);
	case RECORD_SYNTH:
		return record_parse_synth(value, &config->synth_left_out, error);

	case RECORD_THREADS:
		config->threads = *value ? value : "cpu";
		break;
	case RECORD_AFFINITY:
		return set_affinity(parser, given);
	case RECORD_IO:
		return set_io(given, &config->io);
	case RECORD_BACKLOG:
		config->has_backlog = true;
		return rs_parse_size("--backlog", value, &config->backlog, error);
	case RECORD_RING_SIZE:
		return record_parse_ring_size(value, &config->ring_size, error);
	case RECORD_REALTIME:
		return set_bounded("-r", given, MOST_PRIORITY, &config->realtime_priority);
	case RECORD_DELAY:
		return record_parse_delay(value, &config->start_disabled, &options->intervals,
					  error);
	case RECORD_DURATION:
		return set_time_limit("--duration", given, &config->duration);
	case RECORD_CONTROL:
		config->control = value;
		break;
	case RECORD_QUIET:
		options->verbosity = given->on ? -1 : 0;
		break;
	case RECORD_VERBOSE:
		options->verbosity = given->on;
		break;
	}
	return 0;
}

static int handle_option(void *context, const struct command_option *option, const char *value,
			 struct ringspool_error *error)
{
	struct parser *parser = context;
	const struct given given = { abs(option->id), option->id > 0, value ?: "", error };

	parser->bare_id = !value && (option->value || option->id == RECORD_STACKS) ? option->id : 0;
	if (given.id < RECORD_FIRST_FIELD)
		return set_option(parser, option, &given);
	set_flag(parser->options, &given);
	return 0;
}

static bool can_be_negated(const struct command_option *option)
{
	if (!option->name || option->id == RECORD_EXCLUDE_SELF || option->id == RECORD_NO_CLOCK ||
	    !strcmp(option->name, "no-compression"))
		return false;
	/* Switching off a feature that we lack is harmless, and so is undoing --no-buildid. */
	if (option->id == RECORD_REFUSED || option->id == RECORD_NO_EFFECT)
		return option->id == RECORD_REFUSED || option->letter == 'B';
	return !option->value || option->id == RECORD_CALL_GRAPH ||
	       option->id == RECORD_COMPRESSION || option->id == RECORD_SWITCH_OUTPUT;
}

/* The table with perf's other spellings: --no-X for each --X, and --X for each --no-X. */
struct spellings {
	struct command command;
	struct command_option options[3 * RECORD_MOST_OPTIONS];
	char names[RECORD_MOST_OPTIONS][32];
};

static void add_negation(struct spellings *all, int id, const char *name)
{
	for (size_t i = 0; i < record_command.option_count; i++)
		if (all->options[i].name && !strcmp(all->options[i].name, name))
			return;
	all->options[all->command.option_count++] = (struct command_option){
		.id = id == RECORD_REFUSED ? RECORD_NO_EFFECT : -id,
		.name = name,
		.visibility = OPTION_MORE,
	};
}

static void spellings_init(struct spellings *all)
{
	all->command = record_command;
	all->command.options = memcpy(all->options, record_command.options,
				      record_command.option_count * sizeof(*all->options));
	for (size_t i = 0; i < record_command.option_count; i++) {
		const struct command_option *option = &record_command.options[i];

		if (!can_be_negated(option))
			continue;
		snprintf(all->names[i], sizeof(all->names[i]), "no-%s", option->name);
		add_negation(all, option->id, all->names[i]);
		if (rs_starts_with(option->name, "no-"))
			add_negation(all, option->id, option->name + strlen("no-"));
	}
}

/* In `-z 3 ./program`, the 3 would be run as the command. */
static int refuse_detached_value(int id, char *const *operand, struct ringspool_error *error)
{
	const char *word = *operand, *option = operand[-1];
	struct rs_output_config output = { 0 };
	bool is_value = !word[strspn(word, "0123456789,-/:")];

	if (!id || !*word || !strcmp(option, "--"))
		return 0;
	if (id == RECORD_STACKS && !rs_parse_call_graph(word, &(struct rs_call_graph){ 0 }, NULL))
		return rs_refuse(error, "-g takes no value. Use --call-graph %.100s.", word);
	if (id == RECORD_STACKS)
		return 0;
	if (id == RECORD_THREADS)
		is_value |= rs_plan_is_keyword(word);
	if (id == RECORD_SWITCH_OUTPUT)
		is_value |= !record_parse_switch(word, &output, NULL);
	if (!is_value)
		return 0;
	return rs_refuse(error,
			 "%s takes its value attached: %s%s%.100s. If '%.100s' is the command, put "
			 "-- before it.",
			 option, option, option[1] == '-' ? "=" : "", word, word);
}

static int refuse_conflicts(const struct rs_sampling *sampling, struct ringspool_error *error)
{
	if (sampling->frequency && sampling->period)
		return rs_refuse(error, "-F and -c both set the rate. Give one, or give each event "
					"its own, as in -e cycles/freq=99/,faults/period=1/.");
	if (sampling->all_user && sampling->all_kernel)
		return rs_refuse(error, "--all-user and --all-kernel exclude each other. Give "
					"neither to sample both.");
	if (sampling->user_callchains && sampling->kernel_callchains)
		return rs_refuse(error, "--user-callchains and --kernel-callchains exclude each "
					"other. Give neither for whole call stacks.");
	return 0;
}

/* Fills in the settings that depend on several options. */
static void complete(const struct parser *parser)
{
	struct record_options *options = parser->options;
	struct rs_record_config *config = &options->config;
	struct rs_target *target = &config->target;

	config->threads = config->threads ?: parser->affinity;
	if (config->unwind && !parser->has_call_graph)
		rs_parse_call_graph(RS_UNWIND_CALL_GRAPH, &config->sampling.call_graph, NULL);
	if (config->sampling.off_cpu && !config->sampling.call_graph.mode)
		config->sampling.call_graph.mode = RS_CALL_GRAPH_FP;
	config->intervals = (const struct rs_time_interval *)options->intervals.data;
	config->interval_count = options->intervals.size / sizeof(*config->intervals);
	target->pids = (pid_t *)options->pids.data;
	target->pid_count = options->pids.size / sizeof(pid_t);
	target->tids = (pid_t *)options->tids.data;
	target->tid_count = options->tids.size / sizeof(pid_t);
	target->cgroups = (const char *)options->cgroups.data;
	if (!config->command && !target->has_cpus && !target->has_uid && !target->pid_count &&
	    !target->tid_count)
		target->all_cpus = true;
	/* As in perf, -t means those threads and not the ones that they start. */
	config->sampling.no_inherit =
		parser->inherit ? parser->inherit == RS_CHOICE_NO : target->tid_count > 0;
}

int record_options_parse(struct record_options *options, int argc, char **argv,
			 struct ringspool_error *error)
{
	struct parser parser = { .options = options };
	struct spellings spellings;

	*options = (struct record_options){ .config.events = &options->events };
	spellings_init(&spellings);
	const int first =
		command_parse(&spellings.command, argc, argv, handle_option, &parser, error);

	if (first < 0)
		return first;
	if (first < argc) {
		if (refuse_detached_value(parser.bare_id, &argv[first], error))
			return -EINVAL;
		options->config.command = &argv[first];
	}
	if (options->tree && !options->pids.size)
		return rs_refuse(error,
				 "--tree adds to the processes of -p. Name one with -p PID.");
	if (options->tree && record_add_descendants(&options->pids))
		return rs_out_of_memory(error);
	complete(&parser);
	if (options->config.no_compression && options->config.compression_level)
		return rs_refuse(error, "-z and --no-compression exclude each other. Give one.");
	return refuse_conflicts(&options->config.sampling, error);
}

void record_options_deinit(struct record_options *options)
{
	rs_events_deinit(&options->events);
	rs_buffer_deinit(&options->intervals);
	rs_buffer_deinit(&options->cgroups);
	rs_buffer_deinit(&options->pids);
	rs_buffer_deinit(&options->tids);
}
