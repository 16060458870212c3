#include "core/format/task_records.h"

#include <limits.h>
#include <sys/mman.h>

struct mmap2_build_id {
	uint8_t size;
	uint8_t reserved[3];
	uint8_t bytes[RS_BUILD_ID_MAX];
};

static int32_t take_id(struct rs_cursor *cursor)
{
	return (int32_t)rs_cursor_u32(cursor);
}

static int status_of(const struct rs_cursor *cursor)
{
	return cursor->failed ? -EBADMSG : 0;
}

static void put_ids(struct rs_buffer *out, int32_t first, int32_t second)
{
	rs_buffer_put_u32(out, (uint32_t)first);
	rs_buffer_put_u32(out, (uint32_t)second);
}

static void put_name(struct rs_buffer *out, const char *name)
{
	const size_t length = strnlen(name, PATH_MAX - 1);

	rs_buffer_put(out, name, length);
	rs_buffer_extend(out, rs_round_up(length + 1, 8) - length);
}

static void end_with_trailer(struct rs_buffer *out, size_t start,
			     const struct perf_event_attr *attr, const struct rs_sample_id *where)
{
	rs_trailer_put(out, attr, where);
	rs_record_end(out, start);
}

/*
 * While another recorder asks for build ids, the kernel may flag a device and an inode as one. Most
 * major numbers give that away.
 */
static void take_file_identity(struct rs_cursor *cursor, struct rs_mmap_record *mapping)
{
	struct rs_cursor ahead = *cursor;
	struct mmap2_build_id stored;

	rs_cursor_copy(&ahead, &stored, sizeof(stored));
	if (mapping->misc & PERF_RECORD_MISC_MMAP_BUILD_ID && stored.size &&
	    stored.size <= RS_BUILD_ID_MAX && !stored.reserved[0]) {
		mapping->build_id.size = stored.size;
		memcpy(mapping->build_id.bytes, stored.bytes, stored.size);
		*cursor = ahead;
		return;
	}
	mapping->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	mapping->major = rs_cursor_u32(cursor);
	mapping->minor = rs_cursor_u32(cursor);
	mapping->inode = rs_cursor_u64(cursor);
	mapping->inode_generation = rs_cursor_u64(cursor);
}

static void put_file_identity(struct rs_buffer *out, const struct rs_mmap_record *mapping)
{
	struct mmap2_build_id stored = { .size = mapping->build_id.size };

	if (stored.size) {
		memcpy(stored.bytes, mapping->build_id.bytes, stored.size);
		rs_buffer_put(out, &stored, sizeof(stored));
		return;
	}
	rs_buffer_put_u32(out, mapping->major);
	rs_buffer_put_u32(out, mapping->minor);
	rs_buffer_put_u64(out, mapping->inode);
	rs_buffer_put_u64(out, mapping->inode_generation);
}

int rs_mmap_parse(const void *record, struct rs_mmap_record *mapping)
{
	const struct perf_event_header header = rs_record_header(record);
	struct rs_cursor cursor = rs_record_body(record);

	*mapping = (struct rs_mmap_record){ .misc = header.misc, .pid = take_id(&cursor) };
	mapping->tid = take_id(&cursor);
	mapping->start = rs_cursor_u64(&cursor);
	mapping->size = rs_cursor_u64(&cursor);
	mapping->file_offset = rs_cursor_u64(&cursor);
	if (header.type == PERF_RECORD_MMAP2) {
		take_file_identity(&cursor, mapping);
		mapping->prot = rs_cursor_u32(&cursor);
		mapping->flags = rs_cursor_u32(&cursor);
	} else {
		mapping->prot = header.misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ
									 : PROT_READ | PROT_EXEC;
	}
	mapping->path = rs_cursor_string(&cursor);
	return status_of(&cursor);
}

static size_t begin_mapping(struct rs_buffer *out, uint32_t type,
			    const struct rs_mmap_record *mapping)
{
	uint16_t misc = mapping->misc & ~PERF_RECORD_MISC_MMAP_BUILD_ID;

	if (type == PERF_RECORD_MMAP2 && mapping->build_id.size)
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	const size_t start = rs_record_begin(out, type, misc);

	put_ids(out, mapping->pid, mapping->tid);
	rs_buffer_put_u64(out, mapping->start);
	rs_buffer_put_u64(out, mapping->size);
	rs_buffer_put_u64(out, mapping->file_offset);
	return start;
}

void rs_mmap_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		 const struct rs_sample_id *where, const struct rs_mmap_record *mapping)
{
	const size_t start = begin_mapping(out, PERF_RECORD_MMAP, mapping);

	put_name(out, mapping->path);
	end_with_trailer(out, start, attr, where);
}

void rs_mmap2_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		  const struct rs_sample_id *where, const struct rs_mmap_record *mapping)
{
	const size_t start = begin_mapping(out, PERF_RECORD_MMAP2, mapping);

	put_file_identity(out, mapping);
	rs_buffer_put_u32(out, mapping->prot);
	rs_buffer_put_u32(out, mapping->flags);
	put_name(out, mapping->path);
	end_with_trailer(out, start, attr, where);
}

int rs_comm_parse(const void *record, struct rs_comm_record *comm)
{
	struct rs_cursor cursor = rs_record_body(record);

	comm->exec = rs_record_header(record).misc & PERF_RECORD_MISC_COMM_EXEC;
	comm->pid = take_id(&cursor);
	comm->tid = take_id(&cursor);
	comm->name = rs_cursor_string(&cursor);
	return status_of(&cursor);
}

void rs_comm_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		 const struct rs_sample_id *where, const struct rs_comm_record *comm)
{
	const size_t start =
		rs_record_begin(out, PERF_RECORD_COMM, comm->exec ? PERF_RECORD_MISC_COMM_EXEC : 0);

	put_ids(out, comm->pid, comm->tid);
	put_name(out, comm->name);
	end_with_trailer(out, start, attr, where);
}

int rs_task_parse(const void *record, struct rs_task_record *task)
{
	struct rs_cursor cursor = rs_record_body(record);

	task->misc = rs_record_header(record).misc;
	task->pid = take_id(&cursor);
	task->parent_pid = take_id(&cursor);
	task->tid = take_id(&cursor);
	task->parent_tid = take_id(&cursor);
	task->time = rs_cursor_u64(&cursor);
	return status_of(&cursor);
}

void rs_fork_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		 const struct rs_sample_id *where, const struct rs_task_record *task)
{
	const size_t start = rs_record_begin(out, PERF_RECORD_FORK, task->misc);

	put_ids(out, task->pid, task->parent_pid);
	put_ids(out, task->tid, task->parent_tid);
	rs_buffer_put_u64(out, task->time);
	end_with_trailer(out, start, attr, where);
}

int rs_lost_parse(const void *record, uint64_t *lost)
{
	struct rs_cursor cursor = rs_record_body(record);

	if (rs_record_header(record).type == PERF_RECORD_LOST)
		rs_cursor_u64(&cursor);
	*lost = rs_cursor_u64(&cursor);
	return status_of(&cursor);
}

void rs_lost_samples_put(struct rs_buffer *out, const struct perf_event_attr *attr,
			 const struct rs_sample_id *where, uint64_t lost)
{
	const size_t start = rs_record_begin(out, PERF_RECORD_LOST_SAMPLES, 0);

	rs_buffer_put_u64(out, lost);
	end_with_trailer(out, start, attr, where);
}

int rs_switch_parse(const void *record, struct rs_switch_record *other)
{
	struct rs_cursor cursor = rs_record_body(record);

	other->pid = take_id(&cursor);
	other->tid = take_id(&cursor);
	return status_of(&cursor);
}

int rs_namespaces_parse(const void *record, struct rs_namespaces_record *namespaces)
{
	struct rs_cursor cursor = rs_record_body(record);

	namespaces->pid = take_id(&cursor);
	namespaces->tid = take_id(&cursor);
	namespaces->count = rs_min(rs_cursor_u64(&cursor), RS_NAMESPACES_MAX);
	rs_cursor_copy(&cursor, namespaces->links, namespaces->count * sizeof(*namespaces->links));
	return status_of(&cursor);
}

void rs_namespaces_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		       const struct rs_sample_id *where,
		       const struct rs_namespaces_record *namespaces)
{
	const size_t start = rs_record_begin(out, PERF_RECORD_NAMESPACES, 0);

	put_ids(out, namespaces->pid, namespaces->tid);
	rs_buffer_put_u64(out, namespaces->count);
	rs_buffer_put(out, namespaces->links, namespaces->count * sizeof(*namespaces->links));
	end_with_trailer(out, start, attr, where);
}

int rs_cgroup_parse(const void *record, struct rs_cgroup_record *cgroup)
{
	struct rs_cursor cursor = rs_record_body(record);

	cgroup->id = rs_cursor_u64(&cursor);
	cgroup->path = rs_cursor_string(&cursor);
	return status_of(&cursor);
}

void rs_cgroup_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		   const struct rs_sample_id *where, const struct rs_cgroup_record *cgroup)
{
	const size_t start = rs_record_begin(out, PERF_RECORD_CGROUP, 0);

	rs_buffer_put_u64(out, cgroup->id);
	put_name(out, cgroup->path);
	end_with_trailer(out, start, attr, where);
}

int rs_ksymbol_parse(const void *record, struct rs_ksymbol_record *symbol)
{
	struct rs_cursor cursor = rs_record_body(record);

	symbol->address = rs_cursor_u64(&cursor);
	symbol->size = rs_cursor_u32(&cursor);
	symbol->type = rs_cursor_u16(&cursor);
	symbol->flags = rs_cursor_u16(&cursor);
	symbol->name = rs_cursor_string(&cursor);
	return status_of(&cursor);
}

void rs_ksymbol_put(struct rs_buffer *out, const struct perf_event_attr *attr,
		    const struct rs_sample_id *where, const struct rs_ksymbol_record *symbol)
{
	const size_t start = rs_record_begin(out, PERF_RECORD_KSYMBOL, 0);

	rs_buffer_put_u64(out, symbol->address);
	rs_buffer_put_u32(out, symbol->size);
	rs_buffer_put(out, &symbol->type, sizeof(symbol->type));
	rs_buffer_put(out, &symbol->flags, sizeof(symbol->flags));
	put_name(out, symbol->name);
	end_with_trailer(out, start, attr, where);
}

bool rs_maps_jit_code(const struct rs_mmap_record *mapping)
{
	static const char *const anonymous[] = { "//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						 "[heap]", "[stack",    "[anon" };

	for (size_t i = 0; i < RS_COUNT(anonymous); i++)
		if (rs_starts_with(mapping->path, anonymous[i]))
			return true;
	/*
	 * .NET maps one memfd twice, to write its code and to run it. A program in one is private.
	 */
	return rs_starts_with(mapping->path, "/memfd:") && mapping->flags & MAP_SHARED &&
	       !mapping->build_id.size;
}

bool rs_maps_jitdump(const struct rs_mmap_record *mapping)
{
	const char *slash = strrchr(mapping->path, '/');

	if (!slash || !rs_starts_with(slash, "/jit-"))
		return false;
	const char *pid = slash + strlen("/jit-"), *ending = pid + strspn(pid, "0123456789");

	return ending > pid && rs_starts_with(ending, ".dump");
}
