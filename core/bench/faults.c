#include "core/bench/faults.h"

#include "core/bench/pattern.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define BATCH_PAGES 64
/* About what a sample with registers holds beside its stack dump. */
#define SAMPLE_OVERHEAD 256

/* Memory that the processes share with us. */
struct fault_shared {
	atomic_bool stopping;
	struct rs_offer offers[];
};

static size_t board_size(const struct rs_faults *faults)
{
	return sizeof(struct fault_shared) + faults->process_count * sizeof(struct rs_offer);
}

int rs_faults_event(struct rs_events *events, const struct rs_load *load,
		    struct ringspool_error *error)
{
	char text[128] = "page-faults/period=1/u";

	if (load->sample_size > SAMPLE_OVERHEAD)
		snprintf(text, sizeof(text),
			 "page-faults/period=1,call-graph=dwarf,stack-size=%u/u",
			 load->sample_size - SAMPLE_OVERHEAD);
	return rs_events_parse(events, text, false, error);
}

/* Reading maps the shared zero page, which is the cheapest fault there is. */
static struct rs_offer take_faults(const struct rs_faults *faults, const struct rs_load *load)
{
	const size_t page = (size_t)getpagesize();
	uint8_t *area =
		mmap(NULL, BATCH_PAGES * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rs_pacer pacer = rs_pacer_start(load, faults->process_count, BATCH_PAGES);
	struct rs_offer offer = { 0 };
	/* Makes the stack deep enough to fill any dump. */
	volatile uint8_t depth[RS_PATTERN_MOST_SIZE] = { 0 };

	if (area == MAP_FAILED)
		return offer;
	madvise(area, BATCH_PAGES * page, MADV_NOHUGEPAGE);
	for (uint64_t batch;
	     !faults->shared->stopping && (batch = rs_pacer_next(&pacer, offer.samples));) {
		for (size_t i = 0; i < batch; i++)
			depth[i] += *(volatile uint8_t *)(area + i * page);
		madvise(area, batch * page, MADV_DONTNEED);
		offer.samples += batch;
	}
	offer.elapsed = rs_now(CLOCK_MONOTONIC) - pacer.started;
	return offer;
}

static _Noreturn void lead_processes(const struct rs_faults *faults, const struct rs_load *load,
				     const struct rs_cpumask *cpus, int fd)
{
	struct rs_offer *offer = faults->shared->offers;
	char go;

	if (TEMP_FAILURE_RETRY(read(fd, &go, 1)) != 1)
		_exit(0);
	rs_for_each_cpu (cpu, cpus) {
		if (fork() == 0) {
			struct rs_cpumask mask = { 0 };

			rs_cpumask_add(&mask, cpu);
			rs_affinity_set(&mask);
			*offer = take_faults(faults, load);
			_exit(0);
		}
		offer++;
	}
	while (TEMP_FAILURE_RETRY(wait(NULL)) > 0)
		;
	_exit(0);
}

static int fork_leader(struct rs_faults *faults, const struct rs_load *load,
		       const struct rs_cpumask *cpus)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	faults->fd = ends[0];
	faults->pid = fork();
	if (faults->pid <= 0)
		rs_close(&faults->fd);
	if (faults->pid == 0)
		lead_processes(faults, load, cpus, ends[1]);
	rs_close(&ends[1]);
	return faults->pid < 0 ? -errno : 0;
}

int rs_faults_init(struct rs_faults *faults, const struct rs_load *load,
		   const struct rs_cpumask *cpus, struct ringspool_error *error)
{
	*faults = (struct rs_faults){ .process_count = rs_cpumask_count(cpus) };
	faults->shared = mmap(NULL, board_size(faults), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (faults->shared == MAP_FAILED)
		return rs_out_of_memory(error);
	const int result = fork_leader(faults, load, cpus);

	if (!result)
		return 0;
	munmap(faults->shared, board_size(faults));
	return rs_fail(error, result, "cannot start the benchmark's workload: %m.");
}

void rs_faults_release(struct rs_faults *faults)
{
	send(faults->fd, "", 1, MSG_NOSIGNAL);
}

void rs_faults_deinit(struct rs_faults *faults, struct rs_offer *offer)
{
	faults->shared->stopping = true;
	rs_close(&faults->fd);
	TEMP_FAILURE_RETRY(waitpid(faults->pid, NULL, 0));
	for (size_t i = 0; i < faults->process_count; i++)
		rs_offer_add(offer, &faults->shared->offers[i]);
	munmap(faults->shared, board_size(faults));
}
