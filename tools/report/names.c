/* Names as the views of a profile print them. */
#include "tools/common/text.h"
#include "tools/report/views.h"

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

void report_put_node_name(struct rs_buffer *out, const struct rs_profile *profile,
			  const struct rs_node *node)
{
	const struct rs_function *function = node->key.function;

	if (node->key.parent == RS_NO_PARENT)
		rs_buffer_printf(out, "%s",
				 rs_history_comm_text(&profile->history, node->key.comm).text);
	else if (!function || function->name)
		rs_buffer_printf(out, "%s", function ? function->name : "[other]");
	else if (function->binary->name[0] == '[')
		rs_buffer_printf(out, "%s", function->binary->name);
	else
		rs_buffer_printf(out, "[%s]", function->binary->name);
}
