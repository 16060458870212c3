#include "core/store/jit.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* Room is asked for in pieces, so that a map too big for the limit is kept in part. */
#define PIECE (64 * RS_KIB)

static bool has_gone(const struct rs_jit *jit)
{
	if (jit->pidfd < 0)
		return kill(jit->pid, 0) && errno == ESRCH;
	return poll(&(struct pollfd){ .fd = jit->pidfd, .events = POLLIN }, 1, 0) > 0;
}

static void say_overflow(struct rs_jits *jits, struct rs_store_index *index, pid_t pid)
{
	char text[256];

	snprintf(text, sizeof(text),
		 "more than %d processes make code at once, so the JIT maps of pid %d and others "
		 "may not be kept. Add them later with ringspool archive.",
		 RS_MOST_JITS, pid);
	if (!jits->overflowed)
		rs_store_index_warn(index, text);
	jits->overflowed = true;
}

void rs_jits_follow(struct rs_jits *jits, struct rs_store_index *index,
		    const struct rs_mmap_record *mapping)
{
	const pid_t pid = mapping->pid;
	const bool is_dump = rs_maps_jitdump(mapping);
	const struct rs_stored_path path =
		is_dump ? rs_stored_jitdump(mapping) : rs_stored_jit_map(pid);
	struct rs_build_id none;

	for (size_t i = 0; i < jits->count; i++)
		if (!strcmp(jits->list[i].path.text, path.text) && !has_gone(&jits->list[i]))
			return;
	/* A state dump also lists the processes that have only just gone. */
	rs_store_index_use(index, &path, path.text);
	if (jits->count == RS_MOST_JITS) {
		say_overflow(jits, index, pid);
		return;
	}
	struct rs_jit jit = { .pid = pid,
			      .path = path,
			      .is_dump = is_dump,
			      .owner = rs_credentials_of(pid),
			      .copy = -1 };

	jit.tmp = jit.owner.alive && !is_dump ? rs_open_target_tmp(pid) : -1;
	jit.map = is_dump       ? rs_open_mapped(mapping, &none)
		  : jit.tmp < 0 ? -1
				: rs_open_jit_map(jit.tmp, &jit.owner);
	if (jit.tmp < 0 && jit.map < 0)
		return;
	jit.pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	jits->list[jits->count++] = jit;
}

/* Goes on after what the copy holds, whose last line may be unfinished. */
static bool start_next_map(struct rs_jit *jit, struct rs_store_index *index, const char *what)
{
	const off_t end = lseek(jit->copy, 0, SEEK_END);

	jit->copied = 0;
	jit->base = (uint64_t)end;
	if (end < 0 || jit->is_dump || !rs_store_index_grow(index, &jit->path, 1, what))
		return false;
	jit->base++;
	return write(jit->copy, "\n", 1) == 1;
}

static bool open_copy(struct rs_jit *jit, struct rs_store_index *index, const char *what)
{
	struct rs_pending_file pending = { .file.path = jit->path, .grows = true };

	jit->copy = rs_store_index_reopen(index, &pending.file.path);
	if (jit->copy >= 0)
		return start_next_map(jit, index, what);
	if (!rs_store_index_begin(index, &pending, what))
		return false;
	jit->copy = pending.fd;
	return rs_store_index_end(index, &pending, 0);
}

/* A map only grows, so all segments can share one copy that grows with it. */
static bool catch_up(struct rs_jit *jit, struct rs_store_index *index)
{
	struct stat status;
	char what[48];

	if (jit->map < 0 && (jit->map = rs_open_jit_map(jit->tmp, &jit->owner)) < 0)
		return true;
	snprintf(what, sizeof(what), "the JIT map of pid %d", jit->pid);
	if ((jit->copy < 0 && !open_copy(jit, index, what)) || fstat(jit->map, &status))
		return false;
	const uint64_t size = (uint64_t)status.st_size;

	if (jit->segment != index->open) {
		jit->segment = index->open;
		rs_store_index_use(index, &jit->path, what);
	}

	/* One that shrank was begun anew. */
	if (size > RS_MOST_STORED_FILE || (size < jit->copied && !start_next_map(jit, index, what)))
		return false;
	while (jit->copied < size) {
		const uint64_t piece = rs_min(size - jit->copied, PIECE);
		if (!rs_store_index_grow(index, &jit->path, piece, what) ||
		    rs_store_copy(jit->copy, jit->map, &jit->copied, piece) <= 0)
			return false;
	}
	/*
	 * By this time a reader tells a map that was written during the recording from an older
	 * one.
	 */
	futimens(jit->copy, (struct timespec[]){ status.st_atim, status.st_mtim });
	return true;
}

/* Half a line would give a function half a name. */
static void drop_cut_line(struct rs_jit *jit)
{
	char tail[4096];
	const uint64_t from = jit->copied - rs_min(jit->copied, sizeof(tail));
	const ssize_t got = pread(jit->map, tail, jit->copied - from, (off_t)from);
	const char *newline = got > 0 ? memrchr(tail, '\n', (size_t)got) : NULL;
	const uint64_t whole = newline ? from + (uint64_t)(newline + 1 - tail) : jit->copied;

	if (jit->copied && !ftruncate(jit->copy, (off_t)(jit->base + whole)))
		jit->copied = whole;
}

static void let_go(struct rs_jit *jit)
{
	rs_close(&jit->pidfd);
	rs_close(&jit->tmp);
	rs_close(&jit->map);
	rs_close(&jit->copy);
}

void rs_jits_refresh(struct rs_jits *jits, struct rs_store_index *index)
{
	size_t staying = 0;

	/* In order, so that a map is complete before the next of its pid is added. */
	for (size_t i = 0; i < jits->count; i++) {
		struct rs_jit *jit = &jits->list[i];
		/* Asked first, so that its last lines are copied. */
		const bool gone = has_gone(jit);

		/* It stays on the list: following it anew would repeat what has been kept. */
		if (!jit->stopped && (jit->stopped = !catch_up(jit, index)) && !jit->is_dump)
			drop_cut_line(jit);
		if (jit->stopped)
			rs_store_index_use(index, &jit->path, jit->path.text);
		if (gone)
			let_go(jit);
		else
			jits->list[staying++] = *jit;
	}
	jits->count = staying;
}

void rs_jits_deinit(struct rs_jits *jits)
{
	while (jits->count)
		let_go(&jits->list[--jits->count]);
}
