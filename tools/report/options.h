/* The command line of `ringspool report`. */
#ifndef RS_TOOLS_REPORT_OPTIONS_H
#define RS_TOOLS_REPORT_OPTIONS_H

#include "tools/common/command.h"
#include "tools/report/views.h"

/* Points into argv. A text is NULL if its option was not given. */
struct report_options {
	struct rs_search search;
	const char *event;
	const char *cpus;
	const char *times;
	const char *html;
	bool folded;
	bool children;
	bool no_inlines;
	struct table_style table;
	struct folded_style stacks;
	const char *table_option; /* the name of one that was given, and suits only a table */
	bool has_weight;
};

/* Fills `options`. Returns 0 or a negative errno. */
int report_options_parse(struct report_options *options, int argc, char **argv,
			 struct ringspool_error *error);

int report_main(int argc, char **argv);

#endif
