#include "core/profile/losses.h"

#include "core/base/cpumask.h"
#include "core/read/scan.h"

/* The kernel keeps to a frequency only on average. */
#define RATE_MARGIN 1.5

/* One CPU's loss, or that which names no CPU. */
struct account {
	uint64_t lost;
	uint64_t reported; /* by LOST records, which also count what is no sample */
	uint64_t passed;   /* the part of `reported` that has been read again */
	uint64_t placed;   /* the part of `lost` that has been visited */
	size_t first_part, part_count;
};

/* One event's share of an account. */
struct part {
	uint32_t event;
	int32_t cpu;
	uint64_t lost, placed;
};

struct placing {
	const struct rs_header *header;
	rs_lost_stretch_visitor *visit;
	void *context;
	struct rs_buffer parts; /* in the order of their CPUs */
	struct rs_time_bounds samples;
	/* Both are indexed by CPU plus one. */
	struct account accounts[RS_MAX_CPUS + 1];
	uint64_t last_times[RS_MAX_CPUS + 1];
};

static int32_t cpu_of(const struct rs_record *record)
{
	return (uint32_t)record->where.cpu < RS_MAX_CPUS ? record->where.cpu : -1;
}

/* Switch records share the ring of the samples, and a LOST record may be under their event. */
static bool is_from_sample_ring(const struct rs_loss *loss)
{
	return loss->kind == RS_LOSS_SAMPLES || loss->kind == RS_LOSS_HARDWARE ||
	       (loss->kind == RS_LOSS_TASKS && loss->event->attr.context_switch &&
		!loss->event->attr.mmap);
}

uint64_t rs_lost_from_sample_ring(const struct rs_header *header, const struct rs_record *record)
{
	const struct rs_loss loss = rs_loss_of(header, record);

	return is_from_sample_ring(&loss) ? loss.count : 0;
}

static struct rs_loss_sums *get_part(struct rs_losses *losses, uint64_t key)
{
	struct rs_map_entry *entry = rs_map_insert(&losses->parts, key);

	if (entry && !entry->pointer && !(entry->pointer = calloc(1, sizeof(struct rs_loss_sums))))
		rs_map_remove(&losses->parts, key);
	else if (entry)
		return entry->pointer;
	return NULL;
}

int rs_losses_add(struct rs_losses *losses, const struct rs_header *header,
		  const struct rs_record *record)
{
	const struct rs_loss loss = rs_loss_of(header, record);

	losses->sums.of[loss.kind] += loss.count;
	if (!loss.count || (loss.kind != RS_LOSS_TOTAL && !is_from_sample_ring(&loss)))
		return 0;
	/* perf leaves the time and the CPU of its totals at 0. */
	const int32_t cpu = record->where.time ? cpu_of(record) : -1;
	const uint32_t event =
		loss.event ? (uint32_t)(loss.event - header->events) : RS_UNKNOWN_EVENT;
	struct rs_loss_sums *part = get_part(losses, (uint64_t)(cpu + 1) << 32 | event);

	if (!part)
		return -ENOMEM;
	part->of[loss.kind] += loss.count;
	if (loss.kind == RS_LOSS_TOTAL)
		losses->end = rs_max(losses->end, record->where.time);
	return 0;
}

static void add_sums(struct rs_loss_sums *into, const struct rs_loss_sums *from)
{
	for (size_t kind = 0; kind < RS_LOSS_KINDS; kind++)
		into->of[kind] += from->of[kind];
}

int rs_losses_merge(struct rs_losses *into, const struct rs_losses *from)
{
	add_sums(&into->sums, &from->sums);
	into->end = rs_max(into->end, from->end);
	rs_map_for_each (entry, &from->parts) {
		struct rs_loss_sums *part = get_part(into, entry->key);

		if (!part)
			return -ENOMEM;
		add_sums(part, entry->pointer);
	}
	return 0;
}

void rs_losses_deinit(struct rs_losses *losses)
{
	rs_map_free_pointers(&losses->parts);
	*losses = (struct rs_losses){ 0 };
}

int rs_losses_visit(const struct rs_losses *losses, const struct rs_header *header,
		    rs_lost_stretch_visitor *visit, void *context)
{
	const enum rs_loss_kind kind = rs_loss_sample_kind(header, &losses->sums);
	int result = 0;

	rs_map_for_each (entry, &losses->parts) {
		const struct rs_loss_sums *sums = entry->pointer;
		const struct rs_lost_stretch stretch = {
			.event = (uint32_t)entry->key,
			.cpu = (int32_t)(entry->key >> 32) - 1,
			.samples = sums->of[kind] + sums->of[RS_LOSS_HARDWARE],
		};

		if (!result && stretch.samples)
			result = visit(context, &stretch);
	}
	return result;
}

static int list_part(void *parts, const struct rs_lost_stretch *loss)
{
	rs_buffer_put(parts, &(struct part){ loss->event, loss->cpu, loss->samples, 0 },
		      sizeof(struct part));
	return rs_buffer_status(parts);
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	return a->cpu - b->cpu ?: (a->event > b->event) - (a->event < b->event);
}

/* Where the totals name no CPU, one account takes the LOST records of all. */
static struct account *account_of(struct placing *placing, int32_t cpu)
{
	return &placing->accounts[placing->accounts[cpu + 1].lost ? cpu + 1 : 0];
}

static int open_accounts(struct placing *placing, const struct rs_losses *losses)
{
	const int result = rs_losses_visit(losses, placing->header, list_part, &placing->parts);
	struct part *parts = (struct part *)placing->parts.data;
	const size_t count = placing->parts.size / sizeof(*parts);

	if (result || !count)
		return result;
	qsort(parts, count, sizeof(*parts), compare_parts);
	for (size_t i = count; i--;) {
		struct account *account = &placing->accounts[parts[i].cpu + 1];

		account->lost += parts[i].lost;
		account->first_part = i;
		account->part_count++;
	}
	rs_map_for_each (entry, &losses->parts) {
		const uint64_t *of = ((const struct rs_loss_sums *)entry->pointer)->of;

		account_of(placing, (int32_t)(entry->key >> 32) - 1)->reported +=
			of[RS_LOSS_SAMPLES] + of[RS_LOSS_TASKS] + of[RS_LOSS_HARDWARE];
	}
	return 0;
}

/* Visits the account's loss up to `placed`. Events share their ring, so each gets its share. */
static int place(struct placing *placing, struct account *account, uint64_t placed,
		 struct rs_lost_stretch stretch)
{
	struct part *parts = (struct part *)placing->parts.data;
	int result = 0;

	account->placed = rs_min(placed, account->lost);
	for (size_t i = 0; !result && account->lost && i < account->part_count; i++) {
		struct part *part = &parts[account->first_part + i];
		const uint64_t due = rs_share_of(part->lost, account->placed, account->lost);

		if (due <= part->placed)
			continue;
		stretch.event = part->event;
		stretch.samples = due - part->placed;
		part->placed = due;
		result = placing->visit(placing->context, &stretch);
	}
	return result;
}

static int place_record(void *context, const struct rs_record *record)
{
	struct placing *placing = context;
	const int32_t cpu = cpu_of(record);
	const uint64_t time = record->where.time, before = placing->last_times[cpu + 1];

	if (record->header.type == PERF_RECORD_SAMPLE) {
		placing->last_times[cpu + 1] = time;
		rs_time_bounds_add(&placing->samples, time);
		return 0;
	}
	uint64_t count = rs_lost_from_sample_ring(placing->header, record);
	struct account *account = account_of(placing, cpu);

	if (!count || !account->lost)
		return 0;
	/* A segment's first record may tell of loss that the segment before has counted. */
	if (!before && account->reported > account->lost) {
		const uint64_t earlier = rs_min(count, account->reported - account->lost);

		count -= earlier;
		account->reported -= earlier;
	}
	account->passed = rs_min(account->passed + count, account->reported);
	placing->last_times[cpu + 1] = time;
	return place(placing, account,
		     rs_share_of(account->lost, account->passed,
				 rs_max(account->reported, account->lost)),
		     (struct rs_lost_stretch){ .cpu = cpu,
					       .times = { rs_min(before ?: time, time), time } });
}

/*
 * The kernel also discards samples while a ring has room, and writes no LOST record for them. They
 * show as more loss than the events could have had since the last sample.
 */
static bool could_lose_the_rest(const struct placing *placing, const struct account *account,
				uint64_t time)
{
	const struct part *parts = (const struct part *)placing->parts.data;
	double rate = 0;

	for (size_t i = 0; i < account->part_count; i++) {
		const uint32_t event = parts[account->first_part + i].event;
		const struct perf_event_attr *attr =
			event == RS_UNKNOWN_EVENT ? NULL : &placing->header->events[event].attr;

		if (!attr || !attr->freq)
			return true;
		rate += (double)attr->sample_freq;
	}
	return (double)(account->lost - account->placed) <=
	       1 + RATE_MARGIN * rate * (double)time / RS_SECOND;
}

static int place_the_rest(struct placing *placing, uint64_t end)
{
	int result = 0;

	end = rs_max(end, placing->samples.last);
	for (int32_t cpu = -1; !result && cpu < RS_MAX_CPUS; cpu++) {
		struct account *account = &placing->accounts[cpu + 1];
		const uint64_t last = cpu < 0 ? 0 : placing->last_times[cpu + 1];
		const bool is_untimed =
			!last || !could_lose_the_rest(placing, account, end - rs_min(last, end));
		const uint64_t since = is_untimed ? placing->samples.first ?: end : last;

		result = place(placing, account, UINT64_MAX,
			       (struct rs_lost_stretch){ .cpu = cpu,
							 .times = { rs_min(since, end), end },
							 .is_untimed = is_untimed });
	}
	return result;
}

int rs_losses_place(const struct rs_losses *losses, struct rs_reader *reader,
		    rs_lost_stretch_visitor *visit, void *context, struct ringspool_error *error)
{
	struct placing *placing = calloc(1, sizeof(*placing));

	if (!placing)
		return rs_out_of_memory(error);
	placing->header = rs_reader_header(reader);
	placing->visit = visit;
	placing->context = context;
	int result = open_accounts(placing, losses) ? rs_out_of_memory(error) : 0;

	/* One thread reads each file in its own order, which is that of its rings. */
	if (!result && placing->parts.size)
		result = rs_scan(reader, place_record, &(void *){ placing }, 1, error);
	if (!result && (result = place_the_rest(placing, losses->end)))
		rs_fail(error, result, "cannot count the lost samples: %m");
	rs_buffer_deinit(&placing->parts);
	free(placing);
	return result;
}
