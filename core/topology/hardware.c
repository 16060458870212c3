/* The header features about caches, memory blocks and PMUs, which perf c2c and perf report use. */
#include "core/base/files.h"
#include "core/format/features.h"
#include "core/topology/cpus.h"
#include "core/topology/machine.h"

#include <stdio.h>

#define CACHE_FOLDER RS_SYSFS "/devices/system/cpu/cpu%d/cache/index%d/"
#define PMU_FOLDER RS_SYSFS "/bus/event_source/devices/"
#define MOST_CACHE_LEVELS 8
#define MOST_MEMORY_BLOCKS (1 << 20)

/* Sets the feature to the count and then the entries, after a version unless that is 0. */
static void set_list(struct rs_header *header, enum rs_feature feature, uint32_t version,
		     uint32_t count, const struct rs_buffer *entries)
{
	if (!count || entries->failed)
		return;
	struct rs_buffer *out = rs_header_set_feature(header, feature);

	if (version)
		rs_buffer_put_u32(out, version);
	rs_buffer_put_u32(out, count);
	rs_buffer_put(out, entries->data, entries->size);
}

/* Takes the CPUs that share it out of `left`. False if there is no such cache. */
static bool put_cache(struct rs_buffer *out, int cpu, int index, struct rs_cpumask *left)
{
	static const char *const numbers[] = { "level", "coherency_line_size", "number_of_sets",
					       "ways_of_associativity" };
	static const char *const texts[] = { "type", "size", "shared_cpu_list" };
	struct rs_cpumask sharing;
	char text[4096];

	if (rs_read_number(-1, CACHE_FOLDER "level", cpu, index) < 0)
		return false;
	for (size_t i = 0; i < RS_COUNT(numbers); i++)
		rs_buffer_put_u32(out, (uint32_t)rs_read_number(0, CACHE_FOLDER "%s", cpu, index,
								numbers[i]));
	for (size_t i = 0; i < RS_COUNT(texts); i++)
		rs_feature_put_string(out, rs_read_line(text, sizeof(text), CACHE_FOLDER "%s", cpu,
							index, texts[i])
						   ? ""
						   : text);
	if (!rs_cpumask_parse(&sharing, text, NULL))
		rs_cpumask_subtract(left, &sharing);
	return true;
}

static void describe_caches(struct rs_header *header, const struct rs_cpumask *online)
{
	RS_AUTO_BUFFER struct rs_buffer entries = { 0 };
	uint32_t count = 0;

	for (int index = 0; index < MOST_CACHE_LEVELS; index++) {
		struct rs_cpumask left = *online;
		const uint32_t before = count;

		rs_for_each_cpu (cpu, &left)
			count += put_cache(&entries, cpu, index, &left);
		if (count == before)
			break;
	}
	set_list(header, RS_FEATURE_CACHE, 1, count, &entries);
}

static int note_memory_block(void *context, int directory, const char *name)
{
	struct rs_buffer *bitmap = context;
	const char *digits = rs_starts_with(name, "memory") ? name + strlen("memory") : "";
	const uint64_t block = strtoull(digits, NULL, 10);
	const size_t needed = (block / 64 + 1) * sizeof(uint64_t);

	(void)directory;
	if (isdigit((unsigned char)*digits) && block < MOST_MEMORY_BLOCKS &&
	    (needed <= bitmap->size || rs_buffer_extend(bitmap, needed - bitmap->size)))
		((uint64_t *)bitmap->data)[block / 64] |= UINT64_C(1) << block % 64;
	return 0;
}

static void describe_memory_blocks(struct rs_header *header)
{
	struct rs_cpumask nodes;
	char text[64];

	rs_cpus_read(&nodes, RS_SYSFS, "node/online");
	if (!rs_cpumask_count(&nodes) ||
	    rs_read_line(text, sizeof(text), RS_SYSFS "/devices/system/memory/block_size_bytes"))
		return;
	struct rs_buffer *out = rs_header_set_feature(header, RS_FEATURE_MEM_TOPOLOGY);

	rs_buffer_put_u64(out, 1);
	rs_buffer_put_u64(out, strtoull(text, NULL, 16));
	rs_buffer_put_u64(out, rs_cpumask_count(&nodes));
	rs_for_each_cpu (node, &nodes) {
		RS_AUTO_BUFFER struct rs_buffer bitmap = { 0 };

		snprintf(text, sizeof(text), RS_SYSFS "/devices/system/node/node%d", node);
		rs_buffer_extend(&bitmap, sizeof(uint64_t));
		rs_list_directory(AT_FDCWD, text, note_memory_block, &bitmap);
		rs_buffer_put_u64(out, (uint64_t)node);
		/* The count of bits is there twice: as the node's size, and as the bitmap's. */
		rs_buffer_put_u64(out, 8 * bitmap.size);
		rs_buffer_put_u64(out, 8 * bitmap.size);
		rs_buffer_put(out, bitmap.data, bitmap.size);
	}
}

struct pairs {
	struct rs_buffer entries;
	uint32_t count;
};

static void add_pair(struct pairs *pairs, const char *name, const char *path)
{
	char value[4096];

	if (rs_read_line(value, sizeof(value), "%s", path))
		return;
	rs_feature_put_string(&pairs->entries, name);
	rs_feature_put_string(&pairs->entries, value);
	pairs->count++;
}

static int add_capability(void *pairs, int directory, const char *name)
{
	char path[512];

	(void)directory;
	snprintf(path, sizeof(path), PMU_FOLDER "cpu/caps/%s", name);
	add_pair(pairs, name, path);
	return 0;
}

static void describe_pmus(struct rs_header *header)
{
	struct pairs capabilities = { 0 }, core_kinds = { 0 };

	rs_list_directory(AT_FDCWD, PMU_FOLDER "cpu/caps", add_capability, &capabilities);
	set_list(header, RS_FEATURE_CPU_PMU_CAPS, 0, capabilities.count, &capabilities.entries);
	add_pair(&core_kinds, "cpu_core", PMU_FOLDER "cpu_core/cpus");
	add_pair(&core_kinds, "cpu_atom", PMU_FOLDER "cpu_atom/cpus");
	set_list(header, RS_FEATURE_HYBRID_TOPOLOGY, 0, core_kinds.count, &core_kinds.entries);
	rs_buffer_deinit(&capabilities.entries);
	rs_buffer_deinit(&core_kinds.entries);
}

void rs_hardware_describe(struct rs_header *header, const struct rs_cpumask *online)
{
	describe_caches(header, online);
	describe_memory_blocks(header);
	describe_pmus(header);
}
