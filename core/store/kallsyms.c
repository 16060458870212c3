#include "core/store/kallsyms.h"

#include <inttypes.h>
#include <stdio.h>

#define READS_AT_ONCE 16

/* Half of a recent kernel's lines name the padding before a function, which never runs. */
static void drop_useless_lines(struct rs_buffer *text)
{
	char *const start = (char *)text->data;
	size_t kept = 0;

	for (char *line = start, *end; line && (end = strchr(line, '\n')); line = end + 1) {
		const size_t length = (size_t)(end + 1 - line);
		const char *rest = line + strspn(line, "0");

		/* An address of all zeros is one that we may not see. */
		if (*rest != ' ' && (rest = memchr(rest, ' ', (size_t)(end - rest))) &&
		    end - rest > 3 && strncmp(rest + 3, "__pfx_", 6) != 0) {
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

/* A line begins with its address, in so many digits. Addresses therefore compare as text. */
#define DIGITS 16

struct line {
	const char *text;
	uint32_t length;
	bool keep;
};

static int compare_addresses(const char *a, const char *b)
{
	return memcmp(a, b, DIGITS);
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return compare_addresses(a->text, b->text) ?: (a->text > b->text) - (a->text < b->text);
}

/* Readers place the kernel by names such as _text, and a module by its first symbol. */
static bool is_landmark(const struct line *line, const struct line *before)
{
	static const char *const names[] = { " _text\n", " _stext\n", " _etext\n", " _edata\n",
					     " __entry_SYSCALL_64_trampoline\n" };
	const char *end = line->text + line->length;
	/* The address is followed by a space, a letter for the type, and a space again. */
	const char *name = line->text + DIGITS + 2;
	const char *module = end[-2] == ']' ? memchr(name, '[', (size_t)(end - name)) : NULL;
	const size_t length = module ? (size_t)(end - module) : 0;

	for (size_t i = 0; name[1] == '_' && i < RS_COUNT(names); i++)
		if (!strncmp(name, names[i], (size_t)(end - name)))
			return true;
	return !before || (module && !memmem(before->text, before->length, module, length));
}

/* A symbol ends where the next begins, so that one is kept too, as are the aliases of both. */
static void keep_around(struct line *lines, size_t count, size_t next)
{
	for (size_t i = next; i-- && !compare_addresses(lines[i].text, lines[next - 1].text);)
		lines[i].keep = true;
	for (size_t i = next; i < count && !compare_addresses(lines[i].text, lines[next].text); i++)
		lines[i].keep = true;
}

/* The index of the first line above the address. */
static size_t line_after(const struct line *lines, size_t count, const char *address)
{
	size_t low = 0;

	while (low < count) {
		const size_t middle = low + (count - low) / 2;

		if (compare_addresses(lines[middle].text, address) <= 0)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* The kernel's own symbols come first, and in order. Only those of modules need to be sorted. */
static void sort_lines(struct line *lines, size_t count)
{
	size_t sorted = 1;

	while (sorted < count && compare_addresses(lines[sorted - 1].text, lines[sorted].text) <= 0)
		sorted++;
	for (size_t i = sorted; i < count; i++)
		if (sorted && compare_addresses(lines[i].text, lines[sorted - 1].text) < 0)
			sorted = line_after(lines, sorted, lines[i].text);
	qsort(lines + sorted, count - sorted, sizeof(*lines), compare_lines);
}

static void put_needed(struct line *lines, size_t count,
		       const struct rs_kernel_addresses *addresses, struct rs_buffer *out)
{
	char digits[DIGITS + 1];

	for (size_t i = 0; i < RS_COUNT(addresses->slots); i++) {
		const uint64_t address = addresses->slots[i];

		if (!address)
			continue;
		snprintf(digits, sizeof(digits), "%0*" PRIx64, DIGITS, address);
		keep_around(lines, count, line_after(lines, count, digits));
	}
	for (size_t i = 0; i < count; i++)
		if (lines[i].keep || is_landmark(&lines[i], i ? &lines[i - 1] : NULL))
			rs_buffer_put(out, lines[i].text, lines[i].length);
}

bool rs_kallsyms_subset(const struct rs_buffer *text, const struct rs_kernel_addresses *addresses,
			struct rs_buffer *out)
{
	RS_AUTO_BUFFER struct rs_buffer lines = { 0 };

	for (const char *at = (const char *)text->data, *end;
	     (end = strchr(at, '\n')) && end - at > DIGITS + 3; at = end + 1)
		rs_buffer_put(&lines, &(struct line){ at, (uint32_t)(end + 1 - at), false },
			      sizeof(struct line));
	const size_t count = lines.failed ? 0 : lines.size / sizeof(struct line);

	if (count) {
		sort_lines((struct line *)lines.data, count);
		put_needed((struct line *)lines.data, count, addresses, out);
	}
	return count && !out->failed;
}
