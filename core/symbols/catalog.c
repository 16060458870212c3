#include "core/symbols/catalog.h"

#include "core/binfile/vdso.h"
#include "core/format/metadata.h"
#include "core/format/symbols_dir.h"
#include "core/symbols/contents.h"

#include <stdio.h>
#include <sys/utsname.h>

#define KERNEL_NAME "[kernel.kallsyms]"

struct rs_catalog {
	struct rs_origin origin;
	struct rs_binary **binaries;
	size_t count;
	size_t capacity;
	struct rs_binary *unknown;
	struct rs_binary *unknown_in_kernel;
	uint64_t run; /* tells which run of a recorder the kernel is that of */
	bool kernel_mapped;
	bool has_stack_dumps;
	struct rs_map by_identity; /* each by a hash of what it says */
	struct rs_map by_name;
	struct rs_map listed_ids; /* struct listed_id, by path */
};

/* From the header, for a mapping that has none of its own. */
struct listed_id {
	struct rs_build_id id;
	bool ambiguous;
};

static uint64_t hash_text(const char *text)
{
	return rs_hash_bytes(text, strlen(text));
}

/* "/lib/modules/6.1/snd-pcm.ko.xz" is "[snd_pcm]" in kallsyms. */
static char *module_name(const char *base)
{
	const char *start = base + (*base == '[');
	char *name;

	if (asprintf(&name, "[%.*s]", (int)strcspn(start, ".]"), start) < 0)
		return NULL;
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return name;
}

static char *short_name(const struct rs_binary *binary)
{
	const char *slash = strrchr(binary->path, '/');
	const char *base = slash && slash[1] ? slash + 1 : binary->path;
	char *name;

	if (binary->kind == RS_BINARY_JIT || binary->kind == RS_BINARY_JITDUMP)
		return asprintf(&name, "[JIT] tid %d", binary->pid) < 0 ? NULL : name;
	return binary->kind == RS_BINARY_MODULE ? module_name(base) : strdup(base);
}

static struct rs_binary *add(struct rs_catalog *catalog, struct rs_binary wanted, const char *path)
{
	if (rs_array_reserve(&catalog->binaries, &catalog->capacity, catalog->count + 1,
			     sizeof(*catalog->binaries)))
		return NULL;
	struct rs_binary *binary = malloc(sizeof(*binary));

	if (!binary)
		return NULL;
	*binary = wanted;
	binary->index = (uint32_t)catalog->count;
	binary->mapping.path = NULL;
	binary->whole.binary = binary;
	catalog->binaries[catalog->count++] = binary;
	if (!(binary->path = strdup(path)) || !(binary->name = short_name(binary)) ||
	    !(binary->contents = rs_contents_create(&catalog->origin)))
		return NULL;
	struct rs_map_entry *first = rs_map_insert(&catalog->by_name, hash_text(binary->name));

	if (!first)
		return NULL;
	if (!first->pointer)
		first->pointer = binary;
	binary->namesake = first->pointer;
	return binary;
}

static const struct rs_binary *find_or_add(struct rs_catalog *catalog, struct rs_binary wanted,
					   const char *path)
{
	const struct rs_mmap_record *mapping = &wanted.mapping;
	const bool by_inode = !wanted.id.size &&
			      (wanted.kind == RS_BINARY_FILE || wanted.kind == RS_BINARY_JITDUMP);
	const uint64_t identity[] = {
		wanted.kind,
		(uint64_t)wanted.pid,
		hash_text(path),
		rs_hash_bytes(wanted.id.bytes, wanted.id.size),
		wanted.kind == RS_BINARY_MODULE ? catalog->run : 0,
		by_inode ? mapping->inode : 0,
		by_inode ? mapping->inode_generation : 0,
		wanted.kind == RS_BINARY_VDSO && mapping->start <= UINT32_MAX,
	};
	struct rs_map_entry *entry =
		rs_map_insert(&catalog->by_identity, rs_hash_bytes(identity, sizeof(identity)));

	if (entry && !entry->pointer)
		entry->pointer = add(catalog, wanted, path);
	return entry ? entry->pointer : NULL;
}

int rs_catalog_note_build_id(struct rs_catalog *catalog, const struct rs_build_id_entry *entry)
{
	if (entry->cpumode == PERF_RECORD_MISC_KERNEL &&
	    (rs_starts_with(entry->path, KERNEL_NAME) || strstr(entry->path, "vmlinux"))) {
		catalog->origin.kernel->id = entry->build_id;
		return 0;
	}
	struct rs_map_entry *slot = rs_map_insert(&catalog->listed_ids, hash_text(entry->path));

	if (slot && slot->pointer) {
		struct listed_id *listed = slot->pointer;

		listed->ambiguous |= !rs_build_ids_match(&listed->id, &entry->build_id);
		return 0;
	}
	if (!slot || !(slot->pointer = malloc(sizeof(struct listed_id))))
		return -ENOMEM;
	*(struct listed_id *)slot->pointer = (struct listed_id){ .id = entry->build_id };
	return 0;
}

static int visit_build_id(void *catalog, const struct rs_build_id_entry *entry)
{
	return rs_catalog_note_build_id(catalog, entry);
}

static void compare_machines(struct rs_origin *origin, const struct rs_header *header)
{
	const char *host = rs_feature_string(header, RS_FEATURE_HOSTNAME);
	const char *release = rs_feature_string(header, RS_FEATURE_OSRELEASE);
	const char *machine = rs_feature_string(header, RS_FEATURE_ARCH);
	struct utsname here = { 0 };

	uname(&here);
	if (!machine)
		machine = here.machine;
	origin->other_host = host && strcmp(host, here.nodename) != 0;
	origin->same_release =
		release && !strcmp(release, here.release) && !strcmp(machine, here.machine);
	origin->architecture = rs_architecture_named(machine);
}

/* Shipped segments may have no symbols folders of their own, and share one beside them. */
int rs_catalog_look_in(struct rs_catalog *catalog, const char *recording)
{
	char *kept = rs_symbols_folder_of(recording), *shared;

	if (kept && access(kept, F_OK) &&
	    asprintf(&shared, "%s/../" RS_SYMBOLS_FOLDER, recording) >= 0) {
		const bool exists = !access(shared, F_OK);

		free(exists ? kept : shared);
		kept = exists ? shared : kept;
	}
	free(catalog->origin.kept);
	return (catalog->origin.kept = kept) ? 0 : -ENOMEM;
}

int rs_catalog_move_on(struct rs_catalog *catalog, const struct rs_header *header,
		       const char *recording)
{
	struct rs_origin *origin = &catalog->origin;
	struct rs_clock_data clock = { 0 };
	struct rs_metadata metadata;

	rs_metadata_get(header, &metadata);
	rs_feature_clock_data(header, &clock);
	origin->format_version = metadata.version;
	origin->times = (struct rs_time_bounds){ metadata.start_time,
						 metadata.end_time ?: rs_now(CLOCK_REALTIME) };
	compare_machines(origin, header);
	/* Another run may be of another kernel, or of the same one at another address. */
	if (!origin->kernel || catalog->run != clock.wall_time) {
		origin->kernel = add(
			catalog, (struct rs_binary){ .kind = RS_BINARY_KERNEL, .in_kernel = true },
			KERNEL_NAME);
		catalog->kernel_mapped = false;
		catalog->run = clock.wall_time;
	}
	rs_map_free_pointers(&catalog->listed_ids);
	if (!origin->kernel ||
	    (recording && strcmp(recording, "-") != 0 && rs_catalog_look_in(catalog, recording)))
		return -ENOMEM;
	return rs_feature_visit_build_ids(header, visit_build_id, catalog) == -ENOMEM ? -ENOMEM : 0;
}

static bool fill(struct rs_catalog *catalog, const struct rs_header *header)
{
	const struct rs_binary unknown = { .kind = RS_BINARY_OTHER };
	const struct rs_binary unknown_in_kernel = { .kind = RS_BINARY_OTHER, .in_kernel = true };
	const char *home = getenv("HOME");

	if (home && *home && asprintf(&catalog->origin.perf_cache, "%s/.debug", home) < 0) {
		catalog->origin.perf_cache = NULL;
		return false;
	}

	for (size_t i = 0; i < header->event_count; i++)
		if (header->events[i].attr.sample_type & PERF_SAMPLE_STACK_USER)
			catalog->has_stack_dumps = true;

	return (catalog->unknown = add(catalog, unknown, "[unknown]")) &&
	       (catalog->unknown_in_kernel = add(catalog, unknown_in_kernel, "[unknown]")) &&
	       !rs_catalog_move_on(catalog, header, catalog->origin.search.recording);
}

struct rs_catalog *rs_catalog_create(const struct rs_header *header, const struct rs_search *search)
{
	struct rs_catalog *catalog = calloc(1, sizeof(*catalog));

	if (!catalog)
		return NULL;
	elf_version(EV_CURRENT);
	catalog->origin.search = *search;
	if (fill(catalog, header))
		return catalog;
	rs_catalog_destroy(catalog);
	return NULL;
}

void rs_catalog_destroy(struct rs_catalog *catalog)
{
	if (!catalog)
		return;
	rs_early_listing_destroy(catalog->origin.early_kallsyms);
	for (size_t i = 0; i < catalog->count; i++) {
		rs_contents_destroy(catalog->binaries[i]->contents);
		free(catalog->binaries[i]->path);
		free(catalog->binaries[i]->name);
		free(catalog->binaries[i]);
	}
	rs_map_free_pointers(&catalog->listed_ids);
	rs_map_deinit(&catalog->by_name);
	rs_map_deinit(&catalog->by_identity);
	free(catalog->binaries);
	free(catalog->origin.kept);
	free(catalog->origin.perf_cache);
	free(catalog);
}

void rs_catalog_expect_kernel(struct rs_catalog *catalog)
{
	rs_load_kernel_ahead(&catalog->origin);
}

static enum rs_binary_kind kind_of(const struct rs_catalog *catalog,
				   const struct rs_mmap_record *mapping, bool in_kernel)
{
	const char *path = mapping->path;

	if (in_kernel && rs_starts_with(path, "[kernel"))
		return RS_BINARY_KERNEL;
	if (in_kernel)
		return path[0] == '/' || path[0] == '[' ? RS_BINARY_MODULE : RS_BINARY_OTHER;
	if (rs_maps_jit_code(mapping))
		return RS_BINARY_JIT;
	if (rs_maps_jitdump(mapping))
		return catalog->origin.search.no_files ? RS_BINARY_OTHER : RS_BINARY_JITDUMP;
	if (!strcmp(path, RS_VDSO_PATH))
		return RS_BINARY_VDSO;
	return path[0] == '/' ? RS_BINARY_FILE : RS_BINARY_OTHER;
}

/* The mapping's name ends with a symbol, and its offset is where that symbol was. */
static const struct rs_binary *map_kernel(struct rs_catalog *catalog,
					  const struct rs_mmap_record *mapping)
{
	struct rs_origin *origin = &catalog->origin;
	const char *bracket = strchr(mapping->path, ']');

	if (catalog->kernel_mapped)
		return origin->kernel;
	catalog->kernel_mapped = true;
	snprintf(origin->kernel_anchor, sizeof(origin->kernel_anchor), "%s",
		 bracket ? bracket + 1 : "");
	origin->kernel->mapping = *mapping;
	origin->kernel->mapping.path = NULL;
	if (mapping->build_id.size)
		origin->kernel->id = mapping->build_id;
	return origin->kernel;
}

const struct rs_binary *rs_catalog_add_mapping(struct rs_catalog *catalog,
					       const struct rs_mmap_record *mapping)
{
	const bool in_kernel =
		(mapping->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
	struct rs_binary wanted = { .kind = kind_of(catalog, mapping, in_kernel),
				    .in_kernel = in_kernel,
				    .id = mapping->build_id,
				    .mapping = *mapping };

	if (wanted.kind == RS_BINARY_KERNEL)
		return map_kernel(catalog, mapping);
	if (wanted.kind == RS_BINARY_JITDUMP)
		wanted.pid = mapping->pid;
	if (wanted.kind == RS_BINARY_JIT) {
		char path[32];

		snprintf(path, sizeof(path), "/tmp/perf-%d.map", mapping->pid);
		wanted.pid = mapping->pid;
		return find_or_add(catalog, wanted, path);
	}
	const struct rs_map_entry *slot =
		rs_map_find(&catalog->listed_ids, hash_text(mapping->path));

	if (!slot && wanted.kind == RS_BINARY_VDSO && mapping->start > UINT32_MAX)
		slot = rs_map_find(&catalog->listed_ids, hash_text(RS_LISTED_VDSO));
	const struct listed_id *listed = slot ? slot->pointer : NULL;

	if (listed && !wanted.id.size) {
		wanted.ambiguous = listed->ambiguous;
		if (!listed->ambiguous)
			wanted.id = listed->id;
	}
	return find_or_add(catalog, wanted, mapping->path);
}

const struct rs_binary *rs_catalog_add_ksymbol(struct rs_catalog *catalog, const char *name)
{
	return find_or_add(
		catalog, (struct rs_binary){ .kind = RS_BINARY_KSYMBOL, .in_kernel = true }, name);
}

size_t rs_catalog_count(const struct rs_catalog *catalog)
{
	return catalog->count;
}

const struct rs_binary *rs_catalog_binary(const struct rs_catalog *catalog, size_t index)
{
	return catalog->binaries[index];
}

const struct rs_binary *rs_catalog_unmapped(const struct rs_catalog *catalog, bool in_kernel)
{
	if (!in_kernel)
		return catalog->unknown;
	/* The kernel's mapping leaves out some of its code, such as what runs at boot. */
	return catalog->kernel_mapped ? catalog->origin.kernel : catalog->unknown_in_kernel;
}

const struct rs_architecture *rs_catalog_architecture(const struct rs_catalog *catalog)
{
	return catalog->origin.architecture;
}

bool rs_catalog_has_foreign_dumps(const struct rs_catalog *catalog)
{
	return catalog->has_stack_dumps && !catalog->origin.architecture;
}
