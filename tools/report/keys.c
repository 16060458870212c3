/* The options that shape a table. */
#include "tools/report/views.h"

#include <strings.h>

static int add_key(struct table_style *table, const char *word, size_t length,
		   struct ringspool_error *error)
{
	static const struct {
		const char *name;
		enum rs_key key;
	} keys[] = { { "comm", RS_KEY_COMM },     { "pid", RS_KEY_PID },
		     { "tid", RS_KEY_TID },       { "cpu", RS_KEY_CPU },
		     { "dso", RS_KEY_DSO },       { "sym", RS_KEY_SYMBOL },
		     { "symbol", RS_KEY_SYMBOL }, { "srcline", RS_KEY_SRCLINE },
		     { "cgroup", RS_KEY_CGROUP }, { "state", RS_KEY_STATE } };

	for (size_t i = 0; i < RS_COUNT(keys); i++) {
		if (strlen(keys[i].name) != length || strncasecmp(keys[i].name, word, length) != 0)
			continue;
		for (size_t column = 0; column < table->key_count; column++)
			if (table->keys[column] == keys[i].key)
				return 0;
		table->keys[table->key_count++] = keys[i].key;
		return 0;
	}
	return rs_refuse(error,
			 "--sort: '%.*s' is not a key. Choose from comm, pid, tid, cpu, dso, "
			 "symbol, srcline, cgroup and state.",
			 (int)rs_min(length, 100), word);
}

int report_parse_keys(struct table_style *table, const char *text, struct ringspool_error *error)
{
	int result = 0;

	table->key_count = 0;
	while (!result && *(text += strspn(text, ", "))) {
		const size_t length = strcspn(text, ", ");

		result = add_key(table, text, length, error);
		text += length;
	}
	return result || table->key_count ? result : add_key(table, "", 0, error);
}

int report_parse_percent(const char *text, double *percent, struct ringspool_error *error)
{
	char *end;

	*percent = strtod(text, &end);
	if (end != text && !end[*end == '%'] && *percent >= 0 && *percent <= 100)
		return 0;
	return rs_refuse(error,
			 "--percent-limit: '%.100s' is not a number from 0 to 100, such as 0.5.",
			 text);
}

unsigned int report_settle_keys(struct table_style *table, enum rs_weighing weighing)
{
	unsigned int keys = 0;

	if (!table->key_count)
		report_parse_keys(table, weighing ? "comm,state,dso,symbol" : "comm,dso,symbol",
				  NULL);
	for (size_t i = 0; i < table->key_count; i++)
		keys |= 1U << table->keys[i];
	return keys;
}
