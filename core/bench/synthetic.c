#include "core/bench/synthetic.h"

#include "core/base/thread.h"
#include "core/bench/pattern.h"
#include "core/source/limits.h"

#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#define EVENT_NAME "synthetic"
#define LEAST_NAP (RS_MILLISECOND / 20)
#define MOST_NAP (2 * RS_MILLISECOND)
/* Data that repeats within this distance would compress to almost nothing. */
#define COMPRESSOR_WINDOW (8 * RS_MIB)

struct producer {
	struct synthetic_source *source;
	struct rs_source_ring *ring;
	uint8_t *prepared; /* samples to copy into the ring, or NULL if they stay there */
	int wake_fd;
	pthread_t thread;
	bool running;
	uint64_t last_time;
	uint64_t nap;
	struct rs_offer offer;
	_Atomic uint64_t lost;
};

struct synthetic_source {
	struct rs_source base;
	struct rs_synthetic *shared;
	struct producer *producers; /* one for each ring */
	size_t page_size;
	uint64_t watermark;
	bool started;
	atomic_bool stopping;
	atomic_size_t unfinished;
};

static struct synthetic_source *source_of(struct rs_source *base)
{
	return RS_CONTAINER(base, struct synthetic_source, base);
}

/* In samples. Pairs with the worker's store of data_tail: its reads finish before our writes. */
static uint64_t room_of(const struct producer *producer)
{
	const struct rs_source_ring *ring = producer->ring;
	const uint64_t tail = __atomic_load_n(&ring->page->data_tail, __ATOMIC_ACQUIRE);

	return (ring->size - (ring->page->data_head - tail)) /
	       producer->source->shared->load.sample_size;
}

static void publish(struct producer *producer, uint64_t count)
{
	const struct rs_source_ring *ring = producer->ring;
	const uint64_t watermark = producer->source->watermark, before = ring->page->data_head;
	const uint32_t sample_size = producer->source->shared->load.sample_size;
	uint64_t head = before;

	producer->last_time = rs_max(producer->last_time, rs_now(CLOCK_MONOTONIC));
	for (uint64_t i = 0; i < count; i++, head += sample_size) {
		void *sample = ring->data + (head & (ring->size - 1));

		if (producer->prepared)
			memcpy(sample, producer->prepared + head % COMPRESSOR_WINDOW, sample_size);
		rs_pattern_stamp(sample, producer->offer.samples++, producer->last_time++);
	}
	/* Pairs with the worker's load of data_head: the stamps are there before it looks. */
	__atomic_store_n(&ring->page->data_head, head, __ATOMIC_RELEASE);
	if (head / watermark != before / watermark)
		eventfd_write(producer->wake_fd, 1);
}

/* There is no wake-up when data_tail moves, so poll, just often enough to keep the ring fed. */
static void wait_for_room(struct producer *producer)
{
	const uint64_t capacity = producer->ring->size / producer->source->shared->load.sample_size;

	rs_sleep_until(rs_now(CLOCK_MONOTONIC) + producer->nap);
	if (room_of(producer) > capacity / 2)
		producer->nap = rs_max(producer->nap / 2, LEAST_NAP);
	else
		producer->nap = rs_min(producer->nap + LEAST_NAP, MOST_NAP);
}

static void offer_batch(struct producer *producer, uint64_t batch)
{
	const uint64_t fitting = rs_min(batch, room_of(producer));

	if (fitting)
		publish(producer, fitting);
	if (producer->source->shared->load.rate) {
		producer->offer.samples += batch - fitting;
		producer->lost += batch - fitting;
	} else if (!fitting) {
		wait_for_room(producer);
	}
}

static void move_to_ring(const struct producer *producer)
{
	struct rs_cpumask mask = { 0 };

	/* This fails for a CPU outside our cpuset, and the thread then runs unpinned. */
	rs_cpumask_add(&mask, producer->ring->cpu);
	rs_affinity_set(&mask);
}

static void *produce(void *argument)
{
	struct producer *producer = argument;
	struct synthetic_source *source = producer->source;
	const struct rs_load *load = &source->shared->load;

	move_to_ring(producer);
	struct rs_pacer pacer = rs_pacer_start(load, source->base.ring_count,
					       source->watermark / load->sample_size);

	for (uint64_t batch;
	     !source->stopping && (batch = rs_pacer_next(&pacer, producer->offer.samples));)
		offer_batch(producer, batch);
	producer->offer.lost = producer->lost;
	producer->offer.elapsed = rs_now(CLOCK_MONOTONIC) - pacer.started;
	producer->offer.own_cpu = rs_now(CLOCK_THREAD_CPUTIME_ID);
	if (--source->unfinished == 0)
		eventfd_write(source->shared->done_fd, 1);
	return NULL;
}

/* On the ring's own CPU, so that its pages are on that CPU's node. */
static void *fill_ring(void *argument)
{
	const struct producer *producer = argument;
	const struct rs_source_ring *ring = producer->ring;
	const uint32_t sample_size = producer->source->shared->load.sample_size;

	move_to_ring(producer);
	rs_pattern_fill(ring->data, ring->size, sample_size, ring->cpu, ring->id);
	if (producer->prepared)
		rs_pattern_fill(producer->prepared, COMPRESSOR_WINDOW, sample_size, ring->cpu,
				ring->id);
	return NULL;
}

static int start_threads(struct synthetic_source *source, void *(*run)(void *))
{
	for (size_t i = 0; i < source->base.ring_count; i++) {
		struct producer *producer = &source->producers[i];
		const int result = rs_thread_start(&producer->thread, "rs-producer", run, producer);

		if (result)
			return result;
		producer->running = true;
	}
	return 0;
}

static void join_threads(struct synthetic_source *source)
{
	for (size_t i = 0; i < source->base.ring_count; i++) {
		if (source->producers[i].running)
			pthread_join(source->producers[i].thread, NULL);
		source->producers[i].running = false;
	}
}

/* The producers run once, so they cannot be enabled again after being disabled. */
static int enable(struct rs_source *base, const char *name, bool on)
{
	struct synthetic_source *source = source_of(base);

	if (name && strcmp(name, EVENT_NAME) != 0)
		return -ENOENT;
	if (on && !source->started) {
		source->started = true;
		source->unfinished = base->ring_count;
		return start_threads(source, produce);
	}
	if (!on && source->started) {
		source->stopping = true;
		join_threads(source);
	}
	return 0;
}

static int describe(struct rs_source *base, struct rs_header *header, struct ringspool_error *error)
{
	const struct perf_event_attr attr =
		rs_pattern_attr(source_of(base)->shared->load.sample_size);
	RS_AUTO_BUFFER struct rs_buffer ids = { 0 };

	for (size_t i = 0; i < base->ring_count; i++)
		rs_buffer_put_u64(&ids, base->rings[i].id);
	if (ids.failed ||
	    rs_header_add_event(header, &attr, EVENT_NAME, (void *)ids.data, base->ring_count))
		return rs_out_of_memory(error);
	return 0;
}

static int track(struct rs_source *base, bool on)
{
	(void)base;
	(void)on;
	return 0;
}

static int read_loss(struct rs_source *base,
		     void (*visit)(void *context, const struct rs_source_loss *loss), void *context)
{
	for (size_t i = 0; i < base->ring_count; i++) {
		const struct rs_source_loss loss = { i, base->rings[i].id,
						     source_of(base)->producers[i].lost };

		if (loss.lost)
			visit(context, &loss);
	}
	return 0;
}

static void uncovered(struct rs_source *base, struct rs_cpumask *cpus)
{
	(void)base;
	*cpus = (struct rs_cpumask){ 0 };
}

static void destroy(struct rs_source *base)
{
	struct synthetic_source *source = source_of(base);

	enable(base, NULL, false);
	for (size_t i = 0; i < base->ring_count; i++) {
		rs_offer_add(&source->shared->offer, &source->producers[i].offer);
		munmap(base->rings[i].page, source->page_size + base->rings[i].size);
		close(source->producers[i].wake_fd);
		free(source->producers[i].prepared);
	}
	free(source->producers);
	free(base->rings);
	free(source);
}

static const struct rs_source_ops synthetic_ops = {
	.describe = describe,
	.track = track,
	.enable = enable,
	.read_loss = read_loss,
	.uncovered = uncovered,
	.destroy = destroy,
};

static int add_ring(struct synthetic_source *source, size_t worker, int cpu)
{
	const size_t index = source->base.ring_count, size = source->shared->ring_size;
	struct producer *producer = &source->producers[index];

	*producer = (struct producer){
		.source = source,
		.ring = &source->base.rings[index],
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.nap = LEAST_NAP,
	};
	if (producer->wake_fd < 0)
		return -errno;
	uint8_t *memory = mmap(NULL, source->page_size + size, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED) {
		rs_close(&producer->wake_fd);
		return -errno;
	}
	/* The kernel's rings are made of small pages, which cost more to copy from. */
	madvise(memory, source->page_size + size, MADV_NOHUGEPAGE);
	*producer->ring = (struct rs_source_ring){
		.kind = RS_RING_SAMPLES,
		.worker = worker,
		.cpu = cpu,
		.page = (void *)memory,
		.data = memory + source->page_size,
		.size = size,
		.fds = &producer->wake_fd,
		.fd_count = 1,
		.id = index + 1,
	};
	source->base.ring_count++;
	if (!source->shared->compressed || size >= COMPRESSOR_WINDOW)
		return 0;
	producer->prepared = malloc(COMPRESSOR_WINDOW);
	return producer->prepared ? 0 : -ENOMEM;
}

static int add_rings(struct synthetic_source *source, const struct rs_plan *plan)
{
	const size_t count = rs_cpumask_count(&plan->monitored);
	int result = 0;

	source->base.rings = calloc(count, sizeof(*source->base.rings));
	source->producers = calloc(count, sizeof(*source->producers));
	if (!source->base.rings || !source->producers)
		return -ENOMEM;
	for (size_t worker = 0; worker < plan->worker_count; worker++)
		rs_for_each_cpu (cpu, &plan->workers[worker].monitored)
			if ((result = add_ring(source, worker, cpu)))
				return result;
	result = start_threads(source, fill_ring);
	join_threads(source);
	return result;
}

int rs_synthetic_make_source(void *context, const struct rs_plan *plan, struct rs_source **made,
			     struct ringspool_error *error)
{
	struct synthetic_source *source = calloc(1, sizeof(*source));

	if (!source)
		return rs_out_of_memory(error);
	source->base.ops = &synthetic_ops;
	source->shared = context;
	source->page_size = (size_t)getpagesize();
	source->watermark = rs_ring_watermark(source->shared->ring_size);
	const int result = add_rings(source, plan);

	if (result) {
		destroy(&source->base);
		return rs_fail(error, result, "cannot make synthetic rings: %m.");
	}
	*made = &source->base;
	return 0;
}
