#include "core/symbols/contents.h"

/* A function, with what tells it from the binary's others, and its name. */
struct known_function {
	struct rs_function function;
	uint64_t identity;
	char name[];
};

static void put_name(struct rs_buffer *out, const struct rs_function *wanted, bool plt)
{
	struct rs_contents *contents = wanted->binary->contents;

	rs_demangle(out, wanted->name,
		    rs_is_overloaded(&contents->overloads, contents->table, wanted->name));
	rs_buffer_printf(out, "%s", plt ? "@plt" : "");
}

/* `wanted.name` is still mangled. */
static const struct rs_function *intern(struct rs_function wanted, uint64_t identity, bool plt)
{
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };
	struct rs_map_entry *entry;

	for (uint64_t key =
		     identity + (uintptr_t)wanted.inlined_into * 31 + ((uint64_t)wanted.line << 40);
	     ; key++) {
		if (!(entry = rs_map_insert(&wanted.binary->contents->functions, key)))
			return NULL;
		const struct known_function *known = entry->pointer;

		if (!known)
			break;
		if (known->identity == identity && !known->function.name == !wanted.name &&
		    known->function.inlined_into == wanted.inlined_into &&
		    known->function.line == wanted.line && known->function.file == wanted.file)
			return &known->function;
	}
	if (wanted.name)
		put_name(&name, &wanted, plt);
	struct known_function *made = name.failed ? NULL : malloc(sizeof(*made) + name.size + 1);

	if (!made)
		return NULL;
	made->function = wanted;
	made->identity = identity;
	if (wanted.name)
		made->function.name = memcpy(made->name, name.data, name.size + 1);
	entry->pointer = made;
	return &made->function;
}

static bool address_of(const struct rs_contents *contents, uint64_t offset, uint64_t *address)
{
	*address = offset + contents->shift;
	return !contents->code.elf || rs_elf_address_of(&contents->code, offset, address);
}

/* A runtime compiles one function several times, and it is still one function. */
static const struct rs_function *intern_symbol(const struct rs_binary *binary,
					       const struct rs_symbol *symbol,
					       const struct rs_source_frame *source)
{
	const bool is_jit = binary->kind == RS_BINARY_JIT || binary->kind == RS_BINARY_JITDUMP;

	return intern((struct rs_function){ .binary = binary,
					    .name = symbol->name,
					    .file = source->file,
					    .line = source->line },
		      is_jit ? rs_hash_bytes(symbol->name, strlen(symbol->name)) : symbol->start,
		      symbol->plt);
}

static const struct rs_function *find_in_dwarf(const struct rs_binary *binary,
					       const struct rs_symbol *symbol, uint64_t address,
					       unsigned int naming)
{
	struct rs_contents *contents = binary->contents;
	struct rs_source_frame frames[RS_MOST_INLINES + 1];

	if (!contents->inlines && !(contents->inlines = rs_inlines_create(contents->dwarf)))
		return NULL;
	struct rs_map_entry *entry = rs_map_insert(&contents->innermost, address);

	if (!entry || entry->pointer)
		return entry ? entry->pointer : NULL;
	const int count = rs_inlines_at(contents->inlines, address, naming & RS_NAME_LINES, frames);

	if (count < 0)
		return NULL;
	const bool inlines = naming & RS_NAME_INLINES;
	const struct rs_function *function =
		intern_symbol(binary, symbol, &frames[inlines ? 0 : count]);

	for (int i = 1; function && inlines && i <= count; i++)
		function = intern((struct rs_function){ binary, frames[i].name, 0, function,
							frames[i].file, frames[i].line },
				  rs_hash_bytes(frames[i].name, strlen(frames[i].name)), false);
	return entry->pointer = (void *)(uintptr_t)function;
}

static const struct rs_function *find_function(const struct rs_binary *binary, uint64_t offset,
					       unsigned int naming)
{
	uint64_t address;
	const struct rs_symbol *symbol =
		address_of(binary->contents, offset, &address)
			? rs_symbol_table_find(binary->contents->table, address)
			: NULL;

	if (!symbol && !(naming & RS_NAME_OFFSETS))
		return &binary->whole;
	if (!symbol)
		return intern((struct rs_function){ .binary = binary, .offset = offset }, offset,
			      false);
	if (naming & (RS_NAME_INLINES | RS_NAME_LINES) && !binary->in_kernel)
		rs_load_dwarf(binary->contents);
	if (binary->contents->dwarf)
		return find_in_dwarf(binary, symbol, address, naming);
	return intern_symbol(binary, symbol, &(struct rs_source_frame){ 0 });
}

const struct rs_function *rs_binary_function(const struct rs_binary *binary, uint64_t offset,
					     unsigned int naming)
{
	if (!(naming & RS_NAME_SYMBOLS))
		return &binary->whole;
	const struct rs_function *function =
		rs_contents_lock(binary) ? NULL : find_function(binary, offset, naming);

	rs_contents_unlock(binary);
	return function;
}

const struct rs_jitdump *rs_binary_jitdump(const struct rs_binary *binary)
{
	const int result = rs_contents_lock(binary);

	rs_contents_unlock(binary);
	return result ? NULL : &binary->contents->jitdump;
}

static int load_unwind_table(struct rs_contents *contents)
{
	if (!contents->code.elf || contents->unwind_table)
		return 0;
	if (!(contents->unwind_table = malloc(sizeof(*contents->unwind_table))))
		return -ENOMEM;
	return rs_unwind_table_init(contents->unwind_table, &contents->code, &contents->debug,
				    UINT32_MAX);
}

int rs_binary_unwind_rules(const struct rs_binary *binary, uint64_t offset,
			   struct rs_unwind_rules **rules)
{
	struct rs_contents *contents = binary->contents;

	if (binary->kind != RS_BINARY_FILE && binary->kind != RS_BINARY_VDSO &&
	    binary->kind != RS_BINARY_JITDUMP)
		return 0;
	int result = rs_contents_lock(binary) ?: load_unwind_table(contents);

	rs_contents_unlock(binary);
	if (result || (binary->kind == RS_BINARY_FILE && !contents->unwind_table))
		return result ?: -ENOENT;
	/* Neither of these changes once it is loaded. */
	result = contents->unwind_table
			 ? rs_unwind_table_read_rules(contents->unwind_table, offset, rules)
			 : rs_jitdump_read_rules(&contents->jitdump, offset, rules);
	return result == -ENOENT ? 0 : result;
}

int rs_binary_files(const struct rs_binary *binary, struct rs_binary_files *files)
{
	const struct rs_contents *contents = binary->contents;
	const int result = rs_contents_lock(binary);

	*files = (struct rs_binary_files){
		.file = contents->code.path ? contents->code.path : contents->listing_path,
		.debug_file = contents->debug.path,
		.problem = contents->problem[0] ? contents->problem : NULL,
		.id = binary->id.size ? binary->id : contents->code.id,
		.stripped = contents->stripped,
	};
	rs_contents_unlock(binary);
	return result;
}
