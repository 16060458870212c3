#include "tools/common/text.h"

#include <locale.h>
#include <pthread.h>
#include <wchar.h>

static locale_t utf8;

static void load_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* The length of the multibyte character at `text`, or 0 if there is none. */
static size_t decode(const char *text, wchar_t *character)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	mbstate_t state = { 0 };

	pthread_once(&once, load_utf8);
	locale_t before = uselocale(utf8);
	const size_t length = mbrtowc(character, text, strnlen(text, 4), &state);

	uselocale(before);
	return length <= 4 && *character <= 0x10ffff ? length : 0;
}

static bool is_control(wchar_t character)
{
	return character < ' ' || (character >= 0x7f && character < 0xa0) ||
	       (character >= 0x2028 && character <= 0x202e) || /* line breaks, text direction */
	       (character >= 0x2066 && character <= 0x2069);
}

size_t text_span(const char *text, enum text_rule rule)
{
	size_t span = 0;

	while (text[span]) {
		wchar_t character = (unsigned char)text[span];
		const size_t length = character < 0x80 ? 1 : decode(text + span, &character);

		if (!length || (rule == TEXT_PRINTABLE && is_control(character)))
			break;
		span += length;
	}
	return span;
}

void text_put_escaped(struct rs_buffer *out, const char *text, enum text_rule rule)
{
	for (;;) {
		const size_t span = text_span(text, rule);

		rs_buffer_put(out, text, span);
		if (!text[span])
			return;
		rs_buffer_printf(out, "\\x%02x", (unsigned char)text[span]);
		text += span + 1;
	}
}
