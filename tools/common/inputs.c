#include "tools/common/inputs.h"

#include "core/format/directory.h"
#include "tools/common/terminal.h"

#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>

struct parser {
	struct inputs *inputs;
	option_handler *handle;
	void *context;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	const struct parser *parser = context;

	if (option->id != INPUTS_ID)
		return parser->handle(parser->context, option, value, error);
	if (value)
		rs_buffer_put(&parser->inputs->paths, &value, sizeof(value));
	else
		parser->inputs->given.series = true;
	return 0;
}

int inputs_parse(struct inputs *inputs, const struct command *command, int argc, char **argv,
		 option_handler *handle, void *context, struct ringspool_error *error)
{
	static const char *const usual = "perf.data";
	struct parser parser = { inputs, handle, context };
	struct command with_operands = *command;

	with_operands.operands = "[-i PATH...]";
	const int first = command_parse(&with_operands, argc, argv, take_option, &parser, error);

	if (first < 0)
		return first;
	if (first < argc && !inputs->paths.size)
		return rs_refuse(error, "%s takes no operand without -i. Did you mean -i '%.300s'?",
				 command->name, argv[first]);
	rs_buffer_put(&inputs->paths, argv + first, (size_t)(argc - first) * sizeof(*argv));
	if (!inputs->paths.size)
		rs_buffer_put(&inputs->paths, &usual, sizeof(usual));
	inputs->given.paths = (const char *const *)inputs->paths.data;
	inputs->given.count = inputs->paths.size / sizeof(usual);
	return inputs->paths.failed ? rs_out_of_memory(error) : 0;
}

void inputs_deinit(struct inputs *inputs)
{
	rs_buffer_deinit(&inputs->paths);
}

int inputs_open(const struct rs_inputs *inputs, const char *label, struct rs_series **series,
		struct ringspool_error *error)
{
	const struct rs_reader_options options = { .notices = &terminal_notices,
						   .progress = label ? terminal_progress : NULL,
						   .context = (void *)(uintptr_t)label };

	return rs_series_open(inputs, &options, series, error);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int inputs_protect(const struct rs_series *series, const char *option, const char *path,
		   struct ringspool_error *error)
{
	struct stat target, folder, input;
	char whole[PATH_MAX];

	if (stat(path, &target) || !S_ISREG(target.st_mode) || !realpath(path, whole))
		return 0;
	const bool is_member = rs_is_directory_member(whole);
	const bool in_folder =
		rs_is_data_file_name(basename(whole)) && !stat(dirname(whole), &folder);

	for (size_t i = 0; i < rs_series_count(series); i++) {
		const char *given = rs_series_entry(series, i)->path;

		if (is_member ||
		    (!(strcmp(given, "-") ? stat(given, &input) : fstat(STDIN_FILENO, &input)) &&
		     (is_same_file(&input, &target) ||
		      (in_folder && is_same_file(&input, &folder)))))
			return rs_refuse(error,
					 "%s: %s is the recording itself. Choose another name.",
					 option, path);
	}
	return 0;
}
