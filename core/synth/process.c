/* Records for the threads and mappings of processes that already run. */
#include "core/base/files.h"
#include "core/base/map.h"
#include "core/binfile/mapped.h"
#include "core/synth/synth.h"

#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* A file that takes longer to open is recorded by its inode, so that the recording can start. */
#define OPEN_SECONDS 1

struct walk {
	struct rs_synth *synth;
	pid_t pid;
	pid_t mapped_tid;    /* a thread to read the maps from if the leader has exited */
	struct rs_map files; /* struct known_file, by device and inode */
};

struct known_file {
	bool opened;
	pid_t tried_for; /* another process may have better rights to it */
	struct rs_build_id id;
};

static void put_namespaces(const struct walk *walk, pid_t tid)
{
	/* In the order of the kernel's *_NS_INDEX. */
	static const char *const kinds[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	const struct rs_sample_id where = rs_synth_where(walk->synth, walk->pid, tid);
	struct rs_namespaces_record record = { .pid = walk->pid,
					       .tid = tid,
					       .count = RS_COUNT(kinds) };

	for (size_t i = 0; i < RS_COUNT(kinds); i++) {
		char path[64];
		struct stat status;

		snprintf(path, sizeof(path), "/proc/%d/ns/%s", tid, kinds[i]);
		if (!stat(path, &status))
			record.links[i] =
				(struct perf_ns_link_info){ status.st_dev, status.st_ino };
	}
	rs_namespaces_put(walk->synth->out, walk->synth->attr, &where, &record);
}

static void put_thread(const struct walk *walk, pid_t tid, pid_t parent)
{
	const struct rs_synth *synth = walk->synth;
	const struct rs_sample_id where = rs_synth_where(walk->synth, walk->pid, tid);
	RS_AUTO_BUFFER struct rs_buffer name = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", walk->pid, tid);
	if (rs_read_file(AT_FDCWD, path, &name) || !name.size)
		return;
	/* The name may hold newlines of its own. Readers keep 15 bytes of it. */
	name.data[rs_min(name.size - 1, 15)] = '\0';
	/*
	 * At a FORK of a process, hotspot would give it its parent's mappings in place of its own.
	 */
	if (tid != walk->pid)
		rs_fork_put(synth->out, synth->attr, &where,
			    &(struct rs_task_record){ .misc = PERF_RECORD_MISC_FORK_EXEC,
						      .pid = walk->pid,
						      .tid = tid,
						      .parent_pid = parent,
						      .parent_tid = parent });
	rs_comm_put(synth->out, synth->attr, &where,
		    &(struct rs_comm_record){
			    .pid = walk->pid, .tid = tid, .name = (char *)name.data });
	if (synth->attr->namespaces)
		put_namespaces(walk, tid);
}

static int visit_thread(void *context, int directory, const char *name)
{
	struct walk *walk = context;
	const pid_t tid = (pid_t)strtol(name, NULL, 10);

	(void)directory;
	if (tid != walk->pid) {
		put_thread(walk, tid, walk->pid);
		walk->mapped_tid = tid;
	}
	return 0;
}

/* The only escape in /proc/PID/maps. */
static void restore_newlines(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *line, struct rs_mmap_record *mapping)
{
	mapping->start = strtoull(line, &line, 16);
	if (*line++ != '-')
		return false;
	mapping->size = strtoull(line, &line, 16) - mapping->start;
	if (strnlen(line, 6) < 6)
		return false;
	mapping->prot = (line[1] == 'r' ? PROT_READ : 0) | (line[2] == 'w' ? PROT_WRITE : 0) |
			(line[3] == 'x' ? PROT_EXEC : 0);
	mapping->flags = line[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
	mapping->file_offset = strtoull(line + 5, &line, 16);
	mapping->major = (uint32_t)strtoul(line, &line, 16);
	if (*line++ != ':')
		return false;
	mapping->minor = (uint32_t)strtoul(line, &line, 16);
	mapping->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	restore_newlines(line);
	mapping->path = *line && strncmp(line, "[anon:", strlen("[anon:")) != 0 ? line : "//anon";
	mapping->misc = PERF_RECORD_MISC_USER |
			(mapping->prot & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA);
	return true;
}

static void read_build_id(struct rs_synth *synth, const struct rs_mmap_record *mapping,
			  struct known_file *file)
{
	struct rs_build_id id;
	RS_AUTO_CLOSE int fd = rs_opener_open(&synth->opener, mapping, OPEN_SECONDS, &id);

	*file = (struct known_file){ .opened = fd >= 0, .tried_for = mapping->pid };
	if (file->opened)
		file->id = id;
	if (fd == -ETIMEDOUT)
		rs_notify(synth->notices, RS_NOTICE_WARNING,
			  "%s has not answered for %d s, as on a hung mount. Recording starts "
			  "without the build ids of the files on its device.",
			  mapping->path, OPEN_SECONDS);
}

static struct rs_build_id build_id_of(struct walk *walk, const struct rs_mmap_record *mapping)
{
	const uint64_t key[] = { mapping->major, mapping->minor, mapping->inode };
	struct rs_map_entry *entry = rs_map_insert(&walk->files, rs_hash_bytes(key, sizeof(key)));

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct known_file));
	struct known_file *file = entry ? entry->pointer : NULL;

	if (file && !file->opened && file->tried_for != mapping->pid)
		read_build_id(walk->synth, mapping, file);
	return file ? file->id : (struct rs_build_id){ 0 };
}

static bool put_mappings(struct walk *walk, pid_t tid)
{
	const struct rs_synth *synth = walk->synth;
	const struct rs_sample_id where = rs_synth_where(walk->synth, walk->pid, walk->pid);
	RS_AUTO_BUFFER struct rs_buffer maps = { 0 };
	char path[64], *rest;

	snprintf(path, sizeof(path), "/proc/%d/maps", tid);
	if (rs_read_file(AT_FDCWD, path, &maps) || !maps.size)
		return false;
	for (char *line = strtok_r((char *)maps.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		struct rs_mmap_record mapping = { .pid = tid, .tid = walk->pid };

		if (!parse_mapping(line, &mapping) ||
		    !(mapping.prot & PROT_EXEC || (synth->attr->mmap_data && mapping.prot)))
			continue;
		if (synth->attr->build_id && rs_maps_binary(&mapping))
			mapping.build_id = build_id_of(walk, &mapping);
		mapping.pid = walk->pid;
		rs_mmap2_put(synth->out, synth->attr, &where, &mapping);
	}
	return true;
}

static void put_process(struct walk *walk, pid_t pid)
{
	const unsigned int left_out = walk->synth->left_out;
	char path[64];

	/* Mappings belong to a task, so they need its records too. */
	if (left_out & RS_SYNTH_TASKS && left_out & RS_SYNTH_MAPPINGS)
		return;
	walk->pid = walk->mapped_tid = pid;
	put_thread(walk, pid, rs_credentials_of(pid).parent);
	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	rs_list_directory(AT_FDCWD, path, visit_thread, walk);
	if (!(left_out & RS_SYNTH_MAPPINGS) && !put_mappings(walk, pid) && walk->mapped_tid != pid)
		put_mappings(walk, walk->mapped_tid);
}

static int finish(struct walk *walk)
{
	rs_map_free_pointers(&walk->files);
	return rs_buffer_status(walk->synth->out);
}

int rs_synth_process(struct rs_synth *synth, pid_t pid)
{
	struct walk walk = { .synth = synth };

	put_process(&walk, pid);
	return finish(&walk);
}

static int visit_process(void *context, int directory, const char *name)
{
	const pid_t pid = (pid_t)strtol(name, NULL, 10);

	(void)directory;
	if (pid > 0)
		put_process(context, pid);
	return 0;
}

int rs_synth_all_processes(struct rs_synth *synth)
{
	struct walk walk = { .synth = synth };

	rs_list_directory(AT_FDCWD, "/proc", visit_process, &walk);
	return finish(&walk);
}
