#include "core/store/kallsyms.h"

#define READS_AT_ONCE 16

/* Half of a recent kernel's lines name the padding before a function, which never runs. */
static void drop_useless_lines(struct rs_buffer *text)
{
	char *const start = (char *)text->data;
	size_t kept = 0;

	for (char *line = start, *end; line && (end = strchr(line, '\n')); line = end + 1) {
		const size_t length = (size_t)(end + 1 - line);
		char *rest;

		if (strtoull(line, &rest, 16) && end - rest > 3 &&
		    strncmp(rest + 3, "__pfx_", 6) != 0) {
			memmove(start + kept, line, length);
			kept += length;
		}
	}
	text->size = text->failed ? 0 : kept;
}

bool rs_kallsyms_read_more(int fd, struct rs_buffer *text)
{
	char piece[16384];

	for (int i = 0; i < READS_AT_ONCE; i++) {
		const ssize_t got = read(fd, piece, sizeof(piece));

		if (got <= 0) {
			drop_useless_lines(text);
			return false;
		}
		rs_buffer_put(text, piece, (size_t)got);
	}
	return true;
}
