#include "tools/dump/line.h"

#include "tools/common/json.h"
#include "tools/common/text.h"

#define DIGITS_MAX 20

static const char hex_digits[] = "0123456789abcdef";

/* How many leading bytes need no escape, either on a terminal or in JSON. */
static size_t plain_span(const char *text)
{
	static const bool is_plain[256] = { [' ' ... '!'] = true,
					    ['#' ... '['] = true,
					    [']' ... '~'] = true };
	size_t span = 0;

	while (is_plain[(unsigned char)text[span]])
		span++;
	return span;
}

static void put_hex_byte(struct line *line, uint8_t byte)
{
	const char pair[] = { hex_digits[byte >> 4], hex_digits[byte & 15] };

	line_put_bytes(line, pair, sizeof(pair));
}

void line_put_escaped(struct line *line, const char *text)
{
	const size_t span = plain_span(text);

	line_put_bytes(line, text, span);
	if (text[span])
		text_put_escaped(line->out, text + span, TEXT_PRINTABLE);
}

void line_put_decimal(struct line *line, uint64_t value, int width, char fill)
{
	char text[2 * DIGITS_MAX];
	char *const last = text + DIGITS_MAX;
	char *first = last;

	memset(text, fill, sizeof(text));
	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	const size_t size = rs_max((size_t)(last - first), rs_min((size_t)abs(width), DIGITS_MAX));

	line_put_bytes(line, width < 0 ? first : last - size, size);
}

static void put_json_string(struct line *line, const char *text)
{
	const size_t span = plain_span(text);

	if (!text[span]) {
		line_put(line, "\"");
		line_put_bytes(line, text, span);
		line_put(line, "\"");
		return;
	}
	struct json_object *string = json_text(text);

	line_put(line, json_render(string));
	json_object_put(string);
}

static void put_string(struct line *line, const char *text)
{
	if (line->json)
		put_json_string(line, text);
	else
		line_put_escaped(line, text);
}

static void begin_field(struct line *line, const char *key)
{
	if (!line->is_first)
		line_put_bytes(line, line->depth ? "," : " ", 1);
	line->is_first = false;
	if (!key)
		return;
	put_string(line, key);
	line_put_bytes(line, line->json ? ":" : "=", 1);
}

static void put_quote(struct line *line)
{
	if (line->json)
		line_put(line, "\"");
}

void line_number(struct line *line, const char *key, uint64_t value)
{
	begin_field(line, key);
	line_put_decimal(line, value, 0, ' ');
}

void line_signed(struct line *line, const char *key, int64_t value)
{
	begin_field(line, key);
	if (value < 0)
		line_put(line, "-");
	line_put_decimal(line, value < 0 ? -(uint64_t)value : (uint64_t)value, 0, ' ');
}

void line_bool(struct line *line, const char *key, bool value)
{
	begin_field(line, key);
	line_put(line, value ? "true" : "false");
}

void line_address(struct line *line, const char *key, uint64_t value)
{
	char text[DIGITS_MAX];
	char *first = text + sizeof(text);

	do
		*--first = hex_digits[value & 15];
	while (value >>= 4);
	*--first = 'x';
	*--first = '0';
	begin_field(line, key);
	put_quote(line);
	line_put_bytes(line, first, (size_t)(text + sizeof(text) - first));
	put_quote(line);
}

void line_bytes(struct line *line, const char *key, const uint8_t *bytes, size_t size)
{
	begin_field(line, key);
	put_quote(line);
	for (size_t i = 0; i < size; i++)
		put_hex_byte(line, bytes[i]);
	put_quote(line);
}

void line_text(struct line *line, const char *key, const char *text)
{
	begin_field(line, key);
	put_string(line, text);
}

void line_open(struct line *line, const char *key, char bracket)
{
	begin_field(line, key);
	line_put_bytes(line, &bracket, 1);
	line->depth++;
	line->is_first = true;
}

void line_close(struct line *line, char bracket)
{
	line_put_bytes(line, &bracket, 1);
	line->depth--;
	line->is_first = false;
}
