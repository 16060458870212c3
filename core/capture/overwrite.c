#include "core/capture/overwrite.h"

#include "core/format/sample.h"

#include <linux/membarrier.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define CONTROL_SIZE rs_round_up(sizeof(struct perf_event_mmap_page), 64 * RS_KIB)
/* A sample's id, ip, pid and time lie within this many bytes of its start. */
#define SAMPLE_LEAD 128

int rs_overwrite_init(struct rs_overwrite *overwrite, struct rs_ring *forward, int fd)
{
	uint8_t *memory = mmap(NULL, CONTROL_SIZE + forward->size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return -ENOMEM;
	*overwrite = (struct rs_overwrite){ .backward = *forward, .forward = forward, .fd = fd };
	forward->page = (struct perf_event_mmap_page *)memory;
	forward->data = memory + CONTROL_SIZE;
	return 0;
}

void rs_overwrite_deinit(struct rs_overwrite *overwrite)
{
	if (overwrite->forward)
		munmap(overwrite->forward->page, CONTROL_SIZE + overwrite->forward->size);
}

void rs_overwrite_pause(struct rs_overwrite *overwrite, bool paused)
{
	ioctl(overwrite->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, (unsigned long)paused);
}

void rs_overwrite_settle(void)
{
	/*
	 * The kernel writes a record within an RCU read-side section, and this waits for a grace
	 * period. Kernels with nohz_full refuse it; a record takes them microseconds too.
	 */
	if (syscall(SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0))
		nanosleep(&(struct timespec){ .tv_nsec = 2 * RS_MILLISECOND }, NULL);
}

/* Returns the time of a sample, and 0 for any other record. */
static uint64_t note_process(const struct rs_ring *ring, uint64_t at,
			     const struct rs_header *header, struct rs_map *pids)
{
	union {
		struct perf_event_header header;
		uint8_t bytes[SAMPLE_LEAD];
	} lead;
	const size_t size = rs_min(rs_ring_header(ring, at)->size, sizeof(lead));
	struct rs_sample_id where;

	rs_ring_copy(ring, at, size, &lead);
	lead.header.size = (uint16_t)size;
	const struct rs_header_event *event =
		lead.header.type == PERF_RECORD_SAMPLE ? rs_header_event_of(header, &lead) : NULL;

	if (!event || rs_sample_id_parse(&event->attr, &lead, &where))
		return 0;
	rs_map_insert(pids, (uint32_t)where.pid);
	return where.time;
}

static void copy_between(const struct rs_ring *from, uint64_t at, struct rs_ring *to,
			 uint64_t position, size_t size)
{
	struct iovec parts[2];
	const int count = rs_ring_parts(to, position, size, parts);

	for (int i = 0; i < count; at += parts[i++].iov_len)
		rs_ring_copy(from, at, parts[i].iov_len, parts[i].iov_base);
}

void rs_overwrite_save(struct rs_overwrite *overwrite, const struct rs_header *header, uint64_t now,
		       struct rs_map *pids)
{
	const struct rs_ring *backward = &overwrite->backward;
	struct rs_ring *forward = overwrite->forward;
	/* The head counts down, and the newest record starts there. */
	const uint64_t head = rs_ring_head(backward);
	const uint64_t start = rs_ring_head(forward);
	const uint64_t most =
		rs_min(overwrite->saved - head, forward->size - (start - forward->page->data_tail));
	uint64_t total = 0, oldest = 0;

	/* The oldest record may be partly overwritten, and then does not fit. */
	for (size_t size; total < most; total += size) {
		size = rs_ring_header(backward, head + total)->size;
		if (!size || size > most - total)
			break;
	}
	for (uint64_t done = 0; done < total;) {
		const size_t size = rs_ring_header(backward, head + done)->size;

		oldest = note_process(backward, head + done, header, pids) ?: oldest;
		copy_between(backward, head + done, forward, start + total - done - size, size);
		done += size;
	}
	if (total < overwrite->saved - head)
		overwrite->overwritten_until = oldest ?: now;
	forward->page->data_head = start + total;
	overwrite->saved = head;
}

uint64_t rs_overwrite_low_watermark(struct rs_overwrite *overwrite, uint64_t now)
{
	const uint64_t head = rs_ring_head(&overwrite->backward);

	if (overwrite->forward->claimed < rs_ring_head(overwrite->forward))
		return overwrite->low_watermark;
	if (head == overwrite->saved)
		overwrite->lap_time = now;
	else if (overwrite->lap_head - head < overwrite->backward.size)
		return overwrite->low_watermark;
	/* All that was in the ring at `lap_time` has been saved or overwritten. */
	overwrite->low_watermark = overwrite->lap_time;
	overwrite->lap_head = head;
	overwrite->lap_time = now;
	return overwrite->low_watermark;
}
