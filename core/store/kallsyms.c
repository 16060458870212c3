#include "core/store/kallsyms.h"

#include "core/format/sample.h"
#include "core/read/scan.h"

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

static int note_sample(void *context, const struct rs_record *record)
{
	struct rs_buffer *addresses = context;
	struct rs_sample sample;

	if (record->header.type != PERF_RECORD_SAMPLE)
		return 0;
	if (!record->event || rs_sample_parse(&record->event->attr, record->bytes, &sample))
		return -EBADMSG;
	/* Such fields can hold any kernel address, which perf would then want to name. */
	if (sample.raw.size || sample.branches.size || sample.addr)
		return -ENOTSUP;
	rs_buffer_put_u64(addresses, sample.ip);
	rs_buffer_put(addresses, sample.callchain.data, sample.callchain.size);
	return rs_buffer_status(addresses);
}

static int compare_addresses(const void *left, const void *right)
{
	const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

struct line {
	uint64_t address; /* first, so that lines sort as addresses do */
	const char *text;
	size_t length;
	bool keep;
};

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;

	return compare_addresses(left, right) ?: (a->text > b->text) - (a->text < b->text);
}

/* Readers place the kernel by names such as _text, and a module by its first symbol. */
static bool is_landmark(const struct line *line, const struct line *before)
{
	static const char *const names[] = { " _text\n", " _stext\n", " _etext\n", " _edata\n",
					     " __entry_SYSCALL_64_trampoline\n" };
	const char *module = memchr(line->text, '[', line->length);
	const size_t length = module ? (size_t)(line->text + line->length - module) : 0;

	for (size_t i = 0; i < RS_COUNT(names); i++)
		if (line->length > strlen(names[i]) &&
		    rs_starts_with(line->text + line->length - strlen(names[i]), names[i]))
			return true;
	return !before || (module && !memmem(before->text, before->length, module, length));
}

/* A symbol ends where the next begins, so that one is kept too, as are the aliases of both. */
static void keep_around(struct line *lines, size_t count, size_t next)
{
	for (size_t i = next; i-- && lines[i].address == lines[next - 1].address;)
		lines[i].keep = true;
	for (size_t i = next; i < count && lines[i].address == lines[next].address; i++)
		lines[i].keep = true;
}

static void put_needed(struct line *lines, size_t count, const uint64_t *addresses,
		       size_t address_count, struct rs_buffer *out)
{
	size_t next = 0;

	for (size_t i = 0; i < address_count; i++) {
		while (next < count && lines[next].address <= addresses[i])
			next++;
		keep_around(lines, count, next);
	}
	for (size_t i = 0; i < count; i++)
		if (lines[i].keep || is_landmark(&lines[i], i ? &lines[i - 1] : NULL))
			rs_buffer_put(out, lines[i].text, lines[i].length);
}

bool rs_kallsyms_subset(const struct rs_buffer *text, const char *recording, struct rs_buffer *out)
{
	RS_AUTO_BUFFER struct rs_buffer addresses = { 0 }, lines = { 0 };
	struct rs_reader *reader;

	if (rs_reader_open(recording, &(struct rs_reader_options){ 0 }, &reader, NULL))
		return false;
	const int result = rs_scan(reader, note_sample, (void *[]){ &addresses }, 1, NULL);

	rs_reader_close(reader);
	for (const char *at = (const char *)text->data, *end; !result && (end = strchr(at, '\n'));
	     at = end + 1)
		rs_buffer_put(
			&lines,
			&(struct line){ strtoull(at, NULL, 16), at, (size_t)(end + 1 - at), false },
			sizeof(struct line));
	if (result || lines.failed || !lines.size)
		return false;
	const size_t count = lines.size / sizeof(struct line),
		     address_count = addresses.size / sizeof(uint64_t);

	qsort(lines.data, count, sizeof(struct line), compare_lines);
	if (address_count)
		qsort(addresses.data, address_count, sizeof(uint64_t), compare_addresses);
	put_needed((struct line *)lines.data, count, (const uint64_t *)addresses.data,
		   address_count, out);
	return !out->failed;
}
