#include "tools/common/command.h"

#include "core/base/buffer.h"
#include "core/base/suggest.h"
#include "tools/common/help.h"
#include "tools/common/terminal.h"

#include <getopt.h>
#include <stdio.h>

#define MOST_EXPANSIONS 6
/* Shorter names, such as io and aio, are also what bundles of letters look like. */
#define LEAST_UNMISTAKABLE_NAME 4

/* What getopt_long returns for a long option: these, or FIRST_LONG plus its place in the table. */
enum {
	LONG_HELP = 256,
	LONG_HELP_ALL,
	FIRST_LONG,
};

struct getopt_tables {
	char *letters;
	struct option *names;
};

static void getopt_tables_deinit(struct getopt_tables *tables)
{
	free(tables->letters);
	free(tables->names);
}

static int argument_kind(const struct command_option *option)
{
	if (!option->value)
		return no_argument;
	return option->value[0] == '[' ? optional_argument : required_argument;
}

static int getopt_tables_init(struct getopt_tables *tables, const struct command *command)
{
	char *letter = tables->letters = calloc(command->option_count + 2, sizeof("z::"));
	struct option *name = tables->names = calloc(command->option_count + 3, sizeof(*name));

	if (!letter || !name)
		return -ENOMEM;
	letter = stpcpy(letter, command->runs_operands ? "+:" : ":");
	*name++ = (struct option){ .name = "help", .val = LONG_HELP };
	*name++ = (struct option){ .name = "help-all", .val = LONG_HELP_ALL };
	for (size_t i = 0; i < command->option_count; i++) {
		const struct command_option *option = &command->options[i];
		const int kind = argument_kind(option);

		if (option->name)
			*name++ = (struct option){ option->name, kind, NULL, FIRST_LONG + (int)i };
		if (!option->letter)
			continue;
		*letter++ = option->letter;
		if (kind != no_argument)
			letter = stpcpy(letter, kind == optional_argument ? "::" : ":");
	}
	*letter = 'h';
	return 0;
}

static const struct command_option *find_option(const struct command *command, int key)
{
	if (key >= FIRST_LONG)
		return &command->options[key - FIRST_LONG];
	for (size_t i = 0; key && i < command->option_count; i++)
		if (command->options[i].letter == key)
			return &command->options[i];
	return NULL;
}

struct spelling {
	char text[64];
};

/* The option in the form that it was given in. */
static struct spelling spell(const struct command_option *option, int key)
{
	struct spelling spelling;

	if (key >= FIRST_LONG)
		snprintf(spelling.text, sizeof(spelling.text), "--%s", option->name);
	else
		snprintf(spelling.text, sizeof(spelling.text), "-%c", option->letter);
	return spelling;
}

/* The long option that `word` comes closest to, with or without its dashes and value. */
static struct rs_suggestion nearest_option(const struct command *command, const char *word)
{
	char name[sizeof(struct spelling)];
	struct rs_suggestion suggestion = { .typed = name };

	word += strspn(word, "-");
	snprintf(name, sizeof(name), "%.*s", (int)strcspn(word, "="), word);
	rs_suggestion_offer(&suggestion, "help");
	for (size_t i = 0; i < command->option_count; i++)
		if (command->options[i].name && command->options[i].visibility != OPTION_REFUSED)
			rs_suggestion_offer(&suggestion, command->options[i].name);
	suggestion.typed = NULL;
	return suggestion;
}

/* Lists the long options that `word`, such as --sw, abbreviates, and returns how many they are. */
static size_t list_expansions(const struct command *command, const char *word,
			      struct rs_buffer *list)
{
	size_t count = 0;

	for (size_t i = 0; i < command->option_count; i++) {
		const char *name = command->options[i].name;

		if (!name || strncmp(name, word + 2, strcspn(word + 2, "=")) != 0)
			continue;
		if (++count <= MOST_EXPANSIONS)
			rs_buffer_printf(list, "%s--%s", count > 1 ? ", " : "", name);
	}
	if (count > MOST_EXPANSIONS)
		rs_buffer_printf(list, " and others");
	return list->failed ? 0 : count;
}

/* `word` is the argument that holds the option, and `letter` is 0 for a long one. */
static int refuse_unknown(const struct command *command, const char *word, int letter,
			  struct ringspool_error *error)
{
	const struct rs_suggestion nearest = nearest_option(command, word);
	const int length = (int)rs_min(strcspn(word, "="), 100);
	RS_AUTO_BUFFER struct rs_buffer list = { 0 };

	if (!letter && list_expansions(command, word, &list) > 1)
		return rs_refuse(error, "'%.*s' is short for %s. Spell it out.", length, word,
				 (const char *)list.data);
	if (nearest.best[0])
		return rs_refuse(error, "%s has no option '%.*s'. Did you mean --%s?",
				 command->name, length, word, nearest.best);
	if (letter > 0 && letter < 0x80)
		return rs_refuse(error, "%s has no option '-%c'. See ringspool %s --help-all.",
				 command->name, letter, command->name);
	return rs_refuse(error, "%s has no option '%.*s'. See ringspool %s --help-all.",
			 command->name, length, word, command->name);
}

/* getopt_long would take -output for -o utput. */
static bool lacks_second_dash(const struct command *command, const char *word)
{
	const size_t length = strcspn(word + 1, "=");

	for (size_t i = 0; length >= LEAST_UNMISTAKABLE_NAME && i < command->option_count; i++) {
		const char *name = command->options[i].name;

		if (name && strlen(name) == length && !strncmp(name, word + 1, length))
			return true;
	}
	return false;
}

/* Word processors and web pages turn hyphens into these. */
static bool starts_with_typographic_dash(const char *word)
{
	return rs_starts_with(word, "\u2013") || rs_starts_with(word, "\u2014") ||
	       rs_starts_with(word, "\u2212");
}

static int check_operand(const struct command *command, const char *word,
			 struct ringspool_error *error)
{
	if (starts_with_typographic_dash(word))
		return rs_refuse(error,
				 "'%.100s' starts with a typographic dash. Type - or -- instead.",
				 word);
	if (command->operands)
		return 0;
	if (find_option(command, 'i'))
		return rs_refuse(error,
				 "%s takes no operand, and reads one recording at a time. Did you "
				 "mean -i '%.300s'?",
				 command->name, word);
	return rs_refuse(error, "%s takes no operand such as '%.100s'. See ringspool %s --help.",
			 command->name, word, command->name);
}

/* The argument that getopt_long will look at next. */
static const char *next_option_word(int argc, char **argv)
{
	for (int i = optind ? optind : 1; i < argc; i++)
		if (argv[i][0] == '-' && argv[i][1])
			return argv[i];
	return "";
}

/* Gives the next option, or NULL after the last. */
static int next_option(const struct command *command, const struct getopt_tables *tables, int argc,
		       char **argv, const struct command_option **next,
		       struct ringspool_error *error)
{
	const char *word = next_option_word(argc, argv);
	const int found = getopt_long(argc, argv, tables->letters, tables->names, NULL);
	const int key = found == '?' || found == ':' ? optopt : found;
	const struct command_option *option = *next = find_option(command, key);

	if (found == -1)
		return 0;
	if (lacks_second_dash(command, word))
		return refuse_unknown(command, word, word[1], error);
	if (!option && (key == 'h' || key == LONG_HELP || key == LONG_HELP_ALL)) {
		help_print_command(command, key == LONG_HELP_ALL);
		exit(terminal_finish(EXIT_OK));
	}
	if (!option)
		return refuse_unknown(command, word, key, error);
	if (option->visibility == OPTION_REFUSED)
		return rs_refuse(error, "%s is not supported: %s%s", spell(option, key).text,
				 option->help, help_full_stop(option->help));
	if (found == ':')
		return rs_refuse(error, "%s needs a value: %s %s.", spell(option, key).text,
				 spell(option, key).text, option->value);
	if (found == '?')
		return rs_refuse(error, "%s takes no value.", spell(option, key).text);
	return 0;
}

int command_parse(const struct command *command, int argc, char **argv, option_handler *handle,
		  void *context, struct ringspool_error *error)
{
	const struct command_option *option = NULL;
	struct getopt_tables tables;
	int result = getopt_tables_init(&tables, command) ? rs_out_of_memory(error) : 0;

	optind = 0; /* makes getopt_long start afresh */
	while (result >= 0) {
		result = next_option(command, &tables, argc, argv, &option, error);
		if (result || !option)
			break;
		result = handle(context, option, option->value ? optarg : NULL, error);
	}
	getopt_tables_deinit(&tables);
	if (!result && optind < argc)
		result = check_operand(command, argv[optind], error);
	return result ? result : optind;
}

int command_fail(const struct ringspool_error *error)
{
	terminal_error("%s", error->message);
	return error->usage ? EXIT_USAGE : EXIT_FAILED;
}
