#include "tools/record/process_tree.h"

#include "core/base/files.h"

struct search {
	struct rs_buffer *pids;
	bool found;
};

static bool is_listed(const pid_t *pids, size_t count, pid_t pid)
{
	while (count && pids[count - 1] != pid)
		count--;
	return count;
}

/* 0 if it has gone, or is a zombie, which has nothing to record. */
static pid_t parent_of(pid_t pid)
{
	char line[512];
	const char *end =
		rs_read_line(line, sizeof(line), "/proc/%d/stat", pid) ? NULL : strrchr(line, ')');

	return end && strlen(end) > 4 && end[2] != 'Z' ? (pid_t)strtol(end + 4, NULL, 10) : 0;
}

static int add_if_child(void *context, int directory, const char *name)
{
	struct search *search = context;
	const pid_t *pids = (const pid_t *)search->pids->data, pid = (pid_t)strtol(name, NULL, 10);
	const size_t count = search->pids->size / sizeof(pid);

	(void)directory;
	if (pid <= 0 || pid == getpid() || is_listed(pids, count, pid) ||
	    !is_listed(pids, count, parent_of(pid)))
		return 0;
	rs_buffer_put(search->pids, &pid, sizeof(pid));
	search->found = true;
	return rs_buffer_status(search->pids);
}

int record_add_descendants(struct rs_buffer *pids)
{
	struct search search = { .pids = pids, .found = true };

	/* Pids wrap around, so a child can be listed before its parent. */
	while (search.found && !pids->failed) {
		search.found = false;
		rs_list_directory(AT_FDCWD, "/proc", add_if_child, &search);
	}
	return rs_buffer_status(pids);
}

bool record_has_other_children(const struct rs_target *target, pid_t pid)
{
	RS_AUTO_BUFFER struct rs_buffer pids = { 0 };

	rs_buffer_put(&pids, &pid, sizeof(pid));
	record_add_descendants(&pids);
	for (size_t i = 1; i < pids.size / sizeof(pid); i++)
		if (!is_listed(target->pids, target->pid_count, ((const pid_t *)pids.data)[i]))
			return true;
	return false;
}
