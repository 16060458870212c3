#include "core/symbols/jitdump.h"

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "core/base/map.h"

#define MAGIC UINT32_C(0x4a695444)
#define FLAG_CYCLE_COUNTER 1

enum record_type {
	CODE_LOAD = 0,
	CODE_MOVE = 1,
	UNWINDING_INFO = 4, /* for the load that follows */
};

struct file_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t time, flags;
};

struct record_header {
	uint32_t type, size;
	uint64_t time;
};

struct reading {
	struct rs_jitdump *dump;
	struct rs_symbol_table *table;
	struct rs_map symbols; /* their places in the table plus one, by the runtime's index */
	struct rs_bytes eh_frame;
	uint64_t next_offset;
};

static struct file_header header_of(struct rs_bytes file)
{
	struct rs_cursor cursor = rs_cursor_over(file.data, file.size);
	struct file_header header;

	rs_cursor_copy(&cursor, &header, sizeof(header));
	return header;
}

uint64_t rs_jitdump_identity(struct rs_bytes file)
{
	const struct file_header header = header_of(file);

	return header.magic == MAGIC && header.size >= sizeof(header) ? header.time | 1 : 0;
}

static int add_load(struct reading *reading, struct rs_jit_load load, const char *name,
		    uint64_t index)
{
	struct rs_jitdump *dump = reading->dump;

	if (!load.size || load.size > UINT32_MAX || !*name)
		return 0;
	struct rs_map_entry *entry = rs_map_insert(&reading->symbols, index);

	if (!entry ||
	    rs_array_reserve(&dump->loads, &dump->capacity, dump->count + 1, sizeof(load)))
		return -ENOMEM;
	load.offset = reading->next_offset;
	reading->next_offset += load.size;
	dump->loads[dump->count++] = load;
	entry->number = dump->count;
	return rs_symbol_table_add(reading->table, (struct rs_symbol){ .start = load.offset,
								       .size = (uint32_t)load.size,
								       .name = name });
}

static int read_load(struct reading *reading, uint64_t time, struct rs_cursor body)
{
	struct rs_jit_load load = { .time = time, .eh_frame = reading->eh_frame };

	reading->eh_frame = (struct rs_bytes){ 0 };
	rs_cursor_take(&body, 16); /* the pid, the tid and the mapping's address */
	load.address = rs_cursor_u64(&body);
	load.size = rs_cursor_u64(&body);
	const uint64_t index = rs_cursor_u64(&body);

	return add_load(reading, load, rs_cursor_string(&body), index);
}

static int read_move(struct reading *reading, uint64_t time, struct rs_cursor body)
{
	rs_cursor_take(&body, 24); /* the same, and the old address */
	const uint64_t address = rs_cursor_u64(&body);

	rs_cursor_u64(&body);
	const uint64_t index = rs_cursor_u64(&body);
	const struct rs_map_entry *known = rs_map_find(&reading->symbols, index);

	if (!known || body.failed)
		return 0;
	struct rs_jit_load load = reading->dump->loads[known->number - 1];

	load.time = time;
	load.address = address;
	return add_load(reading, load, reading->table->symbols[known->number - 1].name, index);
}

/* The data is an .eh_frame and then its index, which we do not need. */
static struct rs_bytes read_unwinding_info(struct rs_cursor body)
{
	const uint64_t size = rs_cursor_u64(&body), index_size = rs_cursor_u64(&body);

	rs_cursor_u64(&body);
	const uint8_t *data = rs_cursor_take(&body, size);

	return data && index_size < size ? (struct rs_bytes){ data, size - index_size }
					 : (struct rs_bytes){ 0 };
}

int rs_jitdump_read(struct rs_jitdump *dump, struct rs_bytes file, struct rs_symbol_table *table)
{
	const struct file_header start = header_of(file);
	struct rs_cursor cursor = rs_cursor_over(file.data, file.size);
	struct reading reading = { .dump = dump, .table = table, .next_offset = 4096 };
	struct record_header header;
	int result = 0;

	rs_cursor_take(&cursor, start.size);
	while (!result && cursor.left >= sizeof(header)) {
		rs_cursor_copy(&cursor, &header, sizeof(header));
		if (header.size < sizeof(header) || header.size - sizeof(header) > cursor.left)
			break;
		const size_t size = header.size - sizeof(header);
		const struct rs_cursor body = rs_cursor_over(rs_cursor_take(&cursor, size), size);
		const uint64_t time = start.flags & FLAG_CYCLE_COUNTER ? 0 : header.time;

		if (header.type == CODE_LOAD)
			result = read_load(&reading, time, body);
		else if (header.type == CODE_MOVE)
			result = read_move(&reading, time, body);
		else if (header.type == UNWINDING_INFO)
			reading.eh_frame = read_unwinding_info(body);
	}
	rs_map_deinit(&reading.symbols);
	rs_symbol_table_finish(table);
	return result;
}

void rs_jitdump_deinit(struct rs_jitdump *dump)
{
	free(dump->loads);
}

static int compare_offset(const void *key, const void *item)
{
	const uint64_t offset = *(const uint64_t *)key;
	const struct rs_jit_load *load = item;

	return offset < load->offset ? -1 : offset - load->offset >= load->size;
}

int rs_jitdump_read_rules(const struct rs_jitdump *dump, uint64_t offset,
			  struct rs_unwind_rules **rules)
{
	const struct rs_jit_load *load = dump->count ? bsearch(&offset, dump->loads, dump->count,
							       sizeof(*load), compare_offset)
						     : NULL;

	if (!load || !load->eh_frame.size)
		return -ENOENT;
	/* Its addresses are relative, as if it lay right behind the code. */
	struct rs_cfi cfi = { .section = load->eh_frame,
			      .address = load->offset + rs_round_up(load->size, 8),
			      .is_eh_frame = true,
			      .word_size = 8 };
	const int result = rs_cfi_index(&cfi) ?: rs_cfi_read_rules(&cfi, offset, rules);

	rs_cfi_deinit(&cfi);
	if (result)
		return result;
	(*rules)->before = (uint16_t)rs_min((*rules)->before, offset - load->offset);
	(*rules)->after = (uint16_t)rs_min((*rules)->after, load->offset + load->size - 1 - offset);
	return 0;
}
