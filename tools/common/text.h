/* Bytes from users and recordings, made fit to show. Thread-safe. */
#ifndef RS_TOOLS_COMMON_TEXT_H
#define RS_TOOLS_COMMON_TEXT_H

#include "core/base/buffer.h"

enum text_rule {
	TEXT_UTF8,      /* any valid UTF-8 */
	TEXT_PRINTABLE, /* and nothing that steers a terminal or reorders a line */
};

/* How many leading bytes of `text` keep the rule. The next is its end, or must be escaped. */
size_t text_span(const char *text, enum text_rule rule);

/* Appends `text`, with each byte that breaks the rule spelled \xNN. */
void text_put_escaped(struct rs_buffer *out, const char *text, enum text_rule rule);

#endif
