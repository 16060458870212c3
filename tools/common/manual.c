#include "tools/common/manual.h"

#include "tools/common/help.h"

#include <ctype.h>
#include <stdio.h>

static const char page_head[] =
	".TH RINGSPOOL 1 " RS_RELEASE_DATE " \"ringspool " RS_VERSION "\"\n"
	".SH NAME\n"
	"ringspool \\- record Linux perf events at high rates\n"
	".SH SYNOPSIS\n"
	".B ringspool\n"
	".IR COMMAND \" [options]\"\n"
	".br\n"
	".B ringspool help\n"
	".RI [ COMMAND ]\n"
	".br\n"
	".B ringspool \\-\\-version\n"
	".SH DESCRIPTION\n"
	"ringspool drains the kernel's perf_event rings with pinned workers, and writes\n"
	"them through io_uring into recordings that perf opens.\n"
	"Where perf record has an option, ringspool's has the same spelling and meaning.\n"
	".PP\n"
	"Sizes are written like 512K, 500MB or 1.5GiB; each unit is a power of 1024.\n"
	"Times are written like 250ms, 90s or 1h30m.\n"
	"Results go to standard output, and messages to standard error.\n"
	".SH COMMANDS\n";

static const char page_foot[] =
	".SH EXIT STATUS\n"
	".TP\n0\nSuccess.\nLost samples are a warning, not a failure.\n"
	".TP\n1\nringspool failed.\n"
	".TP\n2\nThe command line was wrong.\n"
	".PP\n"
	"When a recorded command fails by itself, its status is passed on.\n"
	".SH ENVIRONMENT\n"
	".TP\n.B NO_COLOR\nUnless empty, switches colour off.\n"
	".SH SEE ALSO\n"
	".BR perf\\-record (1),\n"
	".BR perf\\-report (1),\n"
	".BR perf_event_open (2)\n"
	".PP\n"
	"The manual is installed in share/doc/ringspool.\n";

/* Text that roff takes for nothing but text, with characters that can be pasted into a shell. */
static void put_roff(const char *text)
{
	for (const char *at = text; *at; at++) {
		if (*at == '.' && (at == text || at[-1] == '\n'))
			fputs("\\&.", stdout);
		else if (*at == '-')
			fputs("\\-", stdout);
		else if (*at == '\\')
			fputs("\\e", stdout);
		else if (*at == '\'')
			fputs("\\(aq", stdout);
		else if (*at != '\n' || at[1])
			putchar(*at);
	}
}

static void put_sentence(const char *text)
{
	const bool starts_with_word =
		islower((unsigned char)*text) && !rs_starts_with(text, "perf");

	if (starts_with_word)
		putchar(toupper((unsigned char)*text));
	put_roff(text + starts_with_word);
	puts(help_full_stop(text));
}

static void print_section(const struct command *command)
{
	printf(".SS ringspool %s [options]%s", command->name, command->operands ? " " : "");
	put_roff(command->operands ? command->operands : "");
	putchar('\n');
	put_sentence(command->summary);
	for (size_t i = 0; i < command->option_count; i++) {
		const struct command_option *option = &command->options[i];

		if (option->visibility == OPTION_REFUSED)
			continue;
		fputs(".TP\n\\fB", stdout);
		put_roff(help_option_synopsis(option).text);
		puts("\\fR");
		put_roff(option->help);
		putchar('\n');
	}
	puts(".PP\nExample:\n.RS\n.nf");
	put_roff(command->example);
	puts("\n.fi\n.RE");
}

void manual_print_page(const struct command *const *commands)
{
	fputs(page_head, stdout);
	for (; *commands; commands++)
		print_section(*commands);
	fputs(page_foot, stdout);
}

static const char completion_head[] =
	"# shellcheck shell=bash\n"
	"# Completion for ringspool, made by `ringspool help --bash-completion`.\n"
	"_ringspool() {\n"
	"\tlocal word=${COMP_WORDS[COMP_CWORD]} words=\n"
	"\tif [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]]; then\n"
	"\t\tCOMPREPLY=()\n"
	"\t\t[[ ${COMP_WORDS[COMP_CWORD - 1]} != -- || $word == */* ]] ||\n"
	"\t\t\tmapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
	"\t\treturn 0\n"
	"\tfi\n"
	/* Bash makes a word of its own of the = in --option=value. */
	"\tlocal option=${COMP_WORDS[COMP_CWORD - 1]}\n"
	"\t[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}=\n"
	"\t[[ $word != = ]] || option+== word=\n"
	"\tcase ${COMP_WORDS[1]}:$option in\n";

/* A list is completed after its last comma. */
static const char completion_middle[] =
	"\t*) words=- ;;\n"
	"\tesac\n"
	"\tif [[ $words != - ]]; then\n"
	"\t\tcompopt +o default 2>/dev/null || true\n"
	"\t\tmapfile -t COMPREPLY < <(compgen -P \"${word%\"${word##*,}\"}\" -W \"$words\" -- "
	"\"${word##*,}\")\n"
	"\t\treturn 0\n"
	"\tfi\n"
	"\twords=\n"
	"\tcase $COMP_CWORD:${COMP_WORDS[1]}:$word in\n";

/* The values to offer, by an option's name and the name of its value. */
static const struct {
	const char *name, *value, *words;
} known_values[] = {
	{ "call-graph", "MODE", "fp dwarf lbr" },
	{ "clockid", "CLOCK", "monotonic monotonic_raw realtime boottime tai" },
	{ "event", "EVENTS",
	  "cycles instructions branch-misses cache-misses cpu-clock task-clock page-faults "
	  "context-switches" },
	{ "format", "FORMAT", "pprof jsonl" },
	{ "io", "METHOD", "auto zero-copy staged sync" },
	{ "affinity", "cpu|node", "cpu node" },
	{ "sort", "KEYS", "comm pid tid cpu dso symbol srcline cgroup state" },
	{ "switch-output", "[WHEN]", "signal" },
	{ "symbols", "MODE", "auto all none" },
	{ "synth", "PARTS", "all no task mmap cgroup" },
	{ "threads", "[SPEC]", "cpu core package numa" },
	{ "weight", "UNIT", "period samples" },
};

/* An option that takes anything but a path gets its known values, and never file names. */
static void print_value_words(const struct command *command, const struct command_option *option)
{
	const char *words = "";

	if (!option->value || !option->name || option->visibility == OPTION_REFUSED ||
	    !strcmp(option->value, "PATH") || !strcmp(option->value, "FILE") ||
	    !strcmp(option->value, "DIR"))
		return;
	for (size_t i = 0; i < RS_COUNT(known_values); i++)
		if (!strcmp(option->name, known_values[i].name) &&
		    !strcmp(option->value, known_values[i].value))
			words = known_values[i].words;
	printf("\t%s:--%s=", command->name, option->name);
	if (*option->value != '[')
		printf(" | %s:--%s", command->name, option->name);
	if (*option->value != '[' && option->letter)
		printf(" | %s:-%c", command->name, option->letter);
	printf(") words='%s' ;;\n", words);
}

/* With no match, bash completes file names. */
static const char completion_foot[] =
	"\tesac\n"
	"\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	"}\n"
	"complete -o default -F _ringspool ringspool\n";

static void print_option_words(const struct command *command)
{
	printf("\t*:%s:-*) words='--help --help-all", command->name);
	for (size_t i = 0; i < command->option_count; i++) {
		const struct command_option *option = &command->options[i];

		if (option->visibility == OPTION_REFUSED)
			continue;
		if (option->letter)
			printf(" -%c", option->letter);
		if (option->name)
			printf(" --%s", option->name);
	}
	puts("' ;;");
}

void manual_print_bash_completion(const struct command *const *commands)
{
	fputs(completion_head, stdout);
	for (size_t i = 0; commands[i]; i++)
		for (size_t j = 0; j < commands[i]->option_count; j++)
			print_value_words(commands[i], &commands[i]->options[j]);
	fputs(completion_middle, stdout);
	puts("\t1:-*) words='--help --version' ;;");
	fputs("\t1:* | 2:help:*) words='help", stdout);
	for (size_t i = 0; commands[i]; i++)
		printf(" %s", commands[i]->name);
	puts("' ;;");
	for (; *commands; commands++)
		print_option_words(*commands);
	fputs(completion_foot, stdout);
}
