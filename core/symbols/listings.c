#include "core/symbols/listings.h"

#include "core/binfile/path.h"

#include <ctype.h>

#define MOST_TEXT (2 * RS_GIB)
#define READ_SIZE (64 * RS_KIB)
/* kallsyms gives no sizes. This bounds a symbol that nothing follows closely. */
#define MOST_KERNEL_SYMBOL (256 * RS_KIB)

static int read_text(const char *path, struct rs_buffer *text)
{
	RS_AUTO_CLOSE int fd = rs_open_regular(path);

	if (fd < 0)
		return fd;
	while (text->size < MOST_TEXT) {
		if (rs_array_reserve(&text->data, &text->capacity, text->size + READ_SIZE + 1, 1))
			return -ENOMEM;
		const ssize_t got = read(fd, text->data + text->size, READ_SIZE);

		if (got < 0 && errno != EINTR)
			return -errno;
		text->size += got > 0 ? (size_t)got : 0;
		text->data[text->size] = 0;
		if (!got)
			return 0;
	}
	return -EFBIG;
}

static int take_lines(struct rs_listing *listing,
		      int (*take)(struct rs_listing *listing, char *line))
{
	int result = 0;

	for (size_t at = 0; !result && at < listing->text.size;) {
		char *line = (char *)listing->text.data + at;
		char *end = strchrnul(line, '\n');

		at += (size_t)(end - line) + 1;
		*end = 0;
		if (end > line && end[-1] == '\r')
			end[-1] = 0;
		result = take(listing, line);
	}
	return result;
}

/* Reads a hexadecimal field and the blanks after it. */
static bool take_number(char **text, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, 16);
	if (end == *text || !isblank((unsigned char)*end))
		return false;
	*text = end + strspn(end, " \t");
	return true;
}

static struct rs_symbol_table *module_table(struct rs_listing *listing, const char *name)
{
	struct rs_map_entry *entry =
		rs_map_insert(&listing->modules, rs_hash_bytes(name, strlen(name)));

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct rs_symbol_table));
	return entry ? entry->pointer : NULL;
}

/* "ADDRESS TYPE NAME", and "[MODULE]" if it is in one. */
static int take_kernel_symbol(struct rs_listing *listing, char *line)
{
	struct rs_symbol symbol = { .size = MOST_KERNEL_SYMBOL, .open_ended = true };

	if (!take_number(&line, &symbol.start) || !symbol.start || !line[0] || line[1] != ' ')
		return 0;
	char *end = line + 2 + strcspn(line + 2, " \t");
	const char *module = strchr(end, '[');

	*end = 0;
	symbol.name = line + 2;
	/* Names that start with $ mark ARM's instruction sets. */
	if (!strchr(module ? "TtWw" : "TtWwDdBb", line[0]) || symbol.name[0] == '$')
		return 0;
	struct rs_symbol_table *table = module ? module_table(listing, module) : &listing->table;

	return table ? rs_symbol_table_add(table, symbol) : -ENOMEM;
}

int rs_listing_read_kallsyms(struct rs_listing *listing, const char *path)
{
	const int result =
		read_text(path, &listing->text) ?: take_lines(listing, take_kernel_symbol);

	rs_map_for_each (entry, &listing->modules)
		if (entry->pointer)
			rs_symbol_table_finish(entry->pointer);
	return result;
}

/* "START SIZE NAME", where the name may hold anything. */
static int take_jit_symbol(struct rs_listing *listing, char *line)
{
	uint64_t start, size;

	if (!take_number(&line, &start) || !take_number(&line, &size) || !size || !*line)
		return 0;
	const struct rs_symbol symbol = { .start = start,
					  .size = rs_min(size, UINT32_MAX),
					  .name = line };

	return rs_symbol_table_add(&listing->table, symbol);
}

int rs_listing_add_jit_map(struct rs_listing *listing, const char *path)
{
	const int result = read_text(path, &listing->text);

	rs_buffer_printf(&listing->text, "\n");
	return result ?: rs_buffer_status(&listing->text);
}

int rs_listing_finish_jit_maps(struct rs_listing *listing)
{
	const int result = take_lines(listing, take_jit_symbol);

	rs_symbol_table_finish_latest(&listing->table);
	return result;
}

void rs_listing_deinit(struct rs_listing *listing)
{
	rs_map_for_each (entry, &listing->modules) {
		if (entry->pointer)
			rs_symbol_table_deinit(entry->pointer);
		free(entry->pointer);
	}
	rs_map_deinit(&listing->modules);
	rs_symbol_table_deinit(&listing->table);
	rs_buffer_deinit(&listing->text);
}

const struct rs_symbol_table *rs_listing_module(const struct rs_listing *listing, const char *name)
{
	const struct rs_map_entry *entry =
		rs_map_find(&listing->modules, rs_hash_bytes(name, strlen(name)));

	return entry ? entry->pointer : NULL;
}
