#include "tests/support/record_line.h"

#include "core/source/kernel.h"
#include "tests/support/mounts.h"

#include <sys/mount.h>

void record_line_init(struct record_line *line, const char *arguments)
{
	struct rs_record_config *config = &line->options.config;

	*line = (struct record_line){ 0 };
	cr_assert(!wordexp("record", &line->words, 0));
	cr_assert(!wordexp(arguments, &line->words, WRDE_APPEND | WRDE_NOCMD), "%s", arguments);
	line->result = record_options_parse(&line->options, (int)line->words.we_wordc,
					    line->words.we_wordv, &line->error);
	if (!line->result)
		line->result = rs_target_scope(&config->target, config->command,
					       config->start_disabled, &line->scope, &line->error);
	if (!line->result)
		line->result = rs_events_configure(config->events, &config->sampling, &line->scope,
						   NULL, &line->error);
}

void record_line_deinit(struct record_line *line)
{
	record_options_deinit(&line->options);
	wordfree(&line->words);
}

void pretend_pmus(const char *kind)
{
	enter_own_mounts();
	sh_ok("\"$SOURCE/tests/events/pmus.sh\" pmus %s", kind);
	cr_assert(!mount("pmus", "/sys/bus/event_source/devices", NULL, MS_BIND, NULL));
}
