/* Names as the views of a profile print them. */
#include "tools/common/text.h"
#include "tools/report/views.h"

#include <inttypes.h>

void report_put_escaped(struct rs_buffer *out, const char *text, const char *also)
{
	rs_buffer_put(out, "", 0);
	while (*text) {
		const size_t plain = rs_min(text_span(text, TEXT_PRINTABLE), strcspn(text, also));

		rs_buffer_put(out, text, plain);
		text += plain;
		if (*text)
			rs_buffer_printf(out, "\\x%02x", (unsigned char)*text++);
	}
}

bool report_has_event(const struct rs_profile *profile, uint32_t event)
{
	const struct perf_event_attr *attr = &profile->header->events[event].attr;

	return (!profile->options.events || profile->options.events[event] == event) &&
	       !rs_is_dummy(attr);
}

struct rs_event_name report_event_name(const struct rs_profile *profile, size_t event)
{
	struct rs_event_name name = rs_header_event_name(&profile->header->events[event]);
	const char *slash = strchr(name.text, '/');

	if (profile->options.weighing)
		return profile->options.weighing == RS_BY_WALL_TIME
			       ? (struct rs_event_name){ "wall-time" }
			       : (struct rs_event_name){ "off-cpu-time" };
	/* One that stands for several kinds of core is not named for the first kind. */
	for (size_t i = event + 1;
	     slash && profile->options.events && i < profile->header->event_count; i++) {
		if (profile->options.events[i] != event)
			continue;
		memmove(name.text, slash + 1, strlen(slash));
		name.text[strcspn(name.text, "/")] = '\0';
		break;
	}
	return name;
}

static void put_symbol(struct rs_buffer *out, const struct rs_function *function)
{
	rs_buffer_put(out, function->binary->in_kernel ? "[k] " : "[.] ", 4);
	if (function->name)
		report_put_escaped(out, function->name, "");
	else
		rs_buffer_printf(out, "0x%016" PRIx64, function->offset);
	if (function->inlined_into)
		rs_buffer_printf(out, " (inlined)");
}

static void put_source_line(struct rs_buffer *out, const struct rs_function *function)
{
	report_put_escaped(out, function->file ? basename(function->file) : function->name ?: function->binary->name, "");
	if (function->file)
		rs_buffer_printf(out, ":%" PRIu32, function->line);
	else
		rs_buffer_printf(out, ":?");
}

void report_put_cell(struct rs_buffer *out, const struct rs_profile *profile,
		     const struct rs_row_key *row, enum rs_key key)
{
	static const char *const states[RS_THREAD_STATES] = { "running", "blocked", "runnable",
							      "unknown" };
	const struct rs_history *history = &profile->history;
	const int32_t task = key == RS_KEY_PID ? row->pid : row->tid;

	switch (key) {
	case RS_KEY_COMM:
		report_put_escaped(out, rs_history_comm_text(history, row->comm).text, "");
		break;
	case RS_KEY_PID:
	case RS_KEY_TID:
		rs_buffer_printf(out, "%" PRId32 ":", task);
		report_put_escaped(
			out,
			rs_history_comm_text(history,
					     rs_history_at(history, task, task, UINT64_MAX).comm)
				.text,
			"");
		break;
	case RS_KEY_CPU:
		rs_buffer_printf(out, "%03" PRId32, row->cpu);
		break;
	case RS_KEY_DSO:
		report_put_escaped(out, row->function->binary->name, "");
		break;
	case RS_KEY_SYMBOL:
		put_symbol(out, row->function);
		break;
	case RS_KEY_SRCLINE:
		put_source_line(out, row->function);
		break;
	case RS_KEY_CGROUP:
		report_put_escaped(out, rs_history_cgroup(history, row->cgroup) ?: "[unknown]", "");
		break;
	case RS_KEY_STATE:
	case RS_KEY_COUNT:
		rs_buffer_printf(out, "%s", states[row->state]);
		break;
	}
}

void report_put_node_name(struct rs_buffer *out, const struct rs_profile *profile,
			  const struct rs_node *node)
{
	const struct rs_function *function = node->key.function;

	if (node->key.parent == RS_NO_PARENT)
		rs_buffer_printf(out, "%s",
				 rs_history_comm_text(&profile->history, node->key.label).text);
	else if (!function || function->name)
		rs_buffer_printf(out, "%s", function ? function->name : "[other]");
	else if (function->binary->name[0] == '[')
		rs_buffer_printf(out, "%s", function->binary->name);
	else
		rs_buffer_printf(out, "[%s]", function->binary->name);
}
