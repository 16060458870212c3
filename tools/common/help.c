#include "tools/common/help.h"

#include <ctype.h>
#include <stdio.h>

#define HELP_COLUMN 30
#define LINE_WIDTH 80

const char *help_full_stop(const char *text)
{
	return *text && strchr(".?", text[strlen(text) - 1]) ? "" : ".";
}

struct option_synopsis help_option_synopsis(const struct command_option *option)
{
	const char *value = option->value ? option->value : "", *joint = *value ? " " : "";
	const char letter[] = { option->letter ? '-' : '\0', option->letter, '\0' };
	struct option_synopsis synopsis;

	/* An optional value counts only if it is attached. */
	if (*value == '[') {
		joint = option->name ? "[=" : "[";
		value += strspn(value, "[=");
	}
	snprintf(synopsis.text, sizeof(synopsis.text), "%s%s%s%s%s%s", letter,
		 option->letter && option->name ? ", " : "", option->name ? "--" : "",
		 option->name ? option->name : "", joint, value);
	return synopsis;
}

/* Fills the right-hand column, from a line on which `used` characters stand already. */
static void print_wrapped(const char *text, int used)
{
	if (used + 2 > HELP_COLUMN) {
		putchar('\n');
		used = 0;
	}
	while (*text) {
		const int length = (int)strcspn(text, " \n");

		if (used >= HELP_COLUMN && used + 1 + length > LINE_WIDTH) {
			putchar('\n');
			used = 0;
		}
		used += printf("%*s%.*s", used < HELP_COLUMN ? HELP_COLUMN - used : 1, "", length,
			       text);
		text += length + strspn(text + length, " \n");
	}
	putchar('\n');
}

static void print_indented(const char *lines)
{
	while (*lines) {
		const size_t length = strcspn(lines, "\n");

		printf("  %.*s\n", (int)length, lines);
		lines += length + (lines[length] == '\n');
	}
}

void help_print_command(const struct command *command, bool all_options)
{
	size_t left_out = 0;

	printf("Usage: ringspool %s%s%s%s\n\n%c%s%s\n\n", command->name,
	       command->option_count ? " [options]" : "", command->operands ? " " : "",
	       command->operands ? command->operands : "",
	       toupper((unsigned char)command->summary[0]), command->summary + 1,
	       help_full_stop(command->summary));
	for (size_t i = 0; i < command->option_count; i++) {
		const struct command_option *option = &command->options[i];

		if (!option->help)
			continue;
		if (option->visibility == OPTION_MORE && !all_options)
			left_out++;
		else if (option->visibility != OPTION_REFUSED)
			print_wrapped(option->help, printf("%*s%s", option->letter ? 2 : 6, "",
							   help_option_synopsis(option).text));
	}
	print_wrapped("show this help", printf("  -h, --help"));
	if (left_out)
		print_wrapped("show the less common options too", printf("      --help-all"));
	puts("\nExample:");
	print_indented(command->example);
}

void help_print_overview(const struct command *const *commands)
{
	puts("Usage: ringspool COMMAND [options]\n"
	     "       ringspool --version\n\n"
	     "Record Linux perf events at high rates, into recordings that perf opens.\n");
	for (; *commands; commands++)
		printf("  %-9s%s\n", (*commands)->name, (*commands)->summary);
	puts("\nExample:\n"
	     "  ringspool record -g -- ./my-program\n"
	     "  ringspool report\n\n"
	     "ringspool COMMAND --help shows a command's options.");
}
