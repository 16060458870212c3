/* The three ways to show a profile. Those that return int give 0 or a negative errno. */
#ifndef RS_TOOLS_REPORT_VIEWS_H
#define RS_TOOLS_REPORT_VIEWS_H

#include "core/profile/profile.h"

#include <stdio.h>

struct table_style {
	enum rs_key keys[RS_KEY_COUNT]; /* the columns, in order */
	size_t key_count;
	double least_percent;
};

/* Sorts the profile's rows, after which none can be added. */
int report_print_tables(struct rs_profile *profile, const struct table_style *style);

struct folded_style {
	bool by_samples;   /* and not by period */
	bool names_events; /* as the first frame */
};

/* Also serves as the profile's `spill`: `style` is a struct folded_style. */
int report_print_folded(void *style, const struct rs_profile *profile);

int report_write_html(struct rs_profile *profile, const struct rs_sampled_binaries *binaries,
		      FILE *out);

/* Appends `text`, with \xNN for each of `also` and for what a terminal would act on. */
void report_put_escaped(struct rs_buffer *out, const char *text, const char *also);

/* Appends, unescaped, what a flame graph calls the node. */
void report_put_node_name(struct rs_buffer *out, const struct rs_profile *profile,
			  const struct rs_node *node);

#endif
