/* The ways to show a profile. Those that return int give 0 or a negative errno. */
#ifndef RS_TOOLS_REPORT_VIEWS_H
#define RS_TOOLS_REPORT_VIEWS_H

#include "tools/report/query.h"

#include <stdio.h>

struct table_style {
	enum rs_key keys[RS_KEY_COUNT]; /* the columns, in order */
	size_t key_count;
	double least_percent;
};

#define REPORT_SORT_HELP                                                                           \
	"the columns, from comm, pid, tid, cpu, dso, symbol, srcline, cgroup and state (default: " \
	"comm,dso,symbol)"

int report_parse_keys(struct table_style *table, const char *text, struct ringspool_error *error);
int report_parse_percent(const char *text, double *percent, struct ringspool_error *error);
/* Chooses the columns if none were given, and returns them as rs_profile_options has them. */
unsigned int report_settle_keys(struct table_style *table, enum rs_weighing weighing);

/* Both sort the profile's rows, after which none can be added. */
int report_print_json(struct rs_profile *profile, const struct table_style *style);
int report_print_tables(struct rs_profile *profile, const struct table_style *style);

struct folded_style {
	bool by_samples;   /* and not by period */
	bool names_events; /* as the first frame */
};

/* Also serves as the profile's `spill`: `style` is a struct folded_style. */
int report_print_folded(void *style, const struct rs_profile *profile);

/* `path` may be "-". With `before`, the page shows the difference. Either tree may be pruned. */
int report_write_html(const struct query *query, const struct query_result *before,
		      const struct query_result *answer, const char *path,
		      struct ringspool_error *error);

/* What the profile's weights are of: the event, or a kind of time. */
struct rs_event_name report_event_name(const struct rs_profile *profile, size_t event);
/* Whether the profile counts under this event, which is no dummy. */
bool report_has_event(const struct rs_profile *profile, uint32_t event);
/* Appends one column of a row, escaped for a terminal. */
void report_put_cell(struct rs_buffer *out, const struct rs_profile *profile,
		     const struct rs_row_key *row, enum rs_key key);

/* Appends `text`, with \xNN for each of `also` and for what a terminal would act on. */
void report_put_escaped(struct rs_buffer *out, const char *text, const char *also);

/* Appends, unescaped, what a flame graph calls the node. */
void report_put_node_name(struct rs_buffer *out, const struct rs_profile *profile,
			  const struct rs_node *node);

#endif
