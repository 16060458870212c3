/* The ringspool command: finds the subcommand and runs it. */
#include "core/base/suggest.h"
#include "tools/common/help.h"
#include "tools/common/manual.h"
#include "tools/common/terminal.h"

#include <fcntl.h>
#include <signal.h>

extern const struct command record_command, stats_command, report_command, dump_command,
	diff_command, export_command, merge_command, repair_command, archive_command, bench_command,
	doctor_command;

static const struct command *const commands[] = {
	&record_command,  &stats_command, &report_command, &diff_command,
	&dump_command,    &merge_command, &export_command, &repair_command,
	&archive_command, &bench_command, &doctor_command, NULL,
};

/* A closed standard fd would go to the next file opened, and messages into a recording. */
static void reserve_standard_fds(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 &&
		    open("/dev/null", (fd ? O_RDONLY : O_WRONLY) | O_CLOEXEC) != fd)
			exit(EXIT_FAILED);
}

static void do_nothing(int number)
{
	(void)number;
}

/* Makes a closed pipe an EPIPE. Unlike SIG_IGN, a handler does not pass on to a workload. */
static void survive_closed_pipes(void)
{
	if (signal(SIGPIPE, do_nothing) == SIG_IGN)
		signal(SIGPIPE, SIG_IGN);
}

static const struct {
	const char *name, *instead;
} perfs_commands[] = {
	{ "script", "ringspool dump, or perf script, which reads our recordings" },
	{ "annotate", "perf annotate, which reads our recordings" },
	{ "list", "perf list for the events, or ringspool --help for the commands" },
	{ "stat", "perf stat to count events, or ringspool stats to count a recording" },
	{ "top", "perf top" },
};

static const struct command *find_command(const char *name)
{
	struct rs_suggestion suggestion = { .typed = name };

	for (const struct command *const *command = commands; *command; command++) {
		if (!strcmp((*command)->name, name))
			return *command;
		rs_suggestion_offer(&suggestion, (*command)->name);
	}
	for (size_t i = 0; i < RS_COUNT(perfs_commands); i++) {
		if (!strcmp(perfs_commands[i].name, name)) {
			terminal_error("'%s' is not a command. Use %s.", name,
				       perfs_commands[i].instead);
			return NULL;
		}
	}
	rs_suggestion_offer(&suggestion, "--help");
	rs_suggestion_offer(&suggestion, "--version");
	if (suggestion.best[0])
		terminal_error("'%.100s' is not a command. Did you mean %s?", name,
			       suggestion.best);
	else if (strchr(name, '/'))
		terminal_error("'%.100s' is not a command. To record it, put record before it.",
			       name);
	else
		terminal_error("'%.100s' is not a command. See ringspool --help.", name);
	return NULL;
}

static bool asks_for_help(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

static int run_help(const char *topic)
{
	const struct command *command;

	if (!topic || asks_for_help(topic))
		help_print_overview(commands);
	else if (!strcmp(topic, "--man"))
		manual_print_page(commands);
	else if (!strcmp(topic, "--bash-completion"))
		manual_print_bash_completion(commands);
	else if ((command = find_command(topic)))
		help_print_command(command, true);
	else
		return EXIT_USAGE;
	return EXIT_OK;
}

static int run(int argc, char **argv)
{
	if (argc < 1) {
		terminal_error("a command is missing. See ringspool --help.");
		return EXIT_USAGE;
	}
	if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "version")) {
		puts("ringspool " RS_VERSION);
		return EXIT_OK;
	}
	if (asks_for_help(argv[0]))
		return run_help(argv[1]);
	const struct command *command = find_command(argv[0]);

	return command ? command->run(argc, argv) : EXIT_USAGE;
}

int main(int argc, char **argv)
{
	static char message_buffer[BUFSIZ];

	reserve_standard_fds();
	survive_closed_pipes();
	/* One write for each message, so that a workload's output cannot split it. */
	setvbuf(stderr, message_buffer, _IOLBF, sizeof(message_buffer));
	return terminal_finish(run(argc - 1, argv + 1));
}
