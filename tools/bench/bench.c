/* ringspool bench: options, signals and the order of things. */
#include "tools/bench/bench.h"

#include "core/base/buffer.h"
#include "core/base/keywords.h"
#include "core/base/units.h"
#include "core/bench/pattern.h"
#include "tools/common/command.h"
#include "tools/common/terminal.h"
#include "tools/record/options_values.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/signalfd.h>

#define MOST_LOSS_STEPS 16

enum bench_option {
	OPTION_JSON,
	OPTION_SVG,
	OPTION_SPACE,
	OPTION_DURATION,
	OPTION_IO,
	OPTION_THREADS,
	OPTION_LEVELS,
	OPTION_SOURCE,
	OPTION_RING,
	OPTION_SAMPLE_SIZE,
	OPTION_LOSS_STEPS,
};

static const struct command_option options[] = {
	{ OPTION_JSON, "json", 0, NULL, "print one JSON object", OPTION_COMMON },
	{ OPTION_SVG, "svg", 0, "FILE", "draw a chart too", OPTION_COMMON },
	{ OPTION_SPACE, "space", 0, "SIZE",
	  "the most disk space in use at once (default: 1G, more with many CPUs)", OPTION_COMMON },
	{ OPTION_DURATION, "duration", 0, "TIME",
	  "the length of each run, if the space lasts that long (default: 500ms)", OPTION_COMMON },
	{ OPTION_IO, "io", 0, "LIST", "write paths to try (default: zero-copy,staged,sync)",
	  OPTION_COMMON },
	{ OPTION_THREADS, "threads", 0, "SPEC",
	  "workers to try, as for record; may be repeated (default: record's own, cpu, core, "
	  "package)",
	  OPTION_MORE },
	{ OPTION_LEVELS, "levels", 0, "LIST", "compression levels to try, or none (default: 1,3)",
	  OPTION_COMMON },
	{ OPTION_SOURCE, "source", 0, "LIST", "where samples come from (default: synthetic,kernel)",
	  OPTION_MORE },
	{ OPTION_RING, "mmap-pages", 'm', "PAGES|SIZE", "the size of each ring, as for record",
	  OPTION_MORE },
	{ OPTION_SAMPLE_SIZE, "sample-size", 0, "SIZE",
	  "a power of two from 128 to 32K (default: 8K)", OPTION_MORE },
	{ OPTION_LOSS_STEPS, "loss-steps", 0, "N",
	  "the most runs that look for the highest rate with no loss; 0 for none (default: 3)",
	  OPTION_MORE },
	{ OPTION_SPACE, "size", 0, "SIZE", "a run lasts for --duration, and writes at most --space",
	  OPTION_REFUSED },
};

struct request {
	struct rs_bench_config config;
	bool threads_given;
	bool json;
	const char *chart;
};

static int parse_paths(struct rs_bench_config *config, const char *list,
		       struct ringspool_error *error)
{
	uint64_t chosen = 0;
	const int result =
		rs_keyword_parse_set("--io", record_io_keywords().table, list, &chosen, error);

	config->path_count = 0;
	for (enum rs_io_path path = RS_IO_AUTO; path <= RS_IO_SYNC; path++)
		if (chosen >> path & 1)
			config->paths[config->path_count++] = path;
	return result;
}

static int parse_sources(struct rs_bench_config *config, const char *list,
			 struct ringspool_error *error)
{
	const struct rs_keyword names[] = { { bench_source_name(RS_BENCH_SYNTHETIC), 1 },
					    { bench_source_name(RS_BENCH_KERNEL), 2 },
					    { NULL, 0 } };
	uint64_t chosen = 0;
	const int result = rs_keyword_parse_set("--source", names, list, &chosen, error);

	config->synthetic = chosen & names[0].value;
	config->kernel = chosen & names[1].value;
	return result;
}

static int parse_levels(struct rs_bench_config *config, const char *list,
			struct ringspool_error *error)
{
	RS_AUTO_BUFFER struct rs_buffer copy = { 0 };
	char *rest;

	rs_buffer_printf(&copy, "%s", strcasecmp(list, "none") ? list : "");
	if (copy.failed)
		return rs_out_of_memory(error);
	config->level_count = 0;
	for (const char *item = strtok_r((char *)copy.data, ", ", &rest); item;
	     item = strtok_r(NULL, ", ", &rest)) {
		int64_t level;
		const int result =
			rs_parse_integer("--levels", item, 0, RS_MOST_COMPRESSION, &level, error);

		if (result)
			return result;
		if (config->level_count == RS_BENCH_MOST_CHOICES)
			return rs_refuse(error, "--levels takes at most %d values.",
					 RS_BENCH_MOST_CHOICES);
		if (level)
			config->levels[config->level_count++] = (int)level;
	}
	return 0;
}

static int add_threads(struct request *request, const char *spec, struct ringspool_error *error)
{
	struct rs_bench_config *config = &request->config;

	if (!request->threads_given)
		config->threads_count = 0;
	request->threads_given = true;
	if (config->threads_count == RS_BENCH_MOST_CHOICES)
		return rs_refuse(error, "--threads may be given at most %d times.",
				 RS_BENCH_MOST_CHOICES);
	config->threads[config->threads_count++] = spec;
	return 0;
}

static int parse_space(struct rs_bench_config *config, const char *value,
		       struct ringspool_error *error)
{
	const int result = rs_parse_size("--space", value, &config->space, error);

	if (!result && config->space < RS_BENCH_LEAST_SPACE)
		return rs_refuse(error, "--space must be at least %s, as in --space 2G.",
				 rs_format_size(RS_BENCH_LEAST_SPACE).text);
	return result;
}

static int parse_duration(struct rs_bench_config *config, const char *value,
			  struct ringspool_error *error)
{
	const int result =
		rs_parse_duration("--duration", value, RS_SECOND, &config->duration, error);

	if (!result && (config->duration < RS_MILLISECOND || config->duration > 86400 * RS_SECOND))
		return rs_refuse(error, "--duration must be from 1ms to 24h, as in --duration 5s.");
	return result;
}

static int parse_sample_size(struct rs_bench_config *config, const char *value,
			     struct ringspool_error *error)
{
	uint64_t size;
	const int result = rs_parse_size("--sample-size", value, &size, error);

	if (result)
		return result;
	if (size < RS_PATTERN_LEAST_SIZE || size > RS_PATTERN_MOST_SIZE || (size & (size - 1)))
		return rs_refuse(error, "--sample-size must be a power of two from 128 to 32K.");
	config->sample_size = (uint32_t)size;
	return 0;
}

static int parse_loss_steps(struct rs_bench_config *config, const char *value,
			    struct ringspool_error *error)
{
	int64_t steps = 0;
	const int result =
		rs_parse_integer("--loss-steps", value, 0, MOST_LOSS_STEPS, &steps, error);

	config->loss_steps = (unsigned int)steps;
	return result;
}

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct request *request = context;
	struct rs_bench_config *config = &request->config;

	switch ((enum bench_option)option->id) {
	case OPTION_JSON:
		request->json = true;
		break;
	case OPTION_SVG:
		request->chart = value;
		break;
	case OPTION_SPACE:
		return parse_space(config, value, error);
	case OPTION_DURATION:
		return parse_duration(config, value, error);
	case OPTION_IO:
		return parse_paths(config, value, error);
	case OPTION_THREADS:
		return add_threads(request, value, error);
	case OPTION_LEVELS:
		return parse_levels(config, value, error);
	case OPTION_SOURCE:
		return parse_sources(config, value, error);
	case OPTION_RING:
		return record_parse_ring_size(value, &config->ring_size, error);
	case OPTION_SAMPLE_SIZE:
		return parse_sample_size(config, value, error);
	case OPTION_LOSS_STEPS:
		return parse_loss_steps(config, value, error);
	}
	return 0;
}

/* Checks that the chart can be written before we measure, without changing an existing one. */
static int check_chart_path(const char *path, struct ringspool_error *error)
{
	RS_AUTO_CLOSE int fd = open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	char copy[PATH_MAX];

	if (!strcmp(path, "-"))
		return rs_refuse(error, "standard output has the result. Give --svg a file.");
	if (fd >= 0 || errno == ENXIO)
		return 0;
	if (errno == ENOENT && *path) {
		snprintf(copy, sizeof(copy), "%s", path);
		if (!access(dirname(copy), W_OK))
			return 0;
	}
	return rs_fail(error, -errno, "cannot write the chart to %s: %m.", path);
}

static int save_chart(const struct rs_bench *bench, const char *path, struct ringspool_error *error)
{
	FILE *out = fopen(path, "we");

	if (out) {
		bench_write_chart(bench, out);
		const bool failed = ferror(out);

		if (!fclose(out) && !failed)
			return 0;
	}
	return rs_fail(error, -errno, "cannot write the chart to %s: %m.", path);
}

extern const struct command bench_command;

static int parse_request(struct request *request, int argc, char **argv,
			 struct ringspool_error *error)
{
	struct rs_bench_config *config = &request->config;
	const int first = command_parse(&bench_command, argc, argv, take_option, request, error);

	if (first < 0)
		return first;
	if (argc - first > 1)
		return rs_refuse(error, "bench takes one folder, as in ringspool bench /data.");
	if (first < argc)
		config->directory = argv[first];
	if (config->ring_size && config->ring_size < 2 * (uint64_t)config->sample_size)
		return rs_refuse(error,
				 "a ring must hold two samples. Raise -m, or lower --sample-size.");
	return request->chart ? check_chart_path(request->chart, error) : 0;
}

/* Fatal signals stay blocked until the benchmark has removed its files, and then take effect. */
static int run_until_signal(struct rs_bench_config *config, struct rs_bench *bench,
			    struct ringspool_error *error)
{
	static const int endings[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM };
	sigset_t held, before;

	sigemptyset(&held);
	for (size_t i = 0; i < RS_COUNT(endings); i++) {
		struct sigaction action;

		if (!sigaction(endings[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&held, endings[i]);
	}
	RS_AUTO_CLOSE int fd = config->cancel_fd = signalfd(-1, &held, SFD_CLOEXEC);

	if (fd < 0)
		return rs_fail(error, -errno, "cannot wait for signals: %m.");
	pthread_sigmask(SIG_BLOCK, &held, &before);
	const int result = rs_bench_run(config, bench, error);

	terminal_live_line("%s", "");
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

static int bench_main(int argc, char **argv)
{
	static char label[] = "Measuring";
	static struct rs_bench bench;
	struct ringspool_error error;
	struct request request = { .config = {
					   .directory = ".",
					   .duration = 500 * RS_MILLISECOND,
					   .sample_size = 8 * RS_KIB,
					   .loss_steps = 3,
					   .synthetic = true,
					   .kernel = true,
					   .paths = { RS_IO_ZERO_COPY, RS_IO_STAGED, RS_IO_SYNC },
					   .path_count = 3,
					   .threads = { NULL, "cpu", "core", "package" },
					   .threads_count = 4,
					   .levels = { 1, 3 },
					   .level_count = 2,
					   .progress = terminal_progress,
					   .context = label,
				   } };

	/* A file size limit is then an error that we clean up after. */
	signal(SIGXFSZ, SIG_IGN);
	if (parse_request(&request, argc, argv, &error) ||
	    run_until_signal(&request.config, &bench, &error))
		return command_fail(&error);
	if (request.json)
		bench_print_json(&request.config, &bench);
	else
		bench_print_table(&request.config, &bench);
	if (request.chart && save_chart(&bench, request.chart, &error))
		return command_fail(&error);
	return EXIT_OK;
}

const struct command bench_command = {
	.name = "bench",
	.summary = "Measure what this machine and a disk can sustain",
	.operands = "[DIR]",
	.example = "ringspool bench /data\n"
		   "ringspool bench --space 50G --duration 20s --io staged --svg disk.svg /data",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = bench_main,
};
