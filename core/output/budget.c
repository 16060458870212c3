#include "core/output/budget.h"

#include "core/base/units.h"

/* With this much room, a worker can write the largest record, compressed or not. */
#define ONE_RECORD (68 * RS_KIB)

static uint64_t less(uint64_t amount, uint64_t taken)
{
	return amount - rs_min(amount, taken);
}

static uint64_t cap_limit(const struct rs_budget *budget)
{
	return budget->cap ? budget->cap : UINT64_MAX;
}

static uint64_t keep_limit(const struct rs_budget *budget)
{
	return budget->keep ? less(budget->keep + budget->freed, budget->adopted) : UINT64_MAX;
}

static uint64_t workers_cap_limit(const struct rs_budget *budget)
{
	return less(cap_limit(budget),
		    budget->for_symbols + budget->for_state_dump + budget->for_tasks);
}

static uint64_t workers_keep_limit(const struct rs_budget *budget)
{
	return less(keep_limit(budget), budget->for_next_segment + budget->for_state_dump);
}

/* The quota's `used` at which the workers have written `bytes` to the segments that they are in. */
static uint64_t used_at(const struct rs_budget *budget, uint64_t bytes)
{
	return budget->other_bytes + budget->closed_bytes + bytes;
}

/* However late a switch comes, dropping one segment must not cost the whole window. */
static uint64_t workers_segment_limit(const struct rs_budget *budget)
{
	return budget->keep ? used_at(budget, budget->keep / 2) : UINT64_MAX;
}

static void set_limits(struct rs_budget *budget)
{
	budget->quota.limit = rs_min(cap_limit(budget), keep_limit(budget));
	budget->quota.worker_limit =
		rs_min(rs_min(workers_cap_limit(budget), workers_keep_limit(budget)),
		       workers_segment_limit(budget));
}

void rs_budget_init(struct rs_budget *budget, const struct rs_output_config *config,
		    const struct rs_notices *notices)
{
	const bool rotates =
		config->switch_size || rs_output_switch_period(config) || config->switch_on_signal;
	const uint64_t quarter = config->keep_size / 4;

	*budget = (struct rs_budget){ .quota.alarm = UINT64_MAX,

				      .cap = config->max_size,
				      .keep = config->keep_size,
				      .segment_size = config->switch_size };
	/* However else it rotates, there must be an older segment to drop. */
	if (budget->keep && (!budget->segment_size || budget->segment_size > quarter))
		budget->segment_size = rotates ? quarter : budget->keep / 8;
	if (budget->keep && config->switch_size > quarter)
		rs_notify(notices, RS_NOTICE_INFO, "segments end at %s, a quarter of --keep-size.",
			  rs_format_size(quarter).text);
	set_limits(budget);
}

uint64_t rs_budget_bound(const struct rs_budget *budget)
{
	return budget->cap && budget->keep ? rs_min(budget->cap, budget->keep)
					   : budget->cap + budget->keep;
}

struct rs_quota *rs_budget_quota(struct rs_budget *budget)
{
	return budget->cap || budget->keep || budget->segment_size ? &budget->quota : NULL;
}

uint64_t rs_budget_on_disk(const struct rs_budget *budget, uint64_t written)
{
	return less((budget->keep ? budget->quota.used : written) + budget->adopted, budget->freed);
}

static bool can_drop(const struct rs_budget *budget)
{
	return budget->keep && rs_segment_list_can_drop(budget->list);
}

static bool take(struct rs_budget *budget, uint64_t limit, uint64_t bytes)
{
	if (bytes && !rs_quota_take(&budget->quota, limit, bytes, bytes))
		return false;
	budget->other_bytes += bytes;
	return true;
}

bool rs_budget_try_charge(struct rs_budget *budget, uint64_t bytes)
{
	return take(budget, budget->quota.limit, bytes);
}

void rs_budget_refund(struct rs_budget *budget, uint64_t bytes)
{
	budget->quota.used -= bytes;
	budget->other_bytes -= bytes;
}

void rs_budget_count_as_content(struct rs_budget *budget, uint64_t bytes)
{
	budget->other_bytes -= bytes;
}

static bool drop_oldest(struct rs_budget *budget)
{
	if (!can_drop(budget) || !budget->may_drop)
		return false;
	budget->freed += rs_segment_list_drop_oldest(budget->list);
	set_limits(budget);
	return true;
}

bool rs_budget_charge(struct rs_budget *budget, uint64_t bytes)
{
	set_limits(budget);
	/* The first segment opens in the room that the last run held back for its next. */
	if (!budget->may_drop && budget->keep)
		return take(budget, rs_budget_bound(budget), bytes);
	while (!rs_budget_try_charge(budget, bytes)) {
		budget->cap_reached = less(cap_limit(budget), budget->quota.used) < bytes;
		if (budget->cap_reached || !drop_oldest(budget))
			return false;
	}
	return true;
}

void rs_budget_segment_opened(struct rs_budget *budget, uint64_t cost)
{
	budget->open_segments++;
	budget->for_next_segment = cost + cost / 2;
}

void rs_budget_segment_closed(struct rs_budget *budget, uint64_t bytes)
{
	budget->open_segments--;
	budget->closed_bytes += bytes;
}

/* The quota's `used` at which the workers have filled the open segment. */
static uint64_t segment_end(const struct rs_budget *budget)
{
	if (!budget->segment_size || budget->open_segments != 1)
		return UINT64_MAX;
	return used_at(budget, budget->segment_size);
}

bool rs_budget_segment_full(const struct rs_budget *budget)
{
	return budget->quota.used >= segment_end(budget);
}

enum rs_shortage rs_budget_review(struct rs_budget *budget)
{
	/* Enough that workers need not wait while the next segment is deleted. */
	const uint64_t headroom = rs_max(budget->keep / 16, ONE_RECORD);
	const uint64_t wanted = headroom + atomic_exchange(&budget->symbols_wait_for, 0);
	uint64_t alarm = UINT64_MAX;

	while (less(workers_keep_limit(budget), budget->quota.used) <= wanted &&
	       drop_oldest(budget))
		;
	set_limits(budget);
	if (can_drop(budget))
		alarm = less(workers_keep_limit(budget), headroom);
	if (!rs_budget_segment_full(budget))
		alarm = rs_min(alarm, segment_end(budget));
	budget->quota.alarm = alarm;

	const uint64_t used = budget->quota.used;

	if (less(workers_cap_limit(budget), used) < ONE_RECORD)
		return RS_SHORTAGE_CAP;
	if (less(workers_segment_limit(budget), used) < ONE_RECORD ||
	    (less(workers_keep_limit(budget), used) < ONE_RECORD && !can_drop(budget)))
		return RS_SHORTAGE_BUDGET;
	return RS_SHORTAGE_NONE;
}
